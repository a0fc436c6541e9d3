use std::path::Path;

use serde::Serialize;

use super::doctor;
use crate::cli::session::Session;
use crate::config::detect::LeftOut;
use crate::model::base::error::Result;
use crate::ops::setup::doctor::trial_findings;
use crate::ops::setup::init::{self, Initialized, Options, Results};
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
    trial: Option<&'a Results>,
}

#[derive(Serialize)]
struct Check<'a> {
    name: &'a str,
    argv: &'a [String],
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project_to_change()?;
    let options = Options {
        shared: args.shared,
        with_trial: !args.no_trial,
    };
    let Initialized {
        path,
        detected,
        trial,
    } = init::init(&project, &options, &mut session.reporter(false)?)?;

    let mut lines = Tone::Plain.lines(0, &format!("Wrote {}", path.display()));
    lines.extend(
        detected
            .settings()
            .commands()
            .iter()
            .flat_map(|command| Tone::Strong.lines(2, command)),
    );
    for LeftOut { name, reason, .. } in &detected.left_out {
        lines.extend(Tone::Doubt.lines(0, &format!("Left out {name}: {reason}.")));
    }
    if detected.checks.is_empty() {
        lines.extend(Tone::Doubt.lines(
            0,
            "Found no test command that Sluice can run. Put yours in that file.",
        ));
    }
    if let Some(trial) = &trial {
        lines.extend(doctor::table(&trial_findings(trial)));
        let all_work = trial
            .checks
            .iter()
            .all(|check| check.finding.is_good() || check.left_out);
        if !trial.is_complete() || !all_work {
            lines.extend(Tone::Doubt.lines(0, "`sluice doctor --checks` repeats the trial."));
        }
    }

    let checks = detected.checks.iter().map(|check| Check {
        name: &check.name,
        argv: &check.definition.argv,
    });
    let written = Written {
        path: &path,
        checks: checks.collect(),
        setup: detected.setup.as_deref(),
        left_out: &detected.left_out,
        trial: trial.as_ref(),
    };
    session.console.result(&written, &lines);
    Ok(())
}
