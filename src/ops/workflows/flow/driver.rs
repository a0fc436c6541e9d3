//! A run's driver: records what the engine decides, and has a thread carry out each node that is at
//! work.

use std::sync::mpsc;
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use super::worker::Worker;
use super::{Flow, parts};
use crate::model::base::error::Result;
use crate::model::base::ids::RunId;
use crate::model::workflow::event::{RunEvent, RunState, Ticket};
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::interrupt::Interrupt;
use crate::process::lock::Purpose;
use crate::watch::Watch;

/// How soon a signal or a deadline is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

struct Hand<'scope> {
    node: String,
    ticket: Ticket,
    stop: Interrupt,
    thread: ScopedJoinHandle<'scope, Result<()>>,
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
        let mut hands = Vec::new();
        let driven = work(project, &mut flow, scope, &mut hands, reporter);
        hands.iter().for_each(|hand| hand.stop.raise());
        driven
    })?;
    flow.catch_up(project)?;
    if flow.run.state == RunState::Succeeded {
        parts::close_all(project, &flow, reporter)?;
    }
    Ok(flow)
}

fn work<'scope>(
    project: &Project,
    flow: &mut Flow,
    scope: &'scope std::thread::Scope<'scope, '_>,
    hands: &mut Vec<Hand<'scope>>,
    reporter: &mut Reporter,
) -> Result<()> {
    let (wake, woken) = mpsc::sync_channel(1);
    let ring = wake.clone();
    let _watch = Watch::locks(&project.layout.locks(), move || {
        ring.try_send(()).unwrap_or(())
    });
    let inherited: Vec<_> = flow
        .run
        .working()
        .map(|at| flow.run.slots[at].ticket)
        .collect();
    let mut told = flow.cursor;
    loop {
        for hand in hands
            .extract_if(.., |hand| hand.thread.is_finished())
            .collect::<Vec<_>>()
        {
            hand.thread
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
        while flow.run.next(process::now()).is_some() && reporter.interrupt.raised().is_none() {
            flow.write(project, |run| Ok(Vec::from_iter(run.next(process::now()))))?;
        }
        for (_, event) in project
            .journal
            .run_events(flow.id, &mut told)?
            .iter()
            .filter(|(_, event)| !matches!(event, RunEvent::Told { .. }))
        {
            reporter.step(&event.describe());
        }
        hands
            .iter()
            .filter(|hand| flow.run.holder(&hand.node, hand.ticket).is_none())
            .for_each(|hand| hand.stop.raise());
        for at in flow.run.working() {
            let (node, ticket) = (
                flow.run.graph.node(at).id.clone(),
                flow.run.slots[at].ticket,
            );
            // A start that was dropped has to let go of its lane before the next takes that.
            if hands.iter().any(|hand| hand.node == node) {
                continue;
            }
            let (stop, location, flow, wake) = (
                Interrupt::default(),
                project.location.clone(),
                flow.clone(),
                wake.clone(),
            );
            let (own_stop, picked_up) = (stop.clone(), inherited.contains(&ticket));
            let thread = scope.spawn(move || {
                let done = location.open().and_then(|project| {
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
            hands.push(Hand {
                node,
                ticket,
                stop,
                thread,
            });
        }
        if flow.run.state != RunState::Running && hands.is_empty() {
            return Ok(());
        }
        let is_ending = hands
            .iter()
            .any(|hand| flow.run.holder(&hand.node, hand.ticket).is_none());
        let _ = woken.recv_timeout(if is_ending {
            POLL_INTERVAL / 50
        } else {
            POLL_INTERVAL
        });
    }
}
