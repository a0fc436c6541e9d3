//! The state of a pane's agent, which the supervisor's tasks share.

use super::approvals::Asks;
use super::checks::Checks;
use super::failures::{self, HeldReports};
use super::recorder::Recorder;
use super::timeline::TimelineWriter;
use super::usage;
use crate::agents::signs::Signs;
use crate::agents::status::Found;
use crate::agents::tools::Surroundings;
use crate::model::agent::approval::Policy;
use crate::model::agent::limit;
use crate::model::agent::manifest::{Approvals, Bridge};
use crate::model::agent::message::Fate;
use crate::model::agent::pane::{Pane, Source, State};
use crate::model::agent::signal::{Order, Signal};
use crate::model::agent::tally::Tally;
use crate::model::agent::timeline::Step;
use crate::model::agent::tracker::{Observation, StateReport, Tracker};
use crate::model::agent::turn::Turn;
use crate::model::agent::typing::Typing;
use crate::model::base::error::Result;
use crate::model::base::ids::MessageId;
use crate::model::base::text;
use crate::model::lane::Event;
use crate::ops::agents::launch::Launch;
use crate::process;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};

const MAX_NOTICES: usize = 10;

pub struct PaneContext {
    pub launch: Launch,
    pub recorder: Rc<Recorder>,
    pub checks: Checks,
    pub timeline: TimelineWriter,
    pub asks: Asks,
    pub policy: Policy,
    pub surroundings: Surroundings,
    pub tracker: RefCell<Tracker>,
    pub turn: RefCell<Turn>,
    pub held_reports: HeldReports,
    /// Present once a hook has named the conversation's transcript.
    pub tally: RefCell<Option<Box<Tally>>>,
    pub last_progress: Cell<Instant>,
    pub typing: Cell<Typing>,
    pub bracketed_paste: Cell<bool>,
    /// Counts the turns that have begun. A new turn confirms that a pasted message arrived.
    pub turns: Cell<u64>,
    /// The bridge's latest answer to a message: accepted or refused.
    pub receipt: RefCell<Option<(MessageId, Fate)>>,
    /// Present while a bridge is connected.
    pub orders: RefCell<Option<mpsc::UnboundedSender<Order>>>,
    /// Changes whenever delivery has sent all the messages that it can send for now.
    pub delivery_idle: watch::Sender<()>,
    keys: mpsc::UnboundedSender<Vec<u8>>,
    titles: Signs,
}

impl PaneContext {
    pub fn new(
        launch: Launch,
        recorder: Rc<Recorder>,
        keys: mpsc::UnboundedSender<Vec<u8>>,
    ) -> Result<Self> {
        let manifest = &launch.program.manifest;
        let project = &recorder.project;
        // An ACP agent has no approval dialogs of its own, so Sluice must always answer.
        let native =
            manifest.approvals == Some(Approvals::Native) && manifest.bridge() != Bridge::Acp;
        tokio::task::spawn_local(recorder.clone().retry_writes());
        Ok(Self {
            checks: Checks::new(recorder.clone(), launch.settle_hooks),
            asks: Asks::default(),
            timeline: TimelineWriter::new(recorder.clone(), &launch),
            policy: Policy {
                read_only: project.lane(launch.lane)?.opening.read_only,
                native,
                bridge: manifest.bridge(),
            },
            surroundings: Surroundings {
                worktree: launch.dir.clone(),
                home: project.local().home(),
                brief: project.layout.brief(launch.lane),
            },
            tracker: Tracker::new(launch.program.prompted, manifest).into(),
            turn: RefCell::default(),
            held_reports: HeldReports::default(),
            tally: RefCell::default(),
            last_progress: Instant::now().into(),
            typing: Cell::default(),
            bracketed_paste: Cell::default(),
            turns: Cell::default(),
            receipt: RefCell::default(),
            orders: RefCell::default(),
            delivery_idle: watch::Sender::new(()),
            keys,
            titles: Signs::new(manifest.title.as_deref().unwrap_or_default()),
            launch,
            recorder,
        })
    }

    pub fn state(&self) -> State {
        self.recorder.pane().status.state
    }

    pub fn wake(&self) {
        self.recorder.changed.send_replace(());
    }

    /// Waits until the condition is true or the time is up, and returns the condition.
    pub async fn until(&self, timeout: Duration, condition: impl Fn() -> bool) -> bool {
        let mut changed = self.recorder.changed.subscribe();
        let _ = tokio::time::timeout(timeout, async {
            while !condition() && changed.changed().await.is_ok() {}
        })
        .await;
        condition()
    }

    pub fn press(&self, keys: impl Into<Vec<u8>>) {
        let _ = self.keys.send(keys.into());
    }

