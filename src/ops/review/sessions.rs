//! `sessions`: what agents have done in this project outside Sluice, or are doing there now.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::agents::coven::{CovenSession, Daemon};
use crate::agents::sessions::{self, Format};
use crate::model::agent::timeline::Effort;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{TaskId, Timestamp};
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::ops::worktrees::folders;

#[derive(Serialize, Deserialize)]
pub struct SavedSession {
    pub path: PathBuf,
    pub agent: Option<Format>,
    pub changed: Option<Timestamp>,
    pub effort: Effort,
    pub task: Option<TaskId>,
    /// Why it cannot be read.
    pub error: Option<String>,
}

/// The checkout, and the folder of its lanes.
fn places(project: &Project) -> Result<[PathBuf; 2]> {
    let config = Config::load(project, None)?;
    Ok([
        project.top(),
        folders::lanes_dir(project, config.preferences())?,
    ])
}

fn is_within(places: &[PathBuf], folder: &Path) -> bool {
    let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
    places.iter().any(|place| real.starts_with(place))
}

fn describe(path: PathBuf, changed: Option<Timestamp>, task: Option<TaskId>) -> SavedSession {
    let timeline = sessions::import(&path);
    SavedSession {
        agent: sessions::heading(&path).ok().map(|heading| heading.format),
        effort: timeline
            .as_ref()
            .map(|timeline| timeline.effort())
            .unwrap_or_default(),
        error: timeline.err().map(|error| error.cause),
        path,
        changed,
        task,
    }
}

/// The latest `limit` of those that ran in the project, and all that are linked to a task.
pub fn saved(project: &Project, limit: usize) -> Result<Vec<SavedSession>> {
    let places = places(project)?;
    let mut linked = Vec::new();
    for (id, task) in project.journal.tasks()? {
        linked.extend(task.sessions.into_iter().map(|path| (path, id)));
    }
    let mut found = Vec::new();
    let mut room = limit;
    for (changed, path) in sessions::saved_files(project.local()) {
        let real = path.canonicalize().unwrap_or(path);
        let task = linked
            .extract_if(.., |(path, _)| *path == real)
            .next()
            .map(|(_, task)| task);
        let folder = || sessions::heading(&real).ok()?.folder;
        if task.is_none() {
            if room == 0 || !folder().is_some_and(|folder| is_within(&places, &folder)) {
                continue;
            }
            room -= 1;
        }
        found.push(describe(real, Some(changed), task));
    }
    found.extend(
        linked
            .into_iter()
            .map(|(path, task)| describe(path, None, Some(task))),
    );
    Ok(found)
}

/// A session has at most one task. With none, its link is taken away.
pub fn link(project: &Project, file: &Path, task: Option<TaskId>) -> Result<SavedSession> {
    let path = match task {
        Some(_) => file
            .canonicalize()
            .context(format_args!("cannot read {}", file.display()))?,
        None => file.canonicalize().unwrap_or_else(|_| file.into()),
    };
    if let Some(task) = task {
        sessions::import(&path)?;
        project.journal.task(task)?;
    }
    project.journal.write(|writer| {
        for (id, mut each) in project.journal.tasks()? {
            let is_wanted = task == Some(id);
            if each.sessions.contains(&path) != is_wanted {
                each.sessions.retain(|other| *other != path);
                each.sessions.extend(is_wanted.then(|| path.clone()));
                writer.save_task(Some(id), &each)?;
            }
        }
        Ok(())
    })?;
    Ok(describe(path, None, task))
}

pub fn in_coven(project: &Project) -> Result<Vec<CovenSession>> {
    let Some(daemon) = Daemon::find(project.local())? else {
        return Ok(Vec::new());
    };
    let places = places(project)?;
    let mut sessions = daemon.sessions()?;
    sessions.retain(|session| is_within(&places, &session.project_root));
    Ok(sessions)
}

/// Only a session of this project can be named.
pub fn find_in_coven(project: &Project, id: &str) -> Result<(Daemon, CovenSession)> {
    let daemon = Daemon::find(project.local())?.ok_or_else(|| {
        Error::refused("Coven's daemon is not running").hint("start it, and try again")
    })?;
    let found = in_coven(project)?
        .into_iter()
        .find(|session| session.id == id);
    let session = found.ok_or_else(|| {
        Error::refused(format!("Coven has no session `{id}` in this project"))
            .hint("`sluice sessions` lists them")
    })?;
    Ok((daemon, session))
}
