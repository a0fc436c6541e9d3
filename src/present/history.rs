//! A lane's past in words: what was said, checked and decided, and what its tree was at each point.

use serde::{Deserialize, Serialize};

use super::tone::{Phrase, Tone};
use crate::model::agent::approval::Answer;
use crate::model::agent::message::Fate;
use crate::model::base::ids::{CommitId, Timestamp, TreeId};
use crate::model::base::text;
use crate::model::evidence::receipt::{Site, Verdict};
use crate::model::lane::autopilot::Note;
use crate::model::lane::history::{Checkpoint, Occasion};
use crate::model::lane::{Answerer, Event};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub at: Timestamp,
    pub words: Phrase,
    pub checkpoint: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub entries: Vec<Entry>,
    pub checkpoints: Vec<Checkpoint>,
}

impl History {
    /// `start` is the tree that the lane began with, which is checkpoint 0.
    pub fn of(events: &[(Timestamp, Result<Event, String>)], start: &TreeId) -> Self {
        let mut history = Self::default();
        let mut checks = Vec::new();
        let mut asks = Vec::new();
        let mut last_pull = None;
        for (at, event) in events {
            let next_checkpoint = history.checkpoints.len();
            let words = match event {
                Err(cause) => Tone::Bad.say(format!("a damaged record: {cause}")),
                Ok(Event::Opened { opening, .. }) => {
                    history.add_checkpoint(*at, Occasion::Start, start, Some(&opening.start))
                }
                Ok(Event::Checkpoint {
                    tree,
                    occasion,
                    ground,
                }) => history.add_checkpoint(*at, *occasion, tree, ground.as_ref()),
                Ok(Event::CheckStarted(receipt)) => {
                    checks.push(receipt);
                    continue;
                }
                Ok(Event::CheckEnded { receipt, end }) => {
                    let Some(run) = checks.iter().rfind(|run| run.id == *receipt) else {
                        continue;
                    };
                    let place = match run.site {
                        Site::Lane => "",
                        Site::Integration => " on the merged result",
                        Site::Control => " on the base",
                        Site::Workflow => " in the workflow",
                        Site::BaseTests => " with the base's tests",
                    };
                    let tone = match end.verdict {
                        Verdict::Passed => Tone::Good,
                        Verdict::Failed => Tone::Bad,
                        Verdict::Inconclusive | Verdict::Cancelled => Tone::Doubt,
                    };
                    tone.say(format!(
                        "{} {}{place}, receipt {receipt}",
                        run.check,
                        end.verdict.word()
                    ))
                }
                Ok(Event::Asked { digest, subject }) => {
                    asks.push((digest, subject));
                    continue;
                }
                Ok(Event::Answered { digest, answer, by }) => {
                    let what = asks
                        .iter()
                        .rfind(|(asked, _)| *asked == digest)
                        .map(|(_, subject)| subject.gist())
                        .unwrap_or_default();
                    let decision = match answer {
                        Answer::Allow | Answer::Text { .. } => "allowed",
                        Answer::Deny { .. } => "denied",
                        Answer::Pass => "withdrawn",
                    };
                    Tone::Plain.say(format!(
                        "{decision}{}: {what}",
                        if *by == Answerer::Rule {
                            " by rule"
                        } else {
                            ""
                        }
                    ))
                }
                // A new comment changes a pull request, and not what is said of it here.
                Ok(Event::PullSeen(pull)) => {
                    if last_pull.replace(pull.phrase()) == Some(pull.phrase()) {
                        continue;
                    }
                    pull.phrase()
                }
                Ok(event) => match describe(event) {
                    Some(words) => words,
                    None => continue,
                },
            };
            let is_a_checkpoint = history.checkpoints.len() > next_checkpoint;
            history.entries.push(Entry {
                at: *at,
                words,
                checkpoint: is_a_checkpoint.then_some(next_checkpoint),
            });
        }
        history
    }

