//! Replays a run as far as is wanted, and lays its graph out.

use std::sync::{Arc, mpsc};

use crate::cockpit::graph::{GraphKey, Shown};
use crate::cockpit::message::{EventSender, Message};
use crate::model::workflow::graph::Graph;
use crate::ops::ProjectLocation;
use crate::ops::workflows::flow::{self, Flow};
use crate::present::workflow::layout::{Density, Drawing};

pub fn start(location: ProjectLocation, updates: EventSender) -> mpsc::Sender<GraphKey> {
    let (sender, keys) = mpsc::channel::<GraphKey>();
    std::thread::spawn(move || {
        let mut drawn: Option<(Arc<Graph>, Arc<[Drawing; 3]>)> = None;
        while let Ok(key) = keys.recv() {
            let key = keys.try_iter().last().unwrap_or(key);
            let load = || {
                let project = location.open()?;
                let Flow {
                    lane,
                    mut run,
                    length,
                    ..
                } = Flow::load_until(&project, key.run, key.at.unwrap_or(key.length))?;
                run.state = if key.at.is_none() {
                    key.state
                } else {
                    run.state
                };
                let last_event = key
                    .at
                    .map(|_| flow::events(&project, key.run))
                    .transpose()?
                    .and_then(|events| Some(events.get(length - 1)?.1.describe()));
                drawn.take_if(|(graph, _)| *graph != run.graph);
                let (_, drawings) = drawn.get_or_insert_with(|| {
                    (
                        run.graph.clone(),
                        Arc::new(Density::ALL.map(|density| Drawing::of(&run.graph, density))),
                    )
                });
                Ok(Message::Graph(Box::new(Shown {
                    key,
                    lane,
                    run,
                    drawings: drawings.clone(),
                    last_event: last_event.unwrap_or_default(),
                })))
            };
            let _ = updates.send({ load }().unwrap_or_else(Message::Fault));
        }
    });
    sender
}
