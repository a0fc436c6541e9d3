//! Runs the command of one check in a worktree.

use super::{Audience, Progress, Project, confine, ports};
use crate::git::Checkout;
use crate::model::lane::Lane;
use crate::model::plan::Definition;
use crate::model::receipt::Exit;
use crate::process::env;
use crate::process::guarded::{self, Finished, Limits, Stream};

/// The command runs in the sandbox of `lane`, if there is a lane and it has one.
pub fn execute(
    project: &Project,
    lane: Option<&Lane>,
    checkout: &Checkout,
    definition: &Definition,
    audience: &mut Audience,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    let top = &checkout.work_tree;
    let dir = definition.cwd.as_ref().map_or_else(|| top.clone(), |cwd| top.join(cwd));
    // The folder could be a link that leads out of the code being checked.
    if !dir.canonicalize().is_ok_and(|real| top.canonicalize().is_ok_and(|top| real.starts_with(top))) {
        let cause = format!("{} is no folder of the worktree", dir.display());
        return Finished { exit: Exit::NotStarted(cause), left_processes: false };
    }
    let passed = |name: &str| {
        definition
            .pass_env
            .as_ref()
            .is_none_or(|names| name == "PATH" || names.iter().any(|other| other == name))
    };
    let env = project.host().env.clone().outside_lane().without(&[env::TMUX_SOCKET]).only(passed);
    let command = env
        .with_all(&ports::variables(project, top))
        .with_all(&definition.env)
        .command_in(&definition.argv, &dir);
    let limits = Limits { timeout: definition.timeout(), interrupt: &audience.interrupt };
    let mut sink = |stream, bytes: &[u8]| {
        sink(stream, bytes);
        (audience.hear)(Progress::Output(bytes));
    };
    let stdin = definition.stdin.as_deref();
    match lane {
        Some(lane) => confine::run(project, lane, checkout, command, stdin, limits, &mut sink),
        None => guarded::run(command, stdin, limits, &mut sink),
    }
}
