//! Gives each worktree on the machine a range of ports that no other has.
//!
//! A claim is a link from the range's name to the worktree, so it lapses when the worktree goes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::model::base::ports::{DEFAULT_NAME, PortPool, Ports};
use crate::ops::Project;
use crate::ops::project::configure::Config;
use crate::process::lock::Lock;
use crate::process::logging::OrLog;
use crate::process::{self, port};

/// `None` if the worktree is not there, or every range is taken or has a listener.
pub fn claim(project: &Project, pool: &PortPool, work_tree: &Path) -> Option<Ports> {
    let dir = project
        .local()
        .run_dir()
        .ok()
        .filter(|_| work_tree.is_dir())?
        .join("ports");
    process::make_dir(&dir).ok()?;
    let _turn = Lock::take(&dir.join("lock")).ok()?;
    let mut taken = Vec::new();
    for link in fs::read_dir(&dir).ok()?.flatten().map(|entry| entry.path()) {
        let range = || {
            let (first, last) = link.file_name()?.to_str()?.split_once('-')?;
            Some(Ports {
                first: first.parse().ok()?,
                last: last.parse().ok()?,
            })
        };
        match (range(), fs::read_link(&link)) {
            (Some(range), Ok(holder))
                if holder == work_tree && pool.ranges(&[]).any(|other| other == range) =>
            {
                return Some(range);
            }
            (Some(range), Ok(holder)) if holder.is_dir() => taken.push(range),
            (Some(_), _) => fs::remove_file(&link).or_log("release a range of ports"),
            (None, _) => {}
        }
    }
    let is_free = |range: &Ports| {
        taken
            .iter()
            .all(|other| other.last < range.first || range.last < other.first)
    };
    let range = pool
        .ranges(work_tree.as_os_str().as_encoded_bytes())
        .filter(is_free)
        .find(|range| (range.first..=range.last).all(port::is_free))?;
    std::os::unix::fs::symlink(
        work_tree,
        dir.join(format!("{}-{}", range.first, range.last)),
    )
    .ok()
    .map(|()| range)
}

/// Gives up the range of a worktree that is gone, so that the next one at its path does not take it
/// untested.
pub fn release(project: &Project, work_tree: &Path) {
    let Ok(dir) = project.local().run_dir().map(|dir| dir.join("ports")) else {
        return;
    };
    for link in fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if fs::read_link(&link).is_ok_and(|holder| holder == work_tree) {
            fs::remove_file(link).or_log("release a range of ports");
        }
    }
}

fn pool(project: &Project) -> PortPool {
    Config::load(project, None)
        .ok()
        .and_then(|config| config.preferences().ports.clone())
        .unwrap_or_default()
}

/// What a hook is told of the worktree's ports.
pub fn variables(project: &Project, work_tree: &Path) -> BTreeMap<String, String> {
    let pool = pool(project);
    claim(project, &pool, work_tree)
        .map(|ports| pool.variables(ports))
        .unwrap_or_default()
}

/// The same for a check, whose default PORT is always free: a dev server there would answer in its
/// place.
pub fn variables_for_check(project: &Project, work_tree: &Path) -> BTreeMap<String, String> {
    let pool = pool(project);
    let range = claim(project, &pool, work_tree);
    let mut variables = range.map(|ports| pool.variables(ports)).unwrap_or_default();
    if pool.names.is_empty() {
        let in_range = range
            .and_then(|range| (range.first..=range.last).find(|number| port::is_free(*number)));
        if let Some(number) = in_range.or_else(port::any_free) {
            variables.insert(DEFAULT_NAME.into(), number.to_string());
        }
    }
    variables
}
