//! What the operator can do, what each action is called, and when it applies.

mod table;

use self::table::IN_THE_GRAPH;
pub use self::table::{ACTIONS, Action, Context, Entry, Section};
use super::panels::graph;
use super::state::{State, Tab};
use crate::model::agent::pane::State as AgentState;
use crate::model::attention::Group;
use crate::model::autopilot;
use crate::model::base::text;
use crate::model::evidence::ledger::Reading;
use crate::model::landing::pull::Pull;
use crate::model::lane::lease::Lease;
use crate::model::status::view::LaneView;

fn entry(action: Action) -> Option<&'static Entry> {
    ACTIONS.iter().find(|entry| entry.action == action)
}

pub fn needs_a_lane(action: Action) -> bool {
    entry(action).is_some_and(|entry| entry.context != Context::Anywhere)
}

fn graph_label(state: &State, action: Action) -> Option<&'static str> {
    graph::shown(state)?;
    let mut labels = IN_THE_GRAPH.into_iter();
    labels.find_map(|(other, label)| (other == action).then_some(label))
}

/// What the key bar calls the action now.
pub fn label(state: &State, action: Action) -> String {
    let usual = entry(action).map_or("", |entry| entry.label);
    match action {
        Action::Approvals => format!("{usual} ({})", state.inbox.cards.len()),
        Action::Resume if state.lane().is_some_and(|view| view.lane().is_closed()) => {
            "restore".into()
        }
        Action::Approve if state.panels.changes.time_to_approval(state.now).is_some() => {
            text::fit("…", usual.len())
        }
        Action::Open if state.selection.tab == Tab::Evidence => "log".into(),
        Action::Filter if state.selection.tab == Tab::Files => "find".into(),
        _ => graph_label(state, action).unwrap_or(usual).into(),
    }
}

/// Whether the action would do something now. One that would not is not offered, though its key
/// still gives the reason.
pub fn applies(state: &State, action: Action) -> bool {
    if graph_label(state, action).is_some() {
        return true;
    }
    let tab = state.selection.tab;
    let mut lanes = state.here.lanes.iter();
    match action {
        Action::Approvals => !state.inbox.cards.is_empty(),
        Action::NextUrgent => state.rows().iter().any(|row| row.group.needs_operator()),
        Action::NextProject => !state.others.is_empty(),
        Action::Init => state.here.needs_init,
        Action::MarkReady => lanes.filter(|view| view.is_ready()).count() > 1,
        Action::ResumeAll => lanes.any(|view| view.lane_state.was_cut_off()),
        Action::Comment | Action::Viewed if tab != Tab::Changes => false,
        Action::Rewind => tab == Tab::History && state.panels.history.checkpoint().is_some(),
        Action::PanLeft | Action::PanRight => graph::shown(state).is_some(),
        _ if !needs_a_lane(action) => true,
        _ => (state.targets().iter())
            .filter_map(|lane| state.here.view(*lane))
            .any(|view| applies_to(state, view, action)),
    }
}

pub fn applies_to(state: &State, view: &LaneView, action: Action) -> bool {
    let lane = view.lane();
    let live_pane = (view.lane_state.pane.as_ref()).filter(|pane| pane.exit.is_none());
    let agent = live_pane.filter(|pane| !pane.plain);
    let has_changes = !view.changes().is_empty();
    let is_of_the_panel = entry(action).is_some_and(|entry| entry.context == Context::Panel);
    match action {
        _ if view.lane_state.lost_link().is_some() => is_of_the_panel,
        Action::Resume => live_pane.is_none(),
        _ if lane.is_closed() => is_of_the_panel,
        Action::Message => agent.is_some(),
        Action::Stop => agent.is_some_and(|pane| {
            matches!(pane.status.state, AgentState::Working | AgentState::Waiting)
        }),
        Action::SendBack => {
            !lane.comments.is_empty()
                || view.rejection().is_some()
                || state.here.group(lane.id) == Group::Failed
                || (view.evidence()).is_some_and(|reading| reading <= Reading::Inconclusive)
        }
        Action::Dismiss => autopilot::open_question(&view.lane_state).is_some(),
        Action::EndLease => Lease::of(&view.lane_state, state.now).is_ok(),
        Action::CancelChecks => view.is_checking(),
        Action::WithdrawApproval => lane.autopilot.approval.is_some(),
        Action::Feedback => lane.open_pull().is_some_and(Pull::wants_work),
        Action::Compare => (state.here.lanes.iter())
            .any(|other| other.lane().competes_with(lane) && !other.lane().is_closed()),
        Action::Graph => view.lane_state.run_id().is_some(),
        Action::NextFile | Action::PreviousFile => view.changes().len() > 1,
        Action::Pull => has_changes || lane.pull.is_some(),
        Action::Approve | Action::Land | Action::LandAnyway => {
            has_changes && view.open_sync().is_none()
        }
        Action::Review | Action::Changes | Action::Comment | Action::Viewed => has_changes,
        _ => true,
    }
}
