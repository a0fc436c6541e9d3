//! The screens of the panes on the wall. A pane that floods is read no more often than any other.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::preview::{self, LAST_LOOK};
use crate::cockpit::message::{Message, Post};
use crate::ipc::{Link, Reply, Request};
use crate::model::error::Result;
use crate::model::ids::LaneId;
use crate::model::pane::Address;
use crate::process::host::Host;
use crate::tmux::Server;

type Tiles = Vec<(LaneId, Address)>;

pub async fn feed(host: Host, session: String, mut wanted: watch::Receiver<Tiles>, post: Post) {
    loop {
        let tiles = wanted.borrow_and_update().clone();
        let shown = async {
            // Without tmux the tiles keep their last screens, and say how each pane stands.
            let _ = show(&host, &session, &tiles, &post).await;
            std::future::pending().await
        };
        tokio::select! {
            changed = wanted.changed() => if changed.is_err() { return },
            () = shown => {}
        }
    }
}

async fn show(host: &Host, session: &str, tiles: &Tiles, post: &Post) -> Result<()> {
    let Some((_, first)) = tiles.first() else { return Ok(()) };
    let mut control = Server::new(host, &first.tmux_socket)?.control(session)?;
    let ((tick, mut ticks), mut listeners) = (mpsc::unbounded_channel(), JoinSet::new());
    for (at, (_, address)) in tiles.iter().enumerate() {
        listeners.spawn(listen(at, address.socket.clone(), tick.clone()));
    }
    loop {
        let first = tokio::select! {
            Some(at) = ticks.recv() => at,
            () = control.ended() => return Ok(()),
        };
        // By then the output has reached tmux's screen.
        tokio::time::sleep(LAST_LOOK).await;
        for at in std::iter::from_fn(|| ticks.try_recv().ok()).chain([first]).collect::<BTreeSet<_>>() {
            if let Ok(screen) = control.capture(&tiles[at].1.tmux_pane).await {
                let _ = post.send(Message::Tile(tiles[at].0, preview::lines(&screen)));
            }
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
