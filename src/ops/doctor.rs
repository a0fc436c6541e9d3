//! `doctor`: what is installed, and whether it can be used.

use std::path::Path;

use serde::Serialize;

use super::Project;
use super::configure::Config;
use crate::model::error::{Error, Result};
use crate::model::text;
use crate::process::host::Host;
use crate::tmux::Server;
use crate::{git, store};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Fine,
    /// Worth knowing. Sluice works without it.
    Note,
    Problem,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub name: String,
    pub health: Health,
    pub detail: String,
    pub hint: Option<String>,
}

impl Finding {
    fn of(name: &str, found: Result<String>, otherwise: Health) -> Self {
        match found {
            Ok(detail) => Self { name: name.into(), health: Health::Fine, detail, hint: None },
            Err(error) => {
                Self { name: name.into(), health: otherwise, detail: error.cause, hint: error.hint }
            }
        }
    }
}

pub fn examine(host: &Host, dir: &Path) -> Result<Vec<Finding>> {
    let tmux = Server::new(host, &host.tmux_socket).and_then(|server| server.version());
    let mut findings = vec![
        Finding::of("git", git::version().and_then(|version| at_least(version, (2, 39))), Health::Problem),
        Finding::of("tmux", tmux.and_then(|version| at_least(version, (3, 2))), Health::Problem),
        Finding::of("sockets", host.run_dir().map(|dir| dir.display().to_string()), Health::Problem),
    ];
    let project = match git::Repo::discover(dir) {
        Ok(_) => Project::discover(host.clone(), dir).map_err(|error| (error, Health::Problem)),
        Err(error) => Err((error, Health::Note)),
    };
    let config = match project {
        Ok(project) => {
            findings.push(Finding::of("project", Ok(project.top().display().to_string()), Health::Problem));
            findings.push(Finding::of("journal", journal(&project), Health::Problem));
            let config = Config::load(&project, None)?;
            if config.faults.is_empty() {
                findings.push(Finding::of("checks", checks(&config), Health::Note));
            }
            config
        }
        Err((error, health)) => {
            findings.push(Finding::of("project", Err(error), health));
            Config::personal(host)
        }
    };
    findings
        .extend(config.faults.iter().map(|fault| Finding::of("config", Err(fault.clone()), Health::Problem)));
    let warnings = config.preferences().warnings.iter();
    findings
        .extend(warnings.map(|warning| Finding::of("config", Err(Error::refused(warning)), Health::Note)));
    for agent in config.agents(host, dir)? {
        let about = agent.manifest.about.clone().unwrap_or_else(|| "installed".into());
        let missing = Error { hint: agent.manifest.install.clone(), ..Error::refused("not installed") };
        findings.push(Finding::of(
            &agent.name,
            agent.installed.then_some(about).ok_or(missing),
            Health::Note,
        ));
    }
    Ok(findings)
}

fn at_least(version: String, needed: (u32, u32)) -> Result<String> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found < needed => Err(Error::refused(format!("{version} is too old"))
            .hint(format!("install {}.{} or later", needed.0, needed.1))),
        _ => Ok(version),
    }
}

fn journal(project: &Project) -> Result<String> {
    match project.journal.damage()? {
        Some(damage) => {
            Err(Error::refused(format!("damaged: {damage}"))
                .hint("your worktrees and branches are untouched"))
        }
        None => Ok(format!(
            "format {}, {}",
            store::FORMAT,
            text::count(project.journal.directory()?.len(), "lane")
        )),
    }
}

fn checks(config: &Config) -> Result<String> {
    let names: Vec<_> = config.trusted()?.plan.checks.iter().map(|check| &check.name).collect();
    if names.is_empty() {
        return Err(Error::refused("none, so landings are unchecked")
            .hint("`sluice init` looks for the test command"));
    }
    Ok(text::list(&names))
}
