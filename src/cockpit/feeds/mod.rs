//! Loads what the cockpit shows, in the background. Each feed sleeps until something happens.

mod diffs;
mod files;
mod graph;
mod highlight;
mod page;
mod preview;
mod wall;

use std::sync::mpsc;

use tokio::sync::watch;

use super::board::Board;
use super::browse::{DiffKey, FilesKey};
use super::graph::GraphKey;
use super::message::{EventSender, Message};
use super::state::{State, Tab};
use super::view;
use crate::api::Caller;
use crate::api::live::approvals::Approvals;
use crate::api::live::{Interest, Subscription};
use crate::model::agent::pane::Address;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::status::view::LaneView;

/// A thread that works out whatever its latest key names.
struct KeyedFeed<Key> {
    keys: mpsc::Sender<Key>,
    wanted: Option<Key>,
}

impl<Key: Clone + PartialEq> KeyedFeed<Key> {
    fn new(keys: mpsc::Sender<Key>) -> Self {
        Self { keys, wanted: None }
    }

    fn want(&mut self, key: Option<Key>) {
        if self.wanted == key {
            return;
        }
        self.wanted = key.clone();
        if let Some(key) = key {
            self.keys.send(key).ok();
        }
    }
}

fn set_if_changed<T: PartialEq>(channel: &watch::Sender<T>, value: T) {
    if *channel.borrow() != value {
        channel.send_replace(value);
    }
}

pub struct Feeds {
    pub approvals: Approvals,
    live: Subscription,
    preview: watch::Sender<Option<preview::Wanted>>,
    wall: watch::Sender<Vec<(LaneId, Address)>>,
    diffs: KeyedFeed<DiffKey>,
    files: KeyedFeed<FilesKey>,
    graphs: KeyedFeed<GraphKey>,
}

impl Feeds {
    pub fn start(caller: &Caller, sender: &EventSender) -> Result<Self> {
        let updates = sender.clone();
        let live = Subscription::start(caller, move |update| updates.send(Message::Live(update)))?;
        let asks = sender.clone();
        let approvals = Approvals::start(caller, move |event| asks.send(Message::Approval(event)))?;
        let (wall, tiles) = watch::channel(Vec::new());
        tokio::spawn(wall::feed(caller.local.clone(), tiles, sender.clone()));
        let (preview, wanted) = watch::channel(None);
        tokio::spawn(preview::feed(caller.local.clone(), wanted, sender.clone()));
        Ok(Self {
            approvals,
            live,
            preview,
            wall,
            diffs: KeyedFeed::new(diffs::start(caller.clone(), sender.clone())),
            files: KeyedFeed::new(files::start(caller.clone(), sender.clone())),
            graphs: KeyedFeed::new(graph::start(caller.clone(), sender.clone())),
        })
    }

    /// Points the feeds at what is on the screen now.
    pub fn follow(&mut self, state: &State, board: &Board, is_visible: bool) {
        let lane = state.lane().filter(|_| board.number == state.here.number);
        let record = lane.map(LaneView::lane);
        self.live.set_interest(Interest {
            closed_lanes: state.show_closed,
            selected: record.map(|lane| lane.parent_lane().unwrap_or(lane.id)),
        });
        self.files
            .want(lane.and_then(|view| files_key(state, view)));
        self.diffs.want(lane.and_then(|view| diff_key(state, view)));
        self.graphs.want(lane.and_then(|_| graph_key(state)));

        let mut previewed = None;
        let mut tiles = Vec::new();
        if is_visible {
            previewed = lane.and_then(|view| preview_key(state, view));
            for (row, _) in view::wall_tiles(state) {
                if row.board.number == board.number
                    && let Some(pane) = &row.view.lane_state.pane
                {
                    tiles.push((row.view.lane().id, pane.address.clone()));
                }
            }
        }
        set_if_changed(&self.preview, previewed);
        set_if_changed(&self.wall, tiles);
    }
}

fn preview_key(state: &State, view: &LaneView) -> Option<preview::Wanted> {
    if state.tab != Tab::Terminal || state.wall.is_some() {
        return None;
    }
    let pane = view.lane_state.pane.as_ref()?;
    Some(preview::Wanted {
        lane: view.lane().id,
        generation: pane.generation,
        address: pane.address.clone(),
        size: state.size,
    })
}

fn files_key(state: &State, view: &LaneView) -> Option<FilesKey> {
    if state.tab != Tab::Files {
        return None;
    }
    Some(FilesKey {
        lane: view.lane().id,
        tree: view.ledger()?.tree.clone()?,
        query: state.browse.query.clone(),
        open: state.browse.open.clone(),
    })
}

fn diff_key(state: &State, view: &LaneView) -> Option<DiffKey> {
    let (change, form) = state.shown_file()?;
    Some(DiffKey {
        lane: view.lane().id,
        change,
        form,
        width: view::diff_width(state),
        theme: state.theme,
    })
}

fn graph_key(state: &State) -> Option<GraphKey> {
    if state.tab != Tab::Graph {
        return None;
    }
    let run = state.run()?;
    Some(GraphKey {
        run: run.id,
        length: run.length,
        state: run.state,
        at: state.graph.at,
    })
}
