//! The command line. Each command has a file, which turns arguments into a verb and its result into
//! output.

pub mod commands;
mod complete;
mod control;
mod help;
mod hidden;
pub mod output;
mod request;
mod session;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use Command::*;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::commands::landing::{conflicts, land, pr, sync, undo};
use self::commands::lanes::{
    attach, brief, close, gc, lease, ls, new, pane, rename, restore, resume, retarget, rules, send,
    show, status, task, wait,
};
use self::commands::review::{
    accept, check, compare, diff, evidence, provenance, replan, timeline,
};
use self::commands::setup::{demo, doctor, init, project, reference, trust};
use self::commands::workflows::{cassette, experiment, flow, goal, ritual};
use self::output::console::Console;
use self::request::AgentCaller;
use self::session::Session;
use crate::ipc::AgentAction;
use crate::model::base::error::{Error, Outcome, Result};
use crate::process::{env, logging};
use crate::{cockpit, mcp, ops, supervisor};

/// Run several coding agents at once, and land only work that is shown to be right.
///
/// With no command, opens the cockpit.
#[derive(Parser)]
#[command(name = "sluice", version, max_term_width = 110)]
struct Cli {
    /// Run as if started in DIR
    #[arg(
        short = 'C',
        global = true,
        value_name = "DIR",
        help_heading = "Options for every command"
    )]
    dir: Option<PathBuf>,
    /// Print one JSON value on stdout
    #[arg(long, global = true, help_heading = "Options for every command")]
    json: bool,
    /// Answer yes to the command's own confirmation
    #[arg(long, short, global = true, help_heading = "Options for every command")]
    yes: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

const EXIT_CODES: &str = "Exit codes: 0 done or passed, 1 failed or rejected, 2 bad input or \
     refused, 3 inconclusive.";

#[derive(Subcommand)]
enum Command {
    /// Take a tour on a throwaway repository, with scripted agents
    Demo,
    /// Report which tools and agents are installed and usable
    Doctor(doctor::Args),

    /// Find the project's checks and set-up, try them, and write the config
    Init(init::Args),
    /// Show the commands in the project's config, and trust them
    Trust(trust::Args),
    /// Start an agent on a task, in a new branch and worktree (a lane)
    New(new::Args),
    /// List the lanes, beginning with those that need you
    Ls(ls::Args),
    /// Show one lane
    Show(LaneArg),
    /// Print the first message that a lane's agent received
    Brief(LaneArg),
    /// Print a lane's changes, uncommitted work included
    Diff(diff::Args),
    /// Switch this terminal to a lane's pane
    Attach(attach::Args),
    /// Send a lane's agent a message, which waits if the agent is busy
    Send(send::Args),
    /// Interrupt a lane's agent, and withdraw its queued messages
    Stop(LaneArg),
    /// List or remove the rules that allow tool calls without asking
    Rules(rules::Args),
    /// List the leases that agents hold on other lanes, or end one
    Leases(lease::Args),
    /// Serve Sluice's tools to a lane's agent, over MCP on the standard streams
    Mcp {
        /// Its supervisor's socket [default: $SLUICE_LANE_SOCKET]
        #[arg(long)]
        socket: Option<PathBuf>,
    },
    /// Say in one line which lanes need you
    Status(status::Args),
    /// Restart a lane's agent, and continue its conversation
    Resume(resume::Args),
    /// Wait until a lane reaches a state
    Wait(wait::Args),
    /// Run a lane's checks, or any command, and record the result
    Check(check::Args),
    /// Show the results of a lane's checks on its current code
    Evidence(evidence::Args),
    /// Show why a lane is held, and accept those changes
    Accept(LaneArg),
    /// Update a lane to the project's current checks, or give it a new plan
    Replan(replan::Args),
    /// Show a lane's history, and its checkpoints
    Provenance(provenance::Args),
    /// Put a lane's files back as they were at a checkpoint
    Rewind(provenance::RewindArgs),
    /// Keep a backlog of tasks
    #[command(subcommand)]
    Task(task::Command),
    /// Choose the projects that every cockpit shows
    #[command(subcommand)]
    Project(project::Command),
    /// Add an agent or a terminal to a lane; hide, pin or close one
    #[command(subcommand)]
    Pane(pane::Command),
    /// Open a saved arrangement of lanes and panes, or save the current one
    #[command(subcommand)]
    Ritual(ritual::Command),
    /// Run a graph of tasks, checks, gates, questions and loops
    #[command(subcommand)]
    Flow(flow::Command),
    /// Have an agent write a workflow for a goal, and run it once you approve
    Goal(goal::Args),
    /// Compare attempts at a task, or two runs of an agent
    Compare(compare::Args),
    /// List an agent's turns and tool calls, from a lane or a saved session
    Timeline(timeline::Args),
    /// Run tasks under several conditions many times, and report the rates
    #[command(subcommand)]
    Experiment(experiment::Command),
    /// Record a model's replies, and replay them
    #[command(subcommand)]
    Cassette(cassette::Command),
    /// Merge lanes into their base branch, if the merged result passes the checks
    Land(land::Args),
    /// Undo the last landing
    Undo(undo::Args),
    /// Push a lane, and open or update its pull request
    Pr(pr::Args),
    /// Bring lanes up to date with their base
    Sync(sync::Args),
    /// List the lanes that conflict with their base or with each other
    Conflicts,
    /// Rename a lane
    Rename(rename::Args),
    /// Give a lane another base branch to land on
    Retarget(retarget::Args),
    /// Close lanes, and keep their work
    Close(close::Args),
    /// Reopen a closed lane
    Restore(restore::Args),
    /// Show what takes disk space, and delete closed lanes for good
    Gc(gc::Args),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Print the JSON Schema of a kind of file
    Schema {
        #[arg(value_parser = crate::config::schema::KINDS)]
        kind: String,
    },
}

