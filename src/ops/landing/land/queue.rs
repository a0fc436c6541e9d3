//! The landing queue. Landing requests (orders) are in the journal, and whichever process holds the
//! landing lock works through them.
//!
//! A request is valid while the process that queued it holds the lane's order lock. Each such
//! process also waits for the landing lock, so every valid request is eventually carried out.

use serde::{Deserialize, Serialize};

use super::chain::{Added, Chain, Link, Passed};
use super::{Stop, publish};
use crate::git::Advance;
use crate::model::base::change;
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::landing::pull::Pull;
use crate::model::landing::queue::Split;
use crate::model::landing::{Attempt, Landing, Order, Rejection, Route, Step};
use crate::model::lane::{Event, Lane};
use crate::ops::hosts::close::close_anywhere;
use crate::ops::hosts::update::tell_hosts;
use crate::ops::project::base::tip;
use crate::ops::project::recovery::{has_arrived, rollback, settle_base_move, waiting, write_note};
use crate::ops::project::secrets;
use crate::ops::status::{self, holds};
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};
use crate::process::lock::{self, Lock, Purpose};
use crate::process::logging::OrLog;

const MAX_TRIES: usize = 3;

/// What came of an order that was carried out.
#[derive(Serialize, Deserialize)]
pub enum LandOutcome {
    Landed(Landing),
    Published(Pull),
}

/// Queues the orders, and returns what came of each once all are decided.
pub fn land(
    project: &Project,
    orders: &[Order],
    reporter: &mut Reporter,
) -> Vec<Result<LandOutcome, Box<Rejection>>> {
    // The operator may have edited a message since it was proposed.
    let mut orders = orders.to_vec();
    for order in &mut orders {
        if let Ok(lane) = project.lane(order.lane) {
            secrets::mask_order(project, &lane, order);
        }
    }
    let held: Vec<_> = orders
        .iter()
        .map(|order| admit(project, order, reporter))
        .collect();
    let own: Vec<_> = orders
        .iter()
        .zip(&held)
        .filter(|(_, held)| held.is_ok())
        .map(|(order, _)| order)
        .collect();
    // In one write, so that a runner takes all of them into its batch.
    let queued = project.journal.write(|writer| {
        for (place, order) in own.iter().enumerate() {
            let placed = Box::new(Order {
                place,
                ..(*order).clone()
            });
            writer.append(order.lane, &Event::LandingStarted(placed))?;
        }
        Ok(())
    });
    let ran = queued.and_then(|()| run(project, &own, reporter));
    let outcome = |(order, held): (&Order, Result<Lock, Stop>)| {
        let stop = |error| Box::new(Stop::from(error).rejection(&order.tree));
        let _held = held.map_err(|stop| Box::new(stop.rejection(&order.tree)))?;
        let mut lane = project.lane(order.lane).map_err(stop)?;
        match (lane.attempt.take(), &ran, &order.route) {
            (Some(Attempt::TurnedBack(rejection)), ..) => Err(Box::new(rejection)),
            (Some(Attempt::Moving(landing)), Err(error), _)
                if has_arrived(project, &lane, &landing) =>
            {
                let name = lane.name();
                reporter.step(&format!(
                    "warning: {name} has landed, and the next command records that: {error}"
                ));
                let commit = [("SLUICE_COMMIT", landing.commit.0.as_str())];
                hooks::after(project, &lane, Hook::AfterLand, &commit, reporter);
                Ok(LandOutcome::Landed(landing))
            }
            (Some(_), Err(error), _) => Err(stop(
                error
                    .clone()
                    .hint("`sluice land --resume` retries the landing"),
            )),
            (None, Err(error), _)
                if lane
                    .landings
                    .last()
                    .is_none_or(|landing| landing.taken != order.taken) =>
            {
                Err(stop(error.clone()))
            }
            _ => finish_landing(project, lane, order, reporter)
                .ok_or_else(|| stop(Error::inconclusive("its outcome was not recorded"))),
        }
    };
    let results: Vec<_> = orders.iter().zip(held).map(outcome).collect();
    for (order, _) in orders
        .iter()
        .zip(&results)
        .filter(|(_, result)| result.is_ok())
    {
        for rival in order
            .closes
            .iter()
            .filter_map(|rival| project.lane(*rival).ok())
            .filter(|rival| !rival.is_closed())
        {
            match close_anywhere(project, rival.id, reporter) {
                Ok(()) => reporter.step(&format!("closed {}", rival.name())),
                Err(error) => reporter.warn(project, order.lane, &error.cause),
            }
        }
    }
    tell_hosts(project, orders.iter().map(|order| order.lane), reporter);
    results
}

