//! Draws the dialogs.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Margin, Rect};
use ratatui::style::{Modifier, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};

use super::{form, inbox, lists, prose, put, window};
use crate::api::commands::describe_proposals;
use crate::cockpit::actions::{ACTIONS, Action, Entry};
use crate::cockpit::dialog::{Dialog, Palette, Wanted};
use crate::cockpit::state::State;
use crate::model::base::error::Error;
use crate::model::base::text;
use crate::model::lane::comment::Comment;
use crate::present::tone::{Sentence, Tone};

const WIDEST: u16 = 100;
const HELP_KEYS: usize = 8;

/// The width inside a dialog's border.
pub fn inner_width(state: &State) -> u16 {
    state.size.columns.saturating_sub(4).min(WIDEST)
}

pub fn most_lines(state: &State) -> u16 {
    state.size.rows.saturating_sub(4)
}

/// Dims the screen, draws a box in its middle, and returns the room inside.
pub fn frame(
    state: &State,
    title: &str,
    lines: usize,
    hints: &[(&str, &str)],
    buffer: &mut Buffer,
) -> Rect {
    let screen = Rect::new(0, 0, state.size.columns, state.size.rows);
    buffer.set_style(screen, Style::new().add_modifier(Modifier::DIM));
    let height = u16::try_from(lines)
        .unwrap_or(u16::MAX)
        .min(most_lines(state))
        + 2;
    let area = screen.centered(
        Constraint::Length(inner_width(state) + 2),
        Constraint::Length(height),
    );
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .title(format!(" {} ", text::line(title)).bold())
        .title_bottom(prose::hints(
            hints.iter().map(|(key, what)| (key.to_string(), *what)),
        ));
    let inner = block.inner(area);
    Clear.render(area, buffer);
    block.render(area, buffer);
    inner
}

pub fn explain(error: &Error) -> Vec<Sentence> {
    let mut lines = Tone::Bad.lines(0, &error.cause);
    lines.extend(
        error
            .hint
            .iter()
            .flat_map(|hint| Tone::Plain.lines(0, hint)),
    );
    lines
}

/// The lines of a dialog that is only read.
fn reading(state: &State, dialog: &Dialog) -> Vec<Line<'static>> {
    match dialog {
        Dialog::Confirm(confirm) => prose::lines(&confirm.body, inner_width(state)),
        Dialog::Failure { error, .. } => prose::lines(&explain(error), inner_width(state)),
        Dialog::Help { .. } => help(state),
        Dialog::Compare(compare) => super::compare::lines(state, compare),
        Dialog::Node { .. } => state
            .shown_graph()
            .zip(state.graph.selected())
            .map(|(shown, at)| prose::lines(&shown.run.details(at, false), inner_width(state)))
            .unwrap_or_default(),
        Dialog::Landing(landing) => {
            let status = landing
                .status
                .iter()
                .map(|status| Sentence::new(0, [status.clone()]));
            prose::lines(
                &status
                    .chain(describe_proposals(&landing.proposals))
                    .collect::<Vec<_>>(),
                inner_width(state),
            )
        }
        _ => Vec::new(),
    }
}

pub fn dialog_overflow(state: &State, dialog: &Dialog) -> usize {
    reading(state, dialog)
        .len()
        .saturating_sub(most_lines(state).into())
}

