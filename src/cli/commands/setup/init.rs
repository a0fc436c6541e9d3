use std::path::Path;

use serde::Serialize;

use super::doctor;
use crate::api::commands::{Init, TrialResults, trial_findings};
use crate::cli::session::Session;
use crate::config::detect::LeftOut;
use crate::model::base::error::Result;
use crate::present::tone::Tone;

#[derive(clap::Args)]
pub struct Args {
    /// Write .sluice/config.toml, to be committed, rather than a file in the git dir
    #[arg(long)]
    shared: bool,
    /// Only write the config: do not try its set-up and checks in a scratch worktree
    #[arg(long)]
    no_trial: bool,
}

#[derive(Serialize)]
struct Written<'a> {
    path: &'a Path,
    checks: Vec<Check<'a>>,
    setup: Option<&'a [String]>,
    left_out: &'a [LeftOut],
    trial: Option<&'a TrialResults>,
}

#[derive(Serialize)]
struct Check<'a> {
    name: &'a str,
    argv: &'a [String],
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let config = session.run(Init {
        shared: args.shared,
        with_trial: !args.no_trial,
    })?;

    let mut lines = config.describe();
    if let Some(trial) = &config.trial {
        lines.extend(doctor::table(&trial_findings(trial)));
        let all_work = trial
            .checks
            .iter()
            .all(|check| check.finding.is_good() || check.left_out);
        if !trial.is_complete() || !all_work {
            lines.extend(Tone::Doubt.lines(0, "`sluice doctor --checks` repeats the trial."));
        }
    }

    let checks = config.checks.iter().map(|check| Check {
        name: &check.name,
        argv: &check.definition.argv,
    });
    let written = Written {
        path: &config.path,
        checks: checks.collect(),
        setup: config.setup.as_deref(),
        left_out: &config.left_out,
        trial: config.trial.as_ref(),
    };
    session.console.result(&written, &lines);
    Ok(())
}