#[derive(clap::Args)]
pub struct LaneArg {
    /// The lane's name. Inside its worktree this may be left out
    lane: Option<String>,
}

impl Command {
    /// Whether an agent that calls it has it run by its supervisor. The rest only read.
    fn is_request(&self) -> bool {
        use Command::*;
        match self {
            Init(_) | Trust(_) | New(_) | Send(_) | Stop(_) | Resume(_) | Check(_) | Replan(_)
            | Land(_) | Close(_) | Restore(_) | Rewind(_) | Undo(_) | Pr(_) | Sync(_)
            | Rename(_) | Gc(_) | Goal(_) => true,
            Flow(command) => command.changes_something(),
            Pane(_) | Accept(_) | Retarget(_) => true,
            Project(command) => !matches!(command, project::Command::Ls),
            Ritual(command) => !matches!(command, ritual::Command::Ls),
            Provenance(args) => args.mark,
            Task(command) => !matches!(command, task::Command::Ls { .. }),
            Evidence(args) => args.changes_something(),
            Rules(args) => args.withdraw.is_some(),
            Leases(args) => args.end.is_some(),
            Experiment(command) => matches!(command, experiment::Command::Run { .. }),
            Mcp { .. } | Compare(_) | Timeline(_) | Cassette(_) => false,
            Doctor(args) => args.rebuild || args.checks,
            Completions { .. } | Man | Schema { .. } => false,
            Conflicts | Demo | Ls(_) | Show(_) | Status(_) | Brief(_) | Diff(_) | Attach(_)
            | Wait(_) => false,
        }
    }

    /// Whether a sandboxed agent may call it. It then sees no lane but its own.
    fn suits_a_sandbox(&self) -> bool {
        matches!(
            self,
            Show(_)
                | Brief(_)
                | Diff(_)
                | Evidence(_)
                | Check(_)
                | Provenance(_)
                | Wait(_)
                | Land(_)
                | Pr(_)
                | Close(_)
        )
    }

    fn reads_stdin(&self) -> bool {
        match self {
            Self::New(args) => args.prompt_file.as_deref() == Some(Path::new("-")),
            Self::Send(args) => args.text() == "-",
            Self::Goal(args) => args.text == "-",
            _ => false,
        }
    }
}

