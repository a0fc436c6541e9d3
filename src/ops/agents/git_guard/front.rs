//! The `git` at the front of an agent's PATH. It refuses the command, or becomes the real git.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use super::{Guard, SKIP_PRE_PUSH, words};
use crate::git::AgentsGit;
use crate::model::base::error::{Context, Result};
use crate::model::lane::git_guard::command::{self, Intent};
use crate::process::env::Env;

pub const COMMAND: &str = "__git";
/// Aliases can form a circle, of which git will complain itself.
const MAX_ALIASES: usize = 10;

/// What to run in the command's place.
struct Run {
    env: Env,
    args: Vec<OsString>,
}

/// Returns only with an error.
pub fn run(folder: &Path, args: Vec<OsString>) -> Result<()> {
    let guard = Guard::load(folder)?;
    let env = without_guard_on_path(Env::current(), folder);
    let program = guard.real_git(&env)?;
    let run = judge(&guard, &program, env, args)?;
    Err(run.env.command(&program).args(run.args).exec())
        .context(format_args!("cannot run {}", program.display()))
}

/// The next `git` may be a wrapper too, which must not find its way back here.
fn without_guard_on_path(env: Env, folder: &Path) -> Env {
    let bin = folder.join("bin");
    let entries = std::env::split_paths(env.get("PATH").unwrap_or_default());
    let others: Vec<PathBuf> = entries.filter(|entry| *entry != bin).collect();
    match std::env::join_paths(others) {
        Ok(path) if !path.is_empty() => env.with("PATH", path),
        _ => env,
    }
}

fn judge(guard: &Guard, program: &Path, env: Env, given: Vec<OsString>) -> Result<Run> {
    let plain_env = guard.without_settings(env.clone());
    let mut args = given.clone();
    for _ in 0..MAX_ALIASES {
        let words = words(&args);
        let Some(position) = command::subcommand_position(&words) else {
            break;
        };
        let subcommand = &words[position];
        let git = AgentsGit {
            program,
            env: &plain_env,
            options: &args[..position],
        };
        match command::intent(subcommand, &words[position + 1..]) {
            Intent::Ordinary => break,
            Intent::ReadsSettings => {
                return Ok(Run {
                    env: plain_env,
                    args: given,
                });
            }
            Intent::Unknown => {
                let Some(alias) = git.setting(&format!("alias.{subcommand}")) else {
                    break;
                };
                if alias.starts_with('!') {
                    // git puts itself first on the PATH of an alias's shell, so nothing there is
                    // judged here.
                    return Ok(Run {
                        env: guard.with_all_settings(env),
                        args: given,
                    });
                }
                let expansion = shlex::split(&alias).unwrap_or_default();
                args.splice(
                    position..=position,
                    expansion.into_iter().map(OsString::from),
                );
                continue;
            }
            _ if !git.is_in(&guard.repo()) => {
                return Ok(Run {
                    env: plain_env,
                    args: given,
                });
            }
            Intent::Moves {
                branches,
                moves_current,
            } => {
                require_unprotected(guard, &git, subcommand, branches, moves_current)?;
            }
            Intent::TakesStash(name) => {
                if let Some(commit) = git.commit(&stash_revision(name)) {
                    guard.require_own_stashes(Some(&commit))?;
                }
            }
            Intent::ClearsStashes => guard.require_own_stashes(None)?,
            Intent::PushesUnverified => {
                args.retain(|arg| !command::is_no_verify(&arg.to_string_lossy()));
                return Ok(with_hooks(guard, env.with(SKIP_PRE_PUSH, "1"), args));
            }
        }
        break;
    }
    Ok(with_hooks(guard, env, given))
}

fn require_unprotected(
    guard: &Guard,
    git: &AgentsGit,
    subcommand: &str,
    named: Vec<String>,
    moves_current: bool,
) -> Result<()> {
    let branches = guard.branches();
    if let Some(branch) = named.iter().find(|branch| branches.is_protected(branch)) {
        return Err(branches.refuse_move(branch));
    }
    let current = if moves_current {
        git.current_branch()
    } else {
        None
    };
    match current.filter(|branch| branches.is_protected(branch)) {
        Some(branch) => Err(branches.refuse_command_on(&branch, subcommand)),
        None => Ok(()),
    }
}

fn stash_revision(name: Option<String>) -> String {
    let name = name.unwrap_or("0".into());
    if name.bytes().all(|byte| byte.is_ascii_digit()) {
        format!("refs/stash@{{{name}}}")
    } else {
        name
    }
}

/// With `-c core.hooksPath=DIR` the guard's hooks still run, and hand over to the ones in DIR.
fn with_hooks(guard: &Guard, env: Env, mut args: Vec<OsString>) -> Run {
    let words = words(&args);
    if let Some(position) = command::subcommand_position(&words)
        && words[..position]
            .iter()
            .any(|option| option.to_lowercase().contains("core.hookspath"))
    {
        args.splice(
            position..position,
            ["-c".into(), guard.hooks_option().into()],
        );
    }
    Run {
        env: guard.with_only_hooks(env),
        args,
    }
}