    /// Sends an order to the bridge. Returns false if no bridge is connected.
    pub fn order(&self, order: Order) -> bool {
        self.orders
            .borrow()
            .as_ref()
            .is_some_and(|orders| orders.send(order).is_ok())
    }

    pub fn edit_typing<T>(&self, edit: impl FnOnce(&mut Typing) -> T) -> T {
        let mut typing = self.typing.get();
        let result = edit(&mut typing);
        if self.typing.replace(typing) != typing {
            self.wake();
        }
        result
    }

    /// This is a task of its own, so that a key does not wait for the journal.
    pub async fn record_drafts(self: Rc<Self>) {
        let mut changed = self.recorder.changed.subscribe();
        while changed.changed().await.is_ok() {
            let has_draft = self.typing.get().is_touched();
            if self.recorder.pane().has_draft != has_draft {
                self.recorder.change(|pane| pane.has_draft = has_draft);
            }
        }
    }

    pub fn note_progress(&self) {
        self.last_progress.set(Instant::now());
        if self.recorder.pane().stalled_since.is_some() {
            self.recorder.change(|pane| pane.stalled_since = None);
        }
    }

    /// Output is progress only if the agent has no events, since a spinner turns while it hangs.
    pub fn printed(&self) {
        if !self.tracker.borrow().has_heard_events {
            self.note_progress();
        }
        self.observe(Observation::Output);
    }

    /// Changes what is known of the turn. If the turn is over, that shows at once.
    pub fn edit_turn(&self, edit: impl FnOnce(&mut Turn)) {
        edit(&mut self.turn.borrow_mut());
        self.recorder
            .change(|pane| self.turn.borrow().describe_in(pane));
    }

    fn note_failure(&self, report: &StateReport) {
        if let StateReport::Failed(Some(error)) = report
            && let Some(limit) = limit::in_error(error, process::now())
        {
            self.edit_turn(|turn| turn.reach_limit(limit));
        }
    }

    pub fn operator_typed(&self, bytes: &[u8]) {
        let state = self.tracker.borrow().state;
        let is_at_prompt = matches!(state, State::Settled | State::Error);
        let is_in_dialog = state == State::Waiting;
        if self.edit_typing(|typing| typing.take(bytes, is_at_prompt, is_in_dialog)) {
            self.asks.note_keys();
            let may_interrupt = self.typing.get().interrupted;
            self.turn.borrow_mut().key_pressed(may_interrupt);
        }
    }

    pub fn sequence(self: &Rc<Self>, found: Found) {
        match found {
            Found::Report(report) => {
                self.note_failure(&report);
                failures::hear(self, report);
            }
            Found::Title(title) if !self.titles.is_empty() => {
                self.observe(Observation::Said(Source::Title, self.titles.read(&title)))
            }
            Found::BracketedPaste(on) => self.bracketed_paste.set(on),
            Found::Title(_) | Found::Query => {}
        }
    }

