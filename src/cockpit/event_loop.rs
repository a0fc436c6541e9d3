//! Waits for keys and events, updates the state, carries out its effects and draws.

use std::collections::VecDeque;
use std::time::Duration;

use terminal_colorsaurus::ColorPalette;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::alert::Alerts;
use super::dialogs::inbox::InboxDialog;
use super::message::{Effect, Message};
use super::projects::Projects;
use super::quitting::QuitSignals;
use super::screen::{Input, Screen};
use super::serving::Serving;
use super::state::{ProjectNo, State};
use super::terminal::{Embedded, Leaving};
use super::widgets::frame;
use super::{layout, update};
use crate::api::live::Update;
use crate::api::local::OpenProject;
use crate::api::{Command, Request};
use crate::model::agent::pane::Address;
use crate::model::base::error::{Error, Result};
use crate::model::status::view::LaneView;
use crate::process::local::LocalEnv;
use crate::process::{self, editor, env};
use crate::tmux::{Display, Key, Server};

/// Changes to lanes share frames that are this far apart. A key is always drawn at once.
const LIVE_FRAME_INTERVAL: Duration = Duration::from_millis(200);
/// The same for the output of the terminal that has the focus.
const OUTPUT_FRAME_INTERVAL: Duration = Duration::from_millis(16);
const FIRST_LANES_TIMEOUT: Duration = Duration::from_secs(3);

type Messages = UnboundedReceiver<(ProjectNo, Message)>;

pub struct EventLoop<'a> {
    pub state: State,
    pub screen: Screen,
    pub palette: Option<ColorPalette>,
    pub alerts: Alerts,
    pub projects: &'a mut Projects,
    pub serving: Serving,
    pub local: &'a LocalEnv,
}

/// When the next frame, and the next tick of the clock, are due.
struct Schedule {
    last_frame: Instant,
    next_frame: Option<Instant>,
    last_change: Instant,
    last_tick: Instant,
    /// The inbox's wait for quiet, and when it ends.
    quiet: Option<(u64, Instant)>,
}

impl Schedule {
    /// Asks for a frame no later than `interval` after the last one.
    fn want_frame(&mut self, interval: Duration) {
        let due = self.last_frame + interval;
        self.next_frame = Some(self.next_frame.map_or(due, |other| other.min(due)));
    }

    /// Ages are in seconds only for their first minute.
    fn next_tick(&self, state: &State) -> Instant {
        if let Some(wait) = state.panels.changes.time_to_approval(state.now) {
            return Instant::now() + wait.saturating_sub(process::now().since(state.now));
        }
        let counts_seconds =
            self.last_change.elapsed().as_secs() <= 60 || state.views().any(LaneView::is_checking);
        self.last_tick + Duration::from_secs(if counts_seconds { 1 } else { 30 })
    }

    /// A wait is counted from when its card is on the screen.
    fn follow_inbox(&mut self, state: &State) {
        let is_open = state.dialogs.top::<InboxDialog>().is_some();
        self.quiet = match (state.inbox.awaited_quiet().filter(|_| is_open), self.quiet) {
            (Some((epoch, _)), Some((same, _))) if epoch == same => self.quiet,
            (Some((epoch, wait)), _) if self.next_frame.is_none() => {
                Some((epoch, Instant::now() + wait))
            }
            _ => None,
        };
    }
}

/// All that comes until the project's lanes do, so that neither the first frame nor the first key
/// finds none.
async fn until_lanes(
    messages: &mut Messages,
    project: ProjectNo,
) -> VecDeque<(ProjectNo, Message)> {
    let mut early = VecDeque::new();
    let deadline = Instant::now() + FIRST_LANES_TIMEOUT;
    while let Ok(Some((from, message))) = timeout_at(deadline, messages.recv()).await {
        let is_awaited = from == project
            && matches!(message, Message::Live(Update::Lanes(_) | Update::Fault(_)));
        early.push_back((from, message));
        if is_awaited {
            break;
        }
    }
    early
}

