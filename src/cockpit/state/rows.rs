//! Which lanes are listed, and in what order.

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::{Board, Focus, Row, State};
use crate::model::attention::Group;
use crate::model::lane::Showing;
use crate::model::status::view::LaneStatus;
use crate::present::wording;

/// More landed lanes than this fold into one line.
const MAX_UNFOLDED: usize = 2;

impl State {
    /// The lanes in the list, or on the wall. Within a group the older lane comes first, so that
    /// a row moves only when its group changes. Further panes follow their lane.
    pub fn rows(&self) -> Vec<Row<'_>> {
        let filter = self.selection.filter.text().to_lowercase();
        let matcher = (!filter.is_empty()).then(SkimMatcherV2::default);
        let folds = self.folded() > 0;
        let is_wanted = |row: &Row| {
            if self.is_selected(row) && self.selection.focus == Focus::Terminal {
                return true;
            }
            let is_folded = folds && is_foldable(row) && !self.is_selected(row);
            self.is_listed(row)
                && !is_folded
                && (matcher.as_ref()).is_none_or(|matcher| self.matches(matcher, &filter, row))
        };
        let all = self.boards().flat_map(Board::rows);
        let mut rows: Vec<_> = all.filter(is_wanted).collect();
        rows.sort_by_key(|row| {
            let lane = row.view.lane();
            let is_pinned = self.panels.shows_wall && lane.showing == Showing::Pinned;
            let top_lane = lane.parent_lane().unwrap_or(lane.id);
            let place = (lane.is_closed(), row.board.number, top_lane, lane.id);
            (!is_pinned, row.group, place)
        });
        rows
    }

    /// How many landed lanes the list folds.
    pub fn folded(&self) -> usize {
        if self.selection.shows_all || !self.selection.filter.is_empty() {
            return 0;
        }
        let all = self.boards().flat_map(Board::rows);
        let count = all.filter(is_foldable).count();
        if count > MAX_UNFOLDED { count } else { 0 }
    }

    /// Closed and hidden lanes are left out, but a hidden lane returns when it waits or fails.
    fn is_listed(&self, Row { view, board, .. }: &Row) -> bool {
        if self.panels.shows_wall && view.lane_state.pane.is_none() {
            return false;
        }
        let lane = view.lane();
        let is_hidden = lane.showing == Showing::Hidden && board.group(lane.id) > Group::Failed;
        self.selection.shows_all || !(lane.is_closed() || is_hidden)
    }

    /// The filter matches the lane's name fuzzily, or each of its words is somewhere in the row.
    fn matches(&self, matcher: &SkimMatcherV2, filter: &str, row: &Row) -> bool {
        let opening = &row.view.lane().opening;
        let mut words = format!(
            "{} {} {} {}",
            self.prefix(row.board.number),
            opening.title,
            row.group.heading(),
            wording::headline(row.view, self.now)
                .unwrap_or_default()
                .text
        );
        for cell in wording::row(row.view, self.now) {
            words = words + " " + &cell.text;
        }
        let words = words.to_lowercase();
        matcher.fuzzy_match(opening.name.as_str(), filter).is_some()
            || filter.split_whitespace().all(|word| words.contains(word))
    }

    pub fn row_index(&self) -> Option<usize> {
        self.rows().iter().position(|row| self.is_selected(row))
    }

    pub fn is_selected(&self, row: &Row) -> bool {
        Some(row.spot()) == self.spot()
    }
}

fn is_foldable(row: &Row) -> bool {
    row.group == Group::Done && row.view.status() == LaneStatus::Landed
}
