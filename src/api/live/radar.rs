//! Keeps the conflicts between lanes up to date with the snapshots and the base.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::follower::Contents;
use super::{Sink, Update};
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::status::radar::Radar;

/// It rests this many times as long as a sweep took.
const REST_FACTOR: u32 = 100;
const MAX_REST: Duration = Duration::from_secs(10);

/// Send it the open lanes whenever something that it depends on has changed.
pub fn start(project: Project, contents: Contents, sink: Sink) -> mpsc::Sender<Vec<Lane>> {
    let (sender, wanted) = mpsc::channel::<Vec<Lane>>();
    std::thread::spawn(move || {
        let mut radar = Radar::default();
        let mut reported = BTreeMap::new();
        while let Ok(lanes) = wanted.recv() {
            let lanes = wanted.try_iter().last().unwrap_or(lanes);
            let started = Instant::now();
            let held: Vec<_> = lanes
                .iter()
                .filter_map(|lane| Some((lane, contents.lock().get(&lane.id)?.clone())))
                .collect();
            let borrowed: Vec<_> = held
                .iter()
                .map(|(lane, content)| (*lane, &**content))
                .collect();
            let forecasts = radar.sweep(&project, &borrowed);
            drop(held);
            let clashes: BTreeMap<_, _> = forecasts
                .into_iter()
                .map(|(lane, forecast)| (lane, forecast.lanes))
                .filter(|(_, clashes)| !clashes.is_empty())
                .collect();
            if clashes != reported {
                reported = clashes.clone();
                sink(Update::Clashes(clashes));
            }
            std::thread::sleep((started.elapsed() * REST_FACTOR).min(MAX_REST));
        }
    });
    sender
}
