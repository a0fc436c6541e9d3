//! Tasks from the issues of the project's tracker.

use super::{log, queue};
use crate::forge::TrackerIssue;
use crate::model::agent::brief;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{Revision, TaskId};
use crate::model::lane::Event;
use crate::model::lane::autopilot::{Issue, Note};
use crate::model::lane::task::{self, StartOptions, Task, TaskStatus};
use crate::ops::landing::pull::{self, forge};
use crate::ops::lanes::{new_lane, tasks};
use crate::ops::project::autopilot::{conditions, has_issue_to_follow};
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter};
use crate::process::lock::{Lock, Purpose};
use crate::store::LogEntry;

pub fn tracker_remote(project: &Project, base: Option<&str>) -> Result<String> {
    let base = new_lane::base_branch(project, base)?;
    let config = Config::load(project, Some(&base))?;
    (project.repo).remote_for(&base, config.preferences().remote.as_deref())
}

fn task_of(found: &TrackerIssue, remote: &str) -> Task {
    Task {
        title: brief::title(&found.title, &format!("Issue #{}", found.number)),
        prompt: task::prompt_for_issue(found.number, &found.title, &found.body),
        issue: Some(Issue {
            number: found.number,
            url: found.url.clone(),
            remote: remote.into(),
        }),
        ..Task::default()
    }
}

/// The task of an open issue, with the issue's present text. It is made if there is none.
pub fn task_for(
    project: &Project,
    number: u64,
    base: Option<&str>,
    reporter: &mut Reporter,
) -> Result<TaskId> {
    let remote = tracker_remote(project, base)?;
    let found = forge(project, &remote, reporter).issue(number)?;
    if found.url.contains("/pull/") {
        return Err(Error::refused(format!("#{number} is a pull request"))
            .hint("`sluice new --branch` opens a lane on its branch"));
    }
    if !found.is_open {
        return Err(Error::refused(format!("issue #{number} is closed")).hint("reopen it first"));
    }
    let fresh = task_of(&found, &remote);
    project.journal.write(|writer| {
        let id = project.journal.tasks_of_issues()?.remove(&found.url);
        let task = match id {
            Some(id) => Task {
                title: fresh.title,
                prompt: fresh.prompt,
                ..project.journal.task(id)?
            },
            None => fresh,
        };
        writer.save_task(id, &task)
    })
}

/// Queues the issues that have the label, and stops the work on those that were closed. If the
/// tracker cannot be read, that is recorded, and nothing else of the autopilot is held up.
pub fn follow(project: &Project, reporter: &mut Reporter) -> Result<()> {
    let Some(_lock) = Lock::try_take(&project.layout.tracker_lock(), Purpose::Other)? else {
        return Ok(());
    };
    let conditions = conditions(project, None);
    if conditions.halt.is_some() {
        return Ok(());
    }
    let mut followed = Ok(());
    if let Some(label) = &conditions.policy.issue_label {
        followed = queue_labelled(project, label, reporter);
    }
    let fault = followed.and_then(|()| stop_closed(project, reporter)).err();
    reporter.interrupt.check()?;
    let fault = fault.map(|error| error.cause);
    if fault == project.journal.tracker_fault()? {
        return Ok(());
    }
    let text = match &fault {
        Some(cause) => format!("cannot follow the issues, and will try again: {cause}"),
        None => "follows the issues again".into(),
    };
    project.journal.write(|writer| {
        writer.set_tracker_fault(fault.as_deref())?;
        writer.log_autopilot(&LogEntry { lane: None, text })
    })
}

fn queue_labelled(project: &Project, label: &str, reporter: &mut Reporter) -> Result<()> {
    let remote = tracker_remote(project, None)?;
    let mut labelled = forge(project, &remote, reporter).issues_with_label(label)?;
    let known = project.journal.tasks_of_issues()?;
    labelled.retain(|found| !known.contains_key(&found.url));
    if labelled.is_empty() {
        return Ok(());
    }
    labelled.sort_by_key(|found| found.number);
    let options = queue::settle_options(project, &StartOptions::default())?;
    project.journal.write(|writer| {
        let known = project.journal.tasks_of_issues()?;
        for found in labelled
            .iter()
            .filter(|found| !known.contains_key(&found.url))
        {
            let task = Task {
                queued: Some(Box::new(options.clone())),
                ..task_of(found, &remote)
            };
            let id = writer.save_task(None, &task)?;
            writer.log_autopilot(&LogEntry {
                lane: None,
                text: format!("queued issue #{} as task {id}, for its label", found.number),
            })?;
        }
        Ok(())
    })
}

fn is_closed(project: &Project, issue: &Issue, reporter: &Reporter) -> Result<bool> {
    let found = forge(project, &issue.remote, reporter).issue(issue.number)?;
    Ok(!found.is_open)
}

fn stop_closed(project: &Project, reporter: &mut Reporter) -> Result<()> {
    for row in project.journal.lanes_since(Revision(0), false)?.changed {
        let Some(issue) = &row.lane.opening.autopilot_options.issue else {
            continue;
        };
        if !has_issue_to_follow(&row.lane) || !is_closed(project, issue, reporter)? {
            continue;
        }
        // Its own pull request may have closed the issue.
        let lane = pull::refresh(project, row.lane.id, reporter)?;
        if has_issue_to_follow(&lane) {
            project.journal.write(|writer| {
                writer.append(lane.id, &Event::Autopilot(Note::IssueClosed))?;
                log(
                    writer,
                    &lane,
                    format!("saw that issue #{} was closed", issue.number),
                )
            })?;
        }
    }
    let queued = project.journal.queued_tasks()?;
    let mut open_by_remote = std::collections::BTreeMap::new();
    for (id, task) in queued {
        let Some(issue) = &task.issue else {
            continue;
        };
        if !open_by_remote.contains_key(&issue.remote) {
            let open = forge(project, &issue.remote, reporter).open_issue_numbers()?;
            open_by_remote.insert(issue.remote.clone(), open);
        }
        // The list may be cut short, so only the issue itself can say that it is closed.
        if !open_by_remote[&issue.remote].contains(&issue.number)
            && is_closed(project, issue, reporter)?
        {
            drop_task(project, id, issue)?;
        }
    }
    Ok(())
}

fn drop_task(project: &Project, id: TaskId, issue: &Issue) -> Result<()> {
    project.journal.write(|writer| {
        let mut task = project.journal.task(id)?;
        if task.queued.take().is_none() {
            return Ok(());
        }
        task.status = TaskStatus::Dropped;
        tasks::unqueue_after(project, writer, id)?;
        writer.save_task(Some(id), &task)?;
        writer.log_autopilot(&LogEntry {
            lane: None,
            text: format!(
                "dropped task {id}, since issue #{} was closed",
                issue.number
            ),
        })
    })
}
