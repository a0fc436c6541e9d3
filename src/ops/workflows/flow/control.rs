//! What the operator can do to a run. Each of these records a decision, and a driver acts on it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Flow;
use crate::model::agent::brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::RunId;
use crate::model::base::text;
use crate::model::workflow::event::{Ending, RunEvent, RunState, Ticket};
use crate::model::workflow::graph::Graph;
use crate::model::workflow::run::{NodeState, Run};
use crate::model::workflow::{Kind, Workflow, revision, weakening};
use crate::ops::project::catalog;
use crate::ops::project::configure::Config;
use crate::ops::project::job::Job;
use crate::ops::{Project, Reporter};
use crate::present::tone::{Sentence, Tone};
use crate::process::lock;

fn change(
    project: &Project,
    id: RunId,
    decide: impl FnOnce(&Run) -> Result<Vec<RunEvent>>,
) -> Result<Flow> {
    let mut flow = Flow::load(project, id)?;
    flow.write(project, decide).map(|()| flow)
}

fn refuse_if_ended(id: RunId, run: &Run) -> Result<()> {
    match run.state {
        state if state.has_ended() => Err(Error::refused(format!(
            "run {id} has ended: {}",
            state.word()
        ))
        .hint("`sluice flow run` starts another")),
        _ => Ok(()),
    }
}

pub fn node(run: &Run, id: &str) -> Result<usize> {
    let ids: Vec<_> = run
        .graph
        .workflow
        .nodes
        .iter()
        .map(|node| node.id.as_str())
        .collect();
    let unknown = || {
        Error::refused(format!("the run has no node `{id}`"))
            .hint(text::suggest(id, &ids[..ids.len().min(50)]))
    };
    run.graph
        .find(id)
        .or_else(|| (id == "result").then(|| run.graph.result()))
        .ok_or_else(unknown)
}

