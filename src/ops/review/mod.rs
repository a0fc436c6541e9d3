//! What the operator does with a ledger: ticks a criterion, reads a log, passes it on.

pub mod compare;
pub mod provenance;
pub mod sessions;

use std::fs::File;
use std::io::SeekFrom;
use std::io::{Read, Seek};

use super::agents::send;
use super::project::secrets;
use super::{Project, status};
use crate::model::base::change::Side;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{LaneId, MessageId, ReceiptId, TreeId};
use crate::model::base::text;
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::lane::comment::{self, Comment};
use crate::model::lane::{Event, Lane};
use crate::present::ledger;

/// Ticks the criterion with this number for `tree`, or takes the tick back.
pub fn tick(
    project: &Project,
    lane: &Lane,
    number: usize,
    tree: &TreeId,
    ticked: bool,
) -> Result<()> {
    let criterion = number
        .checked_sub(1)
        .and_then(|at| lane.plan().criteria.get(at));
    let Some(criterion) = criterion.filter(|criterion| criterion.checks.is_empty()) else {
        return Err(Error::refused(format!(
            "criterion {number} is not one that is yours to judge"
        ))
        .hint("`sluice evidence` numbers the criteria that you can tick"));
    };
    project
        .journal
        .append(
            lane.id,
            &Event::Ticked {
                criterion: criterion.text.clone(),
                tree: ticked.then(|| tree.clone()),
            },
        )
        .map(drop)
}

/// The message that tells the agent what is wrong with its present code. Secrets in it are masked
/// when it is sent.
pub fn failure(project: &Project, lane: LaneId) -> Result<String> {
    let view = status::view(project, lane)?;
    let nothing =
        || Error::refused("no check has failed on this code").hint("run the checks first");
    let ledger = view.ledger().ok_or_else(nothing)?;
    let failing: Vec<_> = ledger
        .checks
        .iter()
        .filter(|check| check.reading <= Reading::Inconclusive)
        .collect();
    if !failing.is_empty() {
        let heading =
            "Sluice ran the checks on your work, and these did not pass. Please fix the cause.";
        return Ok(ledger::for_agent(heading, &failing, ledger));
    }
    if !ledger.holds.is_empty() {
        return Ok(ledger::of_holds(&ledger.holds));
    }
    let rejection = view.rejection().ok_or_else(nothing)?;
    let heading = format!(
        "Your work could not land on {}: {}. Please fix that.",
        view.lane().opening.base,
        rejection.error
    );
    let checks: Vec<_> = rejection.checks.iter().collect();
    Ok(ledger::for_agent(&heading, &checks, ledger))
}

pub fn markdown(project: &Project, lane: &Lane, ledger: &Ledger) -> String {
    ledger::markdown(
        &lane.opening.title,
        ledger,
        lane.claim.as_deref(),
        &secrets::of_lane(project, lane),
    )
}

/// The last `limit` bytes of a run's log, which may still be growing.
pub fn log(project: &Project, lane: LaneId, receipt: ReceiptId, limit: u64) -> Result<Vec<u8>> {
    let path = project.layout.log(lane, receipt);
    let mut bytes = Vec::new();
    let read = File::open(&path).and_then(|mut file| {
        let skipped = file.metadata()?.len().saturating_sub(limit);
        if skipped > 0 {
            bytes.extend(
                format!(
                    "[{} left out here]\n",
                    text::count(skipped as usize, "byte")
                )
                .bytes(),
            );
        }
        file.seek(SeekFrom::Start(skipped))?;
        file.take(limit).read_to_end(&mut bytes)
    });
    read.context(format_args!("cannot read the log {}", path.display()))
        .map(|_| bytes)
}

/// Marks this version of a file as read, or with none takes the mark away.
pub fn mark_viewed(
    project: &Project,
    lane: LaneId,
    path: String,
    version: Option<Side>,
) -> Result<()> {
    // What changes later is shown against this version, so the repository has to have it.
    if version.is_some() {
        provenance::keep(project, &project.lane(lane)?)?;
    }
    project
        .journal
        .append(lane, &Event::Viewed { path, version })
        .map(drop)
}

/// A blank text takes the line's comment away.
pub fn comment(project: &Project, lane: LaneId, comment: Comment) -> Result<()> {
    project
        .journal
        .append(lane, &Event::Commented(comment))
        .map(drop)
}

/// Sends the lane's comments as one message.
pub fn send_comments(project: &Project, lane: LaneId) -> Result<MessageId> {
    let lane = project.lane(lane)?;
    let heading = "Review comments on your changes. Please address each.";
    let message = comment::message(heading, &lane.comments);
    send::send_and(project, lane.id, &message, false, |writer| {
        writer.append(lane.id, &Event::CommentsSent).map(drop)
    })
}
