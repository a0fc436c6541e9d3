use std::time::Duration;

use super::session::Session;
use super::{LaneArg, show};
use crate::model::error::Result;
use crate::model::pane::State;
use crate::model::text;
use crate::ops::inspect;
use crate::ops::wait::{self, Until};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// starting, working, waiting, settled, error, exited, stopped or unknown; or checked, which is
    /// settled or exited with the automatic checks over
    #[arg(long, required = true, value_name = "STATE[,STATE]", value_delimiter = ',', value_parser = until)]
    until: Vec<Until>,
    /// Give up after this long, with exit code 3
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

fn until(word: &str) -> Result<Until, String> {
    let known: Vec<_> = State::ALL
        .iter()
        .map(|state| (state.word(), Until::State(*state)))
        .chain([("checked", Until::Checked)])
        .collect();
    let found = known.iter().find(|(name, _)| *name == word).map(|(_, until)| *until);
    found.ok_or_else(|| text::suggest(word, &known.iter().map(|(name, _)| *name).collect::<Vec<_>>()))
}

fn seconds(word: &str) -> Result<Duration, &'static str> {
    word.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds")
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let project = session.project()?;
    let lane = project.find(args.lane.lane.as_deref())?;
    let state = wait::wait(&project, lane.id, &args.until, args.timeout)?;
    let verdict = (args.until.contains(&Until::Checked) && !session.console.wants_json)
        .then(|| inspect::view(&project, lane.id).ok()?.evidence())
        .flatten()
        .map(|reading| format!("; its evidence reads {}", reading.word()));
    show::briefly(
        session,
        &project,
        lane.id,
        &format!("{} is {}{}", lane.name(), state.word(), verdict.unwrap_or_default()),
    )
}
