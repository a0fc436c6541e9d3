//! A project as devices see it: its live view and its inbox.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::Caller;
use crate::api::call::open_project;
use crate::api::live::approvals::{ApprovalEvent, Approvals};
use crate::api::live::{Interest, LiveView, Subscription, Update};
use crate::api::local::OpenProject;
use crate::model::agent::approval::{Ask, Decision};
use crate::model::attention::{self, Blocker, Group, Origin};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Digest, LaneId};
use crate::model::base::secrets::Secrets;
use crate::model::status::view::LaneView;
use crate::ops::project::{page, secrets};
use crate::process::lock::Lock;

#[derive(Default)]
pub struct Present {
    pub view: LiveView,
    /// Whether the lanes have come yet.
    pub is_loaded: bool,
    requests: Vec<Ask>,
    /// Answered cards whose lanes do not show that yet.
    answered: HashSet<Digest>,
    secrets: Arc<Secrets>,
}

impl Present {
    pub fn cards(&self) -> Vec<Blocker> {
        let requests = self.requests.iter().map(|ask| Blocker {
            origin: Origin::Request,
            ask: ask.clone(),
        });
        let of_lanes = (self.view.lanes.values())
            .flat_map(|view| attention::blockers(view, Group::of(view), 0));
        let mut cards = Vec::from_iter(requests.chain(of_lanes));
        cards.retain(|card| !self.answered.contains(&card.ask.digest()));
        cards.sort_by_key(|card| matches!(card.origin, Origin::Terminal | Origin::Hold));
        cards
    }

    /// What must be masked in all that a device gets.
    pub fn secrets(&self) -> Arc<Secrets> {
        self.secrets.clone()
    }

    fn hear(&mut self, event: ApprovalEvent) {
        match event {
            // Only the terminal can grant what a device's right does not cover.
            ApprovalEvent::Asked(ask) if ask.is_from_a_device => {}
            ApprovalEvent::Asked(ask) => self.requests.push(*ask),
            ApprovalEvent::Withdrawn(digest) => self.requests.retain(|ask| ask.digest() != digest),
            ApprovalEvent::Fault(fault) => self.view.apply(Update::Fault(fault)),
        }
    }
}

pub struct FollowedProject {
    pub project: OpenProject,
    /// It stands for the project in an address.
    pub key: String,
    present: Arc<Mutex<Present>>,
    on_change: Arc<dyn Fn() + Send + Sync>,
    approvals: Approvals,
    subscription: Subscription,
    _published: Option<Lock>,
}

fn lock(present: &Mutex<Present>) -> MutexGuard<'_, Present> {
    present.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FollowedProject {
    /// It must be called within a runtime. Hooks get links to `url` until it is dropped.
    pub fn start(
        project: OpenProject,
        url: &str,
        on_change: Arc<dyn Fn() + Send + Sync>,
    ) -> Result<Self> {
        let opened = open_project(&project.caller)?;
        let present = Arc::new(Mutex::new(Present {
            secrets: Arc::new(secrets::of_project(&opened)),
            ..Present::default()
        }));
        let (shared, changed) = (present.clone(), on_change.clone());
        let subscription = Subscription::start(&project.caller, move |update| {
            let mut present = lock(&shared);
            if matches!(&update, Update::Lanes(roster) if roster.is_complete) {
                present.is_loaded = true;
                present.view.forget_faults();
            }
            present.view.apply(update);
            changed();
        })?;
        let (shared, changed) = (present.clone(), on_change.clone());
        let approvals = Approvals::start(&project.caller, move |event| {
            lock(&shared).hear(event);
            changed();
        })?;
        Ok(Self {
            key: opened.layout.key(),
            _published: page::publish(&opened.layout, url)?,
            project,
            present,
            on_change,
            approvals,
            subscription,
        })
    }

    pub fn caller(&self) -> &Caller {
        &self.project.caller
    }

    pub fn is_connected(&self) -> bool {
        self.subscription.is_connected()
    }

    pub fn present(&self) -> MutexGuard<'_, Present> {
        lock(&self.present)
    }

    pub fn lane(&self, id: LaneId) -> Result<LaneView> {
        let found = self.present().view.lanes.get(&id).cloned();
        found.ok_or_else(|| Error::refused("that lane is closed, or does not exist"))
    }

    /// This lane's changes are then read before those of others.
    pub fn prefer(&self, lane: LaneId) {
        self.subscription.set_interest(Interest {
            closed_lanes: false,
            selected: Some(lane),
        });
    }

    /// Reads the operator's included files again, since those can change.
    pub fn reload_secrets(&self) -> Result<()> {
        let secrets = secrets::of_project(&open_project(self.caller())?);
        self.present().secrets = Arc::new(secrets);
        Ok(())
    }

    pub(super) fn card(&self, digest: &Digest) -> Result<Blocker> {
        find_card(&self.present(), digest)
    }

    /// Takes the card out of the inbox, so that only one answer counts.
    pub(super) fn take_card(&self, digest: &Digest) -> Result<()> {
        let mut present = self.present();
        find_card(&present, digest)?;
        present.answered.insert(digest.clone());
        (self.on_change)();
        Ok(())
    }

    /// For when its answer did not arrive.
    pub(super) fn put_back_card(&self, digest: &Digest) {
        self.present().answered.remove(digest);
        (self.on_change)();
    }

    pub(super) fn decide(&self, decision: Decision) {
        let mut present = self.present();
        present
            .requests
            .retain(|ask| ask.digest() != decision.digest);
        present.answered.remove(&decision.digest);
        self.approvals.decide(decision);
    }
}

fn find_card(present: &Present, digest: &Digest) -> Result<Blocker> {
    let mut cards = present.cards().into_iter();
    cards
        .find(|card| card.ask.digest() == *digest)
        .ok_or_else(|| {
            Error::refused("that request has changed, or has been answered")
                .hint("nothing was done; the inbox shows what is open now")
        })
}
