//! Launches a ritual, and offers to undo one that stops half way.

use std::collections::BTreeMap;

use super::Worker;
use crate::cockpit::dialog::Confirm;
use crate::cockpit::message::{Message, Verb};
use crate::model::base::error::Result;
use crate::ops::project::catalog::Found;
use crate::ops::workflows::ritual;
use crate::present::tone::Tone;

impl Worker {
    pub(super) fn ritual(
        &self,
        found: Box<Found>,
        given: BTreeMap<String, String>,
    ) -> Result<Message> {
        let prepared = ritual::prepare(&self.project, &found, &given)?;
        if let Some(untrusted) = prepared.untrusted {
            return Ok(Message::Ask(Confirm::new(
                "Trust this ritual".into(),
                untrusted.describe(),
                "trust",
                Verb::Trust(untrusted, Box::new(Verb::Ritual(found, given))),
            )));
        }
        let launched = ritual::launch(&self.project, &prepared, self.size, &mut self.reporter());
        match (launched.account(), launched.lanes.first()) {
            (Some(error), None) => Err(error),
            (Some(error), Some(_)) => Ok(Message::Ask(Confirm::new(
                "The ritual stopped half way".into(),
                Tone::Bad.lines(0, &error.cause),
                "close those",
                Verb::UndoRitual(launched),
            ))),
            (None, first) => {
                let here =
                    first.filter(|(place, _)| place.common_dir == self.project.location.common_dir);
                here.into_iter()
                    .for_each(|(_, lane)| drop(self.sender.send(Message::Select(lane.id))));
                Ok(Message::Finished(
                    Tone::Plain.say(format!("Opened {}.", found.name)),
                ))
            }
        }
    }
}
