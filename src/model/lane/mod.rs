//! A lane's state, which is built by applying its events in order.

pub mod autopilot;
pub mod comment;
mod event;
pub mod findings;
pub mod git_guard;
pub mod history;
pub mod hosted;
pub mod lease;
mod opening;
pub mod task;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::comment::Comment;
pub use self::event::{Answerer, Event};
use self::hosted::{HomeCursor, HostEvidence};
use self::lease::Lease;
pub use self::opening::{Isolation, Opening, Plans, Provenance};
use super::agent::message::Outbox;
use super::base::change::Side;
use super::base::error::{Error, Result};
use super::base::ids::{CommitId, LaneId, Timestamp, TreeId};
use super::evidence::plan::Plan;
use super::landing::pull::{Pull, Pushed};
use super::landing::{Attempt, Landing, Queued, Step};

/// Where a pane is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Showing {
    Pinned,
    #[default]
    Usual,
    Hidden,
}

/// A commit that a lane was synced onto.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub commit: CommitId,
    pub at: Timestamp,
    pub of_parent: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Onto {
    Base,
    Parent,
    /// What others pushed to its branch, which becomes the lane's own.
    OwnBranch,
}

/// A worktree as it was before a sync that has not finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Unsynced {
    pub head: CommitId,
    pub branch: Option<String>,
    pub index: TreeId,
    pub tree: TreeId,
    pub onto: CommitId,
    /// The tree that the sync was meant to produce.
    #[serde(default)]
    pub aim: Option<TreeId>,
    /// The conflicts at which the sync stopped. If there are none, it was interrupted.
    pub conflicts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    pub id: LaneId,
    #[serde(flatten)]
    pub opening: Opening,
    pub opened: Timestamp,
    pub phase: Phase,
    /// The worktree's own git dir. Absent until the worktree is made.
    pub git_dir: Option<PathBuf>,
    /// Whether the worktree still needs its `setup` hook.
    pub needs_setup: bool,
    /// Whether an agent has been given the brief. It is never given twice.
    pub briefed: bool,
    /// The agent's own id for its conversation.
    pub session: Option<String>,
    pub outbox: Outbox,
    /// The version of each file that the operator last read.
    pub viewed: BTreeMap<String, Side>,
    /// The review comments that have not been sent yet.
    pub comments: Vec<Comment>,
    /// The agent's last message.
    pub claim: Option<String>,
    pub ticks: BTreeMap<String, TreeId>,
    pub landings: Vec<Landing>,
    pub attempt: Option<Attempt>,
    pub seen: Timestamp,
    #[serde(default)]
    pub queued: Option<Box<Queued>>,
    /// The edited commit message of its last landing request, kept until the lane lands or is
    /// pushed.
    #[serde(default)]
    pub wording: Option<String>,
    /// The landings that were undone since the last one that still stands, in the order of their
    /// undoing.
    #[serde(default)]
    pub undone: Vec<Landing>,
    #[serde(default)]
    pub footings: Vec<Footing>,
    #[serde(default)]
    pub unsynced: Option<Box<Unsynced>>,
    #[serde(default)]
    pub pushed: Option<Box<Pushed>>,
    #[serde(default)]
    pub pull: Option<Box<Pull>>,
    /// The remarks on its pull requests that the agent has been given.
    #[serde(default)]
    pub passed_on: Vec<u64>,
    /// What went wrong without stopping anything, since the operator last looked.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// Its further panes, closed ones too.
    #[serde(default)]
    #[serde(rename = "guests")]
    pub extra_panes: Vec<LaneId>,
    #[serde(default)]
    pub showing: Showing,
    /// The last lease that it was granted, which may no longer be valid.
    #[serde(default)]
    pub lease: Option<Box<Lease>>,
    /// Why the automatic checks last failed to start, until a check runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks_error: Option<String>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub autopilot: Box<autopilot::Record>,
    /// In the record of a host's lane.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host_evidence: Option<Box<HostEvidence>>,
    /// In the lane on that host.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub home_cursor: HomeCursor,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Opening,
    Open,
    Closing(Saved),
    Closed(Saved),
    Restoring(Saved),
}

