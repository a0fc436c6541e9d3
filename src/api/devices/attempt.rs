//! Carries out a device's action: shows what it would do, checks the right, records the decision,
//! and runs the command.

mod plan;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use self::plan::{Effect, Plan};
use super::{DeviceAction, FollowedProject};
use crate::api::call::open_project;
use crate::api::commands::{LandOutcome, Landings};
use crate::api::detached::Detached;
use crate::api::dispatch::changed_since_approval;
use crate::api::live::approvals;
use crate::api::{Body, Caller, Confirmation, Listener, Output, Progress, Request, Role};
use crate::model::agent::approval::{Answer, Subject};
use crate::model::base::device::{Device, Right};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId};
use crate::model::base::text;
use crate::model::lane::Event;
use crate::ops::autopilot::approval;
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;
use crate::store::LogEntry;

/// How soon the request of a device that has been revoked leaves the inbox.
const REVOCATION_INTERVAL: Duration = Duration::from_millis(200);

pub struct Attempt<'a> {
    pub followed: &'a FollowedProject,
    pub device: &'a Device,
    pub action: &'a DeviceAction,
    /// The digest of the confirmation that the device has shown.
    pub confirmed: Option<&'a Digest>,
    pub is_still_paired: &'a dyn Fn() -> bool,
    pub listener: &'a dyn Listener,
    pub runtime: &'a tokio::runtime::Handle,
}

pub enum Acted {
    /// With the lane that it has opened, if it has.
    Done(Phrase, Option<LaneId>),
    /// Nothing has been done. The action must come again, with this confirmed.
    Confirm(Confirmation),
}

impl Attempt<'_> {
    pub fn run(&self) -> Result<Acted> {
        let mut plan = Plan::of(self.followed, self.action)?;
        match (&plan.confirmation, self.confirmed) {
            (Some(confirmation), None) => return Ok(Acted::Confirm(confirmation.clone())),
            (_, Some(confirmed)) if *confirmed != plan.digest => return Err(changed()),
            _ => {}
        }
        if plan.right.is_none_or(|needed| self.device.right < needed) {
            self.ask_the_operator(&plan)?;
            let now = Plan::of(self.followed, self.action)?;
            if now.digest != plan.digest {
                return Err(changed_since_approval());
            }
            plan = now;
        }
        if !(self.is_still_paired)() {
            return Err(Error::refused("this device is no longer paired"));
        }
        if let Some(card) = &plan.card {
            self.followed.take_card(card)?;
        }
        let acted = self.record(&plan).and_then(|()| {
            let has_withdrawn = self.withdraw_advance_approval(plan.lane)?;
            let mut acted = self.carry_out(plan.effect)?;
            if let (true, Acted::Done(words, _)) = (has_withdrawn, &mut acted) {
                words.text += " The lane now needs a review before it lands.";
            }
            Ok(acted)
        });
        if let (Err(_), Some(card)) = (&acted, &plan.card) {
            self.followed.put_back_card(card);
        }
        acted
    }

    fn ask_the_operator(&self, plan: &Plan) -> Result<()> {
        let waiting = "Waiting for the operator to allow this in the cockpit's inbox.";
        self.listener.hear(Progress::Step(waiting.into()));
        let mut lines = vec![format!("This paired device asks to {}.", plan.summary)];
        lines.extend(plan.details.iter().cloned());
        let subject = Subject::Command {
            verb: plan.verb.clone(),
            lines,
        };
        let mut ask = approvals::from_outside(&self.device.name, subject);
        ask.lane_name = "the paired page".into();
        ask.is_from_a_device = true;
        let caller = self.followed.caller().clone();
        let (sender, answered) = mpsc::channel();
        let asking = (self.runtime)
            .spawn(async move { sender.send(approvals::ask_the_operator(&caller, &ask).await) });
        let answer = loop {
            let cause = match answered.recv_timeout(REVOCATION_INTERVAL) {
                Ok(answer) => break Answer::require(answer?),
                Err(RecvTimeoutError::Timeout) if (self.is_still_paired)() => continue,
                Err(RecvTimeoutError::Timeout) => "this device is no longer paired",
                Err(RecvTimeoutError::Disconnected) => "the server has stopped",
            };
            asking.abort();
            break Err(Error::refused(cause));
        };
        answer
            .map(drop)
            .map_err(|error| error.hint("nothing was done"))
    }

    /// A decision that cannot be recorded is not carried out.
    fn record(&self, plan: &Plan) -> Result<()> {
        let journal = open_project(self.followed.caller())?.journal;
        let device = self.device.name.clone();
        journal.write(|writer| match plan.lane {
            Some(lane) => {
                let decided = Event::DecidedOnDevice {
                    device,
                    decision: plan.summary.clone(),
                    digest: plan.digest.clone(),
                };
                writer.append(lane, &decided).map(drop)
            }
            None => writer.log_autopilot(&LogEntry {
                lane: None,
                text: format!("on the device {device}: {}", plan.summary),
            }),
        })
    }

    /// A lane that lands by itself would otherwise land whatever the device asks of its agent.
    fn withdraw_advance_approval(&self, lane: Option<LaneId>) -> Result<bool> {
        let is_beyond_its_right =
            self.device.right < Right::Land && self.action.instructs_the_agent();
        let Some(lane) = lane.filter(|_| is_beyond_its_right) else {
            return Ok(false);
        };
        let project = open_project(self.followed.caller())?;
        let lane = project.lane(project.lane(lane)?.parent_lane().unwrap_or(lane))?;
        if !lane.has_approval() || lane.autopilot.approval.is_some() {
            return Ok(false);
        }
        approval::withdraw(&project, lane.id)
    }

    fn carry_out(&self, effect: Effect) -> Result<Acted> {
        let operator = Caller {
            // The operator's trust in a config is asked for only at the terminal.
            role: Role::Operator {
                can_be_asked: false,
            },
            ..self.followed.caller().clone()
        };
        let body = match effect {
            Effect::Decide(decision) => {
                self.followed.decide(decision);
                return Ok(Acted::Done(Tone::Good.say("Answered."), None));
            }
            // The config may approve the operator's lanes in advance, and never those of an agent.
            Effect::Open(request) if self.device.right < Right::Land => {
                let role = Role::OutsideAgent;
                let unable_to_land = Caller { role, ..operator };
                match self.send(&unable_to_land, &request)? {
                    Body::Confirm(asked) => {
                        self.send(&unable_to_land, &request.confirming(&asked))?
                    }
                    done => done,
                }
            }
            Effect::Open(request) | Effect::Send(request) => self.send(&operator, &request)?,
        };
        match body {
            Body::Done(output) => report(*output),
            Body::Confirm(_) => Err(changed()),
        }
    }

    /// The command goes on if the server stops meanwhile.
    fn send(&self, caller: &Caller, request: &Request) -> Result<Body> {
        Ok(Detached::start(caller, request)?.wait(self.listener)?.body)
    }
}

