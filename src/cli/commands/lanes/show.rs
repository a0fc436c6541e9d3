use crate::cli::LaneArg;
use crate::cli::output::{console, json};
use crate::cli::session::Session;
use crate::model::base::change::LineCount;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::evidence::ledger::NoticeKind;
use crate::ops::Project;
use crate::ops::status::{self, stack};
use crate::present::tone::Tone;
use crate::present::wording;
use crate::process;

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    let project = session.project()?;
    let view = status::view(&project, project.find(args.lane.as_deref())?.id)?;
    let (opening, now) = (&view.lane().opening, process::now());
    let mut state = wording::state(&view);
    if let Some(status) = view.lane_state.pane.as_ref().map(|pane| &pane.status) {
        state.text += &format!(
            " (for {}, by {})",
            text::age(now.since(status.since)),
            status.source.describe()
        );
    }
    let place = view
        .lane()
        .saved()
        .map_or(&opening.path, |saved| &saved.trash);
    let changes = format!(
        "{}, {}",
        text::count(view.changes().len(), "file"),
        LineCount::total(view.changes())
    );
    let usage = view
        .lane_state
        .pane
        .as_ref()
        .and_then(|pane| pane.usage.describe());
    let parent = stack::awaited(&project, view.lane(), |_| false)
        .map(|parent| format!(" after {}", parent.name()));
    let ports = view.lane_state.pane.as_ref().and_then(|pane| pane.ports);
    let facts = [
        ("lane", Tone::Strong.say(opening.name.as_str())),
        ("task", Tone::Plain.say(&opening.title)),
        ("agent", Tone::Plain.say(wording::agent(view.lane()))),
        ("state", state),
        (
            "usage",
            usage.map_or_else(
                || Tone::Faint.say("not reported"),
                |usage| Tone::Plain.say(usage),
            ),
        ),
        (
            "branch",
            Tone::Plain.say(
                format!("{}, to land on {}", opening.branch, view.lane().base_name())
                    + &parent.unwrap_or_default(),
            ),
        ),
        (
            "ports",
            ports.map_or_else(
                || Tone::Faint.say("none"),
                |ports| Tone::Plain.say(format!("{} to {}", ports.first, ports.last)),
            ),
        ),
        (
            "files",
            Tone::Plain.say(
                opening
                    .sandbox
                    .iter()
                    .fold(place.display().to_string(), |place, sandbox| {
                        format!("{place} ({})", sandbox.word())
                    }),
            ),
        ),
        ("changes", Tone::Plain.say(changes)),
        ("evidence", wording::evidence(&view)),
    ];
    let mut lines = console::table(&facts.map(|(label, value)| [Tone::Faint.say(label), value]));
    lines.extend(
        [
            wording::messages(&view),
            wording::notices(&view),
            wording::integration(&view, now),
        ]
        .concat(),
    );
    lines.extend(
        view.holds()
            .iter()
            .flat_map(|hold| Tone::Doubt.lines(0, &format!("! Held: {}", hold.text))),
    );
    let outdated = view.ledger().into_iter().flat_map(|ledger| &ledger.notices);
    let outdated = outdated.filter(|notice| notice.kind == NoticeKind::PlanOutdated);
    lines.extend(outdated.flat_map(|notice| Tone::Doubt.lines(0, &format!("! {}", notice.text))));
    session.console.result(&json::lane(&view), &lines);
    Ok(())
}

/// The result of a command that acted on one lane: the lane itself for a script, and `words` for a
/// person.
pub fn briefly(session: &Session, project: &Project, lane: LaneId, words: &str) -> Result<()> {
    if session.console.wants_json {
        session
            .console
            .json(&json::lane(&status::view(project, lane)?));
    } else {
        session.console.result(&(), &Tone::Plain.lines(0, words));
    }
    Ok(())
}
