//! The git settings that an agent gets through its environment. They apply in the project's
//! repository alone.

use std::path::{Path, PathBuf};

use super::{Guard, quote};
use crate::model::base::error::Result;
use crate::process;
use crate::process::env::Env;

/// What `git -c` uses. Codex drops variables with KEY in their name, so `GIT_CONFIG_KEY_0` would
/// not arrive.
pub const VARIABLE: &str = "GIT_CONFIG_PARAMETERS";
/// Points git at the guard's hooks.
const HOOKS: &str = "hooks.config";
/// Stops the commands that would change the operator's files before any hook runs.
const CHECKOUT: &str = "checkout.config";

impl Guard {
    /// `operators_git_dirs` are those of the checkouts that are not the agent's to change.
    pub(super) fn write_settings(&self, operators_git_dirs: &[PathBuf]) -> Result<()> {
        let write = |name: &str, text: String| process::write_file(&self.folder.join(name), text);
        let git_dir = |path: &Path| format!("gitdir:{}", escape_glob(&path.to_string_lossy()));

        // No pattern ends in a slash, which would take in the submodules.
        let common = git_dir(&self.common_dir);
        let in_project = [format!("{common}/worktrees/*"), common];
        write(HOOKS, include_if(in_project, "hooks-path.config"))?;
        let hooks = self.folder.join("hooks");
        write(
            "hooks-path.config",
            format!("[core]\nhooksPath = {}\n", string(&hooks.to_string_lossy())),
        )?;

        let branches = &self.branches_at_launch;
        write(
            CHECKOUT,
            include_if(
                operators_git_dirs.iter().map(|dir| git_dir(dir)),
                "on-base.config",
            ),
        )?;
        let on_base = branches
            .protected()
            .map(|branch| format!("onbranch:{}", escape_glob(branch)));
        write("on-base.config", include_if(on_base, "refusal.config"))?;
        // `git reset --hard` and similar commands rewrite the files before they run any hook. But
        // they first read one of these two settings. If its value is not a boolean, they print the
        // value and exit.
        let refusal = string(&format!(
            "Sluice does not let an agent change the checkout of the base: {}",
            branches.way_to_land()
        ));
        write(
            "refusal.config",
            format!("[submodule]\nrecurse = {refusal}\n[commit]\ngpgSign = {refusal}\n"),
        )
    }

    /// The value for `git -c` that puts the guard's hooks in force.
    pub(super) fn hooks_option(&self) -> String {
        format!("include.path={}", self.folder.join(HOOKS).display())
    }

    pub(super) fn with_all_settings(&self, env: Env) -> Env {
        self.with_settings(env, &[HOOKS, CHECKOUT])
    }

    /// For a command that has been judged by its arguments.
    pub(super) fn with_only_hooks(&self, env: Env) -> Env {
        self.with_settings(env, &[HOOKS])
    }

    pub(super) fn without_settings(&self, env: Env) -> Env {
        self.with_settings(env, &[])
    }

    /// Keeps whatever else the variable holds.
    fn with_settings(&self, env: Env, files: &[&str]) -> Env {
        let parameter = |file: &str| format!("'include.path'={}", quote(&self.folder.join(file)));
        let mut value = env.text(VARIABLE).unwrap_or_default().to_owned();
        for file in [HOOKS, CHECKOUT] {
            value = value.replace(&parameter(file), "");
        }
        for file in files {
            value = format!("{} {}", value.trim(), parameter(file));
        }
        match value.trim() {
            "" => env.without(&[VARIABLE]),
            value => env.with(VARIABLE, value),
        }
    }
}

fn include_if(conditions: impl IntoIterator<Item = String>, file: &str) -> String {
    let section =
        |condition: String| format!("[includeIf {}]\npath = {file}\n", string(&condition));
    conditions.into_iter().map(section).collect()
}

/// A string in the syntax of git's config files.
fn string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn escape_glob(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('*', r"\*")
        .replace('?', r"\?")
        .replace('[', r"\[")
}
