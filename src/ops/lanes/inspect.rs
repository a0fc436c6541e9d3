//! Reads how lanes stand: `ls`, `show`, `diff` and `evidence`.

use super::retarget;
use crate::git::Scratch;
use crate::model::agent::pane::{Pane, State, Status};
use crate::model::base::change::{self, FileChange};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, ReceiptId, Revision, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::ledger::{self, Ledger, Notice, NoticeKind, Present, Reading, Record};
use crate::model::evidence::notice::{self, EditedLine};
use crate::model::evidence::receipt::{End, Site};
use crate::model::landing::Landing;
use crate::model::lane::{Lane, Phase};
use crate::model::status::attention;
use crate::model::status::view::{LaneState, LaneView, Review};
use crate::model::workflow::event::RunState;
use crate::ops::Project;
use crate::ops::checks::holds::{self, Scan, TreeFiles};
use crate::ops::checks::replan;
use crate::ops::landing::land;
use crate::ops::landing::radar::Radar;
use crate::ops::project::checkout_of;
use crate::process::logging::OrLog;
use crate::process::{self, Signal, lock};
use crate::store::{LaneRow, Unreadable};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const SOCKET_TIMEOUT: Duration = Duration::from_millis(500);

/// A lane's code, and how it differs from where the lane forked.
#[derive(Debug)]
pub struct Content {
    pub snapshot: Snapshot,
    pub fork: CommitId,
    pub changes: Vec<FileChange>,
    pub folders: BTreeSet<PathBuf>,
    unresolved: bool,
    /// Those that say something about tests.
    edited_lines: Vec<EditedLine>,
    pub scan: Scan,
    /// Holds the snapshot's objects, unless the repository does.
    pub scratch: Option<Scratch>,
}

impl Content {
    /// Looks at the worktree, and adds nothing to the repository.
    pub fn scratch_snapshot(project: &Project, lane: &Lane) -> Result<Self> {
        if let Phase::Closed(saved) = &lane.phase {
            let tree = saved
                .tree
                .clone()
                .ok_or_else(|| Error::refused("the lane was closed without a snapshot"))?;
            return Self::of(
                project,
                lane,
                Snapshot {
                    tree,
                    head: saved.head.clone(),
                    ..Snapshot::default()
                },
                None,
            );
        }
        let scratch = Scratch::new(&project.layout.scratch())?;
        let taken =
            project
                .repo
                .scratch_snapshot(&checkout_of(lane)?, &lane.plan().reports(), &scratch)?;
        Ok(Self {
            folders: taken.folders,
            unresolved: taken.unresolved,
            ..Self::of(project, lane, taken.snapshot, Some(scratch))?
        })
    }

    pub fn of(
        project: &Project,
        lane: &Lane,
        snapshot: Snapshot,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        Self::since(
            project,
            lane,
            fork_point(project, lane, &snapshot)?,
            snapshot,
            scratch,
        )
    }

    /// Measured against `tip` rather than the lane's base. `pending` are landings that only `tip`
    /// has yet.
    pub fn against(
        project: &Project,
        lane: &Lane,
        snapshot: Snapshot,
        tip: &CommitId,
        pending: Vec<Landing>,
    ) -> Result<Self> {
        let landings = || Ok([project.journal.landings(&lane.opening.base)?, pending].concat());
        Self::since(
            project,
            lane,
            project
                .repo
                .fork_point(lane, &snapshot, Some(tip.clone()), landings)?,
            snapshot,
            None,
        )
    }

    fn since(
        project: &Project,
        lane: &Lane,
        fork: CommitId,
        snapshot: Snapshot,
        scratch: Option<Scratch>,
    ) -> Result<Self> {
        let (repo, start) = (&project.repo, project.repo.tree_of(&fork)?);
        let (changes, edited_lines) =
            repo.changes_and_lines(notice::signs(), &start, &snapshot.tree, scratch.as_ref())?;
        let files = TreeFiles {
            repo,
            base: &fork,
            scratch: scratch.as_ref(),
        };
        let can_land = !lane.is_closed() && lane.require_own_worktree().is_ok();
        let scan = if can_land {
            Scan::of(project, lane, lane.plan(), &changes, &files)
        } else {
            Scan::default()
        };
        Ok(Self {
            scan,
            edited_lines,
            snapshot,
            fork,
            changes,
            folders: BTreeSet::new(),
            unresolved: false,
            scratch,
        })
    }

    /// What the words of its changes suggest that it did to the tests.
    pub fn test_notices(&self) -> Vec<Notice> {
        notice::of_changes(&self.scan.test_edits, &self.changes, &self.edited_lines)
    }
}

pub fn fork_point(project: &Project, lane: &Lane, snapshot: &Snapshot) -> Result<CommitId> {
    project
        .repo
        .fork_point(lane, snapshot, project.repo.base_tip(lane)?, || {
            project.journal.landings(&lane.opening.base)
        })
}

