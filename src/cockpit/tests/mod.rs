//! The cockpit as a function from messages to frames and effects.

mod flow;
mod graphs;
mod lanes;
mod mouse;
mod snapshots;

use crossterm::event::{
    Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::Color;

use super::draw::draw;
use super::message::{Effect, Exchange, Message};
use super::state::{ProjectNo, State};
use crate::api::live::{Roster, Update};
use crate::api::{Body, Output, Request};
use crate::config::Settings;
use crate::model::agent::pane::State as Agent;
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, Timestamp};
use crate::model::base::text;
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::{LaneView, sample};
use crate::tmux::Size;

struct Cockpit {
    state: State,
    /// Every effect so far.
    effects: Vec<Effect>,
}

impl Cockpit {
    fn new(lanes: Vec<LaneView>) -> Self {
        let mut state = State::new("shop".into(), &Settings::default());
        state.here.base = Some(("main".into(), CommitId("3f2a1c9".into())));
        state.now = Timestamp(240_000);
        let mut cockpit = Self {
            state,
            effects: Vec::new(),
        };
        cockpit.tell(lanes);
        cockpit
    }

    fn sized(mut self, columns: u16, rows: u16) -> Self {
        self.state.size = Size { columns, rows };
        self
    }

    fn take(&mut self, message: Message) -> &mut Self {
        let effects = super::update::update(&mut self.state, ProjectNo(0), message);
        self.effects.extend(effects);
        self
    }

    fn tell(&mut self, lanes: Vec<LaneView>) -> &mut Self {
        self.take(Message::Live(Update::Lanes(Roster {
            is_complete: true,
            removed: Vec::new(),
            changed: lanes.iter().map(|view| view.lane_state.clone()).collect(),
        })));
        let mut clashes = std::collections::BTreeMap::new();
        for view in lanes {
            let id = view.lane().id;
            clashes.insert(id, view.forecast.lanes.clone());
            let review = Box::new(view.review.unwrap());
            self.take(Message::Live(Update::Reviewed(
                id,
                review,
                Box::new(view.forecast),
            )));
        }
        self.take(Message::Live(Update::Clashes(clashes)))
    }

    /// `\x1b` is Escape, `\n` is Enter and `\t` is Tab.
    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.key(match key {
                '\x1b' => KeyCode::Esc,
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                key => KeyCode::Char(key),
            });
        }
        self
    }

    fn key(&mut self, key: impl Into<KeyEvent>) -> &mut Self {
        self.take(Message::Input(Event::Key(key.into())))
    }

    /// Lets a second pass with no key.
    fn pause(&mut self) -> &mut Self {
        self.state.now.0 += 1_000;
        if let Some((epoch, _)) = self.state.inbox.awaited_quiet() {
            self.take(Message::Quiet(epoch));
        }
        self
    }

    /// Uses the mouse on the first place where the screen has these words.
    #[track_caller]
    fn mouse(&mut self, kind: MouseEventKind, words: &str) -> &mut Self {
        let screen = self.screen();
        let place =
            |(row, line): (usize, &str)| Some((row, line[..line.find(words)?].chars().count()));
        let found = screen.lines().enumerate().find_map(place);
        let (row, column) = found.unwrap_or_else(|| panic!("no {words:?} in\n{screen}"));
        self.take(Message::Input(Event::Mouse(MouseEvent {
            kind,
            column: column as u16,
            row: row as u16,
            modifiers: KeyModifiers::NONE,
        })))
    }

    #[track_caller]
    fn click(&mut self, words: &str) -> &mut Self {
        self.mouse(MouseEventKind::Down(MouseButton::Left), words)
    }

    /// The requests of this kind that have been sent.
    fn sent(&self, name: &str) -> Vec<Request> {
        let requests = self.effects.iter().filter_map(|effect| match effect {
            Effect::Send(_, request) => Some((**request).clone()),
            _ => None,
        });
        requests
            .filter(|request| request.command.name() == name)
            .collect()
    }

    fn reply(&mut self, request: Request, result: Result<Output>) -> &mut Self {
        let result = result.map(|output| Body::Done(Box::new(output)));
        self.take(Message::Replied(Box::new(Exchange { request, result })))
    }

    /// Replies to the latest request of this kind.
    #[track_caller]
    fn answer(&mut self, name: &str, output: Output) -> &mut Self {
        let request = self
            .sent(name)
            .pop()
            .unwrap_or_else(|| panic!("no {name} was sent"));
        self.reply(request, Ok(output))
    }

    fn selected(&self) -> &str {
        self.state.lane().map_or("", |view| view.lane().name())
    }

    fn frame(&self) -> Buffer {
        let Size { columns, rows } = self.state.size;
        let mut buffer = Buffer::empty(Rect::new(0, 0, columns, rows));
        draw(&self.state, &mut buffer);
        self.state.preferences.theme.apply(&mut buffer);
        buffer
    }

    fn screen(&self) -> String {
        let buffer = self.frame();
        let row = |cells: &[Cell]| {
            String::from_iter(cells.iter().map(Cell::symbol))
                .trim_end()
                .to_owned()
        };
        Vec::from_iter(buffer.content.chunks(buffer.area.width.into()).map(row)).join("\n")
    }

    #[track_caller]
    fn shows(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(words), "no {words:?} in\n{screen}");
        self
    }

    #[track_caller]
    fn lacks(&mut self, words: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(words), "{words:?} in\n{screen}");
        self
    }
}

fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, text);
    });
}

