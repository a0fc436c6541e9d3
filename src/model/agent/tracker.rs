//! Works out an agent's state from the best source there is.

use super::manifest::{Bridge, Manifest};
use super::pane::{Source, State};
use crate::model::evidence::receipt::Exit;
use serde::{Deserialize, Serialize};

/// What a source says of the agent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", content = "detail", rename_all = "snake_case")]
pub enum StateReport {
    Starting,
    Idle,
    Working,
    Blocked(Option<String>),
    Done,
    Failed(Option<String>),
    /// The source withdraws what it said.
    Clear,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    Said(Source, StateReport),
    /// A connection that reports every change has opened or closed. Unlike hooks, such a connection
    /// leaves no gaps.
    Bridged(bool),
    Output,
    /// No output for a good while.
    Silence,
    /// For a plain terminal: whether a command has the foreground.
    Foreground {
        busy: bool,
    },
    /// An agent that is driven by a protocol went away, or did not answer.
    Lost(String),
    Ended(Exit),
}

#[derive(Clone, Debug)]
pub struct Tracker {
    pub state: State,
    pub source: Source,
    pub detail: Option<String>,
    pub bridged: bool,
    /// A hook or a bridge has spoken at least once.
    pub has_heard_events: bool,
    events: Option<StateReport>,
    /// The latest report from a status sequence or the title.
    terminal: Option<(Source, StateReport)>,
    terminal_is_newer: bool,
    screen: Option<StateReport>,
    /// The agent's title says "ready" too early, and also after errors. So the title counts only
    /// once the screen has been read.
    title_needs_screen: bool,
    title_awaits_screen: bool,
    /// What the process alone suggests.
    process: (State, Option<String>),
    /// The agent is expected to report its state, so output alone says nothing.
    will_report: bool,
    /// The agent has not yet begun on its prompt, so being idle does not mean that it is done.
    awaits_first_turn: bool,
    /// The agent's terminal shows its prompt before it can take a message. Its bridge says when it
    /// can.
    awaits_greeting: bool,
    in_turn: bool,
    finished: bool,
    lost: bool,
    has_ended: bool,
}

impl StateReport {
    fn state(&self) -> (State, Option<String>) {
        match self {
            Self::Idle | Self::Done => (State::Settled, None),
            Self::Starting => (State::Starting, None),
            Self::Working => (State::Working, None),
            Self::Blocked(detail) => (State::Waiting, detail.clone()),
            Self::Failed(detail) => (State::Error, detail.clone()),
            Self::Clear => (State::Unknown, None),
        }
    }
}

impl Tracker {
    pub fn new(prompted: bool, manifest: &Manifest) -> Self {
        let will_report = manifest.will_report();
        let state = if will_report {
            State::Starting
        } else {
            State::Working
        };
        Self {
            state,
            source: Source::Process,
            detail: None,
            bridged: false,
            has_heard_events: false,
            events: None,
            terminal: None,
            terminal_is_newer: false,
            screen: None,
            title_needs_screen: manifest.screen.is_some(),
            title_awaits_screen: false,
            process: (state, None),
            will_report,
            awaits_first_turn: prompted,
            awaits_greeting: manifest.bridge() == Bridge::Pi,
            in_turn: false,
            finished: false,
            lost: false,
            has_ended: false,
        }
    }

    /// Says whether anything that is shown has changed.
    pub fn observe(&mut self, observation: Observation) -> bool {
        if self.has_ended {
            return false;
        }
        match observation {
            Observation::Said(source, report) => self.hear(source, report),
            Observation::Bridged(bridged) => {
                self.bridged = bridged;
                if !bridged {
                    self.events = None;
                }
            }
            Observation::Output if self.will_report || self.source != Source::Process => {
                return false;
            }
            Observation::Output => self.process = (State::Working, None),
            Observation::Silence => self.distrust_after_silence(),
            Observation::Foreground { busy } => {
                self.process = (if busy { State::Working } else { State::Settled }, None)
            }
            Observation::Lost(cause) => {
                self.lost = true;
                self.fall_back((State::Unknown, Some(cause)));
            }
            Observation::Ended(exit) => {
                let lost = self.lost;
                let detail = (exit != Exit::Code(0)).then(|| exit.to_string());
                self.fall_back(if lost {
                    self.process.clone()
                } else {
                    (State::Exited, detail)
                });
                self.has_ended = true;
                self.bridged = false;
                self.finished = !lost && !matches!(exit, Exit::NotStarted(_));
            }
        }
        let (source, (mut state, detail)) = self.best().map_or(
            (Source::Process, self.process.clone()),
            |(source, report)| (source, report.state()),
        );
        if source != Source::Process {
            self.awaits_first_turn &=
                matches!(state, State::Starting | State::Settled | State::Waiting);
            self.awaits_greeting &= source != Source::Events && state != State::Working;
            if (self.awaits_first_turn || self.awaits_greeting) && state == State::Settled {
                state = State::Starting;
            }
            self.finished |= self.in_turn && state == State::Settled;
            self.in_turn = state == State::Working || (self.in_turn && state == State::Waiting);
        }
        let changed = (self.state, self.source, &self.detail) != (state, source, &detail);
        self.state = state;
        self.source = source;
        self.detail = detail;
        changed || self.has_ended
    }

