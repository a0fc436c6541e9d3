//! `project`: the repositories that every cockpit shows. They are listed in a file in the user's
//! config folder, one path on each line.

use std::path::{Path, PathBuf};

use crate::config::Source;
use crate::git::Repo;
use crate::model::base::error::{Error, Result};
use crate::ops::Project;
use crate::process;
use crate::process::local::LocalEnv;
use crate::process::lock::Lock;

fn file(local: &LocalEnv) -> Result<PathBuf> {
    local
        .config_dir()
        .map(|dir| dir.join("projects"))
        .ok_or_else(|| Error::refused("there is no folder for your config").hint("set HOME"))
}

pub fn list(local: &LocalEnv) -> Result<Vec<PathBuf>> {
    let Ok(file) = file(local) else {
        return Ok(Vec::new());
    };
    let source = Source::read_if_present(&file)?;
    Ok(source
        .iter()
        .flat_map(|source| source.text.lines())
        .filter(|line| !line.trim().is_empty())
        .map(PathBuf::from)
        .collect())
}

/// Held for each change to the list, so a cockpit that watches it hears of one.
pub fn lock(local: &LocalEnv) -> Result<PathBuf> {
    Ok(local.run_dir()?.join("projects.lock"))
}

fn change(local: &LocalEnv, change: impl FnOnce(&mut Vec<PathBuf>) -> Result<()>) -> Result<()> {
    let _turn = Lock::take(&lock(local)?)?;
    let mut paths = list(local)?;
    let file = file(local)?;
    change(&mut paths)?;
    // It may be a link into the user's dotfiles.
    process::write_file(
        &file.canonicalize().unwrap_or(file),
        paths
            .iter()
            .map(|path| format!("{}\n", path.display()))
            .collect::<String>(),
    )
}

pub fn add(project: &Project) -> Result<()> {
    let top = project.top();
    change(project.local(), |paths| {
        if !paths.contains(&top) {
            paths.push(top);
        }
        Ok(())
    })
}

/// Only the list changes. `wanted` is a folder's name, or a path from `dir`.
pub fn remove(local: &LocalEnv, dir: &Path, wanted: &Path) -> Result<()> {
    let whole = dir
        .join(wanted)
        .canonicalize()
        .unwrap_or_else(|_| dir.join(wanted));
    change(local, |paths| {
        let is_meant = |path: &PathBuf| {
            if paths.contains(&whole) {
                *path == whole
            } else {
                path.ends_with(wanted)
            }
        };
        match paths
            .iter()
            .filter(|path| is_meant(path))
            .cloned()
            .collect::<Vec<_>>()
            .as_slice()
        {
            [only] => {
                paths.retain(|path| path != only);
                Ok(())
            }
            [] => Err(
                Error::refused(format!("{} is not on the list", wanted.display()))
                    .hint("`sluice project ls` shows the list"),
            ),
            _ => Err(
                Error::refused(format!("several projects are called {}", wanted.display()))
                    .hint("give the project's path instead"),
            ),
        }
    })
}

pub fn open(local: &LocalEnv, path: &Path) -> Result<Project> {
    Project::discover(local.clone(), path).map_err(|error| {
        error.hint(format!(
            "`sluice project remove {}` takes it off the list",
            path.display()
        ))
    })
}

/// The project that `dir` is in, or else the first on the list; and the rest of the list, which may
/// name it again.
pub fn for_cockpit(local: &LocalEnv, dir: &Path) -> Result<(Project, Vec<Result<Project>>)> {
    let mut listed: Vec<_> = list(local).map_or_else(
        |error| vec![Err(error)],
        |paths| paths.iter().map(|path| open(local, path)).collect(),
    );
    let first = match listed.iter().position(Result::is_ok) {
        Some(at) if Repo::discover(dir).is_err() => listed.remove(at)?,
        _ => Project::discover(local.clone(), dir)?,
    };

    Ok((first, listed))
}

/// Two projects with the same name are told apart by their parent folders.
pub fn names(projects: &[(String, PathBuf)]) -> Vec<String> {
    let name = |(name, top): &(String, PathBuf)| match projects
        .iter()
        .filter(|(other, _)| other == name)
        .count()
    {
        1 => name.clone(),
        _ => format!(
            "{}/{name}",
            top.parent()
                .and_then(Path::file_name)
                .unwrap_or_default()
                .display()
        ),
    };
    projects.iter().map(name).collect()
}
