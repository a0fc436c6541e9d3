//! Tries each host and each runner, for `doctor` and `host add`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::doctor::{self, Finding, Health};
use crate::config::Settings;
use crate::model::base::error::{Error, Result};
use crate::model::base::machine::{LOCAL_RUNNER, Runner, Workers};
use crate::model::base::text;
use crate::ops::Reporter;
use crate::ops::hosts::NamedHost;
use crate::ops::hosts::calls::{HostCall, HostSide, VERSION};
use crate::ops::hosts::session::Session;
use crate::process::local::LocalEnv;
use crate::runner;

#[derive(Serialize, Deserialize)]
pub struct ExamineHost;

impl HostCall for ExamineHost {
    const NAME: &'static str = "examine";
    type Reply = Vec<Finding>;

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<Vec<Finding>> {
        doctor::examine_this_machine(&side.local, Path::new("/")).map(|(findings, _)| findings)
    }
}

/// An error means that no Sluice answered there.
pub fn examine_host(local: &LocalEnv, host: &NamedHost) -> Result<Finding> {
    let reporter = &mut Reporter::none();
    let findings = Session::connect(local, host, None, reporter)?.ask(&ExamineHost, reporter)?;
    let name = format!("host {}", host.name);
    let mut problems = findings
        .iter()
        .filter(|found| found.health == Health::Problem)
        .peekable();
    if let Some(first) = problems.peek() {
        let hint = first.hint.clone();
        let details: Vec<_> = problems
            .map(|found| format!("{}: {}", found.name, found.detail))
            .collect();
        let error = Error {
            hint,
            ..Error::refused(details.join("\n"))
        };
        return Ok(Finding::of(&name, Err(error), Health::Problem));
    }
    let agents = findings.iter().filter(|found| found.agent.is_some());
    let agents = agents.map(|found| match found.health {
        Health::Fine => found.name.clone(),
        _ => format!("{} ({})", found.name, found.detail),
    });
    let found = match Vec::from_iter(agents).as_slice() {
        [] => Err(
            Error::refused("it has Sluice, git and tmux, but no coding agent")
                .hint("install one there, where a login shell finds it"),
        ),
        agents => Ok(format!("Sluice {VERSION}, with {}", agents.join(", "))),
    };
    Ok(Finding::of(&name, found, Health::Note))
}

/// The programs that the checks on this runner start with.
fn programs_for<'a>(settings: &'a Settings, runner: &str) -> Vec<&'a str> {
    let definitions = settings.plan.checks.iter().map(|check| &check.definition);
    let own = definitions.filter(|definition| {
        definition
            .runner
            .as_ref()
            .or(settings.runner.as_ref())
            .is_some_and(|name| name == runner)
    });
    let programs = own.filter_map(|definition| definition.argv.first().map(String::as_str));
    let mut programs = Vec::from_iter(programs.filter(|program| !program.contains('/')));
    programs.sort();
    programs.dedup();
    programs
}

fn examine_runner(
    local: &LocalEnv,
    settings: &Settings,
    name: &str,
    runner: &Runner,
) -> Vec<Finding> {
    let label = format!("runner {name}");
    if runner.workers == Workers::Local {
        return vec![Finding::of(&label, Ok("this machine".into()), Health::Note)];
    }
    let probes = runner::probe(local, runner, &programs_for(settings, name)).into_iter();
    probes
        .map(|found| Finding::of(&label, found, Health::Problem))
        .collect()
}

/// With no host and no runner in the config, it does nothing.
pub fn examine(local: &LocalEnv, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (name, host) in settings.hosts.clone() {
            threads.push(scope.spawn(move || {
                let label = format!("host {name}");
                let found = examine_host(
                    local,
                    &NamedHost {
                        name,
                        settings: host,
                    },
                );
                vec![found.unwrap_or_else(|error| Finding::of(&label, Err(error), Health::Problem))]
            }));
        }
        for (name, runner) in &settings.runners {
            threads.push(scope.spawn(move || examine_runner(local, settings, name, runner)));
        }
        findings.extend(
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_default()),
        );
    });
    let named = (settings.plan.checks.iter()).filter_map(|check| check.definition.runner.as_ref());
    let mut missing = Vec::from_iter(named.chain(&settings.runner));
    missing.retain(|name| *name != LOCAL_RUNNER && !settings.runners.contains_key(*name));
    missing.dedup();
    if !missing.is_empty() {
        let error = Error::refused(format!(
            "your config does not describe {}",
            text::list(&missing)
        ))
        .hint("add it under [runners], if only with `local = true`");
        findings.push(Finding::of("runners", Err(error), Health::Problem));
    }
    findings
}
