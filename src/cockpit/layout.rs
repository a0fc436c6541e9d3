//! Where each part of the screen is.

use ratatui::layout::{Constraint, Layout, Rect};

use super::panels::{bars, list};
use super::state::{Focus, State};
use super::widgets::frame;
use crate::tmux::Size;

/// From this width on, the list stands beside the panel.
const MIN_WIDTH_FOR_COLUMNS: u16 = 110;
/// A lower panel would show too little to be worth the list's rows.
const MIN_PANEL_HEIGHT: u16 = 8;
/// With this much height, a long list still leaves a part to the panel.
const MIN_HEIGHT_TO_SHARE: u16 = 26;

/// A part that is not on the screen is empty.
#[derive(Default)]
pub struct Areas {
    pub header: Rect,
    pub banner: Rect,
    /// All that lies between the bars.
    pub body: Rect,
    pub list: Rect,
    /// One line that stands in for the list while the panel has the whole body.
    pub strip: Rect,
    pub panel: Rect,
    pub footer: Rect,
}

pub fn areas(state: &State) -> Areas {
    areas_with(state, state.selection.focus)
}

fn areas_with(state: &State, focus: Focus) -> Areas {
    let screen = Rect::new(0, 0, state.size.columns, state.size.rows);
    let [header, banner, body, footer] = screen.layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Length(bars::has_banner(state).into()),
        Constraint::Fill(1),
        Constraint::Length(1),
    ]));
    let mut areas = Areas {
        header,
        banner,
        body,
        footer,
        ..Areas::default()
    };
    let is_wide = body.width >= MIN_WIDTH_FOR_COLUMNS;
    let split = |first| [Constraint::Length(first), Constraint::Fill(1)];
    if state.selection.is_zoomed || (!is_wide && focus != Focus::List) {
        [areas.strip, areas.panel] = body.layout(&Layout::vertical(split(1)));
    } else if is_wide {
        let width = (body.width / 8 * 3).min(64);
        [areas.list, areas.panel] = body.layout(&Layout::horizontal(split(width)));
    } else {
        let wanted = list::wanted_height(state, body.width);
        let height = if wanted <= body.height.saturating_sub(MIN_PANEL_HEIGHT) {
            wanted
        } else if body.height >= MIN_HEIGHT_TO_SHARE {
            body.height / 3 * 2
        } else {
            body.height
        };
        [areas.list, areas.panel] = body.layout(&Layout::vertical(split(height)));
    }
    areas
}

/// The room inside the panel now.
pub fn panel(state: &State) -> Rect {
    frame::inside(areas(state).panel)
}

/// The room that an agent has while the operator types to it. Its pane has this size at other
/// times too, so that moving the focus never makes the agent redraw.
pub fn terminal(state: &State) -> Rect {
    frame::inside(areas_with(state, Focus::Terminal).panel)
}

/// The size of a terminal in which a pane would get that room, above tmux's status line.
pub fn size_for_panes(state: &State) -> Size {
    let room = terminal(state);
    Size {
        columns: room.width,
        rows: room.height + 1,
    }
}
