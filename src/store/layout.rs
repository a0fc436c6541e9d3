//! The files under `<git common dir>/sluice/`.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::model::base::ids::{Digest, LaneId, ReceiptId, RunId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout(PathBuf);

impl Layout {
    pub fn new(common_dir: &Path) -> Self {
        Self(common_dir.join("sluice"))
    }

    pub fn top(&self) -> &Path {
        &self.0
    }

    /// Tells this project from the others on the machine.
    pub fn key(&self) -> String {
        Digest::of(self.0.as_os_str().as_encoded_bytes())
            .short()
            .to_owned()
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.db")
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    /// Indexes and objects of snapshots that are only looked at.
    /// What this project knows of its hosts.
    pub fn hosts(&self) -> PathBuf {
        self.0.join("hosts")
    }

    /// A file for each request to open lanes on a host, until its outcome is known.
    pub fn host_openings(&self) -> PathBuf {
        self.hosts().join("openings")
    }

    /// Held while the service hears from that host.
    pub fn host_link_lock(&self, host: &str) -> PathBuf {
        self.locks().join(format!("host-link-{host}"))
    }

    pub fn host_update_lock(&self, host: &str) -> PathBuf {
        self.locks().join(format!("host-update-{host}"))
    }

    /// It exists only in a host's copy of a project, and holds the settings from home.
    pub fn home(&self) -> PathBuf {
        self.0.join("home.json")
    }

    /// Held by the server of the paired page.
    pub fn page_lock(&self) -> PathBuf {
        self.0.join("page.lock")
    }

    pub fn page_url(&self) -> PathBuf {
        self.0.join("page.url")
    }

    pub fn home_digest(&self) -> PathBuf {
        self.0.join("home.digest")
    }

    pub fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// What came of the merges that were tried to forecast conflicts.
    pub fn merge_results(&self) -> PathBuf {
        self.0.join("merge-results.json")
    }

    /// The locks and the signal, together so that one watch covers both.
    pub fn locks(&self) -> PathBuf {
        self.0.join("locks")
    }

    /// Written after each commit. The WAL's own events come too early to read by.
    pub fn signal(&self) -> PathBuf {
        self.locks().join("changed")
    }

    pub fn schema_lock(&self) -> PathBuf {
        self.locks().join("schema")
    }

    /// Locks are taken in this order: landing, lane, worktrees.
    pub fn landing_lock(&self) -> PathBuf {
        self.locks().join("landing")
    }

    pub fn lane_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("lane-{lane}"))
    }

    /// Held by the autopilot's job in a lane, and taken before any lock but the upkeep's.
    pub fn autopilot_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("autopilot-{lane}"))
    }

    pub fn autopilot_report_lock(&self) -> PathBuf {
        self.locks().join("autopilot-report")
    }

    /// Held while a queued task's lane is opened.
    pub fn queue_lock(&self) -> PathBuf {
        self.locks().join("queue")
    }

    /// Held while the issues are read.
    pub fn tracker_lock(&self) -> PathBuf {
        self.locks().join("tracker")
    }

    /// Held by the process that asked to land the lane, until the request is decided.
    pub fn order_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("order-{lane}"))
    }

    /// The output of a hook's last run for a lane.
    pub fn hook_log(&self, lane: LaneId, hook: &str) -> PathBuf {
        self.lane_dir(lane).join(format!("hooks/{hook}.log"))
    }

    /// The output of a hook that failed for a lane whose folder is gone.
    pub fn orphan_hook_log(&self, lane: LaneId, hook: &str) -> PathBuf {
        self.0.join(format!("hooks/{lane}-{hook}.log"))
    }

    /// Held by a run's driver.
    pub fn run_lock(&self, run: RunId) -> PathBuf {
        self.locks().join(format!("run-{run}"))
    }

    /// Held by whoever uses that worktree for the checks of workflows.
    pub fn bench_lock(&self, number: usize) -> PathBuf {
        self.locks().join(format!("bench-{number}"))
    }

    /// Held by whoever runs the experiment.
    pub fn experiment_lock(&self, name: &str) -> PathBuf {
        self.locks()
            .join(format!("experiment-{}", Digest::of(name).short()))
    }

    /// Held while old checkpoints expire or their objects are deleted, and taken before any other.
    pub fn upkeep_lock(&self) -> PathBuf {
        self.locks().join("upkeep")
    }

    /// Holds lists of the trees that have lost their refs, until their objects are deleted.
    pub fn released(&self) -> PathBuf {
        self.0.join("released")
    }

    pub fn worktrees_lock(&self) -> PathBuf {
        self.locks().join("worktrees")
    }

    /// Held by one of the screens that take the project's approvals.
    pub fn approvals_lock(&self, screen: usize) -> PathBuf {
        self.locks().join(approvals_name(screen))
    }

    /// Points at that screen's socket, whatever anyone's `TMUX_TMPDIR` is.
    pub fn approvals_link(&self, screen: usize) -> PathBuf {
        self.0.join(approvals_name(screen) + ".socket")
    }

    /// Held by the project's service for life.
    pub fn service_lock(&self) -> PathBuf {
        self.locks().join("service")
    }

    /// Points at the service's socket.
    pub fn service_link(&self) -> PathBuf {
        self.0.join("service.socket")
    }

    /// Leads to the objects of the live view's latest snapshot of a lane.
    pub fn live_objects(&self, lane: LaneId) -> PathBuf {
        self.scratch().join(format!("live-{lane}"))
    }

    /// Held by a lane's supervisor for life, and by nothing else.
    pub fn pane_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("pane-{lane}"))
    }

    /// Held while a lane's `setup` hook runs.
    pub fn setup_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("setup-{lane}"))
    }

    pub fn lane_dir(&self, lane: LaneId) -> PathBuf {
        self.0.join(format!("lanes/{lane}"))
    }

    /// The sandbox's repository, and what Sluice keeps beside it.
    pub fn sandbox_dir(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("sandbox")
    }

    /// The repository of an experiment's trial that has no sandbox.
    pub fn trial_repository(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("trial.git")
    }

    /// Held while the sandbox's repository is made, or brought into step with the worktree's.
    pub fn sandbox_lock(&self, lane: LaneId) -> PathBuf {
        self.locks().join(format!("sandbox-{lane}"))
    }

    /// A copy of what the lane was opened with, in case the journal is lost.
    pub fn opening(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("opening.json")
    }

    /// The files that Sluice and the `setup` hook put in the lane, by which `gc` tells them from
    /// work.
    pub fn provided_files(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("provided.json")
    }

    /// A copy of the lane's landings and syncs, in case the journal is lost. It outlives the lane's
    /// folder.
    pub fn backup(&self, lane: LaneId) -> PathBuf {
        self.0.join(format!("backup/{lane}.json"))
    }

    /// Exists while a landing or an undo moves the base, with copies of the files that git is
    /// changing.
    pub fn base_move(&self) -> PathBuf {
        self.0.join("base-move")
    }

    /// Held by the git that moves the base.
    pub fn base_move_lock(&self) -> PathBuf {
        self.locks().join("base-move")
    }

    /// Exists from just before an undo moves the base until the journal has the outcome.
    pub fn pending_undo(&self) -> PathBuf {
        self.0.join("pending-undo.json")
    }

    /// Every lane that there has been, in order, by its lock.
    pub fn lane_ids(&self) -> Vec<LaneId> {
        let id = |entry: std::fs::DirEntry| {
            entry
                .file_name()
                .to_str()?
                .strip_prefix("lane-")?
                .parse()
                .ok()
                .map(LaneId)
        };
        let mut ids: Vec<_> = std::fs::read_dir(self.locks())
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(id)
            .collect();
        ids.sort();
        ids
    }

    pub fn brief(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("brief.md")
    }

    pub fn log(&self, lane: LaneId, receipt: ReceiptId) -> PathBuf {
        self.lane_dir(lane).join(format!("logs/{receipt}.log"))
    }

    /// The output of the background jobs of one lane, or of those that belong to no lane.
    pub fn job_log(&self, lane: Option<LaneId>) -> PathBuf {
        lane.map_or_else(|| self.0.clone(), |lane| self.lane_dir(lane))
            .join("jobs.log")
    }

    /// Held while a trial of the checks uses its scratch worktree, and taken before the worktrees'
    /// lock.
    pub fn trial_lock(&self) -> PathBuf {
        self.locks().join("trial")
    }

    /// The output of one command in the last trial of the checks.
    pub fn trial_log(&self, name: &str) -> PathBuf {
        self.0.join(format!("trial/{name}.log"))
    }

    /// Holds a file for each check that passed its trial on broken source.
    pub fn blind_checks(&self) -> PathBuf {
        self.0.join("blind-checks")
    }

    /// Holds a file for each check, with the number of tests that it ran in its trial.
    pub fn test_counts(&self) -> PathBuf {
        self.0.join("test-counts")
    }

    /// A closed lane's git dir: its index, its HEAD, its reflog and its submodules' repositories.
    pub fn saved_git_dir(&self, lane: LaneId) -> PathBuf {
        self.lane_dir(lane).join("git-dir")
    }
}

fn approvals_name(screen: usize) -> String {
    match screen {
        0 => "approvals".into(),
        later => format!("approvals-{later}"),
    }
}
