use super::evidence;
use crate::api::commands::{CancelChecks, RunChecks};
use crate::api::json;
use crate::cli::commands::lanes::show;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::evidence::receipt::{Receipt, Verdict};
use crate::present::tone::{Sentence, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// The lane's name. Inside its worktree this may be left out
    lane: Option<String>,
    /// The checks to run [default: all in its plan]
    names: Vec<String>,
    /// A command to run instead. Unless a check has this command, the run is only recorded
    #[arg(last = true, value_name = "CMD", conflicts_with = "names")]
    command: Vec<String>,
    /// First run the checks on the commit that the lane started from, if not done already
    #[arg(long, conflicts_with = "command")]
    control: bool,
    /// Stop the checks that are running, with no verdict
    #[arg(long, conflicts_with_all = ["names", "command", "control"])]
    cancel: bool,
    /// Show the checks' output as it comes
    #[arg(long, short)]
    verbose: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let lane = args.lane.into();
    if args.cancel {
        let cancelled = session.run(CancelChecks { lane })?;
        show::briefly(session, cancelled.lane, cancelled.describe())?;
        return Ok(Outcome::Done);
    }
    let checked = session.run(RunChecks {
        lane,
        names: args.names,
        shows_output: args.verbose || !args.command.is_empty(),
        argv: args.command,
        with_base: args.control,
    })?;
    let lines = if checked.is_unplanned {
        checked.runs.iter().map(verdict).collect()
    } else {
        evidence::describe(&checked.evidence)
    };
    session.console.result(&json::checks_run(&checked), &lines);
    Ok(checked.outcome)
}

fn verdict(run: &Receipt) -> Sentence {
    let verdict = run.verdict().unwrap_or(Verdict::Inconclusive);
    let tone = match verdict {
        Verdict::Passed => Tone::Good,
        Verdict::Failed => Tone::Bad,
        Verdict::Inconclusive | Verdict::Cancelled => Tone::Doubt,
    };
    let reason = run
        .end
        .iter()
        .flat_map(|end| &end.reason)
        .map(|reason| format!(": {reason}"))
        .collect::<String>();
    let aside = format!(
        "  receipt {}, on tree {}, outside the plan",
        run.id,
        run.snapshot.tree.short()
    );
    Sentence::new(
        0,
        [
            tone.say(verdict.word()),
            Tone::Plain.say(reason),
            Tone::Faint.say(aside),
        ],
    )
}
