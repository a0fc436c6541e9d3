//! A ledger in prose: for the agent that has to fix it, and for a colleague.

use std::fmt::Write;

use super::wording;
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::receipt::Receipt;

const LAST: usize = 15;
const MOST: usize = 60;

pub fn last_lines(lines: &[String]) -> String {
    lines[lines.len().saturating_sub(12)..].join("\n")
}

/// The lines around the first signs of trouble, and the last ones.
pub fn telling_part(lines: &[String]) -> String {
    let troubled = |line: &str| {
        ["error", "fail", "panic", "assert", "expected", "traceback"]
            .iter()
            .any(|sign| line.to_lowercase().contains(sign))
    };
    let tail = lines.len().saturating_sub(LAST);
    let signs = (0..tail).filter(|at| troubled(&lines[*at]) && !lines[*at].ends_with(" ok"));
    let mut chosen: Vec<_> = signs
        .flat_map(|at| at.saturating_sub(1)..(at + 5).min(tail))
        .take(MOST * 6)
        .collect();
    chosen.sort_unstable();
    chosen.dedup();
    chosen.truncate(MOST - LAST);
    let (mut part, mut next) = (String::new(), 0);
    for at in chosen.into_iter().chain(tail..lines.len()) {
        let _ = writeln!(part, "{}{}", if at > next { "…\n" } else { "" }, lines[at]);
        next = at + 1;
    }
    part
}

fn details(check: &CheckReading) -> String {
    let ended = check
        .receipt
        .as_ref()
        .filter(|receipt| receipt.end.is_some());
    ended.map_or_else(
        || check.reason.clone().unwrap_or_default(),
        |receipt| of_run(receipt, check.reason.as_deref()),
    )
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
    text.extend(reason.map(|reason| format!("Result: {reason}\n")));
    let outputs = receipt
        .end
        .iter()
        .flat_map(|end| &end.output)
        .filter(|output| !output.telling.is_empty());
    outputs.fold(text + &failing(receipt), |text, output| {
        format!("{text}Output:\n{}", output.telling)
    })
}

/// The message that hands an agent these failures.
pub fn for_agent(heading: &str, checks: &[&CheckReading], ledger: &Ledger) -> String {
    checks
        .iter()
        .fold(format!("{heading}\n"), |mut message, check| {
            let _ = writeln!(message, "\n## {} ({})", check.name, check.reading.word());
            let criteria = ledger
                .criteria
                .iter()
                .filter(|criterion| criterion.checks.contains(&check.name));
            message.extend(criteria.map(|criterion| format!("Criterion: {}\n", criterion.text)));
            message + &details(check)
        })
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
    let plain = |words: &str| {
        text::line(&secrets.mask(words))
            .chars()
            .fold(String::new(), |mut safe, c| {
                safe.extend(
                    "\\|<>[]*_`@#"
                        .contains(c)
                        .then_some('\\')
                        .into_iter()
                        .chain([c]),
                );
                safe
            })
    };
    let tree = ledger
        .tree
        .as_ref()
        .map_or("code that cannot be read".into(), |tree| {
            format!("the tree `{}`", tree.short())
        });
    let mut page = format!(
        "## {}\n\nSluice's ledger for {tree}: **{}**.\n",
        plain(title),
        ledger.worst().word()
    );
    if !ledger.criteria.is_empty() {
        page += "\n| Criterion | Reading |\n|---|---|\n";
    }
    for criterion in &ledger.criteria {
        let _ = writeln!(
            page,
            "| {} | {} |",
            plain(&criterion.text),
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
            plain(&check.name),
            check.reading.word(),
            plain(&wording::findings(check).join("; "))
        );
    }
    page.extend(
        ledger
            .holds
            .iter()
            .map(|hold| format!("\n**Held:** {}\n", plain(&hold.text))),
    );
    page.extend(
        ledger
            .accepted
            .iter()
            .map(|text| format!("\n**Accepted by the operator:** {}\n", plain(text))),
    );
    page.extend(
        ledger
            .notices
            .iter()
            .map(|notice| format!("\n**Notice:** {}\n", plain(&notice.text))),
    );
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
            plain(&check.name),
            block(&details(check))
        );
    }
    page.extend(claim.map(|claim| {
        format!(
            "\nThe agent's claim, which is not evidence:\n\n{}",
            block(claim)
        )
    }));
    page
}
