//! Runs the cockpit's verbs away from its thread, and posts what came of each.

mod integrate;
mod rituals;

use std::thread::JoinHandle;

use tokio::sync::watch;

use super::dialog::Confirm;
use super::form::Choices;
use super::message::{EventSender, Message, Verb};
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::{LaneId, MessageId};
use crate::model::base::text;
use crate::model::base::tiling::Tiling;
use crate::model::evidence::receipt::Asker;
use crate::model::lane::history::Occasion;
use crate::model::status::view::LaneView;
use crate::ops::agents::{resume, rules, send};
use crate::ops::checks::{check, replan};
use crate::ops::landing::{land, pull, sync};
use crate::ops::lanes::new_lane::{self, NewLane, Upon};
use crate::ops::lanes::{attach, close, gc, leases, panes, rename, restore, tasks};
use crate::ops::project::configure::{self, Config};
use crate::ops::project::job::{self, Job, Selection};
use crate::ops::review::{self, provenance};
use crate::ops::setup::init;
use crate::ops::workflows::flow::control;
use crate::ops::workflows::ritual;
use crate::ops::{Progress, Project, ProjectLocation, Reporter, status};
use crate::present::tone::{Phrase, Tone};
use crate::present::wording;
use crate::process::interrupt::Interrupt;
use crate::tmux::Size;

pub struct Effects {
    location: ProjectLocation,
    sender: EventSender,
    actions: Vec<Action>,
}

/// A verb that is running on a thread of its own.
pub struct Action {
    thread: JoinHandle<()>,
    interrupt: Interrupt,
    /// The step that it has reached, such as a hook.
    step: watch::Sender<Option<String>>,
}

impl Action {
    pub fn is_finished(&self) -> bool {
        self.thread.is_finished()
    }

    pub fn interrupt(&self) {
        self.interrupt.raise();
    }

    /// Gives each step only once.
    pub fn take_step(&self) -> Option<String> {
        self.step.send_replace(None)
    }
}

struct Worker {
    project: Project,
    sender: EventSender,
    size: Size,
    runtime: tokio::runtime::Handle,
    interrupt: Interrupt,
    step: watch::Sender<Option<String>>,
}

impl Effects {
    pub fn new(location: ProjectLocation, sender: EventSender) -> Self {
        Self {
            location,
            sender,
            actions: Vec::new(),
        }
    }

    pub fn run(&mut self, verb: Verb, size: Size) {
        let (location, sender, runtime) = (
            self.location.clone(),
            self.sender.clone(),
            tokio::runtime::Handle::current(),
        );
        let interrupt = Interrupt::default();
        let step = watch::Sender::new(None);
        let worker_interrupt = interrupt.clone();
        let worker_step = step.clone();
        let thread = std::thread::spawn(move || {
            let opens_a_lane = matches!(
                if let Verb::Trust(_, then) = &verb {
                    then
                } else {
                    &verb
                },
                Verb::New(_) | Verb::SaveTask(_)
            );
            let done = location.open().and_then(|project| {
                Worker {
                    project,
                    sender: sender.clone(),
                    size,
                    runtime,
                    interrupt: worker_interrupt,
                    step: worker_step,
                }
                .run(verb)
            });
            let failed = |error| {
                if opens_a_lane {
                    Message::Opened(Err(error))
                } else {
                    Message::Done(Err(error))
                }
            };
            let _ = sender.send(done.unwrap_or_else(failed));
        });
        self.actions.retain(|action| !action.is_finished());
        self.actions.push(Action {
            thread,
            interrupt,
            step,
        });
    }

    /// What quitting has to wait for. Checks and landings are jobs, which outlive the cockpit.
    pub fn into_actions(self) -> Vec<Action> {
        self.actions
    }
}

fn status_line(tone: Tone, words: impl AsRef<str>) -> Message {
    Message::Done(Ok(tone.say(words)))
}