/// Runs the `sluice` program.
pub fn main() -> ExitCode {
    let given: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words: Vec<String> = given
        .iter()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    // A supervisor starts its log later, with the environment that it is sent.
    if words
        .first()
        .is_none_or(|word| word != ops::agents::launch::COMMAND)
    {
        logging::start(&env::Env::current());
    }
    let mut console = Console::new(false);
    let outcome = hidden::run(&words).unwrap_or_else(|| start(given, &words, &mut console));
    let outcome = outcome.unwrap_or_else(|error| {
        logging::exit_with(&error);
        console.failure(&error);
        error.outcome
    });
    ExitCode::from(outcome as u8)
}

/// Leaves `console` fit to report a failure in the form that was asked for.
fn start(given: Vec<OsString>, words: &[String], console: &mut Console) -> Result<Outcome> {
    if complete::answer()? {
        return Ok(Outcome::Done);
    }
    let caller = (words == [supervisor::ASKED_COMMAND])
        .then(AgentCaller::receive)
        .transpose()?;
    let args = match caller.as_ref().map(|caller| &caller.request.action) {
        None => given,
        Some(AgentAction::Command(called)) => called.args.iter().map(OsString::from).collect(),
        Some(AgentAction::Tool(tool)) => {
            let tool = tool.clone();
            *console = Console::new(true);
            return control::run(
                &Session::new(None, *console, false, control::verb(&tool).into(), caller)?,
                tool,
            );
        }
    };
    *console = Console::new(args.iter().any(|arg| arg == "--json"));
    let (cli, verb) = parse(args, console.wants_json)?;
    *console = Console::new(cli.json);
    run(
        &Session::new(cli.dir.as_deref(), *console, cli.yes, verb, caller)?,
        cli.command,
        words,
    )
}

