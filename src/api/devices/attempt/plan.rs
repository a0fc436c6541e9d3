//! Works out what a device's action would do, without doing it.

use serde::Serialize;

use crate::api::commands::*;
use crate::api::devices::{CardAnswer, DeviceAction, FollowedProject, right_to_answer};
use crate::api::reading::read;
use crate::api::{Body, Caller, Command, Confirmation, Request, Role, Silent, dispatch};
use crate::model::agent::approval::{Answer, Decision, Subject};
use crate::model::attention::Origin;
use crate::model::base::device::Right;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{Digest, LaneId, TreeId};
use crate::model::base::text;
use crate::model::landing::Route;
use crate::model::lane::comment::Comment;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

pub(super) enum Effect {
    Send(Request),
    /// A request that opens a lane, now or later.
    Open(Request),
    Decide(Decision),
}

pub(super) struct Plan {
    /// The command that does the same at a terminal.
    pub verb: String,
    /// Such as "close fix-login".
    pub summary: String,
    /// All else that the operator must see, if they have to allow it.
    pub details: Vec<String>,
    pub lane: Option<LaneId>,
    /// With `None`, no right is enough.
    pub right: Option<Right>,
    pub confirmation: Option<Confirmation>,
    /// It covers the action, and what that would act on.
    pub digest: Digest,
    /// The card that it answers.
    pub card: Option<Digest>,
    pub effect: Effect,
}

fn digest_of(subject: &impl Serialize) -> Result<Digest> {
    Ok(Digest::of(
        serde_json::to_vec(subject).context("cannot describe the action")?,
    ))
}

fn require_text(text: &str) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::refused("the text is empty"));
    }
    Ok(text.into())
}

struct Planner<'a> {
    followed: &'a FollowedProject,
    action: &'a DeviceAction,
    caller: Caller,
}

impl Plan {
    pub fn of(followed: &FollowedProject, action: &DeviceAction) -> Result<Self> {
        let caller = Caller {
            role: Role::Operator {
                can_be_asked: false,
            },
            ..followed.caller().clone()
        };
        Planner {
            followed,
            action,
            caller,
        }
        .plan()
    }

    fn showing(mut self, details: &str) -> Self {
        self.details.extend(details.lines().map(String::from));
        self
    }

    fn confirmed_by(mut self, confirmation: Confirmation) -> Self {
        self.details
            .extend(confirmation.body.iter().map(Sentence::plain));
        self.digest = confirmation.digest.clone();
        self.confirmation = Some(confirmation);
        self
    }
}

