//! The operator's terminal: taking it, lending it to tmux, and always giving it back.

use std::io::stdout;
use std::process::{Command, Stdio};
use std::time::Duration;

use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, Event, EventStream,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use futures_util::StreamExt;
use ratatui::DefaultTerminal;
use ratatui::backend::CrosstermBackend;
use tokio::io::AsyncReadExt;
use tokio::process::Child;
use tokio::signal::unix::{self, SignalKind};

use super::message::Message;
use super::state::State;
use super::terminal::{self as lane_terminal, Embedded, Happening, Leaving};
use super::{draw, layout};
use crate::model::base::error::{Context, Error, Result};
use crate::process::{self, Signal, pty};
use crate::tmux::Size;

/// Clicks and the wheel. crossterm's own command also reports every movement, which would wake us
/// for nothing.
const MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
/// Dragging selects text in a lane's terminal.
const MOUSE_WITH_DRAGS: &str = "\x1b[?1002h";
/// Undoes what a lane's terminal may have asked for: mouse movements, and keys such as Shift-Enter.
const PLAIN_INPUT: &str = "\x1b[?1003l\x1b[?1002l\x1b[>4m";
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";
const FAILED: &str = "cannot use the terminal";

enum Holder {
    Cockpit(EventStream),
    /// The cockpit draws, and a lane's terminal in its panel has the keys.
    Lane(Box<Embedded>),
    /// tmux, or an editor.
    Guest(Child),
    Nobody,
}

pub enum Input {
    Message(Message),
    /// The lane's terminal has printed something.
    LaneOutput,
    /// The operator's terminal is gone.
    Closed,
}

pub struct Screen {
    terminal: DefaultTerminal,
    holder: Holder,
    /// It lasts as long as the screen, so that no resize is missed while the keys change hands.
    resizes: unix::Signal,
}

fn take() -> Result<Holder> {
    terminal::enable_raw_mode().context(FAILED)?;
    execute!(
        stdout(),
        EnterAlternateScreen,
        EnableBracketedPaste,
        Print(MOUSE),
        Print(SAVE_TITLE)
    )
    .context(FAILED)?;
    Ok(Holder::Cockpit(EventStream::new()))
}

