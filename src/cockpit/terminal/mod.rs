//! A lane's own terminal inside the panel: a tmux client on a pty, and an emulator of its screen.
//!
//! What the operator types goes to the client as the bytes that their terminal sent, so an agent
//! gets just what it would get from `sluice attach`.

mod emulator;
mod keyboard;

use std::num::NonZeroU16;
use std::process::Command;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use rustix::termios::Winsize;
use terminal_colorsaurus::ColorPalette;
use tokio::process::Child;
use tokio::time::{Instant, sleep_until, timeout};

use self::emulator::Emulator;
use self::keyboard::KeyFilter;
pub use self::keyboard::encode_event;
use crate::model::base::error::{Context, Error, Result};
use crate::process::pty::{self, Keyboard};

/// tmux takes some milliseconds to draw. One that takes this long is not answering.
const START_TIMEOUT: Duration = Duration::from_secs(5);
/// How long tmux gets to read the last keys, before its client is ended.
const PARTING_TIME: Duration = Duration::from_millis(150);
const FAILED: &str = "cannot open the lane's terminal";

/// Why the focus leaves the terminal.
pub enum Leaving {
    BackKey,
    /// The operator clicked outside it.
    Click(Position),
    Ended,
    Failed(Error),
}

pub enum Happening {
    /// Its screen has changed. The text is for the operator's own terminal.
    Drawn(String),
    Left(Leaving),
}

pub struct Embedded {
    client: Child,
    pty: pty::Terminal,
    keyboard: Keyboard,
    filter: KeyFilter,
    emulator: Emulator,
    area: Rect,
    /// What the client has yet to take.
    unsent: Vec<u8>,
    /// tmux throws away what is typed before it has drawn.
    start_deadline: Option<Instant>,
    /// Something was typed since the last frame, so its echo must not wait for the next.
    pub awaits_echo: bool,
}

fn window_size(area: Rect) -> Winsize {
    Winsize {
        ws_row: area.height.max(1),
        ws_col: area.width.max(1),
        ws_xpixel: 0,
        ws_ypixel: 0,
    }
}

fn at_least_one(length: u16) -> NonZeroU16 {
    NonZeroU16::new(length).unwrap_or(NonZeroU16::MIN)
}

impl Embedded {
    pub fn start(
        mut client: Command,
        area: Rect,
        back_key: &str,
        palette: Option<&ColorPalette>,
    ) -> Result<Self> {
        let modes = rustix::termios::tcgetattr(std::io::stdin()).context(FAILED)?;
        let pty =
            pty::Terminal::spawn_on(&mut client, &modes, window_size(area)).context(FAILED)?;
        let client = tokio::process::Command::from(client)
            .kill_on_drop(true)
            .spawn();
        Ok(Self {
            client: client.context(FAILED)?,
            pty,
            keyboard: Keyboard::open().context(FAILED)?,
            filter: KeyFilter::new(back_key),
            emulator: Emulator::new(at_least_one(area.height), at_least_one(area.width), palette),
            area,
            unsent: Vec::new(),
            start_deadline: Some(Instant::now() + START_TIMEOUT),
            awaits_echo: true,
        })
    }

    /// Takes what the operator has typed.
    pub fn type_bytes(&mut self, bytes: &[u8]) -> Option<Leaving> {
        self.awaits_echo = true;
        self.filter.take(bytes, self.area, &mut self.unsent)
    }

    pub fn fit(&mut self, area: Rect) {
        if area.as_size() != self.area.as_size() && self.pty.resize(window_size(area)).is_ok() {
            self.emulator
                .resize(at_least_one(area.height), at_least_one(area.width));
        }
        self.area = area;
    }

    /// Gives the place of the cursor, if that shows. Until tmux has drawn, the preview stays.
    pub fn draw(&self, buffer: &mut Buffer) -> Option<Position> {
        if self.start_deadline.is_some() {
            return None;
        }
        self.emulator
            .draw(self.area.intersection(buffer.area), buffer)
    }

    /// `None` once the operator's terminal is gone. The future can be dropped.
    pub async fn next(&mut self) -> Option<Happening> {
        let mut typed = [0; 4096];
        let mut printed = [0; 16 << 10];
        loop {
            let can_write = !self.unsent.is_empty() && self.start_deadline.is_none();
            tokio::select! {
                biased;
                written = self.pty.write(&self.unsent), if can_write => match written {
                    Ok(length) => drop(self.unsent.drain(..length)),
                    Err(_) => self.unsent.clear(),
                },
                length = self.keyboard.read(&mut typed) => {
                    if length == 0 {
                        return None;
                    }
                    if let Some(leaving) = self.type_bytes(&typed[..length]) {
                        return Some(Happening::Left(leaving));
                    }
                }
                length = self.pty.read(&mut printed) => {
                    if length == 0 {
                        return Some(Happening::Left(Leaving::Ended));
                    }
                    self.start_deadline = None;
                    let passed_on = self.emulator.process(&printed[..length], &mut self.unsent);
                    return Some(Happening::Drawn(passed_on));
                }
                () = sleep_until(self.start_deadline.unwrap_or_else(Instant::now)),
                    if self.start_deadline.is_some() =>
                {
                    let error = Error::inconclusive("tmux is not answering");
                    return Some(Happening::Left(Leaving::Failed(error)));
                }
            }
        }
    }

    /// Gives up the keyboard at once, and ends the client when it has had the last keys.
    pub fn close(self) {
        let Self {
            client,
            pty,
            unsent,
            start_deadline,
            ..
        } = self;
        tokio::spawn(async move {
            let mut printed = [0; 4096];
            let deliver = async {
                if start_deadline.is_some() {
                    pty.read(&mut printed).await;
                }
                pty.write_all(&unsent).await
            };
            if timeout(START_TIMEOUT, deliver).await.is_ok() {
                let drain = async { while pty.read(&mut printed).await > 0 {} };
                timeout(PARTING_TIME, drain).await.ok();
            }
            drop(client);
        });
    }
}
