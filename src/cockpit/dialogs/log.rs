//! The log of a check.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::{Dialog, Next, scroll_by};
use crate::api::commands::ReadReceiptLog;
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, Field, cursor, frame, prose, step, window};
use crate::model::base::ids::{LaneId, ReceiptId};
use crate::model::base::text;
use crate::model::evidence::ledger::CheckReading;

const MAX_LINE_WIDTH: usize = 2_000;

#[derive(Default)]
pub struct Log {
    lane: LaneId,
    check: String,
    pub run: Option<ReceiptId>,
    pub lines: Vec<String>,
    /// The selected line. With none, the view follows the end.
    at: Option<usize>,
    query: Field,
    is_searching: bool,
    /// The view stays on one run, instead of following the check's latest run.
    is_fixed: bool,
}

pub fn log_lines(bytes: &[u8]) -> Vec<String> {
    let clean = |line| text::line(&text::cut(line, MAX_LINE_WIDTH));
    String::from_utf8_lossy(bytes).lines().map(clean).collect()
}

fn read(lane: LaneId, receipt: ReceiptId) -> ReadReceiptLog {
    ReadReceiptLog {
        lane,
        receipt,
        max_bytes: Log::MAX_BYTES,
    }
}

fn checks_with_logs(state: &State, lane: LaneId) -> Vec<&CheckReading> {
    let ledger = state.here.view(lane).and_then(|view| view.ledger());
    let checks = ledger.into_iter().flat_map(|ledger| &ledger.checks);
    checks.filter(|check| check.shown_run().is_some()).collect()
}

impl Log {
    pub const MAX_BYTES: u64 = 2 << 20;

    /// Opens the log of the check that is running, or else of the worst one.
    pub fn open(state: &mut State, lane: LaneId) -> Option<()> {
        let checks = checks_with_logs(state, lane).into_iter();
        let check = checks.min_by_key(|check| (check.running.is_none(), check.reading))?;
        state.dialogs.open(Self {
            lane,
            check: check.name.clone(),
            ..Self::default()
        });
        Some(())
    }

    pub fn open_run(state: &mut State, lane: LaneId, check: String, receipt: ReceiptId) {
        state.send(read(lane, receipt));
        state.dialogs.open(Self {
            lane,
            check,
            run: Some(receipt),
            is_fixed: true,
            ..Self::default()
        });
    }

    /// Reads the open log again if its check has a new run, or if it may have grown.
    pub fn follow(state: &mut State, is_tick: bool, has_new_review: bool) -> Option<()> {
        let log = state.dialogs.top::<Self>().filter(|log| !log.is_fixed)?;
        let lane = log.lane;
        let check = state.here.view(lane)?.ledger()?.check(&log.check)?;
        let run = check.shown_run()?;
        if log.run != Some(run) || has_new_review || (is_tick && check.running.is_some()) {
            state.dialogs.find::<Self>()?.run = Some(run);
            state.send(read(lane, run));
        }
        Some(())
    }

    fn matches(&self, line: &str) -> bool {
        !self.query.is_empty()
            && line
                .to_lowercase()
                .contains(&self.query.text().to_lowercase())
    }

    fn next_check(&mut self, state: &State) {
        let checks = checks_with_logs(state, self.lane);
        let at = checks.iter().position(|check| check.name == self.check);
        if let Some(next) = checks.get(at.map_or(0, |at| step(at, 1, checks.len()))) {
            self.check = next.name.clone();
            self.at = None;
        }
    }
}

impl Dialog for Log {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        let length = self.lines.len();
        let here = self.at.unwrap_or(length);
        let is_match = |at: &usize| self.matches(&self.lines[*at]);
        let older = || (0..here.min(length)).rev().find(is_match).or(self.at);
        match key.code {
            KeyCode::Enter if self.is_searching => {
                self.at = older();
                self.is_searching = false;
            }
            _ if self.is_searching => self.query.key(key),
            KeyCode::Tab if !self.is_fixed => self.next_check(state),
            KeyCode::Char('/') => {
                self.is_searching = true;
                self.query = Field::default();
            }
            KeyCode::Char('n') => self.at = older(),
            KeyCode::Char('N') => self.at = (here + 1..length).find(is_match).or(self.at),
            code => {
                self.at =
                    Some(here.saturating_add_signed(scroll_by(code))).filter(|at| *at < length);
            }
        }
        Next::Stay
    }

    fn paste(&mut self, _: &mut State, pasted: &str) {
        if self.is_searching {
            self.query.paste(pasted);
        }
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let hints = [
            ("/", "search"),
            ("n", "older"),
            ("N", "newer"),
            ("End", "follow"),
            ("Tab", "next check"),
            ("Esc", "close"),
        ];
        let title = format!("Log of {}", self.check);
        let mut area = frame::dialog(state, &title, usize::MAX, &hints, canvas);
        if (self.is_searching || !self.query.is_empty())
            && let Some(mut last) = area.rows().next_back()
        {
            area.height -= 1;
            canvas.put_next(&mut last, " /".cyan());
            let query = self.query.spans(last.width.into(), self.is_searching);
            canvas.put_next(&mut last, query);
        }
        let last = self.lines.len().saturating_sub(1);
        let first = window(self.at.unwrap_or(last), self.lines.len(), area.height);
        let mut rows = Vec::new();
        let mut selected_row = None;
        for (at, line) in self
            .lines
            .iter()
            .enumerate()
            .skip(first)
            .take(area.height.into())
        {
            let is_selected = Some(at) == self.at;
            if is_selected {
                selected_row = Some(rows.len());
            }
            let words = if self.matches(line) {
                line.as_str().yellow()
            } else {
                Span::raw(line)
            };
            for mut row in prose::wrap(&[words], usize::from(area.width).saturating_sub(2).max(8)) {
                row.insert(0, cursor(is_selected));
                rows.push(Line::from(row));
            }
        }
        // Long lines take several rows, and the selected line, or the end, has to stay in sight.
        let first = window(selected_row.unwrap_or(rows.len()), rows.len(), area.height);
        canvas.put(&rows[first..], area);
    }
}
