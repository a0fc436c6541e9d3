//! Gives each worktree its own build folder, where a variable or Cargo's config names a shared one.

use std::fs;
use std::path::{Path, PathBuf};

use super::Location;
use super::state::State;
use super::worktrees::Worktrees;
use crate::git::Checkout;
use crate::process::env::Env;

/// A variable that names a tool's build folder.
struct Setting {
    variable: &'static str,
    /// The folder that the tool uses when nothing is set.
    usual: &'static str,
    /// The key under `[build]` in Cargo's config that the variable overrides.
    cargo_key: Option<&'static str>,
}

const SETTINGS: [Setting; 8] = [
    Setting {
        variable: "CARGO_TARGET_DIR",
        usual: "target",
        cargo_key: None,
    },
    Setting {
        variable: "CARGO_BUILD_TARGET_DIR",
        usual: "target",
        cargo_key: Some("target-dir"),
    },
    Setting {
        variable: "CARGO_BUILD_BUILD_DIR",
        usual: "target",
        cargo_key: Some("build-dir"),
    },
    Setting {
        variable: "UV_PROJECT_ENVIRONMENT",
        usual: ".venv",
        cargo_key: None,
    },
    Setting {
        variable: "MIX_BUILD_ROOT",
        usual: "_build",
        cargo_key: None,
    },
    Setting {
        variable: "MIX_BUILD_PATH",
        usual: "_build",
        cargo_key: None,
    },
    Setting {
        variable: "TOX_WORK_DIR",
        usual: ".tox",
        cargo_key: None,
    },
    Setting {
        variable: "ZIG_LOCAL_CACHE_DIR",
        usual: ".zig-cache",
        cargo_key: None,
    },
];

pub fn separate(mut env: Env, location: Location, worktrees: &Worktrees, state: &State) -> Env {
    for setting in &SETTINGS {
        let named = env
            .path(setting.variable)
            .map(|path| location.dir.join(path));
        let Some(folder) =
            named.or_else(|| in_cargo_config(setting.cargo_key?, &env, location.dir))
        else {
            continue;
        };
        // Cargo fills these in with something that differs for each worktree.
        let is_template = folder.to_string_lossy().contains("{workspace-");
        if !is_template && !worktrees.is_own(&folder) {
            env = env.with(setting.variable, own_folder(setting.usual, location, state));
        }
    }
    env
}

fn own_folder(usual: &str, location: Location, state: &State) -> PathBuf {
    let inside = location.top.join(usual);
    let is_ignored =
        Checkout::at(location.top).is_some_and(|checkout| checkout.ignores_folder(usual));
    if is_ignored && !inside.is_symlink() {
        inside
    } else if location.is_sandboxed {
        // A sandbox has a /tmp of its own, and cannot write to Sluice's state.
        Path::new("/tmp/sluice-builds").join(usual)
    } else {
        state.builds().join(usual)
    }
}

/// The nearest config that sets the key decides, and its path is relative to the folder above
/// `.cargo`.
fn in_cargo_config(key: &str, env: &Env, dir: &Path) -> Option<PathBuf> {
    let home = env
        .path("CARGO_HOME")
        .or_else(|| Some(env.path("HOME")?.join(".cargo")));
    dir.ancestors()
        .map(|folder| folder.join(".cargo"))
        .chain(home)
        .find_map(|folder| {
            let text = ["config", "config.toml"].iter().find_map(|name| {
                let file = folder.join(name);
                if file.is_file() {
                    fs::read_to_string(file).ok()
                } else {
                    None
                }
            })?;
            let config: toml::Table = text.parse().ok()?;
            Some(
                folder
                    .parent()?
                    .join(config.get("build")?.get(key)?.as_str()?),
            )
        })
}
