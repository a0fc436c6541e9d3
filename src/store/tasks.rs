//! Tasks in the journal.

use rusqlite::{OptionalExtension, params};

use super::{Journal, ProjectEvent, Writer, decode, encode};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::TaskId;
use crate::model::lane::task::Task;

impl Journal {
    /// Oldest first. One that cannot be read hides no other.
    pub fn tasks(&self) -> Result<Vec<(TaskId, Task)>> {
        let mut query = self.db.prepare("SELECT id, body FROM tasks ORDER BY id")?;
        let damaged = |cause| Task {
            title: format!("(a damaged record: {cause})"),
            ..Task::default()
        };
        let tasks = query.query_map([], |row| {
            Ok((TaskId(row.get(0)?), decode(row, 1).unwrap_or_else(damaged)))
        })?;
        Ok(tasks.collect::<rusqlite::Result<_>>()?)
    }

    pub fn task(&self, id: TaskId) -> Result<Task> {
        let found = self
            .db
            .query_row("SELECT body FROM tasks WHERE id = ?", [id.0], |row| {
                Ok(decode(row, 0))
            })
            .optional()?;
        let unknown = || {
            Error::refused(format!("there is no task {id}"))
                .hint("`sluice task ls --all` lists them")
        };
        found
            .ok_or_else(unknown)?
            .map_err(|cause| Error::refused(format!("the record of task {id} is damaged: {cause}")))
    }
}

impl Writer<'_> {
    /// With no id, a new one.
    pub fn save_task(&self, id: Option<TaskId>, task: &Task) -> Result<TaskId> {
        self.db.execute(
            "INSERT OR REPLACE INTO tasks (id, body) VALUES (?, ?)",
            params![id.map(|id| id.0), encode(task)?],
        )?;
        let id = TaskId(self.db.last_insert_rowid());
        self.log(&format!("task/{id}"), &ProjectEvent::TaskSaved(task))?;
        Ok(id)
    }

    /// For a task that was made for a lane which then failed to open.
    pub fn forget_task(&self, id: TaskId) -> Result<()> {
        self.db.execute("DELETE FROM tasks WHERE id = ?", [id.0])?;
        Ok(())
    }
}
