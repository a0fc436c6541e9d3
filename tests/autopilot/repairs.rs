//! Failed checks go back to the agent.

use serde_json::json;

use super::{heard, lines, project, reaches, work};
use crate::support::until;

#[test]
fn a_failure_is_repaired_with_no_cockpit_and_the_operator_hears_once() {
    let world = project("");
    let later = "until test -e $ROOT/go; do sleep 0.05; done; test $turn = 2 && echo 2 >value || echo bad again >value";
    let lane = work(&world, "a", "echo bad >value", later);
    let shown = reaches(&lane, "working", "1 of 3");
    assert_eq!(
        (&shown["autopilot"]["step"], &shown["autopilot"]["limit"]),
        (&json!("repairing"), &json!(3))
    );
    world.put("go", "");
    lane.wait("checked");
    let shown = lane.show();
    assert_eq!(
        (&shown["evidence"], &shown["group"]),
        (&json!("passed"), &json!("review"))
    );
    let messages = heard(&world, "a");
    assert_eq!(messages.len(), 2);
    assert!(messages[1].contains("value:bad again"), "{messages:?}");
    assert_eq!(world.await_file("notified"), "a\n");
    world
        .sluice(&["autopilot", "log", "a"])
        .says("the failure of sound (round 2)");
    lane.sluice("provenance", &[])
        .says("autopilot: queued a message");
    until("the service to end", || {
        world.json(&["service", "status"])["running"] == false
    });
}

#[test]
fn it_gives_up_after_its_rounds_or_at_once_if_nothing_changed() {
    let world = project("autopilot.repair = 2");
    let busy = work(&world, "busy", "echo bad >value", "echo bad $turn >value");
    let idle = work(&world, "idle", "echo bad >value", "");
    let off = world.open(&["--name", "off", "--repair", "0", "echo bad >value"]);
    for lane in [&busy, &idle, &off] {
        lane.wait("checked");
    }
    let counts = ["busy", "idle", "off"].map(|lane| heard(&world, lane).len());
    assert_eq!(counts, [2, 1, 0]);
    reaches(&busy, "failed", "sound failed after 2 rounds of repair");
    reaches(&idle, "failed", "the agent gave no fix");
    assert_eq!(reaches(&off, "failed", "")["autopilot"], json!(null));
    until("three notices", || lines(&world, "notified").len() >= 3);
    let mut notified = lines(&world, "notified");
    notified.sort();
    assert_eq!(notified, ["busy", "idle", "off"]);

    busy.sluice("send", &["Try again"]).exits(0);
    busy.wait("checked");
    assert_eq!(heard(&world, "busy").len(), 5, "new work gets new rounds");
}

#[test]
fn a_broken_base_is_reported_once_and_a_lanes_own_check_is_still_sent() {
    let world = project("");
    world.sh("echo bad >>list; git commit -qam Break");
    let first = work(&world, "first", "echo 2 >value", "");
    first.wait("checked");
    let second = work(&world, "second", "echo 3 >value", "");
    second.wait("checked");
    for lane in [&first, &second] {
        reaches(lane, "failed", "main is broken: sound failed");
        assert!(heard(&world, &lane.name).is_empty());
    }

    let plan = world.put(
        "plan.toml",
        "checks = [{ name = 'wanted', argv = ['grep', '7', 'value'] }]",
    );
    world.put("turn-own", "echo 7 >value; seq 9 >list");
    let own = world.open(&["--name", "own", "--plan", &plan, "echo 6 >value"]);
    own.wait("checked");
    assert_eq!(own.evidence(), "passed");
    let message = heard(&world, "own").concat();
    assert!(
        message.contains("## wanted") && !message.contains("## sound"),
        "{message}"
    );
    until("the last notice", || {
        lines(&world, "notified").contains(&"own".into())
    });
    assert_eq!(lines(&world, "notified"), ["first", "own"]);
}

#[test]
fn it_waits_while_it_is_paused_and_never_types_over_a_draft() {
    let world = project("");
    world.sluice(&["autopilot", "pause"]).exits(0);
    let lane = work(&world, "a", "echo bad >value", "echo 2 >value");
    lane.wait("checked");
    reaches(&lane, "failed", "the autopilot is paused");
    assert_eq!(world.json(&["autopilot", "status"])["paused"], true);

    lane.keys(&["half a thought"]);
    world.sluice(&["autopilot", "resume"]).exits(0);
    reaches(&lane, "blocked", "waits for what was typed in its pane");
    assert!(heard(&world, "a").is_empty());
    lane.keys(&["C-u"]);
    reaches(&lane, "review", "ready to land");
    assert_eq!(heard(&world, "a").len(), 1);
}

#[test]
fn a_clone_cannot_choose_what_is_personal() {
    let world = project("");
    for setting in [
        "land = 'auto'",
        "day_budget.usd = 900",
        "issues.label = 'go'",
    ] {
        world.put(
            "repo/.sluice/config.toml",
            &format!("[autopilot]\n{setting}\n"),
        );
        world
            .sluice(&["new", "true"])
            .refuses("belongs in a user's own config");
    }
}
