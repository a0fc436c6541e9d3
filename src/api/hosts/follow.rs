//! On a host: sends home the live view, and acts as the screen for the approvals asked there.

use serde::{Deserialize, Serialize};

use crate::api::live::approvals::{ApprovalEvent, Approvals};
use crate::api::live::{Interest, Subscription, Update};
use crate::api::{Caller, Role};
use crate::model::agent::approval::{Ask, Decision};
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Digest;
use crate::ops::hosts::calls::{self, HostCall, HostSide};

/// It never ends by itself.
#[derive(Serialize, Deserialize)]
pub struct Follow;

#[derive(Serialize, Deserialize)]
pub enum News {
    Update(Update),
    Asked(Box<Ask>),
    Withdrawn(Digest),
}

#[derive(Serialize, Deserialize)]
pub enum Input {
    Interest(Interest),
    /// A key that a screen at home has read, in answer to a request of this same call.
    Decided(Decision),
}

impl HostCall for Follow {
    const NAME: &'static str = "follow";
    type Reply = ();

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        let location = side.project()?.location;
        let caller = Caller {
            role: Role::Operator { can_be_asked: true },
            local: location.local.clone(),
            dir: side.top()?,
            project: Some(location),
            size: Default::default(),
        };
        let outgoing = side.outgoing.clone();
        // When the link is lost, this process ends.
        let tell = move |news| drop(calls::send_news(&outgoing, &news));
        let tell_update = tell.clone();
        let live = Subscription::start(&caller, move |update| tell_update(News::Update(update)))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.context("cannot start")?;
        let approvals = {
            let _within = runtime.enter();
            Approvals::start(&caller, move |event| {
                tell(match event {
                    ApprovalEvent::Asked(ask) => News::Asked(ask),
                    ApprovalEvent::Withdrawn(digest) => News::Withdrawn(digest),
                    ApprovalEvent::Fault(fault) => News::Update(Update::Fault(fault)),
                })
            })?
        };
        std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        for input in &side.inputs {
            match calls::decode(&input)? {
                Input::Interest(interest) => live.set_interest(interest),
                Input::Decided(decision) => approvals.decide(decision),
            }
        }
        Ok(())
    }
}
