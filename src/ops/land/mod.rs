//! `land`: moves the base branch to a merged commit on which the checks passed.

mod control;
mod integration;
mod proposal;

pub use self::control::control;
use self::integration::Integration;
pub use self::proposal::{Proposal, propose};
use super::configure::Config;
use super::inspect::{self, Content};
use super::{Audience, Project};
use crate::git::{Advance, Merged};
use crate::model::error::{Error, Result};
use crate::model::ids::{CommitId, LaneId, Revision, TreeId};
use crate::model::landing::{self, Attempt, Grounds, Landing, Order, Rejection};
use crate::model::lane::{Event, Lane};
use crate::model::ledger::{CheckReading, Reading};
use crate::model::receipt::{Receipt, Site};
use crate::model::snapshot::Snapshot;
use crate::model::{change, text};
use crate::process;
use crate::process::lock::{Lock, Purpose};

const MOST_TRIES: usize = 3;

/// Why a try stopped.
struct Stop {
    error: Error,
    checks: Vec<CheckReading>,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self { error, checks: Vec::new() }
    }
}

impl Stop {
    fn rejection(self, tree: &TreeId) -> Box<Rejection> {
        Box::new(Rejection { at: process::now(), tree: tree.clone(), error: self.error, checks: self.checks })
    }
}

pub fn land(project: &Project, order: &Order, audience: &mut Audience) -> Result<Landing, Box<Rejection>> {
    let early = |error| Stop::from(error).rejection(&order.tree);
    let _lock =
        audience.lock(&project.layout.landing_lock(), Purpose::Other, "another landing").map_err(early)?;
    let lane = begin(project, order).map_err(early)?;
    let mut tries = std::iter::repeat_with(|| try_once(project, &lane, order, audience)).take(MOST_TRIES);
    let landed = tries.find_map(Result::transpose).unwrap_or_else(|| {
        Err(Error::inconclusive(format!("{} kept moving while the checks ran", order.base))
            .hint("land again")
            .into())
    });
    match landed {
        Ok(landing) => {
            project.journal.append(lane.id, &Event::Landed(landing.clone())).map(|_| landing).map_err(early)
        }
        Err(stop) => {
            let rejection = stop.rejection(&order.tree);
            project.journal.append(lane.id, &Event::TurnedBack((*rejection).clone())).map_err(early)?;
            Err(rejection)
        }
    }
}

fn begin(project: &Project, order: &Order) -> Result<Lane> {
    for listed in project.journal.lanes_since(Revision(0), false)?.changed {
        wind_up(project, listed.lane)?;
    }
    project.repo.keep(&format!("lanes/{}/taken/{}", order.lane, order.taken), &order.taken.0)?;
    project.journal.append(order.lane, &Event::LandingStarted(Box::new(order.clone())))
}

/// `None` if the base moved meanwhile.
fn try_once(
    project: &Project,
    lane: &Lane,
    order: &Order,
    audience: &mut Audience,
) -> Result<Option<Landing>, Stop> {
    let (repo, base) = (&project.repo, &order.base);
    let config = Config::load(project, Some(base))?;
    let tip = tip(project, base)?;
    let tip_tree = repo.tree_of(&tip)?;
    let taken = Snapshot { tree: order.tree.clone(), head: order.taken.clone(), ..Snapshot::default() };
    let content = Content::of(project, lane, taken, None)?;
    let landing = |commit, grounds, runs: &[Receipt]| Landing {
        commit,
        taken: order.taken.clone(),
        tree: order.tree.clone(),
        grounds,
        receipts: runs.iter().map(|run| run.id).collect(),
    };

    audience.step(&format!("merging onto {base} at {}", tip.short()));
    let integration = Integration::at(project, lane, &tip)?;
    let tree = match repo.merge(Some(&integration.checkout), &content.fork, &tip_tree, &order.tree)? {
        Merged::Clean(tree) if tree == tip_tree => return Ok(Some(landing(tip, Grounds::AlreadyThere, &[]))),
        Merged::Clean(tree) => tree,
        Merged::Conflicted(paths) => {
            let error = Error::negative(format!("it conflicts with {base} in {}", text::list(&paths)));
            return Err(error
                .hint(format!("in the lane, commit, run `git merge {base}` and resolve; then land again"))
                .into());
        }
    };
    // No point in minutes of checks if the base cannot be moved afterwards.
    repo.clear_way(base, &change::paths(&repo.changes(&tip_tree, &tree, None)?))?;

    // The landing before this one may have brought new rules.
    let plan = order.plan.for_landing(&config.trusted()?.plan);
    let merged = integration.commit(&tree, &order.message, config.trusted()?, audience)?;
    let changed = change::paths(&repo.changes(&tip_tree, &merged.tree, None)?);
    let (runs, ledger) = integration.check(&plan, &merged, &changed, audience)?;
    audience.interrupt.check()?;
    let objections = landing::objections(&plan, &ledger, &inspect::ledger(project, lane, Ok(&content)));
    let protected = plan.protect.matching(&changed);
    let grounds = match &order.anyway {
        _ if objections.is_empty() && protected.is_empty() && runs.is_empty() => Grounds::Unchecked,
        _ if objections.is_empty() && protected.is_empty() => Grounds::Checked,
        Some(reason) => Grounds::Anyway(reason.clone()),
        None => return Err(turned_back(objections, &protected)),
    };

    let landing = landing(merged.head, grounds, &runs);
    project.journal.write_durably(|writer| writer.append(lane.id, &Event::BaseMoving(landing.clone())))?;
    if repo.advance(base, &tip, &landing.commit, &changed)? == Advance::Overtaken {
        return Ok(None);
    }
    if let Err(error) = repo.note(&landing.commit, &note(lane, &landing, &runs)) {
        audience.step(&format!("the commit got no note: {error}"));
    }
    Ok(Some(landing))
}

