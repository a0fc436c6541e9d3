//! The dialogs: what each holds, and what a key does in it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ratatui_textarea::{TextArea, WrapMode};

use super::actions::{ACTIONS, Entry};
use super::message::Verb;
use crate::model::error::Error;
use crate::model::ids::LaneId;
use crate::model::wording::Sentence;
use crate::ops::configure::Agent;
use crate::ops::new_lane::NewLane;
use crate::tmux::Size;

pub enum Dialog {
    /// Its content is the state's `form`.
    NewLane,
    /// A verb is getting a question ready. Keys typed meanwhile answer nothing.
    Preparing(&'static str),
    Confirm(Box<Confirm>),
    Failure {
        error: Error,
        scroll: usize,
    },
    Palette(Palette),
    Filter,
    /// Asks why a lane should land whatever its checks say.
    Reason(LaneId, String),
    Help {
        scroll: usize,
    },
}

pub struct Confirm {
    pub title: String,
    pub body: Vec<Sentence>,
    /// What a yes is called.
    pub label: &'static str,
    pub verb: Verb,
    pub scroll: usize,
}

impl Confirm {
    pub fn new(title: String, body: Vec<Sentence>, label: &'static str, verb: Verb) -> Box<Self> {
        Box::new(Self { title, body, label, verb, scroll: 0 })
    }
}

/// Edits a one-line field that is only ever typed at its end.
pub fn type_into(field: &mut String, key: KeyEvent) {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(c), KeyModifiers::NONE) => field.push(c),
        (KeyCode::Backspace, _) | (KeyCode::Char('h'), KeyModifiers::CONTROL) => drop(field.pop()),
        (KeyCode::Char('u'), KeyModifiers::CONTROL) => field.clear(),
        (KeyCode::Char('w'), KeyModifiers::CONTROL) => {
            field.truncate(field.trim_end().rfind(' ').map_or(0, |at| at + 1))
        }
        _ => {}
    }
}

/// The items that match, best first.
fn ranked<'a, T>(items: &'a [T], query: &str, words: impl Fn(&T) -> [&str; 2]) -> Vec<&'a T> {
    let matcher = SkimMatcherV2::default().ignore_case();
    let score = |item: &T| {
        let [name, about] = words(item);
        let exact = if name == query { 1_000_000 } else { 0 };
        matcher.fuzzy_match(name, query).map(|score| score * 2 + exact).max(matcher.fuzzy_match(about, query))
    };
    let mut found: Vec<_> = items.iter().filter_map(|item| Some((score(item)?, item))).collect();
    found.sort_by_key(|(score, _)| -score);
    found.into_iter().map(|(_, item)| item).collect()
}

/// Moves through a list of `length`, round its ends.
pub fn step(at: usize, by: isize, length: usize) -> usize {
    (at.cast_signed() + by).rem_euclid(length.max(1).cast_signed()).cast_unsigned()
}

#[derive(Default)]
pub struct Palette {
    pub query: String,
    pub at: usize,
}

impl Palette {
    pub fn matches(&self) -> Vec<&'static Entry> {
        ranked(ACTIONS, &self.query, |entry| [entry.name, entry.about])
    }
}

/// What a new lane can be opened with.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    pub agents: Vec<Agent>,
    pub default: Option<String>,
    pub checks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Focus {
    #[default]
    Prompt,
    Agent,
    Name,
    Base,
    Plan,
}

pub struct NewLaneForm {
    pub prompt: TextArea<'static>,
    pub focus: Focus,
    /// Absent until they are loaded.
    pub choices: Option<Choices>,
    pub agent: Option<String>,
    pub agent_query: String,
    pub name: String,
    pub base: String,
    pub plan: String,
    pub error: Option<Error>,
    /// The lane is being opened.
    pub busy: bool,
}

impl Default for NewLaneForm {
    fn default() -> Self {
        let mut prompt = TextArea::default();
        prompt.set_wrap_mode(WrapMode::WordOrGlyph);
        prompt.set_cursor_line_style(Default::default());
        Self {
            prompt,
            focus: Focus::Prompt,
            choices: None,
            agent: None,
            agent_query: String::new(),
            name: String::new(),
            base: String::new(),
            plan: String::new(),
            error: None,
            busy: false,
        }
    }
}