pub fn draw(state: &State, dialog: &Dialog, buffer: &mut Buffer) {
    let mut read = |title: &str, scroll: usize, hints: &[(&str, &str)]| {
        let lines = reading(state, dialog);
        let below = lines
            .len()
            .saturating_sub(usize::from(most_lines(state)) + scroll);
        let more = format!("{below} more");
        let hints: Vec<_> = hints
            .iter()
            .copied()
            .chain((below > 0).then_some(("↓", more.as_str())))
            .collect();
        put(
            lines.iter().skip(scroll),
            frame(state, title, lines.len(), &hints, buffer),
            buffer,
        );
    };
    match dialog {
        Dialog::Confirm(confirm) => {
            let other = confirm.other.as_ref().map(|(key, label, _)| (*key, *label));
            read(
                &confirm.title,
                confirm.scroll,
                &[
                    Some(("y", confirm.label.as_str())),
                    other,
                    Some(("Esc", "cancel")),
                ]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>(),
            )
        }
        Dialog::Landing(landing) => {
            let name = landing
                .proposals
                .get(landing.at)
                .map_or("", |proposal| &proposal.name);
            let Some(editor) = &landing.editor else {
                let several = landing.proposals.len() > 1;
                let whose = if several {
                    format!("edit {}'s", text::cut(name, 10))
                } else {
                    "edit message".into()
                };
                let hints = [
                    (landing.is_held(), "a", "accept"),
                    (
                        !landing.is_held(),
                        "y",
                        if landing.is_local() { "land" } else { "push" },
                    ),
                    (true, "e", &whose),
                    (true, "w", "agent drafts"),
                    (landing.is_local(), "s", "style"),
                    (several, "Tab", "lane"),
                    (!several, "Esc", "cancel"),
                ];
                return read(
                    &landing.title(),
                    landing.scroll,
                    &hints
                        .iter()
                        .filter(|hint| hint.0)
                        .map(|(_, key, what)| (*key, *what))
                        .collect::<Vec<_>>(),
                );
            };
            let area = frame(
                state,
                &format!("The message for {name}"),
                12,
                &[
                    ("Enter", "keep"),
                    ("Ctrl-j", "new line"),
                    ("Esc", "discard"),
                ],
                buffer,
            );
            if let Some(area) = Some(area.inner(Margin::new(1, 0))).filter(|area| !area.is_empty())
            {
                editor.render(area, buffer);
            }
        }
        Dialog::Compare(compare) => match &compare.diff {
            Some((title, _)) => read(
                title,
                compare.scroll,
                &[("d", "back"), ("L", "pick"), ("Esc", "close")],
            ),
            None => read(
                &format!(
                    "Compare: {}",
                    state.lane().map_or("", |view| &view.lane().opening.title)
                ),
                compare.scroll,
                &[
                    ("←→", "attempt"),
                    ("d", "diff"),
                    ("Space", "diff from here"),
                    ("L", "land, and close the rest"),
                ],
            ),
        },
        Dialog::Failure { scroll, .. } => read("Not done", *scroll, &[("Esc", "close")]),
        Dialog::Help { scroll } => read("Keys", *scroll, &[("Esc", "close")]),
        Dialog::Node { scroll } => {
            let node = state
                .shown_graph()
                .zip(state.graph.selected())
                .map(|(shown, at)| shown.run.graph.node(at));
            let title = node
                .map(|node| format!("The {} {}", node.kind.word(), node.id))
                .unwrap_or_default();
            read(
                &title,
                *scroll,
                &[
                    (&state.keymap.hint(Action::Open), "attach, or its log"),
                    ("Esc", "close"),
                ],
            );
        }
        Dialog::Goal => {
            let area = frame(
                state,
                "Goal: prose or a pasted plan, for an agent to turn into a workflow",
                12,
                &[("Enter", "plan"), ("Ctrl-j", "new line"), ("Esc", "close")],
                buffer,
            );
            if let Some(area) = Some(area.inner(Margin::new(1, 0))).filter(|area| !area.is_empty())
            {
                state.goal.render(area, buffer);
            }
        }
        Dialog::Inbox => inbox::card(state, buffer),
        Dialog::Rituals(picker) => super::rituals::draw(state, picker, buffer),
        Dialog::Rules { rules, at } => inbox::rules(state, rules, *at, buffer),
        Dialog::Message => state
            .draft
            .iter()
            .for_each(|draft| inbox::draft(state, draft, buffer)),
        Dialog::NewLane => form::draw(state, buffer),
        Dialog::Palette(palette) => draw_palette(state, palette, buffer),
        Dialog::Field(wanted, reason) => {
            let (title, question) = match wanted {
                Wanted::Reason(_) => (
                    "Land whatever the checks say",
                    " Why? The reason goes on the record.",
                ),
                Wanted::Name(_) => (
                    "Rename the lane",
                    " Its branch follows, unless it was pushed. Its folder stays.",
                ),
            };
            let area = frame(
                state,
                title,
                2,
                &[("Enter", "go on"), ("Esc", "cancel")],
                buffer,
            );
            let field = prose::field(reason, usize::from(area.width).saturating_sub(2), true);
            put(
                &[
                    Line::from(question),
                    Line::from_iter([" ".into()].into_iter().chain(field)),
                ],
                area,
                buffer,
            );
        }
        Dialog::Comment(_, Comment { spot, text }) => {
            let area = frame(
                state,
                &format!("Comment on {}:{}", spot.path, spot.line),
                2,
                &[("Enter", "keep"), ("Esc", "cancel")],
                buffer,
            );
            let field = prose::field(text, usize::from(area.width).saturating_sub(2), true);
            put(
                &[
                    format!(" {}", text::line(spot.code.trim())).dim().into(),
                    Line::from_iter([" ".into()].into_iter().chain(field)),
                ],
                area,
                buffer,
            );
        }
        Dialog::Log(log) => lists::log(state, log, buffer),
        Dialog::Tasks { tasks, at } => lists::tasks(state, tasks, *at, buffer),
        Dialog::Filter | Dialog::FindFile | Dialog::Preparing(_) => {}
    }
}

