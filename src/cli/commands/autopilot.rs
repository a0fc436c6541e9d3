use serde::Serialize;
use serde_json::json;

use crate::api::commands::{
    AutopilotOverview, DismissQuestion, PauseAutopilot, ReadAutopilotLog, ShowAutopilot,
};
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::commands::lanes::show;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::attention;
use crate::model::base::error::Result;
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what the autopilot is doing, its queue and the day's spending
    Status,
    /// List what the autopilot has done, and why
    Log {
        /// Only what it did in this lane
        lane: Option<String>,
        /// How many of the latest entries to show
        #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
        limit: u32,
    },
    /// Start nothing new until it is resumed. Budgets still hold
    Pause,
    /// Go on after a pause
    Resume,
}

pub fn run(session: &Session, command: Command) -> Result<()> {
    match command {
        Command::Status => status(session),
        Command::Log { lane, limit } => log(session, lane, limit),
        Command::Pause => set_paused(session, true),
        Command::Resume => set_paused(session, false),
    }
}

fn status(session: &Session) -> Result<()> {
    let overview = session.run(ShowAutopilot)?;
    let now = process::now();
    let mut lines = summary(&overview);
    let mut rows = Vec::new();
    for view in &overview.lanes {
        if let Some(assessment) = attention::autopilot(view) {
            let name = Tone::Strong.say(view.lane().name());
            rows.push([name, wording::autopilot(&assessment, now)]);
        }
    }
    for task in &overview.queue {
        rows.push([
            Tone::Strong.say(format!("task {}", task.id)),
            Tone::Faint.say(task.describe()),
        ]);
    }
    lines.extend(console::table(&rows));
    session.console.result(&json::overview(&overview), &lines);
    Ok(())
}

fn summary(overview: &AutopilotOverview) -> Vec<Sentence> {
    let conditions = &overview.conditions;
    let mut lines = match &conditions.halt {
        Some(_) if overview.is_paused => Tone::Doubt.lines(
            0,
            "The autopilot is paused. `sluice autopilot resume` lets it go on.",
        ),
        Some(reason) => Tone::Doubt.lines(0, &format!("! Halted: {reason}.")),
        None => Tone::Plain.lines(0, "The autopilot is on."),
    };
    let spending = wording::spending(overview.spent_today, conditions.policy.day_budget);
    lines.extend(Tone::Plain.lines(0, &spending));
    if let Some(budget) = &conditions.spent_budget {
        lines.extend(Tone::Doubt.lines(0, &format!("! Nothing starts, since {budget}.")));
    }
    if let Some(fault) = &overview.tracker_fault {
        lines.extend(Tone::Doubt.lines(0, &format!("! Issues are not followed: {fault}")));
    }
    lines
}

#[derive(Serialize)]
struct Entry<'a> {
    at: Timestamp,
    lane: Option<&'a str>,
    text: &'a str,
}

fn log(session: &Session, lane: Option<String>, limit: u32) -> Result<()> {
    let lane = lane.map(Into::into);
    let log = session.run(ReadAutopilotLog { lane, limit })?;
    let now = process::now();
    let mut entries = Vec::new();
    let mut rows = Vec::new();
    for (at, entry) in &log {
        let lane = entry.lane.as_ref().map(|(_, name)| name.as_str());
        rows.push([
            Tone::Faint.say(text::age(now.since(*at))),
            Tone::Strong.say(lane.unwrap_or_default()),
            Tone::Plain.say(&entry.text),
        ]);
        entries.push(Entry {
            at: *at,
            lane,
            text: &entry.text,
        });
    }
    session.console.result(&entries, &console::table(&rows));
    if log.is_empty() {
        session
            .console
            .remark("The autopilot has done nothing yet.");
    }
    Ok(())
}

fn set_paused(session: &Session, is_paused: bool) -> Result<()> {
    let has_changed = session.run(PauseAutopilot { is_paused })?;
    let words = match (is_paused, has_changed) {
        (true, true) => "Paused the autopilot. What is under way goes on to its end.",
        (true, false) => "The autopilot was paused already.",
        (false, true) => "Resumed the autopilot.",
        (false, false) => "The autopilot was not paused.",
    };
    let report = json!({ "paused": is_paused });
    (session.console).result(&report, &Tone::Plain.lines(0, words));
    Ok(())
}

pub fn dismiss(session: &Session, args: LaneArg) -> Result<()> {
    let lane = session.run(DismissQuestion { lane: args.into() })?;
    show::briefly(session, lane, "Dismissed the question.")
}
