use crate::cli::LaneArg;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::ReceiptId;
use crate::model::evidence::ledger::{CheckReading, Ledger, Reading};
use crate::model::evidence::receipt::Receipt;
use crate::model::lane::Lane;
use crate::ops::checks::check;
use crate::ops::project::secrets;
use crate::ops::status::{self, Content};
use crate::ops::{Project, review};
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
    /// Why, for the record
    #[arg(long, requires = "set_aside")]
    reason: Option<String>,
    /// Say that this code meets the criterion with this number, which has no checks
    #[arg(long, value_name = "N")]
    tick: Option<usize>,
    /// Take that back
    #[arg(long, value_name = "N", conflicts_with = "tick")]
    untick: Option<usize>,
    /// As Markdown, with secrets masked, for a pull request or a colleague
    #[arg(long)]
    markdown: bool,
    /// Print the log of this check, as far as it has come
    #[arg(long, value_name = "CHECK", conflicts_with = "markdown")]
    log: Option<String>,
}

impl Args {
    pub fn changes_something(&self) -> bool {
        self.set_aside.is_some() || self.tick.or(self.untick).is_some()
    }
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = if args.changes_something() {
        session.project_to_change()?
    } else {
        session.project()?
    };
    let lane = project.find(args.lane.lane.as_deref())?;
    if let Some((receipt, reason)) = args.set_aside.zip(args.reason) {
        check::set_aside(&project, lane.id, ReceiptId(receipt), &reason)?;
    }
    let content = Content::scratch_snapshot(&project, &lane);
    if let Some(number) = args.tick.or(args.untick) {
        review::tick(
            &project,
            &lane,
            number,
            &content.as_ref().map_err(Error::clone)?.snapshot.tree,
            args.tick.is_some(),
        )?;
    }
    let lane = project.lane(lane.id)?;
    let ledger = status::ledger(&project, &lane, content.as_ref());
    let text = match args.log {
        Some(name) => {
            lane.plan().select(std::slice::from_ref(&name))?;
            let never = || {
                Error::refused(format!("{name} has no run to show")).hint("`sluice check` runs it")
            };
            let run = ledger
                .check(&name)
                .and_then(CheckReading::shown_run)
                .ok_or_else(never)?;
            let mut log = review::log(&project, lane.id, run, u64::MAX)?;
            if session.is_read_by_agent() {
                log = secrets::of_lane(&project, &lane)
                    .mask(&String::from_utf8_lossy(&log))
                    .into_bytes();
            }
            Some(log)
        }
        None => args
            .markdown
            .then(|| review::markdown(&project, &lane, &ledger).into_bytes()),
    };
    match text {
        Some(text) if session.console.wants_json => {
            session.console.json(&String::from_utf8_lossy(&text))
        }
        Some(text) => session.console.verbatim(&text, |_| Tone::Plain),
        None => session.console.result(
            &json::ledger(&ledger, &project.layout),
            &[describe(&project, &lane, &ledger), wording::claim(&lane)].concat(),
        ),
    }
    Ok(())
}

pub fn describe(project: &Project, lane: &Lane, ledger: &Ledger) -> Vec<Sentence> {
    let mut lines = wording::ledger(ledger, process::now());
    lines.extend(logs(project, &ledger.checks));
    if !ledger.holds.is_empty() {
        let hint = format!(
            "`sluice accept {}` shows the lines, and asks whether to accept them.",
            lane.name()
        );
        lines.extend(Tone::Faint.lines(0, &hint));
    }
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
    let runs = checks
        .iter()
        .filter(|check| check.reading <= Reading::Inconclusive)
        .flat_map(|check| &check.receipt);
    let log = |run: &Receipt| {
        format!(
            "log of {}: {}",
            run.check,
            project.layout.log(run.lane, run.id).display()
        )
    };
    runs.flat_map(|run| Tone::Faint.lines(0, &log(run)))
        .collect()
}
