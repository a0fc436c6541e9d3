//! `close`: puts a lane away, and loses nothing.

use std::fs;

use crate::git::{Checkout, Parts, Scratch};
use crate::model::base::error::{Error, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::{LaneId, Revision, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::{change, text};
use crate::model::lane::{Event, Lane, Phase, Provenance, Saved};
use crate::ops::agents::launch;
use crate::ops::review::provenance;
use crate::ops::worktrees::folders::trash;
use crate::ops::worktrees::{hooks, sandboxing};
use crate::ops::{Project, Reporter, status};
use crate::process::disk;
use crate::process::lock::{self, Lock};
use crate::process::logging::OrLog;
use crate::process::marked::{self, Marked};

pub struct Closed {
    pub saved: Saved,
    /// Processes of the lane that could not be ended.
    pub survivors: Vec<Marked>,
}

impl Closed {
    pub fn warning(&self) -> Option<String> {
        let survivors: Vec<_> = self
            .survivors
            .iter()
            .map(|process| format!("{} ({})", process.name, process.pid))
            .collect();
        (!survivors.is_empty())
            .then(|| format!("these processes would not end: {}", text::list(&survivors)))
    }
}

/// What the operator is told before being asked.
pub const EXPLANATION: &str = "Closing ends the lane's processes and moves its worktree to the \
     trash. Only build caches are dropped, and restoring brings back the rest. An adopted \
     worktree stays where it is.";

pub fn refuse_unless_closable(project: &Project, id: LaneId) -> Result<Lane> {
    let lane_state = status::state_of(project, id)?;
    let lane = project.with_current_paths(lane_state.lane)?;
    let name = lane.name();
    let refusal = match lane.phase {
        Phase::Closed(_) => Error::refused(format!("{name} is closed already"))
            .hint(format!("`sluice restore {name}` brings it back")),
        Phase::Restoring(_) => Error::refused(format!("{name} is half restored"))
            .hint(format!("run `sluice restore {name}` first")),
        _ if lane_state
            .run
            .is_some_and(|run| lock::is_held(&project.layout.run_lock(run.id))) =>
        {
            Error::refused(format!("the run of {name} is under way"))
                .hint(format!("`sluice flow cancel {name}` ends it"))
        }
        _ if lane.is_landing() => {
            Error::refused(format!("{name} is landing")).hint("close it when that is done")
        }
        _ => return refuse_unless_movable(project, &lane).map(|()| lane),
    };
    Err(refusal)
}

fn refuse_unless_movable(project: &Project, lane: &Lane) -> Result<()> {
    // git itself locks a worktree while making it, so an opening that was cut short may have left a
    // lock.
    let is_moved = lane.phase == Phase::Open && lane.opening.provenance != Provenance::Adopted;
    if !is_moved {
        return Ok(());
    }
    let Some(git_dir) = lane.git_dir.clone() else {
        return Ok(());
    };
    let top = &lane.opening.path;
    if let Some(lock) = project.repo.lock_within(&Checkout {
        git_dir,
        work_tree: top.clone(),
    }) {
        let unlock = text::command(&["git", "worktree", "unlock", &lock.path.to_string_lossy()]);
        return Err(Error::refused(format!(
            "{} was not closed: {}",
            lane.name(),
            lock.describe()
        ))
        .hint(format!("`{unlock}` unlocks it")));
    }
    for row in project.journal.lanes_since(Revision(0), false)?.changed {
        let name = row.lane.name();
        let path = &row.lane.opening.path;
        if path.starts_with(top) && path != top && project.lane(row.lane.id).is_ok() {
            return Err(Error::refused(format!(
                "the worktree of {name} is inside that of {}",
                lane.name()
            ))
            .hint(format!("close {name} first")));
        }
    }
    Ok(())
}

/// Closes the lane. After a crash, running it again finishes the job.
pub fn close(
    project: &Project,
    id: LaneId,
    with_hooks: bool,
    reporter: &mut Reporter,
) -> Result<Closed> {
    let lane = refuse_unless_closable(project, id)?;
    if with_hooks {
        run_hook_before(project, &lane, reporter)?;
    }
    close_after_hook(project, &lane, with_hooks, reporter)
}

/// Leaves the lane open if `is_still_due` says so once the hook has run, which can take long.
pub fn close_if(
    project: &Project,
    id: LaneId,
    is_still_due: impl FnOnce(&Lane) -> bool,
    reporter: &mut Reporter,
) -> Result<Option<Closed>> {
    let lane = refuse_unless_closable(project, id)?;
    run_hook_before(project, &lane, reporter)?;
    if !is_still_due(&project.lane(id)?) {
        return Ok(None);
    }
    close_after_hook(project, &lane, true, reporter).map(Some)
}

fn run_hook_before(project: &Project, lane: &Lane, reporter: &mut Reporter) -> Result<()> {
    if lane.saved().is_some() {
        return Ok(());
    }
    hooks::before(project, lane, Hook::BeforeClose, &[], reporter).map_err(|error| {
        error
            .during(format_args!("{} was not closed", lane.name()))
            .hint("fix that, or close with --no-hooks")
    })
}

fn close_after_hook(
    project: &Project,
    lane: &Lane,
    with_hooks: bool,
    reporter: &mut Reporter,
) -> Result<Closed> {
    for extra_pane in status::extra_panes(project, lane) {
        put_away(project, extra_pane.lane.id)?;
    }
    let closed = put_away(project, lane.id)?;
    if with_hooks {
        hooks::after(project, lane, Hook::AfterClose, &[], reporter);
    }
    Ok(closed)
}

fn put_away(project: &Project, id: LaneId) -> Result<Closed> {
    let _lock = launch::lock_cancelling_checks(project, id)?;
    let lane = refuse_unless_closable(project, id)?;
    launch::stop(project, id)?;
    let survivors = marked::end(&project.mark(id));

    if lane.opening.provenance == Provenance::Adopted {
        return release(project, &lane).map(|saved| Closed { saved, survivors });
    }
    sandboxing::reconcile(project, &lane);
    let saved = save(project, &lane).map_err(|error| {
        error.during(format_args!(
            "{} was not closed, and nothing was moved",
            lane.name()
        ))
    })?;
    project
        .journal
        .write_durably(|writer| writer.append(id, &Event::Closing(saved.clone())))?;
    let Parts { checkout, kept } = parts(project, &lane, &saved);
    crate::ops::worktrees::environment::state::keep_while_closed(
        project.local(),
        &checkout,
        &kept.git_dir,
    );
    let moved = Lock::take(&project.layout.worktrees_lock())
        .and_then(|_worktrees_lock| project.repo.put_away(&parts(project, &lane, &saved)));
    if moved.is_err() && !has_moved(project, &lane, &saved) {
        project.journal.append(id, &Event::NotClosed)?;
    }
    moved?;
    project.journal.append(id, &Event::Closed)?;
    crate::ops::worktrees::ports::release(project, &lane.opening.path);
    for cache in &saved.dropped {
        disk::remove(&saved.trash.join(cache)).or_log("delete a closed lane's build cache");
    }
    let _ = fs::remove_dir_all(project.socket(id)?.with_extension("tmux"));
    Ok(Closed { saved, survivors })
}

/// Closes a lane whose worktree Sluice did not make. Nothing is moved.
fn release(project: &Project, lane: &Lane) -> Result<Saved> {
    let snapshot = provenance::keep(project, lane).ok();
    let saved = Saved {
        head: snapshot
            .as_ref()
            .map_or(&lane.opening.start, |snapshot| &snapshot.head)
            .clone(),
        branch: None,
        tree: snapshot.map(|snapshot| snapshot.tree),
        git_dir: lane.git_dir.clone(),
        trash: lane.opening.path.clone(),
        dropped: Vec::new(),
        whole: false,
    };
    project.journal.write(|writer| {
        writer.append(lane.id, &Event::Closing(saved.clone()))?;
        writer.append(lane.id, &Event::Closed)
    })?;
    Ok(saved)
}

pub fn parts(project: &Project, lane: &Lane, saved: &Saved) -> Parts {
    // A lane whose opening was cut short may have no git dir. This one never exists, so it is not
    // moved.
    let nonexistent = || {
        project
            .repo
            .common_dir
            .join("worktrees")
            .join(project.mark(lane.id))
    };
    Parts {
        checkout: Checkout {
            git_dir: saved.git_dir.clone().unwrap_or_else(nonexistent),
            work_tree: lane.opening.path.clone(),
        },
        kept: Checkout {
            git_dir: project.layout.saved_git_dir(lane.id),
            work_tree: saved.trash.clone(),
        },
    }
}

fn has_moved(project: &Project, lane: &Lane, saved: &Saved) -> bool {
    saved.trash.exists() || project.layout.saved_git_dir(lane.id).exists()
}

/// Keeps under `refs/sluice/` all that git would collect once the worktree is in the trash.
fn save(project: &Project, lane: &Lane) -> Result<Saved> {
    let repo = &project.repo;
    let path = &lane.opening.path;
    // If an earlier close has already moved something, only its record is accurate.
    if let Some(saved) = lane.saved().filter(|saved| has_moved(project, lane, saved)) {
        return Ok(saved.clone());
    }
    let found = Checkout::at(path).map(|checkout| checkout.git_dir);
    let found = found.filter(|git_dir| *git_dir != project.layout.trial_repository(lane.id));
    let git_dir = lane
        .git_dir
        .clone()
        .or(found.clone())
        .filter(|git_dir| git_dir.is_dir());
    if found.is_some()
        && found
            != git_dir
                .as_ref()
                .and_then(|git_dir| git_dir.canonicalize().ok())
        && !path.join(".git").is_dir()
    {
        return Err(Error::refused(format!(
            "{} is no longer the worktree that Sluice made",
            path.display()
        ))
        .hint("move it elsewhere, and close again"));
    }
    let checkout = git_dir.clone().map(|git_dir| Checkout {
        git_dir,
        work_tree: path.clone(),
    });
    if let Some(moved) = checkout.as_ref().and_then(Checkout::moved_to) {
        return Err(
            Error::refused(format!("its worktree is now at {}", moved.display())).hint(format!(
                "move it back to {} with `git worktree move`",
                path.display()
            )),
        );
    }
    let mut saved = Saved {
        head: repo
            .branch(&lane.opening.branch)?
            .unwrap_or_else(|| lane.opening.start.clone()),
        branch: Some(lane.opening.branch.clone()),
        tree: None,
        git_dir,
        trash: trash(
            path,
            &format!("{}-{}", lane.opening.name.folder(), project.mark(lane.id)),
        ),
        dropped: Vec::new(),
        whole: false,
    };
    // Each close gets its own refs, so that a later close does not overwrite those of an earlier
    // one.
    let closing = format!("lanes/{}/closed/{}", lane.id, crate::process::now().0);
    if let Some(checkout) = &checkout {
        if let Ok(head) = repo.head(checkout) {
            saved.head = head;
            saved.branch = repo.head_branch(Some(checkout))?;
        }
        let index = checkout.index_tree(&Scratch::new(&project.layout.scratch())?)?;
        let named = checkout.named_commits()?;
        repo.keep(&format!("{closing}/index"), &index.0)?;
        for (part, commits) in named.chunks(500).enumerate() {
            let holder = repo.synthetic_commit(
                &repo.tree_of(&saved.head)?,
                commits,
                "The commits that a closed lane had named",
            )?;
            repo.keep(&format!("{closing}/named-{part}"), &holder.0)?;
        }
        // The files are kept whole in the trash, so they need not be readable as a snapshot.
        let snapshot = repo
            .snapshot(checkout, &lane.plan().reports(), &project.layout.scratch())
            .ok();
        let is_whole = |snapshot: &Snapshot| {
            let differing = |tree: &TreeId| {
                repo.changes(&index, tree, None)
                    .map(|changes| change::paths(&changes))
            };
            let staged = differing(&repo.tree_of(&snapshot.head)?)?;
            let edited = differing(&snapshot.tree)?;
            Ok::<_, Error>(
                snapshot.gaps.is_empty()
                    && !staged.iter().any(|path| edited.contains(path))
                    && !repo.any_stray(&named, &lane.opening.branch)?,
            )
        };
        // A sandbox's repository may hold a stash, or other branches.
        saved.whole = lane.opening.sandbox.is_none()
            && snapshot
                .as_ref()
                .is_some_and(|snapshot| is_whole(snapshot) == Ok(true));
        saved.tree = snapshot.map(|snapshot| snapshot.tree);
        saved.dropped = checkout.caches().unwrap_or_default();
    }
    repo.keep(&format!("{closing}/head"), &saved.head.0)?;
    if let Some(tree) = &saved.tree {
        repo.keep(&format!("{closing}/tree"), &tree.0)?;
    }
    Ok(saved)
}
