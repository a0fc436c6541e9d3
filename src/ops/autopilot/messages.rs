//! Writes and queues the autopilot's messages. Each is recorded with its cause, or not at all.

use super::{chores, hosts, is_unchanged, log};
use crate::forge::Feedback;
use crate::model::agent::message::Fate;
use crate::model::autopilot::LaneAction;
use crate::model::autopilot::{self, Subject};
use crate::model::base::error::{Error, Kind, Result};
use crate::model::base::ids::{MessageId, TreeId};
use crate::model::base::text;
use crate::model::landing::pull;
use crate::model::lane::autopilot::{Cause, Chore, ChoreFailure, Note, WITHDRAWN_AS_STALE};
use crate::model::lane::{Event, Lane, comment};
use crate::model::status::view::LaneView;
use crate::ops::agents::send;
use crate::ops::hosts::NamedHost;
use crate::ops::landing::pull::forge;
use crate::ops::{Project, Reporter};
use crate::present::ledger;
use crate::store::Writer;

const KEEP_THE_TESTS: &str = "Fix the cause, and leave the existing tests and checks as they are.";

struct Message {
    text: String,
    /// What the log says was sent.
    about: String,
}

pub fn send(
    project: &Project,
    subject: &Subject,
    cause: Cause,
    tree: &Option<TreeId>,
) -> Result<()> {
    let view = &subject.view;
    let message = match cause {
        Cause::Check => failure(view),
        Cause::Conflict => conflict(view),
        Cause::Findings => Some(findings(view.lane())),
        Cause::UsageLimit => Some(Message {
            text: "Your last turn ended at a usage limit, which has now been reset. Please \
                 continue where you stopped."
                .into(),
            about: "a request to continue, since its usage limit has been reset".into(),
        }),
        Cause::PullCi | Cause::PullReview => None,
    };
    let message = message.ok_or_else(|| Error::inconclusive("there is nothing to send"))?;
    queue(
        project,
        view.lane(),
        vec![cause],
        tree,
        &message,
        |_| Ok(()),
    )
}

fn failure(view: &LaneView) -> Option<Message> {
    let ledger = view.ledger()?;
    let mut failing = autopilot::failures_to_repair(view.lane(), ledger);
    let mut heading = "Sluice ran the checks on your work, and these did not pass.".to_owned();
    if failing.is_empty() {
        failing = view.rejection()?.checks.iter().collect();
        let base = view.lane().base_name();
        heading = format!("Your work could not land on {base}, since these checks did not pass.");
    }
    let names: Vec<_> = failing.iter().map(|check| &check.name).collect();
    Some(Message {
        text: ledger::for_agent(&format!("{heading} {KEEP_THE_TESTS}"), &failing, ledger),
        about: format!("the failure of {}", text::list(&names)),
    })
}

fn conflict(view: &LaneView) -> Option<Message> {
    let lane = view.lane();
    let conflicts = &view.open_sync()?.conflicts;
    let files: String = conflicts.iter().map(|path| format!("- {path}\n")).collect();
    let opening = if lane.autopilot.rounds(Cause::Conflict) == 0 {
        let base = lane.base_name();
        format!("Your work is being merged with {base}, and the merge conflicts in:")
    } else {
        "Conflict markers are still left in some of these files:".into()
    };
    Some(Message {
        text: format!(
            "{opening}\n\n{files}\nResolve each conflict so that the intent of both sides is \
             kept, and remove the markers. Change nothing else, since the rest is approved as it \
             is. Do not commit or abort the merge: Sluice commits it."
        ),
        about: format!("the conflict in {}", text::list(conflicts)),
    })
}

fn findings(lane: &Lane) -> Message {
    let heading = "Another agent reviewed your changes. Its comments are opinions: fix what is \
         right, and say why you leave the rest.";
    Message {
        text: comment::message(heading, lane.findings()),
        about: format!(
            "its reviewer's {}",
            text::count(lane.findings().count(), "finding")
        ),
    }
}

