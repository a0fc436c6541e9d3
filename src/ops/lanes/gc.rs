//! `gc`: says what takes room, and deletes closed lanes for good.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::checkpoints::{self, Released};
use super::{close, ignored_work, reclaim};
use crate::config::Settings;
use crate::git::{Checkout, WorktreeLock};
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::text;
use crate::model::lane::{Lane, Provenance};
use crate::ops::agents::launch;
use crate::ops::worktrees::{folders, hooks};
use crate::ops::{Project, Reporter, status};
use crate::present::tone::{Phrase, Sentence, Tone};
use crate::process::disk;
use crate::process::lock::{Lock, Purpose};
use crate::process::logging::OrLog;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holding {
    pub lane: Lane,
    /// The size of its folders.
    pub bytes: u64,
    /// The size of its checkpoints in git. Another lane may have some of the same content.
    pub checkpoint_bytes: u64,
    /// The size of its records in the journal.
    pub event_bytes: u64,
    /// It has work that has not landed, or that cannot be ruled out.
    pub unlanded: bool,
    /// The ignored files and nested repositories that only its folder in the trash holds.
    pub ignored_work: Vec<String>,
    /// A lock on its worktree, which stops the lane from being deleted.
    pub lock: Option<WorktreeLock>,
}

#[derive(Serialize, Deserialize)]
pub struct Survey {
    pub lanes: Vec<Holding>,
    pub integration: u64,
    /// The checkpoints of all lanes, with shared content counted once.
    pub checkpoints: u64,
    /// The journal, which holds the events of all lanes.
    pub events: u64,
    pub locks: u64,
    pub scratch: u64,
    pub free: Option<u64>,
}

/// Sluice's own folders of a lane. An adopted worktree is not one.
fn folders(project: &Project, lane: &Lane) -> Vec<PathBuf> {
    let files = lane
        .saved()
        .map_or(&lane.opening.path, |saved| &saved.trash);
    let mut folders = Vec::new();
    if lane.opening.provenance != Provenance::Adopted {
        folders.push(files.clone());
    }
    folders.push(project.layout.lane_dir(lane.id));
    folders
}

fn integration_worktrees(project: &Project) -> Result<Vec<Checkout>> {
    let worktrees = project
        .repo
        .worktrees()?
        .into_iter()
        .filter(|worktree| project.is_for_checks(&worktree.path));
    Ok(worktrees
        .filter_map(|worktree| Checkout::at(&worktree.path))
        .collect())
}

fn find_ignored_work(project: &Project, lane: &Lane) -> Result<Vec<String>> {
    match lane.saved() {
        Some(saved) if lane.is_closed() => ignored_work::in_closed_lane(project, lane, saved),
        _ => Ok(Vec::new()),
    }
}

fn lock_of(project: &Project, lane: &Lane) -> Option<WorktreeLock> {
    if !lane.is_closed() || lane.opening.provenance == Provenance::Adopted {
        return None;
    }
    let saved = lane.saved()?;
    project
        .repo
        .lock_within(&close::parts(project, lane, saved).kept)
}

pub fn refuse_if_locked(project: &Project, lane: &Lane) -> Result<()> {
    let Some(lock) = lock_of(project, lane) else {
        return Ok(());
    };
    let name = lane.name();
    Err(
        Error::refused(format!("{name} was not deleted: {}", lock.describe())).hint(format!(
            "`sluice restore {name}`, then `git worktree unlock`, and close it again"
        )),
    )
}

