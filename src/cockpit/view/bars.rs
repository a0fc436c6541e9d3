//! The one-line bars at the top and the bottom.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::prose;
use crate::cockpit::actions::{ACTIONS, Action, IN_THE_GRAPH};
use crate::cockpit::dialog::Dialog;
use crate::cockpit::state::{State, Tab};
use crate::model::agent::pane::State as AgentState;
use crate::model::base::text;
use crate::model::evidence::ledger::Reading;
use crate::model::workflow::event::{Ending, RunState};
use crate::present::tone::Tone;

pub fn header(state: &State, area: Rect, buffer: &mut Buffer) {
    let closed = state.views().filter(|view| view.lane().is_closed()).count();
    let closed = (closed > 0).then(|| Tone::Faint.say(format!("{closed} closed")));
    let mut right = Line::default();
    for phrase in state.tally().phrases().into_iter().chain(closed) {
        right.extend((!right.spans.is_empty()).then(|| " · ".dim()));
        right.push_span(prose::span(&phrase));
    }
    right.push_span(" ");

    let base = state
        .here
        .base
        .as_ref()
        .map(|(branch, tip)| format!(" · {branch} {}", tip.short()))
        .unwrap_or_default();
    let edited = state
        .here
        .checkout
        .as_ref()
        .filter(|paths| !paths.is_empty())
        .map(|paths| format!(", {} edited", text::count(paths.len(), "file")));
    let base = base + &edited.unwrap_or_default();
    let filter = if state.filter.is_empty() {
        String::new()
    } else {
        format!("  /{}", state.filter)
    };
    let place = text::cut(
        &text::line(&format!(" {}{base}{filter}", state.here.name)),
        usize::from(area.width).saturating_sub(right.width() + 9),
    );
    Line::from(vec![" sluice ".cyan().reversed().bold(), place.into()]).render(area, buffer);
    right.right_aligned().render(area, buffer);
}

/// Its label and its words, if there is anything to say.
pub fn announcement(state: &State) -> Option<(Span<'static>, String)> {
    let fault = state
        .faults
        .last()
        .map(|fault| (" fault  ".red(), fault.cause.clone()));
    let strays = || {
        state
            .boards()
            .find(|board| !board.strays.is_empty())
            .map(|board| {
                (
                    " notice ".yellow(),
                    format!(
                        "{}Your checkout changed while an agent worked: {} (Esc hides this)",
                        state.prefix(board.number),
                        text::list(&board.strays)
                    ),
                )
            })
    };
    let disk = || {
        state
            .boards()
            .find_map(|board| board.low_disk.clone())
            .map(|warning| ("  disk  ".yellow(), warning))
    };
    let guide = || {
        state.guide.map(|guide| {
            (
                "  demo  ".magenta(),
                guide(&state.here.lanes, state.lane(), state.tab == Tab::Evidence).into(),
            )
        })
    };
    fault.or_else(guide).or_else(strays).or_else(disk)
}

pub fn banner(state: &State, area: Rect, buffer: &mut Buffer) {
    let Some((label, words)) = announcement(state) else {
        return;
    };
    let words = text::cut(
        &text::line(&words),
        usize::from(area.width).saturating_sub(9),
    );
    Line::from(vec![label.reversed().bold(), " ".into(), words.into()]).render(area, buffer);
}

pub fn footer(state: &State, area: Rect, buffer: &mut Buffer) {
    let room = usize::from(area.width);
    let spans = match (&state.dialog, &state.status_line) {
        (Some(Dialog::Filter), _) => [" /".cyan()]
            .into_iter()
            .chain(prose::field(&state.filter, room.saturating_sub(3), true))
            .collect(),
        (Some(Dialog::FindFile), _) => [" find: ".cyan()]
            .into_iter()
            .chain(prose::field(
                &state.browse.query,
                room.saturating_sub(8),
                true,
            ))
            .collect(),
        (Some(Dialog::Preparing(waiting)), _) => vec![format!(" {}", waiting.words).cyan()],
        (_, Some(status_line)) => {
            vec![Span::styled(
                text::cut(&format!(" {}", status_line.text), room),
                prose::style(status_line.tone),
            )]
        }
        (Some(_), None) => Vec::new(),
        (None, None) => key_bar(state, room),
    };
    Line::from(spans).render(area, buffer);
}

