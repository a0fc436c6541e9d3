//! The nodes that take an agent's turn: tasks, and conflicts that were handed over.

use std::collections::BTreeSet;

use super::parts;
use super::turn::{self, TurnEnd};
use super::worker::Worker;
use crate::model::agent::brief;
use crate::model::agent::pane::{Pane, State};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{CommitId, LaneId, Timestamp};
use crate::model::base::name::LaneName;
use crate::model::base::{change, text};
use crate::model::evidence::ledger::{CheckReading, Ledger, NoticeKind, Reading};
use crate::model::evidence::plan::Plan;
use crate::model::evidence::receipt::{Asker, Exit};
use crate::model::evidence::test_files;
use crate::model::lane::history::Occasion;
use crate::model::status::view::LaneState;
use crate::model::workflow::TaskNode;
use crate::model::workflow::event::{Blocker, Ending, RunEvent};
use crate::model::workflow::run::NodeState;
use crate::model::workflow::summary::Part;
use crate::ops::agents::send;
use crate::ops::landing::sync;
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::project::job::{Job, Selection};
use crate::ops::project::{checkout_of, secrets};
use crate::ops::review::provenance;
use crate::ops::status::{self, Content};
use crate::present::ledger;
use crate::process;
use crate::store::Writer;

impl Worker<'_> {
    pub fn task(&mut self, task: &TaskNode, input: &CommitId) -> Result<Ending> {
        let ended = self.turn(task, input)?;
        if let Some(blocker) = self.declared()? {
            return Ok(Ending::Blocked(blocker));
        }
        let (lane, pane) = match ended {
            Ok(ended) => ended,
            Err(ending) => return Ok(ending),
        };
        if let Some(exit) = pane.exit.filter(|exit| *exit != Exit::Code(0)) {
            return Ok(Ending::Unmet {
                why: format!("Your program failed ({exit})."),
            });
        }
        let (content, ledger) = self.verify(lane, task)?;
        let project = self.project;
        let snapshot = &content.snapshot;
        let changed = change::paths(&project.repo.changes(
            &project.repo.tree_of(input)?,
            &snapshot.tree,
            None,
        )?);
        let allowed = task.paths.matching(&changed);
        let strays: Vec<_> = changed
            .iter()
            .filter(|path| !task.paths.is_empty() && !allowed.contains(path))
            .collect();
        let readings: Vec<_> = task
            .verify
            .iter()
            .filter_map(|name| ledger.check(name))
            .collect();
        let failing: Vec<_> = readings
            .iter()
            .copied()
            .filter(|check| check.reading < Reading::Passed)
            .collect();
        let weakened_tests = if task.keep_tests {
            self.weakened_tests(&content, input, &changed)?
        } else {
            None
        };
        let why = if let Some(gap) = snapshot.gaps.first() {
            format!("Your work cannot be taken: {gap}.")
        } else if !strays.is_empty() {
            format!(
                "You changed {}, and may change only {}. Put the rest back.",
                text::list(&strays),
                task.paths.0.join(", ")
            )
        } else if let Some(how) = weakened_tests {
            format!(
                "Every test must stay as it is and run, but {how}. Put that back, and fix the \
                 cause."
            )
        } else if !failing.is_empty() {
            let names: Vec<_> = failing.iter().map(|check| &check.name).collect();
            ledger::for_agent(
                &format!(
                    "Your work did not pass {}. Please fix the cause.",
                    text::list(&names)
                ),
                &failing,
                &ledger,
            )
        } else if !ledger.holds.is_empty() {
            ledger::of_holds(&ledger.holds)
        } else {
            let commit = self.keep(
                &snapshot.tree,
                std::slice::from_ref(input),
                &brief::title(&task.prompt, &self.id()),
            )?;
            return Ok(Ending::Made {
                commit,
                verified: readings
                    .iter()
                    .any(|check| check.reading == Reading::Passed),
            });
        };
        Ok(Ending::Unmet {
            why: secrets::of_lane(project, &project.lane(lane)?).mask(&why),
        })
    }

    /// What the agent declared during this start, if anything.
    fn declared(&self) -> Result<Option<Blocker>> {
        let mut now = self.flow.clone();
        now.catch_up(self.project)?;
        let at = now.run.holder(&self.id(), self.slot().ticket);
        Ok(at.and_then(|at| now.run.slots[at].declared.clone()))
    }

    /// Describes how the work weakened the tests, if it did. This is checked here because a test
    /// that another node wrote is not in the base, so no later diff would show the change.
    fn weakened_tests(
        &self,
        content: &Content,
        input: &CommitId,
        changed: &[String],
    ) -> Result<Option<String>> {
        let notices = content.test_notices();
        let notice = notices.iter().find(|notice| {
            matches!(
                notice.kind,
                NoticeKind::TestsDeleted | NoticeKind::TestsSkipped | NoticeKind::AssertionsChanged
            )
        });
        let mut rewritten = self.written_by_others(input)?;
        rewritten.retain(|path| {
            changed.contains(path) && test_files::is_test(path) && !path.ends_with(".md")
        });
        if let Some(notice) = notice {
            return Ok(Some(notice.text.clone()));
        }
        if rewritten.is_empty() {
            return Ok(None);
        }
        Ok(Some(format!(
            "the lane changed {}, which an earlier step wrote; further tests belong in another \
             file",
            text::list(&Vec::from_iter(&rewritten))
        )))
    }

    /// The paths in which `input` differs from the base, but for what a loop's earlier iterations
    /// did.
    fn written_by_others(&self, input: &CommitId) -> Result<BTreeSet<String>> {
        let repo = &self.project.repo;
        let run = &self.flow.run;
        let round = run.graph.loop_of[self.at].map(|each| &run.rounds[each]);
        let spans = match round.and_then(|round| Some((&round.start, round.latest.as_ref()?))) {
            Some((start, latest)) => {
                vec![
                    [run.base.clone(), self.join(start)?.0],
                    [latest.commit.clone(), input.clone()],
                ]
            }
            None => vec![[run.base.clone(), input.clone()]],
        };
        let mut paths = BTreeSet::new();
        for [from, to] in spans {
            paths.extend(change::paths(&repo.changes(
                &repo.tree_of(&from)?,
                &repo.tree_of(&to)?,
                None,
            )?));
        }
        Ok(paths)
    }

    pub fn resolve(&mut self, marked: &CommitId, conflicts: &[String]) -> Result<Ending> {
        let files: String = conflicts.iter().map(|path| format!("- {path}\n")).collect();
        let sides: Vec<_> = self
            .flow
            .run
            .inputs(self.at)
            .iter()
            .map(|commit| commit.short().to_owned())
            .collect();
        let prompt = format!(
            "Resolve a merge conflict.\n\nThe work of several steps was merged, and conflicts \
             in:\n\n{files}\nKeep the intent of every side, and remove the markers. Change \
             nothing else.\nA file with no markers is binary, or was deleted on one side, and \
             holds one side only. The sides are the commits {}.",
            sides.join(", ")
        );
        let lane = match self.turn(
            &TaskNode {
                prompt,
                ..TaskNode::default()
            },
            marked,
        )? {
            Ok((_, pane))
                if pane
                    .exit
                    .as_ref()
                    .is_some_and(|exit| *exit != Exit::Code(0)) =>
            {
                return Ok(Ending::Conflict {
                    paths: conflicts.into(),
                });
            }
            Ok((lane, _)) => self.project.lane(lane)?,
            Err(ending) => return Ok(ending),
        };
        let repo = &self.project.repo;
        let tree = provenance::keep(self.project, &lane)?.tree;
        let (_, markers) = repo.changes_and_lines(
            ["<<<<<<< ", ">>>>>>> "].into_iter(),
            &repo.tree_of(&self.flow.run.base)?,
            &tree,
            None,
        )?;
        let left: BTreeSet<_> = markers
            .into_iter()
            .filter(|line| line.added && conflicts.contains(&line.path))
            .map(|line| line.path)
            .collect();
        if !left.is_empty() {
            return Ok(Ending::Conflict {
                paths: left.into_iter().collect(),
            });
        }
        let edited = change::paths(&repo.changes(&repo.tree_of(marked)?, &tree, None)?);
        let untouched: Vec<_> = conflicts
            .iter()
            .filter(|path| !edited.contains(path))
            .collect();
        let beyond: Vec<_> = edited
            .iter()
            .filter(|path| !conflicts.contains(path))
            .collect();
        for (paths, what) in [
            (untouched, "kept only one side of"),
            (beyond, "also changed"),
        ]
        .iter()
        .filter(|(paths, _)| !paths.is_empty())
        {
            self.reporter().warn(
                self.project,
                self.flow.lane,
                &format!(
                    "the agent that merged the inputs of {} {what} {}",
                    self.id(),
                    text::list(paths)
                ),
            );
        }
        Ok(Ending::Joined {
            commit: self.keep(&tree, std::slice::from_ref(marked), "Resolve the conflicts")?,
        })
    }

    /// The lane and its pane at the end of the turn, or how the node ends instead.
    fn turn(
        &mut self,
        task: &TaskNode,
        input: &CommitId,
    ) -> Result<Result<(LaneId, Pane), Ending>> {
        let project = self.project;
        let node = self.id();
        let ticket = self.slot().ticket;
        let (lane, told) = match self.slot().told {
            Some(told) => told,
            None => self.tell(task, input)?,
        };
        // A new lane's agent got its brief before that was recorded, so its turn may have ended
        // before the recorded time.
        let is_first = project
            .lane(lane)?
            .opening
            .part
            .is_some_and(|part| part.ticket == ticket);
        let mut shown = self.slot().state == NodeState::Waiting;
        let waits = |waiting| {
            if shown == waiting {
                return Ok(());
            }
            shown = waiting;
            project.journal.write(|writer| {
                self.record_in(
                    writer,
                    RunEvent::Waiting {
                        node: node.clone(),
                        ticket,
                        waiting,
                    },
                )
            })
        };
        Ok(
            match turn::end_of(
                project,
                lane,
                if is_first { Timestamp(0) } else { told },
                &self.stop,
                waits,
            )? {
                TurnEnd::Done(pane) => {
                    self.tokens = turn::tokens_of(&pane);
                    Ok((lane, *pane))
                }
                TurnEnd::Lost if self.picked_up => Err(Ending::Interrupted),
                TurnEnd::Lost => Err(Ending::Stuck {
                    why: "its agent is gone".into(),
                }),
                TurnEnd::Failed(why) => Err(Ending::Stuck { why }),
            },
        )
    }

    fn tell(&self, task: &TaskNode, input: &CommitId) -> Result<(LaneId, Timestamp)> {
        let project = self.project;
        let run = &self.flow.run;
        let slot = self.slot();
        let told = |lane| {
            move |writer: &Writer| {
                self.record_in(
                    writer,
                    RunEvent::Told {
                        node: self.id(),
                        ticket: slot.ticket,
                        lane,
                    },
                )
            }
        };
        let Some(lane) = slot.lane.filter(|lane| {
            !slot.resolving
                && project
                    .lane(*lane)
                    .is_ok_and(|lane| checkout_of(&lane).is_ok())
        }) else {
            let lane = self.open(task, input)?;
            return project
                .journal
                .write(told(lane))
                .map(|()| (lane, Timestamp(0)));
        };
        turn::watch(project, lane, &self.stop, |lane_state| {
            let at_rest = lane_state.pane.as_ref().is_none_or(|pane| {
                pane.exit.is_some() || matches!(pane.status.state, State::Settled | State::Error)
            });
            Ok(at_rest.then_some(()))
        })?;
        if !slot.has_begun {
            send::withdraw(project, lane)?;
            let (record, present, _lock) = provenance::take_over(project, lane, Occasion::Message)?;
            let tree = project.repo.tree_of(input)?;
            if tree != present.tree {
                sync::put_in_place(project, &record, &present, input, [&tree, &tree])?;
            }
        }
        let now = process::now();
        turn::tell(
            project,
            lane,
            &run.follow_up(self.at, task),
            &run.briefing(self.at, task),
            told(lane),
        )
        .map(|()| (lane, now))
    }

    fn open(&self, task: &TaskNode, input: &CommitId) -> Result<LaneId> {
        let project = self.project;
        let run = &self.flow.run;
        let ticket = self.slot().ticket;
        if let Some(lane) = parts::recover(project, self.flow.id, ticket, &mut self.reporter())? {
            return Ok(lane);
        }
        let own = project.lane(self.flow.lane)?;
        let name = format!(
            "{}.{}",
            own.name(),
            if self.slot().resolving {
                "merge".into()
            } else {
                self.id()
            }
        );
        let request = NewLane {
            prompt: if self.slot().resolving {
                task.prompt.clone()
            } else {
                run.briefing(self.at, task)
            },
            stem: LaneName::parse(&name).ok(),
            agents: Vec::from_iter(task.agent.clone()),
            role: task.role.clone(),
            model: task.model.clone(),
            upon: Upon::Commit(input.clone(), own.id),
            extra_plan: Plan {
                checks: run.graph.workflow.verifying(task).cloned().collect(),
                criteria: task.criteria.clone(),
                ..Plan::default()
            },
            task: Some(own.opening.task),
            part: Some(Part {
                run: self.flow.id,
                node: self.id(),
                ticket,
            }),
            size: turn::SIZE,
            ..NewLane::default()
        };
        new_lane::open(project, &request, &mut self.reporter())?
            .pop()
            .map(|lane| lane.id)
            .ok_or_else(|| Error::refused("no lane was opened"))
    }

    /// The lane's content, and its ledger once each of the task's checks has a reading on that.
    fn verify(&self, lane: LaneId, task: &TaskNode) -> Result<(Content, Ledger)> {
        let project = self.project;
        for _ in 0..3 {
            let is_quiet = |lane_state: &LaneState| {
                !lane_state.busy && lane_state.pane.as_ref().is_none_or(|pane| !pane.checking)
            };
            let record = turn::watch(project, lane, &self.stop, |lane_state| {
                Ok(is_quiet(lane_state).then(|| lane_state.lane.clone()))
            })?;
            let content = Content::of(project, &record, provenance::keep(project, &record)?, None)?;
            let ledger = status::ledger(project, &record, Ok(&content));
            record.plan().select(&task.verify)?;
            let is_due = |check: &CheckReading| {
                let was_cut_short = check
                    .receipt
                    .iter()
                    .flat_map(|run| &run.end)
                    .any(|end| end.exit == Exit::Interrupted);
                was_cut_short
                    || matches!(
                        check.reading,
                        Reading::NotRun | Reading::Stale | Reading::Unavailable
                    )
            };
            let due: Vec<_> = task
                .verify
                .iter()
                .filter(|name| ledger.check(name).is_some_and(is_due))
                .cloned()
                .collect();
            if due.is_empty() && !ledger.awaits_base_tests {
                return Ok((content, ledger));
            }
            let selection = if due.is_empty() {
                Selection::Due
            } else {
                Selection::Planned(due)
            };
            // In a process of its own, since cancelling a lane's checks signals whoever runs them.
            let mut job = Job::Check {
                lane,
                selection,
                asker: Asker::Workflow,
            }
            .start(&project.location)?;
            turn::watch(project, lane, &self.stop, |_| {
                job.try_wait().context("cannot wait for the checks")
            })?;
        }
        Err(Error::inconclusive(
            "its checks gave no result after three tries; its files may still be changing",
        ))
    }
}
