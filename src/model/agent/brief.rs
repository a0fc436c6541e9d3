//! Writes what an agent is told at its start.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::evidence::plan::Plan;

/// What an agent is told at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub text: String,
    /// Without a prompt an agent is started with no first message.
    pub prompted: bool,
}

pub const PROMPT_LIMIT: usize = 1 << 20;

pub fn check_prompt(prompt: &str) -> Result<()> {
    if prompt.len() > PROMPT_LIMIT {
        return Err(Error::refused("the prompt is over the limit of 1 MiB")
            .hint("put the text in a file in the repository, and name the file in the prompt"));
    }
    if prompt.contains('\0') {
        return Err(
            Error::refused("the prompt holds a NUL byte").hint("give text, not a binary file")
        );
    }
    Ok(())
}

/// The prompt's first line, as a commit's subject.
pub fn title(prompt: &str, fallback: &str) -> String {
    let mut lines = prompt
        .lines()
        .map(|line| line.trim_start_matches(['#', ' ']).trim());
    let first = lines.find(|line| !line.is_empty()).unwrap_or(fallback);
    text::cut(&text::line(&text::cut(first, 200)), 72)
}

/// The prompt, byte for byte, and the plan.
///
/// The heading also keeps an agent from reading a leading `-`, `/`, `!` or `@` as an option or
/// command.
pub fn compose(prompt: &str, plan: &Plan) -> Brief {
    let mut brief = format!("# Task\n\n{prompt}");
    if !brief.ends_with('\n') {
        brief.push('\n');
    }
    if !plan.criteria.is_empty() {
        brief.push_str("\n# Done when\n\n");
    }
    for criterion in &plan.criteria {
        let _ = writeln!(brief, "- {}", criterion.text);
    }
    if !plan.checks.is_empty() {
        brief.push_str(
            "\n# Checks\n\nSluice runs these on your worktree itself, uncommitted work \
             included.\n\n",
        );
    }
    for check in &plan.checks {
        let definition = &check.definition;
        if let Some(assertion) = &definition.assertion {
            let _ = writeln!(brief, "- {}: {}", check.name, assertion.describe());
            continue;
        }
        let _ = write!(
            brief,
            "- {}: `{}`",
            check.name,
            text::command(&definition.argv)
        );
        if let Some(cwd) = &definition.cwd {
            let _ = write!(brief, " in {cwd}");
        }
        if let Some(stdin) = &definition.stdin {
            let _ = write!(brief, ", given {stdin:?} on stdin,");
        }
        let _ = write!(
            brief,
            " must exit {}",
            definition.expect.describe_exit_codes()
        );
        for (stream, wanted) in [
            ("stdout", &definition.expect.stdout),
            ("stderr", &definition.expect.stderr),
        ] {
            for wanted in wanted {
                let _ = write!(brief, "; {stream} {}", wanted.describe());
            }
        }
        if let Some(shows) = &check.shows {
            let _ = write!(brief, " ({shows})");
        }
        brief.push('\n');
    }
    if !plan.protect.is_empty() {
        let _ = writeln!(
            brief,
            "\nLeave these paths unchanged: {}",
            plan.protect.0.join(", ")
        );
    }
    Brief {
        text: brief,
        prompted: !prompt.trim().is_empty(),
    }
}
