use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Serialize;

use crate::api::local;
use crate::cassette::{self, Endpoint, Player, Recorder, Scrubber};
use crate::cli::output::console::{self, Console};
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::text;
use crate::present::tone::Tone;
use crate::process::interrupt::Interrupt;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Record the requests and replies between an agent and its model, until Ctrl-C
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
    /// List the recorded requests, each with the messages that it gave the model
    Show { file: PathBuf },
}

#[derive(clap::Args)]
pub struct Tape {
    file: PathBuf,
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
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

struct Deck {
    endpoint: Endpoint,
    scrubber: Scrubber,
    interrupt: Interrupt,
    console: Console,
}

pub fn run(session: &Session, command: Command) -> Result<Outcome> {
    local::require_own_process(&session.caller)?;
    let deck = |tape: &Tape| {
        Ok::<_, Error>(Deck {
            endpoint: Endpoint::listen(tape.port)?,
            interrupt: Interrupt::catch()?,
            scrubber: local::scrubber(&session.caller),
            console: session.console,
        })
    };
    let dir = &session.caller.dir;
    match command {
        Command::Record { tape, to } => deck(&tape)?.record(&dir.join(tape.file), &to),
        Command::Replay { tape, ignore } => deck(&tape)?.replay(&dir.join(tape.file), &ignore),
        Command::Show { file } => show(session.console, &dir.join(file)),
    }
}

fn show(console: Console, file: &Path) -> Result<Outcome> {
    let requests = cassette::sent_requests(file)?;
    let mut lines = Vec::new();
    for (number, request) in (1..).zip(&requests) {
        let model = request.model.as_deref().unwrap_or(&request.path);
        let tools = text::count(request.tools, "tool");
        let heading = format!(
            "Request {number} to {model}, with {tools}, got {}",
            request.status
        );
        lines.extend(Tone::Strong.lines(0, &heading));
        for message in &request.messages {
            let words = format!("{}: {}", message.role, text::line(&message.text));
            lines.extend(Tone::Plain.lines(2, &text::cut(&words, 160)));
        }
    }
    console.result(&requests, &lines);
    Ok(Outcome::Done)
}

fn print_exchange(console: Console, exchange: Result<String>) {
    match exchange {
        Ok(words) => console.note(&words),
        Err(error) => console.aside(&console::explain(&error)),
    }
}

impl Deck {
    fn announce(&self) {
        self.console
            .note(&format!("listening on {}", self.endpoint.url()));
    }

    fn record(self, file: &Path, to: &str) -> Result<Outcome> {
        let recorder = Recorder::create(file, to)?;
        self.announce();
        let console = self.console;
        let successes = Arc::new(AtomicUsize::new(0));
        let failures = Arc::new(AtomicUsize::new(0));
        let count = {
            let successes = successes.clone();
            let failures = failures.clone();
            move |exchange: Result<String>| {
                let counter = if exchange.is_ok() {
                    &successes
                } else {
                    &failures
                };
                counter.fetch_add(1, Ordering::Relaxed);
                print_exchange(console, exchange);
            }
        };
        recorder.serve(&self.endpoint, self.scrubber, &self.interrupt, count);

        let recorded = successes.load(Ordering::Relaxed);
        let failed = failures.load(Ordering::Relaxed);
        let words = format!(
            "Recorded {} in {}.",
            text::count(recorded, "exchange"),
            file.display()
        );
        console.result(
            &Recorded { recorded, failed },
            &Tone::Plain.lines(0, &words),
        );
        Ok(if failed == 0 {
            Outcome::Done
        } else {
            Outcome::Inconclusive
        })
    }

    fn replay(self, file: &Path, ignore: &[String]) -> Result<Outcome> {
        let mut player = Player::load(file, ignore)?;
        self.announce();
        let print = |exchange| print_exchange(self.console, exchange);
        player.serve(&self.endpoint, &self.scrubber, &self.interrupt, print);

        let missed = player.misses.len();
        let words = format!(
            "Served {} of {}, and missed {missed}.",
            player.served, player.recorded
        );
        self.console.result(&player, &Tone::Plain.lines(0, &words));
        Ok(if missed > 0 {
            Outcome::Negative
        } else if player.served < player.recorded {
            Outcome::Inconclusive
        } else {
            Outcome::Done
        })
    }
}
