use serde::Serialize;

use super::{new, show};
use crate::cli::LaneArg;
use crate::cli::output::json;
use crate::cli::session::Session;
use crate::model::agent::message::Fate;
use crate::model::base::error::{Error, Outcome, Result};
use crate::model::base::ids::MessageId;
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::ops::agents::send;
use crate::ops::{Project, status};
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
    /// Put it into the present turn, rather than after it
    #[arg(long)]
    steer: bool,
}

impl Args {
    pub fn text(&self) -> &str {
        self.second.as_ref().unwrap_or(&self.first)
    }
}

#[derive(Serialize)]
struct Sent<'a> {
    lane: &'a str,
    #[serde(flatten)]
    message: json::Message<'a>,
}

pub fn run(session: &Session, args: Args) -> Result<Outcome> {
    let project = session.project()?;
    new::refuse_mistyped_option(args.text())?;
    if args.second.is_none() && project.find(Some(&args.first)).is_ok() {
        return Err(Error::refused("the message is missing").hint("give it after the lane's name"));
    }
    let lane = project.find(args.second.as_ref().map(|_| args.first.as_str()))?;
    let text = if args.text() == "-" {
        session.input("the message")?
    } else {
        args.text().to_owned()
    };
    session.permit(&[&text])?;
    let id = send::send(&project, lane.id, &text, args.steer)?;
    report(session, &project, &lane, id)
}

/// Says what became of a message.
pub fn report(session: &Session, project: &Project, lane: &Lane, id: MessageId) -> Result<Outcome> {
    let mut view = LaneView::new(status::state_of(project, lane.id)?, None);
    view.lane_state
        .lane
        .outbox
        .0
        .retain(|message| message.id == id);
    let message = view
        .lane()
        .outbox
        .get(id)
        .ok_or_else(|| Error::inconclusive("later messages have hidden this one's fate"))?;
    session.console.result(
        &Sent {
            lane: lane.name(),
            message: json::message(message, &view),
        },
        &wording::messages(&view),
    );
    Ok(match message.fate {
        Fate::Queued | Fate::Accepted => Outcome::Done,
        Fate::Refused(_) => Outcome::Negative,
        Fate::Unknown => Outcome::Inconclusive,
    })
}

pub fn stop(session: &Session, args: LaneArg) -> Result<()> {
    let project = session.project_to_change()?;
    let lane = project.find(args.lane.as_deref())?;
    let withdrawn = match send::stop(&project, lane.id)? {
        0 => String::new(),
        count => format!(", and {} withdrawn", text::count(count, "queued message")),
    };
    let state = status::state_of(&project, lane.id)?.status().state;
    show::briefly(
        session,
        &project,
        lane.id,
        &format!("{} is {}{withdrawn}", lane.name(), state.word()),
    )
}
