//! One trial: the agent's turn in a fresh lane, its submission, and the verdict on that.

use std::time::Instant;

use super::approval::{self, Prompt};
use super::{Prepared, judge};
use crate::model::agent::message::Fate;
use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::{MessageId, Timestamp, TreeId};
use crate::model::base::name::LaneName;
use crate::model::base::sandbox::Sandbox;
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::When;
use crate::model::evidence::receipt::{Asker, Exit};
use crate::model::lane::Lane;
use crate::model::workflow::experiment::{Condition, Design, Enrolment, Grade, Graded, Trial};
use crate::ops::agents::{launch, send};
use crate::ops::checks::check;
use crate::ops::lanes::close;
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::project::job::Selection;
use crate::ops::review::provenance;
use crate::ops::status;
use crate::ops::workflows::flow::turn;
use crate::ops::{Project, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;
use crate::process::{self, marked};

/// How the agent's part ended.
enum Ending {
    Finished,
    Crashed(Exit),
    TimedOut,
    Fault(String),
}

/// Fails only if it was interrupted. Whatever else goes wrong is a fault of that trial.
pub fn run(
    project: &Project,
    prepared: &Prepared,
    design: &Design,
    trial: Trial,
    interrupt: &Interrupt,
) -> Result<Graded> {
    let reporter = &mut Reporter {
        interrupt: interrupt.clone(),
        ..Reporter::none()
    };
    let lane = open(project, prepared, design, trial, reporter);
    let graded = lane
        .as_ref()
        .map_err(Error::clone)
        .and_then(|lane| grade(project, prepared, lane, trial, reporter));
    if let Ok(lane) = &lane {
        close::close(project, lane.id, true, &mut Reporter::none()).or_log("close a trial's lane");
    }
    interrupt.check()?;
    Ok(Graded {
        lane: lane.ok().map(|lane| lane.name().into()),
        ..graded.unwrap_or_else(|error| Graded::fault(error.cause))
    })
}

fn open(
    project: &Project,
    prepared: &Prepared,
    design: &Design,
    trial: Trial,
    reporter: &mut Reporter,
) -> Result<Lane> {
    let spec = &prepared.spec;
    let hidden = prepared.secrets()?;
    let task = &spec.tasks[trial.task];
    let condition = &spec.conditions[trial.condition];
    let number = design
        .schedule
        .iter()
        .position(|other| *other == trial)
        .unwrap_or_default()
        + 1;
    let request = NewLane {
        prompt: condition
            .instructions
            .iter()
            .fold(task.prompt.clone(), |prompt, more| {
                format!("{prompt}\n\n{more}")
            }),
        stem: Some(LaneName::parse(&prepared.name)?.with_suffix(number)?),
        agents: Vec::from_iter(condition.agent.clone()),
        model: condition.model.clone(),
        base: Some(design.base.0.clone()),
        extra_plan: task.plan.clone(),
        task: design.tasks.get(trial.task).copied(),
        // Any agent that is not sandboxed could read every judge's files.
        sandbox: spec.sandbox.or(hidden.first().map(|_| Sandbox::Online)),
        trial: Some(Box::new(Enrolment {
            experiment: prepared.name.clone(),
            hidden,
            cases: None,
        })),
        size: turn::SIZE,
        ..NewLane::default()
    };
    if condition.approve_each {
        let first = Prompt {
            trial: &format!("{}-{number}", prepared.name),
            number: 1,
            text: &request.prompt,
        };
        approval::require(project, &first, spec.timeout, &reporter.interrupt)?;
    }
    new_lane::open(project, &request, reporter)?
        .pop()
        .ok_or_else(|| Error::refused("no lane was opened"))
}

/// Takes the agent through the condition's prompts. None is sent twice, and none after a bad end.
fn converse(
    project: &Project,
    prepared: &Prepared,
    lane: &Lane,
    condition: &Condition,
    interrupt: &Interrupt,
) -> Result<Ending> {
    let mut ending = await_end(project, prepared, lane, None, interrupt)?;
    for (number, text) in (2..).zip(&condition.prompts) {
        if !matches!(ending, Ending::Finished) {
            break;
        }
        if condition.approve_each {
            let trial = lane.name();
            let prompt = Prompt {
                trial,
                number,
                text,
            };
            approval::require(project, &prompt, prepared.spec.timeout, interrupt)?;
        }
        let asked = process::now();
        let sent = send::send(project, lane.id, text, false)
            .map_err(|error| error.during(format_args!("prompt {number} was not sent")))?;
        ending = await_end(project, prepared, lane, Some((sent, asked)), interrupt)?;
    }
    Ok(ending)
}

/// `sent` is the message that begins the turn, and its time, unless the brief does.
fn await_end(
    project: &Project,
    prepared: &Prepared,
    lane: &Lane,
    sent: Option<(MessageId, Timestamp)>,
    interrupt: &Interrupt,
) -> Result<Ending> {
    let started = Instant::now();
    turn::watch(project, lane.id, interrupt, |lane_state| {
        let status = lane_state.status();
        let exit = lane_state.pane.as_ref().and_then(|pane| pane.exit.clone());
        let fault = |what: &str| {
            Some(Ending::Fault(match &status.detail {
                Some(detail) => format!("{what}: {detail}"),
                None => what.into(),
            }))
        };
        let message = sent.and_then(|(id, _)| lane_state.lane.outbox.get(id));
        let is_lost = message.is_some_and(|message| message.fate != Fate::Accepted)
            && !lane_state.has_pending_message();
        let is_this_turn = sent.is_none_or(|(_, asked)| status.since >= asked);
        Ok(match (status.state, exit) {
            (State::Error, _) => fault("the agent reported an error"),
            (State::Stopped, _) | (State::Unknown, Some(_)) | (_, Some(Exit::NotStarted(_))) => {
                fault("the agent was lost")
            }
            (_, Some(exit)) if exit != Exit::Code(0) => Some(Ending::Crashed(exit)),
            _ if is_lost => fault("the agent did not take a prompt"),
            (State::Settled | State::Exited, _)
                if is_this_turn && !lane_state.has_pending_message() =>
            {
                Some(Ending::Finished)
            }
            _ if started.elapsed() < prepared.spec.timeout => None,
            (State::Waiting, _) => fault("it was waiting for the operator when its time ran out"),
            (State::Starting, _) => fault("it had not begun when its time ran out"),
            _ => Some(Ending::TimedOut),
        })
    })
}

/// Takes the submission, once every process of the lane has ended and nothing can change it. The
/// inner error, for files that cannot be taken, counts against the agent.
fn collect(project: &Project, lane: &Lane) -> Result<Result<TreeId, String>> {
    let _lock = launch::lock_cancelling_checks(project, lane.id)?;
    launch::stop(project, lane.id)?;
    match marked::end(&project.mark(lane.id)).as_slice() {
        [] => match provenance::keep(project, lane) {
            Err(error) if error.kind == Kind::DiskFull => Err(error),
            kept => Ok(kept
                .map(|snapshot| snapshot.tree)
                .map_err(|error| error.cause)),
        },
        survivors => Err(Error::inconclusive(format!(
            "the agent's process {} would not end",
            survivors[0].name
        ))),
    }
}

fn grade(
    project: &Project,
    prepared: &Prepared,
    lane: &Lane,
    trial: Trial,
    reporter: &mut Reporter,
) -> Result<Graded> {
    let condition = &prepared.spec.conditions[trial.condition];
    let ending = converse(project, prepared, lane, condition, &reporter.interrupt)?;
    let tree = collect(project, lane)?;
    let mut effort = project.journal.timeline(lane.id)?.effort();
    let tree = match tree {
        Ok(tree) => tree,
        Err(why) => {
            return Ok(Graded {
                grade: Grade::Failed,
                effort,
                ..Graded::fault(why)
            });
        }
    };
    let mut graded = Graded {
        tree: Some(tree.clone()),
        effort,
        ..Graded::fault(String::new())
    };
    match ending {
        Ending::Fault(why) => {
            return Ok(Graded {
                why: Some(why),
                ..graded
            });
        }
        // This is a fault of the set-up, such as a missing login, and not a failed attempt.
        Ending::Crashed(exit) if tree == project.repo.tree_of(&lane.opening.start)? => {
            return Ok(Graded {
                why: Some(format!(
                    "the agent failed ({exit}), and had changed nothing"
                )),
                ..graded
            });
        }
        Ending::TimedOut => {
            effort.milliseconds = Some(prepared.spec.timeout.as_millis() as u64);
            return Ok(Graded {
                grade: Grade::Failed,
                why: Some("its time ran out".into()),
                effort,
                ..graded
            });
        }
        Ending::Finished | Ending::Crashed(_) => {}
    }
    let ledger = status::view(project, lane.id)?
        .review
        .map(|review| review.ledger);
    graded.notices = ledger
        .iter()
        .flat_map(|ledger| &ledger.notices)
        .map(|notice| notice.text.clone())
        .collect();
    let applies = |name: &str| {
        ledger
            .as_ref()
            .and_then(|ledger| ledger.check(name))
            .is_none_or(|check| check.reading != Reading::NotApplicable)
    };
    let names: Vec<_> = lane
        .plan()
        .checks
        .iter()
        .filter(|check| {
            check.when != When::Manual || lane.opening.plans.own.check(&check.name).is_some()
        })
        .filter(|check| applies(&check.name))
        .map(|check| check.name.clone())
        .collect();
    graded.grade = Grade::Failed;
    graded.why = Some("no check applies to what it changed".into());
    if !names.is_empty() {
        let checked = check::check(
            project,
            lane.id,
            &Selection::Planned(names),
            Asker::Workflow,
            reporter,
        )?;
        let doubted = checked
            .ledger
            .checks
            .iter()
            .find(|check| check.reading <= Reading::Inconclusive);
        let (grade, why) = Grade::of_runs(&checked.runs);
        graded.grade = grade;
        graded.why = why;
        if grade == Grade::Passed
            && let Some(check) = doubted
        {
            let reason = check.reason.as_deref().unwrap_or(check.reading.word());
            graded.grade = Grade::Failed;
            graded.why = Some(format!("{}: {reason}", check.name));
        }
        if let (Grade::Passed, Some(hold)) = (graded.grade, checked.ledger.holds.first()) {
            graded.grade = Grade::Failed;
            graded.why = Some(format!("it is held, because {}", hold.text));
        }
        graded.visible = Some(graded.grade);
        graded.receipts = checked.runs.iter().map(|run| run.id).collect();
    }
    if let Some(rules) = &prepared.spec.tasks[trial.task].judge {
        let runs = judge::judge(project, prepared, rules, lane, &tree, reporter)?;
        graded.receipts.extend(runs.iter().map(|run| run.id));
        let (hidden, why) = Grade::of_runs(&runs);
        if graded
            .visible
            .is_none_or(|visible| visible == Grade::Passed)
        {
            graded.grade = hidden;
            graded.why = why.map(|why| format!("the judge's {why}"));
        }
    }
    Ok(graded)
}
