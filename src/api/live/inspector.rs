//! Keeps each lane's review up with its files and its receipts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::follower::Contents;
use super::{Sink, Update};
use crate::git;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId};
use crate::model::lane::{Isolation, Lane, Phase};
use crate::ops::Project;
use crate::ops::status::{self, Content};
use crate::process;
use crate::process::logging::OrLog;
use crate::watch::{Touch, Trees};

/// Edits come in bursts.
const SETTLE: Duration = Duration::from_millis(60);
/// A lane rests this many times as long as its last snapshot took, so a busy one cannot hog the
/// machine.
const REST: u32 = 5;
const NOTICEABLE: Duration = Duration::from_millis(150);
/// How often a worktree that cannot be watched is read.
const UNWATCHED: Duration = Duration::from_secs(3);

pub enum Job {
    Lanes {
        removed: Vec<LaneId>,
        changed: Vec<Lane>,
    },
    Touched(Touch),
    /// What the screens show.
    Shown {
        with_closed: bool,
        selected: Vec<LaneId>,
    },
    Stop,
}

struct Entry {
    lane: Lane,
    /// When its files are next to be read.
    due: Option<Instant>,
    rested: Instant,
    cost: Duration,
    reshaped: bool,
    /// Its record has changed since its review was made.
    needs_review: bool,
    outdated: bool,
    failure: Option<Error>,
}

struct Inspector {
    project: Project,
    contents: Contents,
    sink: Sink,
    radar: mpsc::Sender<Vec<Lane>>,
    /// Something that the radar depends on has changed.
    unswept: bool,
    trees: Option<Trees>,
    entries: BTreeMap<LaneId, Entry>,
    include_closed: bool,
    selected: Vec<LaneId>,
    refs_moved: bool,
    tips: BTreeMap<String, Option<CommitId>>,
}

