//! Carries out one start of one node. Begun again after a crash, it does nothing twice.

use std::collections::BTreeSet;

use super::{Flow, parts};
use crate::git::Merged;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::base::text;
use crate::model::lane::history::Occasion;
use crate::model::workflow::Kind;
use crate::model::workflow::event::{Ending, RunEvent};
use crate::model::workflow::run::Slot;
use crate::ops::checks::replan;
use crate::ops::landing::sync;
use crate::ops::project::checkout_of;
use crate::ops::project::configure::Config;
use crate::ops::review::provenance;
use crate::ops::{Project, Reporter};
use crate::process::interrupt::Interrupt;
use crate::store::Writer;

pub struct Worker<'a> {
    pub project: &'a Project,
    /// The run as it was when this node started.
    pub flow: Flow,
    pub at: usize,
    pub stop: Interrupt,
    /// Whether an earlier driver started this node.
    pub picked_up: bool,
    pub tokens: Option<u64>,
}

impl Worker<'_> {
    pub fn id(&self) -> String {
        self.flow.run.graph.node(self.at).id.clone()
    }

    pub fn slot(&self) -> &Slot {
        &self.flow.run.slots[self.at]
    }

    pub fn reporter(&self) -> Reporter<'static> {
        Reporter {
            interrupt: self.stop.clone(),
            ..Reporter::none()
        }
    }

    /// Refuses, and so undoes the transaction, if this start is no longer wanted.
    pub fn record_in(&self, writer: &Writer, event: RunEvent) -> Result<()> {
        let unwanted = || Error::inconclusive("it is no longer wanted");
        self.flow.clone().write_in(self.project, writer, |run| {
            run.holder(&self.id(), self.slot().ticket)
                .map(|_| vec![event])
                .ok_or_else(unwanted)
        })
    }

    pub fn carry_out(mut self) -> Result<()> {
        let ending = self
            .work()
            .unwrap_or_else(|error| match self.stop.raised() {
                Some(_) => Ending::Interrupted,
                None => Ending::Stuck {
                    why: match &error.hint {
                        Some(hint) => format!("{}; {hint}", error.cause),
                        None => error.cause,
                    },
                },
            });
        let node = self.id();
        let ticket = self.slot().ticket;
        let mut now = self.flow.clone();
        // An agent goes on working when its driver is interrupted, and the next picks it up.
        let goes_on = self.stop.raised().is_some()
            && self.flow.run.takes_a_turn(self.at)
            && ending == Ending::Interrupted;
        let mut wanted = true;
        now.write(self.project, |run| {
            wanted = run.holder(&node, ticket).is_some();
            if !wanted || goes_on {
                return Ok(Vec::new());
            }
            Ok(vec![RunEvent::Finished {
                node,
                ticket,
                ending,
                tokens: self.tokens,
            }])
        })?;
        let opened = parts::opened_for(self.project, self.flow.id, ticket)?;
        let lane = opened.map(|lane| lane.id).or(self.slot().lane);
        if !wanted && let Some(lane) = lane {
            super::turn::stop(self.project, lane);
        }
        Ok(())
    }

    fn work(&mut self) -> Result<Ending> {
        let graph = self.flow.run.graph.clone();
        let (input, conflicts) = self.join(&self.flow.run.inputs(self.at))?;
        match &graph.node(self.at).kind {
            _ if self.slot().resolving => self.resolve(&input, &conflicts),
            _ if !conflicts.is_empty() => Ok(Ending::Conflict { paths: conflicts }),
            Kind::Task(task) => self.task(task, &input),
            Kind::Check(check) => self.check(check, &input),
            Kind::Result | Kind::Gate(_) | Kind::Ask(_) => self.deliver(&input),
        }
    }

    pub fn join(&self, code: &[CommitId]) -> Result<(CommitId, Vec<String>)> {
        join(self.project, &self.flow, &self.id(), code)
    }

    pub fn keep(&self, tree: &TreeId, parents: &[CommitId], message: &str) -> Result<CommitId> {
        keep(self.project, &self.flow, tree, parents, message)
    }

    /// Puts the result in the run's lane as uncommitted work, around whatever the operator has done
    /// there.
    fn deliver(&self, result: &CommitId) -> Result<Ending> {
        let project = self.project;
        let run = &self.flow.run;
        let (lane, present, _lock) =
            provenance::take_over(project, self.flow.lane, Occasion::Asked)?;
        let last = run
            .delivered
            .as_ref()
            .map_or(&run.base, |last| &last.merged);
        let tree = match project.repo.merge(
            Some(&checkout_of(&lane)?),
            last,
            &present.tree,
            &project.repo.tree_of(result)?,
        )? {
            Merged::Clean(tree) => tree,
            Merged::Conflicted(paths) => {
                return Err(Error::refused(format!(
                    "the edits in {} conflict with the result in {}",
                    lane.name(),
                    text::list(&paths)
                ))
                .hint("rewind that lane, and resume"));
            }
        };
        sync::put_in_place(project, &lane, &present, &present.head, [&tree, &tree])?;
        let config = Config::load(project, Some(&lane.opening.base))?;
        let settings = config.trusted()?;
        let mut own = self.protecting(&project.repo.tree_of(result)?)?;
        for mut check in run.result_checks() {
            let others = || own.checks.iter().chain(&settings.plan.checks);
            if !others().any(|other| other.covers(&check)) {
                while others().any(|other| other.name == check.name) {
                    check.name += " (run)";
                }
                own.checks.push(check);
            }
        }
        replan::replan(project, &lane, replan::plans(None, &own, settings)?)?;
        Ok(Ending::Made {
            commit: result.clone(),
            verified: true,
        })
    }
}

/// One commit of all the code that `node` starts from, with markers in the paths that conflict.
pub fn join(
    project: &Project,
    flow: &Flow,
    node: &str,
    code: &[CommitId],
) -> Result<(CommitId, Vec<String>)> {
    let repo = &project.repo;
    let mut joined = code.first().unwrap_or(&flow.run.base).clone();
    let mut conflicts = BTreeSet::new();
    for commit in code {
        if repo.contains(commit, &joined) {
            joined = commit.clone();
        } else if !repo.contains(&joined, commit) {
            let merged = repo.join(project.checkout().as_ref(), &joined, commit)?;
            conflicts.extend(merged.paths);
            let message = format!("The inputs of {node}");
            joined = keep(
                project,
                flow,
                &merged.tree,
                &[joined, commit.clone()],
                &message,
            )?;
        }
    }
    Ok((joined, conflicts.into_iter().collect()))
}

fn keep(
    project: &Project,
    flow: &Flow,
    tree: &TreeId,
    parents: &[CommitId],
    message: &str,
) -> Result<CommitId> {
    let commit = project.repo.synthetic_commit(tree, parents, message)?;
    let name = format!("lanes/{}/products/{commit}", flow.lane);
    project.repo.keep(&name, &commit.0)?;
    Ok(commit)
}
