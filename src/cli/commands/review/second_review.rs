use serde::Serialize;
use serde_json::json;

use crate::api::commands::ReviewLane;
use crate::cli::LaneArg;
use crate::cli::session::Session;
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::lane::comment::Comment;
use crate::present::tone::Tone;
use crate::present::wording;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    lane: LaneArg,
    /// The role whose agent reviews [default: review]
    #[arg(long)]
    role: Option<String>,
}

#[derive(Serialize)]
struct Finding<'a> {
    path: &'a str,
    line: usize,
    text: &'a str,
}

fn finding(comment: &Comment) -> Finding<'_> {
    Finding {
        path: &comment.spot.path,
        line: comment.spot.line,
        text: &comment.text,
    }
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let review = session.run(ReviewLane {
        lane: args.lane.into(),
        role: args.role,
    })?;
    let count = text::count(review.findings.len(), "finding");
    let heading = format!(
        "{} has {count}. A review is opinion, not evidence.",
        review.agent
    );
    let mut lines = Tone::Plain.lines(0, &heading);
    lines.extend(wording::comments(&review.findings));
    let findings: Vec<_> = review.findings.iter().map(finding).collect();
    let report =
        json!({ "agent": review.agent, "findings": findings, "left_out": review.left_out });
    session.console.result(&report, &lines);
    Ok(())
}
