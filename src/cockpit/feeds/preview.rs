//! The selected pane's screen. Its supervisor says when there is more, and tmux says what.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use ansi_to_tui::IntoText;
use ratatui::text::Line;
use regex_lite::Regex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::cockpit::message::{Message, Post};
use crate::ipc::{Link, Reply, Request};
use crate::model::error::{Error, Result};
use crate::model::ids::{LaneId, Timestamp};
use crate::model::pane::Address;
use crate::model::text;
use crate::process::host::Host;
use crate::tmux::{Control, Server, Size};

/// A tick can reach us before its output has reached tmux's screen, so one more look follows the last.
pub const LAST_LOOK: Duration = Duration::from_millis(80);
const STALL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub lane: LaneId,
    pub generation: Timestamp,
    pub address: Address,
    pub size: Size,
}

struct Feed {
    host: Host,
    session: String,
    post: Post,
    wanted: watch::Receiver<Option<Wanted>>,
    control: Option<(PathBuf, Control)>,
}

pub async fn feed(host: Host, session: String, wanted: watch::Receiver<Option<Wanted>>, post: Post) {
    let mut feed = Feed { host, session, post, wanted, control: None };
    let mut failures = 0;
    loop {
        let wanted = feed.wanted.borrow_and_update().clone();
        if let Some(wanted) = wanted.filter(|_| failures < 3) {
            if feed.show(&wanted).await.is_ok() {
                failures = 0;
            } else {
                // The connection may be to a session that has ended since.
                (feed.control, failures) = (None, failures + 1);
                sleep(LAST_LOOK).await;
            }
            continue;
        }
        if failures > 0 {
            let _ = feed.post.send(Message::PreviewStalled);
        }
        tokio::select! {
            changed = feed.wanted.changed() => match changed {
                Ok(()) => failures = 0,
                Err(_) => return,
            },
            () = ended(&mut feed.control) => feed.control = None,
        }
    }
}

async fn ended(control: &mut Option<(PathBuf, Control)>) {
    match control {
        Some((_, control)) => control.ended().await,
        None => std::future::pending().await,
    }
}

impl Feed {
    /// Returns once something else is wanted.
    async fn show(&mut self, wanted: &Wanted) -> Result<()> {
        let Address { tmux_socket, tmux_pane, socket } = &wanted.address;
        let mut ticks = Link::to(socket).await?;
        ticks.send(&Request::Watch).await?;
        let (_, control) = match &mut self.control {
            Some(open) if open.0 == *tmux_socket => open,
            other => other
                .insert((tmux_socket.clone(), Server::new(&self.host, tmux_socket)?.control(&self.session)?)),
        };
        patiently(control.fit(tmux_pane, wanted.size), &self.post).await?;
        let (mut shown, mut ticked) = (None, true);
        loop {
            let screen = patiently(control.capture(tmux_pane), &self.post).await?;
            if shown.as_ref() != Some(&screen.0) || screen.1 {
                let _ = self.post.send(Message::Preview(wanted.lane, lines(&screen.0)));
            }
            shown = Some(screen.0);
            tokio::select! {
                changed = self.wanted.changed() => return changed.map_err(|_| Error::inconclusive("the cockpit has quit")),
                tick = ticks.receive::<Reply>() => ticked = tick.map(|_| true)?,
                () = sleep(LAST_LOOK), if ticked => ticked = false,
                () = control.ended() => return Err(Error::inconclusive("tmux has gone")),
            }
        }
    }
}

/// Waits as long as it takes, and has the preview marked meanwhile. Also says whether it was.
async fn patiently<T>(answer: impl Future<Output = Result<T>>, post: &Post) -> Result<(T, bool)> {
    let mut answer = std::pin::pin!(answer);
    if let Ok(answer) = timeout(STALL, &mut answer).await {
        return Ok((answer?, false));
    }
    let _ = post.send(Message::PreviewStalled);
    Ok((answer.await?, true))
}

pub fn lines(captured: &str) -> Vec<Line<'static>> {
    // The converter takes an underline's colour for blinking, and loses the text of a hyperlink.
    static UNREAD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[5[89][0-9;:]*m|\x1b\][^\x1b\x07]*(\x1b\\|\x07)").ok());
    let suspect = ["\x1b[58", "\x1b]"].iter().any(|start| captured.contains(start));
    let captured = UNREAD
        .as_ref()
        .filter(|_| suspect)
        .map_or(captured.into(), |unread| unread.replace_all(captured, ""));
    let mut lines = captured.as_bytes().into_text().unwrap_or_default().lines;
    for span in lines.iter_mut().flat_map(|line| &mut line.spans).filter(|span| !span.content.is_ascii()) {
        span.content = text::line(&span.content).into();
    }
    lines
}
