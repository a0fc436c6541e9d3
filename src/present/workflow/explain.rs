//! A run in words: why each node is or is not running, and what each event was.

use std::collections::BTreeSet;

use crate::model::agent::control::BlockerKind;
use crate::model::base::ids::ReceiptId;
use crate::model::base::text;
use crate::model::workflow::auto_revision::{AutoRevision, REVISION};
use crate::model::workflow::event::{Blocker, Ending, RunEvent, RunState};
use crate::model::workflow::loops::LoopPhase;
use crate::model::workflow::run::{NodeState, Run};
use crate::model::workflow::{Disclosure, Kind, Workflow};
use crate::present::tone::{Sentence, Tone};

impl NodeState {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Skipped => "skipped",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Blocker {
    fn describe(&self) -> String {
        let cause = match self.kind {
            BlockerKind::Repository => "missing work in the repository",
            BlockerKind::External => "something outside the repository",
            BlockerKind::Safeguard => "a safeguard",
            BlockerKind::Question => "a question for you",
        };
        format!("blocked by {cause}: {}", self.reason)
    }
}

impl Ending {
    pub fn describe(&self) -> String {
        match self {
            Self::Made { commit, verified } => {
                format!(
                    "made {}{}",
                    commit.short(),
                    if *verified { "" } else { ", unverified" }
                )
            }
            Self::Unmet { why } => {
                format!("was rejected: {}", why.lines().next().unwrap_or_default())
            }
            Self::Checked(checked) if !checked.tampered.is_empty() => {
                format!(
                    "is invalid, since {} changed",
                    text::list(&checked.tampered)
                )
            }
            Self::Checked(checked) => if checked.passed { "passed" } else { "failed" }.into(),
            Self::Inconclusive { why, .. } => format!("was inconclusive: {why}"),
            Self::Conflict { paths } => {
                format!("has inputs that conflict in {}", text::list(paths))
            }
            Self::Joined { .. } => "had its inputs merged by an agent".into(),
            Self::Answered { answer } => format!("was answered: {}", text::cut(answer, 200)),
            Self::Expired => "had no answer by its deadline".into(),
            Self::Interrupted => "was interrupted".into(),
            Self::Stuck { why } => format!("cannot go on: {why}"),
            Self::Dropped => "was stopped".into(),
            Self::Blocked(blocker) => format!("is {}", blocker.describe()),
        }
    }
}

impl RunEvent {
    pub fn describe(&self) -> String {
        match self {
            Self::Created { workflow, base, .. } => {
                format!(
                    "created with {} on {}",
                    text::count(workflow.nodes.len(), "node"),
                    base.short()
                )
            }
            Self::Started { node } => format!("{node} started"),
            Self::Told { node, .. } if node == REVISION => {
                "the agent that writes the revision was given its turn".into()
            }
            Self::Declared { node, .. } => format!("the agent of {node} declared it blocked"),
            Self::Told { node, .. } => format!("the agent of {node} was given its turn"),
            Self::Waiting { node, waiting, .. } => {
                format!(
                    "the agent of {node} {}",
                    if *waiting { "needs you" } else { "goes on" }
                )
            }
            Self::Finished { node, ending, .. } => format!("{node} {}", ending.describe()),
            Self::Routed {
                node,
                holds: Ok(holds),
            } => {
                format!(
                    "{node} took its `{}` route",
                    if *holds { "then" } else { "else" }
                )
            }
            Self::Routed {
                node,
                holds: Err(why),
            } => format!("the condition of {node} could not be evaluated: {why}"),
            Self::Handed { node } => format!("the conflict at {node} was handed to an agent"),
            Self::Iterating { id } => format!("the loop {id} began an iteration"),
            Self::Evaluated {
                id,
                evaluation,
                stop,
                why,
            } => {
                let seen = evaluation.map(|seen| match seen.metric {
                    _ if !seen.valid => " had an invalid evaluation, and".into(),
                    Some(metric) => {
                        format!(
                            " measured {metric}{}, and",
                            if seen.improved { ", its best" } else { "" }
                        )
                    }
                    None => String::new(),
                });
                let ending =
                    stop.map_or("goes on".into(), |stop| format!("stopped: {}", stop.word()));
                format!(
                    "the loop {id}{} {ending}{}",
                    seen.unwrap_or_default(),
                    why.as_ref()
                        .map(|why| format!(", as {why}"))
                        .unwrap_or_default()
                )
            }
            Self::Paused => "paused".into(),
            Self::Resumed => "resumed".into(),
            Self::Raised { .. } => "the budget was changed".into(),
            Self::Revised { by_agent, .. } => {
                format!(
                    "revised{}",
                    if *by_agent {
                        ", as an agent proposed"
                    } else {
                        ""
                    }
                )
            }
            Self::RevisionAsked { blocked } => format!(
                "an automatic revision was asked for, to unblock {}",
                text::list(blocked)
            ),
            Self::RevisionApplied { .. } => "revised automatically".into(),
            Self::RevisionFailed { why, .. } => {
                format!("the automatic revision was not applied: {why}")
            }
            Self::Halted { state } => format!(
                "the run {}{}",
                if state.has_ended() && *state != RunState::Cancelled {
                    ""
                } else {
                    "is "
                },
                state.word()
            ),
        }
    }
}

impl Workflow {
    /// What the operator is shown before the workflow runs.
    pub fn describe(&self) -> Vec<Sentence> {
        let shown = |tone: Tone, indent, words: &str| tone.lines(indent, &text::reveal(words));
        let mut lines = shown(Tone::Strong, 0, &self.objective);
        for node in &self.nodes {
            let what = match &node.kind {
                Kind::Task(task) => {
                    let verified = if task.verify.is_empty() {
                        "unverified".into()
                    } else {
                        format!("verified by {}", task.verify.join(", "))
                    };
                    format!(
                        "{}, {verified}: {}",
                        task.agent.as_deref().unwrap_or("the usual agent"),
                        task.prompt
                    )
                }
                Kind::Gate(gate) => {
                    let list = |nodes: &[String]| {
                        if nodes.is_empty() {
                            "nothing".into()
                        } else {
                            nodes.join(", ")
                        }
                    };
                    format!(
                        "if {} then {}, else {}",
                        gate.when,
                        list(&gate.then),
                        list(&gate.otherwise)
                    )
                }
                Kind::Ask(question) => format!("asks: {}", question.text),
                Kind::Check(_) | Kind::Result => continue,
            };
            lines.extend(shown(Tone::Plain, 2, &format!("{}: {what}", node.id)));
        }
        for each in &self.loops {
            let until = each
                .until
                .as_ref()
                .map_or("its evaluator passes".into(), ToString::to_string);
            lines.extend(shown(
                Tone::Plain,
                2,
                &format!(
                    "{}: repeats {} until {until}, at most {} times",
                    each.id,
                    each.nodes.join(", "),
                    each.max_iterations
                ),
            ));
        }
        let commands = self.commands();
        lines.extend(Tone::Plain.lines(
            0,
            if commands.is_empty() {
                "It has no checks, so nothing in it is verified."
            } else {
                "Sluice would run these as you:"
            },
        ));
        lines.extend(
            commands
                .iter()
                .flat_map(|command| shown(Tone::Strong, 2, command)),
        );
        lines
    }
}

impl Run {
    /// Whether the node is the evaluator of a loop that ended without any valid evaluation.
    fn was_never_valid(&self, at: usize) -> bool {
        let round = self.graph.evaluated_by(at).map(|each| &self.rounds[each]);
        round.is_some_and(|round| round.stop().is_some() && round.offer().is_none())
    }

