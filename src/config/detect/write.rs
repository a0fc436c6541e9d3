//! Writes what was detected as a config, or adds it to one that has no checks.

use toml_edit::{Array, DocumentMut};

use super::Detected;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::model::evidence::plan::Check;

const HEADING: &str =
    "# Sluice runs each check when an agent settles, and on the merged result of a landing.\n";
const EXAMPLE: &str = "\n# [[checks]]\n# name = \"tests\"\n# argv = [\"make\", \"test\"]\n";

fn check_table(check: &Check) -> String {
    let definition = &check.definition;
    let name = toml::Value::from(check.name.as_str());
    let mut table = format!(
        "[[checks]]\nname = {name}\nargv = {}\n",
        toml::Value::from(definition.argv.clone())
    );
    if let Some(cwd) = &definition.cwd {
        table += &format!("cwd = {}\n", toml::Value::from(cwd.as_str()));
    }
    if !definition.env.is_empty() {
        table += &format!("env = {}\n", toml::Value::from(definition.env.clone()));
    }
    table
}

impl Detected {
    /// `existing` with the checks after it. A `setup` hook that it has is kept.
    pub fn added_to(&self, existing: &str) -> Result<String> {
        let mut document: DocumentMut = existing.parse().context("it is not valid TOML")?;
        if document.contains_key("checks") {
            return Err(Error::refused("it already has checks"));
        }
        let mut setup = self.setup.as_ref();
        if let Some(hooks) = document.get_mut("hooks") {
            let hooks = hooks
                .as_table_like_mut()
                .ok_or_else(|| Error::refused("its `hooks` is not a table"))?;
            if let Some(argv) = setup.take()
                && !hooks.contains_key("setup")
            {
                hooks.insert("setup", toml_edit::value(Array::from_iter(argv)));
            }
        }
        let mut config = document.to_string();
        if !config.is_empty() {
            config += if config.ends_with('\n') { "\n" } else { "\n\n" };
        }
        config += HEADING;
        for check in &self.checks {
            config += &format!("\n{}", check_table(check));
        }
        if self.checks.is_empty() {
            config += EXAMPLE;
        }
        for left_out in &self.left_out {
            config += &format!(
                "\n# {}\n",
                text::line(&format!("Left out {}: {}.", left_out.name, left_out.reason))
            );
            if let Some(check) = &left_out.check {
                for line in check_table(check).lines() {
                    config += &format!("# {line}\n");
                }
            }
        }
        if let Some(argv) = setup {
            config += "\n# Runs in each new worktree, before the agent.\n[hooks]\n";
            config += &format!("setup = {}\n", toml::Value::from(argv.clone()));
        }
        Ok(config)
    }
}
