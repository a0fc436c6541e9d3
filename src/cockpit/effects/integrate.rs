//! The verbs of integration that have more to say than done or not.

use super::Worker;
use crate::cockpit::dialog::Confirm;
use crate::cockpit::message::{Message, Verb};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::landing::{Order, Route};
use crate::ops::landing::sync::{self, OnConflict};
use crate::ops::lanes::gc::{self, Holding};
use crate::ops::project::job::Job;
use crate::ops::review::compare;
use crate::ops::status;
use crate::present::tone::{Sentence, Tone};

impl Worker {
    pub(super) fn land(&self, orders: Vec<Order>) -> Result<Message> {
        let names = orders
            .iter()
            .map(|order| Ok(self.project.lane(order.lane)?.name().to_owned()))
            .collect::<Result<Vec<_>>>()?;
        let done = match orders.first() {
            Some(Order {
                route: Route::Local,
                base,
                ..
            }) => {
                format!("Landed {} on {base}.", text::list(&names))
            }
            _ => format!("Pushed {}.", text::list(&names)),
        };
        self.job(&Job::Land(orders), move |outcome| {
            Ok(outcome.map_or_else(|error| Tone::Bad.say(error.cause), |_| Tone::Good.say(done)))
        })
    }

    pub(super) fn sync(&self, lane: LaneId, way: OnConflict) -> Result<Message> {
        let synced = sync::sync(&self.project, lane, way, &mut self.reporter())?;
        let lane_state = status::state_of(&self.project, lane)?;
        let words = synced.describe(lane_state.lane.name());
        if synced.conflicts.is_empty() || way != OnConflict::Stop {
            return Ok(Message::Finished(Tone::Plain.say(words)));
        }
        let body = Tone::Plain.lines(
            0,
            &format!(
                "{words}\n\nResolving it first commits the lane's uncommitted work, and then \
                 starts the merge in its worktree. To cancel that merge, sync again."
            ),
        );
        let (title, by_hand) = (
            "Resolve the conflict".into(),
            Verb::Sync(lane, OnConflict::ByHand),
        );
        if lane_state.pane.is_some_and(|pane| pane.plain) {
            return Ok(Message::Ask(Confirm::new(title, body, "by hand", by_hand)));
        }
        let mut confirm = Confirm::new(
            title,
            body,
            "hand it to the agent",
            Verb::Sync(lane, OnConflict::Agent),
        );
        confirm.other = Some(("h", "by hand", by_hand));
        Ok(Message::Ask(confirm))
    }

    pub(super) fn diff_lanes(&self, a: LaneId, b: LaneId) -> Result<Message> {
        const MAX_LINES: usize = 3_000;
        let (a, b) = (self.project.lane(a)?, self.project.lane(b)?);
        let patch = String::from_utf8_lossy(&compare::patch(&self.project, &a, &b)?).into_owned();
        let mut lines: Vec<_> = patch
            .lines()
            .take(MAX_LINES)
            .map(|line| Sentence::new(0, [Tone::of_diff_line(line).say(text::cut(line, 200))]))
            .collect();
        match lines.len() {
            0 => lines = Tone::Plain.lines(0, "Their files are the same."),
            MAX_LINES => {
                lines.extend(Tone::Doubt.lines(0, "`sluice compare --diff` has the rest."))
            }
            _ => {}
        }
        Ok(Message::LaneDiff(
            format!("From {} to {}", a.name(), b.name()),
            lines,
        ))
    }

    pub(super) fn propose_collection(&self) -> Result<Message> {
        let mut spent = gc::survey(&self.project)?.lanes;
        spent.retain(Holding::is_spent);
        Ok(match spent.as_slice() {
            [] => Message::Finished(
                Tone::Plain
                    .say("No closed lane is spent. `sluice gc --dry-run` shows what takes room."),
            ),
            _ => Message::Ask(Confirm::new(
                "Delete closed lanes".into(),
                gc::describe(&spent),
                "delete",
                Verb::Collect(spent),
            )),
        })
    }
}
