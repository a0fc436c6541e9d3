//! Holds back the news that a turn has failed until its cause is known, so that a usage limit and
//! its reset are in the same write as the state.
//!
//! Claude Code and Codex report a failure first in a status sequence. Claude Code's hook follows.
//! Codex has no hook for it, so the supervisor runs that hook itself.

use std::cell::RefCell;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;

use super::context::PaneContext;
use crate::agents::{hooks, wiring};
use crate::model::agent::manifest::Bridge;
use crate::model::agent::pane::{Source, State};
use crate::model::agent::tracker::{Observation, StateReport};
use crate::model::base::error::{Context, Result};
use crate::process::env;
use crate::process::logging::OrLog;

const CAUSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The report of the failure, and the latest one after it.
#[derive(Default)]
pub struct HeldReports(RefCell<Vec<StateReport>>);

impl HeldReports {
    fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }
}

/// Takes a report from a status sequence.
pub fn hear(context: &Rc<PaneContext>, report: StateReport) {
    let held = &context.held_reports;
    if !held.is_empty() && report != StateReport::Working {
        let mut reports = held.0.borrow_mut();
        reports.truncate(1);
        return reports.push(report);
    }
    release(context);
    let has_hooks = context.tally.borrow().is_some();
    if has_hooks && may_be_a_failure(&report) && context.tracker.borrow().state == State::Working {
        held.0.borrow_mut().push(report);
        tokio::task::spawn_local(await_cause(context.clone()));
    } else {
        context.observe(Observation::Said(Source::Status, report));
    }
}

/// On a busy machine Claude Code goes straight from working to the menu that it opens at a limit.
fn may_be_a_failure(report: &StateReport) -> bool {
    match report {
        StateReport::Failed(_) => true,
        StateReport::Blocked(detail) => detail.as_deref() == Some("dialog open"),
        _ => false,
    }
}

pub fn release(context: &PaneContext) {
    for report in context.held_reports.0.take() {
        context.observe(Observation::Said(Source::Status, report));
    }
}

async fn await_cause(context: Rc<PaneContext>) {
    let turn = context.turns.get();
    if context.launch.program.manifest.bridge() == Bridge::Codex {
        let _ = tokio::time::timeout(CAUSE_TIMEOUT, async {
            run_hook(&context).await.or_log("read why a turn failed");
        })
        .await;
    } else {
        let is_released = || context.held_reports.is_empty();
        context.until(CAUSE_TIMEOUT, is_released).await;
    }
    if context.turns.get() == turn {
        release(&context);
    }
}

/// The hook runs in the lane's sandbox, if there is one, since the agent named the transcript.
async fn run_hook(context: &PaneContext) -> Result<()> {
    let launch = &context.launch;
    let Some(input) = context.tally.borrow().as_deref().map(hooks::failure_input) else {
        return Ok(());
    };
    let env = launch.env.clone().with(env::LANE_SOCKET, &launch.socket);
    let exe = launch.location.local.exe.display().to_string();
    let argv = [exe, wiring::HOOK_COMMAND.into()];
    let command = launch.command(&context.recorder.project, env, &argv)?;
    let run = async {
        let mut hook = tokio::process::Command::from(command)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        if let Some(mut stdin) = hook.stdin.take() {
            stdin.write_all(input.as_bytes()).await?;
        }
        hook.wait().await
    };
    run.await.map(drop).context("cannot run the hook")
}
