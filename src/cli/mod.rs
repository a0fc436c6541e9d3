//! The command line. Each command has a file, which turns arguments into a verb and its result into output.

mod attach;
mod brief;
mod check;
mod close;
mod console;
mod demo;
mod diff;
mod doctor;
mod evidence;
mod init;
mod json;
mod land;
mod ls;
mod new;
mod replan;
mod restore;
mod resume;
mod session;
mod show;
mod trust;
mod wait;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::console::Console;
use self::session::Session;
use crate::model::error::{Error, Outcome, Result};
use crate::ops::{job, launch};
use crate::{cockpit, supervisor};

/// Run several coding agents at once, and land only work that is shown to be right.
///
/// With no command, opens the cockpit.
#[derive(Parser)]
#[command(name = "sluice", version, after_help = EXIT_CODES, max_term_width = 110)]
struct Cli {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Everywhere")]
    dir: Option<PathBuf>,
    /// Print one JSON value on stdout
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    /// Answer yes to the command's own confirmation
    #[arg(long, short, global = true, help_heading = "Everywhere")]
    yes: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

const EXIT_CODES: &str =
    "Exit codes: 0 done or passed, 1 failed or turned back, 2 bad input or refused, 3 inconclusive.";

#[derive(Subcommand)]
enum Command {
    /// Take a tour on a throwaway repository, with scripted agents
    Demo,
    /// Say what is installed and usable
    Doctor,
    /// Write a config with the project's usual test command
    Init(init::Args),
    /// Show the commands in the project's config, and trust them
    Trust,
    /// Open a lane: a branch, a worktree and an agent at work
    New(new::Args),
    /// List the lanes, those that need you first
    Ls(ls::Args),
    /// Show one lane
    Show(LaneArg),
    /// Print what a lane's agent was told
    Brief(LaneArg),
    /// Print a lane's changes, uncommitted work included
    Diff(diff::Args),
    /// Give this terminal to a lane's pane
    Attach(attach::Args),
    /// Start a lane's agent again, in its own conversation
    Resume(resume::Args),
    /// Block until a lane's agent is in some state
    Wait(wait::Args),
    /// Run a lane's checks, or any command, and record the result
    Check(check::Args),
    /// Show what is established about a lane's present code
    Evidence(evidence::Args),
    /// Give a lane the project's present checks, or a new plan
    Replan(replan::Args),
    /// Merge a lane, check the result, and move the base if it passes
    Land(land::Args),
    /// Put lanes away without losing anything
    Close(close::Args),
    /// Bring a closed lane back
    Restore(restore::Args),
}

#[derive(clap::Args)]
struct LaneArg {
    /// The lane's name. Inside its worktree this may be left out
    lane: Option<String>,
}

/// Runs the `sluice` program.
pub fn main() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().collect();
    // Supervisors are many and long-lived, so they do not pay for building the parser.
    let (console, outcome) = match args.as_slice() {
        [_, command, door] if command == launch::COMMAND => {
            (Console::new(false), supervisor::run(Path::new(door)).map(|()| Outcome::Done))
        }
        [_, command] if command == job::COMMAND => {
            let outcome = job::run(std::io::stdin().lock());
            Console::new(true).json(&outcome);
            (Console::new(false), outcome)
        }
        _ => match Cli::try_parse_from(&args) {
            Ok(cli) => (Console::new(cli.json), run(cli)),
            Err(error) if error.use_stderr() && args.iter().any(|arg| arg == "--json") => (
                Console::new(true),
                Err(Error::refused(error.to_string().trim_start_matches("error: ").trim_end())),
            ),
            Err(error) => error.exit(),
        },
    };
    let outcome = outcome.unwrap_or_else(|error| {
        console.failure(&error);
        error.outcome
    });
    ExitCode::from(outcome as u8)
}

fn run(cli: Cli) -> Result<Outcome> {
    let session = &Session::new(cli.dir.as_deref(), cli.json, cli.yes)?;
    let done = |()| Outcome::Done;
    match cli.command {
        None => {
            let project = session.project_to_change("open the cockpit")?;
            session.require_terminal("the cockpit")?;
            cockpit::run(&project, None).map(done)
        }
        Some(Command::Demo) => demo::run(session),
        Some(Command::Doctor) => doctor::run(session),
        Some(Command::Init(args)) => init::run(session, args).map(done),
        Some(Command::Trust) => trust::run(session).map(done),
        Some(Command::New(args)) => new::run(session, args).map(done),
        Some(Command::Ls(args)) => ls::run(session, args).map(done),
        Some(Command::Show(args)) => show::run(session, args).map(done),
        Some(Command::Brief(args)) => brief::run(session, args).map(done),
        Some(Command::Diff(args)) => diff::run(session, args).map(done),
        Some(Command::Attach(args)) => attach::run(session, args).map(done),
        Some(Command::Resume(args)) => resume::run(session, args).map(done),
        Some(Command::Wait(args)) => wait::run(session, args).map(done),
        Some(Command::Check(args)) => check::run(session, args),
        Some(Command::Evidence(args)) => evidence::run(session, args).map(done),
        Some(Command::Replan(args)) => replan::run(session, args).map(done),
        Some(Command::Land(args)) => land::run(session, args),
        Some(Command::Close(args)) => close::run(session, args).map(done),
        Some(Command::Restore(args)) => restore::run(session, args).map(done),
    }
}
