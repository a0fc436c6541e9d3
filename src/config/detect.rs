//! Guesses a project's test command from its files, and writes it as a config.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::Settings;
use crate::model::hook::Hook;
use crate::model::plan::{Check, Plan};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detected {
    pub checks: Vec<Check>,
    pub setup: Option<Vec<String>>,
}

fn argv(line: &str) -> Vec<String> {
    line.split(' ').map(String::from).collect()
}

pub fn detect(top: &Path) -> Detected {
    let has = |file: &str| top.join(file).exists();
    let node = node(top);
    let rust = has("Cargo.toml").then(|| {
        let workspace =
            fs::read_to_string(top.join("Cargo.toml")).is_ok_and(|text| text.contains("[workspace]"));
        if workspace { "cargo test --workspace" } else { "cargo test" }.to_owned()
    });
    let found = [
        ("rust", rust),
        ("node", node.as_ref().map(|(test, _)| test.clone())),
        ("python", python(top)),
        ("go", has("go.mod").then(|| "go test ./...".into())),
    ];
    let found: Vec<_> = found.into_iter().filter_map(|(language, test)| Some((language, test?))).collect();
    let make = fs::read_to_string(top.join("Makefile"))
        .is_ok_and(|text| text.lines().any(|line| line.starts_with("test:")));
    let found = if found.is_empty() && make { vec![("make", "make test".into())] } else { found };
    let check = |(language, test): &(&str, String)| {
        let name = if found.len() == 1 { "tests".into() } else { format!("{language}-tests") };
        let mut check = Check::new(name, argv(test));
        if *language == "python" {
            // Bytecode that git does not ignore would change the snapshot while the tests run.
            check.definition.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        }
        check
    };
    Detected { checks: found.iter().map(check).collect(), setup: node.and_then(|(_, setup)| setup).map(argv) }
}

/// The test command, and the one that installs dependencies if there are any.
fn node(top: &Path) -> Option<(String, Option<&'static str>)> {
    let text = fs::read_to_string(top.join("package.json")).ok()?;
    let package: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let managers = [
        ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun run", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun run", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm", "npm ci"),
    ];
    let found = managers.into_iter().find(|(lock, ..)| top.join(lock).exists());
    let (_, runner, install) = found.unwrap_or(("", "npm", "npm install --no-package-lock"));
    let depends = ["dependencies", "devDependencies", "workspaces"].iter().any(|key| !package[key].is_null());
    Some((format!("{runner} test"), depends.then_some(install)))
}

fn python(top: &Path) -> Option<String> {
    let has = |file: &str| top.join(file).exists();
    let is_test =
        |name: &str| name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"));
    let tests = |folder: &str| -> Vec<fs::DirEntry> {
        let files = fs::read_dir(top.join(folder)).into_iter().flatten().flatten();
        files.filter(|file| is_test(&file.file_name().to_string_lossy())).collect()
    };
    let folders: Vec<_> =
        [".", "tests", "test"].into_iter().filter(|folder| !tests(folder).is_empty()).collect();
    let signs = ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini"];
    if !signs.into_iter().any(has) && folders.is_empty() {
        return None;
    }
    // pytest runs these too, but a project that never names it may not have it.
    let names_pytest =
        |file: &str| fs::read_to_string(top.join(file)).is_ok_and(|text| text.contains("pytest"));
    let is_for_unittest = |file: &fs::DirEntry| {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        file.file_name().to_string_lossy().starts_with("test")
            && text.contains("TestCase")
            && !text.contains("pytest")
            && !text.contains("\ndef test")
    };
    if let [folder] = folders[..]
        && tests(folder).iter().all(is_for_unittest)
        && !["pytest.ini", "conftest.py", "uv.lock", "poetry.lock"].into_iter().any(has)
        && !signs.into_iter().chain(["requirements.txt", "requirements-dev.txt"]).any(names_pytest)
    {
        return Some(format!("python3 -m unittest discover -s {folder}"));
    }
    let runners = [("uv.lock", "uv run pytest"), ("poetry.lock", "poetry run pytest")];
    Some(runners.into_iter().find(|(lock, _)| has(lock)).map_or("python3 -m pytest", |(_, run)| run).into())
}

impl Detected {
    pub fn settings(&self) -> Settings {
        let plan = Plan { checks: self.checks.clone(), ..Plan::default() };
        Settings {
            plan,
            hooks: self.setup.iter().map(|argv| (Hook::Setup, argv.clone())).collect(),
            ..Settings::default()
        }
    }

    pub fn to_toml(&self) -> String {
        let list = |argv: &[String]| toml::Value::from(argv.to_vec()).to_string();
        let mut text = String::from(
            "# Sluice runs each check when an agent settles, and on the merged result of a landing.\n",
        );
        for check in &self.checks {
            let _ = write!(
                text,
                "\n[[checks]]\nname = \"{}\"\nargv = {}\n",
                check.name,
                list(&check.definition.argv)
            );
            if !check.definition.env.is_empty() {
                let _ = writeln!(text, "env = {}", toml::Value::from(check.definition.env.clone()));
            }
        }
        if self.checks.is_empty() {
            text.push_str("\n# [[checks]]\n# name = \"tests\"\n# argv = [\"make\", \"test\"]\n");
        }
        if let Some(setup) = &self.setup {
            let _ = write!(
                text,
                "\n# Runs in each new worktree, before the agent.\n[hooks]\nsetup = {}\n",
                list(setup)
            );
        }
        text
    }
}
