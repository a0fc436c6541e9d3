//! Runs one program on a pty, and passes bytes between it and the pane.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::termios::Termios;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::suspend::Waker;
use crate::agents::status::{self, Found, Scanner};
use crate::model::base::text;
use crate::model::evidence::receipt::Exit;
use crate::process::exit_of;
use crate::process::pty::Terminal;

/// How long a program that does not report its state may be silent before that state is unknown.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long after a key or output a shell has started its command, or is back at its prompt.
const FOREGROUND_DELAY: Duration = Duration::from_millis(150);
/// Past this much unread input we stop taking more, and tmux holds it instead.
const INPUT_BACKLOG: usize = 1 << 16;

/// Leaves the alternate screen, and turns off what a program that was killed could not.
const RESET: &str = "\x1b[?1047l\x1b[?25h\x1b[0m\x1b[?1000l\x1b[?1002l\
    \x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[>4;0m";

/// Has tmux tell keys such as Shift-Enter from their plain forms.
const EXTEND_KEYS: &[u8] = b"\x1b[>4;1m";

pub enum Seen<'a> {
    Started,
    Output,
    Silence,
    Sequence(Found),
    Keys(&'a [u8]),
    Foreground { busy: bool },
}

/// The pane's own terminal.
pub struct Console {
    pane: Terminal,
    /// The modes that each program starts with.
    cooked: Termios,
    resized: Signal,
    shown: watch::Sender<()>,
    /// Keys that Sluice itself sends to the program.
    typed: mpsc::UnboundedReceiver<Vec<u8>>,
    /// Only a plain terminal's state depends on it, and each look wakes the supervisor.
    pub watches_foreground: bool,
    /// Repeats a request for Kitty's keyboard protocol, which tmux ignores, in the form that it
    /// knows.
    pub extends_keys: bool,
}

async fn until(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => std::future::pending().await,
    }
}

impl Console {
    pub fn open(typed: mpsc::UnboundedReceiver<Vec<u8>>) -> io::Result<Self> {
        let (pane, cooked) = Terminal::own()?;
        Ok(Self {
            pane,
            cooked,
            resized: signal(SignalKind::window_change())?,
            shown: watch::Sender::new(()),
            typed,
            watches_foreground: false,
            extends_keys: false,
        })
    }

    /// Changes whenever the pane has shown something new.
    pub fn shown(&self) -> watch::Receiver<()> {
        self.shown.subscribe()
    }

    async fn show(&self, bytes: &[u8]) {
        // A pane that is gone shows as the end of input.
        let _ = self.pane.write_all(bytes).await;
        self.shown.send_replace(());
    }

    async fn pass_on(&self, mut output: &[u8]) {
        if self.extends_keys
            && let Some(end) = status::end_of_request_for_keys(output)
        {
            self.show(&[&output[..end], EXTEND_KEYS].concat()).await;
            output = &output[end..];
        }
        self.show(output).await;
    }

    pub async fn say(&self, words: &str) {
        self.show(format!("\x1b[2m[sluice] {}\x1b[0m\r\n", text::line(words)).as_bytes())
            .await;
    }

    pub async fn reset(&self) {
        self.show(format!("{RESET}\r\n").as_bytes()).await;
    }

    /// `None` if the pane is gone.
    pub async fn wait_for_enter(&self) -> Option<()> {
        let mut keys = [0; 1];
        while keys != *b"\r" {
            if self.pane.read(&mut keys).await == 0 {
                return None;
            }
        }
        Some(())
    }

    /// Relays until the program ends. Returns `None` if the pane is gone. Dropping the future hangs
    /// up on the program.
    pub async fn run(
        &mut self,
        mut command: Command,
        stdin: Option<&Path>,
        mut on_seen: impl FnMut(Seen),
    ) -> Option<Exit> {
        let name = command.get_program().to_string_lossy().into_owned();
        let started = Terminal::spawn_on(&mut command, &self.cooked, self.pane.size().ok()?)
            .and_then(|pty| {
                if let Some(path) = stdin {
                    command.stdin(File::open(path)?);
                }
                Ok((pty, tokio::process::Command::from(command).spawn()?))
            });
        // Discard the keys that were meant for the previous program.
        while self.typed.try_recv().is_ok() {}
        let (pty, mut child) = match started {
            Ok(started) => started,
            Err(error) => return Some(Exit::NotStarted(format!("{name}: {error}"))),
        };
        crate::process::trim_memory();
        let mut keys = [0; 1024];
        let mut output = [0; 4096];
        let mut input = Vec::new();
        let mut scanner = Scanner::default();
        let mut pty_open = true;
        let after = |delay| Some(Instant::now() + delay);
        on_seen(Seen::Started);
        let mut silence = after(SILENCE_TIMEOUT);
        let mut foreground = after(FOREGROUND_DELAY);
        let mut waker = Waker::default();
        let mut scan = |bytes: &[u8], input: &mut Vec<u8>, on_seen: &mut dyn FnMut(Seen)| {
            on_seen(Seen::Output);
            for found in scanner.scan(bytes) {
                match found {
                    Found::Query if input.len() < INPUT_BACKLOG => input.extend(status::ANSWER),
                    Found::Query => {}
                    found => on_seen(Seen::Sequence(found)),
                }
            }
        };
        let status = loop {
            tokio::select! {
                length = self.pane.read(&mut keys), if input.len() < INPUT_BACKLOG => {
                    let keys = keys.get(..length).filter(|keys| !keys.is_empty())?;
                    on_seen(Seen::Keys(keys));
                    waker.typed(keys, &pty);
                    input.extend(keys);
                    foreground = foreground.or(after(FOREGROUND_DELAY));
                }
                Some(keys) = self.typed.recv() => input.extend(keys),
                written = pty.write(&input), if !input.is_empty() => {
                    input.drain(..written.unwrap_or(input.len()));
                }
                length = pty.read(&mut output), if pty_open => {
                    pty_open = length > 0;
                    waker.printed();
                    self.pass_on(&output[..length]).await;
                    scan(&output[..length], &mut input, &mut on_seen);
                    silence = after(SILENCE_TIMEOUT);
                    foreground = foreground.or(after(FOREGROUND_DELAY));
                }
                _ = self.resized.recv() => {
                    let _ = self.pane.size().and_then(|size| pty.resize(size));
                    self.shown.send_replace(());
                }
                () = until(silence) => {
                    silence = None;
                    on_seen(Seen::Silence);
                }
                () = until(foreground), if self.watches_foreground => {
                    foreground = None;
                    let group = pty.foreground();
                    let is_own = group == child.id()
                        || group.is_some_and(crate::process::leads_a_sandbox);
                    on_seen(Seen::Foreground { busy: !is_own });
                }
                () = until(waker.next_look) => waker.look(&pty, child.id()),
                status = child.wait() => break status,
            }
        };
        // Show the remaining output. The loop is bounded, since a process that was left behind may
        // go on writing.
        for _ in 0..256 {
            match pty.read_now(&mut output) {
                0 => break,
                length => self.show(&output[..length]).await,
            }
        }
        Some(status.map_or(Exit::Interrupted, exit_of))
    }
}
