//! The backlog.

use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::config::{self, Source};
use crate::model::base::ids::TaskId;
use crate::model::lane::task::{StartOptions, TaskStatus};
use crate::ops::autopilot::queue;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::lanes::tasks;
pub use crate::ops::lanes::tasks::TaskRow;
use crate::ops::project::configure::Config;

#[derive(Clone, Serialize, Deserialize)]
pub struct ListTasks;

impl Action for ListTasks {
    type Output = Vec<TaskRow>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<TaskRow>> {
        Ok(tasks::list(&*call.project()?)?)
    }
}

/// Adds a task, or changes the given parts of one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SaveTask {
    pub task: Option<TaskId>,
    pub prompt: Option<String>,
    pub plan: Option<PathBuf>,
    /// Setting it takes the task off the queue.
    pub status: Option<TaskStatus>,
    /// With any, the new task is queued to start once these have landed.
    pub after: Vec<TaskId>,
}

impl Action for SaveTask {
    type Output = TaskRow;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<TaskRow> {
        let project = call.project()?;
        let mut plan = None;
        let mut plan_text = String::new();
        if let Some(file) = self.plan {
            let source = Source::read(&call.path(file))?;
            let config = Config::load(&project, None)?;
            plan = Some(config::read_plan(&source, &config.preferences().plan)?);
            plan_text = source.text;
        }
        let prompt = self.prompt.as_deref().filter(|_| !self.after.is_empty());
        call.permit(&format!("{}{plan_text}", prompt.unwrap_or_default()))?;
        let mut start_options = None;
        if !self.after.is_empty() {
            call.offer_trust(None)?;
            start_options = Some(StartOptions {
                is_by_operator: call.caller.is_operator(),
                ..queue::settle_options(&project, &StartOptions::default())?
            });
        }
        let id = tasks::save(&project, self.task, |task| {
            if let Some(prompt) = self.prompt {
                task.prompt = prompt;
            }
            if let Some(plan) = plan {
                task.plan = plan;
            }
            if let Some(status) = self.status {
                task.status = status;
                task.queued = None;
            }
            if let Some(options) = start_options {
                task.after = self.after;
                task.queued = Some(Box::new(options));
            }
        })?;
        let saved = tasks::list(&project)?.into_iter().find(|row| row.id == id);
        Ok(saved.ok_or_else(|| Error::inconclusive("the saved task cannot be read"))?)
    }
}

/// Keeps what a new lane would have been opened with as a task, and opens no lane.
#[derive(Clone, Serialize, Deserialize)]
pub struct SaveLaneAsTask {
    pub request: NewLane,
    /// The autopilot then starts it, with the request's agent, when there is room.
    pub queues: bool,
}

impl Action for SaveLaneAsTask {
    type Output = TaskId;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<TaskId> {
        let project = call.project()?;
        let request = &self.request;
        call.permit(&request.prompt)?;
        if !self.queues {
            return Ok(new_lane::save_as_task(&project, request)?);
        }
        call.offer_trust(request.base.as_deref())?;
        let asked = StartOptions {
            agent: request.agents.first().cloned(),
            role: request.role.clone(),
            model: request.model.clone(),
            base: request.base.clone(),
            sandbox: request.sandbox,
            ..StartOptions::default()
        };
        let options = StartOptions {
            is_by_operator: call.caller.is_operator(),
            ..queue::settle_options(&project, &asked)?
        };
        let task = new_lane::save_as_task(&project, request)?;
        queue::enqueue(&project, &[task], &options)?;
        Ok(task)
    }
}
