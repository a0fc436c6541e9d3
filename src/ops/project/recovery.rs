//! Finishes or takes back a landing, an undo or a check whose process died, or whose outcome could
//! not be recorded.

use std::fs;

use serde::{Deserialize, Serialize};

use super::base::tip;
use crate::git::{NOTE_HEADING, Rollback};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, LaneId, ReceiptId, Revision};
use crate::model::evidence::receipt::{End, Site};
use crate::model::landing::{Attempt, Landing, Order, Rejection, Step};
use crate::model::lane::{Event, Lane};
use crate::ops::Project;
use crate::process::lock::{self, Lock, Purpose};
use crate::process::logging::OrLog;
use crate::process::{self, disk};

/// An undo that is about to move the base. It stays on record until the journal has its outcome.
#[derive(Serialize, Deserialize)]
pub struct PendingUndo {
    pub base: String,
    pub from: CommitId,
    pub to: CommitId,
    /// Each lane, with the landed commit that is taken back.
    pub landed: Vec<(LaneId, CommitId)>,
    /// The note for `to`, if that is a revert.
    pub revert_note: Option<String>,
}

pub fn rollback(project: &Project) -> Rollback {
    Rollback {
        folder: project.layout.base_move(),
        lock: project.layout.base_move_lock(),
    }
}

/// Every command calls this, so that a half-changed checkout is put back as soon as possible.
pub fn recover_base_move(project: &Project) {
    if project.layout.base_move().exists() || project.layout.pending_undo().exists() {
        // What cannot be recovered now is reported by the next landing.
        recover(project).or_log("recover an interrupted landing");
    }
}

/// The caller holds the landing lock, and knows that no git is moving the base.
pub fn settle_base_move(project: &Project) -> Result<()> {
    let put_back = rollback(project).recover(&project.repo);
    let record = fs::read(project.layout.pending_undo()).unwrap_or_default();
    match serde_json::from_slice::<PendingUndo>(&record) {
        Ok(undo) if undo.has_arrived(project) => undo.finish(project)?,
        _ => disk::remove(&project.layout.pending_undo())?,
    }
    put_back
}

impl PendingUndo {
    pub fn begin(&self, project: &Project) -> Result<()> {
        let record = serde_json::to_vec(self).context("cannot record the undo")?;
        process::write_file(&project.layout.pending_undo(), record)
    }

    fn has_arrived(&self, project: &Project) -> bool {
        let repo = &project.repo;
        let Ok(tip) = tip(project, &self.base) else {
            return false;
        };
        repo.contains(&tip, &self.to)
            && (self.revert_note.is_some() || !repo.contains(&tip, &self.from))
    }

    /// Records that the base has moved. It can be run again.
    pub fn finish(&self, project: &Project) -> Result<()> {
        if self.to != self.from
            && let Some(note) = &self.revert_note
        {
            project
                .repo
                .note(&self.to, note)
                .or_log("write a landing's note");
        }
        let revert = self.revert_note.as_ref().map(|_| self.to.clone());
        project.journal.write(|writer| {
            for (lane, commit) in &self.landed {
                let is_still_landed = |lane: Lane| {
                    lane.landings
                        .iter()
                        .any(|landing| landing.commit == *commit)
                };
                if writer.lane(*lane).is_ok_and(is_still_landed) {
                    writer.append(
                        *lane,
                        &Event::Undone {
                            commit: commit.clone(),
                            revert: revert.clone(),
                        },
                    )?;
                }
            }
            Ok(())
        })?;
        disk::remove(&project.layout.pending_undo())
    }
}

/// Whether the base has the landing's commit.
pub fn has_arrived(project: &Project, lane: &Lane, landing: &Landing) -> bool {
    tip(project, &lane.opening.base).is_ok_and(|tip| project.repo.contains(&tip, &landing.commit))
}

