//! Says what the autopilot is doing in a lane, or what keeps the lane from going on.

use super::row::remark;
use crate::model::agent::pane::Spent;
use crate::model::attention;
use crate::model::autopilot::{self, Assessment, Need, Step};
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::model::lane::autopilot::Budget;
use crate::model::lane::comment::Comment;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Sentence, Tone};

pub fn autopilot(assessment: &Assessment, now: Timestamp) -> Phrase {
    let reason = text::line(&assessment.reason);
    match (assessment.step, assessment.round) {
        (Step::Parked, _) => {
            let wait = text::age(assessment.not_before.since(now));
            Tone::Doubt.say(format!("{reason}, and resumes in {wait}"))
        }
        (Step::Stopped, _) if assessment.need == Some(Need::Fixing) => Tone::Bad.say(reason),
        (Step::Stopped | Step::Paused, _) => Tone::Doubt.say(reason),
        (_, Some((round, limit))) => Tone::Active.say(format!("{reason}, {round} of {limit}")),
        (_, None) => Tone::Active.say(reason),
    }
}

/// What takes the first place in a lane's row, unless the lane is landing.
pub(super) fn foremost(view: &LaneView, now: Timestamp) -> Option<Phrase> {
    if let Some(question) = autopilot::open_question(&view.lane_state) {
        return Some(Tone::Doubt.say(format!("asks: {}", text::line(question))));
    }
    let pane = view.lane_state.pane.as_ref();
    if let Some(since) = pane.and_then(|pane| pane.stalled_since) {
        let silence = text::age(now.since(since));
        return Some(Tone::Doubt.say(format!("stalled: no progress for {silence}")));
    }
    if let Some(obstacle) = attention::obstacle(view) {
        return Some(Tone::Doubt.say(format!("interrupted, since {obstacle}")));
    }
    attention::autopilot(view).map(|assessment| autopilot(&assessment, now))
}

/// One line on what is happening in the lane, if there is anything to say.
pub fn activity(view: &LaneView, now: Timestamp) -> Option<String> {
    if let Some(question) = autopilot::open_question(&view.lane_state) {
        return Some(text::line(question));
    }
    let detail = view.lane_state.status().detail;
    if detail.is_some() && attention::autopilot(view).is_none() {
        return detail;
    }
    Some(remark(view, now).text).filter(|words| !words.is_empty())
}

pub fn comments<'a>(comments: impl IntoIterator<Item = &'a Comment>) -> Vec<Sentence> {
    let mut lines = Vec::new();
    for Comment { spot, text, .. } in comments {
        lines.extend(Tone::Strong.lines(2, &format!("{}:{}", spot.path, spot.line)));
        lines.extend(Tone::Plain.lines(4, text));
    }
    lines
}

/// The lines of `show` about the autopilot, and about a second agent's review.
pub fn autopilot_details(view: &LaneView, now: Timestamp) -> Vec<Sentence> {
    let mut lines = Vec::new();
    if let Some(phrase) = foremost(view, now).filter(|_| !view.lane().is_landing()) {
        let label = if attention::autopilot(view).is_some() {
            "Autopilot: "
        } else {
            "Its agent: "
        };
        lines.push(Sentence::new(0, [Tone::Plain.say(label), phrase]));
    }
    if view.lane().findings().next().is_some() {
        lines.extend(Tone::Plain.lines(0, "A second agent's opinion:"));
        lines.extend(comments(view.lane().findings()));
    }
    lines
}

/// What has been spent today, and of how much.
pub fn spending(spent: Spent, budget: Budget) -> String {
    let mut words = format!("Spent today: {} tokens", spent.tokens);
    if let Some(limit) = budget.tokens {
        words += &format!(" of {limit}");
    }
    if spent.usd > 0.0 || budget.usd.is_some() {
        words += &format!(", ${:.2}", spent.usd);
    }
    if let Some(limit) = budget.usd {
        words += &format!(" of ${limit:.2}");
    }
    words + "."
}