fn tip(project: &Project, base: &str) -> Result<CommitId> {
    let gone = || {
        Error::refused(format!("the base branch {base} no longer exists"))
            .hint("make it again with `git branch`")
    };
    project.repo.branch(base)?.ok_or_else(gone)
}

fn turned_back(checks: Vec<CheckReading>, protected: &[String]) -> Stop {
    let told: Vec<_> = checks
        .iter()
        .map(|check| match check.reading {
            Reading::Failed => format!("{} failed", check.name),
            reading => format!("{} is {}", check.name, reading.word()),
        })
        .collect();
    let error = if checks.iter().any(|check| check.reading <= Reading::Mixed) {
        Error::negative(format!("on the merged result, {}", text::list(&told)))
    } else if !protected.is_empty() {
        Error::inconclusive(format!("it changes protected paths: {}", text::list(protected)))
    } else {
        Error::inconclusive(format!("on the merged result, {}", text::list(&told)))
    };
    Stop {
        error: error
            .hint("the base is unchanged; mend the lane and land again, or override with --anyway REASON"),
        checks,
    }
}

fn note(lane: &Lane, landing: &Landing, runs: &[Receipt]) -> String {
    let heading =
        format!("Landed by Sluice from the lane {}, {}.\n", lane.name(), landing.grounds.describe());
    runs.iter().fold(heading, |note, run| {
        let verdict = run.verdict().map_or("unfinished", |verdict| verdict.word());
        format!("{note}{}: {verdict} on tree {} (receipt {})\n", run.check, run.snapshot.tree.short(), run.id)
    })
}

/// Records how a landing ended whose process died, unless another landing is under way and will do so.
pub(super) fn recover(project: &Project, lane: LaneId) -> Result<Lane> {
    match Lock::try_take(&project.layout.landing_lock(), Purpose::Other)? {
        Some(_lock) => wind_up(project, project.lane(lane)?),
        None => project.lane(lane),
    }
}

/// The caller holds the landing lock, so a landing that looks under way is dead.
fn wind_up(project: &Project, lane: Lane) -> Result<Lane> {
    let arrived = |landing: &Landing| {
        tip(project, &lane.opening.base).is_ok_and(|tip| project.repo.contains(&tip, &landing.commit))
    };
    let event = match &lane.attempt {
        Some(Attempt::Moving(landing)) if arrived(landing) => Event::Landed(landing.clone()),
        Some(Attempt::Moving(Landing { tree, .. }) | Attempt::Checking { tree }) => {
            let error =
                Error::inconclusive("the landing was interrupted").hint("the base is unchanged; land again");
            Event::TurnedBack(*Stop::from(error).rejection(tree))
        }
        Some(Attempt::TurnedBack(_)) | None => return Ok(lane),
    };
    inspect::end_dead_runs(project, lane.id, &project.journal.unfinished(lane.id, Site::Integration)?);
    project.journal.append(lane.id, &event)
}
