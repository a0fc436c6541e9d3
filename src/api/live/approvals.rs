//! Makes a screen one of those that agents' requests are put to.
//!
//! The API has no command that approves anything. A decision is a key that a screen has read, and
//! it travels only as the reply on the connection that asked.

use std::convert::Infallible;

use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use crate::api::Caller;
use crate::api::call::open_project;
use crate::ipc::Link;
use crate::model::agent::approval::{Ask, Decision};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::Digest;
use crate::ops::agents::screens::{self, Screen};

/// One new rule can release every card in the inbox.
const MAX_DECISIONS_AT_ONCE: usize = 256;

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

/// For an agent that has no supervisor to ask for it. It waits until a screen answers.
pub async fn ask_the_operator(caller: &Caller, ask: &Ask) -> Result<Decision> {
    let layout = open_project(caller)?.layout;
    Ok(screens::ask(&layout, ask).await)
}
