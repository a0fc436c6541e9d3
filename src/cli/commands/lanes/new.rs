use std::path::{Path, PathBuf};

use super::show;
use crate::api::commands::{FindMissingAgent, ListChoices, NewLane, OpenLanes, Relation, Upon};
use crate::api::{self, LaneRef, json};
use crate::cli::session::{Session, one_of};
use crate::config;
use crate::model::agent::brief::PROMPT_LIMIT;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::tiling::Tiling;
use crate::model::lane::Lane;
use crate::model::lane::autopilot::{AutoLand, LaneOptions, MAX_REPAIR_ROUNDS};
use crate::model::workflow::ritual::IsolationChoice;
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// What the agent is to do
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the prompt from a file, or from stdin with -
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    pub prompt_file: Option<PathBuf>,
    /// The lane's name [default: made from the prompt]
    #[arg(long)]
    name: Option<String>,
    /// The agent, or several for a lane each. `shell` is a plain terminal
    #[arg(long, value_name = "A[,B]", value_delimiter = ',')]
    agent: Vec<String>,
    /// Take the agent and model from this role of the config [default: coding]
    #[arg(long)]
    role: Option<String>,
    /// The model, by the name that the agent knows
    #[arg(long)]
    model: Option<String>,
    /// Deny the agent every tool that could change something
    #[arg(long)]
    read_only: bool,
    /// Another attempt at this task, with its prompt and plan
    #[arg(long, value_name = "N")]
    task: Option<i64>,
    /// Give each agent this many lanes, to pick the best from
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        value_parser = clap::value_parser!(u32).range(1..=20),
        conflicts_with = "isolation"
    )]
    attempts: u32,
    /// Only prepare the lane. `brief` prints what to paste elsewhere, and `resume` starts the agent
    #[arg(long)]
    no_start: bool,
    /// Where to start, and the branch to land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Work on this existing branch
    #[arg(long, group = "upon")]
    branch: Option<String>,
    /// Work in this existing linked worktree. Sluice never moves or deletes it
    #[arg(long, value_name = "DIR", group = "upon")]
    adopt: Option<PathBuf>,
    /// Stack the new lane on this one, starting from its current files
    #[arg(long, value_name = "LANE", group = "upon", conflicts_with = "base")]
    on: Option<String>,
    /// worktree: one of its own. shared: the agents share one, or join the lane that you are in.
    /// none: your checkout
    #[arg(long, default_value = "worktree")]
    #[arg(value_parser = |word: &str| one_of(&IsolationChoice::ALL, word))]
    isolation: IsolationChoice,
    /// Run its agent and its checks in a sandbox. With =model it reaches only the agent's model,
    /// and with =offline nothing
    #[arg(
        long,
        value_name = "NETWORK",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "online",
        value_parser = |word: &str| one_of(&Sandbox::ALL, word)
    )]
    sandbox: Option<Sandbox>,
    /// Checks and criteria for this lane, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Work on this issue of the project's repository on GitHub or GitLab
    #[arg(long, value_name = "N", conflicts_with_all = ["prompt", "prompt_file", "task"])]
    issue: Option<u64>,
    #[command(flatten)]
    autopilot: AutopilotArgs,
}

