use serde::Serialize;

use super::session::Session;
use super::{console, evidence, json, request, trust};
use crate::model::error::{Error, Outcome, Result};
use crate::model::ids::CommitId;
use crate::model::landing::{Grounds, Landing, Rejection};
use crate::model::lane::Lane;
use crate::model::wording::{self, Sentence, Tone};
use crate::ops::{Project, land};
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// The lanes, in the order to land them. Inside a lane's worktree its name may be left out
    lanes: Vec<String>,
    /// Land whatever the checks say, with this reason on the record
    #[arg(long, value_name = "REASON")]
    anyway: Option<String>,
    /// The commit's message [default: the agent's own, or the prompt's first line]
    #[arg(long, short)]
    message: Option<String>,
    /// Show the checks' output as it comes
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Default, Serialize)]
struct Report<'a> {
    landed: Vec<&'a str>,
    rejected: Vec<Rejected<'a>>,
    landings: Vec<Landed<'a>>,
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
    checks: Vec<json::Check<'a>>,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = session.project()?;
    let lanes = project.find_all(&args.lanes)?;
    lanes.iter().try_for_each(|lane| trust::offer(session, &project, Some(&lane.opening.base)))?;
    let propose = |lane: &Lane| land::propose(&project, lane.id, args.message.clone(), args.anyway.clone());
    let proposals = lanes.iter().map(propose).collect::<Result<Vec<_>>>()?;
    let names: Vec<_> = lanes.iter().map(Lane::name).collect();
    session.confirm(
        &proposals.iter().flat_map(land::Proposal::describe).collect::<Vec<_>>(),
        &format!("Land {}?", names.join(", ")),
    )?;

    for (lane, approved) in lanes.iter().zip(&proposals).filter(|_| session.is_for_agent()) {
        if propose(lane)?.order.tree != approved.order.tree {
            return Err(request::void());
        }
    }

    let mut audience = session.audience(args.verbose)?;
    let results: Vec<_> =
        proposals.iter().map(|proposal| land::land(&project, &proposal.order, &mut audience)).collect();
    let (mut report, mut lines) = (Report::default(), Vec::new());
    for (lane, result) in lanes.iter().zip(&results) {
        match result {
            Ok(landing) => {
                report.landed.push(lane.name());
                report.landings.push(Landed {
                    lane: lane.name(),
                    commit: &landing.commit,
                    grounds: grounds(landing),
                });
                lines.push(landed(lane, landing));
            }
            Err(rejection) => {
                let Error { cause, hint, .. } = &rejection.error;
                let checks =
                    rejection.checks.iter().map(|check| json::check(check, &project.layout)).collect();
                report.rejected.push(Rejected {
                    lane: lane.name(),
                    reason: cause,
                    hint: hint.as_deref(),
                    checks,
                });
                session.console.aside(&turned_back(&project, lane, rejection));
            }
        }
    }
    session.console.result(&report, &lines);
    let outcomes = results.iter().filter_map(|result| Some(result.as_ref().err()?.error.outcome));
    Ok(outcomes.min_by_key(|outcome| *outcome as u8).unwrap_or(Outcome::Done))
}

fn grounds(landing: &Landing) -> &'static str {
    match landing.grounds {
        Grounds::Checked => "checked",
        Grounds::Unchecked => "unchecked",
        Grounds::Anyway(_) => "anyway",
        Grounds::AlreadyThere => "already_there",
    }
}

pub fn landed(lane: &Lane, landing: &Landing) -> Sentence {
    let tone = if matches!(landing.grounds, Grounds::Checked | Grounds::AlreadyThere) {
        Tone::Good
    } else {
        Tone::Doubt
    };
    let words = format!(
        "Landed {} on {} as {}, {}",
        lane.name(),
        lane.opening.base,
        landing.commit.short(),
        landing.grounds.describe()
    );
    Sentence::new(0, [tone.say(words)])
}

fn turned_back(project: &Project, lane: &Lane, rejection: &Rejection) -> Vec<Sentence> {
    let mut lines: Vec<_> =
        rejection.checks.iter().flat_map(|check| wording::check(check, 0, process::now())).collect();
    lines.extend(evidence::logs(project, &rejection.checks));
    lines.extend(console::explain(
        &rejection.error.clone().during(format_args!("{} was not landed", lane.name())),
    ));
    lines
}
