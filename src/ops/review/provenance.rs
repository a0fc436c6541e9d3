//! `provenance` and `rewind`: what a lane's tree was at each point, and going back to one.

use crate::git::{Memory, Merged, Scratch};
use crate::model::agent::pane::State;
use crate::model::base::change::{self, ChangeKind};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::lane::history::Occasion;
use crate::model::lane::{Event, Lane};
use crate::model::status::view::LaneState;
use crate::ops::agents::launch;
use crate::ops::project::checkout_of;
use crate::ops::worktrees::sandboxing;
use crate::ops::{Project, Reporter, status};
use crate::present::history::History;
use crate::process::lock::Lock;

pub const REWIND_EXPLANATION: &str = "The lane's files go back to the checkpoint. The current \
     files are saved as a new checkpoint first. Commits, ignored files, changes synced from the \
     base since then, and the agent's conversation stay.";

/// Takes a snapshot of the lane, with a ref that keeps git from collecting it.
pub fn keep(project: &Project, lane: &Lane) -> Result<Snapshot> {
    keep_remembering(project, lane, &mut Memory::default())
}

fn keep_remembering(project: &Project, lane: &Lane, memory: &mut Memory) -> Result<Snapshot> {
    sandboxing::reconcile(project, lane);
    let repo = &project.repo;
    let scratch = project.layout.scratch();
    let snapshot = repo.snapshot_again(
        &checkout_of(lane)?,
        &lane.plan().reports(),
        &scratch,
        memory,
    )?;
    repo.keep(&format!("trees/{}", snapshot.tree), &snapshot.tree.0)?;
    Ok(snapshot)
}

pub fn checkpoint(project: &Project, lane: LaneId, occasion: Occasion) -> Result<Snapshot> {
    checkpoint_remembering(project, lane, occasion, &mut Memory::default())
}

/// Leaves its snapshot in `memory`, for the checks that follow.
pub fn checkpoint_remembering(
    project: &Project,
    lane: LaneId,
    occasion: Occasion,
    memory: &mut Memory,
) -> Result<Snapshot> {
    let record = project.lane(lane)?;
    let snapshot = keep_remembering(project, &record, memory)?;
    let ground = ground(project, &record, &snapshot).ok();
    project.journal.write_durably(|writer| {
        writer.append(
            lane,
            &Event::Checkpoint {
                tree: snapshot.tree.clone(),
                occasion,
                ground,
            },
        )
    })?;
    Ok(snapshot)
}

/// The commit that the lane would fork from if none of its work had landed.
fn ground(project: &Project, lane: &Lane, snapshot: &Snapshot) -> Result<CommitId> {
    let unlanded = Lane {
        landings: Vec::new(),
        undone: Vec::new(),
        ..lane.clone()
    };
    project
        .repo
        .fork_point(&unlanded, snapshot, project.repo.base_tip(lane)?, |_| {
            Ok(Vec::new())
        })
}

pub fn history(project: &Project, lane: &Lane) -> Result<History> {
    Ok(History::of(
        &project.journal.events(lane.id)?,
        &project.repo.tree_of(&lane.opening.start)?,
    ))
}

pub fn tree_at(project: &Project, lane: &Lane, checkpoint: usize) -> Result<TreeId> {
    let unknown = || {
        Error::refused(format!("{} has no checkpoint {checkpoint}", lane.name()))
            .hint("`sluice provenance` lists them")
    };
    let mut checkpoints = history(project, lane)?.checkpoints.into_iter();
    let tree = checkpoints.nth(checkpoint).ok_or_else(unknown)?.tree;
    // Checkpoint 0 is the commit that the lane started from, and has no ref of its own.
    if checkpoint > 0
        && project
            .repo
            .kept_trees(&format!("trees/{tree}"))?
            .is_empty()
    {
        return Err(Error::refused(format!(
            "checkpoint {checkpoint} of {} expired while the lane was closed",
            lane.name()
        ))
        .hint("a closed lane keeps its last checkpoint, and those that you marked"));
    }
    Ok(tree)
}

pub fn rewind(project: &Project, id: LaneId, number: usize) -> Result<()> {
    let mut target = tree_at(project, &project.lane(id)?, number)?;
    let (lane, present, _lock) = take_over(project, id, Occasion::Rewind)?;
    // Keep what the lane has synced from its base since the checkpoint. Otherwise landing the lane
    // would revert those changes.
    let now = ground(project, &lane, &present)?;
    if let Some(then) = history(project, &lane)?
        .checkpoints
        .swap_remove(number)
        .ground
        .filter(|then| *then != now)
    {
        target = match project.repo.merge(
            Some(&checkout_of(&lane)?),
            &then,
            &project.repo.tree_of(&now)?,
            &target,
        )? {
            Merged::Clean(tree) => tree,
            Merged::Conflicted(paths) => {
                return Err(Error::refused(format!(
                    "checkpoint {number} conflicts in {} with changes that the lane has synced \
                     from its base since then",
                    text::list(&paths)
                ))
                .hint(format!("`sluice diff --from {number}` shows what differs")));
            }
        };
    }
    switch_files(project, &lane, &present.tree, &target)?;
    let uncovered = change::paths(&project.repo.changes(
        &target,
        &keep(project, &lane)?.tree,
        None,
    )?);
    if !uncovered.is_empty() {
        Reporter::none().warn(
            project,
            id,
            &format!(
                "since the rewind git no longer ignores {}, so it would land",
                text::list(&uncovered)
            ),
        );
    }
    project
        .journal
        .append(id, &Event::Rewound { checkpoint: number })
        .map(drop)
}