    /// The mark and its tone. A check that failed is never drawn as a pass, even where the run goes
    /// on.
    pub fn look(&self, at: usize) -> (char, Tone) {
        let slot = &self.slots[at];
        match slot.state {
            NodeState::Succeeded
                if self.was_never_valid(at)
                    || slot.checked.as_ref().is_some_and(|checked| !checked.passed) =>
            {
                ('✗', Tone::Doubt)
            }
            NodeState::Succeeded
                if matches!(
                    slot.ending,
                    Some(Ending::Made {
                        verified: false,
                        ..
                    })
                ) =>
            {
                ('◆', Tone::Plain)
            }
            NodeState::Succeeded => ('✓', Tone::Good),
            NodeState::Pending => ('·', Tone::Faint),
            NodeState::Ready => ('○', Tone::Active),
            NodeState::Running => ('●', Tone::Active),
            NodeState::Waiting => ('!', Tone::Doubt),
            NodeState::Failed => ('✗', Tone::Bad),
            NodeState::Blocked => ('?', Tone::Doubt),
            NodeState::Skipped => ('-', Tone::Faint),
            NodeState::Cancelled => ('×', Tone::Faint),
        }
    }

    /// The node's state in a word or two.
    pub fn label(&self, at: usize) -> &'static str {
        let slot = &self.slots[at];
        match (slot.state, &slot.checked, &slot.route) {
            (NodeState::Succeeded, ..) if self.was_never_valid(at) => "invalid",
            (NodeState::Succeeded, Some(checked), _) if !checked.tampered.is_empty() => "invalid",
            (NodeState::Succeeded, Some(checked), _) => {
                if checked.passed {
                    "passed"
                } else {
                    "failed"
                }
            }
            (NodeState::Succeeded, _, Some(Ok(route))) => {
                if *route {
                    "yes"
                } else {
                    "no"
                }
            }
            (NodeState::Succeeded, ..)
                if matches!(
                    slot.ending,
                    Some(Ending::Made {
                        verified: false,
                        ..
                    })
                ) =>
            {
                "unverified"
            }
            (state, ..) => state.word(),
        }
    }

