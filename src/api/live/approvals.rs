//! Makes a screen one of those that agents' requests are put to.
//!
//! The API has no command that approves anything. A decision is a key or a tap on a screen, and
//! it travels only as the reply on the connection that asked.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use crate::api::Caller;
use crate::api::call::open_project;
use crate::ipc::Link;
use crate::model::agent::approval::{Answer, Ask, Decision, Subject};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId};
use crate::ops::agents::screens::{self, Screen};
use crate::process;

/// One new rule can release every card in the inbox.
const MAX_DECISIONS_AT_ONCE: usize = 256;
const APPROVAL_TIMEOUT: Duration = Duration::from_secs(5 * 60);

pub enum ApprovalEvent {
    Asked(Box<Ask>),
    /// The asker has stopped waiting, or another screen has answered.
    Withdrawn(Digest),
    Fault(Error),
}

pub struct Approvals {
    decisions: broadcast::Sender<Decision>,
    server: AbortHandle,
}

impl Drop for Approvals {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Approvals {
    /// It must be called within a runtime, and serves until it is dropped.
    pub fn start(
        caller: &Caller,
        hear: impl Fn(ApprovalEvent) + Clone + Send + Sync + 'static,
    ) -> Result<Self> {
        if !caller.is_operator() {
            return Err(Error::refused("an agent cannot take approvals"));
        }
        let screen = Screen::register(&open_project(caller)?);
        let decisions = broadcast::Sender::new(MAX_DECISIONS_AT_ONCE);
        let decided = decisions.clone();
        let server = tokio::spawn(async move {
            let served = async {
                let screen = screen?;
                let incoming = screen.listener.incoming()?;
                loop {
                    let link = incoming.next().await;
                    tokio::spawn(serve(link, decided.subscribe(), hear.clone()));
                }
            };
            let Err::<Infallible, Error>(error) = served.await;
            hear(ApprovalEvent::Fault(
                error.during("this cockpit cannot take approvals"),
            ));
        });
        Ok(Self {
            decisions,
            server: server.abort_handle(),
        })
    }

    pub fn decide(&self, decision: Decision) {
        // With no receiver, the request was another project's.
        let _ = self.decisions.send(decision);
    }
}

/// All that a connection can do is ask.
async fn serve(
    mut link: Link,
    mut decisions: broadcast::Receiver<Decision>,
    hear: impl Fn(ApprovalEvent),
) -> Result<()> {
    let ask: Ask = link.receive().await?;
    let digest = ask.digest();
    hear(ApprovalEvent::Asked(Box::new(ask)));
    loop {
        tokio::select! {
            () = link.closed() => break,
            decision = decisions.recv() => match decision {
                Ok(decision) if decision.digest == digest => return link.send(&decision).await,
                Ok(_) => {}
                Err(_) => break,
            },
        }
    }
    hear(ApprovalEvent::Withdrawn(digest));
    Ok(())
}

/// A request by someone who works in no lane.
pub fn from_outside(asker: &str, subject: Subject) -> Ask {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    Ask {
        lane: LaneId::NONE,
        lane_name: "outside any lane".into(),
        agent: asker.into(),
        generation: process::now(),
        number: u64::from(std::process::id()) << 32 | COUNT.fetch_add(1, Ordering::Relaxed),
        subject,
        is_from_a_device: false,
    }
}

/// For an asker that has no supervisor to ask for it. `None` if no screen answers in time.
pub async fn ask_the_operator(caller: &Caller, ask: &Ask) -> Result<Option<Answer>> {
    let layout = open_project(caller)?.layout;
    let decided = tokio::time::timeout(APPROVAL_TIMEOUT, screens::ask(&layout, ask));
    Ok(decided.await.ok().map(|decision| decision.answer))
}
