//! Follows what panes show, on this machine and on hosts. A pane that floods is read no more often
//! than any other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::api::Caller;
use crate::api::call::open_project;
use crate::ipc::{Link, Reply, Request};
use crate::model::agent::pane::Address;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::LaneId;
use crate::ops::Reporter;
use crate::ops::hosts::NamedHost;
use crate::ops::hosts::calls::{self, HostCall, HostSide};
use crate::ops::hosts::session::Session;
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;
use crate::tmux::{Server, Size};

/// Each capture starts a process, so captures are at least this far apart. It is also long enough
/// for the output that the supervisor reported to reach tmux's screen.
pub const CAPTURE_INTERVAL: Duration = Duration::from_millis(80);

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct WatchScreens {
    pub panes: Vec<(LaneId, Address)>,
    /// Each pane first gets this size, unless someone is looking at it.
    pub size: Option<Size>,
    /// With this many lines that have scrolled off, each screen is taken once.
    pub scrollback: Option<u32>,
}

/// Stops a host's thread when the future is dropped.
struct StopOnDrop(Interrupt);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// Passes on each screen with its colour sequences, at first and whenever it may have changed. It
/// ends only when every machine has failed.
pub async fn follow(
    caller: &Caller,
    wanted: WatchScreens,
    hear: impl Fn(LaneId, String) + Clone + Send + Sync + 'static,
) -> Result<()> {
    let mut machines: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (lane, address) in &wanted.panes {
        let host = address.remote.as_ref().map(|_| lane.host_number());
        machines
            .entry(host)
            .or_default()
            .push((*lane, address.clone()));
    }
    let stop = StopOnDrop(Interrupt::default());
    let mut followers = JoinSet::new();
    for (host, panes) in machines {
        let part = WatchScreens {
            panes,
            ..wanted.clone()
        };
        let (caller, hear, stop) = (caller.clone(), hear.clone(), stop.0.clone());
        followers.spawn(async move {
            if host.is_none() {
                return follow_here(&caller.local, part, hear).await;
            }
            // The operator may only be passing over the lane.
            tokio::time::sleep(CAPTURE_INTERVAL).await;
            let (ended, outcome) = tokio::sync::oneshot::channel();
            std::thread::spawn(move || ended.send(follow_on_host(&caller, &part, stop, hear)));
            outcome.await.context("the host's screens were lost")?
        });
    }
    followers.join_all().await.into_iter().collect()
}

fn follow_on_host(
    caller: &Caller,
    wanted: &WatchScreens,
    interrupt: Interrupt,
    hear: impl Fn(LaneId, String),
) -> Result<()> {
    let project = open_project(caller)?;
    let lanes = Vec::from_iter(wanted.panes.iter().map(|(lane, _)| *lane));
    let host = NamedHost::of_lane(&project, lanes.first().copied().unwrap_or_default())?;
    let host = host.ok_or_else(|| Error::refused("the lane is on no host"))?;
    let mut reporter = Reporter {
        interrupt,
        ..Reporter::none()
    };
    let mut take = |news: calls::Json| {
        if let Ok((lane, screen)) = calls::decode(&news)
            && lanes.contains(&lane)
        {
            hear(lane, screen);
        }
    };
    let session = Session::open(&project, &host, &reporter)?;
    session
        .exchange(wanted, None, &mut reporter, &mut take)
        .map(drop)
}

impl HostCall for WatchScreens {
    const NAME: &'static str = "watch_screens";
    type Reply = ();

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let send = |lane, screen| drop(calls::send_news(&side.outgoing, &(lane, screen)));
        (runtime.context("cannot start")?).block_on(follow_here(&side.local, self, send))
    }
}

async fn follow_here(
    local: &LocalEnv,
    wanted: WatchScreens,
    hear: impl Fn(LaneId, String),
) -> Result<()> {
    let panes = &wanted.panes;
    let Some((_, first)) = panes.first() else {
        return Ok(());
    };
    let server = Server::new(local, &first.tmux_socket)?;
    for (lane, Address { tmux_pane, .. }) in panes {
        if let Some(lines) = wanted.scrollback {
            hear(*lane, server.scrollback(tmux_pane, lines).await?);
        } else if wanted.size.is_some() {
            hear(*lane, server.screen(tmux_pane, wanted.size).await?);
        }
    }
    if wanted.scrollback.is_some() {
        return std::future::pending().await;
    }
    let (tick, mut ticks) = mpsc::unbounded_channel();
    let mut listeners = JoinSet::new();
    for (at, (_, address)) in panes.iter().enumerate() {
        listeners.spawn(listen(at, address.socket.clone(), tick.clone()));
    }
    let mut due = BTreeSet::new();
    loop {
        if due.is_empty() {
            due.extend(ticks.recv().await);
        }
        tokio::time::sleep(CAPTURE_INTERVAL).await;
        due.extend(std::iter::from_fn(|| ticks.try_recv().ok()));
        let ids = Vec::from_iter(due.iter().map(|at| panes[*at].1.tmux_pane.as_str()));
        let mut screens = server.screens(&ids).await?.into_iter();
        // The first pane without a screen has closed. The panes after it stay due.
        while let Some((at, screen)) = due.pop_first().zip(screens.next()) {
            hear(panes[at].0, screen);
        }
    }
}

async fn listen(at: usize, socket: PathBuf, tick: mpsc::UnboundedSender<usize>) -> Result<()> {
    let mut supervisor = Link::to(&socket).await?;
    supervisor.send(&Request::Watch).await?;
    while tick.send(at).is_ok() {
        supervisor.receive::<Reply>().await?;
    }
    Ok(())
}