impl NewLaneForm {
    pub fn agents(&self) -> Vec<&Agent> {
        let agents = self.choices.as_ref().map_or(&[][..], |choices| &choices.agents);
        ranked(agents, &self.agent_query, |agent| [&agent.name, &agent.name])
    }

    /// The one that was picked if it is on offer, else the best match or the default.
    pub fn chosen(&self) -> Option<&Agent> {
        let offered = self.agents();
        let named =
            |name: &Option<String>| offered.iter().find(|agent| Some(&agent.name) == name.as_ref()).copied();
        let default =
            self.choices.as_ref().map(|choices| &choices.default).filter(|_| self.agent_query.is_empty());
        match default {
            // A default that is not installed is never silently swapped for another.
            Some(default @ Some(_)) => named(&self.agent).or_else(|| named(default)),
            _ => named(&self.agent).or(offered.first().copied()),
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        // Terminals send a pasted line break as a carriage return.
        let pasted = pasted.replace("\r\n", "\n").replace('\r', "\n");
        match self.line() {
            Some(field) => field.push_str(pasted.lines().next().unwrap_or_default()),
            None => drop(self.prompt.insert_str(pasted)),
        }
    }

    fn line(&mut self) -> Option<&mut String> {
        match self.focus {
            Focus::Prompt => None,
            Focus::Agent => Some(&mut self.agent_query),
            Focus::Name => Some(&mut self.name),
            Focus::Base => Some(&mut self.base),
            Focus::Plan => Some(&mut self.plan),
        }
    }

    /// Says whether the key submits the form.
    pub fn key(&mut self, key: KeyEvent) -> bool {
        const ORDER: [Focus; 5] = [Focus::Prompt, Focus::Agent, Focus::Name, Focus::Base, Focus::Plan];
        let at = ORDER.iter().position(|focus| *focus == self.focus).unwrap_or(0);
        match (key.code, key.modifiers, self.focus) {
            (KeyCode::Enter, KeyModifiers::NONE, _) => return true,
            (KeyCode::Enter, _, Focus::Prompt)
            | (KeyCode::Char('j'), KeyModifiers::CONTROL, Focus::Prompt) => {
                self.prompt.insert_newline();
            }
            (KeyCode::Tab, ..) => self.focus = ORDER[step(at, 1, ORDER.len())],
            (KeyCode::BackTab, ..) => self.focus = ORDER[step(at, -1, ORDER.len())],
            (KeyCode::Char('u'), KeyModifiers::CONTROL, Focus::Prompt) => {
                self.prompt.delete_line_by_head();
            }
            (_, _, Focus::Prompt) => drop(self.prompt.input(key)),
            (KeyCode::Down | KeyCode::Right, _, Focus::Agent) => self.pick(1),
            (KeyCode::Up | KeyCode::Left, _, Focus::Agent) => self.pick(-1),
            (KeyCode::Down, ..) => self.focus = ORDER[step(at, 1, ORDER.len())],
            (KeyCode::Up, ..) => self.focus = ORDER[step(at, -1, ORDER.len())],
            _ => {
                self.agent.take_if(|_| self.focus == Focus::Agent);
                self.line().into_iter().for_each(|field| type_into(field, key));
            }
        }
        false
    }

    fn pick(&mut self, by: isize) {
        let (offered, chosen) = (self.agents(), self.chosen().map(|agent| &agent.name));
        let at = offered
            .iter()
            .position(|agent| Some(&agent.name) == chosen)
            .map_or(0, |at| step(at, by, offered.len()));
        self.agent = offered.get(at).map(|agent| agent.name.clone());
    }

    pub fn request(&self, size: Size) -> NewLane {
        let given = |field: &String| Some(field.trim().to_owned()).filter(|words| !words.is_empty());
        // With none chosen, the verb resolves what was typed or the default, and says what is wrong with it.
        let agent = self.chosen().map(|agent| agent.name.clone()).or_else(|| given(&self.agent_query));
        NewLane {
            prompt: self.prompt.lines().join("\n"),
            name: given(&self.name),
            agents: agent.into_iter().collect(),
            base: given(&self.base),
            plan: given(&self.plan).map(Into::into),
            size,
        }
    }
}
