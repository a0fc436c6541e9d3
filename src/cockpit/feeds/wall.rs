//! The screens of the panes on the wall. A pane that floods is read no more often than any other.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::preview::{self, CAPTURE_INTERVAL};
use crate::cockpit::message::{EventSender, Message};
use crate::ipc::{Link, Reply, Request};
use crate::model::agent::pane::Address;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::process::local::LocalEnv;
use crate::process::logging::OrLog;
use crate::tmux::Server;

type Tiles = Vec<(LaneId, Address)>;

pub async fn feed(local: LocalEnv, mut wanted: watch::Receiver<Tiles>, sender: EventSender) {
    loop {
        let tiles = wanted.borrow_and_update().clone();
        let shown = async {
            // Without tmux the tiles keep their last screens, and say how each pane stands.
            show(&local, &tiles, &sender)
                .await
                .or_log("read the screens for the wall");
            std::future::pending().await
        };
        tokio::select! {
            changed = wanted.changed() => if changed.is_err() { return },
            () = shown => {}
        }
    }
}

async fn show(local: &LocalEnv, tiles: &Tiles, sender: &EventSender) -> Result<()> {
    let Some((_, first)) = tiles.first() else {
        return Ok(());
    };
    let server = Server::new(local, &first.tmux_socket)?;
    let (tick, mut ticks) = mpsc::unbounded_channel();
    let mut listeners = JoinSet::new();
    for (at, (_, address)) in tiles.iter().enumerate() {
        listeners.spawn(listen(at, address.socket.clone(), tick.clone()));
    }
    let mut due = BTreeSet::new();
    loop {
        if due.is_empty() {
            due.extend(ticks.recv().await);
        }
        tokio::time::sleep(CAPTURE_INTERVAL).await;
        due.extend(std::iter::from_fn(|| ticks.try_recv().ok()));
        let panes: Vec<_> = due
            .iter()
            .map(|at| tiles[*at].1.tmux_pane.as_str())
            .collect();
        let mut screens = server.screens(&panes).await?.into_iter();
        // The first pane without a screen has closed. The panes after it stay due.
        while let Some((at, screen)) = due.pop_first().zip(screens.next()) {
            sender.send(Message::Screen(tiles[at].0, preview::lines(&screen)));
        }
    }
}

async fn listen(at: usize, socket: PathBuf, tick: mpsc::UnboundedSender<usize>) -> Result<()> {
    let mut supervisor = Link::to(&socket).await?;
    supervisor.send(&Request::Watch).await?;
    while tick.send(at).is_ok() {
        supervisor.receive::<Reply>().await?;
    }
    Ok(())
}
