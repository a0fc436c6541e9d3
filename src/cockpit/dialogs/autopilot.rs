//! What the autopilot is doing, what waits in its queue, and what it has done.

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::text::Line;

use super::{Dialog, Next, Tasks, scroll_by};
use crate::api::commands::{
    AutopilotLogEntry, PauseAutopilot, ReadAutopilotLog, ReadQueue, WaitingTask,
};
use crate::cockpit::state::State;
use crate::cockpit::widgets::{Canvas, frame, prose, slide};
use crate::model::attention;
use crate::model::base::ids::Timestamp;
use crate::model::base::text;
use crate::present::tone::{Phrase, Sentence, Tone};
use crate::present::wording;

const MAX_LOG_ENTRIES: u32 = 100;
const NAME_WIDTH: usize = 26;

#[derive(Default)]
pub struct Autopilot {
    pub queue: Vec<WaitingTask>,
    pub log: Vec<(Timestamp, AutopilotLogEntry)>,
    scroll: usize,
}

/// A name, and beside it words that wrap in their own column.
fn entry(name: &str, words: &Phrase, width: u16) -> Vec<Line<'static>> {
    let mut lines = prose::lines(&[Sentence::new(NAME_WIDTH + 2, [words.clone()])], width);
    if let Some(indent) = lines.first_mut().and_then(|line| line.spans.first_mut()) {
        *indent = format!("  {} ", text::fit(&text::line(name), NAME_WIDTH)).into();
    }
    lines
}

impl Autopilot {
    pub fn open(state: &mut State) {
        state.dialogs.open(Self::default());
        Self::load(state);
    }

    pub fn load(state: &mut State) {
        state.send(ReadQueue);
        state.send(ReadAutopilotLog {
            lane: None,
            limit: MAX_LOG_ENTRIES,
        });
    }

    fn lines(&self, state: &State) -> Vec<Line<'static>> {
        let board = &state.here;
        let mut reviews = board.lanes.iter().filter_map(|view| view.review.as_ref());
        let conditions = reviews.next().map(|review| &review.autopilot);
        let mut lines = match conditions.and_then(|conditions| conditions.halt.as_ref()) {
            _ if board.autopilot.is_paused => {
                Tone::Doubt.lines(0, "The autopilot is paused, and starts nothing new.")
            }
            Some(reason) => Tone::Doubt.lines(0, &format!("! Halted: {reason}.")),
            None => Tone::Plain.lines(0, "The autopilot is on."),
        };
        let budget = conditions.map(|conditions| conditions.policy.day_budget);
        let spending = wording::spending(board.autopilot.spent_today, budget.unwrap_or_default());
        lines.extend(Tone::Plain.lines(0, &spending));

        let width = frame::dialog_width(state);
        let mut lines = prose::lines(&lines, width);
        let in_lanes = board.lanes.iter().filter_map(|view| {
            let words = wording::autopilot(&attention::autopilot(view)?, state.now);
            Some((view.lane().name().to_owned(), words))
        });
        let queued = (self.queue.iter()).map(|task| {
            (
                format!("task {}", task.id),
                Tone::Plain.say(task.describe()),
            )
        });
        let done = self.log.iter().rev().map(|(at, logged)| {
            let name = logged.lane.as_ref().map_or("", |(_, name)| name);
            let age = text::age(state.now.since(*at));
            (format!("{age:>3} {name}"), Tone::Plain.say(&logged.text))
        });
        for (heading, entries) in [
            ("Now", Vec::from_iter(in_lanes)),
            ("Queued", queued.collect()),
            ("Done, newest first", done.collect()),
        ] {
            if !entries.is_empty() {
                lines.extend(prose::paragraph(
                    Tone::Strong,
                    &format!("\n{heading}"),
                    width,
                ));
            }
            for (name, words) in entries {
                lines.extend(entry(&name, &words, width));
            }
        }
        lines
    }
}

impl Dialog for Autopilot {
    fn key(&mut self, state: &mut State, key: KeyEvent) -> Next {
        match key.code {
            KeyCode::Char('p') => {
                let is_paused = !state.here.autopilot.is_paused;
                state.send(PauseAutopilot { is_paused });
            }
            KeyCode::Char('T') => Tasks::open(state),
            KeyCode::Char('q' | '@') => return Next::Close,
            code => {
                let furthest = frame::overflow(state, &self.lines(state));
                self.scroll = slide(self.scroll, scroll_by(code), furthest + 1);
            }
        }
        Next::Stay
    }

    fn draw(&self, state: &State, canvas: &mut Canvas) {
        let toggle = if state.here.autopilot.is_paused {
            "resume"
        } else {
            "pause"
        };
        let hints = [("p", toggle), ("T", "backlog"), ("Esc", "close")];
        let title = state.prefix(state.here.number) + "Autopilot";
        frame::text_dialog(
            state,
            &title,
            &self.lines(state),
            self.scroll,
            &hints,
            canvas,
        );
    }
}
