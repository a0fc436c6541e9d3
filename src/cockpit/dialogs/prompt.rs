//! A dialog that asks for one line: a reason, a name or a comment.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::{Dialog, Next};
use crate::api::LaneRef;
use crate::api::commands::{AddComment, LandOptions, ProposeLanding, Rename};
use crate::cockpit::state::State;
use crate::cockpit::update::begin;
use crate::cockpit::widgets::{Canvas, Field, frame};
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::lane::comment::{Comment, Spot};

enum Wanted {
    /// Why these lanes should land whatever their checks say.
    Reason(Vec<LaneId>),
    Name(LaneId),
    Comment(LaneId, Spot),
}

pub struct Prompt {
    wanted: Wanted,
    field: Field,
}

impl Prompt {
    fn new(wanted: Wanted, start: &str) -> Self {
        let field = Field::new(start);
        Self { wanted, field }
    }

    pub fn reason(lanes: Vec<LaneId>) -> Self {
        Self::new(Wanted::Reason(lanes), "")
    }

    pub fn name(lane: LaneId, name: &str) -> Self {
        Self::new(Wanted::Name(lane), name)
    }

    pub fn comment(lane: LaneId, spot: Spot, start: &str) -> Self {
        Self::new(Wanted::Comment(lane, spot), start)
    }
}

impl Dialog for Prompt {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        if key.code != KeyCode::Enter {
            self.field.key(key);
            return Next::Stay;
        }
        match (&self.wanted, self.field.given()) {
            // An empty comment takes the line's comment away.
            (Wanted::Comment(lane, spot), text) => {
                let comment = Comment {
                    spot: spot.clone(),
                    text: text.unwrap_or_default(),
                    reviewer: None,
                };
                state.send(AddComment {
                    lane: *lane,
                    comment,
                });
            }
            (_, None) => return Next::Stay,
            (Wanted::Reason(lanes), anyway) => {
                let options = LandOptions {
                    anyway,
                    ..LandOptions::default()
                };
                let lanes = LaneRef::all(lanes.clone());
                begin(
                    state,
                    ProposeLanding {
                        lanes,
                        all_ready: false,
                        options,
                    },
                );
            }
            (Wanted::Name(lane), Some(new_name)) => {
                let lane = (*lane).into();
                begin(state, Rename { lane, new_name });
            }
        }
        Next::Close
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        self.field.paste(pasted);
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let (title, remark, label) = match &self.wanted {
            Wanted::Reason(_) => (
                "Land whatever the checks say".into(),
                "Why? The reason goes on the record.",
                "go on",
            ),
            Wanted::Name(_) => (
                "Rename the lane".into(),
                "Its branch follows, unless it was pushed. Its folder stays.",
                "rename",
            ),
            Wanted::Comment(_, spot) => {
                let title = format!("Comment on {}:{}", spot.path, spot.line);
                (title, spot.code.trim(), "keep")
            }
        };
        let area = frame::dialog(
            state,
            &title,
            2,
            &[("Enter", label), ("Esc", "cancel")],
            canvas,
        );
        let mut field = self
            .field
            .spans(usize::from(area.width).saturating_sub(2), true);
        field.insert(0, " ".into());
        let remark = Line::from(format!(" {}", text::line(remark)).dim());
        canvas.put(&[remark, field.into()], area);
    }
}
