//! The dialogs: what each holds, and what a key does in it.

use super::actions::{ACTIONS, Entry, ON_A_LANE};
use super::compare::Compare;
use super::landing::LandingDialog;
use super::rituals::RitualPicker;
use crate::api::commands::{RuleRow, TaskRow};
use crate::api::{Request, RequestId};
use crate::model::base::error::Error;
use crate::model::base::ids::{LaneId, ReceiptId};
use crate::model::lane::comment::Comment;
use crate::present::tone::Sentence;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ratatui_textarea::{TextArea, WrapMode};

pub enum Dialog {
    /// Its content is the state's `form`.
    NewLane,
    /// A request may have a question or a dialog for the operator. Keys typed meanwhile answer
    /// nothing.
    Preparing(Waiting),
    Confirm(Box<Confirm>),
    Failure {
        error: Error,
        scroll: usize,
    },
    Palette(Palette),
    Filter,
    FindFile,
    Comment(LaneId, Comment),
    Log(LogView),
    Tasks {
        tasks: Vec<TaskRow>,
        at: usize,
    },
    Inbox,
    Rules {
        rules: Vec<RuleRow>,
        at: usize,
    },
    /// Its content is the state's `draft`.
    Message,
    Field(Wanted, String),
    Rituals(RitualPicker),
    Compare(Compare),
    /// Its content is the state's `goal`.
    Goal,
    /// The selected node of the graph, as it is now.
    Node {
        scroll: usize,
    },
    Landing(Box<LandingDialog>),
    Help {
        scroll: usize,
    },
}

/// What a one-line field is for.
#[derive(Clone, Copy)]
pub enum Wanted {
    /// Why a lane should land whatever its checks say.
    Reason(LaneId),
    Name(LaneId),
}

pub struct Waiting {
    pub id: RequestId,
    pub words: &'static str,
    /// If set, the wait ends when the request starts its work, and the status line shows this.
    pub once_started: Option<&'static str>,
}

pub struct Confirm {
    pub title: String,
    pub body: Vec<Sentence>,
    /// What a yes is called.
    pub label: String,
    /// What a yes sends.
    pub request: Request,
    /// Another answer: its key, what it is called, and what it sends.
    pub other: Option<(&'static str, &'static str, Request)>,
    /// Otherwise only `y` is a yes, so that one Enter too many does no harm.
    pub takes_enter: bool,
    pub scroll: usize,
}

impl Confirm {
    pub fn new(
        title: String,
        body: Vec<Sentence>,
        label: &str,
        request: impl Into<Request>,
    ) -> Box<Self> {
        Box::new(Self {
            title,
            body,
            label: label.into(),
            request: request.into(),
            other: None,
            takes_enter: true,
            scroll: 0,
        })
    }
}

/// Edits a one-line field that is only ever typed at its end.
pub fn type_into(field: &mut String, key: KeyEvent) {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(c), KeyModifiers::NONE) => field.push(c),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), KeyModifiers::CONTROL) => {
            field.pop();
        }
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => field.clear(),
        (KeyCode::Char('w'), KeyModifiers::CONTROL) => {
            field.truncate(field.trim_end().rfind(' ').map_or(0, |at| at + 1))
        }
        _ => {}
    }
}

pub fn editor(start: &str) -> TextArea<'static> {
    let mut editor = TextArea::default();
    editor.set_wrap_mode(WrapMode::WordOrGlyph);
    editor.set_cursor_line_style(Default::default());
    editor.insert_str(start);
    editor
}

/// Any key but a plain Enter, which is the dialog's own.
pub fn edit(editor: &mut TextArea, key: KeyEvent) {
    match (key.code, key.modifiers) {
        (KeyCode::Enter, _) | (KeyCode::Char('j'), KeyModifiers::CONTROL) => {
            editor.insert_newline()
        }
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => {
            editor.delete_line_by_head();
        }
        _ => {
            editor.input(key);
        }
    }
}

/// Terminals send a pasted line break as a carriage return.
pub fn unpaste(pasted: &str) -> String {
    pasted.replace("\r\n", "\n").replace('\r', "\n")
}

pub fn scroll_by(key: KeyCode) -> isize {
    match key {
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::PageDown => 10,
        KeyCode::PageUp => -10,
        KeyCode::End => isize::MAX / 2,
        KeyCode::Home => isize::MIN / 2,
        _ => 0,
    }
}

/// The log of a check's latest run.
#[derive(Default)]
pub struct LogView {
    pub lane: LaneId,
    pub check: String,
    pub run: Option<ReceiptId>,
    pub lines: Vec<String>,
    /// The selected line. With none, the view follows the end.
    pub at: Option<usize>,
    pub query: String,
    pub searching: bool,
    /// The view stays on one run, instead of following the check's latest run.
    pub fixed: bool,
}

impl LogView {
    pub fn matches(&self, line: &str) -> bool {
        !self.query.is_empty() && line.to_lowercase().contains(&self.query.to_lowercase())
    }

    pub fn key(&mut self, key: KeyEvent) {
        let length = self.lines.len();
        let here = self.at.unwrap_or(self.lines.len());
        let hit = |at: &usize| self.matches(&self.lines[*at]);
        let older = || (0..here.min(length)).rev().find(hit).or(self.at);
        match key.code {
            KeyCode::Enter if self.searching => {
                self.at = older();
                self.searching = false;
            }
            _ if self.searching => type_into(&mut self.query, key),
            KeyCode::Char('/') => {
                self.searching = true;
                self.query = String::new();
            }
            KeyCode::Char('n') => self.at = older(),
            KeyCode::Char('N') => self.at = (here + 1..length).find(hit).or(self.at),
            code => {
                self.at =
                    Some(here.saturating_add_signed(scroll_by(code))).filter(|at| *at < length)
            }
        }
    }
}

/// A message that is being written.
pub struct MessageDraft {
    pub lane: LaneId,
    pub text: TextArea<'static>,
    pub error: Option<Error>,
}

/// The items that match, best first.
pub fn ranked<'a, T>(items: &'a [T], query: &str, words: impl Fn(&T) -> [&str; 2]) -> Vec<&'a T> {
    let matcher = SkimMatcherV2::default().ignore_case();
    let score = |item: &T| {
        let [name, about] = words(item);
        let exact = if name == query { 1_000_000 } else { 0 };
        matcher
            .fuzzy_match(name, query)
            .map(|score| score * 2 + exact)
            .max(matcher.fuzzy_match(about, query))
    };
    let mut found: Vec<_> = items
        .iter()
        .filter_map(|item| Some((score(item)?, item)))
        .collect();
    found.sort_by_key(|(score, _)| -score);
    found.into_iter().map(|(_, item)| item).collect()
}

/// Moves through a list of `length` items, wrapping around at its ends.
pub fn step(at: usize, by: isize, length: usize) -> usize {
    (at.cast_signed() + by)
        .rem_euclid(length.max(1).cast_signed())
        .cast_unsigned()
}

#[derive(Default)]
pub struct Palette {
    pub query: String,
    pub at: usize,
    /// It is the lane menu.
    pub on_a_lane: bool,
}

impl Palette {
    pub fn matches(&self) -> Vec<&'static Entry> {
        let mut found = ranked(ACTIONS, &self.query, |entry| [entry.name, entry.about]);
        found.retain(|entry| !self.on_a_lane || ON_A_LANE.contains(&entry.action));
        found
    }
}