/// Starts a driver that outlives the caller, and returns once the driver holds the run's lock.
pub fn drive_in_background(project: &Project, id: RunId) -> Result<()> {
    let mut driver = Job::Flow { run: id }.start(&project.location)?;
    while !lock::is_held(&project.layout.run_lock(id)) && matches!(driver.try_wait(), Ok(None)) {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::spawn(move || driver.wait_with_output());
    Ok(())
}

/// Running nodes finish, and no new ones start.
pub fn pause(project: &Project, id: RunId) -> Result<Flow> {
    change(project, id, |run| {
        refuse_if_ended(id, run)?;
        if run.state == RunState::Paused {
            return Ok(Vec::new());
        }
        Ok(vec![RunEvent::Paused])
    })
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resumption {
    pub turns: Option<u32>,
    pub tokens: Option<u32>,
    /// Hand the conflicts that block it to an agent.
    pub hand_over: bool,
}

/// Also tries the blocked nodes again, and approves a run that was only proposed.
pub fn resume(
    project: &Project,
    id: RunId,
    Resumption {
        turns,
        tokens,
        hand_over,
    }: &Resumption,
) -> Result<Flow> {
    change(project, id, |run| {
        if run.state.has_ended() {
            if *hand_over {
                refuse_if_ended(id, run)?;
            }
            let result = run.graph.result();
            let is_undelivered =
                run.state == RunState::Cancelled && run.slots[result].state == NodeState::Blocked;
            let again = RunEvent::Started {
                node: run.graph.node(result).id.clone(),
            };
            return Ok(Vec::from_iter(is_undelivered.then_some(again)));
        }
        let conflicted = run.conflicted().filter(|_| *hand_over);
        let mut events: Vec<_> = conflicted
            .map(|at| RunEvent::Handed {
                node: run.graph.node(at).id.clone(),
            })
            .collect();
        if *hand_over && events.is_empty() {
            return Err(Error::refused("no conflict blocks the run")
                .hint("`sluice flow explain` says what does"));
        }
        if turns.is_some() || tokens.is_some() {
            events.push(RunEvent::Raised {
                turns: *turns,
                tokens: *tokens,
            });
        }
        if run.state != RunState::Running || run.obstacles().next().is_some() {
            events.push(RunEvent::Resumed);
        }
        Ok(events)
    })
}

/// Cancels the run. Its lanes stay open, and the run's own lane gets the work of the nodes that
/// succeeded.
pub fn cancel(project: &Project, id: RunId) -> Result<Flow> {
    let flow = change(project, id, |run| {
        refuse_if_ended(id, run)?;
        Ok(vec![RunEvent::Halted {
            state: RunState::Cancelled,
        }])
    })?;
    for lane in project.journal.parts(id)? {
        super::turn::stop(project, lane);
    }
    match flow.run.next(crate::process::now()) {
        // A driver that is still alive delivers the work itself, and this waits for it.
        Some(_) => super::drive(project, id, &mut Reporter::none()),
        None => Ok(flow),
    }
}

/// Answers a node's question. With a ticket, the answer counts only for that start of the node. A
/// run that was blocked on the question resumes.
pub fn answer(
    project: &Project,
    id: RunId,
    name: &str,
    ticket: Option<Ticket>,
    answer: &str,
) -> Result<Flow> {
    brief::check_prompt(answer)?;
    let mut was_blocked = false;
    let flow = change(project, id, |run| {
        let at = node(run, name)?;
        let (Kind::Ask(question), Some(_)) = (
            &run.graph.node(at).kind,
            run.holder(name, ticket.unwrap_or(run.slots[at].ticket)),
        ) else {
            return Err(
                Error::refused(format!("{name} is not waiting for an answer")).hint(run.why(at)),
            );
        };
        let options: Vec<_> = question.options.iter().map(String::as_str).collect();
        if answer.trim().is_empty() || (!options.is_empty() && !options.contains(&answer)) {
            let hint = if options.is_empty() {
                "the answer cannot be blank".into()
            } else {
                text::suggest(answer, &options)
            };
            return Err(Error::refused(format!(
                "`{}` is not a valid answer to {name}",
                text::cut(answer, 60)
            ))
            .hint(hint));
        }
        was_blocked = run.state == RunState::Blocked;
        Ok(vec![RunEvent::Finished {
            node: name.into(),
            ticket: run.slots[at].ticket,
            ending: Ending::Answered {
                answer: answer.into(),
            },
            tokens: None,
        }])
    })?;
    if was_blocked {
        drive_in_background(project, id)?;
    }
    Ok(flow)
}

/// What the operator is shown of a revision. An agent's is refused if it weakens the run.
pub fn propose_revision(flow: &Flow, workflow: &Workflow, by_agent: bool) -> Result<Vec<Sentence>> {
    let old = &flow.run.graph;
    let new = Graph::new(workflow.clone());
    if flow.run.state == RunState::Cancelled {
        refuse_if_ended(flow.id, &flow.run)?;
    }
    if old.workflow == *workflow {
        let hint = if flow.run.needs_a_revision() || flow.run.state.has_ended() {
            "a node runs again only if it changes, as by more `attempts` or a higher limit of its \
             loop"
        } else {
            "`sluice flow resume` tries blocked nodes again"
        };
        return Err(Error::refused("the revision changes nothing").hint(hint));
    }
    let weakenings = weakening::weakenings(&flow.run, &new);
    if by_agent && !weakenings.is_empty() {
        return Err(Error::refused(format!(
            "the revision would weaken the run: {}",
            weakenings.join("; ")
        ))
        .hint("only the operator may do that"));
    }
    let again: Vec<_> = revision::outdated(old, &new)
        .into_iter()
        .zip(&workflow.nodes)
        .filter(|(outdated, _)| *outdated)
        .map(|(_, node)| node.id.as_str())
        .collect();
    let mut lines = workflow.describe();
    lines.extend(Tone::Plain.lines(
        0,
        &format!(
            "The budget would stand at {}.",
            flow.run.revised(workflow)?.spending()
        ),
    ));
    lines.extend(Tone::Plain.lines(
        0,
        &if again.is_empty() {
            "No node runs again.".into()
        } else {
            format!("Pending again, or new: {}.", again.join(", "))
        },
    ));
    lines.extend(
        weakenings
            .iter()
            .flat_map(|weakening| Tone::Doubt.lines(0, &format!("! It is weaker: {weakening}."))),
    );
    Ok(lines)
}

/// `shown` is the run as it was when the revision was proposed.
pub fn revise(project: &Project, shown: &Flow, workflow: Workflow, by_agent: bool) -> Result<Flow> {
    catalog::require_agents(project, &Config::load(project, None)?, &workflow)?;
    change(project, shown.id, |run| {
        if run.graph != shown.run.graph || run.state == RunState::Cancelled {
            return Err(Error::refused("the run was revised or cancelled meanwhile")
                .hint("nothing was changed"));
        }
        run.revised(&workflow)?;
        Ok(vec![RunEvent::Revised {
            workflow: Box::new(workflow),
            by_agent,
        }])
    })
}
