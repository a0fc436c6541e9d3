//! Takes a lane's content for landing, and says what landing it would do.

use serde::{Deserialize, Serialize};

use super::handover;
use crate::config::Integrate;
use crate::model::agent::pane::State;
use crate::model::base::change::{self, FileChange, LineCount};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::text;
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{self, Ledger, Reading};
use crate::model::evidence::plan::{Check, When};
use crate::model::landing::{self, Order, Route, Style};
use crate::model::lane::Lane;
use crate::model::workflow::event::RunState;
use crate::ops::hosts::NamedHost;
use crate::ops::landing::pull;
use crate::ops::project::configure::{self, Config};
use crate::ops::project::{base, secrets};
use crate::ops::review::compare;
use crate::ops::status::radar::Radar;
use crate::ops::status::{self, Content, holds, stack};
use crate::ops::worktrees::sandboxing;
use crate::ops::{Project, Reporter};
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;
use crate::process::logging::OrLog;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub order: Order,
    pub name: String,
    pub tip: CommitId,
    /// The commit that its changes are measured from.
    pub fork: CommitId,
    /// If it was approved before, the paths that have changed since.
    new_since_approval: Vec<String>,
    /// The paths in which it conflicts with its base.
    pub conflicts: Vec<String>,
    pub changes: Vec<FileChange>,
    pub ledger: Ledger,
    /// These apply only if the lane's own commits go along.
    history_holds: Vec<Hold>,
    /// The agent was in the middle of its work when the content was taken.
    pub unfinished: bool,
    /// The agent crashed, or lost its pane in the middle of a turn.
    pub crashed: bool,
    /// The state of the lane's workflow run, if that has not succeeded.
    #[serde(rename = "run_short")]
    pub unfinished_run: Option<RunState>,
    /// The lane builds on commits that the base does not have.
    pub apart: bool,
    /// The names of the other attempts, which are closed after the landing.
    pub rivals: Vec<String>,
}

/// What the operator asked for beyond the config.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LandOptions {
    pub message: Option<String>,
    pub anyway: Option<String>,
    pub style: Option<Style>,
    /// A pull request whatever the config says, and with no run of the checks.
    pub pull: bool,
    pub draft: bool,
    /// Close the task's other attempts afterwards.
    pub pick: bool,
}

/// In the order given, except that a stacked lane comes after its parent.
pub fn propose_all(
    project: &Project,
    ids: &[LaneId],
    options: &LandOptions,
) -> Result<Vec<Proposal>> {
    let mut ordered = Vec::new();
    for id in ids {
        let line = std::iter::successors(Some(*id), |id| project.lane(*id).ok()?.opening.parent);
        let new: Vec<_> = line
            .filter(|id| ids.contains(id) && !ordered.contains(id))
            .collect();
        ordered.extend(new.into_iter().rev());
    }
    ordered
        .into_iter()
        .map(|id| propose(project, id, options, &mut Reporter::none()))
        .collect()
}

