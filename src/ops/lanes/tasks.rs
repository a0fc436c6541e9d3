//! `task`: the backlog.

use serde::{Deserialize, Serialize};

use crate::model::agent::brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Revision, TaskId};
use crate::model::base::text;
use crate::model::lane::task::{Task, TaskStatus};
use crate::ops::Project;
use crate::present::tone::{Phrase, Tone};
use crate::store::Writer;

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
    let rows = project.journal.lanes_since(Revision(0), true)?.changed;
    let mut lanes = Vec::from_iter(rows.into_iter().map(|row| row.lane));
    lanes.extend(project.journal.records(true)?);
    let attempts = |id| {
        lanes
            .iter()
            .filter(|lane| lane.opening.task == id && lane.parent_lane().is_none())
            .map(|lane| lane.name().into())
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

/// A task that is marked as done counts as landed, for work that landed some other way.
pub fn is_done(project: &Project, id: TaskId) -> bool {
    let task = project.journal.task(id);
    task.is_ok_and(|task| task.status == TaskStatus::Done)
}

/// Refuses a task that would wait in the queue for ever.
pub fn require_earlier_tasks(project: &Project, task: &Task) -> Result<()> {
    for earlier in &task.after {
        if project.journal.task(*earlier)?.status == TaskStatus::Dropped {
            return Err(
                Error::refused(format!("task {earlier} was dropped")).hint(format!(
                    "`sluice task status {earlier} done` lets later tasks start"
                )),
            );
        }
    }
    Ok(())
}

/// Takes the tasks that wait for a dropped one off the queue.
pub fn unqueue_after(project: &Project, writer: &Writer, dropped: TaskId) -> Result<()> {
    for (id, mut task) in project.journal.queued_tasks()? {
        if task.after.contains(&dropped) {
            task.queued = None;
            task.start_error = Some(format!("task {dropped} was dropped"));
            writer.save_task(Some(id), &task)?;
        }
    }
    Ok(())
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
        if task.after != before.after {
            require_earlier_tasks(project, &task)?;
        }
        if let Some(id) = id.filter(|_| task.status == TaskStatus::Dropped) {
            unqueue_after(project, writer, id)?;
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
