//! Finds workflows and rituals by name or by path, and reads them against what the project has.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::configure::{Config, Untrusted};
use crate::config::workflow::{self, BUILT_IN, Known};
use crate::config::{self, Source};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::CommitId;
use crate::model::base::text;
use crate::model::workflow::{Kind, Workflow};
use crate::ops::Project;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub name: String,
    pub source: Source,
    /// It is the project's, and so may have arrived with a clone.
    pub shared: bool,
}

/// The built-in ones, then the user's, then the project's. A later one hides an earlier of its
/// name. `owners` are the project's folders that can hold `folder`.
fn catalogue(
    project: &Project,
    owners: &[&str],
    folder: &str,
    built_in: &[(&str, &str)],
) -> Vec<Result<Found>> {
    let mut by_name = BTreeMap::new();
    let mut add = |name: String, source: Result<Source>, shared| {
        let found = source.map(|source| Found {
            name: name.clone(),
            source,
            shared,
        });
        by_name.insert(name, found);
    };
    for (name, text) in built_in {
        let source = Source {
            name: format!("{name}.toml"),
            text: text.to_string(),
        };
        add(name.to_string(), Ok(source), false);
    }
    let personal = project.local().config_dir();
    let checkout = project.location.checkout.as_ref();
    let committed = owners
        .iter()
        .map(|owner| (checkout.map(|top| top.join(owner)), true));
    for (dir, shared) in [(personal, false)].into_iter().chain(committed) {
        let Some(entries) = dir.and_then(|dir| fs::read_dir(dir.join(folder)).ok()) else {
            continue;
        };
        for path in entries.flatten().map(|entry| entry.path()) {
            if path
                .extension()
                .is_some_and(|ending| ending == "toml" || ending == "json")
            {
                let name = path.file_stem().unwrap_or_default().to_string_lossy();
                add(name.into_owned(), Source::read(&path), shared);
            }
        }
    }
    by_name.into_values().collect()
}

/// A file, if `name` is one from `dir`, and otherwise one of `known`.
pub fn choose(dir: &Path, name: &str, known: Vec<Result<Found>>) -> Result<Found> {
    if dir.join(name).is_file() || name.contains(['/', '.']) {
        return Ok(Found {
            name: name.into(),
            source: Source {
                name: name.into(),
                ..Source::read(&dir.join(name))?
            },
            shared: false,
        });
    }
    named(name, known)
}

pub fn named(name: &str, known: Vec<Result<Found>>) -> Result<Found> {
    let mut known: Vec<_> = known.into_iter().flatten().collect();
    match known.iter().position(|found| found.name == name) {
        Some(at) => Ok(known.swap_remove(at)),
        None => Err(
            Error::refused(format!("there is nothing called `{name}`")).hint(text::suggest(
                name,
                &known
                    .iter()
                    .map(|found| found.name.as_str())
                    .collect::<Vec<_>>(),
            )),
        ),
    }
}

pub fn workflows(project: &Project) -> Vec<Result<Found>> {
    catalogue(project, &[".sluice"], "workflows", &BUILT_IN)
}

pub fn rituals(project: &Project) -> Vec<Result<Found>> {
    catalogue(
        project,
        &[".psyche", ".sluice"],
        "rituals",
        &config::ritual::BUILT_IN,
    )
}

/// The config's default, or else Psyche Build's.
pub fn default_ritual(project: &Project) -> Result<Option<String>> {
    let configured = Config::load(project, None)?.preferences().ritual.clone();
    let Some(top) = project
        .location
        .checkout
        .as_ref()
        .filter(|_| configured.is_none())
    else {
        return Ok(configured);
    };
    let source = Source::read_if_present(&top.join(".psyche/rituals.json"))?;
    source.map_or(Ok(None), |source| config::ritual::psyche_default(&source))
}

pub fn known(project: &Project, base: Option<&str>) -> Result<Known> {
    let config = Config::load(project, base)?;
    if !config.faults.is_empty() {
        // This fails, and lists the mistakes.
        config.trusted()?;
    }
    let agents = config
        .agents(project.local(), &project.top())?
        .into_iter()
        .filter(|agent| !agent.manifest.is_plain());
    Ok(Known {
        checks: config.preferences().plan.checks.clone(),
        agents: agents.map(|agent| agent.name).collect(),
        roles: config.role_names().into_iter().map(String::from).collect(),
    })
}

pub fn read(
    project: &Project,
    source: &Source,
    base: Option<&str>,
    given: &BTreeMap<String, String>,
) -> Result<Workflow> {
    workflow::read(source, &known(project, base)?, given)
}

/// The commands of a project's workflow, if the operator has not seen them in this form.
pub fn untrusted(
    project: &Project,
    found: &Found,
    commands: Vec<String>,
) -> Result<Option<Untrusted>> {
    Ok(Untrusted::among(project, &found.source.name, commands)?.filter(|_| found.shared))
}

/// Checks that every task has its agent, so that a run does not fail half way for lack of one.
pub fn require_agents(project: &Project, config: &Config, workflow: &Workflow) -> Result<()> {
    let wanted: BTreeSet<_> = workflow
        .nodes
        .iter()
        .filter_map(|node| {
            if let Kind::Task(task) = &node.kind {
                Some((&task.agent, &task.role))
            } else {
                None
            }
        })
        .collect();
    for (agent, role) in wanted {
        let agent = config.agent(
            project.local(),
            &project.top(),
            agent
                .clone()
                .or(config.role(role.as_deref())?.agent)
                .as_deref(),
        )?;
        if agent.manifest.is_plain() {
            return Err(Error::refused(format!(
                "{} is a plain terminal, which cannot take a task",
                agent.name
            ))
            .hint("give the task an `agent`"));
        }
    }
    Ok(())
}

/// Checks that the scripts of a run's checks exist, before any agent spends a turn. `start` is the
/// commit of `base` that the run begins with.
pub fn require_scripts(
    project: &Project,
    base: &str,
    start: &CommitId,
    scripts: &[String],
) -> Result<()> {
    for script in scripts {
        // A link or a submodule may lead to it, and an ignored one may come from the set-up.
        let leads_to_it = |(path, _): &(String, _)| Path::new(script).starts_with(path);
        if project.repo.file(start, script)?.is_none()
            && !project
                .repo
                .files(&project.repo.tree_of(start)?, None)?
                .iter()
                .any(leads_to_it)
            && !project
                .checkout()
                .is_some_and(|checkout| checkout.ignores(script))
        {
            return Err(Error::refused(format!(
                "{base} has no {script}, which a check runs and no agent may add"
            ))
            .hint("commit it, or name another script"));
        }
    }
    Ok(())
}
