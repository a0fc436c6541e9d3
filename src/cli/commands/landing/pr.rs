use super::land;
use crate::cli::commands::lanes::send;
use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::ops::landing::land::LandOptions;
use crate::ops::landing::pull;
use crate::ops::status;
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
    /// Push nothing, and ask how the pull request stands
    #[arg(long, conflicts_with_all = ["draft", "message"])]
    status: bool,
    /// Push nothing, and send the agent CI's failures and the new review comments
    #[arg(long, conflicts_with_all = ["draft", "message", "status"])]
    feedback: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = if args.feedback {
        session.project_to_change()?
    } else {
        session.project()?
    };
    let lanes = project.find_all(&args.lanes)?;
    if args.feedback {
        let [lane] = lanes.as_slice() else {
            return Err(Error::refused("--feedback takes one lane").hint("name one"));
        };
        let message = pull::send_feedback(&project, lane.id, &mut session.reporter(false)?)?;
        return send::report(session, &project, lane, message);
    }
    if args.status {
        let mut reporter = session.reporter(false)?;
        let fresh = |lane: &Lane| {
            pull::refresh(&project, lane.id, &mut reporter)
                .and_then(|_| status::view(&project, lane.id))
        };
        let views = lanes.iter().map(fresh).collect::<Result<Vec<_>>>()?;
        let row = |view: &LaneView| {
            let url = view
                .lane()
                .pull
                .as_ref()
                .map_or("no pull request", |pull| &pull.url);
            [
                Tone::Strong.say(view.lane().name()),
                wording::pull(view),
                Tone::Faint.say(url),
            ]
        };
        session.console.result(
            &json::lanes(&views),
            &console::table(&views.iter().map(row).collect::<Vec<_>>()),
        );
        return Ok(Outcome::Done);
    }
    let options = LandOptions {
        message: args.message,
        pull: true,
        draft: args.draft,
        ..LandOptions::default()
    };
    let orders = land::confirm(session, &project, &lanes, &options, |_| Ok(()))?;
    land::carry_out(session, &project, &orders, false)
}
