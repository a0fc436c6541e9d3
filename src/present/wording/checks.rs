//! A ledger line by line: its criteria, checks, holds and notices.

use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::receipt::Verdict;
use crate::present::tone::{Sentence, Tone};

impl Reading {
    pub fn word(self) -> &'static str {
        self.look().1
    }

    /// The symbol, the word and the tone that show this reading.
    pub fn look(self) -> (&'static str, &'static str, Tone) {
        match self {
            Self::Failed => ("✗", "failed", Tone::Bad),
            Self::Mixed => ("±", "mixed", Tone::Doubt),
            Self::Inconclusive => ("?", "inconclusive", Tone::Doubt),
            Self::Unavailable => ("?", "unavailable", Tone::Doubt),
            Self::Stale => ("~", "stale", Tone::Doubt),
            Self::NotRun => ("·", "not run", Tone::Faint),
            Self::Judgment => ("?", "yours to judge", Tone::Active),
            Self::Passed => ("✓", "passed", Tone::Good),
            Self::NotApplicable => ("-", "not applicable", Tone::Faint),
        }
    }
}

/// Each hold with its lines.
pub fn holds(holds: &[Hold]) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for hold in holds {
        lines.extend(Tone::Doubt.lines(0, &format!("! Held: {}", text::reveal(&hold.text))));
        for line in &hold.lines {
            let is_of_a_diff = line.starts_with("- ") || line.starts_with("+ ");
            let tone = if is_of_a_diff {
                Tone::of_diff_line(line)
            } else {
                Tone::Plain
            };
            lines.extend(tone.lines(4, &text::reveal(line)));
        }
    }
    lines
}

/// The criteria with their checks, then the other checks, the holds and the notices.
pub fn ledger(ledger: &Ledger, now: Timestamp) -> Vec<Sentence> {
    let mut lines = Vec::new();
    let mut listed: Vec<&str> = Vec::new();
    for (number, criterion) in (1..).zip(&ledger.criteria) {
        let (glyph, _, tone) = criterion.reading.look();
        let mut heading = vec![
            tone.say(format!("{glyph} ")),
            Tone::Strong.say(&criterion.text),
        ];
        if criterion.checks.is_empty() {
            heading.push(tone.say(format!("  {} [{number}]", criterion.word())));
        }
        lines.push(Sentence::new(0, heading));
        for reading in criterion
            .checks
            .iter()
            .filter_map(|name| ledger.check(name))
        {
            let mut described = check(reading, 2, now);
            if listed.contains(&reading.name.as_str()) {
                // An earlier criterion has shown the details.
                described.truncate(1);
            }
            lines.extend(described);
            listed.push(&reading.name);
        }
    }
    for reading in ledger
        .checks
        .iter()
        .filter(|reading| !listed.contains(&reading.name.as_str()))
    {
        lines.extend(check(reading, 0, now));
    }
    lines.extend(holds(&ledger.holds));
    if ledger.awaits_base_tests {
        let words = if ledger.runs_base_tests {
            "● Checking again"
        } else {
            "· Not yet checked"
        };
        lines.extend(Tone::Active.lines(0, &format!("{words} with the base's tests")));
    }
    for text in &ledger.accepted {
        lines.extend(Tone::Faint.lines(0, &format!("✓ Accepted: {text}")));
    }
    for notice in &ledger.notices {
        let warning = Tone::Doubt.say(format!("! {}", notice.text));
        lines.push(Sentence::new(0, [warning]));
    }
    lines
}

/// What the check's report counted, and how the check did on the base.
pub fn findings(check: &CheckReading) -> Vec<String> {
    let end = check.present_end();
    let report = end.and_then(|end| end.report.as_ref());
    let counted = end
        .and_then(|end| end.tests)
        .filter(|tests| *tests > 0 && report.is_none_or(|report| report.tests_run().is_none()))
        .map(|tests| format!("{} ran", text::count(tests as usize, "test")));
    let control = check
        .control
        .map(|before| match (before == Verdict::Passed, check.reading) {
            (false, Reading::Passed) => "failed before, passes now",
            (true, Reading::Passed) => "passed before too",
            (false, Reading::Failed) => "was already failing",
            (true, _) => "passed on the base",
            (false, _) => "failed on the base",
        });
    counted
        .into_iter()
        .chain(report.map(|report| report.summary()))
        .chain(control.map(String::from))
        .collect()
}

/// A check's result on one line, then the reason for it, then the end of its output.
pub fn check(check: &CheckReading, indent: usize, now: Timestamp) -> Vec<Sentence> {
    let (glyph, word, tone) = check.reading.look();
    let run = check
        .receipt
        .as_ref()
        .and_then(|receipt| Some((receipt, receipt.end.as_ref()?)));
    let mut words = word.to_owned();
    let mut aside = String::new();
    if let Some((receipt, end)) = run {
        words += &match check.reading {
            Reading::Passed if check.on_retry => " on retry".into(),
            Reading::Passed | Reading::Failed => " on this code".into(),
            Reading::Mixed => ": it both passed and failed on this code".into(),
            Reading::Stale => format!(": {} on other code", end.verdict.word()),
            _ => String::new(),
        };
        let ago = text::age(now.since(end.at));
        let took = text::took(end.at.since(receipt.started));
        let place = (end.machine.as_ref()).map_or_else(String::new, |name| format!(" on {name}"));
        aside = format!("  {ago} ago, took {took}{place}, receipt {}", receipt.id);
    }
    let mut heading = vec![
        tone.say(format!("{glyph} ")),
        Tone::Plain.say(format!("{}  ", check.name)),
        tone.say(words),
        Tone::Faint.say(aside),
    ];
    if let Some(since) = check.running_since {
        let elapsed = text::age(now.since(since));
        heading.push(Tone::Active.say(format!("  ● running for {elapsed}")));
    }
    let mut lines = vec![Sentence::new(indent, heading)];
    let mut detail = |tone: Tone, words: &str| lines.extend(tone.lines(indent + 4, words));
    if let Some(reason) = &check.reason {
        let tone = if check.reading <= Reading::Unavailable {
            Tone::Plain
        } else {
            Tone::Faint
        };
        detail(tone, reason);
    }
    detail(Tone::Plain, &findings(check).join("; "));
    if !check.changed_since.is_empty() {
        detail(
            Tone::Faint,
            &format!("changed since: {}", text::list(&check.changed_since)),
        );
    }
    if let Some((receipt, end)) = run {
        if end.left_processes {
            detail(
                Tone::Faint,
                "the check left processes running, and Sluice stopped them",
            );
        }
        if check.reading <= Reading::Inconclusive {
            let failures = end.report.iter().flat_map(|report| &report.failures);
            for name in failures.take(15) {
                detail(Tone::Bad, &format!("✗ {name}"));
            }
            detail(Tone::Faint, &format!("$ {}", receipt.definition.describe()));
            if let Some(output) = &end.output {
                for line in output.last_lines.lines() {
                    detail(Tone::Faint, &format!("│ {line}"));
                }
            }
        }
    }
    lines
}
