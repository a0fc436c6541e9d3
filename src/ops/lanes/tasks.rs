//! `task`: the backlog.

use serde::{Deserialize, Serialize};

use crate::model::agent::brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Revision, TaskId};
use crate::model::base::text;
use crate::model::lane::task::{Task, TaskStatus};
use crate::ops::Project;
use crate::present::tone::{Phrase, Tone};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskRow {
    pub id: TaskId,
    pub task: Task,
    /// The lanes that attempt it, closed ones too.
    pub attempts: Vec<String>,
}

impl TaskRow {
    pub fn row(&self) -> [Phrase; 5] {
        let checks = Some(self.task.plan.checks.len())
            .filter(|count| *count > 0)
            .map(|count| text::count(count, "check"));
        let earlier: Vec<_> = self.task.after.iter().map(ToString::to_string).collect();
        let remark = match &self.task.start_error {
            Some(cause) => Tone::Bad.say(format!("could not start: {cause}")),
            None if self.task.queued.is_some() && !earlier.is_empty() => {
                Tone::Faint.say(format!("after {}", text::list(&earlier)))
            }
            None => Tone::Plain.say(text::list(&self.attempts)),
        };
        let status = match self.task.queued {
            Some(_) => "queued",
            None => self.task.status.word(),
        };
        [
            Tone::Faint.say(self.id.to_string()),
            Tone::Active.say(status),
            Tone::Strong.say(&self.task.title),
            Tone::Faint.say(checks.unwrap_or_default()),
            remark,
        ]
    }
}

pub fn list(project: &Project) -> Result<Vec<TaskRow>> {
    let lanes = project.journal.lanes_since(Revision(0), true)?.changed;
    let attempts = |id| {
        lanes
            .iter()
            .filter(|listed| listed.lane.opening.task == id)
            .map(|listed| listed.lane.name().into())
            .collect()
    };
    Ok(project
        .journal
        .tasks()?
        .into_iter()
        .map(|(id, task)| TaskRow {
            id,
            task,
            attempts: attempts(id),
        })
        .collect())
}

/// Marking a task as done counts too, for work that landed some other way.
pub fn has_landed(project: &Project, id: TaskId) -> Result<bool> {
    let task = project.journal.task(id);
    let is_done = task.is_ok_and(|task| task.status == TaskStatus::Done);
    Ok(is_done || project.journal.has_task_landed(id)?)
}

/// Changes a task, or creates one if there is no id. Its existing lanes keep their brief and plan.
pub fn save(
    project: &Project,
    id: Option<TaskId>,
    change: impl FnOnce(&mut Task),
) -> Result<TaskId> {
    project.journal.write(|writer| {
        let mut task = match id {
            Some(id) => project.journal.task(id)?,
            None => Task::default(),
        };
        let before = task.clone();
        change(&mut task);
        for earlier in task.after.iter().filter(|_| task.after != before.after) {
            project.journal.task(*earlier)?;
        }
        brief::check_prompt(&task.prompt)?;
        if task.issue.is_none() {
            task.title = brief::title(&task.prompt, &task.title);
        }
        if task.title.is_empty() {
            return Err(Error::refused("the task is empty").hint("say what is to be done"));
        }
        writer.save_task(id, &task)
    })
}
