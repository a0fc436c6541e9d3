//! Tells the operator that the autopilot cannot go on in a lane.

use super::{is_unchanged, log};
use crate::model::autopilot::{self, Step, Subject};
use crate::model::base::error::Result;
use crate::model::base::hook::Hook;
use crate::model::base::ids::Revision;
use crate::model::base::text;
use crate::model::lane::autopilot::Note;
use crate::model::lane::{Event, Lane};
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};
use crate::process;
use crate::process::lock::Lock;

pub fn report(
    project: &Project,
    subject: &Subject,
    reason: &str,
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = subject.view.lane();
    let assessment = autopilot::assess(&subject.view, &subject.conditions);
    let parked = assessment.filter(|assessment| assessment.step == Step::Parked);
    let words = match &parked {
        Some(parked) => {
            let wait = text::age(parked.not_before.since(process::now()));
            format!("{reason}, and resumes it in {wait}")
        }
        None => format!("stopped: {reason}"),
    };
    let is_new = lane.autopilot.reported.as_deref() != Some(reason);
    let must_notify = {
        // Two lanes must not both think that they are the first with the same news.
        let _turn = Lock::take(&project.layout.autopilot_report_lock())?;
        let is_repeat = if is_new {
            is_known_from_another_lane(project, lane, reason)?
        } else {
            lane.autopilot.is_report_a_repeat
        };
        project.journal.write(|writer| {
            if !is_unchanged(writer, lane)? {
                return Ok(false);
            }
            if is_new {
                log(writer, lane, words)?;
            }
            let reported = Note::Reported {
                reason: reason.into(),
                is_repeat,
            };
            writer.append(lane.id, &Event::Autopilot(reported))?;
            Ok(is_new && !is_repeat)
        })?
    };
    // The supervisor announces a usage limit, and the end of the checks that follow a turn.
    let pane = subject.view.lane_state.pane.as_ref();
    let is_announced = pane.is_some_and(|pane| pane.checking)
        && !autopilot::is_approved(lane, &subject.conditions.policy);
    if must_notify && parked.is_none() && !is_announced {
        run_attention_hook(project, lane, reporter);
    }
    Ok(())
}

fn is_known_from_another_lane(project: &Project, lane: &Lane, reason: &str) -> Result<bool> {
    if !autopilot::is_about_the_base(lane, reason) {
        return Ok(false);
    }
    let rows = project.journal.lanes_since(Revision(0), false)?.changed;
    Ok((rows.iter()).any(|row| row.lane.autopilot.reported.as_deref() == Some(reason)))
}

pub fn run_attention_hook(project: &Project, lane: &Lane, reporter: &mut Reporter) {
    let variables = [("SLUICE_ATTENTION", "autopilot")];
    hooks::after(project, lane, Hook::Attention, &variables, reporter);
}