pub fn survey(project: &Project) -> Result<Survey> {
    let mut all_objects = Released::before(project, SystemTime::now()).objects;
    let mut lanes = Vec::new();
    for view in status::list(project, true)?.0 {
        let objects = checkpoints::objects_of(project, view.lane())?;
        let readable = view
            .review
            .as_ref()
            .is_some_and(|review| review.fork.is_some());
        let is_ours = view.lane().opening.provenance != Provenance::Adopted;
        let unlanded = !readable
            || view
                .lane()
                .saved()
                .is_some_and(|saved| is_ours && !saved.whole)
            || !(view.changes().is_empty() || view.forecast.absorbed);
        let unlanded = unlanded && view.lane().require_own_worktree().is_ok();
        let ignored_work = find_ignored_work(project, view.lane());
        lanes.push(Holding {
            checkpoint_bytes: project.repo.bytes_of(&objects).unwrap_or_default(),
            event_bytes: project.journal.bytes_of(view.lane().id)?,
            lock: lock_of(project, view.lane()),
            bytes: folders(project, view.lane())
                .iter()
                .map(|folder| disk::used(folder))
                .sum(),
            unlanded: unlanded || ignored_work.is_err(),
            ignored_work: ignored_work.unwrap_or_default(),
            lane: view.lane_state.lane,
        });
        all_objects.add(objects);
    }
    Ok(Survey {
        lanes,
        checkpoints: project.repo.bytes_of(&all_objects).unwrap_or_default(),
        events: reclaim::journal_bytes(project),
        locks: disk::used(&project.layout.locks()),
        scratch: disk::used(&project.layout.scratch()),
        integration: integration_worktrees(project)?
            .iter()
            .map(|checkout| disk::used(&checkout.work_tree))
            .sum(),
        free: disk::free(&project.top()),
    })
}

impl Holding {
    /// Whether `gc` deletes the lane without its being named.
    pub fn is_spent(&self) -> bool {
        self.lane.is_closed() && !self.has_work() && self.lock.is_none()
    }

    pub fn total_bytes(&self) -> u64 {
        self.bytes + self.checkpoint_bytes + self.event_bytes
    }

    pub fn has_work(&self) -> bool {
        self.unlanded || !self.ignored_work.is_empty()
    }

    pub fn row(&self) -> [Phrase; 3] {
        let ignored = text::line(&text::list(&self.ignored_work));
        let status = match &self.lock {
            _ if !self.lane.is_closed() => Tone::Faint.say("open"),
            Some(lock) if lock.reason.is_empty() => Tone::Doubt.say("closed, locked"),
            Some(lock) => Tone::Doubt.say(format!("closed, locked: {}", lock.reason)),
            None if !self.has_work() => Tone::Plain.say("closed, nothing left to land"),
            None if !self.unlanded => {
                Tone::Doubt.say(format!("closed, has the only copy of {ignored}"))
            }
            None if ignored.is_empty() => {
                Tone::Doubt.say("closed, may have work that has not landed")
            }
            None => Tone::Doubt.say(format!(
                "closed, may have work that has not landed, and has the only copy of {ignored}"
            )),
        };
        [
            Tone::Plain.say(format!("{:>9}", text::size(self.total_bytes()))),
            Tone::Strong.say(self.lane.name()),
            status,
        ]
    }
}

/// What the operator is told before being asked.
pub fn describe(chosen: &[Holding]) -> Vec<Sentence> {
    let total = text::size(chosen.iter().map(Holding::total_bytes).sum());
    let mut lines = Tone::Plain.lines(
        0,
        &format!(
            "This deletes {total} for good: each lane's files, ignored ones too, its logs and its \
         checkpoints."
        ),
    );
    lines.extend(chosen.iter().map(|holding| {
        Sentence::new(
            0,
            holding
                .row()
                .map(|cell| cell.tone.say(format!("{}  ", cell.text))),
        )
    }));
    lines
}

