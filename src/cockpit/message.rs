//! What comes in to the cockpit's state, and what it asks to have done.

use std::collections::BTreeMap;
use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use ratatui::text::Line;

use super::board::ProjectNo;
use super::browse::{DiffKey, Row};
use super::dialog::Confirm;
use super::form::Choices;
use super::graph::Shown;
use crate::config::detect::Detected;
use crate::model::agent::approval::{Ask, Decision};
use crate::model::agent::timeline::Effort;
use crate::model::base::change::{FileChange, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::files::FileRow;
use crate::model::base::ids::{CommitId, Digest, LaneId, ReceiptId, RuleId, RunId, TaskId, TreeId};
use crate::model::landing::Order;
use crate::model::landing::radar::ConflictForecast;
use crate::model::lane::comment::Comment;
use crate::model::lane::task::TaskStatus;
use crate::model::lane::{Plans, Showing};
use crate::model::status::view::{LaneState, Review};
use crate::model::workflow::event::Ticket;
use crate::ops::agents::resume::Start;
use crate::ops::agents::rules::RuleRow;
use crate::ops::landing::land::{LandOptions, Proposal};
use crate::ops::landing::sync::OnConflict;
use crate::ops::lanes::gc::Holding;
use crate::ops::lanes::new_lane::NewLane;
use crate::ops::lanes::tasks;
use crate::ops::project::catalog::Found;
use crate::ops::project::configure::Untrusted;
use crate::ops::project::job::Undoing;
use crate::ops::workflows::flow::control::Resumption;
use crate::ops::workflows::ritual::{Launched, Offer};
use crate::present::history::History;
use crate::present::tone::{Phrase, Sentence};
use crate::tmux::Size;

/// Takes the messages of one project's feeds and verbs.
#[derive(Clone)]
pub struct EventSender {
    pub from: ProjectNo,
    pub to: tokio::sync::mpsc::UnboundedSender<(ProjectNo, Message)>,
}

impl EventSender {
    /// Fails once the cockpit has quit.
    pub fn send(&self, message: Message) -> Result<()> {
        self.to
            .send((self.from, message))
            .map_err(|_| Error::inconclusive("the cockpit has quit"))
    }

    pub fn is_closed(&self) -> bool {
        self.to.is_closed()
    }
}

pub enum Message {
    Input(crossterm::event::Event),
    Tick,
    Lanes(Roster),
    Reviewed(LaneId, Review),
    /// The lane's files have changed, and reading them again will take a noticeable time.
    Outdated(LaneId),
    /// The operator's branch and its tip.
    Base(Option<(String, CommitId)>),
    Preview(LaneId, Vec<Line<'static>>),
    /// tmux is not answering, so the preview is an old one.
    PreviewStalled,
    Diff(DiffKey, Vec<Row>),
    /// The rows, and how many files there are to them.
    Files(LaneId, Vec<FileRow>, usize),
    History(LaneId, History),
    Turn(LaneId, usize, Vec<FileChange>),
    Log(ReceiptId, Vec<String>),
    Tasks(Vec<tasks::TaskRow>),
    Brief(String),
    Select(LaneId),
    Rituals(Vec<Offer>),
    Efforts(HashMap<LaneId, Effort>),
    /// Its title, and its lines.
    LaneDiff(String, Vec<Sentence>),
    /// The screen of a pane on the wall.
    Tile(LaneId, Vec<Line<'static>>),
    Graph(Box<Shown>),
    /// A goal was not turned into a workflow, and its text goes back to the operator.
    Unplanned(String, Error),
    Choices(Choices),
    Asked(Box<Ask>),
    Withdrawn(Digest),
    /// No key has come for as long as the inbox asked, in the wait with this number.
    Quiet(u64),
    Rules(Vec<RuleRow>),
    /// A message was not queued, and its text goes back to the operator.
    Unsent {
        lane: LaneId,
        text: String,
        error: Error,
    },
    /// Something that will stay wrong until the operator fixes it.
    Fault(Error),
    /// A verb has something to ask before it goes on.
    Ask(Box<Confirm>),
    Opened(Result<LaneId>),
    Proposed(Vec<Proposal>),
    Drafted(LaneId, Result<String>),
    Forecasts(BTreeMap<LaneId, ConflictForecast>),
    /// Whether the lane's pull request could be looked at, and why not.
    Forge(LaneId, Option<String>),
    /// The paths that are edited in the operator's checkout.
    Checkout(Vec<String>),
    LowDisk(Option<String>),
    Attach(Box<Command>),
    Returned {
        size: Size,
        error: Option<Error>,
    },
    Done(Result<Phrase>),
    /// A verb that might have had a question has none.
    Finished(Phrase),
}

pub struct Roster {
    pub present: Vec<LaneId>,
    pub changed: Vec<LaneState>,
}

pub enum Effect {
    /// In the present project.
    Verb(Verb),
    VerbIn(ProjectNo, Verb),
    HandOver(Box<Command>),
    Decide(Decision),
    Copy(String),
    Redraw,
    Quit,
}

/// Work for another thread or process.
#[derive(Clone, Debug)]
pub enum Verb {
    LoadChoices,
    New(Box<NewLane>),
    Attach(LaneId),
    MarkSeen(LaneId),
    Check(LaneId),
    ProposePlan(LaneId),
    ProposeAllPlans,
    ReplanAll(Vec<crate::ops::checks::replan::Revision>),
    /// Writes the detected config first, if there is one.
    Replan(LaneId, Box<Plans>, Option<Detected>),
    ProposeLanding(Vec<LaneId>, LandOptions),
    DraftMessage(Box<Order>),
    Land(Vec<Order>),
    ProposeUndo,
    Undo(Box<Undoing>),
    Sync(LaneId, OnConflict),
    AbortSync(LaneId),
    SendFeedback(LaneId),
    RefreshPull(LaneId),
    Rename(LaneId, String),
    EndLease(LaneId),
    ReadEfforts(Vec<LaneId>),
    DiffLanes(LaneId, LaneId),
    ProposeCollection,
    LoadRituals,
    Ritual(Box<Found>, BTreeMap<String, String>),
    UndoRitual(Launched),
    AddTerminal(LaneId),
    Arrange(LaneId, Showing),
    Goal(String),
    ResumeRun(RunId, Resumption),
    PauseRun(RunId),
    CancelRun(RunId),
    Answer {
        run: RunId,
        node: String,
        ticket: Ticket,
        answer: String,
    },
    Collect(Vec<Holding>),
    Send {
        lane: LaneId,
        text: String,
        steer: bool,
    },
    Withdraw(LaneId),
    Stop(LaneId),
    ResumeAll,
    /// Lists them, after withdrawing this one.
    Rules(Option<RuleId>),
    SendFailure(LaneId),
    SendComments(LaneId),
    Control(LaneId),
    CancelChecks(LaneId),
    Tick {
        lane: LaneId,
        number: usize,
        tree: TreeId,
        ticked: bool,
    },
    ReadLog(LaneId, ReceiptId),
    Comment(LaneId, Comment),
    MarkViewed {
        lane: LaneId,
        path: String,
        version: Option<Side>,
    },
    Edit(PathBuf),
    CopyBrief(LaneId),
    ReadHistory(LaneId),
    ShowTurn(LaneId, usize),
    Checkpoint(LaneId),
    Rewind(LaneId, usize),
    /// Lists them, after moving this one.
    Tasks(Option<(TaskId, TaskStatus)>),
    /// Keeps what the form holds as a task, and opens no lane.
    SaveTask(Box<NewLane>),
    Close(LaneId),
    Restore(LaneId),
    Resume(LaneId, Start),
    /// Then goes on with the verb that needed it.
    Trust(Untrusted, Box<Verb>),
}
