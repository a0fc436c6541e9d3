//! What a task's agent is told at each turn.

use std::collections::HashSet;

use super::event::{Checked, Ending};
use super::run::Run;
use super::{Disclosure, Kind, TaskNode};
use crate::model::base::text;
use crate::model::evidence::report::Scalar;

const HOW_TO_DECLARE: &str = "If the task cannot be done as things stand, do not work around that. \
     Call Sluice's tool `declare_blocked`, or run `sluice flow block --kind KIND \"REASON\"`, and \
     end your turn. The kind is `repository` if other work on the code must come first, `external` \
     if you lack something outside the repository, `safeguard` if a rule or a permission forbids \
     the task, or `question` if a person must decide.\n";

impl Run {
    /// The first message of a new conversation: the task, its context and the results so far.
    pub fn briefing(&self, at: usize, task: &TaskNode) -> String {
        let mut text = format!(
            "{}\n\n# Context\n\nThis is one step of a workflow whose objective is: {}\n",
            task.prompt, self.graph.workflow.objective
        );
        text += "Other steps do the rest. Your files are taken as they are when your turn ends, so \
             there is no need to commit.\n";
        if !task.paths.is_empty() {
            text += &format!("Change nothing outside {}.\n", task.paths.0.join(", "));
        }
        text += HOW_TO_DECLARE;
        text += &self.upstream_results(at);
        if let Some(why) = self.setback(at) {
            text += &format!("\n# The last attempt\n\n{why}\n");
        }
        text
    }

    /// The message for a conversation that has already been given the task.
    pub fn follow_up(&self, at: usize, task: &TaskNode) -> String {
        let again = |opening: &str| {
            format!(
                "{opening}\n{}\n# Your task, again\n\n{}",
                self.upstream_results(at),
                task.prompt
            )
        };
        match (&self.slots[at].ending, self.setback(at)) {
            (Some(Ending::Unmet { why }), _) => why.clone(),
            (_, Some(setback)) => again(&setback),
            (_, None) if self.was_unblocked(at) => again(
                "Other work has been done to unblock your task. Your files have been replaced with \
                 the workflow's present code, which has that work and none of your unfinished \
                 edits.",
            ),
            (_, None) => {
                again("The workflow has come back to you, and your files are its present code.")
            }
        }
    }

    /// Why this turn is another try at the same thing, if it is.
    pub fn setback(&self, at: usize) -> Option<String> {
        match self.slots[at].ending.as_ref()? {
            Ending::Unmet { why } => Some(why.clone()),
            Ending::Interrupted | Ending::Stuck { .. } if self.slots[at].has_begun => {
                Some("Your last turn was cut short. Please continue the task.".into())
            }
            Ending::Blocked(blocker) => Some(format!(
                "The task was declared blocked: {}\nThe operator has resumed the run, so please \
                 try again.",
                blocker.reason
            )),
            _ => None,
        }
    }

    /// Whether the automatic revision was for this node. A loop's later iterations come back to it
    /// for other reasons.
    fn was_unblocked(&self, at: usize) -> bool {
        let id = &self.graph.node(at).id;
        self.added().is_some()
            && self.graph.loop_of[at].is_none()
            && (self.revision.iter()).any(|revision| revision.blocked.contains(id))
    }

    fn upstream_results(&self, at: usize) -> String {
        let mut text = String::new();
        // Walks back through gates and questions, as far as the nearest tasks and checks.
        let mut open = self.graph.needs[at].clone();
        let mut seen = HashSet::new();
        while let Some(need) = open.pop() {
            let node = self.graph.node(need);
            let slot = &self.slots[need];
            match (&node.kind, &slot.answer, &slot.checked) {
                _ if !seen.insert(need) => continue,
                (Kind::Ask(question), Some(Scalar::Text(answer)), _) => {
                    text += &format!(
                        "\n# The operator was asked\n\n{}\nThe answer: {answer}\n",
                        question.text
                    )
                }
                (Kind::Check(_), _, Some(checked)) => {
                    text += &format!(
                        "\n# The check {}\n\n{}",
                        node.id,
                        self.disclose(need, checked)
                    )
                }
                _ => {}
            }
            if matches!(node.kind, Kind::Gate(_) | Kind::Ask(_)) {
                open.extend(&self.graph.needs[need]);
            }
        }
        if let Some(each) = self.graph.loop_of[at] {
            text += &self.loop_progress(each);
        }
        text
    }

    fn loop_progress(&self, each: usize) -> String {
        let rules = &self.graph.workflow.loops[each];
        let round = &self.rounds[each];
        let evaluator = self.graph.members[each].last().copied().unwrap_or_default();
        let until = rules
            .until
            .as_ref()
            .map(|until| format!(" and {until}"))
            .unwrap_or_default();
        let mut text = format!(
            "\n# Iteration {} of at most {}\n\nIt is done when {} passes{until}.\n",
            round.iterations,
            rules.max_iterations,
            self.graph.node(evaluator).id
        );
        if let Kind::Check(node) = &self.graph.node(evaluator).kind {
            if node.feedback == Disclosure::Full {
                text += &format!("That is `{}`.\n", node.check.definition.describe());
            }
            if !node.protect.is_empty() {
                let paths = node.protect.0.join(", ");
                text += &format!("A change to {paths} makes the evaluation invalid.\n");
            }
        }
        if let Some((aim, (best, _))) = rules.progress.as_ref().zip(round.best.as_ref()) {
            text += &format!(
                "The best {} so far is {}, from iteration {}.\n",
                aim.metric,
                best.metric.unwrap_or_default(),
                best.iteration
            );
        }
        if let Some(latest) = &round.latest {
            let evaluation = round.evaluations.last();
            text += if evaluation.is_some_and(|last| !last.valid) {
                "\nThe latest evaluation was invalid. "
            } else {
                "\nThe latest evaluation: "
            };
            if let Some(metric) = evaluation.and_then(|last| last.metric) {
                text += &format!("the metric was {metric}. ");
            }
            text += &self.disclose(evaluator, latest);
        }
        text
    }

    fn disclose(&self, at: usize, checked: &Checked) -> String {
        if !checked.tampered.is_empty() {
            return format!(
                "Protected files were changed: {}. Put them back.\n",
                text::list(&checked.tampered)
            );
        }
        let mut text = format!("It {}.\n", if checked.passed { "passed" } else { "failed" });
        if matches!(&self.graph.node(at).kind, Kind::Check(node)
            if node.feedback != Disclosure::Aggregate)
        {
            text.extend(
                checked
                    .facts
                    .iter()
                    .take(40)
                    .map(|(name, value)| format!("{name} = {value}\n")),
            );
            text += &checked.feedback;
        }
        text
    }
}
