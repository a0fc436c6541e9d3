use super::land;
use crate::api::commands::{Land, LandOptions, ProposeLanding, RefreshPulls, SendFeedback};
use crate::api::{LaneRef, json};
use crate::cli::commands::lanes::send;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::status::view::LaneView;
use crate::present::tone::Tone;
use crate::present::wording;

#[derive(clap::Args)]
pub struct Args {
    /// The lanes. Inside a lane's worktree its name may be left out
    lanes: Vec<String>,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// The title and, after a blank line, the text; also the message for uncommitted work
    #[arg(long, short)]
    message: Option<String>,
    /// Refresh the pull request's status, without pushing
    #[arg(long, conflicts_with_all = ["draft", "message"])]
    status: bool,
    /// Send CI failures and new review comments to the agent, without pushing
    #[arg(long, conflicts_with_all = ["draft", "message", "status"])]
    feedback: bool,
    /// Approve the changes and return. Sluice pushes them, and each fix, until they are merged
    #[arg(long, conflicts_with_all = ["status", "feedback"])]
    when_ready: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let mut lanes = LaneRef::all(args.lanes);
    if args.feedback {
        if lanes.len() > 1 {
            return Err(Error::refused("--feedback takes one lane").hint("name one"));
        }
        let lane = lanes.pop().unwrap_or_default();
        return Ok(send::report(session, &session.run(SendFeedback::of(lane))?));
    }
    if args.status {
        let views = session.run(RefreshPulls { lanes })?;
        let row = |view: &LaneView| {
            let pull = view.lane().pull.as_ref();
            [
                Tone::Strong.say(view.lane().name()),
                wording::pull(view),
                Tone::Faint.say(pull.map_or("no pull request", |pull| &pull.url)),
            ]
        };
        let rows: Vec<_> = views.iter().map(row).collect();
        session
            .console
            .result(&json::lanes(&views), &console::table(&rows));
        return Ok(Outcome::Done);
    }
    let proposals = session.run(ProposeLanding {
        lanes,
        all_ready: false,
        options: LandOptions {
            message: args.message,
            pull: true,
            draft: args.draft,
            ..LandOptions::default()
        },
    })?;
    if args.when_ready {
        return land::approve(session, proposals);
    }
    let landings = session.run(Land {
        proposals,
        shows_output: false,
    })?;
    Ok(land::report(session, &landings))
}
