//! The hooks that an agent's git runs in the project's repository. Each then runs the project's
//! own.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;

use rustix::fs::Access;

use super::{Guard, SKIP_PRE_PUSH};
use crate::git::AgentsGit;
use crate::model::base::error::{Context, Outcome, Result};
use crate::model::lane::git_guard::{PushedRef, RefUpdate, STASH_REF};
use crate::process::env::Env;
use crate::process::logging::OrLog;

pub const COMMAND: &str = "__git-hook";
/// All of git's hooks but those of the receiving side, which does not get the agent's settings.
pub const NAMES: [&str; 21] = [
    "applypatch-msg",
    "commit-msg",
    "p4-changelist",
    "p4-post-changelist",
    "p4-pre-submit",
    "p4-prepare-changelist",
    "post-applypatch",
    "post-checkout",
    "post-commit",
    "post-index-change",
    "post-merge",
    "post-rewrite",
    "pre-applypatch",
    "pre-auto-gc",
    "pre-commit",
    "pre-merge-commit",
    "pre-push",
    "pre-rebase",
    "prepare-commit-msg",
    "reference-transaction",
    "sendemail-validate",
];

pub fn run(folder: &Path, name: &str, args: &[OsString]) -> Result<Outcome> {
    let guard = Guard::load(folder)?;
    // The project's hooks get what they would without Sluice, since some install themselves where
    // git says.
    let env = guard.without_settings(Env::current());
    let program = guard.real_git(&env)?;
    let git = AgentsGit {
        program: &program,
        env: &env,
        options: &[],
    };
    let mut input = None;
    match name {
        "reference-transaction" if args.first().is_some_and(|state| state == "prepared") => {
            let updates = read_input()?;
            judge_updates(&guard, &String::from_utf8_lossy(&updates))?;
            input = Some(updates);
        }
        "pre-push" => {
            let refs = read_input()?;
            judge_push(&guard, &git, &String::from_utf8_lossy(&refs))?;
            input = Some(refs);
            if env.get(SKIP_PRE_PUSH).is_some() {
                return Ok(Outcome::Done);
            }
        }
        // `git stash pop` writes the index before it drops the stash, which runs no hook.
        "post-index-change" => guard.repo().copy_stashes().or_log("copy the stashes"),
        _ => {}
    }
    match git
        .hook(name)
        .filter(|hook| rustix::fs::access(hook, Access::EXEC_OK).is_ok())
    {
        Some(hook) => run_projects_hook(&env, &hook, args, input),
        None => Ok(Outcome::Done),
    }
}

fn read_input() -> Result<Vec<u8>> {
    let mut input = Vec::new();
    std::io::stdin()
        .read_to_end(&mut input)
        .context("cannot read the hook's input")?;
    Ok(input)
}

fn judge_updates(guard: &Guard, input: &str) -> Result<()> {
    let repo = guard.repo();
    let mut branches = None;
    for update in input.lines().filter_map(RefUpdate::parse) {
        if let Some(branch) = update.name.strip_prefix("refs/heads/") {
            let branches = branches.get_or_insert_with(|| guard.branches());
            if branches.is_protected(branch) && repo.is_changed_by(&update)? {
                return Err(branches.refuse_move(branch));
            }
        } else if update.name == STASH_REF && repo.is_changed_by(&update)? {
            repo.copy_stashes().or_log("copy the stashes");
            match update.new {
                None => guard.require_own_stashes(None)?,
                Some(commit) if repo.stashes()?.iter().any(|stash| stash.commit.0 == commit) => {}
                Some(commit) => guard.note_own_stash(commit)?,
            }
        }
    }
    Ok(())
}

fn judge_push(guard: &Guard, git: &AgentsGit, input: &str) -> Result<()> {
    let branches = guard.branches();
    let pushed: Vec<_> = input.lines().filter_map(PushedRef::parse).collect();
    for base in branches
        .all_bases
        .iter()
        .filter(|base| !branches.may_push(base))
    {
        let name = format!("refs/heads/{base}");
        // The remote may know the base by another name.
        let upstream = git.setting(&format!("branch.{base}.merge"));
        let is_the_base = |pushed: &PushedRef| {
            pushed.local == name
                || pushed.remote == name
                || Some(pushed.remote) == upstream.as_deref()
        };
        if pushed.iter().any(is_the_base) {
            return Err(branches.refuse_push(base));
        }
    }
    Ok(())
}

/// `input` is what has been read from git already.
fn run_projects_hook(
    env: &Env,
    hook: &Path,
    args: &[OsString],
    input: Option<Vec<u8>>,
) -> Result<Outcome> {
    let failure = format!("cannot run {}", hook.display());
    // As with git, a script that names no interpreter is run by the shell.
    let mut command = env.command("/bin/sh");
    command
        .args(["-c", r#"exec "$0" "$@""#])
        .arg(hook)
        .args(args);
    let Some(input) = input else {
        return Err(command.exec()).context(failure);
    };
    let mut child = command.stdin(Stdio::piped()).spawn().context(&failure)?;
    if let Some(mut pipe) = child.stdin.take() {
        // A hook need not read it.
        let _ = pipe.write_all(&input);
    }
    Ok(if child.wait().context(&failure)?.success() {
        Outcome::Done
    } else {
        Outcome::Negative
    })
}
