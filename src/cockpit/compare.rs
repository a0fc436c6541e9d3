//! The Compare dialog: the attempts at the selected lane's task.

use std::collections::HashMap;

use crossterm::event::{KeyCode, KeyEvent};

use super::dialog;
use super::state::State;
use crate::api::Command;
use crate::api::commands::{DiffLanes, LandOptions, ProposeLanding, ReadEfforts};
use crate::model::agent::timeline::Effort;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneView;
use crate::present::tone::Sentence;

#[derive(Default)]
pub struct Compare {
    pub efforts: HashMap<LaneId, Effort>,
    /// What `d` compares the selected attempt with, if not its neighbour.
    pub marked: Option<LaneId>,
    /// Shown in place of the table.
    pub diff: Option<(String, Vec<Sentence>)>,
    pub scroll: usize,
}

/// Oldest first, so that the columns stay where they are.
pub fn attempts(state: &State) -> Vec<&LaneView> {
    let Some(own) = state.lane().map(LaneView::lane) else {
        return Vec::new();
    };
    let mut all: Vec<_> = state
        .here
        .lanes
        .iter()
        .filter(|view| {
            view.lane().id == own.id
                || (view.lane().competes_with(own)
                    && (state.show_closed || !view.lane().is_closed()))
        })
        .collect();
    all.sort_by_key(|view| view.lane().id);
    all
}

pub fn load(state: &State) -> ReadEfforts {
    ReadEfforts {
        lanes: attempts(state).iter().map(|view| view.lane().id).collect(),
    }
}

impl Compare {
    /// The selected column is the cockpit's selected lane.
    pub fn key(&mut self, state: &mut State, key: KeyEvent, furthest: usize) -> Option<Command> {
        let lanes: Vec<_> = attempts(state).iter().map(|view| view.lane().id).collect();
        let selected = state.selected?;
        let beside = |by| {
            lanes
                .get(dialog::step(
                    lanes.iter().position(|lane| *lane == selected)?,
                    by,
                    lanes.len(),
                ))
                .copied()
        };
        match key.code {
            KeyCode::Char('d') if self.diff.is_some() => {
                self.diff = None;
                self.scroll = 0;
            }
            KeyCode::Left | KeyCode::Char('h') if self.diff.is_none() => state.select(beside(-1)),
            KeyCode::Right | KeyCode::Char('l') | KeyCode::Tab if self.diff.is_none() => {
                state.select(beside(1))
            }
            KeyCode::Char(' ') => {
                self.marked = Some(selected).filter(|_| self.marked != Some(selected))
            }
            KeyCode::Char('d') => {
                let other = self
                    .marked
                    .filter(|other| *other != selected)
                    .or(beside(-1))?;
                let name = |id| {
                    let view = state.here.lanes.iter().find(|view| view.lane().id == id)?;
                    Some(view.lane().name().to_owned())
                };
                let names = vec![name(other)?, name(selected)?];
                return Some(DiffLanes { names }.into());
            }
            KeyCode::Char('L') => {
                return Some(Command::ProposeLanding(ProposeLanding {
                    lanes: vec![selected.into()],
                    all_ready: false,
                    options: LandOptions {
                        pick: true,
                        ..LandOptions::default()
                    },
                }));
            }
            code => {
                self.scroll = self
                    .scroll
                    .saturating_add_signed(dialog::scroll_by(code))
                    .min(furthest)
            }
        }
        None
    }
}