#[test]
fn a_new_lane_is_selected_even_if_word_of_its_opening_comes_before_its_row() {
    let mut cockpit = lanes::cockpit(6);
    let fresh = sample::lane(50, "fresh", Agent::Working, Reading::NotRun);
    let opened = Output::OpenLanes(vec![fresh.lane().clone()]);
    cockpit
        .press("jnFresh\n")
        .answer("OpenLanes", opened)
        .take(Message::Tick);
    cockpit.tell([lanes::first(6), vec![fresh]].concat());
    assert_eq!(cockpit.selected(), "fresh");
}

#[test]
fn the_selection_follows_its_lane_and_the_filter_takes_any_word_of_a_row() {
    let mut cockpit = lanes::cockpit(6);
    assert_eq!(cockpit.selected(), "deprecate-make-str");
    cockpit.press("jjjjj");
    let mut lanes = lanes::first(6);
    lanes[5].lane_state.pane.as_mut().unwrap().status.state = Agent::Error;
    cockpit.tell(lanes);
    assert_eq!(
        (cockpit.selected(), cockpit.state.row_index()),
        ("faster-help", Some(3))
    );
    for (filter, count) in [
        ("rtryupl", 1),
        ("blocked", 2),
        ("review codex", 1),
        ("9.0?", 1),
    ] {
        cockpit.press("/").press(filter);
        assert_eq!(cockpit.state.rows().len(), count, "{filter}");
        cockpit.press("\x1b");
    }
}

#[test]
fn three_blocked_lanes_and_what_each_asks_stay_in_sight_among_25() {
    for (columns, rows) in [(80, 24), (120, 24)] {
        let mut cockpit = lanes::cockpit(25).sized(columns, rows);
        let mut visited = std::collections::BTreeSet::new();
        for _ in 0..25 {
            visited.insert(cockpit.selected().to_owned());
            let label = text::cut(&cockpit.state.lane().unwrap().lane().opening.title, 12);
            let cursor_is_shown =
                |line: &str| line.contains('▌') && line.contains(label.trim_end_matches('…'));
            assert!(
                cockpit.screen().lines().any(cursor_is_shown),
                "{}",
                cockpit.screen()
            );
            cockpit
                .shows("3 blocked")
                .shows("Warn now, or remove it in 9.0?")
                .shows("run: pytest -q tests/test_table.py")
                .shows("waiting: trust this folder")
                .press("j");
        }
        assert_eq!(visited.len() + cockpit.state.folded(), 25);
    }
}

#[test]
fn attempts_at_one_task_are_told_apart_in_a_narrow_list() {
    let attempt = |id, name: &str| {
        let mut view = sample::lane(id, name, Agent::Working, Reading::NotRun);
        view.lane_state.lane.opening.title = "Make posixify handle leading dashes and more".into();
        view
    };
    let lanes = vec![
        attempt(1, "make-posixify-claude"),
        attempt(2, "make-posixify-codex"),
    ];
    Cockpit::new(lanes)
        .sized(110, 24)
        .shows("claude: Make posixify")
        .shows("codex: Make posixify");
}

#[test]
fn every_field_edits_in_its_middle_and_takes_a_paste() {
    for keys in [
        ":",
        "/",
        "?/",
        "u",
        "f/",
        "n",
        "n\t\t\t",
        "i",
        "G",
        ":land anyway\n",
    ] {
        let mut cockpit = lanes::cockpit(1);
        cockpit
            .press(keys)
            .take(Message::Input(Event::Paste("zqx".into())));
        cockpit.key(KeyCode::Left).press("7").shows("zq7x");
    }
}

#[test]
fn hostile_text_at_any_size_neither_panics_nor_reaches_the_terminal() {
    let nasty = "日本語👩‍👩‍👧\u{202f}\x1b]0;title\x07\x1b[2J\u{202e}\n".repeat(6);
    let mut lanes = lanes::first(8);
    let name = "価格の丸めを直す価格の丸めを直す";
    lanes.push(sample::lane(50, name, Agent::Waiting, Reading::Failed));
    for view in &mut lanes {
        view.lane_state.lane.opening.title = nasty.clone();
        view.lane_state.lane.claim = Some(nasty.clone());
        if let Some(pane) = &mut view.lane_state.pane {
            pane.status.detail = Some(nasty.clone());
            pane.question = pane.question.as_ref().map(|_| nasty.clone());
        }
        let review = view.review.as_mut().unwrap();
        review.changes[0].path = nasty.clone();
        review.ledger.checks[0].reason = Some(nasty.clone());
    }
    let mut cockpit = Cockpit::new(lanes);
    cockpit.state.preferences.theme.is_monochrome = true;
    for columns in [0, 1, 2, 5, 9, 20, 41, 80, 111] {
        for rows in [0, 1, 3, 6, 24] {
            cockpit = cockpit.sized(columns, rows);
            for keys in [
                "t",
                "dJ]",
                "eJ",
                "z",
                "?j",
                "?/日",
                ":日",
                "m",
                "n日本\u{202f}",
                "x",
                "f/日本",
                "H",
                "T",
                "dC|",
                "t/日本",
                "wjl",
                "u日本",
                "G日本",
                "a",
                "a\t",
                "a\t\t",
                "@",
                "A",
                "i",
                "j",
            ] {
                cockpit.press(keys);
                for cell in cockpit.frame().content {
                    let symbol = cell.symbol();
                    assert_eq!(
                        (text::line(symbol).as_str(), cell.fg),
                        (symbol, Color::Reset)
                    );
                }
                cockpit.press("\x1b\x1b\x1b\x1b");
            }
        }
    }
}