/// Deletes a closed lane. After a crash, running it again finishes the job. Call `reclaim::run`
/// after the last lane, to free the room that their checkpoints and events take.
pub fn remove(project: &Project, holding: &Holding, reporter: &mut Reporter) -> Result<()> {
    let repo = &project.repo;
    let id = holding.lane.id;
    let _lock = launch::lock_cancelling_checks(project, id)?;
    let lane = project.lane(id)?;
    let Some(saved) = lane
        .saved()
        .filter(|_| lane.is_closed() && lane.phase == holding.lane.phase)
    else {
        return Err(Error::refused(format!("{} is not closed", lane.name()))
            .hint("only closed lanes are deleted"));
    };
    refuse_if_locked(project, &lane)?;
    // The operator may have been asked long ago, and a shell or an editor can still write to the
    // trash.
    let mut work = find_ignored_work(project, &lane).unwrap_or_default();
    work.retain(|path| !holding.ignored_work.contains(path));
    if !work.is_empty() {
        return Err(Error::refused(format!(
            "{} has new files: {}",
            lane.name(),
            text::list(&work)
        ))
        .hint("it was not deleted; run `sluice gc` again"));
    }
    hooks::before(project, &lane, Hook::BeforeRemove, &[], reporter)?;
    crate::ops::worktrees::sandboxing::delete_agent_state(project, &lane);
    for folder in folders(project, &lane) {
        disk::remove(&folder)?;
    }
    if lane.opening.provenance != Provenance::Adopted
        && let Some(trash) = saved.trash.parent()
    {
        // This fails, as it should, while the trash holds anything else.
        let _ = fs::remove_dir(trash);
    }
    let branch = &lane.opening.branch;
    let in_use = repo
        .worktrees()?
        .iter()
        .any(|worktree| worktree.branch.as_ref() == Some(branch));
    if lane.opening.provenance == Provenance::Made && !holding.unlanded && !in_use {
        repo.delete_unused_branch(branch, &saved.head);
    }
    let mut objects = checkpoints::objects_of(project, &lane)?;
    objects
        .trees
        .extend(repo.kept_trees(&format!("lanes/{id}/closed"))?);
    for extra_pane in &lane.extra_panes {
        if let Ok(pane) = project.journal.lane(*extra_pane) {
            objects.add(checkpoints::objects_of(project, &pane.lane)?);
        }
    }
    for extra_pane in &lane.extra_panes {
        disk::remove(&project.layout.lane_dir(*extra_pane)).or_log("delete a pane's folder");
    }
    project.journal.write(|writer| {
        for extra_pane in &lane.extra_panes {
            if writer.lane(*extra_pane).is_ok() {
                writer.remove(*extra_pane)?;
            }
        }
        writer.remove(id)
    })?;
    // The refs of its landings stay, since lanes that were built on it use them as a merge base.
    let own = ["closed", "sync", "pushed", "products", "sandbox"]
        .map(|kind| format!("lanes/{id}/{kind}"));
    repo.release(&own)?;
    checkpoints::release(project, objects, project.journal.last_upkeep()?.expired)?;
    crate::ops::worktrees::environment::state::sweep(project.local());
    hooks::after(project, &lane, Hook::AfterRemove, &[], reporter);
    Ok(())
}

/// Deletes the integration worktrees. The next landing makes a new one, with no build cache.
pub fn remove_integration(project: &Project, reporter: &mut Reporter) -> Result<()> {
    let _landing = reporter.lock(&project.layout.landing_lock(), Purpose::Other, "a landing")?;
    for checkout in integration_worktrees(project)? {
        if let Some(lock) = project.repo.lock_within(&checkout) {
            return Err(Error::refused(lock.describe()).hint("`git worktree unlock` unlocks it"));
        }
        let spare_number = checkout
            .work_tree
            .extension()
            .and_then(|number| number.to_str()?.parse().ok());
        let _spare_lock = match spare_number {
            Some(number) => Some(reporter.lock(
                &project.layout.bench_lock(number),
                Purpose::Other,
                "a workflow's check",
            )?),
            None => None,
        };
        let _worktrees_lock = Lock::take(&project.layout.worktrees_lock())?;
        folders::discard(project, checkout, "integration")?;
    }
    Ok(())
}

/// A warning, if the disk that `path` is on is nearly full.
pub fn low_disk(settings: &Settings, path: &Path) -> Option<String> {
    let free = disk::free(path).filter(|free| *free < reserve(settings))?;
    Some(format!(
        "only {} of disk is free; `sluice gc` shows what takes room",
        text::size(free)
    ))
}

pub fn reserve(settings: &Settings) -> u64 {
    u64::from(settings.low_disk_gb.unwrap_or(2)) * 1_000_000_000
}
