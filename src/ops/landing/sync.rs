//! `sync`: brings a lane up to date with its base, or with the lane that it is stacked on.
//!
//! The result is worked out before anything is touched, so a conflict changes nothing unless that
//! is asked for.

use serde::{Deserialize, Serialize};

use super::pull;
use crate::config::Integrate;
use crate::git::{Checkout, Marked, Merged, Replayed, Scratch, Wording, Work};
use crate::model::base::change::{self, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::evidence::plan::Globs;
use crate::model::lane::history::Occasion;
use crate::model::lane::{Event, Lane, Onto, Provenance, Unsynced};
use crate::ops::agents::send;
use crate::ops::project::configure::Config;
use crate::ops::project::{base, checkout_of};
use crate::ops::review::provenance::{self, content_commit};
use crate::ops::status::{self, Content, stack};
use crate::ops::worktrees::sandboxing;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::logging::OrLog;

/// The message of the commit that holds uncommitted work while a merge is open.
pub const BEFORE_A_MERGE: &str = "Work in progress, before a merge";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnConflict {
    Stop,
    /// Leave the merge open in the worktree.
    ByHand,
    /// Leave the merge open, and ask the agent to resolve it.
    Agent,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Synced {
    /// The name of what the lane was synced with.
    pub onto: String,
    pub changed: bool,
    pub conflicts: Vec<String>,
}

/// A commit that the lane is brought up to date with.
struct Target {
    name: String,
    commit: CommitId,
    /// What the lane's own changes are measured from.
    fork: CommitId,
    onto: Onto,
    /// Others may have the lane's commits, so those must stay.
    keep_commits: bool,
}

impl Synced {
    pub fn describe(&self, lane: &str) -> String {
        let onto = &self.onto;
        let paths = text::list(&self.conflicts);
        match (self.changed, self.conflicts.is_empty()) {
            (false, true) => format!("{lane} is up to date with {onto}."),
            (true, true) => format!("Synced {lane} with {onto}."),
            (false, false) => {
                format!("{lane} conflicts with {onto} in {paths}. Nothing was changed.")
            }
            (true, false) => {
                format!("The merge of {onto} is open in {lane}, with conflicts in {paths}.")
            }
        }
    }
}

pub fn sync(
    project: &Project,
    id: LaneId,
    on_conflict: OnConflict,
    reporter: &mut Reporter,
) -> Result<Synced> {
    pull::refresh(project, id, reporter).or_log("refresh a pull request");
    let lane_state = status::state_of(project, id)?;
    if on_conflict == OnConflict::Agent && lane_state.pane.as_ref().is_some_and(|pane| pane.plain) {
        return Err(Error::refused(format!(
            "only a shell runs in {}, so there is no agent to hand a conflict to",
            lane_state.lane.name()
        ))
        .hint("start an agent with `sluice resume`, or resolve it by hand"));
    }
    let agent_is_gone = on_conflict == OnConflict::Agent
        && lane_state
            .pane
            .as_ref()
            .is_none_or(|pane| pane.exit.is_some());
    let on_conflict = if agent_is_gone {
        OnConflict::Stop
    } else {
        on_conflict
    };
    let mut synced = Synced::default();
    for find in [pushed_by_others, upstream] {
        let (lane, present, _lock) = provenance::take_over(project, id, Occasion::Sync)?;
        refuse_unless_at_rest(project, &lane, &present)?;
        if let Some(target) = find(project, &lane, &present, reporter)? {
            let step = take_in(project, &lane, &present, &target, on_conflict, reporter)?;
            synced = Synced {
                changed: step.changed || (synced.changed && step.conflicts.is_empty()),
                ..step
            };
        }
        if !synced.conflicts.is_empty() {
            break;
        }
    }
    if agent_is_gone && !synced.conflicts.is_empty() {
        return Err(Error::negative(format!(
            "{} Its agent is not running",
            synced.describe(lane_state.lane.name())
        ))
        .hint("resume it first, or resolve the conflict by hand"));
    }
    if on_conflict == OnConflict::Agent && !synced.conflicts.is_empty() {
        let files: String = synced
            .conflicts
            .iter()
            .map(|path| format!("- {path}\n"))
            .collect();
        let message = format!(
            "Your branch is being brought up to date with {}, and the merge conflicts \
             in:\n\n{files}\nResolve each so that the intent of both sides is kept, and remove \
             the markers. Then `git add` them and `git commit`. Do not abort the merge.",
            synced.onto
        );
        send::send(project, id, &message, false)?;
    }
    Ok(synced)
}

fn refuse_unless_at_rest(project: &Project, lane: &Lane, present: &Snapshot) -> Result<()> {
    let cut_short = lane
        .is_half_synced()
        .then(|| "a sync that was cut short".into());
    let landing = lane.is_landing().then(|| "a landing".into());
    match sandboxing::unresolved(project, lane)?
        .or(cut_short)
        .or(landing)
        .or(present.merging.as_ref().map(|_| "a merge".into()))
    {
        None => Ok(()),
        Some(what) => Err(
            Error::refused(format!("{} is in the middle of {what}", lane.name()))
                .hint("finish that first; `sluice sync --abort` backs out of a sync"),
        ),
    }
}

/// What someone else has put on the branch of the lane's pull request.
fn pushed_by_others(
    project: &Project,
    lane: &Lane,
    present: &Snapshot,
    reporter: &mut Reporter,
) -> Result<Option<Target>> {
    let repo = &project.repo;
    if lane.open_pull().is_none() && lane.opening.provenance == Provenance::Made {
        return Ok(None);
    }
    let Some(remote) = &lane.opening.remote else {
        return Ok(None);
    };
    let remote = &pull::fork(project, lane, remote)?.unwrap_or_else(|| remote.clone());
    let there = base::fetch(project, remote, lane.remote_branch(), reporter)?;
    let is_new = |there: &CommitId| {
        !repo.keeps(&format!("lanes/{}/pushed/{there}", lane.id))
            && !repo.contains(&present.head, there)
    };
    let Some(commit) = there.filter(is_new) else {
        return Ok(None);
    };
    let last = lane
        .pushed
        .as_ref()
        .map(|pushed| pushed.commit.clone())
        .filter(|last| repo.contains(&commit, last) && !repo.contains(&present.head, last));
    let Some(fork) = last.or(repo.merge_base(&present.head, &commit)?) else {
        return Ok(None);
    };
    Ok(Some(Target {
        name: format!("{remote}/{}", lane.remote_branch()),
        commit,
        fork,
        onto: Onto::OwnBranch,
        keep_commits: true,
    }))
}

fn upstream(
    project: &Project,
    lane: &Lane,
    present: &Snapshot,
    reporter: &mut Reporter,
) -> Result<Option<Target>> {
    let keep_commits = lane.open_pull().is_some() || lane.opening.provenance != Provenance::Made;
    if let Some(parent) = stack::parent_to_follow(project, lane) {
        let fork = status::fork_point(project, lane, present)?;
        let commit = content_commit(project, &parent)?;
        let commit = if project.repo.tree_of(&commit)? == project.repo.tree_of(&fork)? {
            fork.clone()
        } else {
            commit
        };
        return Ok(Some(Target {
            name: parent.name().into(),
            commit,
            fork,
            onto: Onto::Parent,
            keep_commits,
        }));
    }
    let config = Config::load(project, Some(&lane.opening.base))?;
    let settings = config.preferences();
    let base = &lane.opening.base;
    let mut remote = lane.opening.remote.clone();
    if remote.is_none() && settings.integrate == Some(Integrate::Pull) {
        remote = Some(project.repo.remote_for(base, settings.remote.as_deref())?);
    }
    let (name, commit) = match remote {
        Some(remote) => (
            format!("{remote}/{base}"),
            base::fetch_base(project, &remote, base, reporter)?,
        ),
        None => (base.clone(), base::tip(project, base)?),
    };
    let fork = Content::against(project, lane, present.clone(), &commit, Vec::new())?.fork;
    let fork = past_squashed_work(project, lane, present, fork, &commit)?;
    Ok(Some(Target {
        name,
        commit,
        fork,
        onto: Onto::Base,
        keep_commits,
    }))
}

/// What the base has squashed elsewhere must not be merged again: it would conflict with later
/// edits of its lines.
fn past_squashed_work(
    project: &Project,
    lane: &Lane,
    present: &Snapshot,
    fork: CommitId,
    tip: &CommitId,
) -> Result<CommitId> {
    let repo = &project.repo;
    let checkout = checkout_of(lane)?;
    let work = Work {
        fork: &fork,
        tree: &present.tree,
        checkout: Some(&checkout),
        scratches: &[],
    };
    if repo.tree_of(&present.head)? != present.tree && repo.was_squashed(&work, tip)? {
        return content_commit(project, lane);
    }
    Ok(repo
        .last_squashed(&checkout, &fork, &present.head, tip)?
        .unwrap_or(fork))
}

fn take_in(
    project: &Project,
    lane: &Lane,
    present: &Snapshot,
    target: &Target,
    on_conflict: OnConflict,
    reporter: &mut Reporter,
) -> Result<Synced> {
    let Project { repo, journal, .. } = project;
    let checkout = checkout_of(lane)?;
    let mut synced = Synced {
        onto: target.name.clone(),
        ..Synced::default()
    };
    if target.fork == target.commit {
        return Ok(synced);
    }
    if lane.opening.sandbox.is_some() {
        repo.refuse_new_submodules(&checkout, &target.commit)?;
    }
    repo.share_crypt_keys(&checkout)?;
    let refs = format!("lanes/{}/sync", lane.id);
    let merged = repo.merge_labelled(
        &checkout,
        &refs,
        &target.fork,
        [&present.tree, &repo.tree_of(&target.commit)?],
    )?;
    synced.conflicts = merged.paths.clone();
    if on_conflict == OnConflict::Stop && !merged.paths.is_empty() {
        return Ok(synced);
    }
    provenance::refuse_if_in_the_way(project, lane, &present.tree, &merged.tree)?;
    let staged = sandboxing::staged(project, lane, &present.head)?;
    let message = format!("Merge {} into {}", target.name, lane.opening.branch);
    let (head, index) = match merged.paths.as_slice() {
        [] => new_history(
            project, &checkout, present, target, &merged, &staged, &message,
        )?,
        // With everything committed, even `git merge --abort` loses nothing.
        _ => (committed(project, present)?, merged.tree.clone()),
    };

    let kept = format!("{refs}/{}", process::now().0);
    repo.keep(&format!("{kept}-head"), &present.head.0)?;
    repo.keep(&format!("{kept}-index"), &staged.0)?;
    repo.keep(&format!("{kept}-aim"), &merged.tree.0)?;
    let Snapshot { tree, branch, .. } = present.clone();
    let before = Unsynced {
        head: present.head.clone(),
        branch,
        index: staged,
        tree,
        onto: target.commit.clone(),
        aim: Some(merged.tree.clone()),
        conflicts: Vec::new(),
    };
    journal.write_durably(|writer| {
        writer.append(
            lane.id,
            &Event::Syncing {
                before,
                onto: target.onto,
            },
        )
    })?;
    let put = || -> Result<()> {
        put_in_place(project, lane, present, &head, [&merged.tree, &index])?;
        if !merged.paths.is_empty() {
            checkout.open_merge(&merged, &target.commit, &message)?;
        }
        Ok(())
    };
    put().map_err(|error| {
        error.during("the sync was cut short").hint(format!(
            "`sluice sync {} --abort` puts the lane back",
            lane.name()
        ))
    })?;
    let ending = if merged.paths.is_empty() {
        Event::Synced {
            onto: target.commit.clone(),
        }
    } else {
        Event::SyncStopped {
            conflicts: merged.paths,
        }
    };
    journal.append(lane.id, &ending)?;
    sandboxing::reconcile(project, lane);
    let dependencies = Globs(
        change::DEPENDENCY_FILES
            .iter()
            .map(|name| format!("**/{name}"))
            .collect(),
    );
    let changed = change::paths(&repo.changes(&present.tree, &merged.tree, None)?);
    let paths = dependencies.matching(&changed);
    if !paths.is_empty() {
        reporter.warn(
            project,
            lane.id,
            &format!(
                "the sync changed {}, so what is installed may be out of date",
                text::list(&paths)
            ),
        );
    }
    Ok(Synced {
        changed: true,
        ..synced
    })
}

fn committed(project: &Project, present: &Snapshot) -> Result<CommitId> {
    if project.repo.tree_of(&present.head)? == present.tree {
        return Ok(present.head.clone());
    }
    project.repo.own_commit(
        &present.tree,
        &[&present.head],
        Wording::Given(BEFORE_A_MERGE),
    )
}

/// The new HEAD and index, such that what was uncommitted stays so wherever it can.
fn new_history(
    project: &Project,
    checkout: &Checkout,
    present: &Snapshot,
    target: &Target,
    merged: &Marked,
    staged: &TreeId,
    message: &str,
) -> Result<(CommitId, TreeId)> {
    let repo = &project.repo;
    let Target {
        commit: onto, fork, ..
    } = target;
    let clean = |merged| match merged {
        Merged::Clean(tree) => Some(tree),
        Merged::Conflicted(_) => None,
    };
    let onto_tree = repo.tree_of(onto)?;
    let rewritable = !target.keep_commits || repo.contains(onto, &present.head);
    let replayed = if rewritable {
        repo.replay(checkout, &present.head, &[fork, onto], &onto_tree)?
            .ok()
    } else {
        None
    };
    let head = match replayed {
        Some(replayed) => {
            let mut head = onto.clone();
            for Replayed { commit, tree } in &replayed {
                head = repo.own_commit(tree, &[&head], Wording::Of(commit))?;
            }
            head
        }
        None => {
            let shared = repo
                .merge_base(fork, &present.head)?
                .unwrap_or_else(|| fork.clone());
            let tree = clean(repo.merge(
                Some(checkout),
                &shared,
                &repo.tree_of(&present.head)?,
                &onto_tree,
            )?);
            repo.own_commit(
                tree.as_ref().unwrap_or(&merged.tree),
                &[&present.head, onto],
                Wording::Given(message),
            )?
        }
    };
    let head_tree = repo.tree_of(&head)?;
    match repo.merge(Some(checkout), &present.head, &head_tree, staged)? {
        Merged::Clean(index) => Ok((head, index)),
        Merged::Conflicted(paths) => Err(Error::refused(format!(
            "the staged changes to {} conflict with {}",
            text::list(&paths),
            target.name
        ))
        .hint("nothing was changed; commit or unstage them, and sync again")),
    }
}

pub fn put_in_place(
    project: &Project,
    lane: &Lane,
    present: &Snapshot,
    head: &CommitId,
    [files, index]: [&TreeId; 2],
) -> Result<()> {
    let checkout = checkout_of(lane)?;
    provenance::switch_files(project, lane, &present.tree, files)?;
    if project
        .repo
        .changes(&present.tree, files, None)?
        .iter()
        .any(|change| matches!(change.new, Side::Submodule(_)))
    {
        checkout.set_index(files)?;
        for submodule in checkout.fill_submodules(project.checkout().as_ref())? {
            Reporter::none().warn(project, lane.id, &submodule.warning());
        }
    }
    checkout.set_index(index)?;
    checkout.move_head(&present.head, head)
}

/// Puts HEAD, the index and the files back as they were before the open sync. The present is kept
/// as a checkpoint.
///
/// Nobody may have noticed that a sync was cut short, so then only what it could have changed goes
/// back.
pub fn abort(project: &Project, id: LaneId) -> Result<()> {
    let (lane, present, _lock) = provenance::take_over(project, id, Occasion::Rewind)?;
    let is_open = |sync: &&Unsynced| {
        sync.branch == present.branch
            && (sync.conflicts.is_empty() || present.merging.as_ref() == Some(&sync.onto))
    };
    let Some(before) = lane.unsynced.as_deref().filter(is_open) else {
        return Err(
            Error::refused(format!("{} has no sync to back out of", lane.name()))
                .hint("`sluice rewind` goes back to a checkpoint"),
        );
    };
    project.repo.keep(
        &format!("lanes/{id}/sync/{}-head", process::now().0),
        &present.head.0,
    )?;
    let repo = &project.repo;
    let files = match &before.aim {
        Some(aim) if lane.is_half_synced() => repo.with_changes(
            &present.tree,
            [aim, &before.tree],
            &Scratch::new(&project.layout.scratch())?,
        )?,
        _ => before.tree.clone(),
    };
    let has_own_commits = lane.is_half_synced()
        && present.head != before.head
        && repo.contains(&present.head, &before.head)
        && !repo.contains(&present.head, &before.onto);
    let (head, index) = if has_own_commits {
        (&present.head, repo.tree_of(&present.head)?)
    } else {
        (&before.head, before.index.clone())
    };
    put_in_place(project, &lane, &present, head, [&files, &index])?;
    checkout_of(&lane)?.forget_merge()?;
    sandboxing::reconcile(project, &lane);
    project.journal.append(id, &Event::SyncAborted).map(drop)
}
