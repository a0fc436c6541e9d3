use serde::Serialize;

use crate::cli::commands::review::evidence;
use crate::cli::commands::setup::trust;
use crate::cli::output::{console, json};
use crate::cli::request;
use crate::cli::session::{Session, one_of};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::CommitId;
use crate::model::landing::{Grounds, Landing, Order, Rejection, Route, Style};
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::ops::landing::land::{self, LandOptions, LandOutcome};
use crate::ops::project::configure;
use crate::ops::setup::init;
use crate::ops::{Project, Reporter, status};
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    /// The lanes, in the order to land them. Inside a lane's worktree its name may be left out
    lanes: Vec<String>,
    /// Land whatever the checks say and accept any hold, with this reason on the record
    #[arg(long, value_name = "REASON")]
    anyway: Option<String>,
    /// The commit's message [default: the agent's own, or the prompt's first line]
    #[arg(long, short)]
    message: Option<String>,
    /// Have an agent draft the message
    #[arg(long, conflicts_with = "message")]
    draft_message: bool,
    /// Edit the message first
    #[arg(long, short)]
    edit: bool,
    /// squash, merge or rebase [default: the config's, or squash]
    #[arg(long, value_parser = |word: &str| one_of(&Style::ALL, word))]
    style: Option<Style>,
    /// Every lane that is ready to land
    #[arg(long, conflicts_with = "lanes")]
    ready: bool,
    /// It is the best of its task's attempts: once it has landed, close the others
    #[arg(long, conflicts_with_all = ["ready", "resume"])]
    pick: bool,
    /// Retry these landings that were interrupted, as they were confirmed
    #[arg(
        long,
        conflicts_with_all = ["lanes", "ready", "anyway", "message", "draft_message", "edit",
            "style"]
    )]
    resume: bool,
    /// Show the checks' output as it comes
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Default, Serialize)]
struct LandReport<'a> {
    landed: Vec<&'a str>,
    rejected: Vec<Rejected<'a>>,
    landings: Vec<Landed<'a>>,
    pull_requests: Vec<Published<'a>>,
}

#[derive(Serialize)]
struct Published<'a> {
    lane: &'a str,
    #[serde(flatten)]
    pull: json::Pull<'a>,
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
    holds: Vec<json::Hold<'a>>,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = session.project()?;
    if args.resume {
        return resume(session, &project, args.verbose);
    }
    let mut lanes = match args.ready {
        true => status::list(&project, false)?
            .0
            .into_iter()
            .filter(LaneView::is_ready)
            .map(|view| view.lane_state.lane)
            .collect(),
        false => project.find_all(&args.lanes)?,
    };
    lanes.sort_by_key(|lane| args.ready.then_some(lane.id));
    if lanes.is_empty() {
        return Err(
            Error::refused("no lane is ready to land").hint("`sluice ls` shows how each stands")
        );
    }
    if args.pick && lanes.len() > 1 {
        return Err(Error::refused("--pick takes one lane").hint("name the best"));
    }
    let options = LandOptions {
        pick: args.pick,
        message: args.message,
        anyway: args.anyway,
        style: args.style,
        ..LandOptions::default()
    };
    let reword = |order: &mut Order| {
        if args.draft_message {
            session.permit(&[])?;
            order.reword(land::draft_message(&project, order, &mut Reporter::none())?);
        }
        if args.edit {
            session.require_terminal("editing the message")?;
            order.reword(land::edit_message(&project, order)?);
        }
        Ok(())
    };
    let orders = confirm(session, &project, &lanes, &options, reword)?;
    carry_out(session, &project, &orders, args.verbose)
}

fn resume(session: &Session, project: &Project, verbose: bool) -> Result<Outcome> {
    let orders = land::interrupted(project)?;
    let names = orders
        .iter()
        .map(|order| Ok(project.lane(order.lane)?.name().to_owned()))
        .collect::<Result<Vec<_>>>()?;
    if !orders.is_empty() {
        let what = Tone::Plain.lines(
            0,
            "Each goes as it was taken then, with the same message, style and reason.",
        );
        session.confirm(&what, &format!("Land {}?", names.join(", ")))?;
    } else {
        session.console.note("No landing was interrupted.");
    }
    carry_out(session, project, &orders, verbose)
}

