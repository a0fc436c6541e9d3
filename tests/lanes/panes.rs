//! Further panes, the isolation modes, and the wall.

use crate::support::{Terminal, World, is_running, until};
use serde_json::json;

fn panes_in_window(world: &World, name: &str) -> usize {
    world
        .tmux(&["list-panes", "-a", "-F", "#{window_name}"])
        .stdout
        .lines()
        .filter(|window| *window == name)
        .count()
}

#[test]
fn a_further_pane_shares_the_worktree_and_its_work_and_its_waiting_are_the_lanes() {
    let world = World::checking("grep 2 value");
    let lane = world.shell("a");
    world.json(&[
        "pane",
        "add",
        "a",
        "--agent",
        "script",
        "--name",
        "helper",
        "echo 2 >value",
    ]);
    until("its work to be checked as the lane's", || {
        lane.evidence() == "passed"
    });
    world
        .sluice(&["land", "a:helper", "--yes"])
        .refuses("only a pane");

    world.json(&[
        "pane",
        "add",
        "a",
        "--agent",
        "script",
        "--name",
        "asker",
        r#"echo $$ >$ROOT/asker; printf '\033]7501;state=blocked\033\\'; cat"#,
    ]);
    lane.wait("waiting");
    assert_eq!(
        (
            &lane.show()["state_detail"],
            &world.json(&["status"])["need_you"],
            panes_in_window(&world, "a")
        ),
        (&json!("asker"), &json!(2), 3)
    );
    lane.sluice("rewind", &["--to", "0"])
        .refuses("a:asker may be at work");
    for (verb, count) in [("hide", 2), ("show", 3)] {
        world.json(&["pane", verb, "a:asker"]);
        assert_eq!(panes_in_window(&world, "a"), count);
    }
    world.sh("sluice rename a b; sluice pane close b:helper; sluice gc --yes; grep -q 2 ../repo.lanes/a/value; sluice land b --yes; sluice close b --yes");
    assert!(!is_running(&world.await_file("asker")) && world.json(&["ls"]) == json!([]));
}

#[test]
fn agents_can_share_a_worktree_and_a_lane_in_the_checkout_never_lands_or_removes_it() {
    let world = World::checking("true");
    let shared = world.json(&[
        "new",
        "--isolation",
        "shared",
        "--agent",
        "shell,puppet",
        "--name",
        "pair",
    ]);
    assert_eq!(
        (
            &shared[1]["name"],
            &shared[1]["path"],
            &shared[1]["isolation"]
        ),
        (&json!("pair:puppet"), &shared[0]["path"], &json!("shared"))
    );

    let lane = world.open(&[
        "--isolation",
        "none",
        "--agent",
        "script",
        "--name",
        "here",
        "echo 2 >value; echo secret >.env",
    ]);
    lane.wait("checked");
    assert_eq!(
        (
            &lane.path,
            lane.evidence().as_str(),
            world.shell("later").sh("cat value").as_str()
        ),
        (&world.repo, "passed", "1")
    );
    for (verb, args) in [("land", &[][..]), ("sync", &[]), ("rewind", &["--to", "0"])] {
        lane.sluice(verb, args).refuses("in your own checkout");
    }
    world.sh("sluice close here --yes; sluice restore here; sluice close here --yes; sluice gc --all --yes");
    assert_eq!(
        world.sh("git branch --show-current; git status --porcelain --ignored"),
        "main\n M value\n!! .env"
    );
}

#[test]
fn the_wall_shows_live_panes_which_can_be_pinned_hidden_and_attached_to() {
    let world = World::new();
    let (first, second) = (world.shell("first"), world.shell("second"));
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .row(&["▌", "first"])
        .keys(&["!"])
        .row(&["▌", "first:shell", "settled"])
        .keys(&["Enter"])
        .see("Ctrl-] back")
        .line("echo in-$SLUICE_LANE")
        .see("in-first:shell")
        .keys(&["C-]"]);
    cockpit
        .see("? help")
        .keys(&["w"])
        .row(&["first ", "first:shell"])
        .see("in-first:shell");
    first.keys(&["echo one-$((1 + 1))", "Enter"]);
    second.keys(&["echo two-$((2 + 2))", "Enter"]);
    cockpit
        .see("one-2")
        .see("two-4")
        .keys(&["p"])
        .row(&["first:shell", "pinned", "· first "])
        .keys(&["-"])
        .gone("first:shell");
    cockpit
        .keys(&["w"])
        .see("[Agent]")
        .keys(&["."])
        .row(&["first:shell", "hidden"]);
}

#[test]
fn a_command_is_working_until_it_ends_and_a_restored_lane_names_its_closed_panes() {
    let world = World::new();
    let lane = world.shell("a");
    world.sh("sluice pane add a --name log --command 'echo begun; read line'");
    let pane = world.lane("a:log");
    pane.wait("working");
    pane.sluice("wait", &["--until", "settled", "--timeout", "1"])
        .exits(3)
        .says("timed out");
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[])
        .exits(0)
        .says("`sluice restore a:log`");
}
