//! `undo`: takes a landing back.

use serde::Serialize;

use super::Stop;
use super::queue::take_landing_lock;
use crate::git::{Advance, Merged, Wording};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::{change, text};
use crate::model::evidence::plan::Plan;
use crate::model::evidence::receipt::Site;
use crate::model::landing::{self, Grounds, Landing};
use crate::model::lane::Lane;
use crate::ops::checks::integration::Integration;
use crate::ops::hosts::update::tell_hosts;
use crate::ops::project::base::tip;
use crate::ops::project::configure::Config;
use crate::ops::project::recovery::{self, PendingUndo, rollback, settle_base_move};
use crate::ops::{Project, Reporter};
use crate::present::tone::{Sentence, Tone};
use crate::process::logging::OrLog;

/// With no lane, the latest landing and the rest of its batch.
pub fn propose_undo(
    project: &Project,
    only: Option<LaneId>,
    anyway: Option<String>,
) -> Result<Undoing> {
    let repo = &project.repo;
    recovery::recover(project)?;
    let ids = only.map_or_else(|| project.journal.latest_landed(), |lane| Ok(vec![lane]))?;
    let lanes = ids
        .into_iter()
        .map(|lane| project.lane(lane))
        .collect::<Result<Vec<_>>>()?;
    let latest: Vec<(&Lane, &Landing)> = lanes
        .iter()
        .filter_map(|lane| Some((lane, lane.landings.last()?)))
        .collect();
    let Some((lane, last)) = latest
        .iter()
        .find(|(_, landing)| only.is_some() || landing.grounds != Grounds::AlreadyThere)
        .copied()
    else {
        let of = only
            .and(lanes.first())
            .map(|lane| format!(" of {}", lane.name()))
            .unwrap_or_default();
        return Err(
            Error::refused(format!("there is no landing{of} to take back"))
                .hint("`sluice ls --all` shows which lanes have landed"),
        );
    };
    let before = |landing: &Landing| {
        landing
            .before
            .clone()
            .or_else(|| repo.parents(&landing.commit).ok()?.into_iter().next())
            .unwrap_or_default()
    };
    let is_of_the_batch = |(other, landing): &(&Lane, &Landing)| {
        other.id == lane.id
            || (last.batch.is_some()
                && landing.batch == last.batch
                && repo.contains(&last.commit, &landing.commit))
    };
    let group: Vec<_> = latest
        .iter()
        .rev()
        .copied()
        .filter(is_of_the_batch)
        .collect();
    let mut spans: Vec<[CommitId; 2]> = Vec::new();
    for (_, landing) in &group {
        let first = spans
            .pop_if(|[_, after]| *after == before(landing))
            .map_or_else(|| before(landing), |[first, _]| first);
        spans.push([first, landing.commit.clone()]);
    }
    let start = before(group[0].1);
    let present = project.journal.directory()?;
    if let Some((gone, _)) = group
        .iter()
        .find(|(lane, _)| present.iter().all(|(id, ..)| *id != lane.id))
    {
        return Err(Error::refused(format!(
            "the last landing is of {}, which `gc` has deleted",
            gone.name()
        ))
        .hint(format!(
            "name another lane; that one, {}..{}, can be taken back only with git",
            start.short(),
            last.commit.short()
        )));
    }
    let base = &lane.opening.base;
    let tip = tip(project, base)?;
    if last.is_local() && !repo.contains(&tip, &last.commit) {
        return Err(Error::refused(format!(
            "{base} no longer has {}, the landing of {}",
            last.commit.short(),
            lane.name()
        ))
        .hint("if it was rewritten and not reset away, take it back with git"));
    }
    if !last.is_local() {
        return Err(Error::refused(format!(
            "Sluice did not put the changes of {} where {base} has them now",
            lane.name()
        ))
        .hint("take them back with git, or on the forge"));
    }
    let within_a_batch = project.journal.landings(base)?.iter().any(|other| {
        other.commit == start && other.batch.as_ref().is_some_and(|tip| *tip != start)
    });
    let is_pushed = repo.is_pushed(&group[0].1.commit)?;
    let revert = if tip != last.commit || spans.len() > 1 {
        Some("other commits have followed it")
    } else if is_pushed {
        Some("it was pushed")
    } else if within_a_batch {
        Some("the commit before it was checked only as part of a batch")
    } else {
        None
    };
    Ok(Undoing {
        lane: lane.id,
        landed: group
            .iter()
            .map(|(lane, landing)| (lane.id, landing.commit.clone()))
            .collect(),
        names: group.iter().map(|(lane, _)| lane.name().into()).collect(),
        base: base.clone(),
        tip,
        spans,
        before: start,
        after: last.commit.clone(),
        revert: revert.map(String::from),
        anyway,
    })
}