fn give_back() {
    let _ = execute!(
        stdout(),
        Print(PLAIN_INPUT),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        Print(RESTORE_TITLE),
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}

/// Takes the events that crossterm has read and not delivered. No stream may be waiting for one.
fn read_pending_events() -> Result<Vec<Event>> {
    let mut events = Vec::new();
    let has_event = || event::poll(Duration::from_millis(1)).context(FAILED);
    // On a busy machine, one wait can be over before it has looked.
    while has_event()? || has_event()? {
        events.push(event::read().context(FAILED)?);
    }
    Ok(events)
}

impl Screen {
    pub fn open() -> Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            give_back();
            report(panic);
            // A cockpit that had lost a thread would go on showing outdated state.
            std::process::exit(101);
        }));
        let terminal = ratatui::Terminal::new(CrosstermBackend::new(stdout())).context(FAILED)?;
        Ok(Self {
            terminal,
            resizes: unix::signal(SignalKind::window_change()).context(FAILED)?,
            holder: take()?,
        })
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.holder, Holder::Cockpit(_) | Holder::Lane(..))
    }

    pub fn awaits_echo(&self) -> bool {
        matches!(&self.holder, Holder::Lane(lane) if lane.awaits_echo)
    }

    pub fn size(&self) -> Result<Size> {
        self.terminal
            .size()
            .map(|size| Size {
                columns: size.width,
                rows: size.height,
            })
            .context(FAILED)
    }

    pub fn clear(&mut self) -> Result<()> {
        // `Terminal::clear` asks where the cursor is, and the answer would have to get past our
        // reader.
        let area = self.terminal.size().context(FAILED)?.into();
        self.terminal.resize(area).context(FAILED)
    }

    pub fn draw(&mut self, state: &State) -> Result<()> {
        let mut lane = match &mut self.holder {
            Holder::Cockpit(_) => None,
            Holder::Lane(lane) => Some(lane),
            Holder::Guest(_) | Holder::Nobody => return Ok(()),
        };
        let drawn = self.terminal.draw(|frame| {
            draw::draw(state, frame.buffer_mut());
            if let Some(lane) = &mut lane {
                lane.fit(layout::terminal(state));
                lane.awaits_echo = false;
                if let Some(cursor) = lane.draw(frame.buffer_mut()) {
                    frame.set_cursor_position(cursor);
                }
            }
            state.preferences.theme.apply(frame.buffer_mut());
        });
        drawn.map(drop).context(FAILED)
    }

    /// Gives the keys to a lane's terminal, starting with those that have been read already.
    pub fn type_in(&mut self, mut lane: Embedded) -> Result<Option<Leaving>> {
        // Dropping the stream stops the thread that would go on reading keys.
        self.holder = Holder::Nobody;
        let events = read_pending_events()?.into_iter();
        let typed_ahead = Vec::from_iter(events.flat_map(lane_terminal::encode_event));
        let leaving = lane.type_bytes(&typed_ahead);
        self.emit(MOUSE_WITH_DRAGS);
        self.holder = Holder::Lane(Box::new(lane));
        if leaving.is_some() {
            self.take_keys_back();
        }
        Ok(leaving)
    }

    fn take_keys_back(&mut self) {
        if let Holder::Lane(lane) = std::mem::replace(&mut self.holder, Holder::Nobody) {
            lane.close();
        }
        self.emit(&format!("{PLAIN_INPUT}{MOUSE}"));
        self.holder = Holder::Cockpit(EventStream::new());
    }

    pub fn emit(&self, sequences: &str) {
        if !sequences.is_empty() {
            let _ = execute!(stdout(), Print(sequences));
        }
    }

    /// By OSC 52, which also works over ssh.
    pub fn copy(&self, text: &str) {
        self.emit(&format!(
            "\x1b]52;c;{}\x07",
            base64::Engine::encode(&base64::prelude::BASE64_STANDARD, text)
        ));
    }

    pub fn hand_over(&mut self, command: Command) -> Result<()> {
        if !self.is_ours() {
            return Ok(());
        }
        // Dropping the stream stops the thread that would go on reading keys.
        self.holder = Holder::Nobody;
        give_back();

        let child = tokio::process::Command::from(command)
            .stderr(Stdio::piped())
            .spawn();
        self.holder = Holder::Guest(child.context("cannot hand the terminal over")?);
        Ok(())
    }

    /// The future can be dropped.
    pub async fn next(&mut self) -> Result<Input> {
        match &mut self.holder {
            Holder::Cockpit(events) => tokio::select! {
                biased;
                _ = self.resizes.recv() => self.resized(),
                event = events.next() => Ok(match event {
                    Some(Ok(event)) => Input::Message(Message::Input(event)),
                    _ => Input::Closed,
                }),
            },
            Holder::Lane(lane) => tokio::select! {
                happening = lane.next() => Ok(self.take_happening(happening)),
                _ = self.resizes.recv() => self.resized(),
            },
            Holder::Nobody => Ok(Input::Closed),
            Holder::Guest(child) => {
                let failed = !child.wait().await.is_ok_and(|status| status.success());
                let mut said = String::new();
                if let Some(mut stderr) = child.stderr.take().filter(|_| failed) {
                    let _ = stderr.read_to_string(&mut said).await;
                }
                // Keys that were typed for the guest, before it started or after it ended, must not
                // become commands.
                pty::discard_typed_ahead();
                self.holder = take()?;
                read_pending_events()?;
                self.clear()?;
                let error = (!said.trim().is_empty()).then(|| Error::refused(said.trim()));
                let size = self.size()?;
                Ok(Input::Message(Message::Returned { size, error }))
            }
        }
    }

    fn resized(&self) -> Result<Input> {
        let Size { columns, rows } = self.size()?;
        Ok(Input::Message(Message::Input(Event::Resize(columns, rows))))
    }

    fn take_happening(&mut self, happening: Option<Happening>) -> Input {
        match happening {
            Some(Happening::Drawn(passed_on)) => {
                self.emit(&passed_on);
                Input::LaneOutput
            }
            Some(Happening::Left(leaving)) => {
                self.take_keys_back();
                Input::Message(Message::LeftTerminal(leaving))
            }
            None => Input::Closed,
        }
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.holder, Holder::Nobody) {
            // It puts the terminal right itself.
            Holder::Guest(child) => {
                process::signal(child.id().unwrap_or(0), Signal::TERM);
            }
            _ => give_back(),
        }
    }
}
