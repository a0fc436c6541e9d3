//! Lands approved lanes through the usual queue, which checks the merged result.

use super::{approval, chores, take_lane};
use crate::model::autopilot::{LaneAction, Subject};
use crate::model::base::error::{Error, Kind, Outcome, Result};
use crate::model::base::ids::LaneId;
use crate::model::landing::{Order, Rejection, Route};
use crate::model::lane::Lane;
use crate::model::lane::autopilot::{Chore, ChoreFailure};
use crate::ops::landing::land::{self, LandOptions, LandOutcome};
use crate::ops::{Project, Reporter};

pub fn land(project: &Project, lanes: &[(LaneId, String)], reporter: &mut Reporter) -> Result<()> {
    // Every job takes the lanes' locks in the same order.
    let mut by_id: Vec<_> = lanes.iter().enumerate().collect();
    by_id.sort_by_key(|(_, (lane, _))| *lane);
    let mut taken = Vec::new();
    for (place, (lane, key)) in by_id {
        let action = LaneAction::Do {
            chore: Chore::Land,
            key: key.clone(),
        };
        if let Some((subject, lock)) = take_lane(project, *lane, &action, reporter)? {
            taken.push((place, subject, key, lock));
        }
    }
    taken.sort_by_key(|(place, ..)| *place);

    let mut orders = Vec::new();
    let mut ordered = Vec::new();
    for (_, subject, key, _) in &taken {
        let lane = subject.view.lane();
        match order_for(project, subject, reporter) {
            Ok(Some(order)) => {
                orders.push(order);
                ordered.push((lane, key));
            }
            Ok(None) => {}
            Err(error) => {
                let mut failure = chores::failure("land it", &error);
                failure.is_temporary |= is_pushed_to_a_forge(lane) && error.kind == Kind::Other;
                chores::record(project, lane, Chore::Land, key, Some(failure), None)?;
            }
        }
    }
    if orders.is_empty() {
        return Ok(());
    }
    let outcomes = land::land(project, &orders, reporter);
    reporter.interrupt.check()?;
    for (((lane, key), order), outcome) in ordered.into_iter().zip(&orders).zip(outcomes) {
        let (failure, words) = match outcome {
            Ok(LandOutcome::Landed(landing)) => {
                let (base, commit) = (&order.base, landing.commit.short());
                (
                    None,
                    format!("landed it on {base} as {commit}, {}", landing.describe()),
                )
            }
            Ok(LandOutcome::Published(pull)) => {
                (None, format!("pushed it to pull request #{}", pull.number))
            }
            Err(rejection) => {
                let words = format!("tried to land it, but {}", rejection.error);
                (Some(failure_of(order, &rejection)), words)
            }
        };
        chores::record(project, lane, Chore::Land, key, failure, Some(words))?;
    }
    Ok(())
}

fn is_pushed_to_a_forge(lane: &Lane) -> bool {
    let approval = lane.autopilot.approval.as_ref();
    approval.is_some_and(|approval| approval.route != Route::Local)
}

fn failure_of(order: &Order, rejection: &Rejection) -> ChoreFailure {
    let mut failure = chores::failure("land it", &rejection.error);
    let is_the_forges = order.route != Route::Local
        && rejection.error.outcome == Outcome::Inconclusive
        && rejection.checks.is_empty()
        && rejection.holds.is_empty();
    failure.is_temporary |= rejection.interrupted || is_the_forges;
    failure
}

/// `None` if the lane has changed since it was judged, and must be judged again.
fn order_for(
    project: &Project,
    subject: &Subject,
    reporter: &mut Reporter,
) -> Result<Option<Order>> {
    let lane = subject.view.lane();
    let mut options = LandOptions::default();
    if let Some(approval) = &lane.autopilot.approval {
        options.message = Some(approval.message.clone());
        options.style = Some(approval.style);
        if let Route::Pull { draft, checked, .. } = approval.route {
            options.pull = !checked;
            options.draft = draft;
        }
    }
    let proposal = land::propose(project, lane.id, &options, reporter)?;
    let judged = subject
        .view
        .ledger()
        .and_then(|ledger| ledger.tree.as_ref());
    if judged != Some(&proposal.order.tree) || proposal.unfinished {
        return Ok(None);
    }
    if let Some(approval) = &lane.autopilot.approval {
        if approval.route != proposal.order.route {
            return Err(Error::refused(
                "it would now go elsewhere than you approved",
            ));
        }
        // Only its host can compare other content with what was approved.
        let is_as_approved = approval.fork == proposal.fork && approval.tree == proposal.order.tree;
        if project.journal.is_record(lane.id) && !is_as_approved {
            let cause = "its host measures its changes from another commit; sync it";
            return Err(Error::refused(cause));
        }
        if !approval::verify(project, lane, &proposal.fork, &proposal.order.tree)? {
            return Ok(None);
        }
    }
    Ok(Some(Order {
        is_by_autopilot: true,
        ..proposal.order
    }))
}