/// Where a closed lane's work is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub head: CommitId,
    /// The branch that HEAD was on.
    pub branch: Option<String>,
    /// Absent if the files could not be read as a snapshot. The trash holds them either way.
    pub tree: Option<TreeId>,
    pub git_dir: Option<PathBuf>,
    pub trash: PathBuf,
    /// Rebuildable caches that are not kept.
    pub dropped: Vec<String>,
    /// `tree` is known to have all of its work: there is no nested repository, staged version or
    /// stray commit.
    #[serde(default)]
    pub whole: bool,
}

impl Lane {
    pub fn new(id: LaneId, opening: Opening, opened: Timestamp) -> Self {
        Self {
            id,
            needs_setup: opening.provenance != Provenance::Adopted,
            opening,
            opened,
            phase: Phase::Opening,
            git_dir: None,
            briefed: false,
            session: None,
            outbox: Outbox::default(),
            viewed: BTreeMap::new(),
            comments: Vec::new(),
            claim: None,
            ticks: BTreeMap::new(),
            landings: Vec::new(),
            attempt: None,
            wording: None,
            seen: opened,
            queued: None,
            undone: Vec::new(),
            footings: Vec::new(),
            unsynced: None,
            pushed: None,
            pull: None,
            passed_on: Vec::new(),
            warnings: Vec::new(),
            extra_panes: Vec::new(),
            showing: Showing::Usual,
            lease: None,
            checks_error: None,
            autopilot: Box::default(),
            host_evidence: None,
            home_cursor: HomeCursor::default(),
        }
    }