/// The actions that make sense now, most useful first.
fn offered(state: &State) -> Vec<Action> {
    use Action::*;
    let Some(view) = state.lane() else {
        return [New, Rituals]
            .into_iter()
            .chain(state.inbox.card().map(|_| Approvals))
            .chain(state.others.first().map(|_| NextProject))
            .chain(state.here.lanes.first().map(|_| ShowClosed))
            .chain([Quit])
            .collect();
    };
    if state.wall.is_some() {
        return vec![Attach, Message, Pin, Hide, Wall, Approvals, Close];
    }
    if view.lane().is_closed() {
        return vec![Resume, Changes, Evidence, ShowClosed, New];
    }
    if let Some(shown) = state.shown_graph() {
        let (run, idle) = (
            &shown.run,
            !shown.key.state.has_ended() && shown.key.state != RunState::Running,
        );
        let conflicts = run
            .obstacles()
            .any(|at| matches!(run.slots[at].ending, Some(Ending::Conflict { .. })));
        let urgent = [
            (state.inbox.card().is_some(), Approvals),
            (conflicts, Sync),
            (idle && run.asking().next().is_none(), Resume),
            (shown.key.state == RunState::Succeeded, Land),
            (shown.key.at.is_some(), NextFile),
        ];
        let steering = [Stop, CancelChecks]
            .into_iter()
            .filter(|_| !shown.key.state.has_ended());
        return urgent
            .into_iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, action)| action)
            .chain([Attach, Open, NextUrgent, OtherForm, PreviousFile])
            .chain(steering)
            .chain([PanRight, Zoom, Copy])
            .collect();
    }
    let ended = view
        .lane_state
        .pane
        .as_ref()
        .is_none_or(|pane| pane.exit.is_some());
    let in_tab: &[Action] = match state.tab {
        Tab::Terminal if view.lane_state.run_id().is_some() => &[Graph],
        Tab::Terminal => &[],
        Tab::Graph => &[Goal],
        Tab::Changes if view.lane().comments.is_empty() => &[
            ScrollDown, Viewed, Comment, Land, OnlyUnread, NextFile, OtherForm,
        ],
        Tab::Changes => &[SendBack, ScrollDown, Viewed, Comment, OnlyUnread, NextFile],
        Tab::Evidence if view.is_checking() => &[Open, CancelChecks],
        Tab::Evidence
            if view
                .evidence()
                .is_some_and(|reading| reading <= Reading::Inconclusive) =>
        {
            &[SendBack, Open, Check, Control]
        }
        Tab::Evidence => &[Check, Land, Open, Control],
        Tab::Files => &[ScrollDown, Open, Filter, Copy],
        Tab::History => &[ScrollDown, Open, Rewind],
    };
    let mut first = Vec::from_iter(state.inbox.card().map(|_| Approvals));
    first.extend(state.here.marked.first().iter().flat_map(|_| [Land, Mark]));
    first.extend((!view.forecast.base.is_empty() || view.open_sync().is_some()).then_some(Sync));
    first.extend(
        view.lane()
            .open_pull()
            .filter(|pull| pull.wants_work())
            .map(|_| Feedback),
    );
    first.extend(
        state
            .here
            .lanes
            .iter()
            .find(|other| other.lane().competes_with(view.lane()) && !other.lane().is_closed())
            .map(|_| Compare),
    );
    first.extend(in_tab);
    first.extend(state.others.first().map(|_| NextProject));
    first.extend(
        (state
            .here
            .lanes
            .iter()
            .filter(|view| view.is_ready())
            .count()
            > 1)
        .then_some(MarkReady),
    );
    let agent = view
        .lane_state
        .pane
        .as_ref()
        .filter(|pane| !pane.plain && !ended);
    first.extend(
        [New, Attach]
            .into_iter()
            .chain(agent.map(|_| Message))
            .chain([Check, Land, Close]),
    );
    first.extend(
        agent
            .filter(|pane| pane.status.state == AgentState::Working)
            .map(|_| Stop),
    );
    first.extend(
        [Changes, Evidence]
            .into_iter()
            .chain(ended.then_some(Resume))
            .chain([NextUrgent, Rituals, Wall, Filter, Quit]),
    );
    first
        .iter()
        .enumerate()
        .filter(|(at, action)| !first[..*at].contains(action))
        .map(|(_, action)| *action)
        .collect()
}

fn key_bar(state: &State, room: usize) -> Vec<Span<'static>> {
    let closed = state.lane().is_some_and(|view| view.lane().is_closed());
    let hint = |action: &Action| {
        let own = IN_THE_GRAPH
            .iter()
            .find(|(other, _)| other == action && state.shown_graph().is_some());
        let label = own.map_or(
            ACTIONS.iter().find(|entry| entry.action == *action)?.label,
            |(_, label)| label,
        );
        Some((
            state.keymap.keys(*action).next()?.to_string(),
            if closed && *action == Action::Resume {
                "restore"
            } else {
                label
            },
        ))
    };
    let mut actions = offered(state);
    loop {
        let bar = prose::hints(
            actions
                .iter()
                .chain(&[Action::Palette, Action::Help])
                .filter_map(hint),
        );
        if bar.iter().map(Span::width).sum::<usize>() <= room || actions.pop().is_none() {
            return bar;
        }
    }
}
