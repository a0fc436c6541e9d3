//! The actions on lanes. Those that can be done to several act on the marked lanes.

use super::{attach, begin, flow};
use crate::api::commands::{
    AbortSync, ArrangePane, CancelChecks, CheckBase, Checkpoint, Close, DismissQuestion, EndLease,
    LandOptions, NewLane, OnConflict, OpenLanes, ProposeLanding, ReadBrief, RefreshPulls, Relation,
    Replan, Restore, Resume, ReviewLane, RunChecks, SendComments, SendFailure, SendFeedback, Start,
    StopAgent, SyncLanes, Upon, WithdrawApproval,
};
use crate::api::{Command, LaneRef};
use crate::cockpit::actions::{self, Action};
use crate::cockpit::dialogs::{Confirm, MessageDialog, NewLaneDialog, Prompt};
use crate::cockpit::panels;
use crate::cockpit::state::{State, Tab};
use crate::model::base::ids::LaneId;
use crate::model::base::tiling::Tiling;
use crate::model::evidence::ledger::Reading;
use crate::model::lane::Showing;
use crate::model::status::view::LaneView;
use crate::present::tone::Tone;

pub fn perform(state: &mut State, action: Action, selected: LaneId) {
    let Some(view) = state.here.view(selected) else {
        return;
    };
    if let Some((host, _)) = view
        .lane_state
        .lost_link()
        .filter(|_| action != Action::Mark)
    {
        let words = format!("There is no link to {host}, so the lane takes no input.");
        return state.say(Tone::Doubt, words);
    }
    let name = view.lane().name().to_owned();
    let is_alone = state.here.marked.is_empty();
    let targets = state.targets();
    let lanes = LaneRef::all(targets.clone());
    let lane = LaneRef::Id(selected);
    match action {
        Action::Attach => attach::open_lane(state),
        Action::FullScreen => attach::full_screen(state, selected),
        Action::Resume if is_alone && has_unfinished_run(view) => panels::focus(state, Tab::Graph),
        Action::Copy => state.send(ReadBrief { lane }),
        Action::Mark if targets.contains(&selected) && !is_alone => {
            state.here.marked.retain(|other| *other != selected);
        }
        Action::Mark => state.here.marked.push(selected),
        Action::Rename => state.dialogs.open(Prompt::name(selected, &name)),
        Action::Stack => {
            let upon = (Upon::Lane(selected), format!("stacked on {name}"));
            NewLaneDialog::open(state, Some(upon));
        }
        Action::AddAgent => {
            let upon = (
                Upon::Pane(selected, Tiling::Main),
                format!("a further pane of {name}"),
            );
            NewLaneDialog::open(state, Some(upon));
        }
        Action::Restart => {
            let words = "The agent starts a new conversation, and is given its brief again.";
            let restart = Resume {
                lane,
                start: Start::Afresh,
            };
            let confirm = Confirm::plain(format!("Restart {name}"), words, "restart", restart);
            state.dialogs.open(confirm);
        }
        Action::Message => MessageDialog::open(state, targets),
        Action::LandAnyway => state.dialogs.open(Prompt::reason(targets)),
        Action::Close => begin(
            state,
            Close {
                lanes,
                runs_hooks: true,
            },
        ),
        Action::WithdrawApproval => begin(state, WithdrawApproval { lanes }),
        Action::Pull if is_alone && view.is_published() => begin(state, RefreshPulls { lanes }),
        Action::Land | Action::Pull => {
            let options = LandOptions {
                pull: action == Action::Pull,
                ..LandOptions::default()
            };
            begin(
                state,
                ProposeLanding {
                    lanes,
                    all_ready: false,
                    options,
                },
            );
        }
        Action::Sync if is_alone && view.open_sync().is_some() => {
            let words = "Its HEAD, index and files go back to what they were before the sync. The \
                         present files are kept as a checkpoint.";
            let title = format!("Back {name} out of its sync");
            state.dialogs.open(Confirm::plain(
                title,
                words,
                "back out",
                AbortSync { lanes },
            ));
        }
        Action::Sync => {
            let on_conflict = OnConflict::Stop;
            begin(
                state,
                SyncLanes {
                    lanes,
                    all: false,
                    on_conflict,
                },
            );
        }
        _ => on_each(state, action, &targets),
    }
}

