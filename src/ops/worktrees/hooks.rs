//! Runs the user's lifecycle hooks.

use std::path::Path;
use std::time::Duration;

use super::environment::{Environment, Location};
use super::{ports, sandboxing};
use crate::git::Checkout;
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::hook::Hook;
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Lane;
use crate::ops::project::configure::Config;
use crate::ops::project::page;
use crate::ops::project::{checkout_of, secrets};
use crate::ops::{Progress, Project, Reporter};
use crate::present::ledger;
use crate::process::env;
use crate::process::guarded::{self, Limits};
use crate::process::logging::OrLog;
use crate::store::Log;

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Variables that only this hook gets.
type Extra<'a> = &'a [(&'a str, &'a str)];

/// Runs a hook that comes before an action. If the hook fails, the action is refused.
pub fn before(
    project: &Project,
    lane: &Lane,
    hook: Hook,
    extra: Extra,
    reporter: &mut Reporter,
) -> Result<()> {
    let config = Config::load(project, Some(&lane.opening.base))?;
    let Some(argv) = config
        .preferences()
        .hooks
        .get(&hook)
        .filter(|_| lane.parent_lane().is_none())
    else {
        return Ok(());
    };
    config
        .trusted()
        .map_err(|error| error.during(format_args!("the `{}` hook cannot run", hook.name())))?;
    let opening = &lane.opening;
    let top = project
        .location
        .checkout
        .clone()
        .unwrap_or_else(|| project.top());
    let mut env = (project.local().env.clone().outside_lane())
        .with("SLUICE_HOOK", hook.name())
        .with("SLUICE_PROJECT", &top)
        .with(env::LANE_NAME, lane.name())
        .with("SLUICE_AGENT", &opening.agent)
        .with("SLUICE_WORKTREE", &opening.path)
        .with("SLUICE_BRANCH", &opening.branch)
        .with("SLUICE_BASE", &opening.base);
    env = match &opening.host {
        Some(host) => env.with("SLUICE_HOST", host),
        None => env.with_all(&ports::variables(project, &opening.path)),
    };
    if hook == Hook::Attention {
        env = env.with(page::LINK_VARIABLE, page::link_to(&project.layout, lane.id));
    }
    for (name, value) in extra {
        env = env.with(name, value);
    }
    reporter.step(&format!("{}: {}", hook.name(), text::command(argv)));
    let checkout = if hook.runs_in_the_lane() {
        Some(checkout_of(lane)?)
    } else {
        None
    };
    let command = if checkout.is_some() {
        Environment::new(
            project,
            Location::at_top(&opening.path, opening.sandbox.is_some()),
            env,
        )?
        .command(argv)
    } else if hook == Hook::Attention && opening.sandbox.is_none() && opening.host.is_none() {
        env.command_in(argv, &opening.path)
    } else {
        env.command_in(argv, &top)
    };
    // A lane that `before_create` refuses loses its folder, and `after_remove` finds none.
    let outlives_lane = matches!(hook, Hook::BeforeCreate | Hook::AfterRemove);
    let log_path = if outlives_lane {
        project.layout.orphan_hook_log(lane.id, hook.name())
    } else {
        project.layout.hook_log(lane.id, hook.name())
    };
    run(
        project,
        hook.name(),
        command,
        checkout.as_ref().map(|checkout| (lane, checkout)),
        &log_path,
        reporter,
    )?;
    if outlives_lane {
        std::fs::remove_file(log_path).or_log("remove a hook's log");
    }
    Ok(())
}

/// Runs a hook that follows an action. A failure is only a warning, since the action is done.
pub fn after(project: &Project, lane: &Lane, hook: Hook, extra: Extra, reporter: &mut Reporter) {
    if let Err(error) = before(project, lane, hook, extra, reporter) {
        reporter.warn(project, lane.id, &error.cause);
    }
}

/// `on` is the lane whose code it runs on, and where that is.
pub fn run(
    project: &Project,
    name: &str,
    command: std::process::Command,
    on: Option<(&Lane, &Checkout)>,
    log_path: &Path,
    reporter: &mut Reporter,
) -> Result<()> {
    let mut log = Log::create(log_path)?;
    let limits = Limits {
        timeout: TIMEOUT,
        interrupt: &reporter.interrupt,
    };
    let sink = &mut |_, bytes: &[u8]| {
        log.push(bytes);
        (reporter.hear)(Progress::Output(bytes));
    };
    let finished = match on {
        Some((lane, checkout)) => {
            sandboxing::run(project, lane, checkout, command, None, limits, sink)
        }
        None => guarded::run(command, None, limits, sink),
    };
    if finished.exit == Exit::Code(0) {
        return log.finish(&Secrets::default()).map(drop);
    }
    tracing::info!(hook = name, exit = %finished.exit, log = %log_path.display(), "a hook failed");
    let last_lines = ledger::last_lines(&log.finish(&secrets::of_project(project))?.1);
    Err(Error::refused(
        format!("the `{name}` hook failed: {}\n{last_lines}", finished.exit).trim_end(),
    )
    .of_kind(Kind::Other)
    .hint(format!("its output is in {}", log_path.display())))
}