/// Prepares to change a lane's files: refuses if an agent is working, stops the lane's checks, and
/// saves a checkpoint.
pub fn take_over(
    project: &Project,
    id: LaneId,
    occasion: Occasion,
) -> Result<(Lane, Snapshot, Lock)> {
    let lane_state = status::state_of(project, id)?;
    let name = lane_state.lane.name();
    checkout_of(&lane_state.lane)?;
    lane_state.lane.require_own_worktree()?;
    let is_at_work = |lane_state: &&LaneState| {
        let agent = lane_state
            .pane
            .as_ref()
            .filter(|pane| !pane.plain && pane.exit.is_none());
        agent.is_some_and(|pane| {
            lane_state.has_pending_message()
                || !matches!(pane.status.state, State::Settled | State::Error)
        })
    };
    if let Some(busy) = [&lane_state]
        .into_iter()
        .chain(&status::extra_panes(project, &lane_state.lane))
        .find(is_at_work)
        .map(|busy| busy.lane.name().to_owned())
    {
        return Err(
            Error::refused(format!("the agent of {busy} may be at work"))
                .hint(format!("`sluice stop {busy}` first")),
        );
    }
    let lock = launch::lock_cancelling_checks(project, id)?;
    let present = checkpoint(project, id, occasion)?;
    if let Some(gap) = present.gaps.first() {
        return Err(
            Error::refused(format!("{name} cannot be saved completely: {gap}"))
                .hint("commit that work, ignore it or remove it"),
        );
    }
    Ok((project.lane(id)?, present, lock))
}

/// Changes the lane's files from one tree to the other, or refuses and changes none.
pub fn switch_files(project: &Project, lane: &Lane, from: &TreeId, to: &TreeId) -> Result<()> {
    refuse_if_in_the_way(project, lane, from, to)?;
    checkout_of(lane)?.switch_files(from, to, &Scratch::new(&project.layout.scratch())?)
}

pub fn refuse_if_in_the_way(
    project: &Project,
    lane: &Lane,
    from: &TreeId,
    to: &TreeId,
) -> Result<()> {
    // A file that exists but is in no snapshot is ignored by git, so it could not be restored.
    let changes = project.repo.changes(from, to, None)?;
    let arriving = changes
        .iter()
        .filter(|change| matches!(change.kind, ChangeKind::Added | ChangeKind::Renamed));
    let is_replaced = |path: &str| {
        changes
            .iter()
            .any(|change| change.from.as_deref() == Some(path) || change.path == path)
    };
    let is_blocked = |path: &&String| {
        let file_above = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .any(|above| lane.opening.path.join(above).is_file() && !is_replaced(above));
        let stays = |entry: walkdir::DirEntry| {
            let inner = entry
                .path()
                .strip_prefix(&lane.opening.path)
                .unwrap_or(entry.path());
            !entry.file_type().is_dir()
                && (entry.depth() == 0 || !is_replaced(&inner.to_string_lossy()))
        };
        let place = lane.opening.path.join(path);
        file_above
            || place.is_symlink()
            || walkdir::WalkDir::new(place)
                .into_iter()
                .flatten()
                .any(stays)
    };
    let in_the_way: Vec<_> = arriving
        .map(|change| &change.path)
        .filter(is_blocked)
        .collect();
    if !in_the_way.is_empty() {
        return Err(Error::refused(format!(
            "an ignored or unsaved file is in the way of {}",
            text::list(&in_the_way)
        ))
        .hint("move it away, and try again"));
    }
    Ok(())
}

/// A commit of all that is in the lane now: its HEAD, if that is all.
pub fn content_commit(project: &Project, lane: &Lane) -> Result<CommitId> {
    if let Some(operation) = sandboxing::unresolved(project, lane)? {
        return Err(
            Error::refused(format!("{} is in the middle of {operation}", lane.name()))
                .hint("finish that first"),
        );
    }
    let Snapshot {
        tree,
        head,
        merging,
        ..
    } = keep(project, lane)?;
    if merging.is_none() && project.repo.tree_of(&head)? == tree {
        return Ok(head);
    }
    let parents: Vec<_> = [head].into_iter().chain(merging).collect();
    project.repo.synthetic_commit(
        &tree,
        &parents,
        &format!("The uncommitted work of {}", lane.name()),
    )
}
