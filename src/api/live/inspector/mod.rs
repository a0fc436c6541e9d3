//! Keeps each lane's review up to date with its files and its receipts.
//!
//! A lane that is on a screen, or whose agent has just finished, is read at once. All the others
//! share one budget.

mod budget;
mod entry;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use self::budget::Budget;
use self::entry::{Entry, Extent, Pending};
use super::follower::Contents;
use super::{Sink, Update};
use crate::git;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId};
use crate::model::landing::radar::ConflictForecast;
use crate::model::lane::{Isolation, Lane, Phase};
use crate::model::status::view::LaneState;
use crate::ops::Project;
use crate::ops::status::{self, Content};
use crate::process;
use crate::process::logging::OrLog;
use crate::watch::{Touch, Trees};

/// A lane that must wait longer than this to be read is reported as outdated.
const NOTICEABLE_DELAY: Duration = Duration::from_millis(200);
/// How often a worktree that cannot be watched is read, if the budget allows.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// Each try to watch it again takes all the watches that are left, for a moment.
const WATCH_RETRY_DELAY: Duration = Duration::from_secs(5 * 60);
const MAX_JOBS_AT_ONCE: usize = 10_000;

pub enum Job {
    Lanes {
        removed: Vec<LaneId>,
        changed: Vec<LaneState>,
    },
    Touched(Touch),
    /// What the screens show.
    Shown {
        with_closed: bool,
        selected: Vec<LaneId>,
    },
    Stop,
}

/// Dropping it ends its thread, and removes the snapshots.
pub struct InspectorFeed {
    jobs: mpsc::Sender<Job>,
    thread: Option<JoinHandle<()>>,
}

struct Inspector {
    project: Project,
    contents: Contents,
    sink: Sink,
    radar: mpsc::Sender<Vec<Lane>>,
    /// Something that the radar depends on has changed.
    needs_sweep: bool,
    trees: Result<Trees>,
    entries: BTreeMap<LaneId, Entry>,
    budget: Budget,
    include_closed: bool,
    selected: Vec<LaneId>,
    refs_moved: bool,
    /// The tip of each base, by its name.
    tips: BTreeMap<String, Option<CommitId>>,
}

impl InspectorFeed {
    pub fn start(
        project: Project,
        contents: Contents,
        radar: mpsc::Sender<Vec<Lane>>,
        sink: Sink,
    ) -> Self {
        let (sender, jobs) = mpsc::channel();
        let touched = sender.clone();
        let thread = std::thread::spawn(move || {
            let inspector = Inspector {
                project,
                contents,
                sink,
                radar,
                needs_sweep: false,
                trees: Trees::new(move |touch| {
                    touched.send(Job::Touched(touch)).ok();
                }),
                entries: BTreeMap::new(),
                budget: Budget::new(Instant::now()),
                include_closed: false,
                selected: Vec::new(),
                refs_moved: true,
                tips: BTreeMap::new(),
            };
            inspector.serve(&jobs);
        });
        Self {
            jobs: sender,
            thread: Some(thread),
        }
    }

    pub fn send(&self, job: Job) {
        self.jobs.send(job).ok();
    }
}

impl Drop for InspectorFeed {
    fn drop(&mut self) {
        self.send(Job::Stop);
        if let Some(thread) = self.thread.take() {
            thread.join().ok();
        }
    }
}

impl Drop for Inspector {
    fn drop(&mut self) {
        for lane in self.entries.keys() {
            self.forget_content(*lane);
        }
    }
}

