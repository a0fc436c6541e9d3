//! The backlog.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::{Line, Span};

use super::{Dialog, NewLaneDialog, Next, scroll_by};
use crate::api::commands::{ListTasks, QueueTasks, SaveTask, TaskRow};
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, Target, cursor, frame, prose, slide, step};
use crate::model::base::text;
use crate::model::lane::task::TaskStatus;

#[derive(Default)]
pub struct Tasks {
    pub tasks: Vec<TaskRow>,
    at: usize,
}

impl Tasks {
    pub fn open(state: &mut State) {
        state.dialogs.open(Self::default());
        state.send(ListTasks);
    }
}

impl Dialog for Tasks {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        match (key.code, self.tasks.get(self.at)) {
            (KeyCode::Enter, Some(row)) => {
                NewLaneDialog::open_for_task(state, row.id, &row.task.prompt);
                return Next::Close;
            }
            (KeyCode::Char('n'), _) => {
                NewLaneDialog::open(state, None);
                return Next::Close;
            }
            (KeyCode::Char('+'), Some(row)) => {
                let queue = QueueTasks {
                    tasks: vec![row.id],
                    ..QueueTasks::default()
                };
                begin(state, queue);
            }
            (KeyCode::Char('s'), Some(row)) => {
                let next = step(row.task.status as usize, 1, TaskStatus::ALL.len());
                state.send(SaveTask {
                    task: Some(row.id),
                    status: Some(TaskStatus::ALL[next]),
                    ..SaveTask::default()
                });
            }
            (code, _) => self.at = slide(self.at, scroll_by(code), self.tasks.len()),
        }
        Next::Stay
    }

    /// A second click opens the task.
    fn click(&mut self, state: &mut State, target: Target) -> Next {
        match target {
            Target::Item(at) if at == self.at => return self.key(state, KeyCode::Enter.into()),
            Target::Item(at) => self.at = at,
            _ => {}
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let hints = [
            ("Enter", "open a lane, or edit"),
            ("n", "new"),
            ("+", "queue"),
            ("s", "next status"),
            ("Esc", "close"),
        ];
        let area = frame::dialog(state, "Tasks", self.tasks.len().max(1), &hints, canvas);
        if self.tasks.is_empty() {
            let words = " None yet. In the new-lane dialog, Ctrl-t keeps a task for later.";
            canvas.put([&Line::from(words)], area);
        }
        let width = usize::from(area.width);
        let widths = [3, 8, width / 2, 9, width / 3];
        canvas.put_list(self.tasks.len(), self.at, area, |at| {
            let cells = self.tasks[at]
                .row()
                .into_iter()
                .zip(widths)
                .map(|(cell, width)| {
                    Span::styled(text::fit(&cell.text, width) + " ", prose::style(cell.tone))
                });
            Line::from_iter([cursor(at == self.at)].into_iter().chain(cells))
        });
    }
}
