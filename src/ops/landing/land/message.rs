//! Has an agent write a landing's commit message.

use std::time::Duration;

use crate::model::base::error::{Context, Error, Result};
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::model::landing::Order;
use crate::ops::project::configure::Config;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter, status};
use crate::process::guarded::{self, Limits, Stream};

const DRAFT_TIMEOUT: Duration = Duration::from_secs(3 * 60);
const MAX_PATCH_BYTES: usize = 60_000;

/// Asks the agent of the role `everyday`, or else the lane's own. It gets the diff, and an empty
/// folder to run in.
pub fn draft_message(project: &Project, order: &Order, reporter: &mut Reporter) -> Result<String> {
    let lane = project.lane(order.lane)?;
    let local = project.local();
    let config = Config::load(project, Some(&order.base))?;
    config.trusted()?;
    let role = config.role(Some("everyday"))?;
    let agent = config.agent(
        local,
        &project.top(),
        Some(role.agent.as_deref().unwrap_or(&lane.opening.agent)),
    )?;
    let model = if role.agent.is_some() {
        role.model
    } else {
        lane.opening.model.clone().or(role.model)
    };
    let argv = agent
        .manifest
        .once_command(model.as_deref())
        .ok_or_else(|| {
            Error::refused(format!("{} cannot be asked a single question", agent.name))
                .hint("give its manifest `once`, or name another agent in `roles.everyday`")
        })?;
    let taken = Snapshot {
        tree: order.tree.clone(),
        head: order.taken.clone(),
        ..Snapshot::default()
    };
    let fork = project
        .repo
        .tree_of(&status::fork_point(project, &lane, &taken)?)?;
    let patch =
        String::from_utf8_lossy(&project.repo.patch(&fork, &order.tree, None)?).into_owned();
    let question = format!(
        "Write the git commit message for the change below: a subject of at most 72 characters, \
         a blank line, and a few lines on why. Answer with the message alone.\n\nThe task: \
         {}\n\n{}",
        lane.opening.title,
        &patch[..patch.floor_char_boundary(MAX_PATCH_BYTES)]
    );
    reporter.step(&format!("asking {} for a message", agent.name));
    let dir = tempfile::tempdir().context("cannot make a folder")?;
    let command = local
        .env
        .clone()
        .outside_lane()
        .with_all(&agent.manifest.env)
        .command_in(&argv, dir.path());
    let mut answer = Vec::new();
    let mut stderr = Vec::new();
    let limits = Limits {
        timeout: DRAFT_TIMEOUT,
        interrupt: &reporter.interrupt,
    };
    let finished = guarded::run(
        command,
        Some(&secrets::of_lane(project, &lane).mask(&question)),
        limits,
        &mut |stream, bytes| {
            let kept = if stream == Stream::Out {
                &mut answer
            } else {
                &mut stderr
            };
            kept.extend(bytes.iter().take(20_000_usize.saturating_sub(kept.len())));
        },
    );
    let answer = text::clean(&String::from_utf8_lossy(&answer));
    let message = answer
        .lines()
        .filter(|line| !line.starts_with("```"))
        .collect::<Vec<_>>()
        .join("\n")
        .trim()
        .to_owned();
    if finished.exit == Exit::Code(0) && !message.is_empty() {
        return Ok(message);
    }
    let stderr = text::cut(text::line(&String::from_utf8_lossy(&stderr)).trim(), 300);
    Err(Error::inconclusive(
        format!(
            "{} gave no message: {}. {stderr}",
            agent.name, finished.exit
        )
        .trim_end(),
    )
    .hint("write it yourself"))
}