/// The landings that an undo takes back, as the operator confirmed them.
#[derive(Clone, Debug, Serialize)]
pub struct Undoing {
    /// The last of `landed`.
    pub lane: LaneId,
    /// Each lane with its landed commit, oldest first.
    pub landed: Vec<(LaneId, CommitId)>,
    pub names: Vec<String>,
    pub base: String,
    pub tip: CommitId,
    /// From before to after each unbroken run of those landings, oldest first.
    pub spans: Vec<[CommitId; 2]>,
    pub before: CommitId,
    pub after: CommitId,
    /// Why the branch cannot just be moved back.
    pub revert: Option<String>,
    pub anyway: Option<String>,
}

impl Undoing {
    pub fn describe(&self) -> Vec<Sentence> {
        let names = self.names.join(", ");
        let base = &self.base;
        let how = match (&self.revert, &self.anyway) {
            (None, _) => format!(
                "{base} moves back from {} to {}.",
                self.tip.short(),
                self.before.short()
            ),
            (Some(why), None) => {
                format!(
                    "Since {why}, a revert lands on {base}, if the project's checks pass on it."
                )
            }
            (Some(why), Some(reason)) => {
                format!("Since {why}, a revert lands on {base}, whatever the checks say: {reason}")
            }
        };
        Tone::Plain.lines(
            0,
            &format!("Take back the landing of {names}. The lanes keep their work.\n{how}"),
        )
    }
}

struct Revert {
    commit: CommitId,
    grounds: Grounds,
}

/// Returns the base's new tip.
pub fn undo(project: &Project, undoing: &Undoing, reporter: &mut Reporter) -> Result<CommitId> {
    let repo = &project.repo;
    let Undoing {
        base,
        tip: from,
        before,
        after,
        ..
    } = undoing;
    let lock = take_landing_lock(project, reporter)?;
    if tip(project, base)? != *from {
        return Err(
            Error::refused(format!("{base} has moved since you were asked"))
                .hint("nothing was changed; undo again"),
        );
    }
    repo.keep(&format!("undone/{after}"), &after.0)?;
    let revert = if undoing.revert.is_some() {
        Some(prepare_revert(project, undoing, reporter)?)
    } else {
        None
    };
    let pending = PendingUndo {
        base: base.clone(),
        from: from.clone(),
        to: revert
            .as_ref()
            .map_or(before, |revert| &revert.commit)
            .clone(),
        landed: undoing.landed.clone(),
        revert_note: revert
            .map(|revert| format!("Reverted by Sluice, {}.\n", revert.grounds.describe())),
    };
    pending.begin(project)?;
    if let Err(error) = move_base(project, &pending) {
        settle_base_move(project).or_log("settle a move of the base");
        return Err(error);
    }
    if let Err(error) = pending.finish(project) {
        reporter.step(&format!(
            "warning: {base} has moved, and the next command records that: {error}"
        ));
    }
    drop(lock);
    let lanes = undoing.landed.iter().map(|(lane, _)| *lane);
    tell_hosts(project, lanes, reporter);
    Ok(pending.to)
}

