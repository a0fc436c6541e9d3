//! The feeds and requests of each project that the cockpit shows.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio::sync::mpsc;

use super::feeds::Feeds;
use super::message::{EventSender, Message};
use super::requests::{Requests, Running};
use super::state::{Board, ProjectNo, State};
use crate::api::local::{self, OpenProject};
use crate::model::base::error::Result;

pub struct Connected {
    pub feeds: Feeds,
    pub requests: Requests,
    name: String,
    top: PathBuf,
}

pub struct Projects {
    pub shown: BTreeMap<ProjectNo, Connected>,
    /// A number is never used twice, so a late message cannot reach another project.
    next_number: usize,
    /// The requests of projects that are no longer shown.
    left_running: Vec<Running>,
    to: mpsc::UnboundedSender<(ProjectNo, Message)>,
}

impl Projects {
    pub fn new(to: mpsc::UnboundedSender<(ProjectNo, Message)>) -> Self {
        Self {
            shown: BTreeMap::new(),
            next_number: 0,
            left_running: Vec::new(),
            to,
        }
    }

    /// The first takes the board that the state began with. One that is shown already is passed
    /// over.
    pub fn add(&mut self, state: &mut State, project: OpenProject) -> Result<()> {
        if self.shown.values().any(|shown| shown.top == project.top) {
            return Ok(());
        }
        let number = ProjectNo(self.next_number);
        let sender = self.sender(number);
        let feeds = Feeds::start(&project.caller, &sender)?;
        self.next_number += 1;
        if number != state.here.number {
            state.others.push(Board::new(number, project.name.clone()));
        }
        if let Some(board) = state.board_mut(number) {
            board.needs_init = project.needs_init();
        }
        let connected = Connected {
            feeds,
            requests: Requests::new(project.caller, sender),
            name: project.name,
            top: project.top,
        };
        self.shown.insert(number, connected);
        self.name_boards(state);
        Ok(())
    }

    pub fn sender(&self, from: ProjectNo) -> EventSender {
        let to = self.to.clone();
        EventSender { from, to }
    }

    /// Shows these projects and no others.
    pub fn replace(&mut self, state: &mut State, wanted: Vec<OpenProject>) {
        let tops = Vec::from_iter(wanted.iter().map(|project| project.top.clone()));
        for project in wanted {
            if let Err(fault) = self.add(state, project) {
                state.add_fault(fault);
            }
        }
        let is_removed = |number: &ProjectNo, shown: &mut Connected| {
            !tops.contains(&shown.top) && state.remove_project(*number)
        };
        for (_, removed) in self.shown.extract_if(.., is_removed) {
            self.left_running.extend(removed.requests.into_running());
        }
        self.name_boards(state);
    }

    fn name_boards(&self, state: &mut State) {
        let folders = self
            .shown
            .values()
            .map(|shown| (shown.name.clone(), shown.top.clone()));
        let names = local::distinct_names(&Vec::from_iter(folders));
        for (number, name) in self.shown.keys().zip(names) {
            if let Some(board) = state.board_mut(*number) {
                board.name = name;
            }
        }
    }

    /// Ends the feeds, and gives the requests that may still be running.
    pub fn finish(mut self) -> Vec<Running> {
        for shown in self.shown.into_values() {
            self.left_running.extend(shown.requests.into_running());
        }
        self.left_running
    }
}
