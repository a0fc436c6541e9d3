//! Asks after the open pull requests. While there is none, it sleeps.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::cockpit::message::{EventSender, Message};
use crate::model::base::ids::LaneId;
use crate::ops::landing::pull;
use crate::ops::{ProjectLocation, Reporter};

const GAP: Duration = Duration::from_secs(60);

pub fn start(location: ProjectLocation, updates: EventSender) -> mpsc::Sender<Vec<LaneId>> {
    let (sender, wanted) = mpsc::channel::<Vec<LaneId>>();
    std::thread::spawn(move || {
        let mut lanes = Vec::new();
        loop {
            match wanted.recv_timeout(if lanes.is_empty() { Duration::MAX } else { GAP }) {
                Ok(newer) => lanes = wanted.try_iter().last().unwrap_or(newer),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            let Ok(project) = location.open() else {
                continue;
            };
            for lane in &lanes {
                let fault = pull::refresh(&project, *lane, &mut Reporter::none()).err();
                let _ = updates.send(Message::Forge(*lane, fault.map(|fault| fault.cause)));
            }
            pull::fetch_bases(&project, &lanes);
        }
    });
    sender
}
