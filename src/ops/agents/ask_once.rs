//! Asks an agent a single question, outside any pane.

use std::process::Command;
use std::time::Duration;

use crate::agents::codex_servers;
use crate::model::agent::manifest::Bridge;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::lane::Lane;
use crate::ops::project::configure::Config;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter};
use crate::process::guarded::{self, Limits, Stream};

const MAX_ANSWER_BYTES: usize = 60_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// The name of the agent that answered.
    pub agent: String,
    /// What it printed, without terminal escapes. It is never empty.
    pub text: String,
}

/// Asks the agent of `role`, or else the lane's own. The agent runs its manifest's `once` command
/// in an empty folder, and the lane's secrets are masked in the question.
pub fn ask(
    project: &Project,
    lane: &Lane,
    role: &str,
    question: &str,
    timeout: Duration,
    reporter: &mut Reporter,
) -> Result<Answer> {
    let local = project.local();
    let config = Config::load(project, Some(&lane.opening.base))?;
    config.trusted()?;
    let chosen = config.role(Some(role))?;
    let name = chosen.agent.as_deref().unwrap_or(&lane.opening.agent);
    let agent = config.agent(local, &project.top(), Some(name))?;
    let model = if chosen.agent.is_some() {
        chosen.model
    } else {
        lane.opening.model.clone().or(chosen.model)
    };
    let Some(mut argv) = agent.manifest.once_command(model.as_deref()) else {
        let cause = format!("{} cannot be asked a single question", agent.name);
        return Err(Error::refused(cause).hint(format!(
            "give its manifest `once`, or name another agent in `roles.{role}`"
        )));
    };
    reporter.step(&format!("asking {}", agent.name));
    let dir = tempfile::tempdir().context("cannot make a folder")?;
    let env = (local.env.clone().outside_lane()).with_all(&agent.manifest.env);
    let run = |argv: &[String], input: &str| {
        let limits = Limits {
            timeout,
            interrupt: &reporter.interrupt,
        };
        output_of(&agent.name, env.command_in(argv, dir.path()), input, limits)
    };
    if agent.manifest.bridge() == Bridge::Codex && argv.get(1).is_some_and(|word| word == "exec") {
        let list = [&argv[..1], &codex_servers::LIST_ARGS.map(String::from)].concat();
        argv.splice(2..2, codex_servers::switch_off(&run(&list, "")?)?);
    }
    let text = run(&argv, &secrets::of_lane(project, lane).mask(question))?;
    Ok(Answer {
        agent: agent.name,
        text,
    })
}

/// What the command prints. Printing nothing counts as a failure.
fn output_of(agent: &str, command: Command, input: &str, limits: Limits) -> Result<String> {
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let finished = guarded::run(command, Some(input), limits, &mut |stream, bytes| {
        let kept = if stream == Stream::Out {
            &mut stdout
        } else {
            &mut stderr
        };
        let room = MAX_ANSWER_BYTES.saturating_sub(kept.len());
        kept.extend(bytes.iter().take(room));
    });
    let answer = text::clean(&String::from_utf8_lossy(&stdout));
    let answer = answer[..answer.floor_char_boundary(MAX_ANSWER_BYTES)].trim();
    if finished.exit == Exit::Code(0) && !answer.is_empty() {
        return Ok(answer.to_owned());
    }
    let stderr = text::cut(text::line(&String::from_utf8_lossy(&stderr)).trim(), 300);
    let cause = format!("{agent} gave no answer: {}. {stderr}", finished.exit);
    Err(Error::inconclusive(cause.trim_end()))
}
