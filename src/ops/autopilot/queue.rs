//! `task start`: the backlog as a queue.

use std::collections::BTreeMap;

use super::log;
use crate::model::autopilot::QueuedTask;
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::TaskId;
use crate::model::base::text;
use crate::model::lane::autopilot::{AutoLand, LaneOptions};
use crate::model::lane::task::{StartOptions, Task, TaskStatus};
use crate::ops::agents::program;
use crate::ops::hosts::cache::Contact;
use crate::ops::hosts::{self, NamedHost};
use crate::ops::lanes::new_lane::{self, NewLane};
use crate::ops::lanes::tasks;
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter};
use crate::process::lock::Lock;
use crate::store::LogEntry;
use crate::tmux::Size;

const PANE_SIZE: Size = Size {
    columns: 120,
    rows: 40,
};

/// Fills in the agent and the base as they are now, and refuses what could never start.
pub fn settle_options(project: &Project, options: &StartOptions) -> Result<StartOptions> {
    let base = new_lane::base_branch(project, options.base.as_deref())?;
    let config = Config::load(project, Some(&base))?;
    let settings = config.trusted()?;
    let role = config.role(options.role.as_deref())?;
    let name = options.agent.as_deref().or(role.agent.as_deref());
    let top = project.location.checkout.clone();
    let agent = config.agent(project.local(), &top.unwrap_or_else(|| project.top()), name)?;
    if agent.manifest.is_plain() {
        return Err(
            Error::refused("the queue starts agents, and a shell is none")
                .hint("name an agent with --agent"),
        );
    }
    program::require_budget_units(&agent, &settings.autopilot.policy())?;
    Ok(StartOptions {
        agent: Some(agent.name),
        base: options.base.clone().or(Some(base)),
        ..options.clone()
    })
}

/// The tasks that are still to do, are not queued, and have never had a lane.
pub fn unstarted(project: &Project) -> Result<Vec<TaskId>> {
    let rows = tasks::list(project)?.into_iter();
    let is_unstarted = |row: &tasks::TaskRow| {
        row.task.status == TaskStatus::Todo && row.task.queued.is_none() && row.attempts.is_empty()
    };
    Ok(rows.filter(is_unstarted).map(|row| row.id).collect())
}

/// Queues all of the tasks, or none. `options` have been through `settle_options`.
pub fn enqueue(project: &Project, ids: &[TaskId], options: &StartOptions) -> Result<()> {
    let config = Config::load(project, options.base.as_deref())?;
    project.journal.write(|writer| {
        for id in ids {
            let mut task = project.journal.task(*id)?;
            if options.auto_land {
                let plan = &config.preferences().plan;
                let has_checks = !task.plan.checks.is_empty() || !plan.checks.is_empty();
                new_lane::refuse_auto_land(task.issue.is_some(), has_checks)?;
            }
            tasks::require_earlier_tasks(project, &task)?;
            task.queued = Some(Box::new(options.clone()));
            task.status = TaskStatus::Todo;
            task.start_error = None;
            writer.save_task(Some(*id), &task)?;
        }
        Ok(())
    })
}

/// `landed` remembers which tasks have landed, since finding that out reads every lane.
pub fn as_facts(
    project: &Project,
    tasks: &[(TaskId, Task)],
    landed: &mut BTreeMap<TaskId, bool>,
) -> Result<Vec<QueuedTask>> {
    let mut queue = Vec::new();
    for (id, task) in tasks {
        let mut waits_for = Vec::new();
        for earlier in &task.after {
            let is_queued = tasks.iter().any(|(other, _)| other == earlier);
            if !is_queued && !landed.contains_key(earlier) {
                landed.insert(*earlier, project.journal.has_task_landed(*earlier)?);
            }
            if is_queued || !(landed[earlier] || tasks::is_done(project, *earlier)) {
                waits_for.push(*earlier);
            }
        }
        let agent = task.queued.as_ref().and_then(|start| start.agent.clone());
        queue.push(QueuedTask {
            id: *id,
            agent: agent.unwrap_or_default(),
            waits_for,
        });
    }
    Ok(queue)
}

