use std::path::PathBuf;

use crate::api::commands::{
    CovenSession, LinkSession, ListSessions, MessageCovenSession, OpenCovenSession, SavedSession,
};
use crate::cli::commands::lanes::show;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::TaskId;
use crate::model::base::text;
use crate::present::tone::{Phrase, Tone};
use crate::process;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// How many saved sessions to list, beyond those that are linked to a task
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Record that a saved session worked on a task
    Link { file: PathBuf, task: i64 },
    /// Take a saved session's link away
    Unlink { file: PathBuf },
    /// Open a lane that shows a running session of Coven's
    Attach { id: String },
    /// Send a message to a running session of Coven's. `-` reads it from the standard input
    Send { id: String, message: String },
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let console = session.console;
    let link = |file, task| {
        let saved = session.run(LinkSession { file, task })?;
        console.result(&saved, &console::table(&[saved_row(&saved)]));
        Ok(())
    };
    match args.command {
        None => list(session, args.limit),
        Some(Command::Link { file, task }) => link(file, Some(TaskId(task))),
        Some(Command::Unlink { file }) => link(file, None),
        Some(Command::Attach { id }) => {
            for lane in session.run(OpenCovenSession { id })? {
                let name = lane.name().to_owned();
                show::briefly(session, lane.id, "")?;
                console.remark(&format!("`sluice attach {name}` types to it."));
            }
            Ok(())
        }
        Some(Command::Send { id, message }) => {
            let text = session.text_or_input(&message, "the message")?;
            let sent = session.run(MessageCovenSession { id, text })?;
            console.result(
                &sent,
                &Tone::Plain.lines(0, "Coven's daemon has taken the message."),
            );
            Ok(())
        }
    }
}

fn list(session: &Session, limit: usize) -> Result<()> {
    let found = session.run(ListSessions { limit })?;
    let mut lines = console::table(&Vec::from_iter(found.coven.iter().map(coven_row)));
    lines.extend(
        found
            .coven_error
            .iter()
            .flat_map(|error| Tone::Doubt.lines(0, error)),
    );
    lines.extend(console::table(&Vec::from_iter(
        found.saved.iter().map(saved_row),
    )));
    session.console.result(&found, &lines);
    session.console.remark(if found.saved.is_empty() {
        "No agent has saved a session in this project."
    } else {
        "`sluice timeline FILE` reads one."
    });
    Ok(())
}

fn coven_row(session: &CovenSession) -> [Phrase; 5] {
    let word = |word: &Option<String>| word.clone().unwrap_or_default();
    [
        Tone::Faint.say("coven"),
        Tone::Strong.say(&session.id),
        Tone::Active.say(word(&session.status)),
        Tone::Faint.say(word(&session.harness)),
        Tone::Plain.say(word(&session.title)),
    ]
}

fn saved_row(saved: &SavedSession) -> [Phrase; 6] {
    let counted = |count: Option<usize>, noun| count.map(|count| text::count(count, noun));
    let age = saved
        .changed
        .map(|changed| text::age(process::now().since(changed)));
    [
        Tone::Strong.say(saved.agent.map_or("", |format| format.word())),
        Tone::Faint.say(age.unwrap_or_default()),
        Tone::Plain.say(counted(saved.effort.turns, "turn").unwrap_or_default()),
        Tone::Plain.say(counted(saved.effort.tool_calls, "tool call").unwrap_or_default()),
        Tone::Active.say(
            saved
                .task
                .map(|task| format!("task {task}"))
                .unwrap_or_default(),
        ),
        // The error names the file.
        match &saved.error {
            Some(error) => Tone::Doubt.say(error),
            None => Tone::Plain.say(saved.path.to_string_lossy()),
        },
    ]
}