fn has_unfinished_run(view: &LaneView) -> bool {
    let run = view.lane_state.run.as_ref();
    view.lane().saved().is_none() && run.is_some_and(|run| !run.state.has_ended())
}

/// Among several lanes, those that the action does not apply to are passed over. A single lane
/// gets the command anyway, whose refusal then says why.
fn on_each(state: &mut State, action: Action, lanes: &[LaneId]) {
    let views = lanes.iter().filter_map(|lane| state.here.view(*lane));
    let commands: Vec<_> = views
        .filter(|view| lanes.len() == 1 || actions::applies_to(state, view, action))
        .filter_map(|view| command_for(state, view, action))
        .collect();
    if commands.is_empty() {
        state.say(Tone::Faint, "That applies to none of the marked lanes.");
    }
    let ends_a_review = matches!(commands[..], [Command::SendComments(_)]);
    for command in commands {
        begin(state, command);
    }
    if action == Action::Control {
        state.selection.tab = Tab::Evidence;
    }
    if ends_a_review && state.selection.tab == Tab::Changes {
        flow::move_on(state, lanes);
    }
}

fn command_for(state: &State, view: &LaneView, action: Action) -> Option<Command> {
    let id = view.lane().id;
    let lane = LaneRef::Id(id);
    let toggle = |wanted: Showing| ArrangePane {
        pane: id.into(),
        showing: if view.lane().showing == wanted {
            Showing::Usual
        } else {
            wanted
        },
    };
    let has_checks = view.lane().parent_lane().is_some() || !view.lane().plan().checks.is_empty();
    let has_no_failure = (view.evidence()).is_some_and(|reading| reading > Reading::Inconclusive);
    let wants_comments =
        state.selection.tab == Tab::Changes || (has_no_failure && view.rejection().is_none());
    Some(match action {
        Action::Resume if view.lane().saved().is_some() => Restore { lane }.into(),
        Action::Resume => Resume {
            lane,
            start: Start::Conversation,
        }
        .into(),
        Action::Check if has_checks => Command::RunChecks(RunChecks {
            lane: view.lane().parent_lane().unwrap_or(id).into(),
            ..RunChecks::default()
        }),
        Action::Check | Action::Replan => Command::Replan(Replan {
            given: None,
            lane,
            plan: None,
            detects_checks: true,
        }),
        Action::SendBack if wants_comments && !view.lane().comments.is_empty() => {
            SendComments { lane: id }.into()
        }
        Action::SendBack if view.is_published() && has_no_failure => SendFeedback::of(lane).into(),
        Action::SendBack => SendFailure { lane: id }.into(),
        Action::Feedback => SendFeedback::of(lane).into(),
        Action::Stop => StopAgent { lane }.into(),
        Action::EndLease => EndLease { holder: lane }.into(),
        Action::Hide => toggle(Showing::Hidden).into(),
        Action::Pin => toggle(Showing::Pinned).into(),
        Action::Review => ReviewLane { lane, role: None }.into(),
        Action::Dismiss => DismissQuestion { lane }.into(),
        Action::Control => CheckBase { lane: id }.into(),
        Action::CancelChecks => CancelChecks { lane }.into(),
        Action::Checkpoint => Checkpoint { lane }.into(),
        Action::AddTerminal => Command::OpenLanes(OpenLanes {
            request: NewLane {
                agents: vec!["shell".into()],
                ..NewLane::default()
            },
            relation: Some(Relation::PaneOf(lane, Tiling::Main)),
            ..OpenLanes::default()
        }),
        _ => return None,
    })
}
