//! The command line. Each command has a file, which turns its arguments into commands of the API
//! and their results into output.

mod agent;
mod commands;
mod complete;
mod help;
mod output;
mod session;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::agent::AgentRequests;
use self::commands::autopilot;
use self::commands::landing::{conflicts, land, pr, sync, undo};
use self::commands::lanes::{
    attach, brief, close, events, gc, lease, ls, new, pane, rename, restore, resume, retarget,
    rules, send, show, status, task, wait,
};
use self::commands::review::{
    accept, check, compare, diff, evidence, provenance, replan, second_review, sessions, timeline,
};
use self::commands::setup::{
    demo, doctor, host, init, page, project, reference, serve, service, trust,
};
use self::commands::workflows::{cassette, experiment, flow, goal, ritual};
use self::output::console::Console;
use self::session::{Invocation, Session};
use crate::api::{LaneRef, Options};
use crate::ipc::AgentAction;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::text;
use crate::process::logging;
use crate::{internal, supervisor};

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
    /// The machine for `new`, `ls`, `gc` and other commands that name no lane. `local` is this
    /// one, and for `new`, `auto` is the host with the most room
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        help_heading = "Options for every command"
    )]
    host: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

const COMMANDS_WITH_A_HOST: &str = "new ls rules leases resume replan gc sync autopilot service";

const EXIT_CODES: &str = "Exit codes: 0 done or passed, 1 failed or rejected, 2 bad input or \
     refused, 3 inconclusive.";

