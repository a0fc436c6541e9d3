//! Has an agent write a landing's commit message.

use std::time::Duration;

use crate::model::base::error::{Error, Result};
use crate::model::base::snapshot::Snapshot;
use crate::model::landing::Order;
use crate::ops::agents::ask_once;
use crate::ops::{Project, Reporter, status};

const DRAFT_TIMEOUT: Duration = Duration::from_secs(3 * 60);
const MAX_PATCH_BYTES: usize = 60_000;

/// Asks the agent of the role `everyday`, or else the lane's own. It gets the diff, and an empty
/// folder to run in.
pub fn draft_message(project: &Project, order: &Order, reporter: &mut Reporter) -> Result<String> {
    let lane = project.lane(order.lane)?;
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
    let by_hand = |error: Error| match error.hint {
        Some(_) => error,
        None => error.hint("write the message yourself"),
    };
    let answer = ask_once::ask(
        project,
        &lane,
        "everyday",
        &question,
        DRAFT_TIMEOUT,
        reporter,
    )
    .map_err(by_hand)?;
    let unfenced = answer.text.lines().filter(|line| !line.starts_with("```"));
    let message = unfenced.collect::<Vec<_>>().join("\n").trim().to_owned();
    if message.is_empty() {
        let cause = format!("{} gave an empty message", answer.agent);
        return Err(by_hand(Error::inconclusive(cause)));
    }
    Ok(message)
}
