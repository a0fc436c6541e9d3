//! Draws whichever dialog is open.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use ratatui_textarea::TextArea;

use super::frame::{self, inner_width, max_lines};
use super::{commands, form, inbox, lists, prose, put};
use crate::api::commands::WHEN_READY;
use crate::api::commands::describe_proposals;
use crate::cockpit::actions::Action;
use crate::cockpit::dialog::{Dialog, Wanted};
use crate::cockpit::landing::LandingDialog;
use crate::cockpit::state::State;
use crate::model::base::text;
use crate::model::lane::comment::Comment;
use crate::present::tone::{Sentence, Tone};

/// The text of a dialog that scrolls and has no fields. Other dialogs have none.
fn scrolling_text(state: &State, dialog: &Dialog) -> Vec<Line<'static>> {
    match dialog {
        Dialog::Confirm(confirm) => prose::lines(&confirm.body, inner_width(state)),
        Dialog::Failure { error, .. } => prose::lines(&prose::explain(error), inner_width(state)),
        Dialog::Help { .. } => commands::help(state),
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
            let offer = format!("It cannot land at once. Press r to approve it. {WHEN_READY}");
            let offer = landing.must_wait().then(|| Tone::Active.lines(0, &offer));
            prose::lines(
                &status
                    .chain(offer.into_iter().flatten())
                    .chain(describe_proposals(&landing.proposals))
                    .collect::<Vec<_>>(),
                inner_width(state),
            )
        }
        _ => Vec::new(),
    }
}

pub fn dialog_overflow(state: &State, dialog: &Dialog) -> usize {
    scrolling_text(state, dialog)
        .len()
        .saturating_sub(max_lines(state).into())
}

pub fn draw(state: &State, dialog: &Dialog, buffer: &mut Buffer) {
    let mut draw_text = |title: &str, scroll: usize, hints: &[(&str, &str)]| {
        let lines = scrolling_text(state, dialog);
        let below = lines
            .len()
            .saturating_sub(usize::from(max_lines(state)) + scroll);
        let more = format!("{below} more");
        let mut hints = hints.to_vec();
        if below > 0 {
            hints.push(("↓", more.as_str()));
        }
        put(
            lines.iter().skip(scroll),
            frame::draw(state, title, lines.len(), &hints, buffer),
            buffer,
        );
    };
    match dialog {
        Dialog::Confirm(confirm) => {
            let mut hints = vec![("y", confirm.label.as_str())];
            if let Some((key, label, _)) = &confirm.other {
                hints.push((*key, *label));
            }
            hints.push(("Esc", "cancel"));
            draw_text(&confirm.title, confirm.scroll, &hints);
        }
        Dialog::Landing(landing) => {
            let name = landing
                .proposals
                .get(landing.at)
                .map_or("", |proposal| &proposal.name);
            if let Some(editor) = &landing.editor {
                let title = format!("The message for {name}");
                let hints = [
                    ("Enter", "keep"),
                    ("Ctrl-j", "new line"),
                    ("Esc", "discard"),
                ];
                let area = frame::draw(state, &title, 12, &hints, buffer);
                draw_editor(editor, area, buffer);
            } else {
                let edit_label = if landing.proposals.len() > 1 {
                    format!("edit {}'s", text::cut(name, 10))
                } else {
                    "edit message".into()
                };
                let hints = landing_hints(landing, &edit_label);
                draw_text(&landing.title(), landing.scroll, &hints);
            }
        }
        Dialog::Compare(compare) => match &compare.diff {
            Some((title, _)) => draw_text(
                title,
                compare.scroll,
                &[("d", "back"), ("L", "pick"), ("Esc", "close")],
            ),
            None => draw_text(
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
        Dialog::Failure { scroll, .. } => draw_text("Not done", *scroll, &[("Esc", "close")]),
        Dialog::Help { scroll } => draw_text("Keys", *scroll, &[("Esc", "close")]),
        Dialog::Node { scroll } => {
            let node = state
                .shown_graph()
                .zip(state.graph.selected())
                .map(|(shown, at)| shown.run.graph.node(at));
            let title = node
                .map(|node| format!("The {} {}", node.kind.word(), node.id))
                .unwrap_or_default();
            draw_text(
                &title,
                *scroll,
                &[
                    (&state.keymap.hint(Action::Open), "attach, or its log"),
                    ("Esc", "close"),
                ],
            );
        }
        Dialog::Goal => {
            let area = frame::draw(
                state,
                "Goal: prose or a pasted plan, for an agent to turn into a workflow",
                12,
                &[("Enter", "plan"), ("Ctrl-j", "new line"), ("Esc", "close")],
                buffer,
            );
            draw_editor(&state.goal, area, buffer);
        }
        Dialog::Inbox => inbox::card(state, buffer),
        Dialog::Rituals(picker) => super::rituals::draw(state, picker, buffer),
        Dialog::Rules { rules, at } => inbox::rules(state, rules, *at, buffer),
        Dialog::Message => {
            if let Some(draft) = &state.draft {
                inbox::draft(state, draft, buffer);
            }
        }
        Dialog::NewLane => form::draw(state, buffer),
        Dialog::Palette(palette) => commands::palette(state, palette, buffer),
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
            let area = frame::draw(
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
        Dialog::Comment(_, Comment { spot, text, .. }) => {
            let area = frame::draw(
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

fn landing_hints<'a>(landing: &LandingDialog, edit_label: &'a str) -> Vec<(&'a str, &'a str)> {
    let confirm = if landing.is_held() {
        ("a", "accept")
    } else if landing.is_local() {
        ("y", "land")
    } else {
        ("y", "push")
    };
    let mut hints = vec![confirm];
    if landing.can_wait() && !landing.is_held() {
        hints.insert(usize::from(!landing.must_wait()), ("r", "when ready"));
    }
    hints.extend([("e", edit_label), ("w", "agent drafts")]);
    if landing.is_local() {
        hints.push(("s", "style"));
    }
    if landing.proposals.len() > 1 {
        hints.push(("Tab", "lane"));
    } else {
        hints.push(("Esc", "cancel"));
    }
    hints
}

/// Draws a text editor, with a margin of one column on either side.
pub fn draw_editor(editor: &TextArea, area: Rect, buffer: &mut Buffer) {
    let area = area.inner(Margin::new(1, 0));
    if !area.is_empty() {
        editor.render(area, buffer);
    }
}