/// Takes the lanes, and asks.
pub fn confirm(
    session: &Session,
    project: &Project,
    lanes: &[Lane],
    options: &LandOptions,
    reword: impl Fn(&mut Order) -> Result<()>,
) -> Result<Vec<Order>> {
    lanes
        .iter()
        .try_for_each(|lane| trust::offer(session, project, Some(&lane.opening.base)))?;
    for lane in lanes {
        offer_checks(session, project, lane, options)?;
    }
    let propose = || {
        land::propose_all(
            project,
            &lanes.iter().map(|lane| lane.id).collect::<Vec<_>>(),
            options,
        )
    };
    let mut proposals = propose()?;
    // There is nothing to confirm, since the queue rejects each of these orders.
    if proposals.iter().all(|proposal| proposal.order.is_held()) {
        return Ok(proposals
            .into_iter()
            .map(|proposal| proposal.order)
            .collect());
    }
    proposals
        .iter_mut()
        .try_for_each(|proposal| reword(&mut proposal.order))?;
    let names: Vec<_> = lanes.iter().map(Lane::name).collect();
    session.confirm(
        &land::describe(&proposals),
        &format!("{} {}?", land::verb(&proposals), names.join(", ")),
    )?;
    if session.is_for_agent()
        && propose()?
            .iter()
            .zip(&proposals)
            .any(|(now, approved)| now.order.tree != approved.order.tree)
    {
        return Err(request::void());
    }
    Ok(proposals
        .into_iter()
        .map(|proposal| proposal.order)
        .collect())
}

/// Offers a project that has no checks its usual test command. `--yes` is no answer to this.
fn offer_checks(
    session: &Session,
    project: &Project,
    lane: &Lane,
    options: &LandOptions,
) -> Result<()> {
    if !session.can_ask() || land::needs_checks(project, lane, options)?.is_none() {
        return Ok(());
    }
    let detected = configure::detect(project);
    let mut lines = Tone::Plain.lines(
        0,
        "This project has no checks yet. Sluice found these commands:",
    );
    lines.extend(
        detected
            .settings()
            .commands()
            .iter()
            .flat_map(|command| Tone::Strong.lines(2, command)),
    );
    if session
        .ask(&lines, "Use them for this landing and for later lanes?")
        .is_ok()
    {
        init::write_without_trial(project, &detected, false)?;
    }
    Ok(())
}

pub fn carry_out(
    session: &Session,
    project: &Project,
    orders: &[Order],
    verbose: bool,
) -> Result<Outcome> {
    let lanes = orders
        .iter()
        .map(|order| project.lane(order.lane))
        .collect::<Result<Vec<_>>>()?;
    let results = land::land(project, orders, &mut session.reporter(verbose)?);
    let (mut report, mut lines) = (LandReport::default(), Vec::new());
    for ((lane, order), result) in lanes.iter().zip(orders).zip(&results) {
        match result {
            Ok(LandOutcome::Landed(landing)) => {
                report.landed.push(lane.name());
                report.landings.push(Landed {
                    lane: lane.name(),
                    commit: &landing.commit,
                    grounds: grounds(landing),
                });
                lines.push(landed(lane, landing));
            }
            Ok(LandOutcome::Published(pull)) => {
                report.pull_requests.push(Published {
                    lane: lane.name(),
                    pull: json::pull(pull),
                });
                lines.extend(Tone::Good.lines(
                    0,
                    &format!(
                        "{} is in pull request #{}: {}",
                        lane.name(),
                        pull.number,
                        pull.url
                    ),
                ));
            }
            Err(rejection) => {
                let Error { cause, hint, .. } = &rejection.error;
                let checks = rejection
                    .checks
                    .iter()
                    .map(|check| json::check(check, &project.layout))
                    .collect();
                report.rejected.push(Rejected {
                    lane: lane.name(),
                    reason: cause,
                    hint: hint.as_deref(),
                    checks,
                    holds: rejection.holds.iter().map(json::hold).collect(),
                });
                session
                    .console
                    .aside(&turned_back(project, lane, &order.route, rejection));
            }
        }
    }
    session.console.result(&report, &lines);
    let outcomes = results
        .iter()
        .filter_map(|result| Some(result.as_ref().err()?.error.outcome));
    Ok(outcomes
        .min_by_key(|outcome| *outcome as u8)
        .unwrap_or(Outcome::Done))
}

fn grounds(landing: &Landing) -> &'static str {
    match landing.grounds {
        Grounds::Checked => "checked",
        Grounds::Unchecked => "unchecked",
        Grounds::Anyway(_) => "anyway",
        Grounds::AlreadyThere => "already_there",
        Grounds::Pull(_) => "pull_request",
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
        landing.describe()
    );
    Sentence::new(0, [tone.say(words)])
}

fn turned_back(
    project: &Project,
    lane: &Lane,
    route: &Route,
    rejection: &Rejection,
) -> Vec<Sentence> {
    let undone = if *route == Route::Local {
        "landed"
    } else {
        "published"
    };
    let mut lines: Vec<_> = rejection
        .checks
        .iter()
        .flat_map(|check| wording::check(check, 0, process::now()))
        .collect();
    lines.extend(wording::holds(&rejection.holds));
    lines.extend(evidence::logs(project, &rejection.checks));
    lines.extend(console::explain(
        &rejection
            .error
            .clone()
            .during(format_args!("{} was not {undone}", lane.name())),
    ));
    lines
}
