//! Draws the approval card, the rules and the message dialog.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{dialogs, frame, prose, put, window};
use crate::api::commands::RuleRow;
use crate::cockpit::dialog::MessageDraft;
use crate::cockpit::inbox::Card;
use crate::cockpit::state::State;
use crate::model::agent::approval::{Form, Subject};
use crate::model::base::text;
use crate::present::tone::{Sentence, Tone};
use crate::present::wording;

fn content(state: &State, card: &Card) -> Vec<Line<'static>> {
    prose::lines(
        &wording::subject(&card.ask.subject),
        frame::inner_width(state),
    )
}

/// The lines below the content, which do not scroll with it.
fn controls(state: &State, card: &Card) -> Vec<Line<'static>> {
    let inbox = &state.inbox;
    let width = frame::inner_width(state);
    let say =
        |tone: Tone, words: String| prose::lines(&tone.lines(0, &text::reveal(&words)), width);
    let field = || {
        Line::from_iter([" > ".cyan()].into_iter().chain(prose::field(
            &inbox.typed,
            usize::from(width).saturating_sub(4),
            inbox.is_armed(),
        )))
    };
    let mut lines = vec![Line::default()];
    match (&card.phrase, &card.ask.subject, card.ask.subject.kind()) {
        (Some(phrase), ..) => lines.extend(
            say(Tone::Doubt, format!("To allow it, type: {phrase}"))
                .into_iter()
                .chain([field()]),
        ),
        (
            _,
            Subject::Dialog {
                form: Form::Input(_),
                ..
            },
            _,
        ) => lines.push(field()),
        (
            _,
            Subject::Dialog {
                form: Form::Select(options),
                ..
            },
            _,
        ) => {
            let shown = options
                .iter()
                .enumerate()
                .skip(window(inbox.choice, options.len(), 8))
                .take(8);
            lines.extend(shown.map(|(at, option)| {
                let option = text::line(&text::reveal(option));
                Line::from(if at == inbox.choice {
                    format!("▌ {option}").bold()
                } else {
                    format!("  {option}").into()
                })
            }));
        }
        (_, _, Some(kind)) => lines.extend(
            say(
                Tone::Faint,
                format!("A rule would allow {}", text::cut(&kind.to_string(), 120)),
            )
            .into_iter()
            .take(3),
        ),
        _ => lines.clear(),
    }
    // On a small screen the content comes first.
    let room = usize::from(frame::max_lines(state)) / 2 + usize::from(card.phrase.is_some());
    lines.drain(..lines.len().saturating_sub(room));
    lines
}

pub fn card_overflow(state: &State) -> usize {
    let lines = state.inbox.card().map_or(0, |card| {
        content(state, card).len() + controls(state, card).len()
    });
    lines.saturating_sub(frame::max_lines(state).into())
}

pub fn card(state: &State, buffer: &mut Buffer) {
    let inbox = &state.inbox;
    let Some(card) = inbox.card() else {
        let elsewhere = state
            .views()
            .flat_map(|view| &view.lane_state.pane)
            .any(|pane| pane.approvals > 0);
        let words = if elsewhere {
            " A request is on its way, or is with another cockpit."
        } else {
            " Nothing waits for approval."
        };
        return put(
            &[Line::from(words)],
            frame::draw(state, "Approvals", 1, &[("Esc", "close")], buffer),
            buffer,
        );
    };
    let content = content(state, card);
    let controls = controls(state, card);
    let mut hints = match (&card.phrase, &card.ask.subject) {
        _ if !inbox.is_armed() => vec![("…", "")],
        (Some(_), _)
        | (
            _,
            Subject::Dialog {
                form: Form::Input(_),
                ..
            },
        ) => {
            vec![("Enter", "send"), ("Ctrl-n", "deny")]
        }
        (
            _,
            Subject::Dialog {
                form: Form::Select(_),
                ..
            },
        ) => vec![("Enter", "choose"), ("n", "deny")],
        (_, subject) if subject.kind().is_some() => {
            vec![
                ("y", "allow once"),
                ("n", "deny"),
                ("l", "rule for lane"),
                ("p", "for project"),
            ]
        }
        _ => vec![("y", "allow once"), ("n", "deny")],
    };
    hints.retain(|(_, what)| *what != "deny" || !card.is_a_runs_question());
    if inbox.cards.len() > 1 {
        hints.push(("Tab", "next"));
    }
    hints.push(("Esc", "later"));
    let ask = &card.ask;
    let title = format!(
        "{} in {}{} asks: {} ({} of {})",
        ask.agent,
        state.prefix(card.project),
        ask.lane_name,
        ask.subject.label(),
        inbox.at + 1,
        inbox.cards.len()
    );
    let area = frame::draw(
        state,
        &title,
        content.len() + controls.len(),
        &hints,
        buffer,
    );
    let [above, below] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(controls.len() as u16),
    ])
    .areas(area);
    put(content.iter().skip(inbox.scroll), above, buffer);
    put(&controls, below, buffer);
    let hidden = content
        .len()
        .saturating_sub(inbox.scroll + usize::from(above.height));
    if let Some(row) = below
        .rows()
        .next()
        .or(above.rows().next_back())
        .filter(|_| hidden > 0)
    {
        Line::from(
            format!(
                " ↓ {} to see, End for the last ",
                text::count(hidden, "more line")
            )
            .yellow()
            .reversed(),
        )
        .right_aligned()
        .render(row, buffer);
    }
}

pub fn rules(state: &State, rules: &[RuleRow], at: usize, buffer: &mut Buffer) {
    let area = frame::draw(
        state,
        "Rules: these run unasked",
        rules.len().max(1),
        &[("x", "withdraw"), ("Esc", "close")],
        buffer,
    );
    let line = |(index, listed): (usize, &RuleRow)| {
        let [_, scope, kind] = listed.row();
        Line::from(vec![
            if index == at { "▌" } else { " " }.cyan(),
            prose::span(&scope),
            "  ".into(),
            prose::span(&kind),
        ])
    };
    let mut lines: Vec<_> = rules
        .iter()
        .enumerate()
        .skip(window(at, rules.len(), area.height))
        .map(line)
        .collect();
    if rules.is_empty() {
        lines.push(Line::from(" None. A key on an approval card makes one."));
    }
    put(&lines, area, buffer);
}

pub fn draft(state: &State, draft: &MessageDraft, buffer: &mut Buffer) {
    let Some(view) = state
        .here
        .lanes
        .iter()
        .find(|view| view.lane().id == draft.lane)
    else {
        return;
    };
    let mut recent: Vec<Sentence> = wording::messages(view);
    recent.drain(..recent.len().saturating_sub(5));
    recent.extend(draft.error.iter().flat_map(prose::explain));
    let recent = prose::lines(&recent, frame::inner_width(state));
    let mut hints = vec![("Enter", "send"), ("Ctrl-j", "new line")];
    let pane = view.lane_state.pane.as_ref();
    if pane.is_some_and(|pane| pane.steerable) {
        hints.push(("Ctrl-s", "steer"));
    }
    if view.lane().outbox.next().is_some() {
        hints.push(("Ctrl-x", "clear queue"));
    }
    hints.push(("Esc", "close"));
    let area = frame::draw(
        state,
        &format!("Message to {}", view.lane().name()),
        recent.len() + 5,
        &hints,
        buffer,
    );
    let [editor, below] =
        Layout::vertical([Constraint::Min(2), Constraint::Length(recent.len() as u16)]).areas(area);
    dialogs::draw_editor(&draft.text, editor, buffer);
    put(&recent, below, buffer);
}
