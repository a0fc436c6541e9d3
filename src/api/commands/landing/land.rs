//! Lands lanes in two steps. `ProposeLanding` takes their content, and `Land` lands exactly that.

use crate::api::commands::describe_detected;
use crate::api::commands::prelude::*;
use crate::api::dispatch::changed_since_approval;
use crate::model::base::error::Outcome;
use crate::model::landing::{Order, Rejection, Route};
use crate::model::lane::Lane;
use crate::ops::hosts::cache::list_everywhere;
use crate::ops::landing::land;
pub use crate::ops::landing::land::{
    LandOptions, LandOutcome, Proposal, describe as describe_proposals,
};
use crate::ops::project::configure;
use crate::ops::setup::init;
use crate::present::tone::Tone;
use crate::store::Layout;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ProposeLanding {
    pub lanes: Vec<LaneRef>,
    /// Every lane that is ready, in place of `lanes`.
    pub all_ready: bool,
    pub options: LandOptions,
}

fn ready_lanes(call: &Call) -> Result<Vec<Lane>> {
    let (views, _) = list_everywhere(&*call.project()?, false)?;
    let mut lanes: Vec<_> = (views.into_iter())
        // A sandboxed agent finds no lane but its own.
        .filter(|view| view.is_ready() && call.lane(&view.lane().id.into()).is_ok())
        .map(|view| view.lane_state.lane)
        .collect();
    lanes.sort_by_key(|lane| lane.id);
    if lanes.is_empty() {
        return Err(Error::refused("no lane is ready to land").hint("`sluice ls` shows each lane"));
    }
    Ok(lanes)
}

/// Offers a project that has no checks its usual test command.
fn offer_checks(call: &Call, lane: &Lane, options: &LandOptions) -> Handled<()> {
    let project = call.project()?;
    if !call.can_ask_the_operator() || land::needs_checks(&project, lane, options)?.is_none() {
        return Ok(());
    }
    let detected = configure::detect(&project);
    let heading = "This project has no checks yet. Sluice found these commands:";
    let title = "Use them for this landing and for later lanes";
    let mut confirmation =
        Confirmation::new(title, describe_detected(heading, &detected), "use them")
            .weighing(Weight::Unexpected)
            .with_hint(
                "`sluice init` sets the checks up, and `--anyway REASON` lands without them",
            );
    confirmation.outcome_if_declined = Some(Outcome::Inconclusive);
    call.confirm(confirmation, &detected.settings().commands())?;
    init::write_without_trial(&project, &detected, false)?;
    Ok(())
}

impl Action for ProposeLanding {
    type Output = Vec<Proposal>;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Prepare
    }

    fn run(self, call: &Call) -> Handled<Vec<Proposal>> {
        let project = call.project()?;
        let lanes = if self.all_ready {
            ready_lanes(call)?
        } else {
            call.lanes(&self.lanes)?
        };
        if self.options.pick && lanes.len() > 1 {
            return Err(Error::refused("--pick takes one lane")
                .hint("name the best")
                .into());
        }
        for lane in &lanes {
            call.offer_trust(Some(&lane.opening.base))?;
            offer_checks(call, lane, &self.options)?;
        }
        let ids: Vec<_> = lanes.iter().map(|lane| lane.id).collect();
        Ok(land::propose_all(&project, &ids, &self.options)?)
    }
}

/// Has an agent write the message for a proposed landing.
#[derive(Clone, Serialize, Deserialize)]
pub struct DraftMessage {
    pub order: Order,
}

impl Action for DraftMessage {
    type Output = String;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<String> {
        let project = call.project()?;
        Ok(land::draft_message(
            &project,
            &self.order,
            &mut call.reporter()?,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Land {
    pub proposals: Vec<Proposal>,
    pub shows_output: bool,
}

/// What became of each order.
#[derive(Serialize, Deserialize)]
pub struct Landings {
    pub results: Vec<LaneLanding>,
    /// Says where the logs are.
    pub layout: Layout,
}

#[derive(Serialize, Deserialize)]
pub struct LaneLanding {
    pub lane: Lane,
    pub route: Route,
    pub result: Result<LandOutcome, Rejection>,
}

impl Landings {
    fn carry_out(call: &Call, orders: &[Order], shows_output: bool) -> Result<Self> {
        let project = call.project()?;
        let lanes = orders.iter().map(|order| project.lane(order.lane));
        let lanes = lanes.collect::<Result<Vec<_>>>()?;
        let outcomes = land::land(
            &project,
            orders,
            &mut call.reporter_with_output(shows_output)?,
        );
        let mut results = Vec::new();
        for ((lane, order), result) in lanes.into_iter().zip(orders).zip(outcomes) {
            results.push(LaneLanding {
                lane,
                route: order.route.clone(),
                result: result.map_err(|rejection| *rejection),
            });
        }
        Ok(Self {
            results,
            layout: project.layout.clone(),
        })
    }

    /// That of the most definite rejection.
    pub fn outcome(&self) -> Outcome {
        (self.results.iter())
            .filter_map(|each| Some(each.result.as_ref().err()?.error.outcome))
            .min_by_key(|outcome| *outcome as u8)
            .unwrap_or(Outcome::Done)
    }
}

/// Such as "Land" or "Push", and then the lanes' names.
pub fn landing_title(proposals: &[Proposal]) -> String {
    let names: Vec<_> = proposals.iter().map(|each| each.name.as_str()).collect();
    format!("{} {}", land::action_label(proposals), names.join(", "))
}

impl Action for Land {
    type Output = Landings;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Landings> {
        let orders: Vec<_> = self
            .proposals
            .iter()
            .map(|each| each.order.clone())
            .collect();
        // If all are held there is nothing to confirm, since the queue rejects each of them.
        if !orders.iter().all(Order::is_held) {
            let body = land::describe(&self.proposals);
            let confirmation = Confirmation::new(landing_title(&self.proposals), body, "land");
            call.confirm(confirmation, &())?;
            if !call.caller.is_operator() {
                refuse_if_changed(call, &orders)?;
            }
        }
        Ok(Landings::carry_out(call, &orders, self.shows_output)?)
    }
}

/// An agent's request may have waited for minutes, and no longer be what the agent means.
fn refuse_if_changed(call: &Call, orders: &[Order]) -> Result<()> {
    let project = call.project()?;
    for order in orders {
        let lane = call.lane(&order.lane.into())?;
        if land::present_tree(&project, &lane)? != order.tree {
            return Err(changed_since_approval());
        }
    }
    Ok(())
}

/// Retries the landings that were interrupted, as they were confirmed.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResumeLanding {
    pub shows_output: bool,
}

impl Action for ResumeLanding {
    type Output = Landings;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Landings> {
        let project = call.project()?;
        let orders = land::interrupted(&project)?;
        let mut names = Vec::new();
        for order in &orders {
            names.push(project.lane(order.lane)?.name().to_owned());
        }
        if !orders.is_empty() {
            let words = "Each lands as it was taken then, with the same message, style and reason.";
            let title = format!("Land {}", names.join(", "));
            let confirmation = Confirmation::new(title, Tone::Plain.lines(0, words), "land");
            call.confirm(confirmation, &orders)?;
        }
        Ok(Landings::carry_out(call, &orders, self.shows_output)?)
    }
}
