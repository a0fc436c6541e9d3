//! A run's automatic revision in words: what its agent is asked, and what came of it.

use crate::model::base::text;
use crate::model::evidence::plan::Check;
use crate::model::workflow::Kind;
use crate::model::workflow::additions::MAX_ADDED_TASKS;
use crate::model::workflow::auto_revision::{Added, Stage};
use crate::model::workflow::run::Run;

const INSTRUCTIONS: &str = include_str!("../../../assets/revision.md");
const MAX_BLOCKED_PROMPT_COLUMNS: usize = 8_000;
const MAX_OTHER_PROMPT_COLUMNS: usize = 300;

impl Added {
    /// Such as "added the task schema, and made build need schema".
    fn describe(&self) -> String {
        let edges = self.edges.iter();
        let edges: Vec<_> = edges
            .filter(|edge| !self.tasks.contains(&edge.to))
            .map(|edge| format!("{} need {}", edge.to, edge.from))
            .collect();
        let made = format!("made {}", edges.join(", "));
        match self.tasks.as_slice() {
            [] => made,
            [task] => format!("added the task {task}, and {made}"),
            tasks => format!("added the tasks {}, and {made}", tasks.join(", ")),
        }
    }
}

impl Run {
    /// One sentence on the automatic revision, if the run has asked for it.
    pub fn revision_sentence(&self) -> Option<String> {
        let revision = self.revision.as_ref()?;
        Some(match &revision.stage {
            Stage::Asked => format!(
                "An agent has been asked for an automatic revision, to unblock {}.",
                text::list(&revision.blocked)
            ),
            Stage::Applied(added) => format!("The automatic revision {}.", added.describe()),
            Stage::Failed(why) => format!(
                "The automatic revision was not applied: {}.",
                why.trim_end_matches('.')
            ),
        })
    }

    /// The prompt of the agent that writes the revision to `file`. It shows no check but the
    /// `usable` ones, and no check's output, since the workflow may hide those from agents.
    pub fn revision_prompt(&self, file: &str, usable: &[Check]) -> String {
        let workflow = &self.graph.workflow;
        let blocked: Vec<_> = self
            .obstacles()
            .filter(|at| *at != self.graph.result())
            .collect();
        let mut prompt = INSTRUCTIONS
            .replace("{file}", file)
            .replace("{max_tasks}", &MAX_ADDED_TASKS.to_string());
        prompt += &format!("\n# The objective\n\n{}\n", workflow.objective);
        prompt += "\n# What blocks the run\n\n";
        for &at in &blocked {
            prompt += &format!("- {}: {}\n", self.graph.node(at).id, self.why(at));
        }
        prompt += "\n# The nodes\n\n";
        for at in 0..self.graph.result() {
            prompt += &self.outline(at, blocked.contains(&at));
        }
        for rules in &workflow.loops {
            prompt += &format!("- The loop {} repeats {}", rules.id, rules.nodes.join(", "));
            if let Some(until) = &rules.until {
                prompt += &format!(", until {until}");
            }
            prompt += ".\n";
        }
        prompt += "\n# The checks that `verify` can name\n\n";
        for check in usable {
            prompt += &format!("- {}: {}\n", check.name, check.definition.describe());
        }
        if usable.is_empty() {
            prompt += "There are none.\n";
        }
        prompt
    }

    fn outline(&self, at: usize, is_blocked: bool) -> String {
        let node = self.graph.node(at);
        let needs = self.graph.needs[at].iter();
        let needs: Vec<_> = needs.map(|need| &self.graph.node(*need).id).collect();
        let mut outline = format!(
            "- {} ({}, {}): needs = {needs:?}",
            node.id,
            node.kind.word(),
            self.label(at)
        );
        if let Kind::Task(task) = &node.kind {
            if !task.paths.is_empty() {
                outline += &format!(", paths = {:?}", task.paths.0);
            }
            let columns = if is_blocked {
                MAX_BLOCKED_PROMPT_COLUMNS
            } else {
                MAX_OTHER_PROMPT_COLUMNS
            };
            let prompt = text::cut(&text::line(&task.prompt), columns);
            outline += &format!(", verify = {:?}\n  Its prompt: {prompt}", task.verify);
        }
        outline + "\n"
    }
}