#[derive(clap::Args)]
pub struct AutopilotArgs {
    /// Land it with no review, once it passes its checks and nothing is held
    #[arg(long)]
    pub auto_land: bool,
    /// How many times a failure goes back to the agent [default: the config's, or 3]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(0..=i64::from(MAX_REPAIR_ROUNDS)))]
    pub repair: Option<u32>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let prompt = match (args.prompt, &args.prompt_file) {
        (_, Some(file)) => read_prompt(session, file)?,
        (Some(prompt), None) => {
            refuse_mistyped_option(&prompt)?;
            prompt
        }
        (None, None) => String::new(),
    };
    let agents = if args.agent.is_empty() {
        replacement_agent(session, args.role.clone())?
    } else {
        args.agent
    };
    let mut relation = args.on.map(|parent| Relation::StackedOn(parent.into()));
    let mut upon = match (args.branch, args.adopt) {
        (Some(branch), _) => Upon::Branch(branch),
        (_, Some(dir)) => Upon::Worktree(session.caller.dir.join(dir)),
        (None, None) => Upon::Base,
    };
    let starts_from_base = matches!(upon, Upon::Base) && relation.is_none();
    match args.isolation {
        IsolationChoice::Worktree => {}
        IsolationChoice::Shared if agents.len() > 1 => {}
        IsolationChoice::Shared if starts_from_base => {
            relation = Some(Relation::PaneOf(LaneRef::Here, Tiling::Main));
        }
        IsolationChoice::None if starts_from_base && args.base.is_none() => upon = Upon::Checkout,
        IsolationChoice::Shared | IsolationChoice::None => {
            return Err(
                Error::refused("that start needs a worktree of the lane's own")
                    .hint("leave out --isolation"),
            );
        }
    }
    let request = NewLane {
        upon,
        task: args.task.map(TaskId),
        prepare_only: args.no_start,
        role: args.role,
        model: args.model,
        read_only: args.read_only,
        sandbox: args.sandbox,
        more_attempts: args.attempts - 1,
        prompt,
        name: args.name,
        agents,
        base: args.base,
        plan: args.plan,
        autopilot: LaneOptions {
            repair: args.autopilot.repair,
            auto_land: args.autopilot.auto_land.then_some(AutoLand::Asked),
            ..LaneOptions::default()
        },
        ..NewLane::default()
    };
    let lanes = session.run(OpenLanes {
        request,
        relation,
        issue: args.issue,
        shares_worktree: args.isolation == IsolationChoice::Shared,
    })?;

    let views = show::views_for_json(session, lanes.iter().map(|lane| lane.id))?;
    let lines: Vec<_> = lanes.iter().map(opened).collect();
    session.console.result(&json::lanes(&views), &lines);
    let has_no_checks = |lane: &Lane| lane.plan().checks.is_empty() && lane.parent_lane().is_none();
    if lanes.iter().any(has_no_checks) {
        session.console.remark(
            "The lane has no checks. `sluice init` finds the project's, and `sluice replan` gives \
             them to the lane.",
        );
    }
    Ok(())
}

/// If the role's agent is not installed, a person is asked which to use. Without a person, opening
/// the lane refuses.
fn replacement_agent(session: &Session, role: Option<String>) -> Result<Vec<String>> {
    if !session.can_ask() || session.names_a_host() {
        return Ok(Vec::new());
    }
    let Some(missing) = session.run(FindMissingAgent { role })? else {
        return Ok(Vec::new());
    };
    let installed = session.run(ListChoices)?.agents;
    let names: Vec<_> = installed.iter().map(|agent| agent.name.as_str()).collect();
    let answer = session.answer(&format!("{missing}. Use which of {}?", names.join(", ")))?;
    if answer.is_empty() {
        Err(missing)
    } else {
        Ok(vec![answer])
    }
}

/// A prompt may start with a dash, as a list does. One word that does is a slip, unless it follows
/// `--`.
pub fn refuse_mistyped_option(word: &str) -> Result<()> {
    if word.len() > 1
        && word.starts_with('-')
        && !word.contains(char::is_whitespace)
        && !std::env::args_os().any(|arg| arg == "--")
    {
        return Err(
            Error::refused(format!("there is no option `{word}`")).hint("--help lists them")
        );
    }
    Ok(())
}

fn read_prompt(session: &Session, file: &Path) -> Result<String> {
    if file == Path::new("-") {
        return session.text_or_input("-", "the prompt");
    }
    // This process can read what the sandbox cannot.
    if session.caller.is_confined() {
        return Err(api::out_of_reach());
    }
    config::read_file(&session.caller.dir.join(file), PROMPT_LIMIT)
}

pub fn opened(lane: &Lane) -> Sentence {
    let opening = &lane.opening;
    let host = (opening.host.as_ref()).map_or_else(String::new, |host| format!(" on {host},"));
    let place = format!(": {}{host} in {}", opening.agent, opening.path.display());
    Sentence::new(
        0,
        [
            Tone::Plain.say("Opened "),
            Tone::Strong.say(opening.name.as_str()),
            Tone::Plain.say(place),
        ],
    )
}
