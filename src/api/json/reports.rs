//! The results of the commands that both the command line and the MCP tools print.

use std::path::Path;

use serde::Serialize;

use crate::api::commands::{ChecksRun, ClosedLane, LandOutcome, Landings, Sent};
use crate::model::base::ids::CommitId;
use crate::model::landing::Grounds;

#[derive(Serialize)]
pub struct SentMessage<'a> {
    lane: &'a str,
    #[serde(flatten)]
    message: super::Message<'a>,
}

pub fn sent(sent: &Sent) -> SentMessage<'_> {
    SentMessage {
        lane: sent.view.lane().name(),
        message: super::message(&sent.message, &sent.view),
    }
}

#[derive(Serialize)]
pub struct CheckReport<'a> {
    #[serde(flatten)]
    ledger: super::Ledger<'a>,
    runs: Vec<super::Receipt<'a>>,
}

pub fn checks_run(checked: &ChecksRun) -> CheckReport<'_> {
    let layout = &checked.evidence.layout;
    CheckReport {
        ledger: super::ledger(&checked.evidence.ledger, layout),
        runs: (checked.runs.iter())
            .map(|run| super::receipt(run, layout))
            .collect(),
    }
}

#[derive(Serialize)]
pub struct Closed<'a> {
    name: &'a str,
    trash: &'a Path,
    dropped: &'a [String],
    survivors: &'a [u32],
}

pub fn closed<'a>(lanes: &'a [ClosedLane]) -> Vec<Closed<'a>> {
    let one = |lane: &'a ClosedLane| Closed {
        name: &lane.name,
        trash: &lane.trash,
        dropped: &lane.dropped,
        survivors: &lane.survivors,
    };
    lanes.iter().map(one).collect()
}

#[derive(Default, Serialize)]
pub struct LandReport<'a> {
    landed: Vec<&'a str>,
    rejected: Vec<Rejected<'a>>,
    landings: Vec<Landed<'a>>,
    pull_requests: Vec<Published<'a>>,
}

#[derive(Serialize)]
struct Published<'a> {
    lane: &'a str,
    #[serde(flatten)]
    pull: super::Pull<'a>,
}

#[derive(Serialize)]
struct Landed<'a> {
    lane: &'a str,
    commit: &'a CommitId,
    grounds: &'static str,
}

#[derive(Serialize)]
struct Rejected<'a> {
    lane: &'a str,
    reason: &'a str,
    hint: Option<&'a str>,
    checks: Vec<super::Check<'a>>,
    holds: Vec<super::Hold<'a>>,
}

pub fn landings(landings: &Landings) -> LandReport<'_> {
    let mut report = LandReport::default();
    for each in &landings.results {
        let lane = each.lane.name();
        match &each.result {
            Ok(LandOutcome::Landed(landing)) => {
                report.landed.push(lane);
                report.landings.push(Landed {
                    lane,
                    commit: &landing.commit,
                    grounds: grounds(&landing.grounds),
                });
            }
            Ok(LandOutcome::Published(pull)) => report.pull_requests.push(Published {
                lane,
                pull: super::pull(pull),
            }),
            Err(rejection) => report.rejected.push(Rejected {
                lane,
                reason: &rejection.error.cause,
                hint: rejection.error.hint.as_deref(),
                checks: (rejection.checks.iter())
                    .map(|check| super::check(check, &landings.layout))
                    .collect(),
                holds: rejection.holds.iter().map(super::hold).collect(),
            }),
        }
    }
    report
}

fn grounds(grounds: &Grounds) -> &'static str {
    match grounds {
        Grounds::Checked => "checked",
        Grounds::Unchecked => "unchecked",
        Grounds::Anyway(_) => "anyway",
        Grounds::AlreadyThere => "already_there",
        Grounds::Pull(_) => "pull_request",
    }
}