pub fn propose(
    project: &Project,
    id: LaneId,
    options: &LandOptions,
    reporter: &mut Reporter,
) -> Result<Proposal> {
    let LandOptions {
        message, anyway, ..
    } = options.clone();
    if [&message, &anyway]
        .into_iter()
        .flatten()
        .any(|words| words.trim().is_empty())
    {
        return Err(Error::refused("a message or a reason cannot be blank")
            .hint("write a few words; they are recorded with the landing"));
    }
    // Its pull request may have been merged, which changes what is left to land.
    pull::refresh(project, id, reporter).or_log("refresh a pull request");
    let repo = &project.repo;
    project.require_home()?;
    let lane_state = status::state_of(project, id)?;
    if lane_state.lane.is_landing() {
        let cause = format!("{} is landing already", lane_state.lane.name());
        return Err(Error::refused(cause).hint("wait for that to finish"));
    }
    let (lane_state, snapshot) = match NamedHost::of_lane(project, id)? {
        Some(host) => handover::from_host(project, &host, id, reporter)?,
        None => {
            let snapshot = handover::snapshot(project, &lane_state.lane)?;
            (lane_state, snapshot)
        }
    };
    let lane = &lane_state.lane;
    let name = lane.name();
    let base = &lane.opening.base;
    let config = Config::load(project, Some(base))?;
    let settings = config.trusted()?;
    let plan = lane.plan().for_landing(&settings.plan);
    let (route, tip) = if options.pull || settings.integrate == Some(Integrate::Pull) {
        let remote = repo.remote_for(base, settings.remote.as_deref())?;
        let tip = base::fetch_base(project, &remote, base, reporter)?;
        let fork = pull::fork(project, lane, &remote)?;
        if let Some(fork) = &fork {
            // Refuses a remote that is not a fork.
            pull::fork_address(project, lane, fork, &remote)?;
        }
        (
            Route::Pull {
                remote,
                fork,
                draft: options.draft,
                checked: !options.pull,
            },
            tip,
        )
    } else {
        (Route::Local, base::tip(project, base)?)
    };
    let content = Content::against(project, lane, snapshot, &tip, Vec::new())?;
    let snapshot = &content.snapshot;
    if let Some(gap) = snapshot.gaps.first() {
        return Err(Error::refused(format!("{name} cannot land: {gap}"))
            .hint("commit that work, ignore it or remove it"));
    }
    if content.changes.is_empty() {
        if let Some(place) = lane_state
            .pane
            .as_ref()
            .and_then(|pane| pane.elsewhere.as_ref())
        {
            return Err(Error::refused(format!(
                "{name} has nothing to land: its agent works in {}",
                place.display()
            ))
            .hint(
                "ask the agent to bring its work back, or give that worktree a lane with \
                     `sluice new --adopt`",
            ));
        }
        let why = if lane.landings.is_empty() {
            "it has changed nothing"
        } else {
            "all of it has landed"
        };
        return Err(Error::refused(format!("{name} has nothing to land: {why}"))
            .hint(format!("`sluice close {name}` closes it")));
    }
    if let Some(command) = needs_checks(project, lane, options)? {
        return Err(Error::inconclusive(format!(
            "{name} would land unchecked, though this project has tests: {command}"
        ))
        .hint(
            "`sluice init` makes that the project's check; `checks = []` in the config says \
                 that there is none",
        ));
    }
    if !repo.has_identity() {
        return Err(
            Error::refused("git does not know who you are, so it cannot commit")
                .hint("set user.name and user.email with `git config`"),
        );
    }
    let ledger = status::ledger(project, lane, Ok(&content));
    let unmet = |check: &&Check| {
        check.definition.is_about_head()
            && ledger
                .check(&check.name)
                .is_none_or(|found| found.reading < Reading::Passed)
    };
    if anyway.is_none()
        && !options.pull
        && let Some(check) = plan.checks.iter().find(unmet)
    {
        return Err(Error::refused(format!(
            "{} is about the lane's HEAD, and has not passed on it",
            check.name
        ))
        .hint(format!("run `sluice check {name}` first")));
    }
    let uncommitted = repo.tree_of(&snapshot.head)? != snapshot.tree;
    let mut commits = repo.messages(&snapshot.head, &[&content.fork, &tip])?;
    let has_unnamed_work = commits
        .extract_if(.., |message| {
            message.trim() == crate::ops::landing::sync::BEFORE_A_MERGE
        })
        .count()
        > 0;
    let mut rivals = if options.pick {
        compare::attempts(project, lane)?
    } else {
        Vec::new()
    };
    if options.pick {
        let records = project.journal.records(false)?.into_iter();
        rivals.extend(records.filter(|other| other.competes_with(lane)));
    }
    rivals.retain(|other| other.id != id);
    let style = options.style.or(settings.style).unwrap_or_default();
    let mut order = Order {
        holds: Vec::new(),
        accepts_holds: anyway.is_some(),
        closes: rivals.iter().map(|other| other.id).collect(),
        lane: id,
        tree: snapshot.tree.clone(),
        taken: repo.synthetic_commit(
            &snapshot.tree,
            &[&snapshot.head]
                .into_iter()
                .chain(&snapshot.merging)
                .cloned()
                .collect::<Vec<_>>(),
            &format!("The lane {name}, as taken for landing"),
        )?,
        base: base.clone(),
        plan,
        reworded: message.is_none() && lane.wording.is_some(),
        message: message.or_else(|| lane.wording.clone()).unwrap_or_else(|| {
            landing::message(
                &lane.opening.title,
                &commits,
                uncommitted || has_unnamed_work,
            )
        }),
        anyway,
        style,
        route,
        place: 0,
        is_by_autopilot: false,
    };
    secrets::mask_order(project, lane, &mut order);
    let busy = matches!(lane_state.status().state, State::Working | State::Waiting);
    let unfinished = busy && lane_state.pane.as_ref().is_some_and(|pane| !pane.plain);
    let apart = lane
        .landings
        .iter()
        .all(|landing| landing.taken != content.fork)
        && super::publish::stands_apart(project, &content.fork, &tip)?;
    let sync_first = |cause: String| {
        Err(Error::refused(cause).hint(format!(
            "`sluice sync {name}` puts its own changes alone on the base"
        )))
    };
    let awaited = match order.route {
        Route::Local => None,
        Route::Pull { .. } => stack::parent_to_follow(project, lane),
    };
    match (&order.route, awaited) {
        (Route::Local, _) if apart && order.style == Style::Merge => {
            return sync_first(format!(
                "a merge of {name} would bring commits that are not its own"
            ));
        }
        (Route::Local, _) => {}
        (_, Some(parent)) => {
            return Err(Error::refused(format!(
                "{name} is stacked on {}, which has not landed",
                parent.name()
            ))
            .hint("open its pull request once that is merged"));
        }
        _ if lane.opening.branch == *base => {
            return Err(Error::refused(format!("{name} is on {base} itself"))
                .hint("a pull request needs another branch"));
        }
        _ if !repo.contains(&tip, &content.fork) && !lane.landings.is_empty() => {
            return sync_first(format!(
                "the history of {name} holds work that has landed already"
            ));
        }
        _ => {}
    }
    let mut new_since_approval = Vec::new();
    if let Some(lapse) = &lane.autopilot.lapse {
        let mut changes = repo.changes(&lapse.approved, &order.tree, None)?;
        changes.retain(|new| content.changes.iter().any(|own| own.path == new.path));
        new_since_approval = change::paths(&changes);
    }
    let mut forecasts = Radar::default().sweep(project, &[(lane, &content)]);
    let mut proposal = Proposal {
        fork: content.fork.clone(),
        new_since_approval,
        conflicts: forecasts.remove(&id).unwrap_or_default().base,
        history_holds: holds::of_history(project, lane, &content)?,
        rivals: rivals.iter().map(|other| other.name().into()).collect(),
        name: name.into(),
        apart,
        order,
        tip,
        ledger,
        changes: content.changes,
        unfinished,
        crashed: lane_state.is_unfinished,
        unfinished_run: lane_state
            .run
            .as_ref()
            .map(|run| run.state)
            .filter(|state| *state != RunState::Succeeded),
    };
    proposal.set_style(style);
    Ok(proposal)
}

