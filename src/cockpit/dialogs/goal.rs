//! Asks for a goal, for which an agent then plans a workflow.

use crossterm::event::KeyEvent;

use super::{Dialog, Next, is_plain_enter};
use crate::api::commands::{Goal, PlanGoal};
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, frame};

/// Its text is among the state's drafts.
pub struct GoalDialog;

impl Dialog for GoalDialog {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        if !is_plain_enter(key) {
            state.drafts.goal.key(key);
            return Next::Stay;
        }
        let text = std::mem::take(&mut state.drafts.goal).text();
        if !text.trim().is_empty() {
            let goal = Goal {
                text,
                ..Goal::default()
            };
            begin(state, PlanGoal { goal });
        }
        Next::Close
    }

    fn paste(&mut self, state: &mut State, pasted: &str) {
        state.drafts.goal.paste(pasted);
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let title = "Goal: prose or a pasted plan, for an agent to turn into a workflow";
        let hints = [("Enter", "plan"), ("Ctrl-j", "new line"), ("Esc", "close")];
        let area = frame::dialog(state, title, 12, &hints, canvas);
        state.drafts.goal.draw(area, true, canvas);
    }
}
