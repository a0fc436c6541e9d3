//! Writes an agent's guard, and adds it to the agent's environment.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{FOLDER, Guard, RECORD, branches, find_git, front, hook, quote, shells};
use crate::git::Checkout;
use crate::model::base::error::{Context, Result};
use crate::ops::Project;
use crate::ops::agents::launch::Launch;
use crate::process;
use crate::process::env::Env;
use crate::process::logging::OrLog;

/// A plain terminal is the operator's own, and a sandbox cannot reach the project's refs at all.
pub fn protect(project: &Project, launch: &Launch, mut command: Command) -> Result<Command> {
    if launch.program.manifest.is_plain() || launch.sandbox.is_some() {
        return Ok(command);
    }
    let env = Env::of(&command);
    let guard = Guard {
        folder: project.layout.lane_dir(launch.lane).join(FOLDER),
        common_dir: project.repo.common_dir.clone(),
        lane: launch.lane,
        branches_at_launch: branches(&project.journal, launch.lane)?,
        git_at_launch: find_git(&env),
    };
    let record = serde_json::to_vec(&guard).context("cannot describe the git guard")?;
    process::write_file(&guard.folder.join(RECORD), record)?;
    write_programs(&guard.folder, &project.local().exe)?;
    guard.write_settings(&operators_git_dirs(project, &launch.dir))?;
    // The copies are a second line of defence, and no reason to keep the agent from starting.
    project.repo.copy_stashes().or_log("copy the stashes");

    let mut bin = guard.folder.join("bin");
    if bin.to_string_lossy().contains(':') {
        // A PATH cannot hold such a name.
        let link = launch.socket.with_extension("bin");
        replace_link(&bin, &link)?;
        bin = link;
    }
    let mut path = OsString::from(&bin);
    path.push(":");
    path.push(env.get("PATH").unwrap_or("/usr/bin:/bin".as_ref()));
    let env = shells::keep_first(&guard.folder, &bin, env.with("PATH", path))?;
    command.envs(guard.with_all_settings(env).iter());
    Ok(command)
}

fn operators_git_dirs(project: &Project, worktree: &Path) -> Vec<PathBuf> {
    let own = Checkout::at(worktree).map(|checkout| checkout.git_dir);
    let mut dirs = vec![project.repo.common_dir.clone()];
    dirs.extend(project.checkout().map(|checkout| checkout.git_dir));
    dirs.dedup();
    dirs.retain(|dir| Some(dir) != own.as_ref());
    dirs
}

fn write_programs(folder: &Path, exe: &Path) -> Result<()> {
    let write = |name: &str, command: &str, args: &str| {
        let file = folder.join(name);
        process::write_file(
            &file,
            format!(
                "#!/bin/sh\nexec {} {command} {} {args}\n",
                quote(exe),
                quote(folder)
            ),
        )?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700))
            .context(format_args!("cannot write {}", file.display()))
    };
    write("bin/git", front::COMMAND, r#""$@""#)?;
    write("hook", hook::COMMAND, r#""${0##*/}" "$@""#)?;
    let hooks = folder.join("hooks");
    process::make_dir(&hooks)?;
    for name in hook::NAMES {
        replace_link(Path::new("../hook"), &hooks.join(name))?;
    }
    Ok(())
}

fn replace_link(target: &Path, link: &Path) -> Result<()> {
    let _ = fs::remove_file(link);
    symlink(target, link).context(format_args!("cannot write {}", link.display()))
}
