//! Writes the agent's timeline.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::Value;

use super::recorder::Recorder;
use crate::model::agent::pane::{Source, State};
use crate::model::agent::timeline::{Content, Step};
use crate::model::base::secrets::Secrets;
use crate::ops::agents::launch::Launch;
use crate::ops::project::secrets;

pub struct TimelineWriter {
    recorder: Rc<Recorder>,
    worktree: String,
    /// Present if arguments and results are to be kept.
    secrets: Option<Secrets>,
    in_turn: Cell<bool>,
}

impl TimelineWriter {
    pub fn new(recorder: Rc<Recorder>, launch: &Launch) -> Self {
        let secrets = launch.keeps_content.then(|| {
            secrets::of_project(&recorder.project)
                .with(launch.env.pairs().chain(launch.program.env.clone()))
        });
        Self {
            recorder,
            worktree: launch.dir.display().to_string(),
            secrets,
            in_turn: Cell::default(),
        }
    }

    pub fn add(&self, step: &Step) {
        self.recorder.add_step(step);
    }

    pub fn content(&self, value: Value) -> Content {
        Content::of(value, &self.worktree, |text| {
            self.secrets.as_ref().map(|secrets| secrets.mask(&text))
        })
    }

    /// Records the start or end of a turn, if the agent itself reported it. States that Sluice read
    /// from a title or a screen are left out.
    pub fn state(&self, state: State, source: Source) {
        if !matches!(source, Source::Events | Source::Status) {
            return;
        }
        match state {
            State::Working if !self.in_turn.get() => {
                self.in_turn.set(true);
                self.add(&Step::TurnBegan);
            }
            State::Settled | State::Error if self.in_turn.get() => {
                self.in_turn.set(false);
                self.add(&Step::TurnEnded {
                    failed: state == State::Error,
                });
            }
            _ => {}
        }
    }

    pub fn note_lost_contact(&self) {
        if self.in_turn.get() {
            self.add(&Step::Gap);
        }
    }
}