    fn hear(&mut self, source: Source, report: StateReport) {
        self.has_heard_events |= source == Source::Events;
        // A bridge's first report can arrive after the terminal has said that the first turn has
        // begun.
        let is_greeting = source == Source::Events
            && self.bridged
            && self.events.is_none()
            && report == StateReport::Idle;
        if is_greeting && self.terminal == Some((Source::Status, StateReport::Working)) {
            return;
        }
        if source == Source::Title {
            let has_changed = self.terminal != Some((source, StateReport::Idle));
            self.title_awaits_screen =
                self.title_needs_screen && report == StateReport::Idle && has_changed;
            if self.title_awaits_screen {
                return;
            }
        }
        // At the very start a screen that matches nothing may be one that is not yet drawn.
        if source == Source::Screen
            && self.title_awaits_screen
            && (report != StateReport::Clear || self.terminal.is_some())
        {
            self.terminal = Some((Source::Title, StateReport::Idle));
            self.title_awaits_screen = false;
        }
        if report == StateReport::Done && self.state != State::Settled {
            self.awaits_first_turn = false;
            self.in_turn = true;
        }
        let report = Some(report).filter(|report| *report != StateReport::Clear);
        if report.is_some() {
            self.will_report = true;
            self.lost = false;
            self.process = (State::Unknown, None);
        }
        match source {
            Source::Events => {
                self.events = report;
                self.terminal_is_newer = false;
            }
            Source::Title if matches!(self.terminal, Some((Source::Status, _))) => {}
            // A repeated report must not outrank an event that came in between.
            Source::Status | Source::Title
                if self.terminal.as_ref().map(|(_, last)| last) == report.as_ref() => {}
            Source::Status | Source::Title => {
                self.terminal = report.map(|report| (source, report));
                self.terminal_is_newer = true;
                self.screen = None;
            }
            Source::Screen | Source::Process => self.screen = report,
        }
    }

    fn fall_back(&mut self, process: (State, Option<String>)) {
        self.events = None;
        self.terminal = None;
        self.screen = None;
        self.process = process;
    }

    /// A working agent keeps its spinner turning. So if only one source says "working" during a
    /// long silence, that source has stopped reporting.
    fn distrust_after_silence(&mut self) {
        if !self.is_silence_suspect() {
            return;
        }
        match self.source {
            _ if self.state == State::Starting => self.fall_back(self.process.clone()),
            Source::Events => self.events = None,
            Source::Status | Source::Title => self.terminal = None,
            Source::Screen | Source::Process => {}
        }
        self.process = (State::Unknown, Some("silent".into()));
    }

    fn best(&self) -> Option<(Source, &StateReport)> {
        use StateReport::{Blocked, Done, Failed, Idle, Working};
        let screen = self.screen.as_ref().map(|report| (Source::Screen, report));
        let terminal = self
            .terminal
            .as_ref()
            .map(|(source, report)| (*source, report));
        let Some(events) = &self.events else {
            // A title knows of no errors and of few dialogs, so the screen may add those.
            let adds = |(_, report): &(Source, &StateReport)| {
                matches!(report, StateReport::Starting | Blocked(_) | Failed(_))
            };
            return match terminal {
                Some((Source::Title, Idle)) => screen.filter(adds).or(terminal),
                _ => terminal.or(screen),
            };
        };
        let terminal_wins = terminal.is_some_and(|(_, terminal)| match (events, terminal) {
            _ if events.state().0 == terminal.state().0 => false,
            (_, Blocked(_)) => true,
            _ if self.bridged => false,
            (Failed(_), Idle | Done) => false,
            // A hook says that a turn is over even when a queued one follows, and never that it
            // failed.
            (Idle | Done, Working | Failed(_)) => true,
            _ => self.terminal_is_newer,
        });
        if terminal_wins {
            terminal
        } else {
            Some((Source::Events, events))
        }
    }

    fn is_silence_suspect(&self) -> bool {
        let working =
            |report: Option<&StateReport>| report.map(|report| *report == StateReport::Working);
        let terminal = working(self.terminal.as_ref().map(|(_, report)| report));
        match (self.state, self.source) {
            _ if self.bridged => false,
            (State::Starting, _) | (State::Working, Source::Process) => true,
            (State::Working, Source::Events) => terminal != Some(true),
            (State::Working, Source::Status | Source::Title) => {
                working(self.events.as_ref()) == Some(false) && !self.terminal_is_newer
            }
            _ => false,
        }
    }

