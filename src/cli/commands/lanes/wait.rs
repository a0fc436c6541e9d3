use std::time::Duration;

use super::show;
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::agent::pane::State;
use crate::model::base::error::{Error, Result};
use crate::model::base::text;
use crate::ops::lanes::wait::{self, Until};
use crate::ops::status;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// starting, working, waiting, settled, error, exited, stopped or unknown; or checked, which is
    /// settled or exited with the automatic checks over
    #[arg(
        long,
        required = true,
        value_name = "STATE[,STATE]",
        value_delimiter = ',',
        value_parser = until
    )]
    until: Vec<Until>,
    /// Give up with exit code 3 after this many seconds, or after a time such as 10m
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn until(word: &str) -> Result<Until, String> {
    let known: Vec<_> = State::ALL
        .iter()
        .map(|state| (state.word(), Until::State(*state)))
        .chain([("checked", Until::Checked)])
        .collect();
    let found = known
        .iter()
        .find(|(name, _)| *name == word)
        .map(|(_, until)| *until);
    found.ok_or_else(|| {
        text::suggest(
            word,
            &known.iter().map(|(name, _)| *name).collect::<Vec<_>>(),
        )
    })
}

fn seconds(word: &str) -> Result<Duration, &'static str> {
    word.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .or_else(|| humantime::parse_duration(word).ok())
        .ok_or("give a number of seconds, or a time such as 10m")
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    let state = wait::wait(&project, lane.id, &args.until, args.timeout)?;
    let is_checked = args.until.contains(&Until::Checked) && state.is_at_rest();
    let view = is_checked
        .then(|| status::view(&project, lane.id).ok())
        .flatten();
    let ledger = view.as_ref().and_then(|view| view.ledger());
    // A hold is an answer in itself, and may be the very reason that a check was not run.
    let mut checks = ledger
        .iter()
        .filter(|ledger| ledger.holds.is_empty())
        .flat_map(|ledger| &ledger.checks);
    if let Some(check) = checks.find(|check| check.could_not_start()) {
        let reason = check.reason.as_deref().unwrap_or_default();
        return Err(Error::inconclusive(format!(
            "the check `{}` of {} {reason}",
            check.name,
            lane.name()
        ))
        .hint(format!(
            "fix the cause, then run `sluice check {}`",
            lane.name()
        )));
    }
    let verdict = ledger.map(|ledger| {
        let held = if ledger.holds.is_empty() {
            ""
        } else {
            ", and it is held"
        };
        format!("; its evidence reads {}{held}", ledger.worst().word())
    });
    show::briefly(
        session,
        &project,
        lane.id,
        &format!(
            "{} is {}{}",
            lane.name(),
            state.word(),
            verdict.unwrap_or_default()
        ),
    )
}
