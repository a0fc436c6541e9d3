//! Every panel and dialog, at three sizes. With `SLUICE_TEST_FRAMES` naming a folder, each frame is
//! also saved there with its colours, for `cat` to show.

use std::fmt::Write;

use ratatui::backend::{Backend, CrosstermBackend};

use serde_json::json;

use super::*;
use crate::api::commands::{AutopilotLogEntry, Offer, RitualList, RuleRow, TaskRow, WaitingTask};
use crate::cockpit::theme::Tints;
use crate::model::agent::rule::{Kind, Rule};
use crate::model::base::error::Error;
use crate::model::base::files::FileRow;
use crate::model::base::ids::{RuleId, TaskId};
use crate::model::lane::task::Task;
use crate::present::history::Entry;
use crate::present::tone::Tone;

const SIZES: [(u16, u16); 3] = [(80, 24), (120, 40), (200, 50)];

fn save_with_colours(cockpit: &Cockpit, name: &str) {
    let Some(folder) = std::env::var_os("SLUICE_TEST_FRAMES") else {
        return;
    };
    let frame = cockpit.frame();
    let mut bytes = Vec::new();
    let cells = Buffer::empty(frame.area).diff(&frame);
    CrosstermBackend::new(&mut bytes)
        .draw(cells.into_iter())
        .unwrap();
    std::fs::write(std::path::Path::new(&folder).join(name), bytes).unwrap();
}

/// One snapshot holds the scene at every size, with each of these numbers of lanes.
fn check(name: &str, counts: &[usize], scene: impl Fn(&mut Cockpit)) {
    check_from(name, counts, lanes::cockpit, scene);
}

pub fn check_from(
    name: &str,
    counts: &[usize],
    start: impl Fn(usize) -> Cockpit,
    scene: impl Fn(&mut Cockpit),
) {
    let mut text = String::new();
    for (columns, rows) in SIZES {
        for count in counts {
            let draw_on = |background: &str| {
                let mut cockpit = start(*count).sized(columns, rows);
                cockpit.state.preferences.theme.tints =
                    Some(Tints::new(background == "light", true));
                scene(cockpit.feed());
                save_with_colours(
                    cockpit.feed(),
                    &format!("{name}-{count}-{columns}x{rows}-{background}"),
                );
                cockpit.screen()
            };
            let screen = draw_on("dark");
            assert_eq!(draw_on("light"), screen);
            writeln!(
                text,
                "{columns}×{rows}, {}\n{screen}\n",
                text::count(*count, "lane")
            )
            .unwrap();
        }
    }
    assert_snapshot(name, &text);
}

fn check_keys(name: &str, counts: &[usize], keys: &str) {
    check(name, counts, |cockpit| {
        cockpit.press(keys);
    });
}

#[test]
fn the_list_and_the_wall() {
    check("welcome", &[0], |cockpit| {
        cockpit.state.here.needs_init = true
    });
    check_keys("list", &[1, 6, 25], "");
    check_keys("list_scrolled", &[25], &"j".repeat(18));
    check_keys("list_filtered", &[25], "/review");
    check_keys("wall", &[1, 6, 25], "w");
}

#[test]
fn the_tabs() {
    check_keys("terminal", &[25], "\n");
    check("changes", &[6], |cockpit| {
        cockpit.press("jjjjd").pause();
    });
    check_keys("changes_side_by_side", &[6], "jjj|");
    check_keys("evidence", &[6], "jje");
    check("files", &[6], |cockpit| {
        let view = cockpit.press("jjjf").state.lane().unwrap().clone();
        let row = |path: &str, depth, is_file: bool| FileRow {
            path: path.into(),
            depth,
            content: is_file.then(|| view.changes()[0].new.clone()),
        };
        let rows = vec![
            row("src", 0, false),
            row("tests", 0, false),
            row("flags.py", 0, true),
        ];
        cockpit
            .take(Message::Files(view.lane().id, rows, 31))
            .press("jj");
    });
    check("history", &[6], |cockpit| {
        let entry = |(at, words): (i64, &str)| Entry {
            at: Timestamp(at * 50_000),
            words: Tone::Plain.say(words),
            checkpoint: None,
        };
        let words = ["opened on main", "the turn ended", "tests passed"];
        let entries = (1..).zip(words).map(entry).collect();
        cockpit.press("jjjH").state.panels.history.history.entries = entries;
    });
}

