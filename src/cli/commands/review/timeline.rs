use serde::Serialize;

use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::agent::timeline::{Effort, Entry, Timeline};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::ops::review::compare::Side;
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// A lane, or a saved session of Pi, Claude Code or Codex
    #[arg(value_name = "LANE|FILE")]
    name: Option<String>,
}

#[derive(Serialize)]
struct Shown<'a> {
    #[serde(flatten)]
    timeline: &'a Timeline,
    effort: Effort,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let side = Side::find(
        session.project().as_ref(),
        &session.dir,
        args.name.as_deref(),
    )?;
    let (timeline, effort) = (&side.timeline, side.timeline.effort());
    let start = timeline.steps.iter().find_map(|entry| entry.at);
    let row = |entry: &Entry| {
        [
            Tone::Faint.say(
                entry
                    .at
                    .zip(start)
                    .map(|(at, start)| text::took(at.since(start)))
                    .unwrap_or_default(),
            ),
            entry.step.describe(),
        ]
    };
    let mut lines = console::table(&timeline.steps.iter().map(row).collect::<Vec<_>>());
    let totals = Effort::LABELS
        .iter()
        .zip(effort.words())
        .map(|(label, words)| format!("{label} {}", words.as_deref().unwrap_or("unknown")));
    lines.extend(Tone::Plain.lines(0, &totals.collect::<Vec<_>>().join(" · ")));
    lines.extend(lost(&side));
    session.console.result(&Shown { timeline, effort }, &lines);
    Ok(())
}

pub fn lost(side: &Side) -> Vec<Sentence> {
    side.timeline
        .lost
        .iter()
        .flat_map(|lost| {
            Tone::Doubt.lines(
                0,
                &format!("Not taken from {}: {}.", side.name, lost.join("; ")),
            )
        })
        .collect()
}
