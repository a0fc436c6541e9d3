//! What comes in to the cockpit's state, and what it asks to have done.

use std::path::PathBuf;

use ratatui::text::Line;

use super::board::ProjectNo;
use super::browse::{DiffKey, Row};
use super::graph::Shown;
use crate::api::commands::Attachment;
use crate::api::live::Update;
use crate::api::live::approvals::ApprovalEvent;
use crate::api::{Body, Request, RequestId};
use crate::model::agent::approval::Decision;
use crate::model::base::error::{Error, Result};
use crate::model::base::files::FileRow;
use crate::model::base::ids::LaneId;
use crate::tmux::Size;

/// Takes the messages of one project's feeds and requests.
#[derive(Clone)]
pub struct EventSender {
    pub from: ProjectNo,
    pub to: tokio::sync::mpsc::UnboundedSender<(ProjectNo, Message)>,
}

impl EventSender {
    /// Once the cockpit has quit, the message is dropped.
    pub fn send(&self, message: Message) {
        self.to.send((self.from, message)).ok();
    }
}

pub enum Message {
    Input(crossterm::event::Event),
    Tick,
    Live(Update),
    Approval(ApprovalEvent),
    /// No key has come for as long as the inbox asked, in the wait with this number.
    Quiet(u64),
    /// The request has no more questions, and its work has begun.
    Started(RequestId),
    Replied(Box<Exchange>),
    Preview(LaneId, Vec<Line<'static>>),
    /// tmux is not answering, so the preview is an old one.
    PreviewStalled,
    /// The screen of a pane on the wall.
    Tile(LaneId, Vec<Line<'static>>),
    Diff(DiffKey, Vec<Row>),
    /// The rows, and how many files there are to them.
    Files(LaneId, Vec<FileRow>, usize),
    Graph(Box<Shown>),
    /// Something that will stay wrong until the operator fixes it.
    Fault(Error),
    /// The terminal is back from a pane or an editor.
    Returned {
        size: Size,
        error: Option<Error>,
    },
}

/// A request, and what came of it.
pub struct Exchange {
    pub request: Request,
    pub result: Result<Body>,
}

pub enum Effect {
    /// To the project of the selected lane.
    Send(Box<Request>),
    SendTo(ProjectNo, Box<Request>),
    Attach(Attachment),
    Edit(PathBuf),
    Decide(Decision),
    Copy(String),
    Redraw,
    Quit,
}

impl Effect {
    pub fn send(request: impl Into<Request>) -> Self {
        Self::Send(Box::new(request.into()))
    }
}
