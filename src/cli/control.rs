//! Carries out a tool of `sluice mcp`, in the process that the agent's supervisor has started for
//! it.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::commands::landing::land;
use super::commands::lanes::{close, send, show};
use super::commands::review::check;
use super::commands::workflows::flow;
use super::output::json;
use super::session::Session;
use crate::config::{self, Source};
use crate::model::agent::approval::{Form, Subject};
use crate::model::agent::brief;
use crate::model::agent::control::{Capability, Tool};
use crate::model::agent::pane::State;
use crate::model::base::error::{Context, Error, Outcome, Result};
use crate::model::base::ids::LaneId;
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::{Check, Criterion};
use crate::model::status::attention::Attention;
use crate::model::status::view::LaneView;
use crate::ops::landing::land::LandOptions;
use crate::ops::lanes::leases::{self, Terms};
use crate::ops::lanes::new_lane::NewLane;
use crate::ops::lanes::wait::{self, Until};
use crate::ops::project::catalog;
use crate::ops::workflows::flow::Flow;
use crate::ops::{Project, status};
use crate::process;

const MAX_WAIT_SECONDS: u32 = 300;

#[derive(Serialize)]
struct Plan<'a> {
    checks: Vec<String>,
    criteria: &'a [Criterion],
    protect: &'a [String],
}

#[derive(Serialize)]
struct Answered {
    answer: String,
}

/// No more than a lease to list shows.
#[derive(Serialize)]
struct LeasedLaneRow<'a> {
    name: &'a str,
    title: &'a str,
    agent: &'a str,
    state: State,
    evidence: Option<Reading>,
    attention: Attention,
}

#[derive(Serialize)]
struct Observed<'a> {
    #[serde(flatten)]
    lane: LeasedLaneRow<'a>,
    changed: Vec<&'a str>,
    claim: Option<&'a str>,
    ledger: Option<json::Ledger<'a>>,
    screen: Vec<String>,
}

fn listed(view: &LaneView) -> LeasedLaneRow<'_> {
    let opening = &view.lane().opening;
    LeasedLaneRow {
        name: opening.name.as_str(),
        title: &opening.title,
        agent: &opening.agent,
        state: view.lane_state.status().state,
        evidence: view.evidence(),
        attention: Attention::of(view),
    }
}

/// What its approval card calls it.
pub fn verb(tool: &Tool) -> &'static str {
    match tool {
        Tool::RequestLease { .. } => "lease",
        Tool::Land { .. } => "land",
        Tool::Push { .. } => "pr",
        Tool::Close { .. } => "close",
        _ => "flow",
    }
}