fn admit(project: &Project, order: &Order, reporter: &mut Reporter) -> Result<Lock, Stop> {
    let lane = status::state_of(project, order.lane)?.lane;
    if order.is_held() {
        let held = || Stop::held(lane.name(), order.holds.clone());
        // The hold may be one that its host cannot find by itself.
        if lane.opening.host.is_some() && !lane.is_landing() {
            reject(project, order, held())?;
        }
        return Err(held());
    }
    let busy = || {
        Error::refused(format!("{} is landing already", lane.name()))
            .hint("wait for that to finish")
    };
    let mut tries = 0;
    let held = Lock::wait(&project.layout.order_lock(lane.id), Purpose::Other, || {
        tries += 1;
        if tries < 20 && !lane.is_landing() {
            Ok(())
        } else {
            Err(busy())
        }
    })?;
    if lane.is_landing() {
        return Err(busy().into());
    }
    if !order.holds.is_empty() {
        holds::accept(project, lane.id, &order.holds, order.anyway.as_deref())?;
    }
    project.repo.keep(
        &format!("lanes/{}/taken/{}", lane.id, order.taken),
        &order.taken.0,
    )?;
    hooks::before(
        project,
        &lane,
        Hook::BeforeLand,
        &[("SLUICE_COMMIT", &order.taken.0)],
        reporter,
    )
    .inspect_err(|error| {
        reject(project, order, error.clone().into()).or_log("record a rejection");
    })?;
    Ok(held)
}

fn finish_landing(
    project: &Project,
    mut lane: Lane,
    order: &Order,
    reporter: &mut Reporter,
) -> Option<LandOutcome> {
    let Some(landing) = lane
        .landings
        .pop()
        .filter(|landing| landing.taken == order.taken)
    else {
        return lane.pull.map(|pull| LandOutcome::Published(*pull));
    };
    hooks::after(
        project,
        &lane,
        Hook::AfterLand,
        &[("SLUICE_COMMIT", &landing.commit.0)],
        reporter,
    );
    Some(LandOutcome::Landed(landing))
}

fn run(project: &Project, own: &[&Order], reporter: &mut Reporter) -> Result<()> {
    let _lock = take_landing_lock(project, reporter)?;
    let mut tries = 0;
    loop {
        let waiting = waiting(project)?;
        let has_own = waiting
            .iter()
            .any(|(lane, _)| own.iter().any(|order| order.lane == lane.id));
        if !has_own {
            return Ok(());
        }
        let (lane, first) = &waiting[0];
        reporter.interrupt.check()?;
        if let Some((_, order)) = (waiting.iter()).find(|(lane, order)| is_withdrawn(lane, order)) {
            reject(project, order, withdrawn().into())?;
            continue;
        }
        let has_same_base =
            |(_, order): &&(Lane, Order)| order.route == Route::Local && order.base == first.base;
        let decided = match first.route {
            Route::Local => land_batch(
                project,
                &waiting.iter().filter(has_same_base).collect::<Vec<_>>(),
                reporter,
            ),
            Route::Pull { .. } => publish::publish(project, lane, first, reporter).map(|()| true),
        };
        tries = if matches!(decided, Ok(false)) {
            tries + 1
        } else {
            0
        };
        match decided {
            Ok(false) if tries % MAX_TRIES == 0 => reject(
                project,
                first,
                Error::inconclusive(format!("{} kept moving while the checks ran", first.base))
                    .hint("land again")
                    .into(),
            )?,
            Err(stop) => {
                reporter.interrupt.check()?;
                reject(project, first, stop)?;
            }
            Ok(_) => {}
        }
    }
}

pub(super) fn is_withdrawn(lane: &Lane, order: &Order) -> bool {
    order.is_by_autopilot && !lane.has_approval()
}

pub(super) fn withdrawn() -> Error {
    Error::refused("its approval was withdrawn").hint("land it again if you want it")
}

/// Also waits for the git of a landing that died, and puts back what that left half done.
pub(super) fn take_landing_lock(project: &Project, reporter: &mut Reporter) -> Result<Lock> {
    let lock = reporter.lock(
        &project.layout.landing_lock(),
        Purpose::Other,
        "another landing",
    )?;
    reporter.lock(
        &project.layout.base_move_lock(),
        Purpose::Other,
        "git to finish an earlier landing",
    )?;
    settle_base_move(project).map(|()| lock)
}

/// Records a rejection, unless the lane has in fact landed.
fn reject(project: &Project, order: &Order, stop: Stop) -> Result<()> {
    let lane = project.lane(order.lane)?;
    let has_landed = match &lane.attempt {
        Some(Attempt::Moving(landing)) => has_arrived(project, &lane, landing),
        _ => lane
            .landings
            .last()
            .is_some_and(|landing| landing.taken == order.taken),
    };
    if !has_landed {
        project
            .journal
            .append(order.lane, &Event::TurnedBack(stop.rejection(&order.tree)))?;
    }
    Ok(())
}