fn queue(
    project: &Project,
    lane: &Lane,
    causes: Vec<Cause>,
    tree: &Option<TreeId>,
    message: &Message,
    also: impl FnOnce(&Writer) -> Result<()>,
) -> Result<()> {
    let round = causes
        .first()
        .map_or(0, |cause| lane.autopilot.rounds(*cause))
        + 1;
    let record = |writer: &Writer| {
        if !is_unchanged(writer, lane)? {
            return Err(Error::refused("the lane has moved on").of_kind(Kind::Busy));
        }
        also(writer)?;
        let about = &message.about;
        log(
            writer,
            lane,
            format!("queued a message with {about} (round {round})"),
        )?;
        let sending = Note::Sending {
            causes,
            tree: tree.clone(),
            message: lane.outbox.next_id(),
        };
        writer.append(lane.id, &Event::Autopilot(sending)).map(drop)
    };
    let end = message.text.floor_char_boundary(100_000);
    let text = text::clean(&message.text[..end]);
    send::send_and(project, lane.id, &text, false, record).map(drop)
}

/// CI's failures and the reviewers' comments go as one message, so neither can hide the other.
pub fn read_pull(
    project: &Project,
    subject: &Subject,
    key: &str,
    causes: &[Cause],
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = subject.view.lane();
    let Some((request, pushed)) = lane.open_pull().zip(lane.pushed.as_ref()) else {
        return Ok(());
    };
    let feedback = forge(project, &pushed.remote, reporter).feedback(request.number);
    let Some(host) = NamedHost::of_lane(project, lane.id)? else {
        return pass_on(project, lane, key, causes, feedback);
    };
    let call = hosts::PassOnFeedback {
        lane: lane.id,
        action: LaneAction::ReadPull {
            key: key.into(),
            causes: causes.into(),
        },
        feedback,
    };
    hosts::ask(project, &host, lane.id, &call, reporter)
}

/// Sends the agent what is new in `feedback`, for the causes that have rounds left.
pub(super) fn pass_on(
    project: &Project,
    lane: &Lane,
    key: &str,
    causes: &[Cause],
    feedback: Result<Feedback>,
) -> Result<()> {
    let Some((request, pushed)) = lane.open_pull().zip(lane.pushed.as_ref()) else {
        return Ok(());
    };
    let finish = |failure| chores::record(project, lane, Chore::ReadPull, key, failure, None);
    let mut feedback = match feedback {
        Ok(feedback) => feedback,
        Err(error) => {
            return finish(Some(ChoreFailure {
                cause: format!("#{} cannot be read: {error}", request.number),
                is_temporary: true,
            }));
        }
    };
    (feedback.remarks).retain(|remark| !lane.passed_on.contains(&remark.id));
    let asks_for_work = feedback.remarks.iter().any(|remark| remark.asks_for_work);
    let mut sent = Vec::new();
    if causes.contains(&Cause::PullCi) && !feedback.failures.is_empty() {
        sent.push(Cause::PullCi);
    } else {
        feedback.failures.clear();
    }
    if causes.contains(&Cause::PullReview) && asks_for_work {
        sent.push(Cause::PullReview);
    } else {
        feedback.remarks.clear();
    }
    if sent.is_empty() {
        return finish(asks_for_work.then(|| ChoreFailure {
            cause: format!("#{} has new comments, and no round is left", request.number),
            is_temporary: false,
        }));
    }
    let mut parts = Vec::new();
    if !feedback.failures.is_empty() {
        parts.push("the failure of CI".to_owned());
    }
    if !feedback.remarks.is_empty() {
        parts.push(text::count(feedback.remarks.len(), "comment"));
    }
    let message = Message {
        text: pull::feedback(request, &feedback.failures, &feedback.remarks),
        about: format!("{} from #{}", parts.join(" and "), request.number),
    };
    let tree = Some(pushed.tree.clone());
    queue(project, lane, sent, &tree, &message, |writer| {
        let remarks = feedback.remarks.iter().map(|remark| remark.id).collect();
        writer.append(lane.id, &Event::PassedOn { remarks })?;
        for warning in &feedback.warnings {
            log(writer, lane, warning)?;
        }
        let did = Note::Did {
            chore: Chore::ReadPull,
            key: key.into(),
            failure: None,
        };
        writer.append(lane.id, &Event::Autopilot(did)).map(drop)
    })
}

pub fn withdraw(project: &Project, lane: &Lane, message: MessageId) -> Result<()> {
    project.journal.write(|writer| {
        let outbox = writer.lane(lane.id)?.outbox;
        if !outbox.queued().any(|queued| queued.id == message) {
            return Ok(());
        }
        let withdrawn = Event::MessageFate {
            id: message,
            fate: Fate::Refused(WITHDRAWN_AS_STALE.into()),
        };
        writer.append(lane.id, &withdrawn)?;
        log(
            writer,
            lane,
            "withdrew its message, which the agent had not received",
        )
    })
}
