//! The feeds and verbs of each project that the cockpit shows, and news of one that is added.

use std::path::PathBuf;

use tokio::sync::mpsc;

use super::board::{Board, ProjectNo};
use super::effects::{Action, Effects};
use super::feeds::Feeds;
use super::message::{EventSender, Message};
use super::state::State;
use crate::model::base::error::Result;
use crate::ops::Project;
use crate::ops::project::projects;
use crate::process::local::LocalEnv;
use crate::process::lock::{Lock, Purpose};
use crate::watch::Watch;

/// Each list is in the order of the projects' numbers.
pub struct Projects {
    pub feeds: Vec<Feeds>,
    pub effects: Vec<Effects>,
    /// Each one's own name, and its folder.
    folders: Vec<(String, PathBuf)>,
    to: mpsc::UnboundedSender<(ProjectNo, Message)>,
}

impl Projects {
    pub fn new(to: mpsc::UnboundedSender<(ProjectNo, Message)>) -> Self {
        Self {
            feeds: Vec::new(),
            effects: Vec::new(),
            folders: Vec::new(),
            to,
        }
    }

    /// The first takes the board that the state began with. One that is shown already is passed
    /// over.
    pub fn add(&mut self, state: &mut State, project: &Project) -> Result<()> {
        let (number, top) = (ProjectNo(self.feeds.len()), project.top());
        if self.folders.iter().any(|(_, other)| *other == top) {
            return Ok(());
        }
        let sender = EventSender {
            from: number,
            to: self.to.clone(),
        };
        self.feeds.push(Feeds::start(project, sender.clone())?);
        self.effects
            .push(Effects::new(project.location.clone(), sender));
        self.folders.push((project.name(), top));
        state
            .others
            .extend((number != state.here.number).then(|| Board {
                number,
                ..Board::default()
            }));
        for (number, name) in projects::names(&self.folders).into_iter().enumerate() {
            state.board_mut(ProjectNo(number)).name = name;
        }
        Ok(())
    }

    /// Ends the feeds, and gives the actions that may still be running.
    pub fn finish(self) -> Vec<Action> {
        drop(self.feeds);
        self.effects
            .into_iter()
            .flat_map(Effects::into_actions)
            .collect()
    }
}

/// After each change to the list, sends those on it that open. `project add` has named any that do
/// not.
pub fn watch_list(local: &LocalEnv, to: mpsc::UnboundedSender<Project>) -> Result<Watch> {
    let (local, lock) = (local.clone(), projects::lock(local)?);
    // Only a file that exists can be watched.
    drop(Lock::try_take(&lock, Purpose::Other)?);
    Watch::locks(&lock, move || {
        let listed = projects::list(&local).unwrap_or_default();
        listed
            .iter()
            .filter_map(|path| projects::open(&local, path).ok())
            .for_each(|project| drop(to.send(project)));
    })
}
