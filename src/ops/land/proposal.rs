//! Takes a lane's content for landing, and says what landing it would do.

use crate::model::change::{self, FileChange, LineCount};
use crate::model::error::{Error, Result};
use crate::model::ids::{CommitId, LaneId};
use crate::model::landing::{self, Order};
use crate::model::ledger::{self, Ledger, Reading};
use crate::model::pane::State;
use crate::model::plan::{Check, When};
use crate::model::text;
use crate::model::wording::{Sentence, Tone};
use crate::ops::Project;
use crate::ops::configure::Config;
use crate::ops::inspect::{self, Content};
use crate::ops::project::checkout_of;

#[derive(Clone, Debug)]
pub struct Proposal {
    pub order: Order,
    pub tip: CommitId,
    pub changes: Vec<FileChange>,
    pub ledger: Ledger,
    /// The agent was in the middle of its work when the content was taken.
    pub unfinished: bool,
    /// The lane builds on commits that the base does not have.
    pub apart: bool,
}

pub fn propose(
    project: &Project,
    id: LaneId,
    message: Option<String>,
    anyway: Option<String>,
) -> Result<Proposal> {
    if [&message, &anyway].into_iter().flatten().any(|words| words.trim().is_empty()) {
        return Err(Error::refused("a message or a reason cannot be blank")
            .hint("put it in words: it goes on the record"));
    }
    let (repo, standing) = (&project.repo, inspect::standing_of(project, id)?);
    let (lane, name, base) = (&standing.lane, standing.lane.name(), &standing.lane.opening.base);
    let checkout = checkout_of(lane)?;
    if lane.is_landing() {
        return Err(Error::refused(format!("{name} is landing already")).hint("wait for that to finish"));
    }
    let plan = lane.plan().for_landing(&Config::load(project, Some(base))?.trusted()?.plan);
    let tip = super::tip(project, base)?;
    if let Some(operation) = checkout.unresolved()? {
        return Err(Error::refused(format!("{name} is in the middle of {operation}"))
            .hint("finish or abort that in the lane, and land again"));
    }
    let content = Content::of(
        project,
        lane,
        repo.snapshot(&checkout, &lane.plan().reports(), &project.layout.scratch())?,
        None,
    )?;
    let snapshot = &content.snapshot;
    if let Some(gap) = snapshot.gaps.first() {
        return Err(Error::refused(format!("{name} cannot land: {gap}"))
            .hint("commit that work, ignore it or remove it"));
    }
    if content.changes.is_empty() {
        let why = if lane.landings.is_empty() { "it has changed nothing" } else { "all of it has landed" };
        return Err(Error::refused(format!("{name} has nothing to land: {why}"))
            .hint(format!("`sluice close {name}` puts it away")));
    }
    if !repo.has_identity() {
        return Err(Error::refused("git does not know who you are, so it cannot commit")
            .hint("set user.name and user.email with `git config`"));
    }
    let ledger = inspect::ledger(project, lane, Ok(&content));
    let unmet = |check: &&Check| {
        check.definition.is_about_head()
            && ledger.check(&check.name).is_none_or(|found| found.reading < Reading::Passed)
    };
    if let Some(check) = plan.checks.iter().find(unmet).filter(|_| anyway.is_none()) {
        return Err(Error::refused(format!(
            "{} is about the lane's HEAD, and has not passed on it",
            check.name
        ))
        .hint(format!("run `sluice check {name}` first")));
    }
    let uncommitted = repo.tree_of(&snapshot.head)? != snapshot.tree;
    let commits = repo.messages(&snapshot.head, &[&content.fork, &tip])?;
    let order = Order {
        lane: id,
        tree: snapshot.tree.clone(),
        taken: repo.synthetic_commit(
            &snapshot.tree,
            &[&snapshot.head].into_iter().chain(&snapshot.merging).cloned().collect::<Vec<_>>(),
            &format!("The lane {name}, as taken for landing"),
        )?,
        base: base.clone(),
        plan,
        message: message.unwrap_or_else(|| landing::message(&lane.opening.title, &commits, uncommitted)),
        anyway,
    };
    let busy = matches!(standing.status().state, State::Working | State::Waiting);
    let unfinished = busy && standing.pane.as_ref().is_some_and(|pane| !pane.plain);
    let apart =
        !repo.contains(&tip, &lane.opening.start) && repo.contains(&content.fork, &lane.opening.start);
    Ok(Proposal { apart, order, tip, ledger, changes: content.changes, unfinished })
}

impl Proposal {
    /// What the operator is shown before being asked.
    pub fn describe(&self) -> Vec<Sentence> {
        let (order, changed) = (&self.order, change::paths(&self.changes));
        let (manual, run): (Vec<_>, Vec<_>) = (order.plan.checks.iter())
            .filter(|check| ledger::applies(check, &changed) && !check.definition.is_about_head())
            .partition(|check| check.when == When::Manual);
        let names =
            |checks: &[&Check]| text::list(&checks.iter().map(|check| &check.name).collect::<Vec<_>>());
        let size =
            format!("{} ({})", text::count(self.changes.len(), "file"), LineCount::total(&self.changes));
        let mut lines =
            Tone::Plain.lines(0, &format!("Squash {size} onto {} at {}:", order.base, self.tip.short()));
        lines.extend(Tone::Strong.lines(2, order.message.lines().next().unwrap_or_default()));
        lines.extend(Tone::Faint.lines(2, &text::list(&changed)));
        lines.extend(match (&order.anyway, run.as_slice()) {
            (_, []) => Tone::Doubt.lines(0, "No check will run: the landing will be labelled unchecked."),
            (None, run) => Tone::Plain.lines(
                0,
                &format!("{} moves only if these pass on the merged result: {}.", order.base, names(run)),
            ),
            (Some(reason), run) => Tone::Doubt.lines(
                0,
                &format!("{} moves even if these fail: {}. Reason: {reason}", order.base, names(run)),
            ),
        });
        if !manual.is_empty() {
            lines.extend(Tone::Doubt.lines(0, &format!("Not run, being manual: {}.", names(&manual))));
        }
        if self.apart {
            lines.extend(Tone::Doubt.lines(
                0,
                &format!(
                    "The lane started from commits that {} does not have. Only its own changes land.",
                    order.base
                ),
            ));
        }
        if self.unfinished {
            lines.extend(
                Tone::Doubt.lines(0, "The agent is still at work. Its later edits stay in the lane."),
            );
        }
        lines
    }
}