/// Builds one batch, and lands as much of it as passes. Says whether any order was decided.
///
/// A lane that cannot go on top of the others stays queued: only against the base alone is it
/// blamed.
fn land_batch(
    project: &Project,
    waiting: &[&(Lane, Order)],
    reporter: &mut Reporter,
) -> Result<bool, Stop> {
    let (lane, first) = waiting[0];
    let mut chain = Chain::on(project, lane, tip(project, &first.base)?)?;
    for (lane, order) in waiting {
        match chain.add(lane, order, reporter) {
            Ok(Added::Linked) => {}
            Ok(Added::Apart) => break,
            Ok(Added::AlreadyThere(landing)) if chain.links.is_empty() => {
                project.journal.append(lane.id, &Event::Landed(*landing))?;
                return Ok(true);
            }
            Err(error) if chain.links.is_empty() || reporter.interrupt.raised().is_some() => {
                return Err(error.into());
            }
            Ok(Added::AlreadyThere(_)) | Err(_) => {
                project
                    .journal
                    .append(lane.id, &Event::LandingStep(Step::Waiting))?;
            }
        }
    }
    let Split { good, bad } = chain.bisect(reporter)?;
    if let Some((length, passed)) = &good
        && !move_base(project, &chain, &chain.links[..*length], passed, reporter)?
    {
        return Ok(false);
    }
    let Some((length, stop)) = bad else {
        return Ok(true);
    };
    // If the first lane fails, check the base alone, in case it was already broken.
    let base_fault = if good.is_none() && chain.links.len() > 1 {
        chain.fault_of_the_base(&stop, reporter)?
    } else {
        None
    };
    match base_fault {
        Some(error) => {
            for link in &chain.links {
                reject(project, &link.order, error.clone().into())?;
            }
        }
        None => reject(project, &chain.links[length - 1].order, stop)?,
    }
    Ok(true)
}

/// Moves the base to the last of `links`. Returns whether it moved.
fn move_base(
    project: &Project,
    chain: &Chain,
    links: &[Link],
    passed: &Passed,
    reporter: &mut Reporter,
) -> Result<bool> {
    let Project {
        repo,
        journal,
        layout,
        ..
    } = project;
    let is_still_wanted = |link: &Link| {
        lock::is_held(&layout.order_lock(link.lane.id))
            && (project.lane(link.lane.id)).is_ok_and(|lane| !is_withdrawn(&lane, &link.order))
    };
    if !links.iter().all(is_still_wanted) {
        return Ok(false);
    }
    let Some(last) = links.last() else {
        return Ok(false);
    };
    let to = &last.landing.commit;
    let landing = |link: &Link| Landing {
        grounds: passed.grounds(link),
        receipts: passed.runs.iter().map(|run| run.id).collect(),
        batch: (links.len() > 1).then(|| to.clone()),
        ..link.landing.clone()
    };
    let record = |event: fn(Landing) -> Event| {
        journal.write_durably(|writer| {
            for link in links {
                writer.append(link.lane.id, &event(landing(link)))?;
            }
            Ok(())
        })
    };
    record(Event::BaseMoving)?;
    let changed =
        change::paths(&repo.changes(&repo.tree_of(&chain.tip)?, &last.merged.tree, None)?);
    if repo.advance(
        &last.order.base,
        &chain.tip,
        to,
        &changed,
        &rollback(project),
    )? == Advance::Overtaken
    {
        return Ok(false);
    }
    // The notes come first: until the landing is on record, the next command would add a missing
    // one.
    for link in links {
        if let Err(error) = write_note(project, &link.lane, &landing(link)) {
            reporter.step(&format!("the commit has no note yet: {error}"));
        }
    }
    record(Event::Landed)?;
    Ok(true)
}

/// The orders whose process died, in the order in which they were queued.
pub fn interrupted(project: &Project) -> Result<Vec<Order>> {
    let views = status::list_quickly(project)?.into_iter();
    let mut lanes = Vec::from_iter(views.map(|view| view.lane_state.lane));
    for record in project.journal.records(false)? {
        lanes.push(status::state_of(project, record.id)?.lane);
    }
    let lanes = lanes.into_iter();
    let mut queued: Vec<_> = lanes
        .filter(|lane| !lane.is_landing())
        .filter_map(|lane| lane.queued)
        .collect();
    queued.sort_by_key(|queued| (queued.at, queued.order.place));
    Ok(queued.into_iter().map(|queued| queued.order).collect())
}