    pub fn apply(&mut self, event: &Event, at: Timestamp) {
        if self.has_approval() && matches!(event, Event::Landed(_)) {
            self.autopilot.note_landing();
        }
        self.autopilot.apply(event, at);
        match event {
            Event::Autopilot(autopilot::Note::Reviewed { findings, .. }) => {
                comment::replace_findings(&mut self.comments, findings);
            }
            Event::WorktreeMade { git_dir } => {
                self.git_dir = Some(git_dir.clone());
                self.phase = Phase::Open;
            }
            Event::Moved { path, git_dir } => {
                self.opening.path = path.clone();
                self.git_dir = Some(git_dir.clone());
            }
            Event::HostReported { lane, evidence } => {
                self.follow_host(lane);
                self.host_evidence = evidence.clone().or(self.host_evidence.take());
            }
            Event::HeardFromHome(cursor) => self.home_cursor = *cursor,
            Event::SetupDone => self.needs_setup = false,
            Event::AgentStarted { session } => {
                self.briefed = true;
                self.session = session.clone();
            }
            Event::Conversation { session } => self.session = Some(session.clone()),
            Event::MessageQueued { id, text, steer } => self.outbox.add(*id, text, *steer),
            Event::MessageFate { id, fate } => self.outbox.set(*id, fate),
            Event::Replanned(plans) => self.opening.plans = (**plans).clone(),
            Event::Claimed { text } => self.claim = Some(text.clone()),
            Event::Ticked {
                criterion,
                tree: Some(tree),
            } => {
                self.ticks.insert(criterion.clone(), tree.clone());
            }
            Event::Ticked {
                criterion,
                tree: None,
            } => {
                self.ticks.remove(criterion);
            }
            Event::Viewed {
                path,
                version: Some(version),
            } => {
                self.viewed.insert(path.clone(), version.clone());
            }
            Event::Viewed {
                path,
                version: None,
            } => {
                self.viewed.remove(path);
            }
            Event::Commented(comment) => {
                self.comments
                    .retain(|other| !other.spot.is_at(&comment.spot));
                if !comment.text.trim().is_empty() {
                    self.comments.push(comment.clone());
                }
            }
            Event::Accepted(_) => {
                if let Some(Attempt::TurnedBack(rejection)) = &self.attempt
                    && !rejection.holds.is_empty()
                {
                    self.attempt = None;
                }
            }
            Event::ChecksNotStarted { cause } => self.checks_error = cause.clone(),
            Event::CheckStarted(_) => self.checks_error = None,
            Event::CommentsSent => self.comments.clear(),
            Event::Seen => {
                self.seen = at;
                self.warnings = Vec::new();
            }
            Event::Warned { text } => {
                self.warnings.retain(|other| other != text);
                self.warnings.push(text.clone());
                self.warnings.drain(..self.warnings.len().saturating_sub(5));
            }
            Event::Renamed { name, branch } => {
                self.opening.name = name.clone();
                self.opening.branch = branch.clone();
            }
            Event::Titled { title, .. } => self.opening.title = title.clone(),
            Event::BaseChanged { base, fork } => {
                self.opening.base = base.clone();
                if let Some(commit) = fork {
                    self.footings.push(Footing {
                        commit: commit.clone(),
                        at,
                        of_parent: false,
                    });
                }
            }
            Event::Syncing { before, onto } => {
                if *onto != Onto::OwnBranch {
                    self.footings.push(Footing {
                        commit: before.onto.clone(),
                        at,
                        of_parent: *onto == Onto::Parent,
                    });
                }
                self.footings.drain(..self.footings.len().saturating_sub(8));
                self.unsynced = Some(Box::new(before.clone()));
            }
            Event::SyncStopped { conflicts } => {
                if let Some(before) = &mut self.unsynced {
                    before.conflicts = conflicts.clone();
                }
            }
            Event::Synced { .. } | Event::SyncAborted => self.unsynced = None,
            Event::Pushed(pushed) => {
                self.opening.remote = Some(pushed.remote.clone());
                self.pushed = Some(Box::new(pushed.clone()));
            }
            Event::PaneAdded { pane } => self.extra_panes.push(*pane),
            Event::Arranged(showing) => self.showing = *showing,
            Event::Leased(lease) => self.lease = lease.clone(),
            Event::Published => {
                self.attempt = None;
                self.queued = None;
                self.wording = None;
            }
            Event::PullSeen(pull) => self.pull = Some(Box::new(pull.clone())),
            Event::PassedOn { remarks } => self.passed_on.extend(remarks),
            Event::Undone { commit, .. } => self.undone.extend(
                self.landings
                    .extract_if(.., |landing| landing.commit == *commit),
            ),
            Event::LandingStep(step) => {
                if self.is_landing()
                    && let Some(queued) = &self.queued
                {
                    self.attempt = Some(Attempt::Checking {
                        tree: queued.order.tree.clone(),
                        step: *step,
                    });
                }
            }
            Event::LandingStarted(order) => {
                self.wording = order.reworded.then(|| order.message.clone());
                self.attempt = Some(Attempt::Checking {
                    tree: order.tree.clone(),
                    step: Step::Waiting,
                });
                self.queued = Some(Box::new(Queued {
                    at,
                    order: (**order).clone(),
                }));
            }
            Event::BaseMoving(landing) => self.attempt = Some(Attempt::Moving(landing.clone())),
            Event::Landed(landing) => {
                self.attempt = None;
                self.queued = None;
                self.wording = None;
                self.undone = Vec::new();
                if landing.is_local() {
                    self.opening.remote = None;
                }
                self.landings.push(Landing {
                    at,
                    ..landing.clone()
                });
            }
            Event::TurnedBack(rejection) => {
                self.attempt = Some(Attempt::TurnedBack(rejection.clone()));
                if !rejection.interrupted {
                    self.queued = None;
                }
            }
            Event::Closing(saved) => self.phase = Phase::Closing(saved.clone()),
            Event::NotClosed => {
                self.phase = if self.git_dir.is_some() {
                    Phase::Open
                } else {
                    Phase::Opening
                }
            }
            Event::Closed => self.enter_phase(Phase::Closed),
            Event::Restoring => self.enter_phase(Phase::Restoring),
            Event::Restored { git_dir } => {
                self.needs_setup |= self.saved().is_some_and(|saved| !saved.dropped.is_empty());
                self.git_dir = Some(git_dir.clone());
                self.phase = Phase::Open;
            }
            Event::Opened { .. }
            | Event::Autopilot(_)
            | Event::Abandoned { .. }
            | Event::Removed
            | Event::Checkpoint { .. }
            | Event::Rewound { .. }
            | Event::Asked { .. }
            | Event::Answered { .. }
            | Event::DecidedOnDevice { .. }
            | Event::CheckEnded { .. }
            | Event::SetAside { .. } => {}
        }
    }

