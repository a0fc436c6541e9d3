//! `autopilot status`, `pause` and `resume`, and dismissing an agent's question.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::queue;
use crate::model::agent::pane::Spent;
use crate::model::autopilot;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, TaskId};
use crate::model::base::text;
use crate::model::lane::Event;
use crate::model::lane::autopilot::{Conditions, Note};
use crate::model::status::view::LaneView;
use crate::ops::hosts::cache;
use crate::ops::project::autopilot::conditions;
use crate::ops::{Project, status};
use crate::process;
use crate::store::LogEntry;

#[derive(Serialize, Deserialize)]
pub struct Overview {
    pub is_paused: bool,
    pub conditions: Conditions,
    pub spent_today: Spent,
    pub lanes: Vec<LaneView>,
    pub queue: Vec<WaitingTask>,
    pub tracker_fault: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct WaitingTask {
    pub id: TaskId,
    pub title: String,
    pub agent: String,
    pub waits_for: Vec<TaskId>,
}

impl WaitingTask {
    pub fn describe(&self) -> String {
        let mut words = format!("queued for {}", self.agent);
        if !self.waits_for.is_empty() {
            let numbers: Vec<_> = self.waits_for.iter().map(ToString::to_string).collect();
            words += &format!(", after {}", text::list(&numbers));
        }
        format!("{words}: {}", self.title)
    }
}

pub fn waiting_tasks(project: &Project) -> Result<Vec<WaitingTask>> {
    let tasks = project.journal.queued_tasks()?;
    let facts = queue::as_facts(project, &tasks, &mut BTreeMap::new())?;
    let mut queue = Vec::new();
    for ((_, task), fact) in tasks.into_iter().zip(facts) {
        queue.push(WaitingTask {
            id: fact.id,
            title: task.title,
            agent: fact.agent,
            waits_for: fact.waits_for,
        });
    }
    Ok(queue)
}

pub fn overview(project: &Project) -> Result<Overview> {
    Ok(Overview {
        is_paused: project.journal.is_autopilot_paused()?,
        conditions: conditions(project, None),
        spent_today: project.journal.spent_on_day_of(process::now())?,
        lanes: cache::list_everywhere(project, false)?.0,
        queue: waiting_tasks(project)?,
        tracker_fault: project.journal.tracker_fault()?,
    })
}

/// Says whether that changed anything. Work that is under way goes on to its end.
pub fn set_paused(project: &Project, is_paused: bool) -> Result<bool> {
    project.journal.write(|writer| {
        if project.journal.is_autopilot_paused()? == is_paused {
            return Ok(false);
        }
        writer.pause_autopilot(is_paused)?;
        let text = if is_paused { "paused" } else { "resumed" };
        writer.log_autopilot(&LogEntry {
            lane: None,
            text: text.into(),
        })?;
        Ok(true)
    })
}

pub fn dismiss_question(project: &Project, lane: LaneId) -> Result<()> {
    let lane_state = status::state_of(project, lane)?;
    if autopilot::open_question(&lane_state).is_none() {
        let name = lane_state.lane.name();
        return Err(
            Error::refused(format!("the agent of {name} has asked no question"))
                .hint("`sluice ls` shows each open question"),
        );
    }
    let dismissed = Event::Autopilot(Note::QuestionDismissed);
    project.journal.append(lane, &dismissed).map(drop)
}
