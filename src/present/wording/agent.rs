//! Describes a lane's agent: its messages, its requests, its claim and the warnings about it.

use crate::model::agent::approval::{Act, Subject};
use crate::model::agent::message::{Fate, Message};
use crate::model::base::text;
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::present::tone::{Phrase, Sentence, Tone};

pub fn claim(lane: &Lane) -> Vec<Sentence> {
    let Some(claim) = &lane.claim else {
        return Vec::new();
    };
    [
        vec![Sentence::default()],
        Tone::Strong.lines(0, "The agent's claim, which is not evidence:"),
        Tone::Faint.lines(2, claim),
    ]
    .concat()
}

pub fn fate(message: &Message, view: &LaneView) -> Phrase {
    let pane = view.lane_state.pane.as_ref();
    if pane.is_some_and(|pane| pane.sending == Some(message.id)) {
        return Tone::Active.say("sending");
    }
    match (&message.fate, view.lane_state.message_waits_for()) {
        (Fate::Queued, Some(held)) => Tone::Active.say(format!("queued, waits for {held}")),
        (Fate::Queued, None) => Tone::Active.say("queued"),
        (Fate::Accepted, _) => Tone::Good.say("accepted"),
        (Fate::Refused(why), _) => Tone::Bad.say(format!("refused, {why}")),
        (Fate::Unknown, _) => Tone::Doubt.say("unknown, look in the agent's pane"),
    }
}

/// The lane's recent messages, and what became of each.
pub fn messages(view: &LaneView) -> Vec<Sentence> {
    let line = |message: &Message| {
        Sentence::new(
            0,
            [
                fate(message, view),
                Tone::Plain.say(format!(": {}", message.preview)),
            ],
        )
    };
    view.lane().outbox.0.iter().map(line).collect()
}

/// The whole content of a request, with nothing hidden in it.
pub fn subject(subject: &Subject) -> Vec<Sentence> {
    let revealed = |tone: Tone, indent, words: &str| tone.lines(indent, &text::reveal(words));
    match subject {
        Subject::Command { lines, .. } => lines
            .iter()
            .flat_map(|line| revealed(Tone::Plain, 0, line))
            .collect(),
        Subject::Dialog { title, message, .. } => [
            revealed(Tone::Strong, 0, title),
            revealed(Tone::Plain, 0, message),
        ]
        .concat(),
        Subject::Tool(call) => {
            let mut lines = match &call.act {
                Act::Read(target) | Act::Write(target)
                    if !target.in_worktree && target.path.is_absolute() =>
                {
                    revealed(
                        Tone::Doubt,
                        0,
                        &format!("Not among the worktree's files: {}", target.path.display()),
                    )
                }
                _ => Vec::new(),
            };
            for (name, value) in &call.arguments {
                let is_command = matches!(&call.act, Act::Shell(command) if command == value);
                lines.extend(revealed(Tone::Faint, 0, name));
                let tone = if is_command {
                    Tone::Strong
                } else {
                    Tone::Plain
                };
                lines.extend(revealed(tone, 2, value));
            }
            lines
        }
    }
}

/// The agent, with its model and its limits if it was given any.
pub fn agent(lane: &Lane) -> String {
    let opening = &lane.opening;
    let mut parts = vec![opening.agent.as_str()];
    parts.extend(opening.model.as_deref());
    if opening.read_only {
        parts.push("read-only");
    }
    parts.join(", ")
}

pub fn notices(view: &LaneView) -> Vec<Sentence> {
    let notices = view
        .lane_state
        .pane
        .iter()
        .flat_map(|pane| &pane.notices)
        .chain(&view.lane().warnings);
    let elsewhere = view.agent_elsewhere().map(|place| {
        format!(
            "its agent has moved to {}, and the work there is not part of this lane",
            place.display()
        )
    });
    let notices = notices
        .cloned()
        .chain(elsewhere)
        .chain(background_jobs(view));
    notices
        .flat_map(|notice| Tone::Doubt.lines(0, &format!("! {notice}")))
        .collect()
}

pub(super) fn background_jobs(view: &LaneView) -> Option<String> {
    let jobs = &view.lane_state.pane.as_ref()?.background_jobs;
    (!jobs.is_empty()).then(|| format!("running in the background: {}", text::list(jobs)))
}
