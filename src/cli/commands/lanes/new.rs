use std::path::{Path, PathBuf};

use crate::cli::commands::setup::trust;
use crate::cli::output::json;
use crate::cli::request;
use crate::cli::session::{Session, one_of};
use crate::config;
use crate::model::agent::brief::PROMPT_LIMIT;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::tiling::Tiling;
use crate::model::lane::Lane;
use crate::model::workflow::ritual::Seat;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::project::configure::Config;
use crate::ops::{Project, status};
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// What the agent is to do
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the prompt from a file, or from stdin with -
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    pub prompt_file: Option<PathBuf>,
    /// The lane's name [default: drawn from the prompt]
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
    /// Work on this branch, which exists
    #[arg(long, group = "upon")]
    branch: Option<String>,
    /// Work in this linked worktree, which exists. Sluice never moves or deletes it
    #[arg(long, value_name = "DIR", group = "upon")]
    adopt: Option<PathBuf>,
    /// Stack it on this lane, starting from all that that holds now
    #[arg(long, value_name = "LANE", group = "upon", conflicts_with = "base")]
    on: Option<String>,
    /// worktree: one of its own. shared: the agents share one, or join the lane that you are in.
    /// none: your checkout
    #[arg(long, default_value = "worktree", value_parser = |word: &str| one_of(&Seat::ALL, word))]
    isolation: Seat,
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
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    args.prompt
        .as_deref()
        .map(refuse_mistyped_option)
        .transpose()?;
    let prompt = match (args.prompt, args.prompt_file) {
        (_, Some(file)) => read_prompt(session, &file)?,
        (prompt, None) => prompt.unwrap_or_default(),
    };
    trust::offer(session, &project, args.base.as_deref())?;
    let plan = args.plan.map(|file| session.dir.join(file));
    if session.is_for_agent() {
        let read = || {
            plan.as_ref()
                .map(|file| config::read_file(file, config::FILE_LIMIT))
                .transpose()
        };
        let shown = read()?;
        session.permit(&[&prompt, shown.as_deref().unwrap_or_default()])?;
        if read()? != shown {
            return Err(request::void());
        }
    }
    let mut agents = if args.agent.is_empty() {
        stand_in(session, &project, args.role.as_deref())?
    } else {
        args.agent
    };
    let upon = match (args.branch, args.adopt, args.on) {
        (Some(branch), ..) => Upon::Branch(branch),
        (_, Some(dir), _) => Upon::Worktree(session.dir.join(dir)),
        (.., Some(parent)) => Upon::Lane(project.find(Some(&parent))?.id),
        _ => Upon::Base,
    };
    let upon = match (args.isolation, upon) {
        (Seat::Worktree, upon) => upon,
        (Seat::Shared, upon) if agents.len() > 1 => upon,
        (Seat::Shared, Upon::Base) => Upon::Pane(
            project
                .find(None)
                .map_err(|error| error.hint("name several agents, or use `sluice pane add LANE`"))?
                .id,
            Tiling::Main,
        ),
        (Seat::None, Upon::Base) if args.base.is_none() => Upon::Checkout,
        _ => {
            return Err(
                Error::refused("that start needs a worktree of the lane's own")
                    .hint("leave out --isolation"),
            );
        }
    };
    let sharing = if args.isolation == Seat::Shared {
        agents.split_off(agents.len().min(1))
    } else {
        Vec::new()
    };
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
        plan,
        size: session.size(),
        ..NewLane::default()
    };
    let mut reporter = session.reporter(false)?;
    let mut lanes = new_lane::open(&project, &request, &mut reporter)?;
    if let Some(local) = lanes.first().filter(|_| !sharing.is_empty()) {
        let panes = NewLane {
            agents: sharing,
            name: None,
            upon: Upon::Pane(local.id, Tiling::Main),
            ..request
        };
        lanes.extend(
            new_lane::open(&project, &panes, &mut reporter).map_err(|error| {
                error.during(format_args!(
                    "opened {}, but not its further panes",
                    local.name()
                ))
            })?,
        );
    }
    // Only the JSON says anything that takes a snapshot.
    let views = lanes
        .iter()
        .filter(|_| session.console.wants_json)
        .map(|lane| status::view(&project, lane.id))
        .collect::<Result<Vec<_>>>()?;
    session.console.result(
        &json::lanes(&views),
        &lanes.iter().map(opened).collect::<Vec<_>>(),
    );
    if lanes
        .iter()
        .any(|lane| lane.plan().checks.is_empty() && lane.parent_lane().is_none())
        && !session.console.wants_json
    {
        session.console.note(
            "It has no checks. `sluice init` finds the project's, and `sluice replan` gives \
             them to it.",
        );
    }
    Ok(())
}

/// If the role's agent is not installed, a person is asked which to use. Without one, opening
/// refuses.
fn stand_in(session: &Session, project: &Project, role: Option<&str>) -> Result<Vec<String>> {
    if !session.can_ask() {
        return Ok(Vec::new());
    }
    let (config, top) = (Config::load(project, None)?, project.top());
    let missing = config
        .role(role)?
        .agent
        .and_then(|name| config.agent(&session.local, &top, Some(&name)).err());
    let Some(missing) = missing else {
        return Ok(Vec::new());
    };
    let agents = config.agents(&session.local, &top)?;
    let installed: Vec<_> = agents
        .iter()
        .filter(|agent| agent.installed)
        .map(|agent| agent.name.as_str())
        .collect();
    let answer = session.answer(&format!(
        "{missing}. Use which of {}?",
        installed.join(", ")
    ))?;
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
        return session.input("the prompt");
    }
    config::read_file(&session.dir.join(file), PROMPT_LIMIT)
}

pub fn opened(lane: &Lane) -> Sentence {
    let opening = &lane.opening;
    let place = format!(": {} in {}", opening.agent, opening.path.display());
    Sentence::new(
        0,
        [
            Tone::Plain.say("Opened "),
            Tone::Strong.say(opening.name.as_str()),
            Tone::Plain.say(place),
        ],
    )
}