impl Planner<'_> {
    fn plan(&self) -> Result<Plan> {
        match self.action.clone() {
            DeviceAction::Answer { card, answer } => self.answer(&card, &answer),
            DeviceAction::Message { lane, text } => {
                let send = SendMessage {
                    lane: lane.into(),
                    text: require_text(&text)?,
                    steer: false,
                };
                Ok(self
                    .in_lane("send", "send a message to", lane, send)?
                    .showing(&text))
            }
            DeviceAction::Stop { lane } => {
                self.in_lane("stop", "interrupt", lane, StopAgent { lane: lane.into() })
            }
            DeviceAction::Resume { lane } => {
                let resume = Resume {
                    lane: lane.into(),
                    start: Start::Conversation,
                };
                self.in_lane("resume", "resume", lane, resume)
            }
            DeviceAction::Check { lane } => {
                let check = RunChecks {
                    lane: lane.into(),
                    ..RunChecks::default()
                };
                self.in_lane("check", "run the checks of", lane, check)
            }
            DeviceAction::Comment { lane, spot, text } => {
                let details = format!("{}:{}\n> {}\n{text}", spot.path, spot.line, spot.code);
                let comment = Comment {
                    spot,
                    text,
                    reviewer: None,
                };
                let add = AddComment { lane, comment };
                Ok(self
                    .in_lane("comment", "comment on", lane, add)?
                    .showing(&details))
            }
            DeviceAction::SendComments { lane } => {
                let mut plan =
                    self.in_lane("send", "send the comments to", lane, SendComments { lane })?;
                let comments = self.followed.lane(lane)?.lane_state.lane.comments;
                plan.details = wording::comments(&comments)
                    .iter()
                    .map(Sentence::plain)
                    .collect();
                plan.digest = digest_of(&(self.action, comments))?;
                Ok(plan)
            }
            DeviceAction::SendFailure { lane } => {
                self.in_lane("send", "send the failure to", lane, SendFailure { lane })
            }
            DeviceAction::NewLane {
                prompt,
                agent,
                host,
            } => self.new_lane(&prompt, agent, host),
            DeviceAction::AddTask { prompt } => {
                let save = SaveTask {
                    prompt: Some(require_text(&prompt)?),
                    ..SaveTask::default()
                };
                let effect = Effect::Send(save.into());
                Ok(self
                    .in_project("task", "add a task".into(), effect)?
                    .showing(&prompt))
            }
            DeviceAction::StartTask { task } => {
                let mut rows = read(&self.caller, ListTasks)?.into_iter();
                let row = (rows.find(|row| row.id == task))
                    .ok_or_else(|| Error::refused(format!("there is no task {task}")))?;
                let queue = QueueTasks {
                    tasks: vec![task],
                    ..QueueTasks::default()
                };
                let effect = Effect::Open(queue.into());
                let mut plan = self.in_project("task", format!("start task {task}"), effect)?;
                plan.digest = digest_of(&(task, &row.task.prompt))?;
                Ok(plan.showing(&row.task.prompt))
            }
            DeviceAction::Accept { lane } => self.confirmed(
                "accept",
                "accept the holds of",
                lane,
                Accept { lane: lane.into() },
            ),
            DeviceAction::WithdrawApproval { lane } => {
                let withdraw = WithdrawApproval {
                    lanes: vec![lane.into()],
                };
                self.in_lane("withdraw", "withdraw the approval of", lane, withdraw)
            }
            DeviceAction::Approve { lane, reviewed }
            | DeviceAction::Land { lane, reviewed }
            | DeviceAction::PullRequest { lane, reviewed } => self.landing(lane, reviewed),
            DeviceAction::Close { lane } => {
                let close = Close {
                    lanes: vec![lane.into()],
                    runs_hooks: true,
                };
                self.confirmed("close", "close", lane, close)
            }
        }
    }

    fn in_project(&self, verb: &str, summary: String, effect: Effect) -> Result<Plan> {
        Ok(Plan {
            verb: verb.into(),
            summary,
            details: Vec::new(),
            lane: None,
            right: Some(self.action.right()),
            confirmation: None,
            digest: digest_of(self.action)?,
            card: None,
            effect,
        })
    }

    /// `words` come before the lane's name.
    fn in_lane(
        &self,
        verb: &str,
        words: &str,
        lane: LaneId,
        request: impl Into<Request>,
    ) -> Result<Plan> {
        let summary = format!("{words} {}", self.followed.lane(lane)?.lane().name());
        Ok(Plan {
            lane: Some(lane),
            ..self.in_project(verb, summary, Effect::Send(request.into()))?
        })
    }

    /// For a command that asks before it has any effect.
    fn confirmed(
        &self,
        verb: &str,
        words: &str,
        lane: LaneId,
        command: impl Into<Command>,
    ) -> Result<Plan> {
        let request = Request::new(command);
        let Body::Confirm(confirmation) = dispatch(&self.caller, &request, &Silent)?.body else {
            return Err(Error::refused(format!("there is nothing to {verb}")));
        };
        let plan = self.in_lane(verb, words, lane, request.confirming(&confirmation))?;
        Ok(plan.confirmed_by(*confirmation))
    }

    fn new_lane(&self, prompt: &str, agent: Option<String>, host: Option<String>) -> Result<Plan> {
        let mut summary = "open a lane".to_owned();
        summary.extend(
            agent
                .iter()
                .map(|agent| format!(" with {}", text::line(agent))),
        );
        summary.extend(host.iter().map(|host| format!(" on {}", text::line(host))));
        let open = OpenLanes {
            request: NewLane {
                prompt: require_text(prompt)?,
                agents: Vec::from_iter(agent),
                ..NewLane::default()
            },
            ..OpenLanes::default()
        };
        let request = Request {
            host,
            ..Request::new(open)
        };
        Ok(self
            .in_project("new", summary, Effect::Open(request))?
            .showing(prompt))
    }

    fn landing(&self, lane: LaneId, reviewed: Option<TreeId>) -> Result<Plan> {
        let is_a_pull = matches!(self.action, DeviceAction::PullRequest { .. });
        let propose = ProposeLanding {
            lanes: vec![lane.into()],
            options: LandOptions {
                pull: is_a_pull,
                ..LandOptions::default()
            },
            ..ProposeLanding::default()
        };
        let proposals = read(&self.caller, propose)?;
        if proposals.iter().any(|proposal| proposal.order.is_held()) {
            return Err(Error::refused("the lane has changes that are held")
                .hint("read and accept them first"));
        }
        let shown = Vec::from_iter(proposals.iter().map(|Proposal { order, .. }| {
            (
                &order.tree,
                &order.base,
                &order.route,
                order.style,
                &order.message,
                &order.closes,
            )
        }));
        let digest = digest_of(&(self.action, shown))?;
        let mut title = landing_title(&proposals);
        let mut body = describe_proposals(&proposals);
        if reviewed.is_some_and(|tree| proposals.iter().any(|each| each.order.tree != tree)) {
            let warning = "! The lane has changed since you opened its changes. Read them again.";
            body.splice(0..0, Tone::Doubt.lines(0, warning));
        }
        let (label, request) = if matches!(self.action, DeviceAction::Approve { .. }) {
            title += " when ready";
            body.extend(Tone::Plain.lines(0, WHEN_READY));
            (
                "approve",
                Request::assuming_yes(LandWhenReady { proposals }),
            )
        } else {
            let is_local = proposals
                .iter()
                .all(|each| each.order.route == Route::Local);
            let land = Land {
                proposals,
                shows_output: false,
            };
            (
                if is_local { "land" } else { "push" },
                Request::assuming_yes(land),
            )
        };
        let plan = self.in_lane(if is_a_pull { "pr" } else { "land" }, label, lane, request)?;
        Ok(plan.confirmed_by(Confirmation {
            digest,
            ..Confirmation::new(title, body, label)
        }))
    }

    fn answer(&self, digest: &Digest, given: &CardAnswer) -> Result<Plan> {
        let card = self.followed.card(digest)?;
        let answer = given.for_card(&card)?;
        let lane = card.ask.lane;
        let effect = match (card.origin.clone(), answer) {
            (Origin::Run { run, node, ticket }, Answer::Text { text }) => {
                let answer = AnswerRun {
                    run: run.into(),
                    node,
                    ticket: Some(ticket),
                    answer: require_text(&text)?,
                };
                Effect::Send(answer.into())
            }
            (Origin::Question, Answer::Text { text }) => {
                let send = SendMessage {
                    lane: lane.into(),
                    text: require_text(&text)?,
                    steer: false,
                };
                Effect::Send(send.into())
            }
            (Origin::Question, _) => Effect::Send(DismissQuestion { lane: lane.into() }.into()),
            (_, answer) => Effect::Decide(Decision {
                digest: digest.clone(),
                answer,
                rules: Vec::new(),
            }),
        };
        let (words, right, typed) = match given {
            CardAnswer::Allow => ("allow", right_to_answer(&card), ""),
            CardAnswer::Deny(reason) => ("deny", Some(Right::Answer), reason.as_str()),
            CardAnswer::Text(text) => ("answer", Some(Right::Answer), text.as_str()),
        };
        let summary = format!(
            "{words} {} for {}",
            card.ask.subject.label(),
            card.ask.lane_name
        );
        // The cockpit asks for a typed phrase by the verb, so a relayed request keeps its own.
        let verb = match (&card.ask.subject, given) {
            (Subject::Command { verb, .. }, CardAnswer::Allow) => verb,
            _ => "answer",
        };
        let plan = Plan {
            lane: Some(lane).filter(|lane| *lane != LaneId::NONE),
            details: wording::subject(&card.ask.subject)
                .iter()
                .map(Sentence::plain)
                .collect(),
            right,
            digest: digest.clone(),
            card: Some(digest.clone()),
            ..self.in_project(verb, summary, effect)?
        };
        Ok(plan.showing(typed))
    }
}
