use std::time::Duration;

use super::show;
use crate::api::commands::{Until, WaitForLane};
use crate::cli::LaneArg;
use crate::cli::session::{Session, one_of};
use crate::model::agent::pane::State;
use crate::model::base::error::Result;
use crate::model::base::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// starting, working, waiting, settled, error, exited, stopped or unknown; landed; or checked,
    /// which is settled or exited with the automatic checks and repairs over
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
    let mut known: Vec<_> = (State::ALL.iter())
        .map(|state| (state.word(), Until::State(*state)))
        .collect();
    known.push(("checked", Until::Checked));
    known.push(("landed", Until::Landed));
    one_of(&known, word)
}

fn seconds(word: &str) -> Result<Duration, &'static str> {
    text::duration(word).ok_or(text::DURATION_HINT)
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let is_for_landing = args.until.contains(&Until::Landed);
    let waited = session.run(WaitForLane {
        lane: args.lane.into(),
        until: args.until,
        timeout: args.timeout,
    })?;
    let mut words = format!("{} is {}", waited.lane.name(), waited.state.word());
    if let Some(landing) = waited.lane.landings.last()
        && (is_for_landing || waited.lane.is_closed())
    {
        words = format!(
            "{} has landed as {}",
            waited.lane.name(),
            landing.commit.short()
        );
    }
    if let Some(ledger) = &waited.ledger {
        words += &format!("; its evidence reads {}", ledger.worst().word());
        if !ledger.holds.is_empty() {
            words += ", and it is held";
        }
    }
    show::briefly(session, waited.lane.id, &words)
}