impl EventLoop<'_> {
    pub async fn run(
        mut self,
        messages: &mut Messages,
        mut project_lists: UnboundedReceiver<Vec<OpenProject>>,
        signals: &mut QuitSignals,
    ) -> Result<()> {
        let mut next = until_lanes(messages, self.state.here.number).await;
        let start = Instant::now();
        let mut schedule = Schedule {
            last_frame: start,
            next_frame: Some(start),
            last_change: start,
            last_tick: start,
            quiet: None,
        };
        loop {
            // All that has piled up is taken in before one frame is drawn.
            let mut has_changed = false;
            while let Some((from, message)) = next.pop_front().or_else(|| messages.try_recv().ok())
            {
                has_changed = true;
                if matches!(message, Message::Live(Update::Lanes(_))) {
                    schedule.last_change = Instant::now();
                }
                let can_wait = matches!(message, Message::Live(_));
                schedule.want_frame(if can_wait {
                    LIVE_FRAME_INTERVAL
                } else {
                    Duration::ZERO
                });
                self.state.now = process::now();
                let selected = self.state.spot();
                let effects = update::update(&mut self.state, from, message);
                // The next key acts on the selected lane, so the screen must not show another.
                if self.state.spot() != selected {
                    schedule.want_frame(Duration::ZERO);
                }
                for effect in effects {
                    if matches!(effect, Effect::Quit) {
                        return Ok(());
                    }
                    let outcome = self.carry_out(effect)?;
                    next.extend(outcome.map(|message| (from, message)));
                }
            }
            if schedule
                .next_frame
                .take_if(|due| *due <= Instant::now())
                .is_some()
            {
                self.screen.draw(&self.state)?;
                schedule.last_frame = Instant::now();
            }
            if has_changed {
                self.follow_state();
            }
            schedule.follow_inbox(&self.state);

            let here = self.state.here.number;
            let (epoch, quiet_end) = schedule.quiet.unwrap_or((0, start));
            let frame_due = schedule.next_frame;
            tokio::select! {
                biased;
                _ = signals.terminate.recv() => return Ok(()),
                _ = signals.hangup.recv() => return Ok(()),
                _ = signals.interrupt.recv() => return Ok(()),
                input = self.screen.next() => match input? {
                    Input::Message(message) => next.push_back((here, message)),
                    Input::LaneOutput if self.screen.awaits_echo() => {
                        schedule.want_frame(Duration::ZERO);
                    }
                    Input::LaneOutput => schedule.want_frame(OUTPUT_FRAME_INTERVAL),
                    Input::Closed => return Ok(()),
                },
                () = sleep_until(quiet_end), if schedule.quiet.is_some() => {
                    next.push_back((here, Message::Quiet(epoch)));
                }
                () = sleep_until(frame_due.unwrap_or(start)), if frame_due.is_some() => {}
                () = sleep_until(schedule.next_tick(&self.state)) => {
                    schedule.last_tick = Instant::now();
                    next.push_back((here, Message::Tick));
                }
                Some(message) = messages.recv() => next.push_back(message),
                Some(wanted) = project_lists.recv() => {
                    self.projects.replace(&mut self.state, wanted);
                    next.push_back((self.state.here.number, Message::Tick));
                }
            }
        }
    }

    fn follow_state(&mut self) {
        let is_visible = self.screen.is_ours();
        for (number, project) in &mut self.projects.shown {
            project.feeds.follow(&self.state, *number, is_visible);
        }
        (self.screen).emit(&self.alerts.terminal_output(&self.state, !is_visible));
    }

    /// An error is the terminal's, and ends the cockpit. One for the operator comes as a message.
    fn carry_out(&mut self, effect: Effect) -> Result<Option<Message>> {
        let guest = match effect {
            Effect::Attach(attachment) => attachment.command(self.local),
            Effect::Edit(file) => editor::command(&self.local.env, &file),
            Effect::Type(address) => {
                let leaving = match self.embed(&address) {
                    Ok(embedded) => self.screen.type_in(embedded)?,
                    Err(error) => Some(Leaving::Failed(error)),
                };
                return Ok(leaving.map(Message::LeftTerminal));
            }
            other => return self.carry_out_at_once(other).map(|()| None),
        };
        match guest {
            Ok(command) => self.screen.hand_over(command).map(|()| None),
            Err(error) => Ok(Some(Message::Returned {
                size: self.state.size,
                error: Some(error),
            })),
        }
    }

    fn carry_out_at_once(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Send(project, request) => self.send(project, *request),
            Effect::Decide(decision) => {
                for project in self.projects.shown.values() {
                    project.feeds.approvals.decide(decision.clone());
                }
            }
            Effect::Page(order) => {
                let events = self.projects.sender(self.state.here.number);
                self.serving.order(order, events);
            }
            Effect::Copy(text) => self.screen.copy(&text),
            Effect::Redraw => self.screen.clear()?,
            Effect::Attach(_) | Effect::Edit(_) | Effect::Type(_) | Effect::Quit => {}
        }
        Ok(())
    }

    fn send(&mut self, project: ProjectNo, request: Request) {
        let mut size = layout::size_for_panes(&self.state);
        // Its confirmation draws the graph, and has to fit in a dialog.
        if matches!(request.command, Command::ResumeRun(_)) {
            size.columns = frame::dialog_width(&self.state).saturating_sub(2);
        }
        if let Some(project) = self.projects.shown.get_mut(&project) {
            project.requests.send(request, size);
        }
    }

    fn embed(&self, address: &Address) -> Result<Embedded> {
        if self.local.env.path(env::LANE_SOCKET).as_ref() == Some(&address.socket) {
            let cause = "this terminal is that lane's own pane";
            return Err(Error::refused(cause).hint("attach from outside it"));
        }
        let preferences = &self.state.preferences;
        let has_true_colour = preferences.theme.has_true_colour;
        let back = Key::new(&preferences.back_key);
        let client = Server::attach(
            self.local,
            address,
            &back,
            Display::Panel { has_true_colour },
        )?;
        let area = layout::terminal(&self.state);
        Embedded::start(client, area, &preferences.back_key, self.palette.as_ref())
    }
}