    pub fn signal(&self, signal: Signal) {
        let short = |words: String| text::line(&text::cut(&words, 200));
        let acknowledge = |id, fate| {
            self.receipt.replace(Some((id, fate)));
            self.wake();
        };
        if let Signal::ToolCalled { .. } | Signal::ToolReturned { .. } = signal {
            self.turn.borrow_mut().went_on();
            self.note_progress();
        }
        match signal {
            Signal::Report(report) => {
                self.note_failure(&report);
                match report {
                    StateReport::Done => self.turn.borrow_mut().finished(),
                    // The turn is over even if a dialog hides that from the state.
                    StateReport::Failed(_) => self.turn.borrow_mut().enter(State::Error),
                    _ => {}
                }
                let is_end = matches!(report, StateReport::Done | StateReport::Failed(_));
                let report = match report {
                    StateReport::Blocked(detail) => StateReport::Blocked(detail.map(short)),
                    StateReport::Failed(detail) => StateReport::Failed(detail.map(short)),
                    other => other,
                };
                self.observe(Observation::Said(Source::Events, report));
                if is_end {
                    failures::release(self);
                    self.publish(|_| {});
                }
            }
            // The id is later passed to the agent, which would read a leading dash as an option.
            Signal::Session(session)
                if session.is_empty() || session.len() > 200 || session.starts_with('-') => {}
            Signal::Session(session) => {
                if self.is_new_session(&session) {
                    self.recorder.event(&Event::Conversation { session });
                }
            }
            Signal::Claim(words) => {
                let words = words.trim();
                self.edit_turn(|turn| turn.said(words));
                if words.is_empty() {
                    return;
                }
                let start = words.get(..words.floor_char_boundary(2_000));
                self.recorder.event(&Event::Claimed {
                    text: text::clean(start.unwrap_or_default()),
                });
            }
            Signal::Limited(limit) => self.edit_turn(|turn| turn.reach_limit(limit)),
            Signal::Interrupted => self.edit_turn(Turn::interrupt),
            Signal::Tallied(update) => usage::tallied(self, *update),
            Signal::Usage(usage) => usage::record_with_cost(self, usage),
            Signal::UsageAtStart(usage) => self.recorder.usage(usage, true),
            Signal::ToolCalled { id, name, input } => self.timeline.add(&Step::Called {
                id: short(id),
                tool: short(name),
                arguments: self.timeline.content(input),
            }),
            Signal::ToolReturned { id, failed, result } => self.timeline.add(&Step::Returned {
                id: short(id),
                failed,
                result: self.timeline.content(result),
            }),
            Signal::Accepted(id) => acknowledge(id, Fate::Accepted),
            Signal::Refused { id, reason } => acknowledge(id, Fate::Refused(short(reason))),
            Signal::ToolRan { name, input } => {
                self.asks.ran(&self.surroundings.call(&name, &input));
                // A subagent reports no state, so nothing else would say that its dialog is over.
                if self.tracker.borrow().state == State::Waiting {
                    self.observe(Observation::Said(Source::Events, StateReport::Clear));
                }
            }
            Signal::BackgroundJobs(jobs) => {
                let jobs = jobs.into_iter().take(10).map(short).collect();
                self.recorder.change(|pane| pane.background_jobs = jobs);
            }
            Signal::WorkingDirectory(dir) => {
                let elsewhere = self
                    .recorder
                    .project
                    .other_worktree_of(&dir, &self.launch.dir);
                self.recorder.change(|pane| pane.elsewhere = elsewhere);
            }
            Signal::Notice(notice) => self.recorder.change(|pane| {
                if pane.notices.len() < MAX_NOTICES {
                    pane.notices.push(short(notice));
                }
            }),
            Signal::Lost(cause) => self.observe(Observation::Lost(short(cause))),
        }
    }

    fn is_new_session(&self, session: &str) -> bool {
        let unwritten = self.recorder.find_unwritten(|event| match event {
            Event::Conversation { session: latest } => Some(latest != session),
            _ => None,
        });
        unwritten.unwrap_or_else(|| {
            let lane = self.recorder.project.lane(self.launch.lane);
            lane.is_ok_and(|lane| lane.session.as_deref() != Some(session))
        })
    }

    pub fn observe(&self, observation: Observation) {
        let exit = if let Observation::Ended(exit) = &observation {
            Some(exit.clone())
        } else {
            None
        };
        if matches!(
            observation,
            Observation::Bridged(false) | Observation::Lost(_)
        ) {
            self.timeline.note_lost_contact();
        }
        let mut tracker = self.tracker.borrow_mut();
        let before = tracker.state;
        let changed = tracker.observe(observation);
        let after = tracker.state;
        let finished = tracker.take_finished();
        if after != before {
            let mut turn = self.turn.borrow_mut();
            if finished && tracker.has_left_its_turn() {
                turn.interrupt();
            }
            turn.enter(after);
        }
        self.timeline.state(after, tracker.source);
        drop(tracker);
        if let Some(exit) = &exit {
            self.timeline.add(&Step::Exited { exit: exit.clone() });
        }
        if !changed && !finished {
            return;
        }
        if after == State::Working && before != State::Working {
            self.turns.set(self.turns.get() + 1);
            self.edit_typing(Typing::turn_began);
        }
        if before == State::Waiting && after != State::Waiting {
            self.asks.dialog_closed();
        }
        let started = finished && self.checks.start();
        let cancelled = after == State::Working && self.checks.cancel();
        self.publish(|pane| {
            pane.checking = started || (pane.checking && !cancelled);
            if after == State::Working || exit.is_some() {
                pane.background_jobs.clear();
            }
            pane.exit = exit.or(pane.exit.take());
        });
    }

    /// Records the pane's status. An open request shows as waiting, whatever the agent reports.
    pub fn publish(&self, also: impl FnOnce(&mut Pane)) {
        let tracker = self.tracker.borrow();
        let (approvals, label) = self.asks.summary();
        let (state, source, detail) = match label {
            Some(label) if tracker.state != State::Exited => {
                (State::Waiting, Source::Events, Some(label))
            }
            _ => (tracker.state, tracker.source, tracker.detail.clone()),
        };
        let is_new_state = state != self.state();
        self.recorder.status(state, source, detail, |pane| {
            if is_new_state {
                self.last_progress.set(Instant::now());
                pane.stalled_since = None;
            }
            self.turn.borrow().describe_in(pane);
            pane.has_draft = self.typing.get().is_touched();
            pane.approvals = approvals;
            also(pane);
        });
    }
}
