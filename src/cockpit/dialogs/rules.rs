//! Lists the rules that let agents' calls run unasked, and withdraws them.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::{Dialog, Next, scroll_by};
use crate::api::commands::{ListRules, RuleRow, WithdrawRule};
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, Target, cursor, frame, prose, slide};

#[derive(Default)]
pub struct Rules {
    rules: Vec<RuleRow>,
    at: usize,
}

impl Rules {
    pub fn open(state: &mut State) {
        state.dialogs.open(Self::default());
        state.send(ListRules);
    }

    pub fn load(&mut self, rules: Vec<RuleRow>) {
        self.at = slide(self.at, 0, rules.len());
        self.rules = rules;
    }
}

impl Dialog for Rules {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        match (key.code, self.rules.get(self.at)) {
            (KeyCode::Char('x'), Some(row)) => state.send(WithdrawRule { rule: row.rule.id }),
            (code, _) => self.at = slide(self.at, scroll_by(code), self.rules.len()),
        }
        Next::Stay
    }

    fn click(&mut self, _: &mut State, target: Target) -> Next {
        if let Target::Item(at) = target {
            self.at = at;
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let hints = [("x", "withdraw"), ("Esc", "close")];
        let height = self.rules.len().max(1);
        let area = frame::dialog(state, "Rules: these run unasked", height, &hints, canvas);
        if self.rules.is_empty() {
            canvas.put(
                [&Line::from(" None. A key on an approval card makes one.")],
                area,
            );
        }
        canvas.put_list(self.rules.len(), self.at, area, |at| {
            let [_, scope, kind] = self.rules[at].row();
            let lead = cursor(at == self.at);
            Line::from(vec![
                lead,
                prose::span(&scope),
                "  ".into(),
                prose::span(&kind),
            ])
        });
    }
}
