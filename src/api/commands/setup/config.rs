//! Writes a project's config, and trusts the one that came with it.

use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::config::detect::LeftOut;
use crate::model::evidence::plan::Check;
use crate::ops::project::configure::{self, Config};
pub use crate::ops::setup::doctor::trial_findings;
pub use crate::ops::setup::init::Results as TrialResults;
use crate::ops::setup::init::{self, Options};
use crate::present::tone::{Sentence, Tone};

#[derive(Clone, Serialize, Deserialize)]
pub struct Init {
    pub shared: bool,
    pub with_trial: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ConfigWritten {
    pub path: PathBuf,
    pub checks: Vec<Check>,
    pub setup: Option<Vec<String>>,
    /// Everything in the file that runs something, in full.
    pub commands: Vec<String>,
    pub left_out: Vec<LeftOut>,
    pub trial: Option<TrialResults>,
}

impl ConfigWritten {
    pub fn describe(&self) -> Vec<Sentence> {
        let mut lines = Tone::Plain.lines(0, &format!("Wrote {}", self.path.display()));
        for command in &self.commands {
            lines.extend(Tone::Strong.lines(2, command));
        }
        for LeftOut { name, reason, .. } in &self.left_out {
            lines.extend(Tone::Doubt.lines(0, &format!("Left out {name}: {reason}.")));
        }
        if self.checks.is_empty() {
            let words = "Found no test command that Sluice can run. Put yours in that file.";
            lines.extend(Tone::Doubt.lines(0, words));
        }
        lines
    }
}

impl Action for Init {
    type Output = ConfigWritten;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<ConfigWritten> {
        let options = Options {
            shared: self.shared,
            with_trial: self.with_trial,
        };
        let written = init::init(&*call.project()?, &options, &mut call.reporter()?)?;
        Ok(ConfigWritten {
            path: written.path,
            commands: written.detected.settings().commands(),
            checks: written.detected.checks,
            setup: written.detected.setup,
            left_out: written.detected.left_out,
            trial: written.trial,
        })
    }
}

/// Gives the commands that were newly trusted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trust {
    /// The config on this branch, rather than the one in the operator's checkout.
    pub base: Option<String>,
}

impl Action for Trust {
    type Output = Vec<String>;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<String>> {
        let project = call.project()?;
        let config = Config::load(&project, self.base.as_deref())?;
        let Some(untrusted) = &config.untrusted else {
            config.trusted()?;
            return Ok(Vec::new());
        };
        let confirmation = Confirmation::new("Trust these commands", untrusted.describe(), "trust");
        call.confirm(confirmation.weighing(Weight::Heavy), &untrusted.commands)?;
        configure::trust(&project, untrusted)?;
        Ok(untrusted.commands.clone())
    }
}