impl Inspector {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        self.watch_refs_and_config();
        git::sweep_scratch(&self.project.layout.scratch());
        let mut has_worked = false;
        loop {
            has_worked |= self.work();
            let timeout = match self.next_due() {
                Some((due, _)) => due.saturating_duration_since(Instant::now()),
                None => Duration::MAX,
            };
            if timeout == Duration::MAX && std::mem::take(&mut has_worked) {
                process::trim_memory();
            }
            let first = jobs.recv_timeout(timeout).ok();
            for job in first
                .into_iter()
                .chain(jobs.try_iter().take(MAX_JOBS_AT_ONCE))
            {
                if matches!(job, Job::Stop) {
                    return;
                }
                self.take(job);
            }
        }
    }

    fn watch_refs_and_config(&mut self) {
        let Ok(trees) = &mut self.trees else {
            return;
        };
        let project = &self.project;
        let common_dir = &project.repo.common_dir;
        let mut folders = vec![common_dir.clone(), project.layout.top().into()];
        if let Some(checkout) = project.checkout() {
            folders.push(checkout.work_tree.join(".sluice"));
            folders.push(checkout.git_dir);
        }
        for folder in folders {
            trees.add(Path::new(""), folder).or_log("watch the project");
        }
        // Only a folder that exists can be watched, and this one usually does already.
        std::fs::create_dir(common_dir.join("refs/remotes")).ok();
        for folder in ["refs/heads", "refs/remotes", "reftable"] {
            trees.add_whole(&common_dir.join(folder));
        }
    }

    fn forget_content(&self, lane: LaneId) {
        // A lane that was never read has no link.
        std::fs::remove_file(self.project.layout.live_objects(lane)).ok();
        // It is dropped outside the lock, since that deletes files.
        let _old = self.contents.lock().remove(&lane);
    }

    fn take(&mut self, job: Job) {
        match job {
            Job::Stop => {}
            Job::Shown {
                with_closed,
                selected,
            } => {
                self.include_closed = with_closed;
                self.selected = selected;
            }
            Job::Lanes { removed, changed } => {
                for lane in removed {
                    self.remove(lane);
                }
                for lane_state in changed {
                    self.take_lane(lane_state);
                }
            }
            Job::Touched(Touch::Everything) => {
                self.refs_moved = true;
                for entry in self.entries.values_mut() {
                    entry.touch(Extent::WholeAndWatches);
                }
            }
            Job::Touched(Touch::Path { path, reshaped }) => self.take_touch(&path, reshaped),
        }
    }

    fn take_touch(&mut self, path: &Path, reshaped: bool) {
        // A lane says so when the project's checks have changed.
        if path.ends_with("config.toml") {
            for entry in self.entries.values_mut() {
                entry.needs_review = true;
            }
        }
        // Reading a split index touches its shared part, and that must not call for another read.
        // MERGE_HEAD goes last when a merge ends, and a commit's only trace may be HEAD's lock.
        let is_index_or_head = ["index", "HEAD", "HEAD.lock", "MERGE_HEAD"]
            .iter()
            .any(|name| path.ends_with(name));
        // Several lanes can work in the operator's checkout, which also holds the git dir.
        let is_in_git_dir = path.starts_with(&self.project.repo.common_dir);
        let mut is_in_a_lane = false;
        for entry in self.entries.values_mut() {
            if entry.lane.phase != Phase::Open {
                continue;
            }
            if is_index_or_head && path.parent() == entry.lane.git_dir.as_deref() {
                entry.touch(Extent::Whole);
            } else if let Ok(inner) = path.strip_prefix(&entry.lane.opening.path)
                && (!is_in_git_dir
                    || entry
                        .lane
                        .opening
                        .path
                        .starts_with(&self.project.repo.common_dir))
            {
                is_in_a_lane = true;
                if reshaped {
                    entry.touch(Extent::WholeAndWatches);
                } else {
                    entry.touch_path(inner);
                }
            }
        }
        let is_about_refs = (path.iter()).any(|part| {
            ["HEAD", "refs", "packed-refs", "reftable"]
                .iter()
                .any(|name| part == *name)
        });
        self.refs_moved |= !is_in_a_lane && is_about_refs;
    }

    fn remove(&mut self, id: LaneId) {
        let Some(entry) = self.entries.remove(&id) else {
            return;
        };
        // The watches of the operator's checkout may serve another lane too.
        if let Ok(trees) = &mut self.trees
            && entry.lane.opening.isolation != Isolation::None
        {
            trees.forget(&entry.lane.opening.path);
        }
        self.forget_content(id);
        self.needs_sweep = true;
        // A lane that is stacked on it may no longer have to wait.
        for entry in self.entries.values_mut() {
            entry.needs_review |= entry.lane.opening.parent.is_some();
        }
    }

    fn take_lane(&mut self, lane_state: LaneState) {
        let lane = &lane_state.lane;
        match self.entries.get_mut(&lane.id) {
            Some(entry) if entry.can_take(lane) => {
                self.needs_sweep |= entry.lane.name() != lane.name();
                entry.take(lane_state);
            }
            _ => {
                self.remove(lane.id);
                self.entries.insert(lane.id, Entry::new(lane_state));
            }
        }
    }

    /// When a lane is next to be read, if it has to be.
    fn due(&self, entry: &Entry, now: Instant) -> Option<Instant> {
        let is_wanted =
            entry.lane.phase == Phase::Open || (self.include_closed && entry.lane.is_closed());
        let due = entry.pending.as_ref().filter(|_| is_wanted)?.due;
        if self.is_free(entry) {
            Some(due)
        } else {
            Some(due.max(self.budget.available_at(now)))
        }
    }

    /// Whether reading it is outside the budget.
    fn is_free(&self, entry: &Entry) -> bool {
        entry.is_urgent || self.selected.contains(&entry.lane.id)
    }

    /// Of the lanes that are due, one on a screen goes first, then whichever has waited longest.
    fn next_due(&self) -> Option<(Instant, LaneId)> {
        let now = Instant::now();
        let rank = |entry: &Entry| {
            let is_shown = self.selected.contains(&entry.lane.id);
            let waiting_since = entry.pending.as_ref()?.due;
            let order = (
                !is_shown,
                !entry.is_urgent,
                entry.lane.is_closed(),
                waiting_since,
            );
            Some((self.due(entry, now)?.max(now), order, entry.lane.id))
        };
        let (due, _, lane) = self.entries.values().filter_map(rank).min()?;
        Some((due, lane))
    }

    /// Does the quick things and then at most one snapshot, so that the quick things never wait
    /// long. It says whether it took a snapshot.
    fn work(&mut self) -> bool {
        if std::mem::take(&mut self.refs_moved) {
            self.follow_bases();
        }
        self.report_outdated();
        let is_to_review = |entry: &&Entry| {
            // A lane that is only polled is always waiting for its next reading.
            entry.needs_review && (entry.pending.is_none() || entry.unwatched_since.is_some())
        };
        let to_review = self
            .entries
            .values()
            .filter(is_to_review)
            .map(|entry| entry.lane.id);
        for lane in to_review.collect::<Vec<_>>() {
            self.review(lane);
        }
        let due = self.next_due().filter(|(due, _)| *due <= Instant::now());
        if let Some((_, lane)) = due {
            self.read(lane);
        }
        if std::mem::take(&mut self.needs_sweep) {
            let lanes = self.entries.values().map(|entry| &entry.lane);
            let open = lanes.filter(|lane| lane.phase == Phase::Open);
            self.radar.send(open.cloned().collect()).ok();
        }
        due.is_some()
    }

    fn report_outdated(&mut self) {
        let now = Instant::now();
        let mut backlog = Duration::ZERO;
        let mut late = Vec::new();
        for entry in self.entries.values() {
            if let Some(due) = self.due(entry, now)
                && entry.unwatched_since.is_none()
            {
                backlog += entry.cost;
                if !entry.is_outdated && due + backlog > now + NOTICEABLE_DELAY {
                    late.push(entry.lane.id);
                }
            }
        }
        for lane in late {
            if let Some(entry) = self.entries.get_mut(&lane) {
                entry.is_outdated = true;
                (self.sink)(Update::Outdated(lane));
            }
        }
    }

    /// A lane is read again if its base has moved so that it forks elsewhere.
    fn follow_bases(&mut self) {
        let before = std::mem::take(&mut self.tips);
        for entry in self.entries.values_mut() {
            if entry.lane.phase != Phase::Open {
                continue;
            }
            let base = entry.lane.base_name();
            let tip = self.tips.entry(base.clone());
            let tip = tip.or_insert_with(|| self.project.repo.base_tip(&entry.lane).ok().flatten());
            if before.get(&base) == Some(tip) {
                continue;
            }
            self.needs_sweep = true;
            entry.needs_review = true;
            let content = self.contents.lock().get(&entry.lane.id).cloned();
            if let Some(content) = content
                && let Ok(fork) = status::fork_point(&self.project, &entry.lane, &content.snapshot)
                && fork != content.fork
            {
                entry.touch(Extent::Whole);
                entry.is_urgent = true;
            }
        }
    }

    fn read(&mut self, id: LaneId) {
        let started = Instant::now();
        let is_free = self
            .entries
            .get(&id)
            .is_some_and(|entry| self.is_free(entry));
        let Some(mut entry) = self.entries.remove(&id) else {
            return;
        };
        let extent = entry
            .pending
            .take()
            .map_or(Extent::Whole, |pending| pending.extent);
        let content = if entry.lane.is_closed() {
            Content::scratch_snapshot(&self.project, &entry.lane).map(Some)
        } else {
            self.read_worktree(&mut entry, &extent)
        };
        entry.needs_review |= entry.is_outdated || !matches!(content, Ok(None));
        entry.failure = content.as_ref().err().cloned();
        match content {
            Ok(None) => {}
            Ok(Some(content)) => self.share(id, content),
            Err(_) => {
                entry.live = None;
                self.forget_content(id);
                self.needs_sweep = true;
            }
        }
        let needs_review = entry.needs_review;
        self.entries.insert(id, entry);
        if needs_review {
            self.review(id);
        }

        if let Some(entry) = self.entries.get_mut(&id) {
            entry.rest_after(started.elapsed());
        }
        if !is_free {
            self.budget.spend(started.elapsed(), Instant::now());
        }
    }

    /// It gives no content if that is as it was.
    fn read_worktree(&mut self, entry: &mut Entry, extent: &Extent) -> Result<Option<Content>> {
        // The watches come first, so that no edit falls between the snapshot and them.
        let is_to_watch = match entry.unwatched_since {
            Some(since) => since.elapsed() > WATCH_RETRY_DELAY,
            None => *extent == Extent::WholeAndWatches,
        };
        if is_to_watch {
            entry.unwatched_since = None;
            self.watch(entry, |trees, lane| {
                trees.cover(&lane.opening.path)?;
                trees.add(&lane.opening.path, lane.git_dir.clone().unwrap_or_default())
            });
        }
        let tree_before = entry
            .live
            .as_ref()
            .map(|live| live.taken.snapshot.tree.clone());
        let is_whole = entry.read(&self.project, extent);
        if is_whole == Ok(true)
            && entry.unwatched_since.is_none()
            && let Some(folders) = entry.live.as_ref().map(|live| live.taken.folders.clone())
            && self.watch(entry, |trees, lane| {
                trees.cover_also(&lane.opening.path, &folders)
            })
        {
            // A folder that was not watched during the snapshot may have changed since.
            entry.touch(Extent::Whole);
        }
        if entry.unwatched_since.is_some() {
            entry.pending = Some(Pending {
                extent: Extent::Whole,
                due: Instant::now() + POLL_INTERVAL,
            });
        }
        match (is_whole?, &entry.live) {
            (false, Some(live)) if Some(&live.taken.snapshot.tree) == tree_before.as_ref() => {
                Ok(None)
            }
            (_, Some(live)) => Content::of_live(&self.project, &entry.lane, live).map(Some),
            (_, None) => Ok(None),
        }
    }

    /// If the watches run out, the lane gives back those that it has, and is polled instead.
    fn watch(
        &mut self,
        entry: &mut Entry,
        add: impl FnOnce(&mut Trees, &Lane) -> Result<bool>,
    ) -> bool {
        let trees = self.trees.as_mut().map_err(|error| Error::clone(error));
        match trees.and_then(|trees| add(trees, &entry.lane)) {
            Ok(has_added) => has_added,
            Err(error) => {
                if let Ok(trees) = &mut self.trees {
                    trees.forget(&entry.lane.opening.path);
                }
                entry.unwatched_since = Some(Instant::now());
                (self.sink)(Update::Fault(error.during("edits are noticed late")));
                false
            }
        }
    }

    fn share(&mut self, lane: LaneId, content: Content) {
        if let Some(scratch) = &content.scratch {
            let link = self.project.layout.live_objects(lane);
            if std::fs::read_link(&link).ok().as_deref() != Some(scratch.path()) {
                process::replace_link(scratch.path(), &link).or_log("share a snapshot");
            }
        }
        // The old one is dropped outside the lock, since that deletes files.
        let _old = self.contents.lock().insert(lane, Arc::new(content));
        self.needs_sweep = true;
    }

    fn review(&mut self, lane: LaneId) {
        let Some(entry) = self.entries.get_mut(&lane) else {
            return;
        };
        entry.needs_review = false;
        entry.is_outdated = false;
        let content = self.contents.lock().get(&lane).cloned();
        let content = match (&content, &entry.failure) {
            (Some(content), _) => Ok(&**content),
            (None, Some(failure)) => Err(failure),
            (None, None) => return,
        };
        let review = status::review(&self.project, &entry.lane, content);
        let mut forecast = ConflictForecast::default();
        if let Ok(content) = content
            && !entry.lane.is_closed()
        {
            let mut forecasts = entry.radar.sweep(&self.project, &[(&entry.lane, content)]);
            forecast = forecasts.remove(&lane).unwrap_or_default();
        }
        (self.sink)(Update::Reviewed(lane, Box::new(review), Box::new(forecast)));
    }
}
