//! The changes that a device can ask for, and the right that each needs.

use serde::{Deserialize, Serialize};

use crate::model::agent::approval::{Answer, Form, Subject};
use crate::model::attention::{Blocker, Origin};
use crate::model::base::device::Right;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId, TaskId, TreeId};
use crate::model::base::text;
use crate::model::lane::comment::Spot;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum DeviceAction {
    Answer {
        card: Digest,
        answer: CardAnswer,
    },
    Message {
        lane: LaneId,
        text: String,
    },
    Stop {
        lane: LaneId,
    },
    Resume {
        lane: LaneId,
    },
    Check {
        lane: LaneId,
    },
    /// An empty text takes the comment away.
    Comment {
        lane: LaneId,
        spot: Spot,
        text: String,
    },
    SendComments {
        lane: LaneId,
    },
    SendFailure {
        lane: LaneId,
    },
    NewLane {
        prompt: String,
        agent: Option<String>,
        host: Option<String>,
    },
    AddTask {
        prompt: String,
    },
    StartTask {
        task: TaskId,
    },
    Accept {
        lane: LaneId,
    },
    /// Has the autopilot land it when it is ready. `reviewed` is the code that the lane had when
    /// the device opened its changes.
    Approve {
        lane: LaneId,
        reviewed: Option<TreeId>,
    },
    WithdrawApproval {
        lane: LaneId,
    },
    Land {
        lane: LaneId,
        reviewed: Option<TreeId>,
    },
    PullRequest {
        lane: LaneId,
        reviewed: Option<TreeId>,
    },
    Close {
        lane: LaneId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CardAnswer {
    Allow,
    /// With a reason, which may be empty.
    Deny(String),
    Text(String),
}

impl DeviceAction {
    /// Whether it gives a lane's agent the device's own words.
    pub fn instructs_the_agent(&self) -> bool {
        match self {
            Self::Message { .. } | Self::SendComments { .. } => true,
            Self::Answer { answer, .. } => match answer {
                CardAnswer::Allow => false,
                CardAnswer::Deny(words) | CardAnswer::Text(words) => !words.is_empty(),
            },
            _ => false,
        }
    }

    /// To allow a card may need more.
    pub fn right(&self) -> Right {
        match self {
            Self::Answer { .. }
            | Self::Message { .. }
            | Self::Stop { .. }
            | Self::Resume { .. }
            | Self::Check { .. }
            | Self::Comment { .. }
            | Self::SendComments { .. }
            | Self::SendFailure { .. }
            | Self::NewLane { .. }
            | Self::AddTask { .. }
            | Self::StartTask { .. }
            | Self::WithdrawApproval { .. } => Right::Answer,
            Self::Accept { .. }
            | Self::Approve { .. }
            | Self::Land { .. }
            | Self::PullRequest { .. }
            | Self::Close { .. } => Right::Land,
        }
    }
}

/// The right that allowing the card needs. An agent's Sluice command needs what the device would
/// need to give it itself. With `None`, only the terminal can allow it.
pub fn right_to_answer(card: &Blocker) -> Option<Right> {
    match &card.ask.subject {
        Subject::Command { verb, .. } if text::is_among("land pr push close", verb) => {
            Some(Right::Land)
        }
        Subject::Command { verb, .. } if text::is_among("send stop web browser", verb) => {
            Some(Right::Answer)
        }
        Subject::Command { .. } => None,
        Subject::Tool(_) | Subject::Dialog { .. } => Some(Right::Answer),
    }
}

impl CardAnswer {
    /// Fails unless the card takes such an answer.
    pub(super) fn for_card(&self, card: &Blocker) -> Result<Answer> {
        let form = match &card.ask.subject {
            Subject::Dialog { form, .. } => form,
            Subject::Tool(_) | Subject::Command { .. } => &Form::Confirm,
        };
        match (self, &card.origin, form) {
            (Self::Allow, Origin::Request, Form::Confirm) => Ok(Answer::Allow),
            (Self::Deny(reason), Origin::Request | Origin::Question, _) => Ok(Answer::deny(
                format!("The operator denied this. {}", reason.trim()).trim_end(),
            )),
            (Self::Text(text), _, Form::Input(_)) => Ok(Answer::Text { text: text.clone() }),
            (Self::Text(text), _, Form::Select(options)) if options.contains(text) => {
                Ok(Answer::Text { text: text.clone() })
            }
            _ => Err(Error::refused("that is no answer to this request")),
        }
    }
}
