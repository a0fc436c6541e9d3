//! A task's agent declares that its task is blocked.

use serde::{Deserialize, Serialize};

use super::Flow;
use crate::model::agent::control::BlockerKind;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::model::workflow::event::{Blocker, RunEvent};
use crate::ops::Project;
use crate::ops::project::secrets;

const MAX_REASON_BYTES: usize = 2_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declared {
    pub node: String,
    pub blocker: Blocker,
}

/// Records that the task which `lane` is at work on is blocked. The task ends when the turn does.
pub fn declare(
    project: &Project,
    lane: &Lane,
    kind: BlockerKind,
    reason: &str,
) -> Result<Declared> {
    let Some(part) = &lane.opening.part else {
        return Err(Error::refused("your lane is not a task of a workflow")
            .hint("end your turn, and say in your last message what blocks you"));
    };
    if reason.len() > MAX_REASON_BYTES {
        let cause = format!("the reason is over the limit of {MAX_REASON_BYTES} bytes");
        return Err(Error::refused(cause).hint("say in a few sentences what is missing"));
    }
    let masked = secrets::of_lane(project, lane).mask(&text::clean(reason));
    let reason = text::line(&masked).trim().to_owned();
    if reason.is_empty() {
        return Err(Error::refused("the reason is empty").hint("say what is missing"));
    }
    let blocker = Blocker { kind, reason };
    Flow::load(project, part.run)?.write(project, |run| {
        let Some(ticket) = run.turn_of(lane.id, part) else {
            return Err(Error::refused("the run is not waiting for a task of yours")
                .hint("end your turn, and say in your last message what blocks you"));
        };
        Ok(vec![RunEvent::Declared {
            node: part.node.clone(),
            ticket,
            blocker: blocker.clone(),
        }])
    })?;
    Ok(Declared {
        node: part.node.clone(),
        blocker,
    })
}