    /// One sentence on why the node is or is not running.
    pub fn why(&self, at: usize) -> String {
        let graph = &self.graph;
        let slot = &self.slots[at];
        let name = |at: usize| graph.node(at).id.clone();
        let ended = slot.ending.as_ref().map(Ending::describe);
        let unmet = || {
            let awaited = |need: &usize| {
                graph.loop_between(*need, at).map_or_else(
                    || name(*need),
                    |each| format!("the loop {}", graph.workflow.loops[each].id),
                )
            };
            Vec::from_iter(
                graph.needs[at]
                    .iter()
                    .filter(|need| !self.is_met(**need, at))
                    .map(awaited)
                    .collect::<BTreeSet<_>>(),
            )
        };
        let round = graph.evaluated_by(at).map(|each| &self.rounds[each]);
        match (slot.state, &graph.node(at).kind) {
            (NodeState::Pending, Kind::Result) => {
                "The result is made once all other nodes are done.".into()
            }
            (NodeState::Pending, _) if !unmet().is_empty() => {
                format!("It waits for {}.", text::list(&unmet()))
            }
            (NodeState::Pending | NodeState::Ready, _)
                if self.state != RunState::Running && self.state != RunState::OutOfBudget =>
            {
                format!(
                    "It could start, but the run {}.",
                    if self.proposed {
                        "has not been approved".into()
                    } else {
                        format!("is {}", self.state.word())
                    }
                )
            }
            (NodeState::Ready, _) if self.takes_a_turn(at) && !self.can_afford_a_turn() => {
                format!(
                    "It could start, but the budget is spent: {}.",
                    self.spending()
                )
            }
            (NodeState::Pending | NodeState::Ready, _) => {
                format!(
                    "It starts when fewer than {} nodes are at work.",
                    self.budget.parallel
                )
            }
            (NodeState::Running, _) if slot.resolving => "An agent is merging its inputs.".into(),
            (NodeState::Running, Kind::Task(task)) => format!(
                "Its agent is on attempt {} of {}, or that is being verified.",
                slot.tries + 1,
                task.attempts
            ),
            (NodeState::Running, _) => "It is running.".into(),
            (NodeState::Waiting, Kind::Ask(question)) => {
                format!("It waits for your answer to: {}", question.text)
            }
            (NodeState::Waiting, _) => "Its agent needs you.".into(),
            (NodeState::Skipped, _)
                if graph.loop_of[at]
                    .is_some_and(|each| self.rounds[each].phase == LoopPhase::Skipped)
                    && graph.entered_by(at).is_none() =>
            {
                "Its loop was skipped.".into()
            }
            (NodeState::Skipped, _) => self
                .routed_away(at)
                .map_or("Every node that it needs was skipped.".into(), |gate| {
                    format!("The gate {} took the other route.", name(gate))
                }),
            (NodeState::Cancelled, _) => {
                "The run or the loop ended before this node finished.".into()
            }
            (NodeState::Blocked, _) if ended.is_none() => {
                format!(
                    "It waits for {}, where a loop has stopped short.",
                    text::list(&unmet())
                )
            }
            (NodeState::Failed, _) if round.is_some_and(|round| round.stop().is_some()) => {
                let why = round
                    .and_then(|round| round.why.as_ref())
                    .map(|why| format!(", as {why}"))
                    .unwrap_or_default();
                format!(
                    "Its loop stopped short: {}{why}.",
                    round
                        .and_then(|round| round.stop())
                        .map_or("", |stop| stop.word())
                )
            }
            (NodeState::Succeeded, _) if self.was_never_valid(at) => {
                "No evaluation counted, so its loop passes on the code that it began with.".into()
            }
            (_, Kind::Gate(gate)) => match &slot.route {
                Some(Err(why)) => format!("The gate's condition could not be evaluated: {why}."),
                route => format!(
                    "{} {}.",
                    gate.when,
                    if *route == Some(Ok(true)) {
                        "was true"
                    } else {
                        "was false"
                    }
                ),
            },
            _ => format!("It {}.", ended.unwrap_or_default().trim_end_matches('.')),
        }
    }

