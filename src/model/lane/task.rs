//! An outcome that the operator wants. Only the operator moves its status.

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Criterion, Plan};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub title: String,
    pub prompt: String,
    pub plan: Plan,
    pub status: TaskStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    #[default]
    Todo,
    Doing,
    Done,
    Dropped,
}

impl TaskStatus {
    pub const ALL: [Self; 4] = [Self::Todo, Self::Doing, Self::Done, Self::Dropped];

    pub fn word(self) -> &'static str {
        match self {
            Self::Todo => "todo",
            Self::Doing => "doing",
            Self::Done => "done",
            Self::Dropped => "dropped",
        }
    }
}

/// Reads a plan from typed lines. A line is a criterion, and a line that starts with `$` is a check
/// for the criterion above it.
pub fn plan_from_lines(lines: &[String]) -> Result<Plan> {
    let mut plan = Plan::default();
    for line in lines
        .iter()
        .map(|line| line.trim())
        .filter(|line| !line.is_empty())
    {
        let Some(command) = line.strip_prefix('$').map(str::trim) else {
            plan.criteria.push(Criterion {
                text: line.into(),
                checks: Vec::new(),
            });
            continue;
        };
        let words = shlex::split(command).filter(|words| !words.is_empty());
        let words = words.ok_or_else(|| {
            Error::refused(format!("`{line}` is not a valid command"))
                .hint("write a command after the $, and close its quotes")
        })?;
        // The operator typed it as they would at a prompt, so what needs a shell gets one.
        let needs_shell = command.contains(['|', '&', ';', '<', '>', '$', '*', '`', '~'])
            || words[0].contains(['=', '!']);
        let name = format!("{}. {}", plan.checks.len() + 1, text::cut(command, 40));
        if let Some(criterion) = plan.criteria.last_mut() {
            criterion.checks.push(name.clone());
        }
        plan.checks.push(Check::new(
            name,
            if needs_shell {
                vec!["sh".into(), "-c".into(), command.into()]
            } else {
                words
            },
        ));
    }
    Ok(plan)
}
