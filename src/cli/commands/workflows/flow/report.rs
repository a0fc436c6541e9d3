//! What the `flow` commands print.

use serde::Serialize;

use super::RunArg;
use crate::api::commands::{
    Declared, ListWorkflows, ReadRun, RunRecord, RunRow, ShowLane, find_node,
};
use crate::api::json;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::ids::{CommitId, RunId, Timestamp};
use crate::model::base::text;
use crate::model::status::view::{LaneStatus, LaneView};
use crate::model::workflow::event::{Ending, RunEvent, RunState};
use crate::model::workflow::run::{NodeState, Run, Slot};
use crate::model::workflow::{Kind, Workflow};
use crate::present::tone::{Sentence, Tone};
use crate::present::workflow::picture;
use crate::process;

/// For a command that drove the run, or with `detach` left it running.
pub fn driven(session: &Session, record: &RunRecord, detach: bool) -> Result<Outcome> {
    status(session, record)?;
    Ok(if detach {
        Outcome::Done
    } else {
        record.outcome()
    })
}

pub fn status(session: &Session, record: &RunRecord) -> Result<()> {
    let run = record.replay()?;
    let mut lines = picture::sentences(&run, session.caller.size.columns.into());
    let heading = [
        run.state
            .tone()
            .say(format!("Run {}: {}", record.id, run.state.word())),
        Tone::Faint.say(format!("  {}", run.spending())),
    ];
    lines.push(Sentence::new(0, heading));
    for reason in run.reasons() {
        lines.extend(Tone::Plain.lines(2, &reason));
    }
    if run.added().is_some()
        && let Some(sentence) = run.revision_sentence()
    {
        lines.extend(Tone::Doubt.lines(2, &sentence));
    }
    if let Some(words) = next_step(record.id, &run) {
        lines.extend(Tone::Faint.lines(0, &words));
    }
    if run.state.has_ended()
        && run.state != RunState::Succeeded
        && run.slots.iter().any(|slot| slot.lane.is_some())
    {
        lines.extend(Tone::Faint.lines(0, "The lanes of its tasks stay open, with their work."));
    }
    if run.delivered.is_some()
        && !session.console.wants_json
        && let Ok(shown) = session.run(ShowLane {
            lane: record.lane.into(),
        })
    {
        lines.extend(Tone::Plain.lines(0, &whereabouts(&run, &shown.view)));
        for notice in shown
            .view
            .ledger()
            .into_iter()
            .flat_map(|ledger| &ledger.notices)
        {
            lines.extend(Tone::Doubt.lines(0, &format!("! {}", notice.text)));
        }
    }
    session
        .console
        .result(&json::run_status(record, &run), &lines);
    Ok(())
}

/// The command that gets a run going again, if it has stopped.
fn next_step(id: RunId, run: &Run) -> Option<String> {
    if let Some(at) = run.asking().next() {
        return Some(how_to_answer(id, run, at));
    }
    let has_conflict = run.conflicted().next().is_some();
    let is_declared = |slot: &Slot| matches!(slot.ending, Some(Ending::Blocked(_)));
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
        RunState::Blocked if run.slots.iter().any(is_declared) => format!(
            "`sluice flow resume {id}` tries again, and `sluice flow revise {id} FILE` changes the \
             workflow."
        ),
        RunState::Blocked | RunState::Paused => format!("`sluice flow resume {id}` goes on."),
    })
}

/// What has become of the work that the run gave to its lane.
fn whereabouts(run: &Run, view: &LaneView) -> String {
    let lane = view.lane().name();
    let what = if run.state == RunState::Succeeded {
        "The result"
    } else {
        "What succeeded"
    };
    match view.status() {
        LaneStatus::Landed => format!("{what} has landed, from the lane {lane}."),
        LaneStatus::Closed => format!("Its lane {lane} is closed."),
        LaneStatus::Open if view.review.is_some() && view.changes().is_empty() => {
            "It changed no file.".into()
        }
        LaneStatus::Open => format!("{what} is in the lane {lane}, to check, review and land."),
    }
}