/// The test command that `init` would find, if the lane would otherwise land with no check at all.
pub fn needs_checks(
    project: &Project,
    lane: &Lane,
    options: &LandOptions,
) -> Result<Option<String>> {
    let config = Config::load(project, Some(&lane.opening.base))?;
    let is_decided = config.preferences().has_checks_key || !config.faults.is_empty();
    if is_decided || options.pull || options.anyway.is_some() || !lane.plan().checks.is_empty() {
        return Ok(None);
    }
    Ok(configure::detect(project)
        .checks
        .first()
        .map(|check| check.definition.describe()))
}

pub fn present_tree(project: &Project, lane: &Lane) -> Result<TreeId> {
    if let Some(host) = NamedHost::of_lane(project, lane.id)? {
        return Ok(
            handover::from_host(project, &host, lane.id, &mut Reporter::none())?
                .1
                .tree,
        );
    }
    sandboxing::reconcile(project, lane);
    Ok(Content::scratch_snapshot(project, lane)?.snapshot.tree)
}

pub fn action_label(proposals: &[Proposal]) -> &'static str {
    if proposals
        .iter()
        .any(|proposal| proposal.order.route == Route::Local)
    {
        "Land"
    } else {
        "Push"
    }
}

/// What the operator is shown before being asked: what will happen, and then each lane.
pub fn describe(proposals: &[Proposal]) -> Vec<Sentence> {
    let mut lines = Vec::new();
    if proposals.len() > 1
        && proposals
            .iter()
            .all(|proposal| proposal.order.route == Route::Local)
    {
        let names: Vec<_> = proposals
            .iter()
            .map(|proposal| proposal.name.as_str())
            .collect();
        lines = Tone::Plain.lines(
            0,
            &format!(
                "In this order: {}. They are checked together \
             where they can be. If that fails, the lane at fault is found and rejected, and \
             the others land.",
                names.join(", ")
            ),
        );
    }
    let noticed: Vec<_> = proposals
        .iter()
        .filter(|proposal| proposals.len() > 1 && !proposal.ledger.notices.is_empty())
        .map(|proposal| proposal.name.as_str())
        .collect();
    if !noticed.is_empty() {
        let warning = format!("! There are notices below, on {}.", noticed.join(", "));
        lines.extend(Tone::Doubt.lines(0, &warning));
    }
    for proposal in proposals {
        if !lines.is_empty() {
            lines.push(Sentence::default());
        }
        lines.extend(proposal.describe(proposals.len() > 1));
    }
    lines
}

