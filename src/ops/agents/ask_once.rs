//! Asks an agent a single question, outside any pane.

use std::time::Duration;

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
    let Some(argv) = agent.manifest.once_command(model.as_deref()) else {
        let cause = format!("{} cannot be asked a single question", agent.name);
        return Err(Error::refused(cause).hint(format!(
            "give its manifest `once`, or name another agent in `roles.{role}`"
        )));
    };
    reporter.step(&format!("asking {}", agent.name));
    let dir = tempfile::tempdir().context("cannot make a folder")?;
    let command = local
        .env
        .clone()
        .outside_lane()
        .with_all(&agent.manifest.env)
        .command_in(&argv, dir.path());
    let mut stdout = Vec::new();
    let mut stderr = Vec::new();
    let limits = Limits {
        timeout,
        interrupt: &reporter.interrupt,
    };
    let finished = guarded::run(
        command,
        Some(&secrets::of_lane(project, lane).mask(question)),
        limits,
        &mut |stream, bytes| {
            let kept = if stream == Stream::Out {
                &mut stdout
            } else {
                &mut stderr
            };
            let room = MAX_ANSWER_BYTES.saturating_sub(kept.len());
            kept.extend(bytes.iter().take(room));
        },
    );
    let answer = text::clean(&String::from_utf8_lossy(&stdout));
    let answer = answer[..answer.floor_char_boundary(MAX_ANSWER_BYTES)].trim();
    if finished.exit == Exit::Code(0) && !answer.is_empty() {
        return Ok(Answer {
            agent: agent.name,
            text: answer.to_owned(),
        });
    }
    let stderr = text::cut(text::line(&String::from_utf8_lossy(&stderr)).trim(), 300);
    let cause = format!("{} gave no answer: {}. {stderr}", agent.name, finished.exit);
    Err(Error::inconclusive(cause.trim_end()))
}