pub fn run(session: &Session, tool: Tool) -> Result<Outcome> {
    let caller = session
        .caller
        .as_ref()
        .ok_or_else(|| Error::refused("no agent asked"))?;
    let (project, holder, console) = (&session.project()?, caller.request.lane, session.console);
    let target = |capability, name: &str| leases::target(project, holder, capability, name);
    let is_push = matches!(tool, Tool::Push { .. });
    match tool {
        Tool::Plan {} => {
            let lane = project.find(None)?;
            console.json(&Plan {
                checks: lane.plan().checks.iter().map(Check::in_full).collect(),
                criteria: &lane.plan().criteria,
                protect: &lane.plan().protect.0,
            });
        }
        Tool::Ledger {} => console.json(
            &status::view(project, project.find(None)?.id)?
                .ledger()
                .map(|ledger| json::ledger(ledger, &project.layout)),
        ),
        Tool::RunChecks { names } => return check::run(session, check::Args::of(names)),
        Tool::AskOperator { question, options } => {
            brief::check_prompt(&question)?;
            let form = if options.is_empty() {
                Form::Input(String::new())
            } else {
                Form::Select(options)
            };
            console.json(&Answered {
                answer: caller.ask(&Subject::Dialog {
                    title: "a question".into(),
                    message: question,
                    form,
                })?,
            });
        }
        Tool::ProposeRevision { path } => propose_revision(session, project, &path)?,
        Tool::RequestLease {
            reason,
            capabilities,
            lanes,
            new_lanes,
            seconds,
        } => {
            brief::check_prompt(&reason)?;
            let terms = Terms::new(
                project,
                holder,
                capabilities,
                &lanes,
                new_lanes,
                Duration::from_secs(seconds.into()),
            )?;
            caller.submit(
                "lease",
                terms
                    .describe()
                    .into_iter()
                    .chain([" ".into(), format!("Its reason: {reason}")]),
            )?;
            terms.grant(project)?;
            show::briefly(session, project, holder, "")?;
        }
        Tool::EndLease {} => leases::end(project, holder)
            .and_then(|_| show::briefly(session, project, holder, ""))?,
        Tool::ListLanes {} => {
            leases::require(project, holder, Capability::List)?;
            console.json(
                &status::list(project, false)?
                    .0
                    .iter()
                    .map(listed)
                    .collect::<Vec<_>>(),
            );
        }
        Tool::ObserveLane { lane, lines } => {
            observe(session, project, holder, &lane, lines.unwrap_or(40))?
        }
        Tool::WaitForLane { lane, seconds } => {
            let until = [
                Until::Checked,
                Until::State(State::Waiting),
                Until::State(State::Error),
                Until::State(State::Stopped),
            ];
            let patience = Duration::from_secs(seconds.unwrap_or(50).min(MAX_WAIT_SECONDS).into());
            wait::wait(
                project,
                target(Capability::Observe, &lane)?.lane.id,
                &until,
                Some(patience),
            )?;
            observe(session, project, holder, &lane, 0)?;
        }
        Tool::MessageLane { lane, text, .. } => {
            let lane = target(Capability::Message, &lane)?.lane;
            return send::report(
                session,
                project,
                &lane,
                crate::ops::agents::send::send(project, lane.id, &text, false)?,
            );
        }
        Tool::InterruptLane { lane, .. } => {
            let lane = target(Capability::Interrupt, &lane)?.lane.id;
            crate::ops::agents::send::stop(project, lane)?;
            console.json(&listed(&status::view(project, lane)?));
        }
        Tool::CreateLane {
            prompt,
            name,
            agent,
            ..
        } => {
            let request = NewLane {
                prompt,
                name,
                agents: Vec::from_iter(agent),
                ..NewLane::default()
            };
            console.json(&listed(&status::view(
                project,
                leases::create(project, holder, request, &mut session.reporter(false)?)?.id,
            )?));
        }
        Tool::Land { lanes, .. } | Tool::Push { lanes, .. } => {
            let orders = land::confirm(
                session,
                project,
                &project.find_all(&lanes)?,
                &LandOptions {
                    pull: is_push,
                    ..LandOptions::default()
                },
                |_| Ok(()),
            )?;
            return land::carry_out(session, project, &orders, false);
        }
        Tool::Close { lanes, .. } => close::run(
            session,
            close::Args {
                lanes,
                no_hooks: false,
            },
        )?,
    }
    Ok(Outcome::Done)
}

fn observe(
    session: &Session,
    project: &Project,
    holder: LaneId,
    name: &str,
    lines: u32,
) -> Result<()> {
    let target = leases::target(project, holder, Capability::Observe, name)?;
    let view = status::view(project, target.lane.id)?;
    session.console.json(&Observed {
        lane: listed(&view),
        changed: view
            .changes()
            .iter()
            .take(200)
            .map(|change| change.path.as_str())
            .collect(),
        claim: view.lane().claim.as_deref(),
        ledger: view
            .ledger()
            .map(|ledger| json::ledger(ledger, &project.layout)),
        screen: leases::screen(project, &target, lines)?,
    });
    Ok(())
}

fn propose_revision(session: &Session, project: &Project, path: &str) -> Result<()> {
    let opening = project.find(None)?.opening;
    let file = process::open_beneath(&opening.path, Path::new(path))
        .context(format_args!("cannot read {path}"))?;
    let source = Source {
        name: path.into(),
        text: config::read_text(file, path, config::FILE_LIMIT)?,
    };
    let part = opening
        .part
        .ok_or_else(|| Error::refused("your lane is no part of a run"))?;
    flow::revise(
        session,
        project,
        &Flow::load(project, part.run)?,
        catalog::read(project, &source, Some(&opening.base), &BTreeMap::new())?,
    )
}
