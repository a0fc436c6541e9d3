use super::{new, show};
use crate::api::commands::{FindLane, SendMessage, Sent, StopAgent};
use crate::api::{LaneRef, json};
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::text;
use crate::present::wording;

#[derive(clap::Args)]
#[command(override_usage = "sluice send [OPTIONS] [LANE] <TEXT>")]
pub struct Args {
    /// The lane's name. Inside its worktree this may be left out
    #[arg(value_name = "LANE", allow_hyphen_values = true)]
    first: String,
    /// The message, or - to read it from stdin
    #[arg(value_name = "TEXT", allow_hyphen_values = true)]
    second: Option<String>,
    /// Deliver the message during the current turn, rather than after it
    #[arg(long)]
    steer: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let (lane, text) = match args.second {
        Some(text) => (LaneRef::Named(args.first), text),
        None => (LaneRef::Here, args.first),
    };
    new::refuse_mistyped_option(&text)?;
    if lane == LaneRef::Here
        && session
            .run(FindLane {
                lane: text.clone().into(),
            })
            .is_ok()
    {
        return Err(Error::refused("the message is missing").hint("give it after the lane's name"));
    }
    let sent = session.run(SendMessage {
        lane,
        text: session.text_or_input(&text, "the message")?,
        steer: args.steer,
    })?;
    Ok(report(session, &sent))
}

/// Says what became of a message.
pub fn report(session: &Session, sent: &Sent) -> Outcome {
    session
        .console
        .result(&json::sent(sent), &wording::messages(&sent.view));
    sent.outcome()
}

pub fn stop(session: &Session, args: LaneArg) -> Result<()> {
    let stopped = session.run(StopAgent { lane: args.into() })?;
    let lane = &stopped.lane_state.lane;
    let mut words = format!(
        "{} is {}",
        lane.name(),
        stopped.lane_state.status().state.word()
    );
    if stopped.withdrawn > 0 {
        words += &format!(
            ", and {} withdrawn",
            text::count(stopped.withdrawn, "queued message")
        );
    }
    show::briefly(session, lane.id, &words)
}
