//! What the journal has on a lane or a project: its history, its logs and its backlog.

use serde::Serialize;

use super::mask_text;
use crate::api::commands::{ListChoices, ListTasks, ReadHistory, ReadReceiptLog, TaskRow};
use crate::api::devices::FollowedProject;
use crate::api::reading::read;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, TaskId};
use crate::model::base::secrets::Secrets;
use crate::model::base::text;
use crate::model::lane::task::TaskStatus;
use crate::present::history::Entry;
use crate::present::tone::Phrase;

const MAX_HISTORY_ENTRIES: usize = 500;
const MAX_LOG_BYTES: u64 = 64 << 10;

/// The latest entry comes first.
pub fn history(project: &FollowedProject, lane: LaneId) -> Result<Vec<Entry>> {
    let history = read(project.caller(), ReadHistory { lane: lane.into() })?;
    Ok(history
        .entries
        .into_iter()
        .rev()
        .take(MAX_HISTORY_ENTRIES)
        .collect())
}

/// The end of the log of a check's present run.
pub fn log(
    project: &FollowedProject,
    lane: LaneId,
    check: &str,
    secrets: &Secrets,
) -> Result<String> {
    let view = project.lane(lane)?;
    let check = view.ledger().and_then(|ledger| ledger.check(check));
    let receipt = check.and_then(|check| check.running.or(check.shown_run()));
    let read_log = ReadReceiptLog {
        lane,
        receipt: receipt.ok_or_else(|| Error::refused("that check has no run to show"))?,
        max_bytes: MAX_LOG_BYTES,
    };
    let bytes = read(project.caller(), read_log)?;
    Ok(mask_text(
        &text::clean(&String::from_utf8_lossy(&bytes)),
        secrets,
    ))
}

#[derive(Serialize)]
pub struct Task {
    id: TaskId,
    title: String,
    status: Phrase,
    remark: Phrase,
    can_start: bool,
}

pub fn tasks(project: &FollowedProject) -> Result<Vec<Task>> {
    let task = |row: &TaskRow| {
        let [_, status, title, _, remark] = row.row();
        Task {
            id: row.id,
            title: title.text,
            status,
            remark,
            can_start: row.task.status == TaskStatus::Todo && row.task.queued.is_none(),
        }
    };
    let rows = read(project.caller(), ListTasks)?;
    Ok((rows
        .iter()
        .filter(|row| row.task.status != TaskStatus::Done))
    .map(task)
    .collect())
}

#[derive(Serialize)]
pub struct Choices {
    agents: Vec<String>,
    hosts: Vec<String>,
}

pub fn choices(project: &FollowedProject) -> Result<Choices> {
    let choices = read(project.caller(), ListChoices)?;
    Ok(Choices {
        agents: choices.agents.into_iter().map(|agent| agent.name).collect(),
        hosts: choices.hosts,
    })
}
