//! Keeps each lane's outlook up with the snapshots and the base.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Instant;

use super::Contents;
use crate::cockpit::message::{EventSender, Message};
use crate::model::landing::radar::ConflictForecast;
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::status::radar::Radar;

/// It rests this many times as long as a sweep took.
const REST: u32 = 4;

pub fn start(
    project: Project,
    contents: Contents,
    updates: EventSender,
) -> mpsc::Sender<Vec<Lane>> {
    let (sender, wanted) = mpsc::channel::<Vec<Lane>>();
    std::thread::spawn(move || {
        let (mut radar, mut shown) = (Radar::default(), BTreeMap::new());
        while let Ok(lanes) = wanted.recv() {
            let (lanes, started) = (wanted.try_iter().last().unwrap_or(lanes), Instant::now());
            let held: Vec<_> = lanes
                .iter()
                .filter_map(|lane| Some((lane, contents.lock().get(&lane.id)?.clone())))
                .collect();
            let mut forecasts = radar.sweep(
                &project,
                &held
                    .iter()
                    .map(|(lane, content)| (*lane, &**content))
                    .collect::<Vec<_>>(),
            );
            drop(held);
            forecasts.retain(|_, forecast| *forecast != ConflictForecast::default());
            if std::mem::replace(&mut shown, forecasts.clone()) != forecasts {
                let _ = updates.send(Message::Forecasts(forecasts));
            }
            std::thread::sleep(started.elapsed() * REST);
        }
    });
    sender
}
