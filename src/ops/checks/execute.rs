//! Runs the command of one check in a worktree.

use std::process::Command;

use crate::git::Checkout;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::evidence::plan::Definition;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Lane;
use crate::ops::worktrees::environment::{Environment, Location, links};
use crate::ops::worktrees::{ports, sandboxing};
use crate::ops::{Progress, Project, Reporter};
use crate::process::guarded::{self, Finished, Limits, Stream};
use crate::process::{env, marked};

/// The command runs in the sandbox of `lane`, if there is a lane and it has one.
pub fn execute(
    project: &Project,
    lane: Option<&Lane>,
    checkout: &Checkout,
    definition: &Definition,
    reporter: &mut Reporter,
    sink: &mut dyn FnMut(Stream, &[u8]),
) -> Finished {
    let mark = uuid::Uuid::new_v4().to_string();
    let command = match command(project, lane, checkout, definition, &mark) {
        Ok(command) => command,
        Err(error) => {
            return Finished {
                exit: Exit::NotStarted(error.cause),
                left_processes: false,
            };
        }
    };
    let limits = Limits {
        timeout: definition.timeout(),
        interrupt: &reporter.interrupt,
    };
    let mut sink = |stream, bytes: &[u8]| {
        sink(stream, bytes);
        (reporter.hear)(Progress::Output(bytes));
    };
    let stdin = definition.stdin.as_deref();
    let mut finished = match lane {
        Some(lane) => sandboxing::run_check(
            project, lane, checkout, command, definition, limits, &mut sink,
        ),
        None => guarded::run(command, stdin, limits, &mut sink),
    };
    let strays = marked::end_strays(&mark);
    if !strays.is_empty() && matches!(finished.exit, Exit::Code(_)) {
        finished.left_processes = true;
        // The note goes into the log as the check's own output, so it is left out if the check
        // expects something of its stderr.
        if definition.expect.stderr.is_empty() {
            let names: Vec<_> = strays
                .iter()
                .map(|stray| format!("{} ({})", stray.name, stray.pid))
                .collect();
            sink(
                Stream::Err,
                format!(
                    "sluice: ended what the check left running: {}\n",
                    text::list(&names)
                )
                .as_bytes(),
            );
        }
    }
    finished
}

fn command(
    project: &Project,
    lane: Option<&Lane>,
    checkout: &Checkout,
    definition: &Definition,
    mark: &str,
) -> Result<Command> {
    let top = &checkout.work_tree;
    let dir = definition
        .cwd
        .as_ref()
        .map_or_else(|| top.clone(), |cwd| top.join(cwd));
    // The folder could be a link that leads out of the code being checked.
    if !dir
        .canonicalize()
        .is_ok_and(|real| top.canonicalize().is_ok_and(|top| real.starts_with(top)))
    {
        return Err(Error::inconclusive(format!(
            "{} is no folder of the worktree",
            dir.display()
        )));
    }
    links::require_own_code(project, checkout)?;
    let passed = |name: &str| {
        definition
            .pass_env
            .as_ref()
            .is_none_or(|names| name == "PATH" || names.iter().any(|other| other == name))
    };
    let env = project
        .local()
        .env
        .clone()
        .outside_lane()
        .without(&[env::TMUX_SOCKET])
        .only(passed);
    let env = env
        .with_all(&ports::variables_for_check(project, top))
        .with_all(&definition.env)
        .with(env::CHECK_MARK, mark);
    // A judge's sandbox hides the other worktrees, and a path to its cases must not lead to the
    // submission.
    if lane
        .and_then(|lane| lane.opening.trial.as_ref())
        .is_some_and(|trial| trial.cases.is_some())
    {
        return Ok(env.command_in(&definition.argv, &dir));
    }
    let is_sandboxed = lane.is_some_and(|lane| lane.opening.sandbox.is_some());
    Ok(Environment::new(
        project,
        Location {
            top,
            dir: &dir,
            is_sandboxed,
        },
        env,
    )?
    .command(&definition.argv))
}
