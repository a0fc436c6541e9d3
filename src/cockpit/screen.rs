//! The operator's terminal: taking it, lending it to tmux, and always giving it back.

use std::io::stdout;
use std::process::{Command, Stdio};

use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EventStream,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use futures_util::StreamExt;
use ratatui::DefaultTerminal;
use ratatui::backend::CrosstermBackend;
use tokio::io::AsyncReadExt;
use tokio::process::Child;

use super::message::Message;
use super::state::State;
use super::view;
use crate::model::base::error::{Context, Error, Result};
use crate::process::{self, Signal, pty};
use crate::tmux::Size;

/// Clicks and the wheel. crossterm's own command also reports every movement, which would wake us
/// for nothing.
const MOUSE: &str = "\x1b[?1000h\x1b[?1006h";
const SAVE_TITLE: &str = "\x1b[22;2t";
const RESTORE_TITLE: &str = "\x1b[23;2t";
const FAILED: &str = "cannot use the terminal";

enum Holder {
    Cockpit(EventStream),
    /// tmux, or an editor.
    Guest(Child),
    Nobody,
}

pub struct Screen {
    terminal: DefaultTerminal,
    holder: Holder,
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
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        Print(RESTORE_TITLE),
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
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
            holder: take()?,
        })
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.holder, Holder::Cockpit(_))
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
        if self.is_ours() {
            self.terminal
                .draw(|frame| view::draw(state, frame.buffer_mut()))
                .context(FAILED)?;
        }
        Ok(())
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

    /// The next key, or tmux's return. `None` once the terminal is gone. The future can be dropped.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        match &mut self.holder {
            Holder::Cockpit(events) => {
                Ok(events.next().await.and_then(Result::ok).map(Message::Input))
            }
            Holder::Nobody => Ok(None),
            Holder::Guest(child) => {
                let failed = !child.wait().await.is_ok_and(|status| status.success());
                let mut said = String::new();
                if let Some(mut stderr) = child.stderr.take().filter(|_| failed) {
                    let _ = stderr.read_to_string(&mut said).await;
                }
                pty::discard_typed_ahead();
                self.holder = take()?;
                self.clear()?;
                let error = (!said.trim().is_empty()).then(|| Error::refused(said.trim()));
                Ok(Some(Message::Returned {
                    size: self.size()?,
                    error,
                }))
            }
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
