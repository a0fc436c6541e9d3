//! The feeds and requests of each project that the cockpit shows.

use std::path::PathBuf;

use tokio::sync::mpsc;

use super::board::{Board, ProjectNo};
use super::feeds::Feeds;
use super::message::{EventSender, Message};
use super::requests::{Requests, Running};
use super::state::State;
use crate::api::local::{self, OpenProject};
use crate::model::base::error::Result;

/// Each list is in the order of the projects' numbers.
pub struct Projects {
    pub feeds: Vec<Feeds>,
    pub requests: Vec<Requests>,
    /// Each one's own name, and its folder.
    folders: Vec<(String, PathBuf)>,
    to: mpsc::UnboundedSender<(ProjectNo, Message)>,
}

impl Projects {
    pub fn new(to: mpsc::UnboundedSender<(ProjectNo, Message)>) -> Self {
        Self {
            feeds: Vec::new(),
            requests: Vec::new(),
            folders: Vec::new(),
            to,
        }
    }

    /// The first takes the board that the state began with. One that is shown already is passed
    /// over.
    pub fn add(&mut self, state: &mut State, project: OpenProject) -> Result<()> {
        if self.folders.iter().any(|(_, top)| *top == project.top) {
            return Ok(());
        }
        let number = ProjectNo(self.feeds.len());
        let sender = EventSender {
            from: number,
            to: self.to.clone(),
        };
        self.feeds.push(Feeds::start(&project.caller, &sender)?);
        self.requests.push(Requests::new(project.caller, sender));
        self.folders.push((project.name, project.top));
        if number != state.here.number {
            state.others.push(Board {
                number,
                ..Board::default()
            });
        }
        for (number, name) in local::distinct_names(&self.folders).into_iter().enumerate() {
            state.board_mut(ProjectNo(number)).name = name;
        }
        Ok(())
    }

    /// Ends the feeds, and gives the requests that may still be running.
    pub fn finish(self) -> Vec<Running> {
        drop(self.feeds);
        self.requests
            .into_iter()
            .flat_map(Requests::into_running)
            .collect()
    }
}
