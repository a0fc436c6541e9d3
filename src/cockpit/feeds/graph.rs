//! Replays a run as far as is wanted, and lays its graph out.

use std::sync::{Arc, mpsc};

use crate::api::Caller;
use crate::api::commands::ReadRun;
use crate::api::reading;
use crate::cockpit::message::{EventSender, Message};
use crate::cockpit::panels::graph::{GraphKey, Shown};
use crate::model::base::error::Result;
use crate::model::workflow::graph::Graph;
use crate::present::workflow::layout::{Density, Drawing};

/// The last graph that was laid out, with its drawing for each density.
type Drawn = Option<(Arc<Graph>, Arc<[Drawing; 3]>)>;

pub fn start(caller: Caller, updates: EventSender) -> mpsc::Sender<GraphKey> {
    let (sender, keys) = mpsc::channel::<GraphKey>();
    std::thread::spawn(move || {
        let mut drawn = None;
        while let Ok(key) = keys.recv() {
            let key = keys.try_iter().last().unwrap_or(key);
            updates.send(match load(&caller, key, &mut drawn) {
                Ok(shown) => Message::Graph(Box::new(shown)),
                Err(error) => Message::Fault(error),
            });
        }
    });
    sender
}

fn load(caller: &Caller, key: GraphKey, drawn: &mut Drawn) -> Result<Shown> {
    let read = ReadRun {
        run: key.run.into(),
        at: Some(key.at.unwrap_or(key.length)),
    };
    let record = reading::read(caller, read)?;
    let mut run = record.replay()?;
    let mut last_event = String::new();
    if key.at.is_none() {
        run.state = key.state;
    } else if let Some((_, event)) = record.events.last() {
        last_event = event.describe();
    }
    drawn.take_if(|(graph, _)| *graph != run.graph);
    let (_, drawings) = drawn.get_or_insert_with(|| {
        let drawings = Density::ALL.map(|density| Drawing::of(&run.graph, density));
        (run.graph.clone(), Arc::new(drawings))
    });
    Ok(Shown {
        key,
        lane: record.lane,
        run,
        drawings: drawings.clone(),
        last_event,
    })
}
