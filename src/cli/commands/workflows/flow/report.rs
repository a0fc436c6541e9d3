//! What the `flow` commands print.

use serde::Serialize;

use super::RunArg;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, LaneId, ReceiptId, RunId, Timestamp};
use crate::model::base::text;
use crate::model::status::view::{LaneState, LaneStatus, LaneView};
use crate::model::workflow::event::{Ending, RunEvent, RunState};
use crate::model::workflow::loops::LoopStop;
use crate::model::workflow::run::{NodeState, Run};
use crate::model::workflow::{Kind, Workflow};
use crate::ops::project::catalog;
use crate::ops::workflows::flow::{self, Flow, control};
use crate::ops::{self, Project, status};
use crate::present::tone::{Sentence, Tone};
use crate::present::workflow::picture;
use crate::{config, process};

#[derive(Serialize)]
struct Status<'a> {
    id: RunId,
    state: RunState,
    objective: &'a str,
    lane: Option<String>,
    nodes: Vec<Node<'a>>,
    loops: Vec<Loop<'a>>,
    turns: u32,
    tokens: Option<u64>,
    reasons: Vec<String>,
    events: usize,
}

#[derive(Serialize)]
struct Node<'a> {
    id: &'a str,
    state: NodeState,
    kind: &'static str,
    label: &'static str,
    why: String,
    lane: Option<String>,
    receipt: Option<ReceiptId>,
}

#[derive(Serialize)]
struct Loop<'a> {
    id: &'a str,
    iterations: u32,
    stop: Option<LoopStop>,
    best: Option<f64>,
    best_iteration: Option<u32>,
}

fn node(run: &Run, at: usize, lane: Option<String>) -> Node<'_> {
    let node = run.graph.node(at);
    Node {
        id: &node.id,
        state: run.slots[at].state,
        kind: node.kind.word(),
        label: run.label(at),
        why: run.why(at),
        lane,
        receipt: run.receipt(at),
    }
}

pub fn status(session: &Session, project: &Project, flow: &Flow) -> Result<()> {
    let (run, lanes) = (&flow.run, project.journal.directory()?);
    let name = |lane: LaneId| {
        lanes
            .iter()
            .find(|(id, ..)| *id == lane)
            .map(|(_, name, _)| name.clone())
    };

    let loops = run
        .graph
        .workflow
        .loops
        .iter()
        .zip(&run.rounds)
        .map(|(rules, round)| Loop {
            id: &rules.id,
            iterations: round.iterations,
            stop: round.stop(),
            best: round.best_metric(),
            best_iteration: round
                .best_metric()
                .and(round.best.as_ref().map(|(best, _)| best.iteration)),
        });
    let status = Status {
        id: flow.id,
        state: run.state,
        objective: &run.graph.workflow.objective,
        lane: name(flow.lane).filter(|_| run.delivered.is_some()),
        nodes: (0..run.graph.result())
            .map(|at| node(run, at, run.slots[at].lane.and_then(name)))
            .collect(),
        loops: loops.collect(),
        turns: run.turns,
        tokens: (!run.tokens_unknown).then_some(run.tokens),
        reasons: run.reasons(),
        events: flow.length,
    };
    let mut lines = picture::sentences(run, session.size().columns.into());
    lines.push(Sentence::new(
        0,
        [
            run.state
                .tone()
                .say(format!("Run {}: {}", flow.id, run.state.word())),
            Tone::Faint.say(format!("  {}", run.spending())),
        ],
    ));
    lines.extend(
        status
            .reasons
            .iter()
            .flat_map(|reason| Tone::Plain.lines(2, reason)),
    );
    lines.extend(
        way_on(flow)
            .iter()
            .flat_map(|words| Tone::Faint.lines(0, words)),
    );
    if run.state.has_ended()
        && run.state != RunState::Succeeded
        && run.slots.iter().any(|slot| slot.lane.is_some())
    {
        lines.extend(Tone::Faint.lines(0, "The lanes of its tasks stay open, with their work."));
    }
    let view = status
        .lane
        .as_ref()
        .filter(|_| !session.console.wants_json)
        .and_then(|_| status::view(project, flow.lane).ok());
    lines.extend(
        view.iter()
            .flat_map(|view| Tone::Plain.lines(0, &whereabouts(run, view))),
    );
    let notices = view
        .iter()
        .filter_map(|view| view.ledger())
        .flat_map(|ledger| &ledger.notices);
    lines.extend(notices.flat_map(|notice| Tone::Doubt.lines(0, &format!("! {}", notice.text))));
    session.console.result(&status, &lines);
    Ok(())
}