fn draw_palette(state: &State, palette: &Palette, buffer: &mut Buffer) {
    let area = frame(
        state,
        state
            .lane()
            .filter(|_| palette.on_a_lane)
            .map_or("Commands", |view| view.lane().name()),
        if palette.on_a_lane { 18 } else { 13 },
        &[("Enter", "run"), ("Esc", "cancel")],
        buffer,
    );
    let room = usize::from(area.width);
    let matches = palette.matches();
    let mut lines =
        vec![Line::from_iter([" : ".cyan()].into_iter().chain(
            prose::field(&palette.query, room.saturating_sub(4), true),
        ))];
    let first = window(palette.at, matches.len(), area.height.saturating_sub(1));
    lines.extend(matches.iter().enumerate().skip(first).map(|(at, entry)| {
        let keys: Vec<_> = state
            .keymap
            .keys(entry.action)
            .map(|key| key.to_string())
            .collect();
        let keys = keys.join(" ");
        let about = text::fit(entry.about, room.saturating_sub(text::width(&keys) + 4));
        let lead = if at == palette.at {
            ["▌ ".cyan(), about.bold()]
        } else {
            ["  ".into(), about.into()]
        };
        Line::from_iter(lead.into_iter().chain([format!(" {keys}").cyan()]))
    }));
    if matches.is_empty() {
        lines.push(Line::from("  No command matches.").dim());
    }
    put(&lines, area, buffer);
}

fn help(state: &State) -> Vec<Line<'static>> {
    let width = usize::from(inner_width(state));
    let columns = (width / 38).clamp(1, 2);
    let cell = |entry: &Entry| -> Option<[Span<'static>; 2]> {
        let key = state.keymap.keys(entry.action).next()?;
        Some([
            text::fit(&format!(" {key}"), HELP_KEYS + 2).cyan().bold(),
            text::fit(entry.about, (width / columns).saturating_sub(HELP_KEYS + 2)).into(),
        ])
    };
    let cells: Vec<_> = ACTIONS.iter().filter_map(cell).collect();
    let height = cells.len().div_ceil(columns);
    let row =
        |row: usize| Line::from_iter(cells.iter().skip(row).step_by(height).flatten().cloned());
    let legend = format!(
        "\n{} comes back from a lane. Arrows and the mouse work too.\n\
         ! waits for you  ✗ failed  ? in doubt  ◆ done, unseen  ✓ ready  ● working",
        state.back_key
    );
    (0..height)
        .map(row)
        .chain(prose::lines(
            &Tone::Plain.lines(0, &legend),
            inner_width(state),
        ))
        .collect()
}
