use std::path::{Path, PathBuf};

use super::session::Session;
use super::{json, trust};
use crate::config;
use crate::model::brief::PROMPT_LIMIT;
use crate::model::error::{Error, Result};
use crate::model::view::LaneView;
use crate::model::wording::{Sentence, Tone};
use crate::ops::inspect;
use crate::ops::new_lane::{self, NewLane};

#[derive(clap::Args)]
pub struct Args {
    /// What the agent is to do
    #[arg(allow_hyphen_values = true)]
    prompt: Option<String>,
    /// Read the prompt from a file, or from stdin with -
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,
    /// The lane's name [default: drawn from the prompt]
    #[arg(long)]
    name: Option<String>,
    /// The agent, or several for a lane each. `shell` is a plain terminal
    #[arg(long, value_name = "A[,B]", value_delimiter = ',')]
    agent: Vec<String>,
    /// Where to start, and the branch to land on [default: the current branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Checks and criteria for this lane, in TOML or JSON
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change("open a lane")?;
    let prompt = match (args.prompt, args.prompt_file) {
        (Some(word), _) if is_mistyped_option(&word) => {
            return Err(
                Error::refused(format!("there is no option `{word}`")).hint("`sluice new --help` lists them")
            );
        }
        (_, Some(file)) => read_prompt(session, &file)?,
        (prompt, None) => prompt.unwrap_or_default(),
    };
    trust::offer(session, &project)?;
    let plan = args.plan.map(|file| session.dir.join(file));
    let request =
        NewLane { prompt, name: args.name, agents: args.agent, base: args.base, plan, size: session.size() };
    let lanes = new_lane::open(&project, &request, &mut session.audience(false)?)?;
    let views = lanes.iter().map(|lane| inspect::view(&project, lane.id)).collect::<Result<Vec<_>>>()?;
    session.console.result(&json::lanes(&views), &views.iter().map(opened).collect::<Vec<_>>());
    if lanes.iter().any(|lane| lane.plan().checks.is_empty()) && !session.console.wants_json {
        session.console.note(
            "It has no checks. `sluice init` finds the project's, and `sluice replan` gives them to it.",
        );
    }
    Ok(())
}

/// A prompt may start with a dash, as a list does. One word that does is a slip, unless it follows `--`.
fn is_mistyped_option(word: &str) -> bool {
    word.starts_with('-')
        && !word.contains(char::is_whitespace)
        && !std::env::args_os().any(|arg| arg == "--")
}

fn read_prompt(session: &Session, file: &Path) -> Result<String> {
    if file == Path::new("-") {
        return config::read_text(std::io::stdin().lock(), "the prompt", PROMPT_LIMIT);
    }
    config::read_file(&session.dir.join(file), PROMPT_LIMIT)
}

fn opened(view: &LaneView) -> Sentence {
    let opening = &view.lane().opening;
    let place = format!(": {} in {}", opening.agent, opening.path.display());
    Sentence::new(
        0,
        [Tone::Plain.say("Opened "), Tone::Strong.say(opening.name.as_str()), Tone::Plain.say(place)],
    )
}
