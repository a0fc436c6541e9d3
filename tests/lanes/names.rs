//! Titles and names that a model writes. A script stands in for the agent that is asked.

use crate::support::{Lane, World, until};

const ANSWER: &str = "Title: Stop the crash at login\nName: null-session\n";
const PROMPT: &str = "Find out why login crashes";

/// Its agent notes the question and its own folder, and answers once `$ROOT/answer` exists.
fn world() -> World {
    let mut world = World::new();
    world.env.insert("SLUICE_LOG".into(), "info".into());
    world.configure(
        "names = 'model'\nroles.coding.agent = 'puppet'\nroles.everyday.agent = 'namer'
        agents.namer = { argv = ['sh'], once = ['-c', 'sh $ROOT/namer'] }",
    );
    world.put(
        "namer",
        "ls -A >$ROOT/folder; cat >>$ROOT/question; echo $PPID >$ROOT/pid
        until test -e $ROOT/answer; do sleep 0.05; done; cat $ROOT/answer; test ! -e $ROOT/fails",
    );
    world
}

/// Lets the agent answer, and waits for the job to end.
fn answer(world: &World, text: &str) {
    world.await_file("pid");
    world.put("draft", text);
    world.sh("mv $ROOT/draft $ROOT/answer");
    let jobs =
        "cat ~/.local/state/sluice/log/* | grep -c 'a job \\(ended\\|failed\\).*title' || true";
    until("the job to end", || world.sh(jobs) != "0");
}

fn name_and_title(lane: &Lane) -> [String; 2] {
    let shown = lane.show();
    ["name", "title"].map(|field| shown[field].as_str().unwrap().into())
}

#[test]
fn the_lane_starts_at_once_gets_its_title_later_and_keeps_its_first_name_folder_and_branch() {
    let mut world = world();
    (world.env).insert("API_TOKEN".into(), "swordfish-0123456789".into());
    let lane = world.open(&[&format!("{PROMPT}\nThe key is swordfish-0123456789")]);
    assert_eq!(name_and_title(&lane), ["login-crashes", PROMPT]);
    answer(&world, ANSWER);
    assert_eq!(
        name_and_title(&lane),
        ["null-session", "Stop the crash at login"]
    );
    assert_eq!(world.lane("null-session").path, lane.path);
    assert_eq!(lane.sh("git branch --show-current"), "sluice/login-crashes");
    assert!(
        world
            .await_file("question")
            .contains("The key is [API_TOKEN]")
    );
    assert_eq!(world.sh("cat $ROOT/folder"), "");

    world.sh("sluice pane add login-crashes --name log --command cat");
    world.sh("sluice pane hide login-crashes:log");
    assert_eq!(world.open(&[PROMPT]).name, "login-crashes-2");
    world
        .sluice(&["rename", "login-crashes-2", "login-crashes"])
        .refuses("already");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git log -1 --format=%s"),
        "Stop the crash at login"
    );
}

#[test]
fn a_name_that_the_operator_chose_before_or_meanwhile_stays() {
    for renames in [false, true] {
        let world = world();
        let lane = if renames {
            world.open(&[PROMPT]).sluice("rename", &["mine"]).exits(0);
            world.lane("mine")
        } else {
            world.open(&["--name", "mine", PROMPT])
        };
        answer(&world, ANSWER);
        assert_eq!(name_and_title(&lane), ["mine", "Stop the crash at login"]);
    }
}

#[test]
fn a_name_that_is_taken_is_not_used_and_a_later_rename_moves_the_branch() {
    let world = world();
    world.shell("null-session");
    let lane = world.open(&[PROMPT]);
    answer(&world, ANSWER);
    assert_eq!(lane.show()["name"], "login-crashes");

    world.put("answer", "Title: Round\nName: cents\n");
    let other = world.open(&["Fix the rounding"]);
    until("its name", || other.show()["name"] == "cents");
    other.sluice("rename", &["mine"]).exits(0);
    assert_eq!(other.sh("git branch --show-current"), "sluice/mine");
    assert_eq!(other.show()["name"], "mine");
}

#[test]
fn a_model_that_fails_or_rambles_changes_nothing() {
    for fails in [false, true] {
        let world = world();
        let lane = world.open(&[PROMPT]);
        if fails {
            world.put("fails", "");
            answer(&world, ANSWER);
        } else {
            answer(&world, &format!("Let me think about that.\n{ANSWER}"));
        }
        assert_eq!(name_and_title(&lane), ["login-crashes", PROMPT]);
        assert_eq!(lane.show()["notices"], serde_json::json!([]));
    }
}
