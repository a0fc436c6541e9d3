//! `doctor`: what is installed, and whether it can be used.

use super::init;
use crate::config::{Integrate, Settings};
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::ops::agents::probe::{self, Probed};
use crate::ops::autopilot::issues::tracker_remote;
use crate::ops::checks::blind;
use crate::ops::landing::pull;
use crate::ops::lanes::gc;
use crate::ops::project::configure::{self, Agent, Config};
use crate::ops::{Project, Reporter};
use crate::process::local::LocalEnv;
use crate::process::{disk, logging};
use crate::tmux::Server;
use crate::web::mcp_client;
use crate::{git, sandbox, store};
use std::path::Path;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Fine,
    /// Worth knowing. Sluice works without it.
    Note,
    Problem,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub name: String,
    pub health: Health,
    pub detail: String,
    pub hint: Option<String>,
    /// For an agent that is installed.
    pub agent: Option<Probed>,
}

impl Finding {
    pub(super) fn of(name: &str, found: Result<String>, otherwise: Health) -> Self {
        match found {
            Ok(detail) => Self {
                name: name.into(),
                health: Health::Fine,
                detail,
                hint: None,
                agent: None,
            },
            Err(error) => Self {
                name: name.into(),
                health: otherwise,
                detail: error.cause,
                hint: error.hint,
                agent: None,
            },
        }
    }
}

pub fn examine(local: &LocalEnv, dir: &Path) -> Result<Vec<Finding>> {
    let (mut findings, config) = examine_this_machine(local, dir)?;
    findings.extend(super::machines::examine(local, config.preferences()));
    Ok(findings)
}

pub(super) fn examine_this_machine(local: &LocalEnv, dir: &Path) -> Result<(Vec<Finding>, Config)> {
    let tmux = Server::new(local, &local.tmux_socket).and_then(|server| server.version());
    let mut findings = vec![
        Finding::of(
            "git",
            git::version().and_then(|version| at_least(version, (2, 39))),
            Health::Problem,
        ),
        Finding::of(
            "tmux",
            tmux.and_then(|version| at_least(version, (3, 2))),
            Health::Problem,
        ),
        Finding::of(
            "sockets",
            local.run_dir().map(|dir| dir.display().to_string()),
            Health::Problem,
        ),
    ];
    findings.push(Finding::of(
        "sandbox",
        sandbox::version(local),
        Health::Note,
    ));
    findings.push(Finding::of("log", log(local), Health::Note));
    let project = match git::Repo::discover(dir) {
        Ok(_) => Project::discover(local.clone(), dir).map_err(|error| (error, Health::Problem)),
        Err(error) => Err((error, Health::Note)),
    };
    let mut forge_program = "gh";
    let config = match project {
        Ok(project) => {
            findings.push(Finding::of(
                "project",
                Ok(project.top().display().to_string()),
                Health::Problem,
            ));
            findings.push(Finding::of("journal", journal(&project), Health::Problem));
            if let Some(error) = super::rebuild::lacking(&project) {
                findings.push(Finding::of("lanes", Err(error), Health::Note));
            }
            let config = Config::load(&project, None)?;
            if config.preferences().integrate == Some(Integrate::Pull)
                && let Ok(remote) = tracker_remote(&project, None)
            {
                forge_program = pull::program_for(&project, &remote);
            }
            if config.faults.is_empty() {
                findings.push(Finding::of(
                    "checks",
                    checks(&project, &config),
                    Health::Note,
                ));
            }
            config
        }
        Err((error, health)) => {
            findings.push(Finding::of("project", Err(error), health));
            Config::personal(local)
        }
    };
    findings.extend(
        config
            .faults
            .iter()
            .map(|fault| Finding::of("config", Err(fault.clone()), Health::Problem)),
    );
    if let Some(warning) = gc::low_disk(config.preferences(), dir) {
        findings.push(Finding::of(
            "disk",
            Err(Error::refused(warning)),
            Health::Note,
        ));
    }
    if config.preferences().integrate == Some(Integrate::Pull) {
        let missing = || {
            Error::refused("not installed, so no pull request can be opened")
                .hint(format!("install it, and run `{forge_program} auth login`"))
        };
        let path = local.env.find_program(forge_program, dir);
        let found = path.map(|path| path.display().to_string());
        findings.push(Finding::of(
            forge_program,
            found.ok_or_else(missing),
            Health::Problem,
        ));
    }
    let agents = config.agents(local, dir)?;
    std::thread::scope(|scope| {
        let probes: Vec<_> = agents
            .iter()
            .map(|agent| scope.spawn(move || examine_agent(local, dir, agent)))
            .collect();
        findings.extend(probes.into_iter().filter_map(|probe| probe.join().ok()));
    });
    for (name, role) in &config.preferences().roles {
        if let Some(agent) = &role.agent
            && let Err(error) = config.agent(local, dir, Some(agent))
        {
            findings.push(Finding::of(
                &format!("role {name}"),
                Err(error),
                Health::Note,
            ));
        }
    }
    findings.extend(examine_tools(local, dir, config.preferences(), &agents));
    Ok((findings, config))
}

