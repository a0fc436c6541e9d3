//! Describes what a ritual will open.

use super::tone::{Sentence, Tone};
use crate::model::base::text;
use crate::model::workflow::ritual::{IsolationChoice, PaneRecipe, Ritual};

impl PaneRecipe {
    fn describe(&self, indent: usize, place: &str) -> Vec<Sentence> {
        let role = self
            .role
            .as_ref()
            .map_or("the usual agent".into(), |role| format!("the {role} agent"));
        let what = self
            .command
            .as_ref()
            .map(|command| format!("$ {command}"))
            .or(self.agent.clone())
            .unwrap_or(role);
        let name = self
            .name
            .as_ref()
            .map(|name| format!("{name}: "))
            .unwrap_or_default();
        let mut lines = Tone::Plain.lines(indent, &text::reveal(&format!("{name}{what}{place}")));
        if let Some(prompt) = &self.prompt {
            lines.extend(Tone::Faint.lines(indent + 2, &text::cut(&text::line(prompt), 200)));
        }
        lines
    }
}

impl Ritual {
    pub fn describe(&self) -> Vec<Sentence> {
        let mut lines = Vec::new();
        for lane in &self.lanes {
            let place = match lane.isolation {
                IsolationChoice::Worktree => "in a worktree of its own",
                IsolationChoice::Shared => "in the worktree above",
                IsolationChoice::None => "in your checkout",
            };
            let copies = if lane.more_copies > 0 {
                format!(", {} times", lane.more_copies + 1)
            } else {
                String::new()
            };
            let project = lane
                .project
                .as_ref()
                .map(|project| format!(", in the project {project}"))
                .unwrap_or_default();
            let sandbox = lane
                .sandbox
                .map(|kind| format!(", {}", kind.word()))
                .unwrap_or_default();
            let setting = format!(", {place}{sandbox}{copies}{project}");
            lines.extend(lane.first.describe(0, &setting));
            for pane in &lane.panes {
                lines.extend(pane.describe(2, ", beside it"));
            }
            for check in &lane.plan.checks {
                lines.extend(Tone::Faint.lines(2, &text::reveal(&check.in_full())));
            }
        }
        if let Some((name, _)) = &self.workflow {
            lines.extend(Tone::Plain.lines(0, &format!("A run of the workflow {name}")));
        }
        lines
    }
}