fn move_base(project: &Project, undo: &PendingUndo) -> Result<()> {
    let PendingUndo { base, from, to, .. } = undo;
    let repo = &project.repo;
    if from == to {
        return Ok(());
    }
    let changed = change::paths(&repo.changes(&repo.tree_of(from)?, &repo.tree_of(to)?, None)?);
    if undo.revert_note.is_none() {
        return repo.retreat(base, from, to, &changed, &rollback(project));
    }
    match repo.advance(base, from, to, &changed, &rollback(project))? {
        Advance::Moved => Ok(()),
        Advance::Overtaken => Err(Error::inconclusive(format!(
            "{base} moved while the checks ran"
        ))
        .hint("undo again")),
    }
}

/// Commits the revert in the integration worktree, and checks it. The base does not move yet.
fn prepare_revert(project: &Project, undoing: &Undoing, reporter: &mut Reporter) -> Result<Revert> {
    let repo = &project.repo;
    let Undoing {
        base, tip, spans, ..
    } = undoing;
    let config = Config::load(project, Some(base))?;
    let tip_tree = repo.tree_of(tip)?;
    let integration = Integration::at(project, &project.lane(undoing.lane)?, tip)?;
    let take_out = |tree: TreeId, [before, after]: &[CommitId; 2]| match repo.merge(
        Some(&integration.checkout),
        after,
        &tree,
        &repo.tree_of(before)?,
    )? {
        Merged::Clean(tree) => Ok(tree),
        Merged::Conflicted(paths) => Err(Error::negative(format!(
            "the revert conflicts with later commits in {}",
            text::list(&paths)
        ))
        .hint(format!(
            "open a lane, and run `git revert {}` in it",
            after.short()
        ))),
    };
    let tree = spans.iter().rev().try_fold(tip_tree.clone(), take_out)?;
    if tree == tip_tree {
        return Ok(Revert {
            commit: tip.clone(),
            grounds: Grounds::AlreadyThere,
        });
    }
    repo.clear_way(base, &change::paths(&repo.changes(&tip_tree, &tree, None)?))?;
    let commits: String = undoing
        .landed
        .iter()
        .map(|(_, commit)| format!("\nThis reverts commit {commit}."))
        .collect();
    integration.prepare(&tree, config.trusted()?, reporter)?;
    integration.commit(
        &tree,
        Wording::Given(&format!("Revert {}\n{commits}", text::list(&undoing.names))),
        None,
        reporter,
    )?;
    let committed = repo.tree_of(&repo.head(&integration.checkout)?)?;
    // Protected paths go back to what they were, which needs no guarding.
    let plan = Plan {
        protect: Default::default(),
        ..config.trusted()?.plan.clone()
    };
    let changed = change::paths(&repo.changes(&tip_tree, &committed, None)?);
    let due = plan.checks.iter();
    let due = Vec::from_iter(due.filter(|check| Integration::is_due(check, &changed)));
    let merged = integration.prepared_for(&due, &committed, config.trusted()?, reporter)?;
    let runs = integration.run(&plan, due, (&merged, &changed), Site::Integration, reporter)?;
    let ledger = integration.read(&plan, &merged, &changed, &runs)?;
    reporter.interrupt.check()?;
    let grounds = match (
        Stop::of(landing::objections(&plan, &ledger, &ledger), &[]),
        &undoing.anyway,
    ) {
        (Some(stop), None) => {
            return Err(stop
                .error
                .during("the revert was not landed")
                .hint("override with --anyway REASON"));
        }
        (Some(_), Some(reason)) => Grounds::Anyway(reason.clone()),
        (None, _) if runs.is_empty() => Grounds::Unchecked,
        (None, _) => Grounds::Checked,
    };
    Ok(Revert {
        commit: merged.head,
        grounds,
    })
}