fn how_to_answer(id: RunId, run: &Run, at: usize) -> String {
    let node = run.graph.node(at);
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

pub fn declared(session: &Session, declared: &Declared) {
    let words = format!("The task {} is blocked. End your turn now.", declared.node);
    (session.console).result(&json::declared(declared), &Tone::Plain.lines(0, &words));
}

pub fn explain(session: &Session, run: &Run, only: Option<&str>) -> Result<()> {
    let (nodes, lines) = match only {
        Some(id) => {
            let at = find_node(run, id)?;
            (at..at + 1, run.details(at, !session.caller.is_operator()))
        }
        None => {
            let result = run.graph.result();
            let shows_result = run.slots[result].state == NodeState::Blocked;
            let nodes = 0..result + usize::from(shows_result);
            let row = |at: usize| {
                let (mark, tone) = run.look(at);
                [
                    tone.say(mark.to_string()),
                    Tone::Strong.say(&run.graph.node(at).id),
                    tone.say(run.label(at)),
                    Tone::Plain.say(run.why(at)),
                ]
            };
            let rows: Vec<_> = nodes.clone().map(row).collect();
            (nodes, console::table(&rows))
        }
    };
    let nodes: Vec<_> = nodes.map(|at| json::node(run, at, None)).collect();
    session.console.result(&nodes, &lines);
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
    let mut lines = picture::sentences(&run, session.caller.size.columns.into());
    lines.extend(run.graph.workflow.describe());
    session.console.result(&valid, &lines);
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

pub fn history(session: &Session, args: HistoryArgs) -> Result<()> {
    let record = session.run(ReadRun {
        run: args.run.into(),
        at: None,
    })?;
    let entries = record
        .events
        .iter()
        .zip(1..)
        .map(|((at, event), number)| Entry {
            number,
            at: *at,
            kind: event.kind(),
            node: event.subject(),
            text: event.describe(),
        });
    let is_wanted = |entry: &Entry| {
        args.node
            .as_deref()
            .is_none_or(|node| entry.node == Some(node))
            && args.kind.as_deref().is_none_or(|kind| entry.kind == kind)
    };
    let mut entries: Vec<_> = entries.skip(args.after).filter(is_wanted).collect();
    let more = entries.split_off(args.limit.min(entries.len()));
    let row = |entry: &Entry| {
        [
            Tone::Faint.say(entry.number.to_string()),
            Tone::Faint.say(format!("{} ago", text::age(process::now().since(entry.at)))),
            Tone::Plain.say(&entry.text),
        ]
    };
    let rows: Vec<_> = entries.iter().map(row).collect();
    session.console.result(&entries, &console::table(&rows));
    if let Some(next) = more.first() {
        session
            .console
            .note(&format!("{} more: --after {}", more.len(), next.number - 1));
    }
    Ok(())
}

#[derive(Serialize)]
struct Listing<'a> {
    workflows: Vec<&'a str>,
    runs: &'a [RunRow],
}

pub fn list(session: &Session) -> Result<()> {
    let list = session.run(ListWorkflows)?;
    for fault in &list.faults {
        session.console.aside(&console::explain(fault));
    }
    let workflows: Vec<_> = (list.workflows.iter())
        .map(|(name, about)| [Tone::Strong.say(name), Tone::Faint.say(about)])
        .collect();
    let row = |run: &RunRow| {
        [
            Tone::Plain.say(format!("run {}", run.id)),
            run.state.tone().say(run.state.word()),
            Tone::Strong.say(&run.lane),
            Tone::Plain.say(&run.objective),
        ]
    };
    let mut lines = console::table(&workflows);
    lines.extend(console::table(
        &list.runs.iter().map(row).collect::<Vec<_>>(),
    ));
    let listing = Listing {
        workflows: list
            .workflows
            .iter()
            .map(|(name, _)| name.as_str())
            .collect(),
        runs: &list.runs,
    };
    session.console.result(&listing, &lines);
    Ok(())
}
