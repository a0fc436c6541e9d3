//! Where the cockpit's news comes from. Each feed sleeps until something happens.

mod approval_server;
mod checkout;
mod diffs;
mod files;
mod graph;
mod highlight;
mod inspector;
mod page;
mod preview;
mod pulls;
mod radar;
mod roster;
mod wall;

use super::board::{Board, Row};
use super::browse::{DiffKey, FilesKey};
use super::graph::GraphKey;
use super::message::EventSender;
use super::state::{State, Tab};
use super::view;
use crate::model::agent::approval::Decision;
use crate::model::agent::pane::Address;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneView;
use crate::ops::Project;
use crate::ops::status::Content;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use tokio::sync::{broadcast, watch};

/// Each lane's latest snapshot. A diff is drawn from objects that last only as long as that does.
#[derive(Clone, Default)]
struct Contents(Arc<Mutex<HashMap<LaneId, Arc<Content>>>>);

impl Contents {
    fn lock(&self) -> MutexGuard<'_, HashMap<LaneId, Arc<Content>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Feeds {
    pub decisions: broadcast::Sender<Decision>,
    contents: Contents,
    inspector: mpsc::Sender<inspector::Job>,
    preview: watch::Sender<Option<preview::Wanted>>,
    diffs: mpsc::Sender<DiffKey>,
    diff: Option<DiffKey>,
    files: mpsc::Sender<FilesKey>,
    listing: Option<FilesKey>,
    show_closed: bool,
    pulls: mpsc::Sender<Vec<LaneId>>,
    with_pulls: Vec<LaneId>,
    graphs: mpsc::Sender<GraphKey>,
    graph: Option<GraphKey>,
    wall: watch::Sender<Vec<(LaneId, Address)>>,
}

impl Feeds {
    pub fn start(project: &Project, sender: EventSender) -> Result<Self> {
        let decisions = approval_server::start(project, sender.clone())?;
        let contents = Contents::default();
        let radar = radar::start(project.location.open()?, contents.clone(), sender.clone());
        let inspector = inspector::start(
            project.location.open()?,
            contents.clone(),
            radar,
            sender.clone(),
        );
        let graphs = graph::start(project.location.clone(), sender.clone());
        let pulls = pulls::start(project.location.clone(), sender.clone());
        project
            .checkout()
            .into_iter()
            .for_each(|checkout| checkout::start(checkout, sender.clone()));
        roster::start(project.location.open()?, inspector.clone(), sender.clone());
        let diffs = diffs::start(
            project.repo.common_dir.clone(),
            contents.clone(),
            sender.clone(),
        );
        let files = files::start(
            project.repo.common_dir.clone(),
            contents.clone(),
            sender.clone(),
        );
        let (wall, tiles) = watch::channel(Vec::new());
        tokio::spawn(wall::feed(project.local().clone(), tiles, sender.clone()));
        let (preview, wanted) = watch::channel(None);
        tokio::spawn(preview::feed(project.local().clone(), wanted, sender));
        Ok(Self {
            decisions,
            contents,
            inspector,
            preview,
            diffs,
            diff: None,
            files,
            listing: None,
            show_closed: false,
            pulls,
            with_pulls: Vec::new(),
            graphs,
            graph: None,
            wall,
        })
    }

    /// Points the feeds at what is on the screen now.
    pub fn follow(&mut self, state: &State, board: &Board, visible: bool) {
        let lane = state.lane().filter(|_| board.number == state.here.number);
        self.diff.take_if(|_| lane.is_none());
        let pane = lane.and_then(|view| Some((view.lane().id, view.lane_state.pane.as_ref()?)));
        let wanted = pane
            .filter(|_| visible && state.tab == Tab::Terminal && state.wall.is_none())
            .map(|(lane, pane)| preview::Wanted {
                lane,
                generation: pane.generation,
                address: pane.address.clone(),
                size: state.size,
            });
        self.preview
            .send_if_modified(|old| std::mem::replace(old, wanted.clone()) != wanted);

        let listed = lane.filter(|_| state.tab == Tab::Files).and_then(|view| {
            let (tree, browse) = (view.ledger()?.tree.clone()?, &state.browse);
            Some(FilesKey {
                lane: view.lane().id,
                tree,
                query: browse.query.clone(),
                open: browse.open.clone(),
            })
        });
        if std::mem::replace(&mut self.listing, listed.clone()) != listed {
            let _ = listed.map(|key| self.files.send(key));
        }
        if let Some((view, (change, form))) = lane.zip(state.shown_file()) {
            let key = DiffKey {
                lane: view.lane().id,
                change,
                form,
                width: view::diff_width(state),
                theme: state.theme,
            };
            if self.diff.replace(key.clone()).as_ref() != Some(&key) {
                let _ = self.diffs.send(key);
            }
        }
        let tiles = view::wall_tiles(state)
            .into_iter()
            .filter(|(row, _)| visible && row.board.number == board.number)
            .filter_map(|(Row { view, .. }, _)| {
                Some((
                    view.lane().id,
                    view.lane_state.pane.as_ref()?.address.clone(),
                ))
            });
        let tiles: Vec<_> = tiles.collect();
        self.wall
            .send_if_modified(|old| std::mem::replace(old, tiles.clone()) != tiles);
        let graph = state
            .run()
            .filter(|_| lane.is_some() && state.tab == Tab::Graph)
            .map(|run| GraphKey {
                run: run.id,
                length: run.length,
                state: run.state,
                at: state.graph.at,
            });
        if std::mem::replace(&mut self.graph, graph.clone()) != graph {
            let _ = graph.map(|key| self.graphs.send(key));
        }
        let with_pulls = board
            .lanes
            .iter()
            .map(LaneView::lane)
            .filter(|lane| !lane.is_closed() && lane.open_pull().is_some());
        let mut with_pulls: Vec<_> = with_pulls.map(|lane| lane.id).collect();
        with_pulls.sort();
        if std::mem::replace(&mut self.with_pulls, with_pulls.clone()) != with_pulls {
            let _ = self.pulls.send(with_pulls);
        }
        if state.show_closed && !std::mem::replace(&mut self.show_closed, true) {
            let _ = self.inspector.send(inspector::Job::IncludeClosed);
        }
    }
}

impl Drop for Feeds {
    /// The threads end with the process, and would leave the snapshots' folders behind.
    fn drop(&mut self) {
        self.contents.lock().clear();
    }
}
