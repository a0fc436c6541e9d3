use super::session::Session;
use super::{LaneArg, json};
use crate::model::error::Result;
use crate::model::ids::ReceiptId;
use crate::model::lane::Lane;
use crate::model::ledger::{CheckReading, Ledger, Reading};
use crate::model::receipt::Receipt;
use crate::model::wording::{self, Sentence, Tone};
use crate::ops::inspect::{self, Content};
use crate::ops::{Project, check};
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Take this receipt out of the ledger, such as a run during which the database was down
    #[arg(long, value_name = "RECEIPT", requires = "reason")]
    pub set_aside: Option<i64>,
    /// Why, for the record
    #[arg(long, requires = "set_aside")]
    reason: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = if args.set_aside.is_some() { session.project_to_change()? } else { session.project()? };
    let lane = project.find(args.lane.lane.as_deref())?;
    if let Some((receipt, reason)) = args.set_aside.zip(args.reason) {
        check::set_aside(&project, lane.id, ReceiptId(receipt), &reason)?;
    }
    let ledger = inspect::ledger(&project, &lane, Content::glance(&project, &lane).as_ref());
    session.console.result(&json::ledger(&ledger, &project.layout), &describe(&project, &lane, &ledger));
    Ok(())
}

pub fn describe(project: &Project, lane: &Lane, ledger: &Ledger) -> Vec<Sentence> {
    let mut lines = wording::ledger(ledger, process::now());
    lines.extend(logs(project, &ledger.checks));
    if ledger.checks.is_empty() {
        let hint = format!(
            "No checks, so nothing is established. Run `sluice init`, then `sluice replan {}`.",
            lane.name()
        );
        lines.extend(Tone::Doubt.lines(0, &hint));
    }
    lines
}

/// Where the whole output is, for the checks that did not pass.
pub fn logs(project: &Project, checks: &[CheckReading]) -> Vec<Sentence> {
    let runs =
        checks.iter().filter(|check| check.reading <= Reading::Inconclusive).flat_map(|check| &check.receipt);
    let log =
        |run: &Receipt| format!("log of {}: {}", run.check, project.layout.log(run.lane, run.id).display());
    runs.flat_map(|run| Tone::Faint.lines(0, &log(run))).collect()
}