#[test]
fn the_inbox() {
    check("inbox_question", &[25], |cockpit| {
        cockpit.press("a").pause();
    });
    check("inbox_approval", &[25], |cockpit| {
        cockpit.press("ja").pause();
    });
    check("inbox_rule", &[25], |cockpit| {
        cockpit.press("ja").pause().press("e");
    });
    check("inbox_terminal", &[25], |cockpit| {
        cockpit.press("jja").pause();
    });
    check("inbox_hold", &[6], |cockpit| {
        cockpit.press("jjjja").pause();
    });
}

#[test]
fn the_dialogs_of_a_lane() {
    check("new_lane", &[6], |cockpit| {
        cockpit
            .press("n")
            .answer("ListChoices", flow::choices())
            .press("Retry failed uploads");
    });
    check("landing", &[6], |cockpit| {
        cockpit.press("jjjL").propose(&[4]);
    });
    check("landing_batch", &[25], |cockpit| {
        cockpit.press("*L").propose(&[4, 9, 10]);
    });
    check("comment", &[6], |cockpit| {
        cockpit.press("jjjd").feed().press("jjjjCAlso on?");
    });
    check_keys("message", &[6], "iWarn now.");
    check_keys("menu", &[6], "jjjm");
    check_keys("confirm", &[6], ":restart\n");
    check("failure", &[6], |cockpit| {
        let request = cockpit.press("=").sent("SyncLanes").remove(0);
        let error = Error::refused("the agent is still working");
        cockpit.reply(request, Err(error.hint("wait, or stop it")));
    });
    check("log", &[6], |cockpit| {
        let mut lanes = lanes::first(6);
        let check = &mut lanes[2].review.as_mut().unwrap().ledger.checks[0];
        check.running = Some(Default::default());
        let log = b"collected 412 items\nFAILED tests/test_upload.py::test_backoff\n".to_vec();
        cockpit
            .tell(lanes)
            .press("/retry\no")
            .answer("ReadReceiptLog", Output::ReadReceiptLog(log));
    });
    check("compare", &[6], |cockpit| {
        let mut lanes = lanes::first(6);
        lanes[4].lane_state.lane.opening.task = lanes[3].lane().opening.task;
        cockpit.tell(lanes).press("jjjB");
    });
}

#[test]
fn the_dialogs_of_the_project() {
    check_keys("help", &[6], "?");
    check_keys("help_search", &[6], "?/land");
    check_keys("palette", &[6], ":lan");
    check_keys("goal", &[6], "GMake the tokenizer faster");
    check("tasks", &[6], |cockpit| {
        let row = |(id, title): (i64, &str)| TaskRow {
            id: TaskId(id),
            task: Task {
                title: title.into(),
                ..Task::default()
            },
            attempts: Vec::new(),
        };
        let tasks = [
            (7, "Show the discount on the receipt"),
            (8, "Drop the old importer"),
        ];
        cockpit
            .press("T")
            .answer("ListTasks", Output::ListTasks(tasks.map(row).into()));
    });
    check("rules", &[6], |cockpit| {
        let kind = Kind::Prefix(vec!["pytest".into()]);
        let rule = Rule {
            id: RuleId(1),
            lane: None,
            kind,
        };
        cockpit.press("A").answer(
            "ListRules",
            Output::ListRules(vec![RuleRow { rule, lane: None }]),
        );
    });
    check("picker", &[6], |cockpit| {
        let offer = |(name, is_workflow, about): (&str, bool, &str)| {
            let found =
                json!({"name": name, "source": {"name": name, "text": ""}, "shared": false});
            Offer {
                found: serde_json::from_value(found).unwrap(),
                is_workflow,
                about: about.into(),
                params: Vec::new(),
                preview: Tone::Plain.lines(0, "Opens three lanes with the same task."),
            }
        };
        let offers = [
            ("best-of-n", false, "Several attempts at one task"),
            (
                "test-first",
                true,
                "Write a failing test, and then make it pass",
            ),
        ];
        let list = RitualList {
            offers: offers.map(offer).into(),
            faults: Vec::new(),
        };
        cockpit
            .press("u")
            .answer("ListRituals", Output::ListRituals(list));
    });
    check("autopilot", &[25], |cockpit| {
        let task = WaitingTask {
            id: TaskId(26),
            title: "Show the discount".into(),
            agent: "claude".into(),
            waits_for: vec![TaskId(5)],
        };
        let entry = AutopilotLogEntry {
            lane: Some((Default::default(), "retry-failed-uploads".into())),
            text: "sent the failure of tests to the agent, round 1 of 3".into(),
        };
        cockpit
            .press("@")
            .answer("ReadQueue", Output::ReadQueue(vec![task]));
        cockpit.answer(
            "ReadAutopilotLog",
            Output::ReadAutopilotLog(vec![(Timestamp(0), entry)]),
        );
    });
}