    /// Whether the agent is back at its prompt although no hook has said that its turn is over.
    /// That is all that Claude Code shows of Esc, or of a "no" in one of its dialogs.
    pub fn has_left_its_turn(&self) -> bool {
        self.events == Some(StateReport::Working)
            && self.best() == Some((Source::Status, &StateReport::Idle))
    }

    /// Whether the screen could add to what is known.
    pub fn wants_screen(&self) -> bool {
        !self.has_ended
            && self.events.is_none()
            && (self.title_awaits_screen
                || matches!(
                    self.terminal,
                    None | Some((Source::Title, StateReport::Idle))
                ))
    }

    /// Whether the agent has finished new work since the last call.
    pub fn take_finished(&mut self) -> bool {
        std::mem::take(&mut self.finished)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A word is a source's letter and a report (`e:work`, `s:done`), or another observation.
    fn after(prompted: bool, will_report: bool, story: &str) -> (State, Source, bool) {
        let mut tracker = Tracker::new(
            prompted,
            &Manifest {
                reports_state: Some(will_report),
                screen: Some(Vec::new()),
                ..Manifest::default()
            },
        );
        for word in story.split(' ') {
            let said = |source, report| {
                let reports = [
                    ("idle", StateReport::Idle),
                    ("work", StateReport::Working),
                    ("ask", StateReport::Blocked(None)),
                    ("done", StateReport::Done),
                    ("fail", StateReport::Failed(None)),
                ];
                Observation::Said(
                    source,
                    reports
                        .into_iter()
                        .find(|(name, _)| *name == report)
                        .map_or(StateReport::Clear, |(_, report)| report),
                )
            };
            tracker.observe(match word.split_once(':').unwrap_or((word, "")) {
                ("e", report) => said(Source::Events, report),
                ("s", report) => said(Source::Status, report),
                ("t", report) => said(Source::Title, report),
                ("x", report) => said(Source::Screen, report),
                ("bridge", how) => Observation::Bridged(how == "up"),
                ("output", _) => Observation::Output,
                ("silence", _) => Observation::Silence,
                ("lost", _) => Observation::Lost("gone".into()),
                _ => Observation::Ended(Exit::Signal(9)),
            });
        }
        (tracker.state, tracker.source, tracker.take_finished())
    }

    #[test]
    fn each_source_covers_the_gaps_of_the_one_before() {
        use {Source::*, State::*};
        for (story, outcome) in [
            ("output s:idle", (Starting, Status, false)),
            ("s:ask s:idle e:idle", (Starting, Events, false)),
            ("s:idle silence", (Unknown, Process, false)),
            (
                "e:work s:work e:done s:done output silence",
                (Settled, Events, true),
            ),
            // Esc, and a model error, with no hook.
            ("e:work s:work s:idle", (Settled, Status, true)),
            ("e:work s:work s:fail", (Error, Status, false)),
            ("e:work s:work e:fail s:idle", (Error, Events, false)),
            // A queued turn follows the first Stop.
            ("e:work s:work e:done", (Working, Status, false)),
            ("e:work s:work s:ask e:work", (Waiting, Status, false)),
            // Signals that stop arriving.
            ("e:work s:work e:done silence", (Settled, Events, true)),
            ("e:work silence", (Unknown, Process, false)),
            ("e:work silence x:idle", (Settled, Screen, true)),
            ("s:work bridge:up e:idle", (Working, Status, false)),
            ("bridge:up e:work silence", (Working, Events, false)),
            (
                "bridge:up e:work s:work bridge:down s:done",
                (Settled, Status, true),
            ),
            ("t:work t:idle", (Working, Title, false)),
            ("t:work t:idle x:fail", (Error, Screen, false)),
            ("t:work t:idle x:unfamiliar", (Settled, Title, true)),
            ("t:idle x:unfamiliar", (Starting, Process, false)),
            ("t:work x:idle", (Working, Title, false)),
            ("x:work x:unfamiliar", (Unknown, Process, false)),
            ("s:work killed s:work", (Exited, Process, true)),
            ("bridge:up e:work lost killed", (Unknown, Process, false)),
        ] {
            assert_eq!(after(true, true, story), outcome, "{story}");
        }
    }

    #[test]
    fn without_reports_silence_is_unknown_and_never_settled() {
        assert_eq!(after(true, false, "output silence").0, State::Unknown);
        assert_eq!(after(true, false, "silence output").0, State::Working);
        assert_eq!(after(true, false, "s:work silence").0, State::Working);
        assert_eq!(
            after(false, true, "s:idle"),
            (State::Settled, Source::Status, false)
        );
    }
}
