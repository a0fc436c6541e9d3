//! Puts the requests of a host's agents to the screens here, as a local supervisor would.

use std::collections::HashMap;
use std::sync::mpsc;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::model::agent::approval::{Ask, Decision};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Digest;
use crate::ops::Project;
use crate::ops::agents::screens;
use crate::store::Layout;

/// Dropping it takes every request off the screens. The host asks again over the next link.
pub struct Requests {
    layout: Layout,
    runtime: Handle,
    waiting: HashMap<Digest, AbortHandle>,
    decided: mpsc::Sender<Decision>,
    decisions: mpsc::Receiver<Decision>,
    _keeps_the_runtime: oneshot::Sender<()>,
}

impl Requests {
    pub fn start(project: &Project) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.context("cannot start")?;
        let (keeper, dropped) = oneshot::channel();
        let (decided, decisions) = mpsc::channel();
        let handle = runtime.handle().clone();
        std::thread::spawn(move || runtime.block_on(dropped));
        Ok(Self {
            layout: project.layout.clone(),
            runtime: handle,
            waiting: HashMap::new(),
            decided,
            decisions,
            _keeps_the_runtime: keeper,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn put_to_screens(&mut self, ask: Ask) {
        let digest = ask.digest();
        self.withdraw(&digest);
        let (layout, decided) = (self.layout.clone(), self.decided.clone());
        let task =
            (self.runtime).spawn(async move { decided.send(screens::ask(&layout, &ask).await) });
        self.waiting.insert(digest, task.abort_handle());
    }

    pub fn withdraw(&mut self, digest: &Digest) {
        if let Some(task) = self.waiting.remove(digest) {
            task.abort();
        }
    }

    pub fn take_decisions(&mut self) -> Vec<Decision> {
        let decisions = Vec::from_iter(self.decisions.try_iter());
        for decision in &decisions {
            self.waiting.remove(&decision.digest);
        }
        decisions
    }
}