fn changed() -> Error {
    Error::refused("that has changed since it was shown").hint("nothing was done; look at it again")
}

fn report(output: Output) -> Result<Acted> {
    let mut opened = None;
    let words = match output {
        Output::SendMessage(sent) | Output::SendComments(sent) | Output::SendFailure(sent) => {
            let fate = wording::fate(&sent.message, &sent.view);
            fate.tone.say(format!("The message: {}.", fate.text))
        }
        Output::OpenLanes(lanes) => {
            opened = lanes.first().map(|lane| lane.id);
            let names = Vec::from_iter(lanes.iter().map(|lane| lane.name()));
            Tone::Good.say(format!("Opened {}.", text::list(&names)))
        }
        Output::RunChecks(checked) => {
            let (_, word, tone) = checked.evidence.ledger.worst().look();
            tone.say(format!(
                "The checks of {}: {word}.",
                checked.evidence.lane.name()
            ))
        }
        Output::Land(landings) => report_landing(landings)?,
        Output::LandWhenReady(_) => Tone::Good.say("Approved. It lands when it is ready."),
        Output::Close(closed) => match closed.iter().find_map(|lane| lane.warning.as_ref()) {
            Some(warning) => Tone::Doubt.say(format!("Closed. {warning}")),
            None => Tone::Good.say("Closed."),
        },
        Output::Accept(_) => Tone::Good.say("Accepted."),
        Output::AddComment(()) => {
            Tone::Good.say("Saved. Send the comments when you have finished.")
        }
        Output::SaveTask(row) => Tone::Good.say(format!("Added task {}.", row.id)),
        Output::QueueTasks(_) => Tone::Good.say("Queued. It starts when there is room."),
        _ => Tone::Good.say("Done."),
    };
    Ok(Acted::Done(words, opened))
}

fn report_landing(landings: Landings) -> Result<Phrase> {
    let landing = (landings.results.into_iter().next())
        .ok_or_else(|| Error::inconclusive("the landing gave no result"))?;
    let name = landing.lane.name();
    match landing.result {
        Ok(LandOutcome::Landed(landed)) => {
            Ok(Tone::Good.say(format!("{name} landed as {}.", landed.commit.short())))
        }
        Ok(LandOutcome::Published(pull)) => {
            Ok(Tone::Good.say(format!("{name} is in pull request #{}.", pull.number)))
        }
        Err(rejection) => Err(rejection.error.during(format_args!("{name} did not land"))),
    }
}
