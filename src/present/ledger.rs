//! A ledger in prose: for the agent that has to fix it, and for a colleague.

use std::fmt::Write;

use super::wording;
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::receipt::Receipt;

const TAIL_LINES: usize = 15;
const MAX_LINES: usize = 60;

pub fn last_lines(lines: &[String]) -> String {
    lines[lines.len().saturating_sub(12)..].join("\n")
}

/// The part of a log that best explains a failure: the lines around the first errors, and the last
/// lines.
pub fn failure_excerpt(lines: &[String]) -> String {
    let looks_like_an_error = |line: &str| {
        ["error", "fail", "panic", "assert", "expected", "traceback"]
            .iter()
            .any(|sign| line.to_lowercase().contains(sign))
    };
    let tail = lines.len().saturating_sub(TAIL_LINES);
    let signs =
        (0..tail).filter(|at| looks_like_an_error(&lines[*at]) && !lines[*at].ends_with(" ok"));
    let mut chosen: Vec<_> = signs
        .flat_map(|at| at.saturating_sub(1)..(at + 5).min(tail))
        .take(MAX_LINES * 6)
        .collect();
    chosen.sort_unstable();
    chosen.dedup();
    chosen.truncate(MAX_LINES - TAIL_LINES);
    let mut part = String::new();
    let mut next = 0;
    for at in chosen.into_iter().chain(tail..lines.len()) {
        if at > next {
            part += "…\n";
        }
        let _ = writeln!(part, "{}", lines[at]);
        next = at + 1;
    }
    part
}

fn details(check: &CheckReading) -> String {
    match &check.receipt {
        Some(receipt) if receipt.end.is_some() => of_run(receipt, check.reason.as_deref()),
        _ => check.reason.clone().unwrap_or_default(),
    }
}

pub fn failing(receipt: &Receipt) -> String {
    let names = receipt
        .end
        .iter()
        .flat_map(|end| &end.report)
        .flat_map(|report| &report.failures);
    names
        .take(20)
        .map(|name| format!("Failing: {name}\n"))
        .collect()
}

pub fn of_run(receipt: &Receipt, reason: Option<&str>) -> String {
    let mut text = format!("Check: {}\n", receipt.definition.describe());
    if let Some(reason) = reason {
        let _ = writeln!(text, "Result: {reason}");
    }
    text += &failing(receipt);
    if let Some(end) = &receipt.end
        && let Some(output) = &end.output
        && !output.telling.is_empty()
    {
        let _ = write!(text, "Output:\n{}", output.telling);
    }
    text
}

/// The message that hands an agent these failures.
pub fn for_agent(heading: &str, checks: &[&CheckReading], ledger: &Ledger) -> String {
    let mut message = format!("{heading}\n");
    for check in checks {
        let _ = writeln!(message, "\n## {} ({})", check.name, check.reading.word());
        for criterion in &ledger.criteria {
            if criterion.checks.contains(&check.name) {
                let _ = writeln!(message, "Criterion: {}", criterion.text);
            }
        }
        message += &details(check);
    }
    message
}

/// The message that tells an agent why its work is held.
pub fn of_holds(holds: &[Hold]) -> String {
    let mut message = String::from(
        "Sluice holds your work for the reasons below. Fix the cause, and leave the existing \
         tests and checks as they are.\n",
    );
    for hold in holds {
        let _ = writeln!(message, "\n## {}\n{}", hold.text, hold.lines.join("\n"));
    }
    message
}

pub fn markdown(title: &str, ledger: &Ledger, claim: Option<&str>, secrets: &Secrets) -> String {
    let escape = |words: &str| {
        let mut escaped = String::new();
        for c in text::line(&secrets.mask(words)).chars() {
            if "\\|<>[]*_`@#".contains(c) {
                escaped.push('\\');
            }
            escaped.push(c);
        }
        escaped
    };
    let tree = ledger
        .tree
        .as_ref()
        .map_or("code that cannot be read".into(), |tree| {
            format!("the tree `{}`", tree.short())
        });
    let mut page = format!(
        "## {}\n\nSluice's ledger for {tree}: **{}**.\n",
        escape(title),
        ledger.worst().word()
    );
    if !ledger.criteria.is_empty() {
        page += "\n| Criterion | Reading |\n|---|---|\n";
    }
    for criterion in &ledger.criteria {
        let _ = writeln!(
            page,
            "| {} | {} |",
            escape(&criterion.text),
            criterion.word()
        );
    }
    if !ledger.checks.is_empty() {
        page += "\n| Check | Reading | |\n|---|---|---|\n";
    }
    for check in &ledger.checks {
        let _ = writeln!(
            page,
            "| {} | {} | {} |",
            escape(&check.name),
            check.reading.word(),
            escape(&wording::findings(check).join("; "))
        );
    }
    for hold in &ledger.holds {
        let _ = writeln!(page, "\n**Held:** {}", escape(&hold.text));
    }
    for text in &ledger.accepted {
        let _ = writeln!(page, "\n**Accepted by the operator:** {}", escape(text));
    }
    for notice in &ledger.notices {
        let _ = writeln!(page, "\n**Notice:** {}", escape(&notice.text));
    }
    // An indented block cannot be closed early by what is in it.
    let block = |words: &str| {
        text::clean(&secrets.mask(words))
            .lines()
            .map(|line| format!("    {line}\n"))
            .collect::<String>()
    };
    for check in ledger
        .checks
        .iter()
        .filter(|check| check.reading <= Reading::Unavailable)
    {
        let _ = write!(
            page,
            "\n### {}\n\n{}",
            escape(&check.name),
            block(&details(check))
        );
    }
    if let Some(claim) = claim {
        page += "\nThe agent's claim, which is not evidence:\n\n";
        page += &block(claim);
    }
    page
}