    fn enter_phase(&mut self, phase: fn(Saved) -> Phase) {
        if let Some(saved) = self.saved() {
            self.phase = phase(saved.clone());
        }
    }

    pub fn name(&self) -> &str {
        self.opening.name.as_str()
    }

    /// It was approved, after a review or in advance, and that has not been taken back.
    pub fn has_approval(&self) -> bool {
        self.autopilot.approval.is_some()
            || (self.opening.autopilot_options.auto_land.is_some()
                && !self.autopilot.is_auto_land_withdrawn)
    }

    /// The comments that a second agent has made.
    pub fn findings(&self) -> impl Iterator<Item = &Comment> {
        (self.comments.iter()).filter(|comment| comment.reviewer.is_some())
    }

    pub fn plan(&self) -> &Plan {
        &self.opening.plans.whole
    }

    pub fn saved(&self) -> Option<&Saved> {
        match &self.phase {
            Phase::Closing(saved) | Phase::Closed(saved) | Phase::Restoring(saved) => Some(saved),
            Phase::Opening | Phase::Open => None,
        }
    }

    /// Such as `main`, or `origin/main`.
    pub fn base_name(&self) -> String {
        let base = &self.opening.base;
        self.opening
            .remote
            .as_ref()
            .map_or_else(|| base.clone(), |remote| format!("{remote}/{base}"))
    }

    /// The lane that this is a further pane of.
    pub fn parent_lane(&self) -> Option<LaneId> {
        if let Isolation::Shared(parent_lane, _) = self.opening.isolation {
            Some(parent_lane)
        } else {
            None
        }
    }

    /// Refuses a lane that has no worktree of its own, for an action such as landing.
    pub fn require_own_worktree(&self) -> Result<()> {
        match self.opening.isolation {
            Isolation::Worktree => Ok(()),
            Isolation::Shared(..) => Err(Error::refused(format!("{} is only a pane", self.name()))
                .hint("give the name of the lane that the pane belongs to")),
            Isolation::None => Err(Error::refused(format!(
                "{} works in your own checkout",
                self.name()
            ))
            .hint("use git there yourself")),
        }
    }

    /// Whether the two are attempts at one task. The lanes of a run, and further panes, are parts
    /// of one attempt.
    pub fn competes_with(&self, other: &Lane) -> bool {
        self.id != other.id
            && self.opening.task == other.opening.task
            && [self, other]
                .iter()
                .all(|lane| lane.parent_lane().is_none() && lane.opening.part.is_none())
    }

    /// The name of its branch on a remote. An open pull request keeps its branch, whatever that is
    /// called here.
    pub fn remote_branch(&self) -> &str {
        match &self.pushed {
            Some(pushed) if self.open_pull().is_some() => &pushed.branch,
            _ => &self.opening.branch,
        }
    }

    pub fn open_pull(&self) -> Option<&Pull> {
        self.pull.as_deref().filter(|pull| pull.is_open())
    }

    /// Whether this lane, stacked on `parent`, builds on work of that lane's which is yet to land.
    pub fn waits_for(&self, parent: &Lane) -> bool {
        let stacked = self
            .footings
            .iter()
            .rfind(|footing| footing.of_parent)
            .map_or(self.opened, |footing| footing.at);
        !parent.is_closed() && !parent.landings.iter().any(|landing| landing.at >= stacked)
    }

    /// A sync has begun to change its files, and has neither finished nor stopped at a conflict.
    pub fn is_half_synced(&self) -> bool {
        self.unsynced
            .as_ref()
            .is_some_and(|sync| sync.conflicts.is_empty())
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed(_))
    }

    pub fn is_landing(&self) -> bool {
        matches!(
            self.attempt,
            Some(Attempt::Checking { .. } | Attempt::Moving(_))
        )
    }
}
