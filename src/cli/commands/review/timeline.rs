use serde::Serialize;

use crate::api::commands::{AgentRun, ReadTimeline};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::agent::timeline::{Effort, Entry, Timeline};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// A lane, or a saved session that `sluice sessions` lists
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
    let run = session.run(ReadTimeline { name: args.name })?;
    let timeline = &run.timeline;
    let effort = timeline.effort();
    let start = timeline.steps.iter().find_map(|entry| entry.at);
    let row = |entry: &Entry| {
        let time = entry
            .at
            .zip(start)
            .map(|(at, start)| text::took(at.since(start)));
        [
            Tone::Faint.say(time.unwrap_or_default()),
            entry.step.describe(),
        ]
    };
    let mut lines = console::table(&timeline.steps.iter().map(row).collect::<Vec<_>>());
    let totals: Vec<_> = (Effort::LABELS.iter().zip(effort.words()))
        .map(|(label, words)| format!("{label} {}", words.as_deref().unwrap_or("unknown")))
        .collect();
    lines.extend(Tone::Plain.lines(0, &totals.join(" · ")));
    lines.extend(lost(&run));
    session.console.result(&Shown { timeline, effort }, &lines);
    Ok(())
}

/// What a saved session does not tell.
pub fn lost(run: &AgentRun) -> Vec<Sentence> {
    let Some(lost) = &run.timeline.lost else {
        return Vec::new();
    };
    Tone::Doubt.lines(
        0,
        &format!("Not taken from {}: {}.", run.name, lost.join("; ")),
    )
}
