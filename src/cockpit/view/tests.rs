use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::*;
use crate::api::commands::OpenLanes;
use crate::api::live::{Roster, Update};
use crate::api::{Body, Output};
use crate::cockpit::graph::{GraphKey, Shown};
use crate::cockpit::message::{Exchange, Message};
use crate::config::Settings;
use crate::model::agent::pane::State as Agent;
use crate::model::base::ids::{CommitId, LaneId, RunId, Timestamp};
use crate::model::base::text;
use crate::model::evidence::ledger::Reading;
use crate::model::status::view::{LaneView, sample};
use crate::model::workflow::event::Ending;
use crate::model::workflow::summary::Summary;
use crate::model::workflow::tests::Rehearsal;
use crate::present::workflow::layout::{Density, Drawing};
use crate::tmux::Size;

fn update(state: &mut State, message: Message) {
    crate::cockpit::update::update(state, Default::default(), message);
}

fn cockpit(lanes: Vec<LaneView>) -> State {
    let mut state = State::new("api".into(), &Settings::default(), true, None);
    state.here.base = Some(("main".into(), CommitId("3f2a1c9".into())));
    state.now = Timestamp(240_000);
    tell(&mut state, lanes);
    state
}

fn tell(state: &mut State, lanes: Vec<LaneView>) {
    update(
        state,
        Message::Live(Update::Lanes(Roster {
            is_complete: true,
            removed: Vec::new(),
            changed: lanes.iter().map(|view| view.lane_state.clone()).collect(),
        })),
    );
    for view in lanes {
        update(
            state,
            Message::Live(Update::Reviewed(
                view.lane().id,
                Box::new(view.review.unwrap()),
                Box::default(),
            )),
        );
    }
}

fn usual() -> Vec<LaneView> {
    vec![
        sample::lane(1, "docs-pass", Agent::Working, Reading::NotRun),
        sample::lane(2, "retry-uploads", Agent::Settled, Reading::Passed),
        sample::lane(3, "rename-config", Agent::Stopped, Reading::Stale),
        sample::lane(4, "fix-rounding", Agent::Waiting, Reading::Failed),
    ]
}

fn press(state: &mut State, keys: &str) {
    for key in keys.chars() {
        update(
            state,
            Message::Input(Event::Key(
                if key == '\x1b' {
                    KeyCode::Esc
                } else {
                    KeyCode::Char(key)
                }
                .into(),
            )),
        );
    }
}

fn frame(state: &State) -> Buffer {
    let mut buffer = Buffer::empty(Rect::new(0, 0, state.size.columns, state.size.rows));
    draw(state, &mut buffer);
    buffer
}