/// Dropping it ends its thread, and removes the snapshots.
pub struct InspectorFeed {
    jobs: mpsc::Sender<Job>,
    thread: Option<std::thread::JoinHandle<()>>,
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
            let trees = Trees::new(move |touch| {
                touched.send(Job::Touched(touch)).ok();
            });
            let inspector = Inspector {
                project,
                contents,
                sink,
                radar,
                unswept: false,
                trees: trees.ok(),
                entries: BTreeMap::new(),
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

impl Entry {
    fn touch(&mut self, reshaped: bool) {
        self.reshaped |= reshaped;
        self.due
            .get_or_insert(self.rested.max(Instant::now() + SETTLE));
    }
}

impl Inspector {
    fn serve(mut self, jobs: &mpsc::Receiver<Job>) {
        self.watch_refs();
        git::sweep_scratch(&self.project.layout.scratch());
        loop {
            self.work();
            let timeout = match self.next_due() {
                Some((due, _)) => due.saturating_duration_since(Instant::now()),
                None => Duration::MAX,
            };
            let first = jobs.recv_timeout(timeout).ok();
            for job in first.into_iter().chain(jobs.try_iter().take(10_000)) {
                if matches!(job, Job::Stop) {
                    return;
                }
                self.take(job);
            }
        }
    }

    fn forget_content(&self, lane: LaneId) {
        // A lane that was never read has no link.
        std::fs::remove_file(self.project.layout.live_objects(lane)).ok();
        // It is dropped outside the lock, since that deletes files.
        let _old = self.contents.lock().remove(&lane);
    }

    fn watch_refs(&mut self) {
        let (Some(trees), common_dir) = (&mut self.trees, &self.project.repo.common_dir) else {
            return;
        };
        for git_dir in [common_dir.clone()]
            .into_iter()
            .chain(self.project.checkout().map(|checkout| checkout.git_dir))
        {
            let _ = trees.add(Path::new(""), git_dir);
        }
        // A lane says so when the project's checks have changed.
        let shared = self
            .project
            .location
            .checkout
            .as_ref()
            .map(|top| top.join(".sluice"));
        for folder in shared
            .into_iter()
            .chain(self.project.layout.config().parent().map(Into::into))
        {
            let _ = trees.add(Path::new(""), folder);
        }
        let _ = std::fs::create_dir(common_dir.join("refs/remotes"));
        ["refs/heads", "refs/remotes", "reftable"]
            .iter()
            .for_each(|folder| trees.add_whole(&common_dir.join(folder)));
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
                    self.entries.remove(&lane);
                    self.forget_content(lane);
                    self.unswept = true;
                }
                for lane in changed {
                    self.take_lane(lane);
                }
            }
            Job::Touched(Touch::Everything) => {
                self.refs_moved = true;
                for entry in self.entries.values_mut() {
                    entry.touch(true);
                }
            }
            Job::Touched(Touch::Path { path, reshaped }) => {
                if path.ends_with("config.toml") {
                    self.mark_all_for_review();
                }
                // Reading a split index touches its shared part, and that must not call for another
                // read. MERGE_HEAD goes last when a merge ends, and a commit's only trace here may
                // be HEAD's lock.
                let index_or_head = ["index", "HEAD", "HEAD.lock", "MERGE_HEAD"]
                    .iter()
                    .any(|name| path.ends_with(name));
                let within = |entry: &&mut Entry| {
                    path.starts_with(&entry.lane.opening.path)
                        || (index_or_head && path.parent() == entry.lane.git_dir.as_deref())
                };
                let (mut is_a_lanes, is_gits) =
                    (false, path.starts_with(&self.project.repo.common_dir));
                // Several lanes can work in the operator's checkout, which also holds the git dir.
                for entry in self
                    .entries
                    .values_mut()
                    .filter(|entry| entry.lane.phase == Phase::Open)
                    .filter(within)
                    .filter(|_| !is_gits || index_or_head)
                {
                    entry.touch(reshaped);
                    is_a_lanes = true;
                }
                let in_refs = |part: std::path::Component| {
                    ["HEAD", "refs", "packed-refs", "reftable"]
                        .iter()
                        .any(|name| part.as_os_str() == *name)
                };
                self.refs_moved |= (is_gits || !is_a_lanes) && path.components().any(in_refs);
            }
        }
    }

    fn mark_all_for_review(&mut self) {
        for entry in self.entries.values_mut() {
            entry.needs_review = true;
        }
    }

    fn take_lane(&mut self, lane: Lane) {
        let now = Instant::now();
        match self.entries.get_mut(&lane.id) {
            Some(entry)
                if entry.lane.phase == lane.phase
                    && entry.lane.landings == lane.landings
                    && entry.lane.base_name() == lane.base_name()
                    && entry.lane.plan() == lane.plan()
                    && entry.lane.footings == lane.footings =>
            {
                self.unswept |= entry.lane.name() != lane.name();
                (entry.lane, entry.needs_review) = (lane, true);
            }
            _ => {
                self.unswept = true;
                // The checkout's watches may serve another lane too.
                self.trees
                    .iter_mut()
                    .filter(|_| lane.opening.isolation != Isolation::None)
                    .for_each(|trees| trees.forget(&lane.opening.path));
                let (cost, failure) = (Duration::ZERO, None);
                let entry = Entry {
                    lane,
                    due: Some(now),
                    rested: now,
                    cost,
                    reshaped: true,
                    needs_review: false,
                    outdated: false,
                    failure,
                };
                self.entries.insert(entry.lane.id, entry);
            }
        }
    }

    fn next_due(&self) -> Option<(Instant, LaneId)> {
        let now = Instant::now();
        let readable = |entry: &&Entry| {
            entry.lane.phase == Phase::Open || (self.include_closed && entry.lane.is_closed())
        };
        self.entries
            .values()
            .filter(readable)
            .filter_map(|entry| Some((entry.due?, entry.lane.id)))
            // Of the lanes that are due already, one that is on a screen goes first.
            .min_by_key(|(due, lane)| ((*due).max(now), !self.selected.contains(lane), *due))
    }

    /// The quick things, then at most one snapshot, so that the quick things never wait long.
    fn work(&mut self) {
        if std::mem::take(&mut self.refs_moved) {
            self.read_refs();
            self.unswept = true;
        }
        let backlog: Duration = self
            .entries
            .values()
            .filter(|entry| entry.due.is_some())
            .map(|entry| entry.cost)
            .sum();
        for entry in self
            .entries
            .values_mut()
            .filter(|entry| entry.due.is_some() && !entry.outdated && backlog > NOTICEABLE)
        {
            entry.outdated = true;
            (self.sink)(Update::Outdated(entry.lane.id));
        }
        let to_review: Vec<_> = self
            .entries
            .values()
            .filter(|entry| entry.needs_review && entry.due.is_none())
            .map(|entry| entry.lane.id)
            .collect();
        to_review.into_iter().for_each(|lane| self.review(lane));
        if let Some((_, lane)) = self.next_due().filter(|(due, _)| *due <= Instant::now()) {
            self.read_files(lane);
            self.review(lane);
            self.unswept = true;
        }
        if std::mem::take(&mut self.unswept) {
            let _ = self.radar.send(
                self.entries
                    .values()
                    .map(|entry| &entry.lane)
                    .filter(|lane| lane.phase == Phase::Open)
                    .cloned()
                    .collect(),
            );
        }
    }

    fn read_refs(&mut self) {
        let repo = &self.project.repo;
        let before = std::mem::take(&mut self.tips);
        for entry in self
            .entries
            .values_mut()
            .filter(|entry| entry.lane.phase == Phase::Open)
        {
            let base = &entry.lane.base_name();
            let tip = self
                .tips
                .entry(base.clone())
                .or_insert_with(|| repo.base_tip(&entry.lane).ok().flatten());
            let Some(content) = self
                .contents
                .lock()
                .get(&entry.lane.id)
                .cloned()
                .filter(|_| before.get(base) != Some(tip))
            else {
                continue;
            };
            if status::fork_point(&self.project, &entry.lane, &content.snapshot)
                .is_ok_and(|fork| fork != content.fork)
            {
                entry.touch(false);
            }
        }
    }

    fn read_files(&mut self, lane: LaneId) {
        let Some(entry) = self.entries.get_mut(&lane) else {
            return;
        };
        let (started, top, open) = (
            Instant::now(),
            entry.lane.opening.path.clone(),
            entry.lane.phase == Phase::Open,
        );
        let mut trees = self.trees.as_mut().filter(|_| open);
        // The watches come first, so that no edit falls between the snapshot and them.
        let mut watched: Result<bool> = if open && trees.is_none() {
            Err(Error::refused("cannot watch files"))
        } else {
            Ok(false)
        };
        if let Some(trees) = trees
            .as_mut()
            .filter(|_| std::mem::take(&mut entry.reshaped))
        {
            let git_dir = entry.lane.git_dir.clone().unwrap_or_default();
            watched = trees
                .cover(&top)
                .and_then(|()| trees.add(&top, git_dir))
                .map(|_| false);
        }
        let content = Content::scratch_snapshot(&self.project, &entry.lane);
        if let (Some(trees), Ok(content), true) = (trees, &content, watched.is_ok()) {
            watched = trees.cover_also(&top, &content.folders);
        }
        entry.cost = started.elapsed();
        (entry.due, entry.rested) = (None, Instant::now() + entry.cost * REST);
        match watched {
            Ok(false) => {}
            Ok(true) => entry.touch(false),
            Err(error) => {
                (entry.due, entry.reshaped) = (Some(entry.rested + UNWATCHED), true);
                (self.sink)(Update::Fault(error.during("edits are noticed late")));
            }
        }
        entry.failure = content.as_ref().err().cloned();
        let Ok(content) = content else {
            return self.forget_content(lane);
        };
        if let Some(scratch) = &content.scratch {
            let link = self.project.layout.live_objects(lane);
            process::replace_link(scratch.path(), &link).or_log("share a snapshot");
        }
        // The old one is dropped outside the lock, since that deletes files.
        let _old = self.contents.lock().insert(lane, Arc::new(content));
    }

    fn review(&mut self, lane: LaneId) {
        let Some(entry) = self.entries.get_mut(&lane) else {
            return;
        };
        (entry.needs_review, entry.outdated) = (false, false);
        let content = self.contents.lock().get(&lane).cloned();
        if let Some(content) = content
            .as_deref()
            .map(Ok)
            .or(entry.failure.as_ref().map(Err))
        {
            let review = status::review(&self.project, &entry.lane, content);
            (self.sink)(Update::Reviewed(lane, Box::new(review)));
        }
    }
}
