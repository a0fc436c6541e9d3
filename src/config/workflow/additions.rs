//! Reads the file in which an agent revises a blocked run. It has no key for a command, an agent or
//! a limit.

use super::{id, inner_globs};
use crate::config::Source;
use crate::config::field::{self, Field, Table};
use crate::model::base::error::{Error, Result};
use crate::model::workflow::additions::Additions;
use crate::model::workflow::{Kind, Node, TaskNode};

/// A new task has the agent and the attempts of `pattern`, and its paths unless it names others.
pub fn read_additions(source: &Source, pattern: &TaskNode) -> Result<Additions> {
    field::read(source, |top| {
        let tasks = top.read("tasks", |field| {
            field.list(|item| item.table(|table| task(table, pattern)))
        });
        let needs = top.read("needs", |field| field.map(Field::texts));
        match top.read("give_up", Field::non_blank) {
            Some(why) => Err(Error::negative(format!("its agent gave up: {why}"))),
            None => Ok(Additions {
                tasks: tasks.unwrap_or_default(),
                needs: needs.unwrap_or_default(),
            }),
        }
    })?
}

fn task(table: &mut Table, pattern: &TaskNode) -> Node {
    let id = table.need("id").and_then(id).unwrap_or_default();
    let needs = table.read("needs", Field::texts).unwrap_or_default();
    let prompt = table.need("prompt").and_then(Field::non_blank);
    let paths = table.read("paths", inner_globs);
    let mut verify = table.read("verify", Field::texts).unwrap_or_default();
    verify.sort();
    verify.dedup();
    let task = TaskNode {
        prompt: prompt.unwrap_or_default(),
        paths: paths.unwrap_or_else(|| pattern.paths.clone()),
        verify,
        criteria: Vec::new(),
        keep_tests: true,
        ..pattern.clone()
    };
    Node {
        id,
        needs,
        kind: Kind::Task(task),
    }
}