impl Proposal {
    /// Landing it now would be rejected, or would take unfinished work.
    pub fn must_wait(&self) -> bool {
        !self.conflicts.is_empty() || self.unfinished || self.ledger.worst() <= Reading::Mixed
    }

    /// It has passed its checks, and there is nothing to say of it that its review does not show.
    pub fn is_routine(&self) -> bool {
        let has_passed = (self.ledger.checks.iter()).any(|check| check.reading == Reading::Passed);
        has_passed
            && self.ledger.worst() > Reading::Stale
            && (self.ledger.checks.iter()).all(|check| check.running.is_none())
            && self.order.holds.is_empty()
            && self.order.closes.is_empty()
            && self.unfinished_run.is_none()
            && !(self.unfinished || self.crashed || self.apart)
    }

    /// Sets the style, which decides which holds apply. If the holds change, they must be accepted
    /// again.
    pub fn set_style(&mut self, style: Style) {
        let mut holds = self.ledger.holds.clone();
        if style != Style::Squash || self.order.route != Route::Local {
            holds.extend(self.history_holds.iter().cloned());
        }
        if holds != self.order.holds {
            self.order.accepts_holds = self.order.anyway.is_some();
        }
        self.order.holds = holds;
        self.order.style = style;
    }

    fn describe(&self, briefly: bool) -> Vec<Sentence> {
        let order = &self.order;
        let size = format!(
            "{}: {} ({})",
            self.name,
            text::count(self.changes.len(), "file"),
            LineCount::total(&self.changes)
        );
        let how = match &order.route {
            Route::Local => {
                format!(
                    "{size}, to {} onto {} at {}",
                    order.style.word(),
                    order.base,
                    self.tip.short()
                )
            }
            Route::Pull {
                remote,
                fork: Some(fork),
                ..
            } => {
                format!(
                    "{size}, to push to {fork} for a pull request to {remote}/{}",
                    order.base
                )
            }
            Route::Pull { remote, .. } => {
                format!(
                    "{size}, to push to {remote} for a pull request to {}",
                    order.base
                )
            }
        };
        let mut lines = Tone::Strong.lines(0, &how);
        if !self.new_since_approval.is_empty() {
            let words = format!(
                "New since your last approval: {}. `sluice diff {} --since-approval` shows it.",
                text::list(&self.new_since_approval),
                self.name
            );
            lines.extend(Tone::Doubt.lines(2, &words));
        }
        if !self.rivals.is_empty() {
            let rivals = self.rivals.join(", ");
            let words = format!("Then these are closed, and can be restored: {rivals}");
            lines.extend(Tone::Doubt.lines(2, &words));
        }
        let message: Vec<_> = order
            .message
            .lines()
            .take(if briefly { 1 } else { 12 })
            .map(|line| format!("│ {line}"))
            .collect();
        if order.style == Style::Rebase && order.route == Route::Local {
            let words = "Its commits keep their messages. Uncommitted work gets:";
            lines.extend(Tone::Faint.lines(2, words));
        }
        lines.extend(Tone::Plain.lines(2, &message.join("\n")));
        let shown = if briefly { 3 } else { 10 };
        for change in self.changes.iter().take(shown) {
            lines.extend(Tone::Faint.lines(
                2,
                &format!(
                    "{} {}  {}",
                    change.kind.letter(),
                    text::reveal(&change.title()).replace('\n', "\\n"),
                    change.size()
                ),
            ));
        }
        if self.changes.len() > shown {
            lines.extend(Tone::Faint.lines(2, &format!("and {} more", self.changes.len() - shown)));
        }
        lines.extend(
            self.conditions()
                .iter()
                .flat_map(|(tone, words)| tone.lines(2, words)),
        );
        let ledger = wording::ledger(
            &Ledger {
                holds: Vec::new(),
                ..self.ledger.clone()
            },
            process::now(),
        );
        let ledger = ledger
            .into_iter()
            .filter(|line| line.indent < 4)
            .chain(wording::holds(&order.holds));
        lines.extend(ledger.map(|line| Sentence {
            indent: line.indent + 2,
            ..line
        }));
        lines
    }

