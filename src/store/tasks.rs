//! Tasks in the journal.

use std::collections::BTreeMap;

use rusqlite::{OptionalExtension, params};

use super::schema::IS_QUEUED;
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

    /// Oldest first.
    pub fn queued_tasks(&self) -> Result<Vec<(TaskId, Task)>> {
        let sql = format!("SELECT id, body FROM tasks WHERE {IS_QUEUED} ORDER BY id");
        let mut query = self.db.prepare_cached(&sql)?;
        let mut rows = query.query([])?;
        let mut tasks = Vec::new();
        while let Some(row) = rows.next()? {
            if let Ok(task) = decode(row, 1) {
                tasks.push((TaskId(row.get(0)?), task));
            }
        }
        Ok(tasks)
    }

    /// The task of each issue that has one, by the issue's address.
    pub fn tasks_of_issues(&self) -> Result<BTreeMap<String, TaskId>> {
        let mut query = self.db.prepare(
            r#"SELECT body ->> '$.issue.url', id FROM tasks
                WHERE instr(body, '"issue":{') AND json_valid(body)"#,
        )?;
        let rows = query.query_map([], |row| Ok((row.get(0)?, TaskId(row.get(1)?))))?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    /// Whether any lane of the task, deleted ones too, has a landing that stands.
    pub fn has_task_landed(&self, id: TaskId) -> Result<bool> {
        let query = r#"SELECT EXISTS (SELECT 1 FROM lanes
            WHERE instr(body, '"task":' || ?1 || ',') AND json_valid(body)
            AND body ->> '$.task' = ?1 AND json_array_length(body, '$.landings') > 0)"#;
        Ok(self.db.query_row(query, [id.0], |row| row.get(0))?)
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
