//! The screens of the panes on the wall.

use tokio::sync::watch;

use super::preview;
use crate::api::Caller;
use crate::api::live::screens::{self, WatchScreens};
use crate::cockpit::message::{EventSender, Message};
use crate::model::agent::pane::Address;
use crate::model::base::ids::LaneId;
use crate::process::logging::OrLog;

type Tiles = Vec<(LaneId, Address)>;

pub async fn feed(caller: Caller, mut wanted: watch::Receiver<Tiles>, sender: EventSender) {
    loop {
        let tiles = WatchScreens {
            panes: wanted.borrow_and_update().clone(),
            ..WatchScreens::default()
        };
        let sender = sender.clone();
        let show =
            move |lane, screen: String| sender.send(Message::Screen(lane, preview::lines(&screen)));
        let shown = async {
            // Without tmux the tiles keep their last screens, and say how each pane stands.
            (screens::follow(&caller, tiles, show).await).or_log("read the screens for the wall");
            std::future::pending().await
        };
        tokio::select! {
            changed = wanted.changed() => if changed.is_err() { return },
            () = shown => {}
        }
    }
}