/// Notes on the landed commit what it was checked with. It can be run again.
pub fn write_note(project: &Project, lane: &Lane, landing: &Landing) -> Result<()> {
    let mut note = format!("{NOTE_HEADING}{}, {}.\n", lane.name(), landing.describe());
    for text in &landing.accepted {
        note += &format!("Accepted by the operator: {text}\n");
    }
    for run in landing
        .receipts
        .iter()
        .filter_map(|id| project.journal.find_receipt(*id))
    {
        let verdict = run.verdict().map_or("unfinished", |verdict| verdict.word());
        let tree = run.snapshot.tree.short();
        note += &format!(
            "{}: {verdict} on tree {tree} (receipt {})\n",
            run.check, run.id
        );
    }
    project.repo.note(&landing.commit, &note)
}

/// Marks runs as interrupted. The caller knows that their job is dead.
pub fn end_dead_runs(project: &Project, lane: LaneId, runs: &[ReceiptId]) {
    for run in runs {
        // A record too damaged to end is reported by the ledger.
        project
            .journal
            .write(|writer| writer.end_check(lane, *run, End::interrupted(process::now())))
            .or_log("record an interrupted check");
    }
}

/// Records how the landings ended whose process died, unless another is under way and will do so.
pub fn recover(project: &Project) -> Result<()> {
    let Some(_lock) = Lock::try_take(&project.layout.landing_lock(), Purpose::Other)? else {
        return Ok(());
    };
    let settled = if rollback(project).git_is_running() {
        Ok(())
    } else {
        settle_base_move(project)
    };
    waiting(project).and(settled)
}

/// The valid orders, oldest first. The caller holds the landing lock.
pub fn waiting(project: &Project) -> Result<Vec<(Lane, Order)>> {
    let mut waiting = Vec::new();
    let rows = project.journal.lanes_since(Revision(0), false)?.changed;
    let lanes = rows.into_iter().map(|row| row.lane);
    for lane in lanes.chain(project.journal.records(false)?) {
        let lane = recover_interrupted(project, lane)?;
        if lane.is_landing()
            && let Some(queued) = lane.queued.clone()
        {
            waiting.push((queued.at, lane, queued.order));
        }
    }
    waiting.sort_by_key(|(at, _, order)| (*at, order.place));
    Ok(waiting
        .into_iter()
        .map(|(_, lane, order)| (lane, order))
        .collect())
}

/// The caller holds the landing lock and is building no batch, so any landing that seems to be
/// under way was interrupted.
fn recover_interrupted(project: &Project, lane: Lane) -> Result<Lane> {
    let is_still_requested = || lock::is_held(&project.layout.order_lock(lane.id));
    let is_moving =
        matches!(lane.attempt, Some(Attempt::Moving(_))) && rollback(project).git_is_running();
    let event = match &lane.attempt {
        Some(Attempt::Moving(landing)) if has_arrived(project, &lane, landing) => {
            write_note(project, &lane, landing).or_log("write a landing's note");
            Event::Landed(landing.clone())
        }
        // git outlives a landing that was killed, and may still move the base.
        Some(Attempt::Moving(_)) if is_moving => return Ok(lane),
        Some(Attempt::Moving(Landing { tree, .. }) | Attempt::Checking { tree, .. })
            if !is_still_requested() =>
        {
            let error = Error::inconclusive("the landing was interrupted")
                .hint("the base does not have it; land again, or `sluice land --resume` for all");
            Event::TurnedBack(Rejection {
                interrupted: true,
                at: process::now(),
                tree: tree.clone(),
                error,
                checks: Vec::new(),
                holds: Vec::new(),
            })
        }
        Some(
            Attempt::Checking {
                step: Step::Waiting,
                ..
            }
            | Attempt::TurnedBack(_),
        )
        | None => {
            return Ok(lane);
        }
        Some(_) => Event::LandingStep(Step::Waiting),
    };
    end_dead_runs(
        project,
        lane.id,
        &project.journal.unfinished(lane.id, Site::Integration)?,
    );
    project.journal.append(lane.id, &event)
}