/// The MCP servers, the web tools and the browser. None of them is started or connected to.
fn examine_tools(
    local: &LocalEnv,
    dir: &Path,
    settings: &Settings,
    agents: &[Agent],
) -> Vec<Finding> {
    let is_installed = |argv: &[String]| match argv.first() {
        Some(program) if local.env.find_program(program, dir).is_none() => Err(Error::refused(
            format!("its program is not installed: {program}"),
        )),
        _ => Ok(()),
    };
    let has_token = |server| mcp_client::token(server, &local.env).map(drop);
    let finding = |name: &str, users: &[String], is_usable: Result<()>| {
        let mut users_in_turn = users.iter();
        let found = match users_in_turn.find(|user| agents.iter().all(|agent| agent.name != **user))
        {
            Some(unknown) => Err(Error::refused(format!("there is no agent `{unknown}`"))),
            None => is_usable.map(|()| format!("for {}", users.join(", "))),
        };
        Finding::of(name, found, Health::Note)
    };
    let mut findings = Vec::new();
    for (name, server) in &settings.mcp {
        let is_usable =
            (server.http.as_ref()).map_or_else(|| is_installed(&server.argv), has_token);
        findings.push(finding(&format!("mcp {name}"), &server.agents, is_usable));
    }
    if let Some(web) = &settings.web {
        findings.push(finding("web", &web.agents, has_token(&web.services.search)));
    }
    if let Some(browser) = &settings.browser {
        let hint = "`npm install -g @playwright/mcp` installs it";
        let is_usable = is_installed(&browser.argv).map_err(|error| error.hint(hint));
        findings.push(finding("browser", &browser.agents, is_usable));
    }
    findings
}

/// Repeats the trial that `init` ran.
pub fn try_checks(project: &Project, reporter: &mut Reporter) -> Result<Vec<Finding>> {
    let mut findings = trial_findings(&init::try_configured(project, reporter)?);
    if findings.is_empty() {
        let none = Error::refused("there are no checks to try")
            .hint(configure::how_to_add_checks(project));
        findings.push(Finding::of("checks", Err(none), Health::Note));
    }
    Ok(findings)
}

pub fn trial_findings(trial: &init::Results) -> Vec<Finding> {
    let finding =
        |name: &str, health, detail: &str| Finding::of(name, Err(Error::refused(detail)), health);
    let mut findings = Vec::new();
    if let Some(cause) = &trial.setup_error {
        findings.push(finding("setup", Health::Problem, cause));
    }
    for check in &trial.checks {
        let health = if check.finding.is_good() {
            Health::Fine
        } else if check.left_out {
            Health::Note
        } else {
            Health::Problem
        };
        let hint =
            (health != Health::Fine).then(|| format!("its output is in {}", check.log.display()));
        findings.push(Finding {
            hint,
            ..finding(&format!("check {}", check.name), health, &check.detail)
        });
    }
    if let Some(cause) = &trial.stopped {
        findings.push(finding(
            "trial",
            Health::Problem,
            &format!("did not finish: {cause}"),
        ));
    }
    if !trial.excluded.is_empty() {
        let detail = format!("added to git's info/exclude: {}", trial.excluded.join(" "));
        findings.push(finding("ignored", Health::Note, &detail));
    }
    findings.extend(
        trial
            .notes
            .iter()
            .map(|note| finding("note", Health::Note, note)),
    );
    findings
}

fn examine_agent(local: &LocalEnv, dir: &Path, agent: &Agent) -> Finding {
    let probed = if agent.installed && !agent.manifest.is_plain() {
        Some(probe::probe(local, dir, agent))
    } else {
        None
    };
    let found = match &probed {
        Some(probed) if probed.logged_in == Some(false) || probed.failure.is_some() => {
            Err(Error::refused(probed.describe()))
        }
        Some(probed) => Ok(probed.describe()),
        None if agent.installed => Ok("a plain terminal".into()),
        None => Err(Error::refused(match &agent.manifest.install {
            Some(how) => format!("not installed: {how}"),
            None => "not installed".into(),
        })),
    };
    Finding {
        agent: probed,
        ..Finding::of(&agent.name, found, Health::Note)
    }
}

fn at_least(version: String, needed: (u32, u32)) -> Result<String> {
    let mut numbers = version
        .split(|c: char| !c.is_ascii_digit())
        .filter_map(|part| part.parse().ok());
    match numbers.next().zip(numbers.next()) {
        Some(found) if found < needed => Err(Error::refused(format!("{version} is too old"))
            .hint(format!("install {}.{} or later", needed.0, needed.1))),
        _ => Ok(version),
    }
}

fn log(local: &LocalEnv) -> Result<String> {
    let path = logging::path(&local.env)?;
    let level = logging::level(&local.env).map_err(|error| error.during(path.display()))?;
    Ok(format!("{} (level {level})", path.display()))
}

fn journal(project: &Project) -> Result<String> {
    match project.journal.damage()? {
        Some(damage) => Err(Error::refused(format!("damaged: {damage}")).hint(store::DAMAGE_HINT)),
        None => Ok(format!(
            "format {}, {}{}",
            store::FORMAT,
            text::count(project.journal.directory()?.len(), "lane"),
            if disk::is_on_network(&project.location.common_dir) {
                ", in a slower mode because it is on a network disk"
            } else {
                ""
            }
        )),
    }
}

fn checks(project: &Project, config: &Config) -> Result<String> {
    let checks = &config.trusted()?.plan.checks;
    for check in checks {
        if let Some(reason) = blind::blind_reason(project, &check.definition) {
            return Err(Error::refused(format!("{}: {reason}", check.name)));
        }
    }
    let names: Vec<_> = checks.iter().map(|check| &check.name).collect();
    if names.is_empty() {
        return Err(Error::refused("none, so landings are unchecked")
            .hint(configure::how_to_add_checks(project)));
    }
    Ok(text::list(&names))
}