impl Worker {
    fn reporter(&self) -> Reporter<'_> {
        Reporter {
            interrupt: self.interrupt.clone(),
            hear: Box::new(|progress| {
                if let Progress::Step(words) = progress {
                    self.step.send_replace(Some(words.to_owned()));
                }
            }),
        }
    }

    fn run(&self, verb: Verb) -> Result<Message> {
        let project = &self.project;
        let config = match &verb {
            Verb::New(request) => Some(Config::load(project, request.base.as_deref())?),
            Verb::Goal(_) | Verb::ProposeAllPlans | Verb::Ritual(..) | Verb::AddTerminal(_) => {
                Some(Config::load(project, None)?)
            }
            Verb::ProposePlan(lane) => Some(Config::load(
                project,
                Some(&project.lane(*lane)?.opening.base),
            )?),
            Verb::ProposeLanding(lanes, _) => lanes
                .first()
                .map(|lane| Config::load(project, Some(&project.lane(*lane)?.opening.base)))
                .transpose()?,
            _ => None,
        };
        if let Some(untrusted) = config.and_then(|config| config.untrusted) {
            let body = untrusted.describe();
            return Ok(Message::Ask(Confirm::new(
                "Trust this project".into(),
                body,
                "trust",
                Verb::Trust(untrusted, Box::new(verb)),
            )));
        }
        let name = |lane: LaneId| project.lane(lane).map(|lane| lane.name().to_owned());
        Ok(match verb {
            Verb::Trust(untrusted, then) => {
                configure::trust(project, &untrusted)?;
                self.run(*then)?
            }
            Verb::LoadChoices => Message::Choices(self.choices()?),
            Verb::New(request) => {
                let lanes = new_lane::open(project, &request, &mut self.reporter())?;
                Message::Opened(
                    lanes
                        .first()
                        .map(|lane| lane.id)
                        .ok_or_else(|| Error::refused("no agent was chosen")),
                )
            }
            Verb::Attach(lane) => {
                Message::Attach(Box::new(attach::command(project, lane, self.size)?))
            }
            Verb::MarkSeen(lane) => attach::mark_seen(project, lane).map(|()| Message::Tick)?,
            Verb::Check(lane) => self.check(lane)?,
            Verb::Send { lane, text, steer } => match send::send(project, lane, &text, steer) {
                Ok(id) => self.fate(lane, id)?,
                Err(error) => Message::Unsent { lane, text, error },
            },
            Verb::SendFailure(lane) => self.fate(
                lane,
                send::send(project, lane, &review::failure(project, lane)?, false)?,
            )?,
            Verb::SendComments(lane) => self.fate(lane, review::send_comments(project, lane)?)?,
            Verb::Control(lane) => self.job(&Job::Control { lane }, |outcome| {
                outcome.map(|_| Tone::Plain.say("The base has been checked."))
            })?,
            Verb::CancelChecks(lane) => status_line(
                Tone::Plain,
                if check::cancel(project, lane)? {
                    "Cancelled."
                } else {
                    "No check is running."
                },
            ),
            Verb::Tick {
                lane,
                number,
                tree,
                ticked,
            } => review::tick(project, &project.lane(lane)?, number, &tree, ticked)
                .map(|()| Message::Tick)?,
            Verb::ReadLog(lane, run) => {
                let log = review::log(project, lane, run, 2 << 20)
                    .unwrap_or_else(|error| error.cause.into_bytes());
                Message::Log(
                    run,
                    String::from_utf8_lossy(&log)
                        .lines()
                        .map(|line| text::line(&text::cut(line, 2_000)))
                        .collect(),
                )
            }
            Verb::Comment(lane, comment) => {
                review::comment(project, lane, comment).map(|()| Message::Tick)?
            }
            Verb::MarkViewed {
                lane,
                path,
                version,
            } => review::mark_viewed(project, lane, path, version).map(|()| Message::Tick)?,
            Verb::Edit(path) => Message::Attach(Box::new(attach::editor(project, &path)?)),
            Verb::CopyBrief(lane) => Message::Brief(project.journal.brief(lane)?.text),
            Verb::ReadHistory(lane) => {
                Message::History(lane, provenance::history(project, &project.lane(lane)?)?)
            }
            Verb::ShowTurn(lane, number) => {
                let at = |number| provenance::tree_at(project, &project.lane(lane)?, number);
                Message::Turn(
                    lane,
                    number,
                    project
                        .repo
                        .changes(&at(number.saturating_sub(1))?, &at(number)?, None)?,
                )
            }
            Verb::Checkpoint(lane) => provenance::checkpoint(project, lane, Occasion::Asked)
                .map(|_| status_line(Tone::Plain, "Kept a checkpoint."))?,
            Verb::Rewind(lane, number) => provenance::rewind(project, lane, number)
                .map(|()| status_line(Tone::Plain, format!("Rewound to checkpoint {number}.")))?,
            Verb::Tasks(moved) => {
                moved
                    .map(|(id, status)| tasks::save(project, Some(id), |task| task.status = status))
                    .transpose()?;
                Message::Tasks(tasks::list(project)?)
            }
            Verb::SaveTask(request) => {
                new_lane::save_as_task(project, &request)?;
                Message::Tasks(tasks::list(project)?)
            }
            Verb::Withdraw(lane) => send::withdraw(project, lane).map(|_| Message::Tick)?,
            Verb::Stop(lane) => send::stop(project, lane).map(|_| status_line(Tone::Plain, ""))?,
            Verb::Rules(withdrawn) => {
                withdrawn
                    .map(|rule| rules::withdraw(project, rule))
                    .transpose()?;
                Message::Rules(rules::list(project)?)
            }
            Verb::ResumeAll => {
                let results = resume::resume_all(project, self.size)?;
                let failures = results.iter().filter_map(|(lane, resumed)| {
                    Some(format!("{}: {}", lane.name(), resumed.as_ref().err()?))
                });
                match failures.collect::<Vec<_>>().as_slice() {
                    [] => status_line(
                        Tone::Plain,
                        format!("Resumed {}.", text::count(results.len(), "lane")),
                    ),
                    failures => {
                        let resumed = text::count(results.len() - failures.len(), "lane");
                        return Err(
                            Error::refused(failures.join("\n")).hint(format!("{resumed} resumed"))
                        );
                    }
                }
            }
            Verb::ProposePlan(lane) => self.propose_plan(lane)?,
            Verb::ProposeAllPlans => match replan::propose_all(project)? {
                none if none.is_empty() => {
                    Message::Finished(Tone::Plain.say("Every lane has the project's checks."))
                }
                revisions => Message::Ask(Confirm::new(
                    format!(
                        "Update the checks of {}",
                        text::count(revisions.len(), "lane")
                    ),
                    replan::describe_all(&revisions),
                    "update",
                    Verb::ReplanAll(revisions),
                )),
            },
            Verb::ReplanAll(revisions) => {
                replan::replan_all(project, &revisions)?;
                status_line(
                    Tone::Plain,
                    format!("Updated {}.", text::count(revisions.len(), "lane")),
                )
            }
            Verb::Replan(lane, plans, detected) => {
                detected
                    .map(|detected| init::write_without_trial(project, &detected, false))
                    .transpose()?;
                replan::replan(project, &project.lane(lane)?, *plans)?;
                self.check(lane)?
            }
            Verb::ProposeLanding(lanes, options) => {
                for lane in &lanes {
                    if land::needs_checks(project, &project.lane(*lane)?, &options)?.is_some() {
                        return self.propose_plan(*lane);
                    }
                }
                Message::Proposed(land::propose_all(project, &lanes, &options)?)
            }
            Verb::DraftMessage(order) => Message::Drafted(
                order.lane,
                land::draft_message(project, &order, &mut self.reporter()),
            ),
            Verb::Land(orders) => self.land(orders)?,
            Verb::ProposeUndo => {
                let undoing = land::propose_undo(project, None, None)?;
                Message::Ask(Confirm::new(
                    "Undo the last landing".into(),
                    undoing.describe(),
                    "undo",
                    Verb::Undo(Box::new(undoing)),
                ))
            }
            Verb::Undo(undoing) => {
                let done = Tone::Plain.say(format!("Took back {}.", text::list(&undoing.names)));
                self.job(&Job::Undo(undoing), |outcome| outcome.map(|_| done))?
            }
            Verb::Sync(lane, way) => self.sync(lane, way)?,
            Verb::AbortSync(lane) => {
                sync::abort(project, lane).map(|()| status_line(Tone::Plain, "Backed out."))?
            }
            Verb::SendFeedback(lane) => self.fate(
                lane,
                pull::send_feedback(project, lane, &mut self.reporter())?,
            )?,
            Verb::RefreshPull(lane) => {
                let seen = pull::refresh(project, lane, &mut self.reporter())?.pull;
                let _ = self.sender.send(Message::Forge(lane, None));
                Message::Done(Ok(seen.map(|pull| pull.phrase()).unwrap_or_default()))
            }
            Verb::Rename(lane, name) => {
                rename::rename(project, lane, &name).map(|_| Message::Tick)?
            }
            Verb::ReadEfforts(lanes) => Message::Efforts(
                lanes
                    .into_iter()
                    .map(|lane| Ok((lane, project.journal.timeline(lane)?.effort())))
                    .collect::<Result<_>>()?,
            ),
            Verb::DiffLanes(a, b) => self.diff_lanes(a, b)?,
            Verb::EndLease(lane) => status_line(
                Tone::Plain,
                if leases::end(project, lane)? {
                    "The lease is ended."
                } else {
                    "It holds no lease."
                },
            ),
            Verb::Goal(text) => self
                .job_then(&Job::Goal { text: text.clone() }, |outcome| match outcome {
                    Ok(_) => status_line(
                        Tone::Good,
                        "The workflow waits for your approval: select its run, and resume it in \
                         the graph.",
                    ),
                    Err(error) => Message::Unplanned(text, error),
                })
                .map(|_| {
                    Message::Finished(
                        Tone::Active
                            .say("An agent is planning. The run will ask for your approval."),
                    )
                })?,
            Verb::ResumeRun(run, how) => control::resume(project, run, &how)
                .and_then(|_| control::drive_apart(project, run))
                .map(|()| Message::Tick)?,
            Verb::PauseRun(run) => control::pause(project, run)
                .map(|_| status_line(Tone::Plain, "Paused. What is at work goes on to its end."))?,
            Verb::CancelRun(run) => control::cancel(project, run).map(|_| Message::Tick)?,
            Verb::Answer {
                run,
                node,
                ticket,
                answer,
            } => control::answer(project, run, &node, Some(ticket), &answer)
                .map(|_| Message::Tick)?,
            Verb::LoadRituals => {
                let (offers, faults) = ritual::offers(project)?;
                faults
                    .into_iter()
                    .for_each(|fault| drop(self.sender.send(Message::Fault(fault))));
                Message::Rituals(offers)
            }
            Verb::Ritual(found, given) => self.ritual(found, given)?,
            Verb::UndoRitual(launched) => launched
                .undo(&mut self.reporter())
                .map(|()| status_line(Tone::Plain, "Closed them."))?,
            Verb::AddTerminal(lane) => {
                let request = NewLane {
                    agents: vec!["shell".into()],
                    upon: Upon::Pane(lane, Tiling::Main),
                    size: self.size,
                    ..NewLane::default()
                };
                new_lane::open(project, &request, &mut self.reporter())?
                    .first()
                    .map_or(Message::Tick, |pane| Message::Select(pane.id))
            }
            Verb::Arrange(lane, showing) => {
                panes::arrange(project, lane, showing).map(|()| Message::Tick)?
            }
            Verb::ProposeCollection => self.propose_collection()?,
            Verb::Collect(spent) => {
                spent
                    .iter()
                    .try_for_each(|holding| gc::remove(project, holding, &mut self.reporter()))?;
                status_line(
                    Tone::Plain,
                    format!("Deleted {}.", text::count(spent.len(), "lane")),
                )
            }
            Verb::Close(lane) => {
                match close::close(project, lane, true, &mut self.reporter())?.warning() {
                    Some(warning) => status_line(
                        Tone::Doubt,
                        format!("Closed {}, but {warning}", name(lane)?),
                    ),
                    None => status_line(
                        Tone::Plain,
                        format!(
                            "Closed {}. It can be restored from among the closed lanes.",
                            name(lane)?
                        ),
                    ),
                }
            }
            Verb::Restore(lane) => match restore::restore(project, lane, self.size)?.as_slice() {
                [] => status_line(Tone::Plain, format!("Restored {}.", name(lane)?)),
                notes => status_line(
                    Tone::Doubt,
                    format!("Restored {}, but {}", name(lane)?, notes.join("; ")),
                ),
            },
            Verb::Resume(lane, start) => resume::resume(project, lane, start, self.size)
                .map(|()| status_line(Tone::Plain, ""))?,
        })
    }

    fn fate(&self, lane: LaneId, id: MessageId) -> Result<Message> {
        let view = LaneView::new(status::state_of(&self.project, lane)?, None);
        let fate = view
            .lane()
            .outbox
            .get(id)
            .map(|message| wording::fate(message, &view));
        Ok(Message::Done(Ok(fate.map_or_else(
            Phrase::default,
            |fate| {
                fate.tone
                    .say(format!("Message to {}: {}", view.lane().name(), fate.text))
            },
        ))))
    }

    fn choices(&self) -> Result<Choices> {
        let project = &self.project;
        let config = Config::load(project, None)?;
        let mut agents = config.agents(project.local(), &project.top())?;
        agents.retain(|agent| agent.installed);
        let settings = config.preferences();
        let checks = settings
            .plan
            .checks
            .iter()
            .map(|check| check.name.clone())
            .collect();
        let role = |name: &str| Ok((name.to_owned(), config.role(Some(name))?));
        Ok(Choices {
            agents,
            roles: config
                .role_names()
                .into_iter()
                .map(role)
                .collect::<Result<_>>()?,
            checks,
        })
    }

    fn check(&self, lane: LaneId) -> Result<Message> {
        // The ledger shows the result, so only a failure to run is news.
        let job = Job::Check {
            lane,
            selection: Selection::Planned(Vec::new()),
            asker: Asker::Operator,
        };
        self.job(&job, |outcome| outcome.map(|_| Phrase::default()))
    }

    /// Offers the project's checks to the lane. A project that has none is offered its usual test
    /// command.
    fn propose_plan(&self, id: LaneId) -> Result<Message> {
        let (project, lane) = (&self.project, self.project.lane(id)?);
        let mut plans = replan::propose(project, &lane, None)?;
        let detected = plans
            .whole
            .checks
            .is_empty()
            .then(|| configure::detect(project));
        if let Some(detected) = &detected {
            plans.whole = plans.whole.joined(&detected.settings().plan)?;
        }
        let config = project.layout.config();
        if plans.whole.checks.is_empty() {
            return Err(Error::refused(
                "this project has no checks, and no test command that Sluice knows",
            )
            .hint(configure::how_to_add_checks(project)));
        }
        if plans == lane.opening.plans {
            return Err(Error::refused(format!(
                "{} has the project's checks already",
                lane.name()
            )));
        }
        let mut body = replan::describe(&lane, &plans);
        if let Some(detected) = &detected {
            body.extend(Tone::Plain.lines(
                0,
                &format!("For later lanes too, this goes in {}:", config.display()),
            ));
            body.extend(
                detected
                    .settings()
                    .commands()
                    .iter()
                    .flat_map(|command| Tone::Strong.lines(2, command)),
            );
        }
        Ok(Message::Ask(Confirm::new(
            format!("Check {}", lane.name()),
            body,
            "use them",
            Verb::Replan(id, Box::new(plans), detected),
        )))
    }

    /// Starts a job now, and posts its news when it ends, if the cockpit is still open then.
    fn job(
        &self,
        job: &Job,
        tell: impl FnOnce(Result<Outcome>) -> Result<Phrase> + Send + 'static,
    ) -> Result<Message> {
        self.job_then(job, |outcome| Message::Done(tell(outcome)))
    }

    fn job_then(
        &self,
        job: &Job,
        tell: impl FnOnce(Result<Outcome>) -> Message + Send + 'static,
    ) -> Result<Message> {
        let _within = self.runtime.enter();
        let (child, sender) = (job.spawn(&self.project.location)?, self.sender.clone());
        self.runtime
            .spawn(async move { sender.send(tell(job::answer(child).await)).is_ok() });
        Ok(Message::Tick)
    }
}
