//! What comes in to the cockpit's state, and what it asks to have done.

use std::path::PathBuf;

use ratatui::text::Line;

use super::panels::Diff;
use super::panels::agent::Preview;
use super::panels::graph::Shown;
use super::serving::{PageEvent, PageOrder};
use super::state::ProjectNo;
use super::terminal::Leaving;
use crate::api::commands::Attachment;
use crate::api::live::Update;
use crate::api::live::approvals::ApprovalEvent;
use crate::api::{Body, Request, RequestId};
use crate::model::agent::approval::Decision;
use crate::model::agent::pane::Address;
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
    /// The request has reached a step of its work, such as a hook.
    Step(RequestId, String),
    Replied(Box<Exchange>),
    Preview(Preview),
    /// tmux is not answering, so the preview is an old one.
    PreviewStalled,
    /// The screen of a pane on the wall, or of one whose card is open.
    Screen(LaneId, Vec<Line<'static>>),
    Diffs(Vec<Diff>),
    /// The rows, and how many files there are to them.
    Files(LaneId, Vec<FileRow>, usize),
    Graph(Box<Shown>),
    /// Something that will stay wrong until the operator fixes it.
    Fault(Error),
    LeftTerminal(Leaving),
    Page(PageEvent),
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
    Send(ProjectNo, Box<Request>),
    /// Gives the keys to a pane, inside the panel.
    Type(Address),
    /// Gives the whole terminal to a pane.
    Attach(Attachment),
    Edit(PathBuf),
    Decide(Decision),
    Page(PageOrder),
    Copy(String),
    Redraw,
    Quit,
}
