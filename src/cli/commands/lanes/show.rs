use crate::api::commands::{ShowLane, ShownLane};
use crate::api::json;
use crate::cli::LaneArg;
use crate::cli::output::console;
use crate::cli::session::Session;
use crate::model::base::change::LineCount;
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::evidence::ledger::NoticeKind;
use crate::model::status::view::LaneView;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;
use crate::process;

pub fn run(session: &Session, args: LaneArg) -> Result<()> {
    let shown = session.run(ShowLane { lane: args.into() })?;
    let view = &shown.view;
    let mut lines = facts(&shown);
    lines.extend(wording::messages(view));
    lines.extend(wording::notices(view));
    lines.extend(wording::integration(view, process::now()));
    for hold in view.holds() {
        lines.extend(Tone::Doubt.lines(0, &format!("! Held: {}", hold.text)));
    }
    for notice in view.ledger().into_iter().flat_map(|ledger| &ledger.notices) {
        if notice.kind == NoticeKind::PlanOutdated {
            lines.extend(Tone::Doubt.lines(0, &format!("! {}", notice.text)));
        }
    }
    session.console.result(&json::lane(view), &lines);
    Ok(())
}

fn facts(ShownLane { view, lands_after }: &ShownLane) -> Vec<Sentence> {
    let lane = view.lane();
    let opening = &lane.opening;
    let pane = view.lane_state.pane.as_ref();

    let mut state = wording::state(view);
    if let Some(pane) = pane {
        let age = text::age(process::now().since(pane.status.since));
        state.text += &format!(" (for {age}, by {})", pane.status.source.describe());
    }
    let usage = match pane.and_then(|pane| pane.usage.describe()) {
        Some(usage) => Tone::Plain.say(usage),
        None => Tone::Faint.say("not reported"),
    };
    let mut branch = format!("{}, to land on {}", opening.branch, lane.base_name());
    if let Some(parent) = lands_after {
        branch += &format!(" after {parent}");
    }
    let ports = match pane.and_then(|pane| pane.ports) {
        Some(ports) => Tone::Plain.say(format!("{} to {}", ports.first, ports.last)),
        None => Tone::Faint.say("none"),
    };
    let folder = lane.saved().map_or(&opening.path, |saved| &saved.trash);
    let mut files = folder.display().to_string();
    if let Some(host) = &view.lane_state.host {
        files = format!("{}:{files}", host.name);
    }
    if let Some(sandbox) = opening.sandbox {
        files += &format!(" ({})", sandbox.word());
    }
    let count = text::count(view.changes().len(), "file");
    let changes = format!("{count}, {}", LineCount::total(view.changes()));

    let facts = [
        ("lane", Tone::Strong.say(lane.name())),
        ("task", Tone::Plain.say(&opening.title)),
        ("agent", Tone::Plain.say(wording::agent(lane))),
        ("state", state),
        ("usage", usage),
        ("branch", Tone::Plain.say(branch)),
        ("ports", ports),
        ("files", Tone::Plain.say(files)),
        ("changes", Tone::Plain.say(changes)),
        ("evidence", wording::evidence(view)),
    ];
    console::table(&facts.map(|(label, value)| [Tone::Faint.say(label), value]))
}

/// The result of a command that acted on one lane: the lane itself for a script, and `words` for a
/// person.
pub fn briefly(session: &Session, lane: LaneId, words: &str) -> Result<()> {
    let views = views_for_json(session, [lane])?;
    session
        .console
        .result(&views.first().map(json::lane), &Tone::Plain.lines(0, words));
    Ok(())
}

/// Reading a lane takes a snapshot, so this gives none unless JSON is wanted.
pub fn views_for_json(
    session: &Session,
    lanes: impl IntoIterator<Item = LaneId>,
) -> Result<Vec<LaneView>> {
    let mut views = Vec::new();
    if session.console.wants_json {
        for lane in lanes {
            views.push(session.run(ShowLane { lane: lane.into() })?.view);
        }
    }
    Ok(views)
}
