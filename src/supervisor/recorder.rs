//! Writes a pane's state to the journal, when and only when it changes.
//!
//! It shares a thread with the relay, so it never waits for SQLite's write lock. A write that finds
//! the journal busy, or fails as on a full disk, stays in a queue and is tried again in order. The
//! program goes on meanwhile. A thread for the writes would cost every pane a second connection.

use std::cell::{Cell, Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use crate::model::agent::pane::{Address, Pane, Source, State, Status, Usage};
use crate::model::agent::timeline::Step;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::lane::Event;
use crate::ops::Project;
use crate::ops::agents::launch::Launch;
use crate::ops::agents::program::Program;
use crate::process;
use crate::store::Writer;

const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(1);
const RETRY_WHILE_BUSY: Duration = Duration::from_millis(10);
/// How long a task waits for a busy journal. The queue itself waits for as long as it takes.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);
/// Past this many records that could not be written, the newest are dropped.
const MAX_UNWRITTEN: usize = 1_000;
/// Steps of the timeline are dropped sooner, so that they leave room for events.
const MAX_UNWRITTEN_STEPS: usize = 500;

enum Record {
    Event(LaneId, Event),
    Step(Timestamp, Step),
    Usage {
        at: Timestamp,
        totals: Usage,
        is_start: bool,
    },
}

/// How an attempt to write the queue ended.
#[derive(Clone, Copy, PartialEq)]
enum Flushed {
    All,
    Busy,
    Failed,
}

pub struct Recorder {
    pub project: Project,
    pub lane: LaneId,
    pane: RefCell<Pane>,
    /// Whether the pane has changes that are not yet in the journal.
    behind: Cell<bool>,
    /// The records that the journal does not have yet, oldest first.
    unwritten: RefCell<VecDeque<Record>>,
    fell_behind: Notify,
    /// Wakes the tasks that act on the state.
    pub changed: watch::Sender<()>,
}

impl Recorder {
    pub fn new(project: Project, launch: &Launch, tmux_pane: &str) -> Result<Self> {
        let address = Address {
            remote: None,
            tmux_socket: launch.location.local.tmux_socket.clone(),
            tmux_pane: tmux_pane.into(),
            socket: launch.socket.clone(),
        };
        let Program {
            manifest, notices, ..
        } = &launch.program;
        let pane = Pane {
            steerable: manifest.bridge().can_steer(),
            notices: notices.clone(),
            ports: launch.ports,
            supervisor: Some(std::process::id()),
            ..Pane::new(address, manifest.is_plain(), process::now())
        };
        project
            .journal
            .write(|writer| writer.set_pane(launch.lane, Some(&pane)))?;
        Ok(Self {
            project,
            lane: launch.lane,
            pane: pane.into(),
            behind: false.into(),
            unwritten: RefCell::default(),
            fell_behind: Notify::new(),
            changed: watch::Sender::new(()),
        })
    }

    /// Sets the status. Changes made by `also` go in the same write.
    pub fn status(
        &self,
        state: State,
        source: Source,
        detail: Option<String>,
        also: impl FnOnce(&mut Pane),
    ) {
        self.change(|pane| {
            let since = if state == pane.status.state {
                pane.status.since
            } else {
                process::now()
            };
            pane.status = Status {
                state,
                source,
                detail,
                since,
            };
            also(pane);
        });
    }

    pub fn change(&self, change: impl FnOnce(&mut Pane)) {
        let mut pane = self.pane.borrow_mut();
        let before = pane.clone();
        change(&mut pane);
        if *pane != before || self.behind.get() {
            drop(pane);
            self.behind.set(true);
            self.flush();
            self.release_memory();
            self.changed.send_replace(());
        }
    }

    pub fn pane(&self) -> Ref<'_, Pane> {
        self.pane.borrow()
    }

    pub fn event(&self, event: &Event) {
        self.append(self.lane, event.clone());
        self.release_memory();
    }

    pub fn append(&self, lane: LaneId, event: Event) {
        let mut unwritten = self.unwritten.borrow_mut();
        if matches!(event, Event::Claimed { .. }) {
            unwritten.retain(|earlier| !matches!(earlier, Record::Event(_, Event::Claimed { .. })));
        }
        if unwritten.len() < MAX_UNWRITTEN {
            unwritten.push_back(Record::Event(lane, event));
        }
        drop(unwritten);
        self.flush();
    }

    /// The step keeps its own time, however late it is written. A gap stands for dropped steps.
    pub fn add_step(&self, step: &Step) {
        let mut unwritten = self.unwritten.borrow_mut();
        let is_gap = |record: &Record| matches!(record, Record::Step(_, Step::Gap));
        if unwritten.len() < MAX_UNWRITTEN_STEPS {
            unwritten.push_back(Record::Step(process::now(), step.clone()));
        } else if !unwritten.iter().skip(MAX_UNWRITTEN_STEPS - 1).any(is_gap) {
            unwritten.push_back(Record::Step(process::now(), Step::Gap));
        }
        drop(unwritten);
        self.flush();
    }

    /// Records a conversation's totals, or with `is_start` those that it was loaded with.
    pub fn usage(&self, totals: Usage, is_start: bool) {
        let mut unwritten = self.unwritten.borrow_mut();
        // Later totals include these, so nothing is lost if they are dropped.
        if is_start || unwritten.len() < MAX_UNWRITTEN_STEPS {
            unwritten.push_back(Record::Usage {
                at: process::now(),
                totals,
                is_start,
            });
        }
        drop(unwritten);
        // The spending is written first, since readers look at it when the pane changes.
        self.behind.set(true);
        self.change(|pane| pane.usage = totals);
    }

    fn write_usage(&self, writer: &Writer, totals: &Usage, is_start: bool) -> Result<()> {
        let conversation = writer.lane(self.lane)?.session;
        let conversation = conversation.unwrap_or_else(|| self.pane().generation.0.to_string());
        if is_start {
            writer.count_usage_from(self.lane, &conversation, totals)?;
        } else {
            writer.count_usage(self.lane, &conversation, totals)?;
        }
        writer.add_step(self.lane, &Step::Used { usage: *totals })
    }

    /// Searches the events that a read of the journal would miss, newest first.
    pub fn find_unwritten<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Option<T> {
        let unwritten = self.unwritten.borrow();
        unwritten.iter().rev().find_map(|record| match record {
            Record::Event(_, event) => pick(event),
            Record::Step(..) | Record::Usage { .. } => None,
        })
    }

    /// For a write that must be made before its caller goes on. It follows those in the queue.
    /// No other task runs between `decide` and the return, so what `decide` saw still holds.
    pub async fn write<T>(&self, decide: impl Fn(&Writer) -> Result<T>) -> Result<T> {
        let deadline = Instant::now() + BUSY_TIMEOUT;
        loop {
            if self.flush() != Flushed::Busy
                && let Some(decided) = self.project.journal.write_if_free(&decide)?
            {
                return Ok(decided);
            }
            if Instant::now() > deadline {
                return Err(Error::refused("another process keeps the journal locked"));
            }
            sleep(RETRY_WHILE_BUSY).await;
        }
    }

    /// Waits for the queue to be written, for the sake of a process that is about to read the
    /// journal. It does not wait for a journal that fails.
    pub async fn catch_up(&self) {
        let deadline = Instant::now() + BUSY_TIMEOUT;
        while self.flush() == Flushed::Busy && Instant::now() < deadline {
            sleep(RETRY_WHILE_BUSY).await;
        }
    }

    /// Writes what is left as the supervisor ends. It blocks, so that no task starts anything new.
    pub fn finish(&self) {
        let deadline = Instant::now() + BUSY_TIMEOUT;
        while self.flush() == Flushed::Busy && Instant::now() < deadline {
            std::thread::sleep(RETRY_WHILE_BUSY);
        }
    }

    fn flush(&self) -> Flushed {
        let mut flushed = self.flush_records();
        // A record that fails does not hold the state back.
        if flushed != Flushed::Busy && self.behind.get() {
            match self.attempt(|writer| writer.set_pane(self.lane, Some(&self.pane.borrow()))) {
                Flushed::All => self.behind.set(false),
                unfinished => flushed = unfinished,
            }
        }
        if flushed != Flushed::All {
            self.fell_behind.notify_one();
        }
        flushed
    }

    fn flush_records(&self) -> Flushed {
        let mut unwritten = self.unwritten.borrow_mut();
        while let Some(record) = unwritten.front() {
            let flushed = self.attempt(|writer| match record {
                Record::Event(lane, event) => writer.append(*lane, event).map(drop),
                Record::Step(at, step) => {
                    writer.backdated(*at, || writer.add_step(self.lane, step))
                }
                Record::Usage {
                    at,
                    totals,
                    is_start,
                } => writer.backdated(*at, || self.write_usage(writer, totals, *is_start)),
            });
            if flushed != Flushed::All {
                return flushed;
            }
            unwritten.pop_front();
        }
        unwritten.shrink_to_fit();
        Flushed::All
    }

    fn attempt(&self, write: impl FnOnce(&Writer) -> Result<()>) -> Flushed {
        match self.project.journal.write_if_free(write) {
            Ok(Some(())) => Flushed::All,
            Ok(None) => Flushed::Busy,
            Err(_) => Flushed::Failed,
        }
    }

    /// Sleeps until a write is left in the queue, so it costs nothing otherwise.
    pub async fn retry_writes(self: Rc<Self>) {
        let mut delay = RETRY_WHILE_BUSY;
        loop {
            self.fell_behind.notified().await;
            sleep(delay).await;
            delay = match self.flush() {
                Flushed::All => {
                    self.release_memory();
                    self.changed.send_replace(());
                    RETRY_WHILE_BUSY
                }
                Flushed::Busy => RETRY_WHILE_BUSY,
                Flushed::Failed => RETRY_AFTER_FAILURE,
            };
        }
    }

    fn release_memory(&self) {
        self.project.journal.release_memory();
        process::trim_memory();
    }
}