fn screen(state: &State) -> String {
    let buffer = frame(state);
    let row = |cells: &[ratatui::buffer::Cell]| {
        cells
            .iter()
            .map(|cell| cell.symbol())
            .collect::<String>()
            .trim_end()
            .to_owned()
    };
    buffer
        .content
        .chunks(buffer.area.width.into())
        .map(row)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn screens_at_80_by_24() {
    for (name, lanes, keys) in [
        ("empty", vec![], ""),
        ("evidence", usual(), "e"),
        ("help", usual(), "?"),
        ("palette", usual(), ":lan"),
        ("new", usual(), "nFix it"),
    ] {
        let mut state = cockpit(lanes);
        press(&mut state, keys);
        insta::with_settings!({ snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"), prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("cockpit_{name}"), screen(&state));
        });
    }
}

#[test]
fn a_new_lane_is_selected_even_if_word_of_its_opening_comes_before_its_row() {
    let mut state = cockpit(usual());
    press(&mut state, "j");
    let fresh = sample::lane(5, "fresh", Agent::Working, Reading::NotRun)
        .lane_state
        .lane;
    let exchange = Exchange {
        request: OpenLanes::default().into(),
        result: Ok(Body::Done(Box::new(Output::OpenLanes(vec![fresh])))),
    };
    update(&mut state, Message::Replied(Box::new(exchange)));
    update(&mut state, Message::Tick);
    tell(
        &mut state,
        [
            usual(),
            vec![sample::lane(5, "fresh", Agent::Working, Reading::NotRun)],
        ]
        .concat(),
    );
    assert_eq!(state.lane().unwrap().lane().name(), "fresh");
}

#[test]
fn the_selection_follows_its_lane_and_the_mouse() {
    let selected = |state: &State| state.lane().unwrap().lane().name().to_owned();
    let mut state = cockpit(usual());
    assert_eq!(selected(&state), "fix-rounding");
    press(&mut state, "jj");
    let mut lanes = usual();
    lanes[0] = sample::lane(1, "docs-pass", Agent::Waiting, Reading::NotRun);
    tell(&mut state, lanes);
    assert_eq!(
        (selected(&state).as_str(), state.row_index()),
        ("docs-pass", Some(0))
    );
    press(&mut state, "   ");
    assert_eq!(selected(&state), "docs-pass");
    let click = MouseEvent {
        kind: MouseEventKind::Down(MouseButton::Left),
        column: 9,
        row: 4,
        modifiers: KeyModifiers::NONE,
    };
    update(&mut state, Message::Input(Event::Mouse(click)));
    assert_eq!(selected(&state), "rename-config");
    press(&mut state, "/upl");
    assert_eq!(
        (selected(&state).as_str(), state.rows().len()),
        ("retry-uploads", 1)
    );
}

#[test]
fn hostile_text_at_any_size_neither_panics_nor_reaches_the_terminal() {
    let nasty = "日本語👩‍👩‍👧\u{202f}\x1b]0;title\x07\x1b[2J\u{202e}\n".repeat(6);
    let mut lanes = usual();
    lanes.push(sample::lane(
        5,
        "価格の丸めを直す価格の丸めを直す",
        Agent::Waiting,
        Reading::Failed,
    ));
    for view in &mut lanes {
        view.lane_state.lane.opening.title = nasty.clone();
        if let Some(pane) = &mut view.lane_state.pane {
            pane.status.detail = Some(nasty.clone());
        }
        let review = view.review.as_mut().unwrap();
        review.changes[0].path = nasty.clone();
        review.ledger.checks[0].reason = Some(nasty.clone());
    }
    let mut state = cockpit(lanes);
    state.colour = false;
    for (columns, rows) in [0, 1, 2, 5, 9, 20, 41, 80, 111]
        .into_iter()
        .flat_map(|columns| [0, 1, 3, 6, 24].map(|rows| (columns, rows)))
    {
        state.size = Size { columns, rows };
        for keys in [
            "t",
            "dJ]",
            "eJ",
            "z",
            "?j",
            ":日",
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
        ] {
            press(&mut state, keys);
            for cell in frame(&state).content {
                assert_eq!(
                    (text::line(cell.symbol()).as_str(), cell.fg),
                    (cell.symbol(), Color::Reset)
                );
            }
            press(&mut state, "\x1b\x1b");
        }
    }
    state.size = Size {
        columns: 120,
        rows: 24,
    };
    let buffer = frame(&state);
    let agent_at = |row| {
        (0..120).find(|x| buffer[(*x, row)].symbol() == "p" && buffer[(x + 1, row)].symbol() == "i")
    };
    assert!((1..=5).all(|row| agent_at(row).is_some() && agent_at(row) == agent_at(1)));
}

fn graph(rehearsal: &Rehearsal) -> State {
    let run = &rehearsal.run;
    let mut view = sample::lane(1, "speed-up", Agent::Stopped, Reading::NotRun);
    let summary = Summary::of(RunId(1), run, rehearsal.events.len());
    let key = GraphKey {
        run: summary.id,
        length: summary.length,
        state: run.state,
        at: None,
    };
    view.lane_state.run = Some(summary);
    view.lane_state.lane.briefed = false;
    let mut state = cockpit(vec![view]);
    press(&mut state, "g");
    let drawings = Arc::new(Density::ALL.map(|density| Drawing::of(&run.graph, density)));
    update(
        &mut state,
        Message::Graph(Box::new(Shown {
            key,
            lane: LaneId(1),
            run: run.clone(),
            drawings,
            last_event: String::new(),
        })),
    );
    state
}

#[test]
fn graphs_at_80_by_24() {
    use crate::model::workflow::tests::{check, gate, made, measured, repeat, task};
    let scored = |score, done| Ending::Checked(Box::new(measured("c", Some(score), done)));
    let mut diamond = Rehearsal::of(
        vec![
            task("plan", ""),
            task("api", "plan"),
            task("client", "plan"),
            check("tests", "api client"),
        ],
        Vec::new(),
    );
    diamond.end("plan", made("c")).end("api", made("c"));
    let mut routed = Rehearsal::of(
        vec![
            check("bench", ""),
            gate("lean", "bench", "bench.done", "document", "review"),
            task("document", ""),
            task("review", ""),
            task("release", "document review"),
        ],
        Vec::new(),
    );
    routed.end("bench", scored(1.0, true));
    let nodes = vec![
        task("tune", ""),
        check("bench", "tune"),
        task("shrink", ""),
        check("size", "shrink"),
        task("report", "bench size"),
    ];
    let mut loops = Rehearsal::of(
        nodes,
        vec![
            repeat("speed", "tune bench", 6),
            repeat("small", "shrink size", 3),
        ],
    );
    for score in [120.0, 180.0, 150.0, 310.0] {
        loops
            .end("tune", made("c"))
            .end("bench", scored(score, false));
    }
    loops
        .end("shrink", made("c"))
        .end("size", scored(7.5, true));
    let cell = |at: usize| {
        let needs = [
            at.checked_sub(10),
            at.checked_sub(11).filter(|_| at % 10 % 3 == 1),
        ]
        .into_iter()
        .flatten();
        task(
            &format!("step-{at}"),
            &needs
                .map(|need| format!("step-{need} "))
                .collect::<String>(),
        )
    };
    let mut hundred = Rehearsal::of((0..100).map(cell).collect(), Vec::new());
    for at in 0..23 {
        _ = hundred.end(&format!("step-{at}"), made("c"));
    }
    for (name, rehearsal, keys) in [
        ("diamond", &diamond, ""),
        ("gate", &routed, ""),
        ("loops", &loops, ""),
        ("hundred", &hundred, ""),
        ("hundred_panned", &hundred, "lllljj"),
        ("hundred_dots", &hundred, "|"),
    ] {
        let mut state = graph(rehearsal);
        press(&mut state, keys);
        insta::with_settings!({ snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"), prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("graph_{name}"), screen(&state));
        });
        for (columns, rows) in [(0, 0), (3, 5), (9, 6), (30, 9)] {
            state.size = Size { columns, rows };
            press(&mut state, "|l j><JK");
            assert_eq!(frame(&state).area.width, columns);
        }
    }
}
