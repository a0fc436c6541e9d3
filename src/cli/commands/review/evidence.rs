use crate::api::commands::{Evidence, ExportEvidence, ReadCheckLog, ReadEvidence, SetAside, Tick};
use crate::api::{LaneRef, Layout, json};
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::ids::ReceiptId;
use crate::model::evidence::ledger::{CheckReading, Reading};
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// Take this receipt out of the ledger, such as a run during which the database was down
    #[arg(long, value_name = "RECEIPT", requires = "reason")]
    set_aside: Option<i64>,
    /// The reason to record
    #[arg(long, requires = "set_aside")]
    reason: Option<String>,
    /// Say that this code meets the criterion with this number, which has no checks
    #[arg(long, value_name = "N")]
    tick: Option<usize>,
    /// Remove the tick from the criterion with this number
    #[arg(long, value_name = "N", conflicts_with = "tick")]
    untick: Option<usize>,
    /// As Markdown, with secrets masked, for a pull request or a colleague
    #[arg(long)]
    markdown: bool,
    /// Print this check's log so far
    #[arg(long, value_name = "CHECK", conflicts_with = "markdown")]
    log: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let lane: LaneRef = args.lane.into();
    if let Some((receipt, reason)) = args.set_aside.zip(args.reason) {
        session.run(SetAside {
            lane: lane.clone(),
            receipt: ReceiptId(receipt),
            reason,
        })?;
    }
    if let Some(criterion) = args.tick.or(args.untick) {
        session.run(Tick {
            lane: lane.clone(),
            criterion,
            tree: None,
            is_met: args.tick.is_some(),
        })?;
    }
    if let Some(check) = args.log {
        let log = session.run(ReadCheckLog { lane, check })?;
        session.console.bytes(&log, |_| Tone::Plain);
    } else if args.markdown {
        session.console.text(&session.run(ExportEvidence { lane })?);
    } else {
        let evidence = session.run(ReadEvidence { lane })?;
        let mut lines = describe(&evidence);
        lines.extend(wording::claim(&evidence.lane));
        session
            .console
            .result(&json::ledger(&evidence.ledger, &evidence.layout), &lines);
    }
    Ok(())
}

pub fn describe(
    Evidence {
        lane,
        ledger,
        layout,
    }: &Evidence,
) -> Vec<Sentence> {
    let name = lane.name();
    let mut lines = wording::ledger(ledger, process::now());
    lines.extend(logs(layout, &ledger.checks));
    if !ledger.holds.is_empty() {
        let hint =
            format!("`sluice accept {name}` shows the lines, and asks whether to accept them.");
        lines.extend(Tone::Faint.lines(0, &hint));
    }
    if ledger.checks.is_empty() {
        let hint = format!(
            "No checks, so nothing is established. Run `sluice init`, then `sluice replan {name}`."
        );
        lines.extend(Tone::Doubt.lines(0, &hint));
    }
    lines
}

/// Where the whole output is, for the checks that did not pass.
pub fn logs(layout: &Layout, checks: &[CheckReading]) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for check in checks {
        if check.reading <= Reading::Inconclusive
            && let Some(run) = &check.receipt
        {
            let path = layout.log(run.lane, run.id);
            lines
                .extend(Tone::Faint.lines(0, &format!("log of {}: {}", run.check, path.display())));
        }
    }
    lines
}
