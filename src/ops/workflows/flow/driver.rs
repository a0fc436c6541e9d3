//! A run's driver: records what the engine decides, and has a thread carry out each node that is at
//! work.

use std::sync::mpsc;
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use super::worker::Worker;
use super::{Flow, parts, reviser};
use crate::model::base::error::Result;
use crate::model::base::ids::RunId;
use crate::model::evidence::plan::When;
use crate::model::evidence::receipt::Asker;
use crate::model::workflow::auto_revision::REVISION;
use crate::model::workflow::event::{RunEvent, RunState, Ticket};
use crate::model::workflow::run::Run;
use crate::ops::checks::check;
use crate::ops::project::job::Selection;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::interrupt::Interrupt;
use crate::process::lock::Purpose;
use crate::process::logging::OrLog;
use crate::watch::Watch;

/// How soon a signal or a deadline is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

struct RunningNode<'scope> {
    node: String,
    ticket: Ticket,
    stop: Interrupt,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

impl RunningNode<'_> {
    fn is_wanted(&self, run: &Run) -> bool {
        if self.node == REVISION {
            run.awaits_revision()
        } else {
            run.holder(&self.node, self.ticket).is_some()
        }
    }
}

/// Returns once the run has ended, or can do nothing more by itself. An interrupt pauses it, and
/// leaves its agents at work.
pub fn drive(project: &Project, id: RunId, reporter: &mut Reporter) -> Result<Flow> {
    let _lock = reporter.lock(
        &project.layout.run_lock(id),
        Purpose::Other,
        "the run, which another process drives",
    )?;
    let mut flow = Flow::load(project, id)?;
    std::thread::scope(|scope| {
        let mut running_nodes = Vec::new();
        let driven = work(project, &mut flow, scope, &mut running_nodes, reporter);
        for running in &running_nodes {
            running.stop.raise();
        }
        driven
    })?;
    flow.catch_up(project)?;
    if flow.run.state == RunState::Succeeded {
        parts::close_all(project, &flow, reporter)?;
        check_result(project, &flow, reporter).or_log("check the result of a run");
    }
    Ok(flow)
}

/// No agent's turn ends in the run's own lane, so nothing else would start those of its checks
/// that the workflow has not run on the result.
fn check_result(project: &Project, flow: &Flow, reporter: &mut Reporter) -> Result<()> {
    let lane = project.lane(flow.lane)?;
    let mut checks = lane.plan().checks.iter();
    if !lane.is_closed() && checks.any(|check| check.when == When::Settle) {
        check::check(
            project,
            lane.id,
            &Selection::Due,
            Asker::Automatic,
            reporter,
        )?;
    }
    Ok(())
}

fn work<'scope>(
    project: &Project,
    flow: &mut Flow,
    scope: &'scope std::thread::Scope<'scope, '_>,
    running_nodes: &mut Vec<RunningNode<'scope>>,
    reporter: &mut Reporter,
) -> Result<()> {
    let (wake, woken) = mpsc::sync_channel(1);
    let notify = wake.clone();
    let _watch = Watch::locks(&project.layout.locks(), move || {
        let _ = notify.try_send(());
    });
    let inherited: Vec<_> = flow
        .run
        .working()
        .map(|at| flow.run.slots[at].ticket)
        .collect();
    let mut reported = flow.cursor;
    let own_lane = flow.lane;
    let next =
        |run: &Run| run.next_or_revision(process::now(), || reviser::is_allowed(project, own_lane));
    loop {
        for running in running_nodes
            .extract_if(.., |running| running.thread.is_finished())
            .collect::<Vec<_>>()
        {
            running
                .thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        flow.catch_up(project)?;
        if reporter.interrupt.raised().is_some() {
            return flow.write(project, |run| {
                Ok(Vec::from_iter(
                    (run.state == RunState::Running).then_some(RunEvent::Paused),
                ))
            });
        }
        while next(&flow.run).is_some() && reporter.interrupt.raised().is_none() {
            flow.write(project, |run| Ok(Vec::from_iter(next(run))))?;
        }
        for (_, event) in project
            .journal
            .run_events(flow.id, &mut reported)?
            .iter()
            .filter(|(_, event)| !matches!(event, RunEvent::Told { .. }))
        {
            reporter.step(&event.describe());
        }
        for running in running_nodes.iter() {
            if !running.is_wanted(&flow.run) {
                running.stop.raise();
            }
        }
        for (node, ticket) in wanted_starts(&flow.run) {
            // An abandoned start of the node must release its lane before the next start takes it.
            if running_nodes.iter().any(|running| running.node == node) {
                continue;
            }
            let at = flow.run.graph.find(&node);
            let stop = Interrupt::default();
            let own_stop = stop.clone();
            let location = project.location.clone();
            let flow = flow.clone();
            let wake = wake.clone();
            let picked_up = inherited.contains(&ticket);
            let thread = scope.spawn(move || {
                let done = location.open().and_then(|project| {
                    let Some(at) = at else {
                        return reviser::carry_out(&project, flow, own_stop);
                    };
                    Worker {
                        project: &project,
                        flow,
                        at,
                        stop: own_stop,
                        picked_up,
                        tokens: None,
                    }
                    .carry_out()
                });
                let _ = wake.try_send(());
                done
            });
            running_nodes.push(RunningNode {
                node,
                ticket,
                stop,
                thread,
            });
        }
        if flow.run.state != RunState::Running && running_nodes.is_empty() {
            return Ok(());
        }
        let is_ending = running_nodes
            .iter()
            .any(|running| !running.is_wanted(&flow.run));
        let _ = woken.recv_timeout(if is_ending {
            POLL_INTERVAL / 50
        } else {
            POLL_INTERVAL
        });
    }
}

/// What needs a thread: each node that is at work, and the automatic revision.
fn wanted_starts(run: &Run) -> Vec<(String, Ticket)> {
    let mut starts = Vec::new();
    for at in run.working() {
        starts.push((run.graph.node(at).id.clone(), run.slots[at].ticket));
    }
    if let Some(revision) = run.pending_revision().filter(|_| run.awaits_revision()) {
        starts.push((REVISION.into(), revision.ticket));
    }
    starts
}