/// Also gives the command's name. Help ends the process, and so does a mistake unless JSON is
/// wanted.
fn parse(args: Vec<OsString>, wants_json: bool) -> Result<(Cli, String)> {
    let found = help::with_groups(Cli::command())
        .try_get_matches_from([OsString::from("sluice")].into_iter().chain(args));
    let parsed = found.and_then(|found| {
        Ok((
            Cli::from_arg_matches(&found)?,
            found.subcommand_name().unwrap_or_default().to_owned(),
        ))
    });
    parsed.map_err(|mut error| {
        if error.use_stderr() && wants_json {
            return Error::refused(error.to_string().trim_start_matches("error: ").trim_end());
        }
        let is_a_word =
            |arg: &ContextValue| matches!(arg, ContextValue::String(arg) if !arg.starts_with('-'));
        if error.kind() == ErrorKind::UnknownArgument
            && error.get(ContextKind::InvalidArg).is_some_and(is_a_word)
        {
            let tip = "a text of several words needs quotes around it".into();
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        error.exit()
    })
}

fn run(session: &Session, command: Option<Command>, words: &[String]) -> Result<Outcome> {
    let agent = ops::calling_agent(&session.local);
    let (is_inside, is_from_inside) = (
        session.local.env.get(env::SANDBOXED).is_some(),
        session
            .caller
            .as_ref()
            .is_some_and(|caller| caller.request.is_sandboxed),
    );
    match (&command, &agent) {
        (Some(Command::Mcp { .. }), _) if !session.is_for_agent() => {}
        (Some(command), None) if is_from_inside && command.suits_a_sandbox() => {}
        _ if is_from_inside
            || (is_inside
                && !command
                    .as_ref()
                    .zip(agent.as_ref())
                    .is_some_and(|(command, _)| command.suits_a_sandbox())) =>
        {
            return Err(
                Error::refused("that command is out of a sandbox's reach").hint(
                    "it has show, brief, diff, evidence, check, wait, provenance, land, pr and \
                     close",
                ),
            );
        }
        (Some(command), Some(socket)) if command.is_request() || is_inside => {
            return request::forward(
                socket,
                words,
                command
                    .reads_stdin()
                    .then(|| session.input("the input"))
                    .transpose()?,
            );
        }
        (Some(command), _) if command.is_request() => {}
        _ if session.is_for_agent() => return Err(Error::refused("that command is no request")),
        (None | Some(Command::Attach(_)), Some(_)) => {
            return Err(Error::refused("an agent cannot open the cockpit or attach")
                .hint("`sluice --help` lists the commands"));
        }
        _ => {}
    }
    let done = |()| Outcome::Done;
    match command {
        None => {
            let (project, others) =
                crate::ops::project::projects::for_cockpit(&session.local, &session.dir)?;
            session.require_terminal("the cockpit")?;
            cockpit::run(&project, others, None).map(done)
        }
        Some(Command::Send(args)) => send::run(session, args),
        Some(Command::Stop(args)) => send::stop(session, args).map(done),
        Some(Command::Rules(args)) => rules::run(session, args).map(done),
        Some(Command::Status(args)) => status::run(session, args).map(done),
        Some(Command::Provenance(args)) => provenance::run(session, args).map(done),
        Some(Command::Rewind(args)) => provenance::rewind(session, args).map(done),
        Some(Command::Task(command)) => task::run(session, command).map(done),
        Some(Command::Leases(args)) => lease::run(session, args).map(done),
        Some(Command::Mcp { socket }) => {
            let nowhere = || {
                Error::refused("`sluice mcp` serves a lane's agent, and this is in no lane")
                    .hint("Sluice offers it to each agent that it starts")
            };
            mcp::serve(
                &socket
                    .or(session.local.env.path(env::LANE_SOCKET))
                    .ok_or_else(nowhere)?,
            )
            .map(done)
        }
        Some(Command::Project(command)) => project::run(session, command).map(done),
        Some(Command::Compare(args)) => compare::run(session, args),
        Some(Command::Timeline(args)) => timeline::run(session, args).map(done),
        Some(Command::Experiment(command)) => experiment::run(session, command),
        Some(Command::Cassette(command)) => cassette::run(session, command),
        Some(Command::Demo) => demo::run(session),
        Some(Command::Doctor(args)) => doctor::run(session, args),
        Some(Command::Completions { shell }) => {
            session.console.text(&complete::script(shell));
            Ok(Outcome::Done)
        }
        Some(Command::Man) => reference::man(session).map(done),
        Some(Command::Schema { kind }) => reference::schema(session, &kind).map(done),
        Some(Command::Init(args)) => init::run(session, args).map(done),
        Some(Command::Trust(args)) => trust::run(session, args).map(done),
        Some(Command::New(args)) => new::run(session, args).map(done),
        Some(Command::Ls(args)) => ls::run(session, args).map(done),
        Some(Command::Show(args)) => show::run(session, args).map(done),
        Some(Command::Brief(args)) => brief::run(session, args).map(done),
        Some(Command::Diff(args)) => diff::run(session, args).map(done),
        Some(Command::Attach(args)) => attach::run(session, args).map(done),
        Some(Command::Resume(args)) => resume::run(session, args),
        Some(Command::Wait(args)) => wait::run(session, args).map(done),
        Some(Command::Check(args)) => check::run(session, args),
        Some(Command::Evidence(args)) => evidence::run(session, args).map(done),
        Some(Command::Accept(args)) => accept::run(session, args).map(done),
        Some(Command::Replan(args)) => replan::run(session, args).map(done),
        Some(Command::Land(args)) => land::run(session, args),
        Some(Command::Flow(command)) => flow::run(session, command),
        Some(Command::Goal(args)) => goal::run(session, args),
        Some(Command::Pane(command)) => pane::run(session, command).map(done),
        Some(Command::Ritual(command)) => ritual::run(session, command).map(done),
        Some(Command::Undo(args)) => undo::run(session, args).map(done),
        Some(Command::Pr(args)) => pr::run(session, args),
        Some(Command::Sync(args)) => sync::run(session, args),
        Some(Command::Conflicts) => conflicts::run(session),
        Some(Command::Rename(args)) => rename::run(session, args).map(done),
        Some(Command::Retarget(args)) => retarget::run(session, args).map(done),
        Some(Command::Gc(args)) => gc::run(session, args).map(done),
        Some(Command::Close(args)) => close::run(session, args).map(done),
        Some(Command::Restore(args)) => restore::run(session, args).map(done),
    }
}