/// The command that gets a run going again, if it has stopped.
fn way_on(flow: &Flow) -> Option<String> {
    let (id, run) = (flow.id, &flow.run);
    if let Some(at) = run.asking().next() {
        return Some(how_to_answer(flow, at));
    }
    let has_conflict = run
        .obstacles()
        .any(|at| matches!(run.slots[at].ending, Some(Ending::Conflict { .. })));
    let revise =
        || format!("`sluice flow revise {id} FILE` changes what failed, and keeps the rest.");
    Some(match run.state {
        RunState::Succeeded | RunState::Cancelled => return None,
        RunState::Failed => revise(),
        _ if has_conflict => {
            format!("`sluice flow resume {id} --resolve` hands a conflict to an agent.")
        }
        RunState::Running => return None,
        RunState::OutOfBudget => {
            format!("`sluice flow resume {id}` with --turns or --tokens raises the budget.")
        }
        RunState::Blocked if run.needs_a_revision() => revise(),
        RunState::Blocked | RunState::Paused => format!("`sluice flow resume {id}` goes on."),
    })
}

/// What has become of the work that the run gave to its lane.
fn whereabouts(run: &Run, view: &LaneView) -> String {
    let (what, lane) = (
        if run.state == RunState::Succeeded {
            "The result"
        } else {
            "What succeeded"
        },
        view.lane().name(),
    );
    match view.status() {
        LaneStatus::Landed => format!("{what} has landed, from the lane {lane}."),
        LaneStatus::Closed => format!("Its lane {lane} is closed."),
        LaneStatus::Open if view.review.is_some() && view.changes().is_empty() => {
            "It changed no file.".into()
        }
        LaneStatus::Open => format!("{what} is in the lane {lane}, to check, review and land."),
    }
}

fn how_to_answer(flow: &Flow, at: usize) -> String {
    let (id, node) = (flow.id, flow.run.graph.node(at));
    let options = match &node.kind {
        Kind::Ask(question) if !question.options.is_empty() => {
            format!(" ({})", question.options.join(", "))
        }
        _ => String::new(),
    };
    format!(
        "`sluice flow answer {id} {} ANSWER` answers{options}, and `sluice flow cancel {id}` \
         ends the run.",
        node.id
    )
}

pub fn explain(session: &Session, flow: &Flow, only: Option<&str>) -> Result<()> {
    let run = &flow.run;
    let chosen = only.map(|id| control::node(run, id)).transpose()?;
    let result = run.graph.result();
    let nodes = chosen.map_or(
        0..result + usize::from(run.slots[result].state == NodeState::Blocked),
        |at| at..at + 1,
    );
    let row = |at: usize| {
        [
            run.look(at).1.say(run.look(at).0.to_string()),
            Tone::Strong.say(&run.graph.node(at).id),
            run.look(at).1.say(run.label(at)),
            Tone::Plain.say(run.why(at)),
        ]
    };
    let for_agent = ops::calling_agent(&session.local).is_some();
    let lines = chosen.map_or_else(
        || console::table(&nodes.clone().map(row).collect::<Vec<_>>()),
        |at| run.details(at, for_agent),
    );
    session.console.result(
        &nodes.map(|at| node(run, at, None)).collect::<Vec<_>>(),
        &lines,
    );
    Ok(())
}

#[derive(Serialize)]
struct Valid {
    valid: bool,
    nodes: usize,
    loops: usize,
    commands: Vec<String>,
}