    /// Such as "turns 3/20 · tokens 1200/2000000".
    pub fn spending(&self) -> String {
        let of = |most: Option<u32>| most.map(|most| format!("/{most}")).unwrap_or_default();
        let tokens = match (self.tokens, self.tokens_unknown) {
            (0, true) => "unknown".into(),
            (tokens, true) => format!("{tokens}+unknown"),
            (tokens, false) => tokens.to_string(),
        };
        format!(
            "turns {}{} · tokens {tokens}{}",
            self.turns,
            of(self.budget.turns),
            of(self.budget.tokens)
        )
    }

    /// Why the run is in its state. The list is empty if that needs no explanation.
    pub fn reasons(&self) -> Vec<String> {
        let obstacles = self
            .obstacles()
            .filter(|at| self.state != RunState::Cancelled || *at == self.graph.result());
        let mut reasons = Vec::new();
        if self.state == RunState::OutOfBudget {
            reasons.push(format!("The budget is spent: {}.", self.spending()));
        }
        for at in obstacles {
            reasons.push(format!("{}: {}", self.graph.node(at).id, self.why(at)));
        }
        if self.added().is_none() && !reasons.is_empty() {
            reasons.extend(self.revision_sentence());
        }
        reasons
    }

    /// All that is known of a node. With `for_agent`, a check whose `feedback` is `aggregate` shows
    /// only whether it passed.
    pub fn details(&self, at: usize, for_agent: bool) -> Vec<Sentence> {
        let node = self.graph.node(at);
        let slot = &self.slots[at];
        let (mark, tone) = self.look(at);
        let mut lines = vec![Sentence::new(
            0,
            [
                tone.say(format!("{mark} {}  ", self.label(at))),
                Tone::Plain.say(self.why(at)),
            ],
        )];
        let mut add_line =
            |tone: Tone, words: &str| lines.extend(tone.lines(2, &text::reveal(words)));
        let needs: Vec<_> = self.graph.needs[at]
            .iter()
            .map(|need| self.graph.node(*need).id.as_str())
            .collect();
        if !needs.is_empty() {
            add_line(Tone::Faint, &format!("needs {}", text::list(&needs)));
        }
        let is_about_it = |revision: &AutoRevision| revision.blocked.contains(&node.id);
        if (self.was_added(at) || self.revision.as_ref().is_some_and(is_about_it))
            && let Some(sentence) = self.revision_sentence()
        {
            add_line(Tone::Doubt, &sentence);
        }
        match &node.kind {
            Kind::Task(task) => {
                add_line(Tone::Plain, &task.prompt);
                for check in self.graph.workflow.verifying(task) {
                    add_line(Tone::Faint, &check.in_full());
                }
                if let Some(Ending::Unmet { why }) = &slot.ending {
                    add_line(Tone::Faint, why);
                }
            }
            Kind::Check(check) if for_agent && check.feedback == Disclosure::Aggregate => {}
            Kind::Check(check) => {
                add_line(Tone::Plain, &check.check.in_full());
                if let Some(checked) = &slot.checked {
                    for (name, value) in &checked.facts {
                        add_line(Tone::Plain, &format!("{}.{name} = {value}", node.id));
                    }
                    add_line(Tone::Faint, &checked.feedback);
                }
            }
            Kind::Gate(gate) => add_line(
                Tone::Plain,
                &format!(
                    "if {}\nthen {}\nelse {}",
                    gate.when,
                    gate.then.join(", "),
                    gate.otherwise.join(", ")
                ),
            ),
            Kind::Ask(question) => add_line(
                Tone::Plain,
                &format!("{}\n{}", question.text, question.options.join(" / ")),
            ),
            Kind::Result => {}
        }
        lines
    }

    /// The receipt of the node's last check, by which its log is found.
    pub fn receipt(&self, at: usize) -> Option<ReceiptId> {
        match self.slots[at].ending.as_ref()? {
            Ending::Checked(checked) => checked.receipt,
            Ending::Inconclusive { receipt, .. } => *receipt,
            _ => None,
        }
    }
}