/// The transaction that records the lane also takes the task off the queue, so it opens once.
pub(super) fn start(
    project: &Project,
    id: TaskId,
    host: Option<&str>,
    reporter: &mut Reporter,
) -> Result<()> {
    let queue_lock = Lock::take(&project.layout.queue_lock())?;
    let task = project.journal.task(id)?;
    let Some(options) = task.queued.clone() else {
        return Ok(());
    };
    for earlier in &task.after {
        if !tasks::is_done(project, *earlier) && !project.journal.has_task_landed(*earlier)? {
            return Ok(());
        }
    }
    let request = NewLane {
        task: Some(id),
        agents: Vec::from_iter(options.agent),
        role: options.role,
        model: options.model,
        base: options.base,
        sandbox: options.sandbox,
        autopilot: LaneOptions {
            repair: options.repair,
            auto_land: options.auto_land.then_some(AutoLand::Asked),
            is_from_queue: true,
            ..LaneOptions::default()
        },
        may_land_by_itself: options.is_by_operator,
        size: PANE_SIZE,
        ..NewLane::default()
    };
    if let Some(host) = host {
        return start_on_host(project, (id, task), host, &request, queue_lock, reporter);
    }
    let opened = new_lane::open(project, &request, reporter);
    project.journal.write(|writer| match &opened {
        Ok(lanes) => {
            for lane in lanes {
                log(
                    writer,
                    lane,
                    format!("opened it for task {id}, since a slot was free"),
                )?;
            }
            Ok(())
        }
        Err(error) => {
            let cause = text::line(&text::cut(&error.cause, 400));
            let mut task = project.journal.task(id)?;
            task.queued = None;
            task.start_error = Some(cause.clone());
            if task.status == TaskStatus::Doing {
                task.status = TaskStatus::Todo;
            }
            writer.save_task(Some(id), &task)?;
            writer.log_autopilot(&LogEntry {
                lane: None,
                text: format!("could not start task {id}: {cause}"),
            })
        }
    })
}

/// The task leaves the queue before it is sent, since one that got no answer must not open twice.
/// If the host surely has not opened it, it goes back, for any machine to take.
fn start_on_host(
    project: &Project,
    (id, task): (TaskId, Task),
    host: &str,
    request: &NewLane,
    queue_lock: Lock,
    reporter: &mut Reporter,
) -> Result<()> {
    let journal = &project.journal;
    let host = NamedHost::named(project, host)?;
    let name = &host.name;
    let unanswered = format!("it was sent to {name}, which has not answered");
    let sent = Task {
        queued: None,
        start_error: Some(unanswered.clone()),
        ..task.clone()
    };
    let last_fault = Contact::read(project, name).fault;
    journal.write_durably(|writer| writer.save_task(Some(id), &sent))?;
    drop(queue_lock);
    let opened = hosts::open::open(project, &host, request, reporter);
    Contact::note(project, name, opened.as_ref().err());
    journal.write(|writer| {
        let text = match &opened {
            Ok(lanes) => {
                for lane in lanes {
                    log(writer, lane, format!("opened it on {name} for task {id}"))?;
                }
                return Ok(());
            }
            Err(error) if error.kind == Kind::Unanswered => format!("task {id}: {unanswered}"),
            Err(error) => {
                if journal.task(id)? == sent {
                    writer.save_task(Some(id), &task)?;
                }
                if last_fault.as_ref() == Some(error) {
                    return Ok(());
                }
                let cause = text::line(&text::cut(&error.cause, 400));
                format!("task {id} stays queued, since {name} could not start it: {cause}")
            }
        };
        writer.log_autopilot(&LogEntry { lane: None, text })
    })
}
