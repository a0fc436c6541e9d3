//! Loads what the cockpit shows, in the background. Each feed sleeps until something happens.

mod diffs;
mod files;
mod graph;
mod page;
mod preview;
mod wall;

use std::sync::mpsc;

use tokio::sync::watch;

#[cfg(test)]
pub use self::diffs::draw_diff;
use super::dialogs::inbox::InboxDialog;
use super::layout;
use super::message::{EventSender, Message};
use super::panels::files::FilesKey;
use super::panels::graph::GraphKey;
use super::panels::{self, DiffKey, changes};
use super::state::{Focus, ProjectNo, State, Tab};
use crate::api::Caller;
use crate::api::live::approvals::Approvals;
use crate::api::live::{Interest, Subscription};
use crate::model::agent::pane::{Address, Pane};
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
    diffs: KeyedFeed<Vec<DiffKey>>,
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
        tokio::spawn(wall::feed(caller.clone(), tiles, sender.clone()));
        let (preview, wanted) = watch::channel(None);
        tokio::spawn(preview::feed(caller.clone(), wanted, sender.clone()));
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
    pub fn follow(&mut self, state: &State, project: ProjectNo, is_visible: bool) {
        let lane = state.lane().filter(|_| project == state.here.number);
        let record = lane.map(LaneView::lane);
        self.live.set_interest(Interest {
            closed_lanes: state.selection.shows_all,
            selected: record.map(|lane| lane.parent_lane().unwrap_or(lane.id)),
        });
        let in_panel = lane.filter(|_| panels::is_visible(state));
        let in_files = in_panel.filter(|_| state.selection.tab == Tab::Files);
        (self.files).want(in_files.and_then(|view| state.panels.files.key(view)));
        self.diffs
            .want(in_panel.and_then(|view| diff_keys(state, view)));
        self.graphs.want(lane.and_then(|_| graph_key(state)));

        let previewed = in_panel.filter(|_| is_visible);
        set_if_changed(
            &self.preview,
            previewed.and_then(|view| preview_key(state, view)),
        );
        let screens = is_visible.then(|| wanted_screens(state, project));
        set_if_changed(&self.wall, screens.unwrap_or_default());
    }
}

/// The panes on the wall, and the one whose card is open.
fn wanted_screens(state: &State, project: ProjectNo) -> Vec<(LaneId, Address)> {
    let mut spots = Vec::from_iter(panels::wall::tiles(state).iter().map(|(row, _)| row.spot()));
    let card = state.dialogs.top::<InboxDialog>().and(state.inbox.card());
    spots.extend(card.map(|card| card.spot()));
    spots.retain(|(other, _)| *other == project);
    spots.sort();
    spots.dedup();
    let address = |spot| Some(reachable_pane(state.view_at(spot)?)?.address.clone());
    let addressed = spots
        .into_iter()
        .filter_map(|spot| Some((spot.1, address(spot)?)));
    addressed.collect()
}

fn reachable_pane(view: &LaneView) -> Option<&Pane> {
    let lane_state = &view.lane_state;
    (lane_state.pane.as_ref()).filter(|_| lane_state.lost_link().is_none())
}

fn preview_key(state: &State, view: &LaneView) -> Option<preview::Wanted> {
    if state.selection.tab != Tab::Agent || state.selection.focus == Focus::Terminal {
        return None;
    }
    let pane = reachable_pane(view)?;
    Some(preview::Wanted {
        lane: view.lane().id,
        generation: pane.generation,
        address: pane.address.clone(),
        size: layout::size_for_panes(state),
        with_scrollback: state.panels.agent.scroll > 0,
    })
}

fn diff_keys(state: &State, view: &LaneView) -> Option<Vec<DiffKey>> {
    match state.selection.tab {
        Tab::Changes => Some(changes::wanted_diffs(state, view)),
        Tab::Files => Some(vec![panels::files::wanted_diff(state, view)?]),
        _ => None,
    }
}

fn graph_key(state: &State) -> Option<GraphKey> {
    if state.selection.tab != Tab::Graph {
        return None;
    }
    let run = state.run()?;
    Some(GraphKey {
        run: run.id,
        length: run.length,
        state: run.state,
        at: state.panels.graph.at,
    })
}