#[derive(Subcommand)]
enum Command {
    /// Take a tour on a throwaway repository, with scripted agents
    Demo(demo::Args),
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
    /// Serve Sluice's tools to an agent, over MCP on the standard streams
    Mcp {
        /// For an agent in a lane, its supervisor's socket [default: $SLUICE_LANE_SOCKET]
        #[arg(long)]
        socket: Option<PathBuf>,
        /// List the web tools too, which work only if the lane's agent has been given them
        #[arg(long, hide = true)]
        web: bool,
    },
    /// Say in one line which lanes need you
    Status(status::Args),
    /// Print the lanes as JSON lines, and with --follow each change
    Events(events::Args),
    /// Restart a lane's agent, and continue its conversation
    Resume(resume::Args),
    /// Wait until a lane reaches a state
    Wait(wait::Args),
    /// Run a lane's checks, or any command, and record the result
    Check(check::Args),
    /// Show the results of a lane's checks on its current code
    Evidence(evidence::Args),
    /// Have a second agent review a lane's changes
    Review(second_review::Args),
    /// Let a lane go on without an answer to its agent's question
    Dismiss(LaneArg),
    /// Show, pause or resume what Sluice does by itself
    #[command(subcommand)]
    Autopilot(autopilot::Command),
    /// Show why a lane is held, and accept those changes
    Accept(LaneArg),
    /// Update a lane to the project's current checks, or give it a new plan
    Replan(replan::Args),
    /// Show a lane's history, and its checkpoints
    Provenance(provenance::Args),
    /// Put a lane's files back as they were at a checkpoint
    Rewind(provenance::RewindArgs),
    /// Keep a backlog of tasks, and queue them
    #[command(subcommand)]
    Task(task::Command),
    /// Choose the projects that every cockpit shows
    #[command(subcommand)]
    Project(project::Command),
    /// Add, list or remove other machines for lanes
    #[command(subcommand)]
    Host(host::Command),
    /// Serve the paired page, for a browser or a phone
    Serve(page::Args),
    /// List the paired devices, or revoke one
    Devices(page::DevicesArgs),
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
    /// List the sessions that agents have had in this project, in or outside Sluice
    Sessions(sessions::Args),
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
    /// Show or stop the process that does the project's background work
    #[command(subcommand)]
    Service(service::Command),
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

impl From<LaneArg> for LaneRef {
    fn from(argument: LaneArg) -> Self {
        argument.lane.into()
    }
}

/// Runs the `sluice` program.
pub fn main() -> ExitCode {
    crate::process::share_memory_among_threads();
    crate::process::allow_enough_open_files();
    let given: Vec<OsString> = std::env::args_os().skip(1).collect();
    let words: Vec<String> = given
        .iter()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    internal::start_log(&words);
    let mut console = Console::new(false);
    let outcome = internal::run(&words).unwrap_or_else(|| start(given, words, &mut console));
    let outcome = outcome.unwrap_or_else(|error| {
        logging::exit_with(&error);
        console.failure(&error);
        error.outcome
    });
    ExitCode::from(outcome as u8)
}

/// Leaves `console` fit to report a failure in the form that was asked for.
fn start(mut args: Vec<OsString>, words: Vec<String>, console: &mut Console) -> Result<Outcome> {
    if complete::answer()? {
        return Ok(Outcome::Done);
    }
    let mut agent = None;
    if words == [supervisor::ASKED_COMMAND] {
        let requests = AgentRequests::receive()?;
        match &requests.request.action {
            AgentAction::Command(called) => args = called.args.iter().map(Into::into).collect(),
            AgentAction::Tool(tool) => {
                *console = Console::new(true);
                return agent::use_tool(&requests, tool.clone(), *console);
            }
        }
        agent = Some(requests);
    }
    *console = Console::new(args.iter().any(|arg| arg == "--json"));
    let (cli, verb) = parse(args, console.wants_json)?;
    *console = Console::new(cli.json);
    if cli.host.is_some() && !text::is_among(COMMANDS_WITH_A_HOST, &verb) {
        let commands = COMMANDS_WITH_A_HOST.replace(' ', ", ");
        return Err(Error::refused("this command takes no --host").hint(format!(
            "only these do: {commands}. A command that names a lane finds it on any machine"
        )));
    }
    let invocation = Invocation {
        verb,
        words,
        options: Options {
            assume_yes: cli.yes,
            host: cli.host,
        },
    };
    let session = Session::new(cli.dir.as_deref(), *console, invocation, agent)?;
    match cli.command {
        Some(command) => run(&session, command),
        None => serve::cockpit(&session).map(|()| Outcome::Done),
    }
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

fn run(session: &Session, command: Command) -> Result<Outcome> {
    let done = |()| Outcome::Done;
    match command {
        Command::Send(args) => send::run(session, args),
        Command::Review(args) => second_review::run(session, args).map(done),
        Command::Dismiss(args) => autopilot::dismiss(session, args).map(done),
        Command::Autopilot(command) => autopilot::run(session, command).map(done),
        Command::Stop(args) => send::stop(session, args).map(done),
        Command::Rules(args) => rules::run(session, args).map(done),
        Command::Status(args) => status::run(session, args).map(done),
        Command::Provenance(args) => provenance::run(session, args).map(done),
        Command::Rewind(args) => provenance::rewind(session, args).map(done),
        Command::Task(command) => task::run(session, command).map(done),
        Command::Leases(args) => lease::run(session, args).map(done),
        Command::Mcp { socket, web } => serve::mcp(session, socket, web).map(done),
        Command::Events(args) => events::run(session, args).map(done),
        Command::Service(command) => service::run(session, command).map(done),
        Command::Project(command) => project::run(session, command).map(done),
        Command::Host(command) => host::run(session, command).map(done),
        Command::Compare(args) => compare::run(session, args),
        Command::Sessions(args) => sessions::run(session, args).map(done),
        Command::Timeline(args) => timeline::run(session, args).map(done),
        Command::Experiment(command) => experiment::run(session, command),
        Command::Cassette(command) => cassette::run(session, command),
        Command::Demo(args) => demo::run(session, args),
        Command::Serve(args) => page::serve(session, args).map(done),
        Command::Devices(args) => page::devices(session, args).map(done),
        Command::Doctor(args) => doctor::run(session, args),
        Command::Completions { shell } => {
            session.console.text(&complete::script(shell));
            Ok(Outcome::Done)
        }
        Command::Man => reference::man(session).map(done),
        Command::Schema { kind } => reference::schema(session, &kind).map(done),
        Command::Init(args) => init::run(session, args).map(done),
        Command::Trust(args) => trust::run(session, args).map(done),
        Command::New(args) => new::run(session, args).map(done),
        Command::Ls(args) => ls::run(session, args).map(done),
        Command::Show(args) => show::run(session, args).map(done),
        Command::Brief(args) => brief::run(session, args).map(done),
        Command::Diff(args) => diff::run(session, args).map(done),
        Command::Attach(args) => attach::run(session, args).map(done),
        Command::Resume(args) => resume::run(session, args),
        Command::Wait(args) => wait::run(session, args).map(done),
        Command::Check(args) => check::run(session, args),
        Command::Evidence(args) => evidence::run(session, args).map(done),
        Command::Accept(args) => accept::run(session, args).map(done),
        Command::Replan(args) => replan::run(session, args).map(done),
        Command::Land(args) => land::run(session, args),
        Command::Flow(command) => flow::run(session, command),
        Command::Goal(args) => goal::run(session, args),
        Command::Pane(command) => pane::run(session, command).map(done),
        Command::Ritual(command) => ritual::run(session, command).map(done),
        Command::Undo(args) => undo::run(session, args).map(done),
        Command::Pr(args) => pr::run(session, args),
        Command::Sync(args) => sync::run(session, args),
        Command::Conflicts => conflicts::run(session),
        Command::Rename(args) => rename::run(session, args).map(done),
        Command::Retarget(args) => retarget::run(session, args).map(done),
        Command::Gc(args) => gc::run(session, args).map(done),
        Command::Close(args) => close::run(session, args).map(done),
        Command::Restore(args) => restore::run(session, args).map(done),
    }
}
