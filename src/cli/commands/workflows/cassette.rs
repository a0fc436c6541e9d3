use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use crate::cassette::{Endpoint, Player, Recorder, Scrubber};
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::ops::Project;
use crate::ops::project::secrets;
use crate::present::tone::Tone;
use crate::process::interrupt::Interrupt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Stand between an agent and its model until Ctrl-C, and keep what passes
    Record {
        #[command(flatten)]
        tape: Tape,
        /// The model's endpoint. A request's path is added to it
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Stand in for the model until Ctrl-C, with the recorded replies in their order
    Replay {
        #[command(flatten)]
        tape: Tape,
        /// Do not compare this part of a request's body, such as /tools
        #[arg(long, value_name = "POINTER", value_parser = json_pointer)]
        ignore: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Tape {
    file: PathBuf,
    /// On 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

#[derive(Serialize)]
struct Recorded {
    recorded: usize,
    failed: usize,
}

fn json_pointer(word: &str) -> Result<String, &'static str> {
    if word.starts_with('/') {
        Ok(word.into())
    } else {
        Err("a JSON pointer starts with /")
    }
}

pub fn run(session: &Session, command: Command) -> Result<Outcome> {
    let (Command::Record { tape, .. } | Command::Replay { tape, .. }) = &command;
    let (file, endpoint, interrupt, console) = (
        session.dir.join(&tape.file),
        Endpoint::listen(tape.port)?,
        Interrupt::catch()?,
        session.console,
    );
    let project = session.project().ok();
    let known = project.as_ref().map_or_else(
        || Secrets::among(session.local.env.pairs()),
        secrets::of_project,
    );
    let place = project.map(|project| project.location);
    let worktrees = move || {
        place
            .iter()
            .flat_map(|place| {
                place
                    .open()
                    .and_then(|project: Project| project.journal.directory())
            })
            .flatten()
            .map(|(.., path)| path)
            .collect()
    };
    let scrubber = Scrubber::new(known, worktrees);
    let tell = move |news: Result<String>| {
        news.map_or_else(
            |error| console.aside(&console::explain(&error)),
            |words| console.note(&words),
        )
    };
    let announce = || console.note(&format!("listening on {}", endpoint.url()));
    match command {
        Command::Record { to, .. } => {
            let (recorder, counts) = (
                Recorder::create(&file, &to)?,
                Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]),
            );
            announce();
            let counted = counts.clone();
            recorder.serve(&endpoint, scrubber, &interrupt, move |news| {
                counted[usize::from(news.is_err())].fetch_add(1, Ordering::Relaxed);
                tell(news)
            });
            let [recorded, failed] = [0, 1].map(|at| counts[at].load(Ordering::Relaxed));
            console.result(
                &Recorded { recorded, failed },
                &Tone::Plain.lines(
                    0,
                    &format!(
                        "Recorded {} in {}.",
                        text::count(recorded, "exchange"),
                        file.display()
                    ),
                ),
            );
            Ok(if failed == 0 {
                Outcome::Done
            } else {
                Outcome::Inconclusive
            })
        }
        Command::Replay { ignore, .. } => {
            let mut player = Player::load(&file, &ignore)?;
            announce();
            player.serve(&endpoint, &scrubber, &interrupt, tell);
            console.result(
                &player,
                &Tone::Plain.lines(
                    0,
                    &format!(
                        "Served {} of {}, and missed {}.",
                        player.served,
                        player.recorded,
                        player.misses.len()
                    ),
                ),
            );
            Ok(if !player.misses.is_empty() {
                Outcome::Negative
            } else if player.served < player.recorded {
                Outcome::Inconclusive
            } else {
                Outcome::Done
            })
        }
    }
}
