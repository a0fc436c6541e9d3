//! `review`: a second agent reads a lane's changes, and its findings become line comments.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::Event;
use crate::model::lane::autopilot::Note;
use crate::model::lane::comment::Comment;
use crate::model::lane::findings::NumberedPatch;
use crate::ops::agents::ask_once;
use crate::ops::review::provenance;
use crate::ops::{Project, Reporter, status};

const TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_TASK_BYTES: usize = 8_000;

#[derive(Serialize, Deserialize)]
pub struct SecondReview {
    pub agent: String,
    pub findings: Vec<Comment>,
    /// The files that did not fit into the question.
    pub left_out: Vec<String>,
}

/// The reviewer gets the task and the diff, and no tools. It cannot change the lane, and nothing in
/// the lane's files can make it run anything.
pub fn review(
    project: &Project,
    id: LaneId,
    role: Option<&str>,
    reporter: &mut Reporter,
) -> Result<SecondReview> {
    let lane = project.lane(id)?;
    let snapshot = provenance::keep(project, &lane)?;
    let repo = &project.repo;
    let fork = repo.tree_of(&status::fork_point(project, &lane, &snapshot)?)?;
    let patch = repo.patch_with_context(&fork, &snapshot.tree)?;
    let patch = NumberedPatch::read(&String::from_utf8_lossy(&patch));
    if patch.is_empty() {
        let cause = format!("{} has no changed lines to review", lane.name());
        return Err(Error::refused(cause).hint("review it once its agent has changed some text"));
    }
    let task = project.journal.brief(id)?.text;
    let question = patch.question(&task[..task.floor_char_boundary(MAX_TASK_BYTES)]);
    let role = role.unwrap_or("review");
    let answer = ask_once::ask(project, &lane, role, &question, TIMEOUT, reporter)?;
    let findings = patch.findings(&answer.text, &answer.agent).ok_or_else(|| {
        Error::inconclusive(format!(
            "{} did not answer with a list of findings",
            answer.agent
        ))
        .hint("try again, or give the role another model")
    })?;
    let reviewed = Note::Reviewed {
        tree: snapshot.tree,
        findings: findings.clone(),
    };
    project.journal.append(id, &Event::Autopilot(reviewed))?;
    if !patch.left_out.is_empty() {
        let paths = crate::model::base::text::list(&patch.left_out);
        reporter.warn(project, id, &format!("too large for its reviewer: {paths}"));
    }
    Ok(SecondReview {
        agent: answer.agent,
        findings,
        left_out: patch.left_out,
    })
}
