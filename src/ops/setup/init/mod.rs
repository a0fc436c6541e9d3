//! `init`: writes a project's first config, tries it in a scratch worktree, and corrects it by what
//! happened.

mod breaking;
mod file;
mod results;
mod scratch;
mod trial;

use std::path::PathBuf;

pub use self::file::ConfigFile;
pub use self::results::{CheckResult, Finding, Results};
use self::trial::Subject;
use crate::config::detect::Detected;
use crate::model::base::error::Result;
use crate::model::base::hook::Hook;
use crate::model::evidence::plan::When;
use crate::ops::project::configure::{self, Config};
use crate::ops::{Project, Reporter};

pub struct Options {
    pub shared: bool,
    pub with_trial: bool,
}

pub struct Initialized {
    pub path: PathBuf,
    /// What the file holds now.
    pub detected: Detected,
    /// Absent if no trial was asked for, or there is no check to try.
    pub trial: Option<Results>,
}

/// The config is written first, so it is there however the trial ends.
pub fn init(project: &Project, options: &Options, reporter: &mut Reporter) -> Result<Initialized> {
    let mut detected = configure::detect(project);
    let mut file = ConfigFile::open(project, &detected, options.shared)?;
    detected = file.write(project, detected)?;
    if !options.with_trial || detected.checks.is_empty() {
        return Ok(Initialized {
            path: file.path,
            detected,
            trial: None,
        });
    }
    reporter
        .step("trying the checks in a scratch worktree; Ctrl-C stops that, and keeps the config");
    let (corrected, mut results) = try_detected(project, &detected, reporter);
    if corrected != detected {
        match file.write(project, corrected) {
            Ok(written) => detected = written,
            Err(error) => results
                .notes
                .push(format!("The config was not corrected: {error}.")),
        }
    }
    Ok(Initialized {
        path: file.path,
        detected,
        trial: Some(results),
    })
}

/// Returns the config that did best, with its results.
fn try_detected(
    project: &Project,
    detected: &Detected,
    reporter: &mut Reporter,
) -> (Detected, Results) {
    // Lanes get the hooks of every config file, so the trial does too.
    let mut settings =
        match Config::load(project, None).and_then(|config| config.trusted().cloned()) {
            Ok(settings) => settings,
            Err(error) => return (detected.clone(), Results::stopped_by(&error)),
        };
    let mut try_one = |candidate: &Detected, setup| {
        let subject = Subject {
            setup,
            checks: &candidate.checks,
            with_build: &candidate.with_build,
            may_adjust: true,
        };
        trial::run(project, &subject, reporter)
    };
    let mut chosen = detected.clone();
    let mut results = try_one(detected, settings.setup());
    if let (Some(fault), Some(setup)) = (&results.setup_error, &detected.lenient_setup)
        && settings.hooks.get(&Hook::Setup) == detected.setup.as_ref()
    {
        settings.hooks.insert(Hook::Setup, setup.clone());
        let mut second = try_one(detected, settings.setup());
        if second.is_complete() {
            second.notes.push(format!(
                "The packages could not be installed exactly as the lock file has them, so the \
                 set-up does not insist on that. The cause: {fault}"
            ));
            chosen.setup = Some(setup.clone());
            results = second;
        }
    }
    if let (Some(fault), Some(fallback)) = (&results.setup_error, &detected.fallback) {
        settings.hooks.remove(&Hook::Setup);
        settings.hooks.extend(fallback.settings().hooks);
        let mut second = try_one(fallback, settings.setup());
        let is_usable =
            |check: &CheckResult| check.finding.is_good() || fallback.linters.contains(&check.name);
        if second.is_complete() && second.checks.iter().all(is_usable) {
            second.notes.push(format!(
                "Sluice could not make a Python environment for a worktree, so the checks use \
                 the one that is active in your shell. The cause: {fault}"
            ));
            chosen = Detected::clone(fallback);
            results = second;
        }
    }
    correct(&mut chosen, &mut results);
    (chosen, results)
}

fn correct(detected: &mut Detected, results: &mut Results) {
    for result in &mut results.checks {
        if let Some(check) = detected
            .checks
            .iter_mut()
            .find(|check| check.name == result.name)
        {
            check.definition = result.definition.clone();
        }
        // Such a linter would fail every lane, for something that the lane did not do.
        if detected.linters.contains(&result.name) && !result.finding.is_good() {
            let reason = match result.finding {
                Finding::Blind => "it passes even when the source is broken",
                _ => "it does not pass on the project as it is",
            };
            detected.switch_off(&result.name, reason.into());
            result.left_out = true;
        }
    }
}

/// Repeats the trial with the config as it is. It changes no config.
pub fn try_configured(project: &Project, reporter: &mut Reporter) -> Result<Results> {
    let config = Config::load(project, None)?;
    let settings = config.trusted()?;
    let mut checks = settings.plan.checks.clone();
    checks.retain(|check| check.when != When::Manual && check.definition.assertion.is_none());
    if checks.is_empty() {
        return Ok(Results::default());
    }
    let subject = Subject {
        setup: settings.setup(),
        checks: &checks,
        with_build: &Default::default(),
        may_adjust: false,
    };
    Ok(trial::run(project, &subject, reporter))
}

/// Writes the detected checks without a trial, and never over checks that the config has.
pub fn write_without_trial(
    project: &Project,
    detected: &Detected,
    shared: bool,
) -> Result<PathBuf> {
    let mut file = ConfigFile::open(project, detected, shared)?;
    file.write(project, detected.clone())?;
    Ok(file.path)
}
