//! Works out an agent's state from what its supervisor sees.

use super::pane::{Source, State};
use super::receipt::Exit;

/// What an agent says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    Idle,
    Working,
    Blocked(Option<String>),
    Done,
    Failed(Option<String>),
    /// It withdraws what it said.
    Clear,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    Reported(Report),
    Output,
    /// No output for a good while.
    Silence,
    /// For a plain terminal: whether a command has the foreground.
    Foreground {
        busy: bool,
    },
    Ended(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracker {
    pub state: State,
    pub source: Source,
    pub detail: Option<String>,
    /// It was given a prompt that it has not begun on, so its being idle does not mean that it is done.
    turn_owed: bool,
    /// Its manifest says that it reports its state, so output before the first report is only start-up.
    will_report: bool,
    /// It has finished a turn since the last call of `take_finished`.
    finished: bool,
}

impl Tracker {
    pub fn new(prompted: bool, will_report: bool) -> Self {
        Self {
            state: if will_report { State::Starting } else { State::Working },
            source: Source::Process,
            detail: None,
            turn_owed: prompted,
            will_report,
            finished: false,
        }
    }

    pub fn observe(&mut self, observation: Observation) {
        if self.state == State::Exited {
            return;
        }
        match observation {
            Observation::Reported(report) => self.report(report),
            Observation::Output if self.source == Source::Process && !self.will_report => {
                self.set(State::Working, Source::Process, None);
            }
            Observation::Silence if self.minds_silence() => {
                self.set(State::Unknown, Source::Process, Some("silent".into()));
            }
            Observation::Output | Observation::Silence => {}
            Observation::Foreground { busy } => {
                self.set(if busy { State::Working } else { State::Settled }, Source::Process, None);
            }
            Observation::Ended(exit) => {
                self.finished = true;
                self.set(State::Exited, Source::Process, (exit != Exit::Code(0)).then(|| exit.to_string()));
            }
        }
    }

    fn report(&mut self, report: Report) {
        let (state, detail) = match report {
            Report::Idle if self.turn_owed => (State::Starting, None),
            Report::Idle | Report::Done => {
                let in_turn =
                    self.source == Source::Status && matches!(self.state, State::Working | State::Waiting);
                self.finished |= in_turn || (report == Report::Done && self.state != State::Settled);
                (State::Settled, None)
            }
            Report::Working => (State::Working, None),
            Report::Blocked(detail) => (State::Waiting, detail),
            Report::Failed(detail) => (State::Error, detail),
            Report::Clear => return self.set(State::Unknown, Source::Process, None),
        };
        self.turn_owed &= matches!(state, State::Starting | State::Waiting);
        self.set(state, Source::Status, detail);
    }

    fn set(&mut self, state: State, source: Source, detail: Option<String>) {
        (self.state, self.source, self.detail) = (state, source, detail);
    }

    /// Whether silence would change the state. No timer runs otherwise.
    pub fn minds_silence(&self) -> bool {
        self.state == State::Starting || (self.state == State::Working && self.source == Source::Process)
    }

    /// Whether there is new work to check.
    pub fn take_finished(&mut self) -> bool {
        std::mem::take(&mut self.finished)
    }
}

#[cfg(test)]
mod tests {
    use Observation::*;

    use super::*;

    fn after(mut tracker: Tracker, observations: &[Observation]) -> (State, bool) {
        observations.iter().for_each(|observation| tracker.observe(observation.clone()));
        (tracker.state, tracker.take_finished())
    }

    #[test]
    fn idle_before_the_first_turn_is_not_settled() {
        let prompted = || Tracker::new(true, true);
        assert_eq!(after(prompted(), &[Output, Reported(Report::Idle)]), (State::Starting, false));
        assert_eq!(after(prompted(), &[Reported(Report::Idle), Silence]), (State::Unknown, false));
        let dialog = [Reported(Report::Blocked(None)), Reported(Report::Idle)];
        assert_eq!(after(prompted(), &dialog), (State::Starting, false));
        let turn =
            [Reported(Report::Idle), Reported(Report::Working), Reported(Report::Idle), Output, Silence];
        assert_eq!(after(prompted(), &turn), (State::Settled, true));
    }

    #[test]
    fn an_agent_with_no_prompt_settles_with_nothing_to_check() {
        assert_eq!(after(Tracker::new(false, true), &[Reported(Report::Idle)]), (State::Settled, false));
    }

    #[test]
    fn silence_is_unknown_and_never_settled() {
        let mute = || Tracker::new(true, false);
        assert_eq!(after(mute(), &[Output, Silence]), (State::Unknown, false));
        assert_eq!(after(mute(), &[Silence, Output]), (State::Working, false));
        assert_eq!(after(mute(), &[Reported(Report::Working), Silence]), (State::Working, false));
    }

    #[test]
    fn an_exit_is_final() {
        let late = [Ended(Exit::Signal(9)), Reported(Report::Working)];
        assert_eq!(after(Tracker::new(true, true), &late), (State::Exited, true));
    }
}