    /// Returns the words for the checkpoint's entry.
    fn add_checkpoint(
        &mut self,
        at: Timestamp,
        occasion: Occasion,
        tree: &TreeId,
        ground: Option<&CommitId>,
    ) -> Phrase {
        let number = self.checkpoints.len();
        let differs = self
            .checkpoints
            .last()
            .is_some_and(|last| last.tree != *tree);
        self.checkpoints.push(Checkpoint {
            number,
            at,
            occasion,
            tree: tree.clone(),
            differs,
            ground: ground.cloned(),
        });

        let when = match occasion {
            Occasion::Start => "the start",
            Occasion::Message => "before a message",
            Occasion::Settled => "the turn ended",
            Occasion::Asked => "on demand",
            Occasion::Rewind => "before a rewind",
            Occasion::Sync => "before a sync",
        };
        Tone::Strong.say(format!(
            "checkpoint {number}: {when}{}",
            if differs {
                ", and the tree had changed"
            } else {
                ""
            }
        ))
    }
}

fn describe(event: &Event) -> Option<Phrase> {
    let short = |words: &str| text::cut(words.trim(), 200);
    Some(match event {
        Event::MessageQueued { text, .. } => Tone::Active.say(format!("message: {}", short(text))),
        Event::MessageFate {
            fate: Fate::Refused(why),
            ..
        } => Tone::Doubt.say(format!("a message was refused: {why}")),
        Event::DecidedOnDevice {
            device, decision, ..
        } => Tone::Active.say(format!("on the device {device}: {decision}")),
        Event::Claimed { text } => Tone::Faint.say(format!("the agent's claim: {}", short(text))),
        Event::Ticked { criterion, tree } => Tone::Plain.say(format!(
            "{}: {criterion}",
            if tree.is_some() { "ticked" } else { "unticked" }
        )),
        Event::SetAside { receipt, reason } => {
            Tone::Doubt.say(format!("receipt {receipt} set aside: {reason}"))
        }
        Event::Accepted(acceptance) => {
            Tone::Doubt.say(format!("accepted: {}", acceptance.describe()))
        }
        Event::ChecksNotStarted { cause: Some(cause) } => {
            Tone::Doubt.say(format!("the checks could not start: {}", short(cause)))
        }
        Event::Replanned(_) => Tone::Doubt.say("the plan was revised"),
        Event::Rewound { checkpoint } => {
            Tone::Doubt.say(format!("rewound to checkpoint {checkpoint}"))
        }
        Event::Landed(landing) => Tone::Good.say(format!(
            "landed as {}, {}",
            landing.commit.short(),
            landing.describe()
        )),
        Event::TurnedBack(rejection) => {
            Tone::Bad.say(format!("not landed: {}", short(&rejection.error.cause)))
        }
        Event::Undone { commit, revert } => Tone::Doubt.say(format!(
            "{} was {}",
            commit.short(),
            if revert.is_some() {
                "reverted"
            } else {
                "taken off the base"
            }
        )),
        Event::Pushed(pushed) => Tone::Plain.say(format!(
            "pushed {} to {}",
            pushed.commit.short(),
            pushed.destination()
        )),
        Event::Synced { onto } => Tone::Plain.say(format!("synced onto {}", onto.short())),
        Event::SyncStopped { conflicts } => Tone::Doubt.say(format!(
            "a sync left conflicts in {}",
            text::list(conflicts)
        )),
        Event::SyncAborted => Tone::Plain.say("the sync was aborted"),
        Event::BaseChanged { base, .. } => Tone::Plain.say(format!("its base became {base}")),
        Event::Renamed { name, .. } => Tone::Plain.say(format!("renamed to {name}")),
        Event::Titled { title, .. } => Tone::Plain.say(format!("a model titled it: {title}")),
        Event::Warned { text } => Tone::Doubt.say(short(text)),
        Event::Autopilot(Note::Logged(words)) => Tone::Active.say(format!("autopilot: {words}")),
        Event::Closed => Tone::Plain.say("closed"),
        Event::Restored { .. } => Tone::Plain.say("restored"),
        _ => return None,
    })
}
