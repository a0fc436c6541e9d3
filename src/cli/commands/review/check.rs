use serde::Serialize;

use super::evidence;
use crate::cli::commands::lanes::show;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::base::error::{Outcome, Result};
use crate::model::evidence::plan::Check;
use crate::model::evidence::receipt::{Asker, Receipt, Verdict};
use crate::ops::checks::check::{self, Checked};
use crate::ops::landing::land;
use crate::ops::project::job::Selection;
use crate::present::tone::{Sentence, Tone};

#[derive(Default, clap::Args)]
pub struct Args {
    /// The lane's name. Inside its worktree this may be left out
    lane: Option<String>,
    /// The checks to run [default: all in its plan]
    names: Vec<String>,
    /// A command to run in their place. Unless it is a planned check's, it only leaves a receipt
    #[arg(last = true, value_name = "CMD", conflicts_with = "names")]
    command: Vec<String>,
    /// First run them on the commit that the lane forked from, unless that has been done
    #[arg(long, conflicts_with = "command")]
    control: bool,
    /// Stop the checks that are running, with no verdict
    #[arg(long, conflicts_with_all = ["names", "command", "control"])]
    cancel: bool,
    /// Show the checks' output as it comes
    #[arg(long, short)]
    verbose: bool,
}

#[derive(Serialize)]
struct CheckReport<'a> {
    #[serde(flatten)]
    ledger: json::Ledger<'a>,
    runs: Vec<json::Receipt<'a>>,
}

impl Args {
    pub fn of(names: Vec<String>) -> Self {
        Self {
            names,
            ..Self::default()
        }
    }
}

pub fn run(session: &Session, mut args: Args) -> Result<Outcome> {
    let unplanned = !args.command.is_empty();
    let project = session.project()?;
    if unplanned || args.cancel || session.is_for_agent_of_another(&project) {
        session.permit(&[])?;
    }
    if let Some(name) = args
        .lane
        .take_if(|word| !unplanned && project.is_within_lane_and_not_a_lane(word))
    {
        args.names.insert(0, name);
    }
    let lane = project.find(args.lane.as_deref())?;
    if args.cancel {
        let words = if check::cancel(&project, lane.id)? {
            "Cancelled."
        } else {
            "No check was running."
        };
        return show::briefly(session, &project, lane.id, words).map(|()| Outcome::Done);
    }
    let mut reporter = session.reporter(args.verbose || unplanned)?;
    if args.control {
        land::control(&project, lane.id, &args.names, &mut reporter)?;
    }
    // The command of a planned check is held to what the plan expects of it, however it is started.
    let is_this_command =
        |check: &&Check| check.definition.argv == args.command && check.definition.cwd.is_none();
    let planned = lane
        .plan()
        .checks
        .iter()
        .filter(is_this_command)
        .map(|check| check.name.clone());
    let names: Vec<String> = if unplanned {
        planned.collect()
    } else {
        args.names
    };
    let unplanned = unplanned && names.is_empty();
    let selection = if unplanned {
        Selection::Unplanned(args.command)
    } else {
        Selection::Planned(names)
    };
    let asker = if session.is_for_agent() {
        Asker::Agent
    } else {
        Asker::Operator
    };
    let Checked {
        ledger,
        runs,
        outcome,
    } = check::check(&project, lane.id, &selection, asker, &mut reporter)?;
    let lines = if unplanned {
        runs.iter().map(verdict).collect()
    } else {
        evidence::describe(&project, &lane, &ledger)
    };
    let runs = runs
        .iter()
        .map(|run| json::receipt(run, &project.layout))
        .collect();
    session.console.result(
        &CheckReport {
            ledger: json::ledger(&ledger, &project.layout),
            runs,
        },
        &lines,
    );
    Ok(outcome)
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