/// The lane's further panes that are not closed.
pub fn extra_panes(project: &Project, lane: &Lane) -> Vec<LaneState> {
    lane.extra_panes
        .iter()
        .filter_map(|extra_pane| state_of(project, *extra_pane).ok())
        .filter(|extra_pane| !extra_pane.lane.is_closed())
        .collect()
}

/// Adds what the locks say: a dead supervisor's words are disregarded, a dead landing is wound up,
/// and a run with no driver is paused.
pub fn lane_state(project: &Project, mut listed: LaneRow) -> LaneState {
    loop {
        let lane_state = by_the_locks(project, listed.clone());
        // A free lock is a death only if the record stands: its holder may have finished since that
        // was read.
        let in_doubt = !lane_state.lane.is_closed()
            && (lane_state.run != listed.run || (lane_state.pane.is_none() && !lane_state.busy));
        match in_doubt.then(|| project.journal.lane(listed.lane.id)) {
            Some(Ok(again)) if again != listed => listed = again,
            _ => return lane_state,
        }
    }
}

fn by_the_locks(
    project: &Project,
    LaneRow {
        mut lane,
        pane,
        mut run,
    }: LaneRow,
) -> LaneState {
    if let Ok(own) = project.at_home(lane.clone()) {
        lane = retarget::follow_renames(project, own);
    }
    if lane.is_landing()
        && !lock::is_held(&project.layout.order_lock(lane.id))
        && !lock::is_held(&project.layout.landing_lock())
    {
        lane = land::recover(project)
            .and_then(|()| project.lane(lane.id))
            .unwrap_or(lane);
    }
    let last_pane = pane.clone();
    let pane =
        pane.filter(|pane| lock::is_held_by(&project.layout.pane_lock(lane.id), pane.supervisor));
    if let Some(pane) = &pane {
        recover_socket(pane);
    }
    for run in run.iter_mut().filter(|run| {
        run.state == RunState::Running && !lock::is_held(&project.layout.run_lock(run.id))
    }) {
        run.state = RunState::Paused;
    }
    let waiting = |extra_pane: &LaneId| {
        let extra_pane = state_of(project, *extra_pane).ok()?;
        let status = extra_pane
            .pane
            .filter(|pane| pane.status.state == State::Waiting)?
            .status;
        Some(Status {
            detail: extra_pane.lane.name().rsplit(':').next().map(String::from),
            ..status
        })
    };
    let was_cut_off = |last: &Pane| {
        pane.is_none()
            && !last.plain
            && matches!(
                last.status.state,
                State::Working | State::Waiting | State::Error
            )
    };
    LaneState {
        is_unfinished: last_pane.is_some_and(|last| last.has_crashed() || was_cut_off(&last)),
        waiting_pane: lane.extra_panes.iter().find_map(waiting),
        run,
        busy: lock::is_held(&project.layout.lane_lock(lane.id)),
        lane,
        pane,
    }
}

