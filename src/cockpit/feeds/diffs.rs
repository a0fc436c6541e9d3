//! Draws the diffs of the files that are wanted: first all of them plainly, and then in colour.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use ratatui::style::Stylize;

use super::page::{Page, remark};
use crate::api::Caller;
use crate::api::reading::read_text;
use crate::cockpit::message::{EventSender, Message};
use crate::cockpit::panels::{Diff, DiffKey, DiffRow, Form};
use crate::config::Theme;
use crate::model::base::change::{self, DiffLine};
use crate::model::base::error::Error;
use crate::model::base::text;
use crate::present::highlight::{Highlighter, Palette};

/// Files that are drawn within this time of each other reach the screen together.
const BATCH_TIME: Duration = Duration::from_millis(30);

/// How far a file's drawing has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// It is of an earlier version of the file, and stays until the present one is drawn.
    Outdated,
    Plain,
    Coloured,
}

struct Painter {
    caller: Caller,
    updates: EventSender,
    requests: mpsc::Receiver<Vec<DiffKey>>,
    newer: Option<Vec<DiffKey>>,
    drawn: Vec<(Diff, Stage)>,
}

pub fn start(caller: Caller, updates: EventSender) -> mpsc::Sender<Vec<DiffKey>> {
    let (sender, requests) = mpsc::channel();
    let mut painter = Painter {
        caller,
        updates,
        requests,
        newer: None,
        drawn: Vec::new(),
    };
    std::thread::spawn(move || {
        while let Some(keys) = painter
            .newer
            .take()
            .or_else(|| painter.requests.recv().ok())
        {
            let keys = painter.requests.try_iter().last().unwrap_or(keys);
            painter.paint(&keys);
        }
    });
    sender
}

fn is_same_file(one: &DiffKey, other: &DiffKey) -> bool {
    one.lane == other.lane && one.change.path == other.change.path
}

impl Painter {
    /// It stops as soon as other files are wanted.
    fn paint(&mut self, keys: &[DiffKey]) {
        (self.drawn).retain(|(diff, _)| keys.iter().any(|key| is_same_file(key, &diff.key)));
        for (diff, stage) in &mut self.drawn {
            if !keys.contains(&diff.key) {
                *stage = Stage::Outdated;
            }
        }
        for stage in [Stage::Plain, Stage::Coloured] {
            let mut sent = Instant::now();
            for key in keys {
                let is_drawn =
                    |(diff, reached): &(Diff, Stage)| diff.key == *key && *reached >= stage;
                if self.drawn.iter().any(is_drawn) {
                    continue;
                }
                let Some(rows) = self.rows(key, stage) else {
                    return self.send();
                };
                self.drawn.retain(|(diff, _)| !is_same_file(key, &diff.key));
                let diff = Diff {
                    key: key.clone(),
                    rows: rows.into(),
                };
                self.drawn.push((diff, stage));
                if sent.elapsed() >= BATCH_TIME {
                    self.send();
                    sent = Instant::now();
                }
            }
            self.send();
        }
    }

    fn send(&self) {
        let diffs = self.drawn.iter().map(|(diff, _)| diff.clone());
        self.updates.send(Message::Diffs(diffs.collect()));
    }

    fn rows(&mut self, key: &DiffKey, stage: Stage) -> Option<Vec<DiffRow>> {
        let read = |side| read_text(&self.caller, key.lane, side);
        let texts = match key.form {
            Form::Folded => Err(Error::refused(
                "A lock file, folded. Open it to see its lines.",
            )),
            _ => read(&key.change.old).and_then(|old| Ok((old, read(&key.change.new)?))),
        };
        match texts {
            Ok((old, new)) => draw(key, &old, &new, stage, &mut || {
                self.newer = self.newer.take().or_else(|| self.requests.try_recv().ok());
                self.newer.is_none()
            }),
            Err(error) => Some(vec![remark(format!(" {}", text::line(&error.cause)).dim())]),
        }
    }
}

/// `wanted` says whether this diff is still the one to show.
fn draw(
    key: &DiffKey,
    old: &str,
    new: &str,
    stage: Stage,
    wanted: &mut dyn FnMut() -> bool,
) -> Option<Vec<DiffRow>> {
    let old: Vec<_> = old.split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let hunks = match key.form {
        Form::Code => vec![
            (0..new.len())
                .map(|at| DiffLine::Same { old: at, new: at })
                .collect(),
        ],
        _ => change::hunks(&old, &new),
    };
    let palette = match key.theme.syntax {
        Theme::Terminal => Palette::Terminal,
        Theme::Dark => Palette::Dark,
        Theme::Light => Palette::Light,
    };
    let highlighter = |lines| Highlighter::new(&key.change.path, lines, palette);
    let page = Page {
        key,
        old: &old,
        new: &new,
        highlighters: match stage {
            Stage::Coloured => [highlighter(&old), highlighter(&new)],
            _ => [None, None],
        },
    };
    page.rows(&hunks, wanted)
}

#[cfg(test)]
pub fn draw_diff(key: &DiffKey, old: &str, new: &str) -> Vec<DiffRow> {
    draw(key, old, new, Stage::Coloured, &mut || true).unwrap_or_default()
}
