//! The selected pane's screen. It is captured from tmux whenever the supervisor reports output.

use std::sync::LazyLock;
use std::time::Duration;

use ansi_to_tui::IntoText;
use ratatui::text::Line;
use regex_lite::Regex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::Caller;
use crate::api::live::screens::{self, CAPTURE_INTERVAL, WatchScreens};
use crate::cockpit::message::{EventSender, Message};
use crate::cockpit::panels::agent::Preview;
use crate::ipc::{Link, Reply, Request};
use crate::model::agent::pane::Address;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::text;
use crate::tmux::{Server, Size};

const MAX_SCROLLBACK_LINES: u32 = 2_000;
const STALL_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub lane: LaneId,
    pub generation: Timestamp,
    pub address: Address,
    pub size: Size,
    /// The operator has scrolled up. The picture is then taken once, and stands still.
    pub with_scrollback: bool,
}

struct Feed {
    caller: Caller,
    sender: EventSender,
    wanted: watch::Receiver<Option<Wanted>>,
}

pub async fn feed(caller: Caller, wanted: watch::Receiver<Option<Wanted>>, sender: EventSender) {
    let mut feed = Feed {
        caller,
        sender,
        wanted,
    };
    let mut failures = 0;
    loop {
        let wanted = feed.wanted.borrow_and_update().clone();
        if let Some(wanted) = wanted.filter(|_| failures < 3) {
            if feed.show(&wanted).await.is_ok() {
                failures = 0;
            } else {
                failures += 1;
                sleep(CAPTURE_INTERVAL).await;
            }
            continue;
        }
        if failures > 0 {
            feed.sender.send(Message::PreviewStalled);
        }
        if feed.wanted.changed().await.is_err() {
            return;
        }
        failures = 0;
    }
}

impl Feed {
    /// Returns once something else is wanted.
    async fn show(&mut self, wanted: &Wanted) -> Result<()> {
        let Address {
            tmux_socket,
            tmux_pane,
            socket,
            remote,
        } = &wanted.address;
        let sender = self.sender.clone();
        let (lane, has_scrollback) = (wanted.lane, wanted.with_scrollback);
        let send = move |screen: &str| {
            sender.send(Message::Preview(Preview {
                lane,
                lines: lines(screen),
                has_scrollback,
            }));
        };
        let has_quit = |_| Error::inconclusive("the cockpit has quit");
        if remote.is_some() {
            let pane = WatchScreens {
                panes: vec![(lane, wanted.address.clone())],
                size: Some(wanted.size),
                scrollback: has_scrollback.then_some(MAX_SCROLLBACK_LINES),
            };
            let following = screens::follow(&self.caller, pane, move |_, screen| send(&screen));
            return tokio::select! {
                changed = self.wanted.changed() => changed.map_err(has_quit),
                ended = following => ended,
            };
        }
        let server = Server::new(&self.caller.local, tmux_socket)?;
        if wanted.with_scrollback {
            let screen = server.scrollback(tmux_pane, MAX_SCROLLBACK_LINES);
            send(&wait_and_report_stall(screen, &self.sender).await?.0);
            return self.wanted.changed().await.map_err(has_quit);
        }
        let mut ticks = Link::to(socket).await?;
        ticks.send(&Request::Watch).await?;
        let mut shown = None;
        let mut ticked = true;
        loop {
            let size = shown.is_none().then_some(wanted.size);
            let (screen, was_stalled) =
                wait_and_report_stall(server.screen(tmux_pane, size), &self.sender).await?;
            if shown.as_ref() != Some(&screen) || was_stalled {
                send(&screen);
            }
            shown = Some(screen);
            tokio::select! {
                changed = self.wanted.changed() => return changed.map_err(has_quit),
                heard = next_capture(&mut ticks, ticked) => ticked = heard?,
            }
        }
    }
}

/// Waits until the next capture is due, and returns whether the pane printed meanwhile. After a
/// tick it waits for the interval. Otherwise it waits for the next tick.
async fn next_capture(ticks: &mut Link, ticked: bool) -> Result<bool> {
    if !ticked {
        return ticks.receive::<Reply>().await.map(|_| true);
    }
    let due = Instant::now() + CAPTURE_INTERVAL;
    let mut heard = false;
    while let Ok(tick) = timeout_at(due, ticks.receive::<Reply>()).await {
        tick?;
        heard = true;
    }
    Ok(heard)
}

/// Waits for tmux with no time limit. If tmux is slow, this marks the preview as stalled, and
/// returns `true` with the answer.
async fn wait_and_report_stall<T>(
    answer: impl Future<Output = Result<T>>,
    sender: &EventSender,
) -> Result<(T, bool)> {
    let mut answer = std::pin::pin!(answer);
    if let Ok(answer) = timeout(STALL_TIMEOUT, &mut answer).await {
        return Ok((answer?, false));
    }
    sender.send(Message::PreviewStalled);
    Ok((answer.await?, true))
}

pub fn lines(captured: &str) -> Vec<Line<'static>> {
    // The converter takes an underline's colour for blinking, and loses the text of a hyperlink.
    static UNSUPPORTED: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b\[5[89][0-9;:]*m|\x1b\][^\x1b\x07]*(\x1b\\|\x07)").ok());
    let has_unsupported = ["\x1b[58", "\x1b]"]
        .iter()
        .any(|start| captured.contains(start));
    let captured = if has_unsupported && let Some(pattern) = UNSUPPORTED.as_ref() {
        pattern.replace_all(captured, "")
    } else {
        captured.into()
    };
    let mut lines = captured.as_bytes().into_text().unwrap_or_default().lines;
    for span in lines
        .iter_mut()
        .flat_map(|line| &mut line.spans)
        .filter(|span| !span.content.is_ascii())
    {
        span.content = text::line(&span.content).into();
    }
    lines
}