/// Wakes a supervisor whose socket a cleaner of `/tmp` has removed, so that it makes another.
fn recover_socket(pane: &Pane) {
    let socket = &pane.address.socket;
    if !socket.exists()
        && pane
            .supervisor
            .is_some_and(|pid| process::signal(pid, Signal::WINCH))
    {
        let started = Instant::now();
        while !socket.exists() && started.elapsed() < SOCKET_TIMEOUT {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

pub fn state_of(project: &Project, lane: LaneId) -> Result<LaneState> {
    Ok(lane_state(project, project.journal.lane(lane)?))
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

fn record(project: &Project, whole: &Lane, content: &Content) -> Result<Record> {
    let lane = whole.id;
    // Listed before the lock is looked at, so that a job which starts in between is not taken for
    // dead.
    let unfinished = project.journal.unfinished(lane, Site::Lane)?;
    if !unfinished.is_empty() && !lock::is_held(&project.layout.lane_lock(lane)) {
        end_dead_runs(project, lane, &unfinished);
    }
    let controls = project
        .journal
        .controls(&project.repo.tree_of(&content.fork)?)?;
    Ok(Record {
        controls,
        ticks: whole.ticks.clone(),
        ..project
            .journal
            .record(lane, Site::Lane, &content.snapshot.tree)?
    })
}

/// A ledger without what made its checks stale, and without notices about the changes.
pub fn readings(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Ledger {
    let known = content
        .map_err(Error::clone)
        .and_then(|content| Ok((content, record(project, lane, content)?)));
    let (content, record) = match known {
        Ok(known) => known,
        Err(error) => {
            let cause = error.hint.iter().fold(error.cause.clone(), |cause, hint| {
                format!("{cause}; {hint}")
            });
            return ledger::read(lane.plan(), Err(&cause), &Record::default());
        }
    };
    let present = Present {
        snapshot: &content.snapshot,
        changed: &change::paths(&content.changes),
    };
    ledger::read(
        &lane.plan().for_changes(&content.changes),
        Ok(present),
        &record,
    )
}

pub fn ledger(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Ledger {
    let mut ledger = readings(project, lane, content);
    let Some(content) = content.ok().filter(|_| ledger.tree.is_some()) else {
        return ledger;
    };
    let mut since: Vec<(TreeId, Vec<String>)> = Vec::new();
    for check in ledger
        .checks
        .iter_mut()
        .filter(|check| check.reading == Reading::Stale)
    {
        let Some(then) = check.receipt.as_ref().map(|receipt| &receipt.snapshot.tree) else {
            continue;
        };
        if !since.iter().any(|(tree, _)| tree == then) {
            let changes =
                project
                    .repo
                    .changes(then, &content.snapshot.tree, content.scratch.as_ref());
            since.push((then.clone(), change::paths(&changes.unwrap_or_default())));
        }
        check.changed_since = since
            .iter()
            .filter(|(tree, _)| tree == then)
            .flat_map(|(_, paths)| paths.clone())
            .collect();
    }
    if let Err(error) = holds::add_to(&mut ledger, project, lane, content) {
        return ledger::read(lane.plan(), Err(&error.cause), &Record::default());
    }
    // Once the base's tests have judged the lane, they have said all that there is to say.
    if ledger.awaits_base_tests
        || !ledger
            .checks
            .iter()
            .any(|check| check.reading == Reading::Passed)
    {
        ledger.notices.extend(content.test_notices());
    }
    if let Some(cause) = &lane.checks_error {
        ledger.note_failure_to_start(lane.plan(), cause);
    }
    if replan::is_outdated(project, lane) {
        let text = "the project's checks have changed since this lane opened; `sluice replan \
             --all` updates every lane";
        ledger.notices.push(Notice {
            kind: NoticeKind::PlanOutdated,
            text: text.into(),
        });
    }
    ledger
}

pub fn review(project: &Project, lane: &Lane, content: Result<&Content, &Error>) -> Review {
    Review {
        fork: content.ok().map(|content| content.fork.clone()),
        changes: content
            .map(|content| content.changes.clone())
            .unwrap_or_default(),
        ledger: ledger(project, lane, content),
        merging: content.is_ok_and(|content| content.snapshot.merging.is_some()),
        unresolved: content.is_ok_and(|content| content.unresolved),
    }
}

fn read(project: &Project, lane: LaneId) -> Result<(LaneView, Option<Content>)> {
    let lane_state = state_of(project, lane)?;
    let content = Content::scratch_snapshot(project, &lane_state.lane);
    let review = review(project, &lane_state.lane, content.as_ref());
    Ok((LaneView::new(lane_state, Some(review)), content.ok()))
}

/// Its outlook is about the base alone.
pub fn view(project: &Project, lane: LaneId) -> Result<LaneView> {
    let (mut view, content) = read(project, lane)?;
    let seen = content.as_ref().map(|content| (view.lane(), content));
    view.forecast = Radar::default()
        .sweep(project, seen.as_slice())
        .remove(&lane)
        .unwrap_or_default();
    Ok(view)
}

/// The open lanes, without reading their code.
pub fn list_quickly(project: &Project) -> Result<Vec<LaneView>> {
    let listed = project.journal.lanes_since(Revision(0), false)?.changed;
    Ok(listed
        .into_iter()
        .map(|listed| LaneView::new(lane_state(project, listed), None))
        .collect())
}

/// In attention order.
pub fn list(project: &Project, with_closed: bool) -> Result<(Vec<LaneView>, Vec<Unreadable>)> {
    let found = project.journal.lanes_since(Revision(0), with_closed)?;
    // Before the threads, which would take each other's winding up for a landing under way.
    let ids: Vec<_> = found
        .changed
        .into_iter()
        .map(|listed| lane_state(project, listed).lane.id)
        .collect();
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    let location = &project.location;
    let read_all = |ids: &[LaneId]| {
        let project = location.open()?;
        // A lane whose opening fails vanishes between the listing and now.
        Ok::<_, Error>(
            ids.iter()
                .filter_map(|id| read(&project, *id).ok())
                .collect::<Vec<_>>(),
        )
    };
    let mut views: Vec<(LaneView, Option<Content>)> = Vec::new();
    std::thread::scope(|scope| {
        let shares: Vec<_> = ids
            .chunks(ids.len().div_ceil(threads).max(1))
            .map(|ids| scope.spawn(|| read_all(ids)))
            .collect();
        shares.into_iter().try_for_each(|share| {
            views.extend(
                share
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
            Ok::<_, Error>(())
        })
    })?;
    let seen: Vec<_> = views
        .iter()
        .filter_map(|(view, content)| Some((view.lane(), content.as_ref()?)))
        .collect();
    let mut forecasts = Radar::default().sweep(project, &seen);
    let with_outlook = |(view, _): (LaneView, _)| LaneView {
        forecast: forecasts.remove(&view.lane().id).unwrap_or_default(),
        ..view
    };
    let mut views: Vec<_> = views.into_iter().map(with_outlook).collect();
    attention::sort(&mut views);
    Ok((views, found.unreadable))
}