    fn conditions(&self) -> Vec<(Tone, String)> {
        let order = &self.order;
        let changed = change::paths(&self.changes);
        let (manual, run): (Vec<_>, Vec<_>) = (order.plan.checks.iter())
            .filter(|check| ledger::applies(check, &changed) && !check.definition.is_about_head())
            .partition(|check| check.when == When::Manual);
        let names = |checks: &[&Check]| {
            text::list(&checks.iter().map(|check| &check.name).collect::<Vec<_>>())
        };
        let effect = if order.route == Route::Local {
            format!("{} moves", order.base)
        } else {
            "It is pushed".into()
        };
        let mut conditions = vec![match (&order.anyway, &order.route) {
            (_, Route::Pull { checked: false, .. }) => (
                Tone::Plain,
                "No check is run. The pull request shows the ledger as it is.".into(),
            ),
            _ if run.is_empty() => (
                Tone::Doubt,
                "No check will run: the landing will be labelled unchecked.".into(),
            ),
            (None, _) => (
                Tone::Plain,
                format!(
                    "{effect} only if these pass on the merged result: {}.",
                    names(&run)
                ),
            ),
            (Some(reason), _) => (
                Tone::Doubt,
                format!(
                    "{effect} even if these fail: {}. Reason: {reason}",
                    names(&run)
                ),
            ),
        }];
        if !manual.is_empty() {
            conditions.push((
                Tone::Doubt,
                format!("Not run, being manual: {}.", names(&manual)),
            ));
        }
        let fate = if order.route == Route::Local {
            "Only its own changes land"
        } else {
            "Only its own changes are pushed"
        };
        if !self.conflicts.is_empty() {
            let paths = text::list(&self.conflicts);
            conditions.push((
                Tone::Doubt,
                format!("It conflicts with {} in {paths}.", order.base),
            ));
        }
        if self.apart {
            let base = &order.base;
            conditions.push((
                Tone::Doubt,
                format!("The lane started from commits that {base} does not have. {fate}."),
            ));
        }
        if let Some(state) = self.unfinished_run {
            conditions.push((
                Tone::Doubt,
                format!(
                    "Its run has not succeeded ({}), so this may be only part of the work.",
                    state.word()
                ),
            ));
        }
        if self.unfinished {
            conditions.push((
                Tone::Doubt,
                "The agent is still at work. Its later edits stay in the lane.".into(),
            ));
        }
        if self.crashed {
            conditions.push((
                Tone::Doubt,
                "The agent did not finish, so this may be only part of the work.".into(),
            ));
        }
        if order.is_held() {
            conditions.push((
                Tone::Doubt,
                "It is held, and goes nowhere until you accept the changes below.".into(),
            ));
        } else if !order.holds.is_empty() {
            conditions.push((
                Tone::Doubt,
                "You accept the held changes below, on the record.".into(),
            ));
        }
        conditions
    }
}

#[cfg(test)]
impl Proposal {
    /// What would be proposed for a lane whose agent has finished.
    pub fn sample(view: &crate::model::status::view::LaneView) -> Self {
        let lane = view.lane();
        let ledger = view.ledger().unwrap().clone();
        let order = serde_json::json!({
            "lane": lane.id,
            "tree": ledger.tree,
            "taken": lane.opening.start,
            "base": lane.opening.base,
            "plan": lane.plan(),
            "message": lane.opening.title,
            "holds": ledger.holds,
        });
        Self {
            order: serde_json::from_value(order).unwrap(),
            name: lane.name().into(),
            tip: lane.opening.start.clone(),
            fork: lane.opening.start.clone(),
            new_since_approval: Vec::new(),
            conflicts: view.forecast.base.clone(),
            changes: view.changes().to_vec(),
            ledger,
            history_holds: Vec::new(),
            unfinished: false,
            crashed: false,
            unfinished_run: None,
            apart: false,
            rivals: Vec::new(),
        }
    }
}