pub fn valid(session: &Session, workflow: Workflow) {
    let valid = Valid {
        valid: true,
        nodes: workflow.nodes.len(),
        loops: workflow.loops.len(),
        commands: workflow.commands(),
    };
    let run = Run::new(workflow, CommitId::default(), true);
    session.console.result(
        &valid,
        &[
            picture::sentences(&run, session.size().columns.into()),
            run.graph.workflow.describe(),
        ]
        .concat(),
    );
}

#[derive(clap::Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    run: RunArg,
    /// Only those about this node or loop
    #[arg(long)]
    node: Option<String>,
    /// Only those of this kind
    #[arg(long, value_parser = RunEvent::KINDS)]
    kind: Option<String>,
    /// Only those after this event
    #[arg(long, value_name = "N", default_value_t = 0)]
    after: usize,
    /// At most this many
    #[arg(long, value_name = "N", default_value_t = 200)]
    limit: usize,
}

#[derive(Serialize)]
struct Entry<'a> {
    number: usize,
    at: Timestamp,
    kind: &'static str,
    node: Option<&'a str>,
    text: String,
}

pub fn history(session: &Session, project: &Project, args: HistoryArgs) -> Result<()> {
    let events = flow::events(project, flow::find(project, args.run.run.as_deref())?)?;
    let entries = events.iter().zip(1..).map(|((at, event), number)| Entry {
        number,
        at: *at,
        kind: event.kind(),
        node: event.subject(),
        text: event.describe(),
    });
    let wanted = |entry: &Entry| {
        args.node
            .as_deref()
            .is_none_or(|node| entry.node == Some(node))
            && args.kind.as_deref().is_none_or(|kind| entry.kind == kind)
    };
    let mut entries: Vec<_> = entries.skip(args.after).filter(wanted).collect();
    let more = entries.split_off(args.limit.min(entries.len()));
    let row = |entry: &Entry| {
        [
            Tone::Faint.say(entry.number.to_string()),
            Tone::Faint.say(format!("{} ago", text::age(process::now().since(entry.at)))),
            Tone::Plain.say(&entry.text),
        ]
    };
    session.console.result(
        &entries,
        &console::table(&entries.iter().map(row).collect::<Vec<_>>()),
    );
    more.first().inspect(|next| {
        session
            .console
            .note(&format!("{} more: --after {}", more.len(), next.number - 1))
    });
    Ok(())
}

#[derive(Serialize)]
struct Listing {
    workflows: Vec<String>,
    runs: Vec<RunRow>,
}

#[derive(Serialize)]
struct RunRow {
    id: RunId,
    state: RunState,
    lane: String,
    objective: String,
}

pub fn list(session: &Session, project: &Project) -> Result<()> {
    let found: Vec<_> = catalog::workflows(project)
        .into_iter()
        .filter_map(|found| {
            found
                .map_err(|error| session.console.aside(&console::explain(&error)))
                .ok()
        })
        .collect();
    let mut runs = Vec::new();
    for (_, lane) in project.journal.runs()? {
        let LaneState { lane, run, .. } = status::state_of(project, lane)?;
        runs.extend(run.map(|run| RunRow {
            id: run.id,
            state: run.state,
            lane: lane.name().into(),
            objective: lane.opening.title,
        }));
    }
    let workflows: Vec<_> = found
        .iter()
        .map(|found| {
            [
                Tone::Strong.say(&found.name),
                Tone::Faint.say(config::about(&found.source)),
            ]
        })
        .collect();
    let rows: Vec<_> = runs
        .iter()
        .map(|run| {
            [
                Tone::Plain.say(format!("run {}", run.id)),
                run.state.tone().say(run.state.word()),
                Tone::Strong.say(&run.lane),
                Tone::Plain.say(&run.objective),
            ]
        })
        .collect();
    let listing = Listing {
        workflows: found.into_iter().map(|found| found.name).collect(),
        runs,
    };
    session.console.result(
        &listing,
        &[console::table(&workflows), console::table(&rows)].concat(),
    );
    Ok(())
}
