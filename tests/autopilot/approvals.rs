//! `land --when-ready` and `--auto-land`.

use serde_json::json;

use super::{RESOLVE, heard, lines, project, reaches, work};
use crate::support::{Lane, Terminal, World, until};

/// A lane that has passed its checks, and that conflicts with `main` in `list`.
fn conflicting<'a>(world: &'a World, later: &str) -> Lane<'a> {
    let lane = work(world, "a", "echo ours >>list; echo 2 >value", later);
    lane.wait("checked");
    world.sh("echo theirs >>list; git commit -qam Theirs");
    lane
}

#[test]
fn three_lanes_that_add_a_line_each_land_on_one_approval() {
    let world = project("");
    let lanes =
        ["a", "b", "c"].map(|name| work(&world, name, &format!("echo {name} >>list"), RESOLVE));
    for lane in &lanes {
        lane.wait("checked");
    }
    until("three notices", || lines(&world, "notified").len() == 3);
    world
        .sluice(&["land", "a", "b", "c", "--when-ready"])
        .refuses("no terminal");
    world
        .sluice(&["land", "a", "b", "c", "--when-ready", "--yes"])
        .exits(0);
    for lane in &lanes {
        lane.wait("landed");
    }
    assert_eq!(
        world.sh("git show main:list | tail -3 | sort | xargs"),
        "a b c"
    );
    assert_eq!(
        world.sh("git log --format=%s -3 | sort | xargs"),
        "echo a >>list echo b >>list echo c >>list"
    );
    assert_eq!(
        ["a", "b", "c"].map(|name| heard(&world, name).len()),
        [0, 1, 1]
    );
    until("the lanes to close", || world.json(&["ls"]) == json!([]));
    assert_eq!(lines(&world, "notified").len(), 3);
    lanes[1].sluice("restore", &[]).exits(0);
    until("the service to end", || {
        world.json(&["service", "status"])["running"] == false
    });
    assert_eq!(lanes[1].show()["status"], "landed");
}

#[test]
fn a_change_that_the_operator_never_saw_does_not_land() {
    for (smuggled, path) in [
        ("echo 3 >value", "value"),
        ("echo new >other", "other"),
        ("sed -i.old 's/^2$/two/' list; rm list.old", "list"),
        ("seq 100 200 >>list", "list"),
        ("chmod +x list", "list"),
    ] {
        let world = project("");
        let lane = conflicting(&world, &format!("{RESOLVE}; {smuggled}"));
        world.await_file("notified");
        let base = world.sh("git rev-parse main");
        lane.sluice("land", &["--when-ready"])
            .exits(0)
            .says("conflicts with main in list");
        let shown = reaches(
            &lane,
            "review",
            &format!("changed since you approved it: {path}"),
        );
        assert_eq!(shown["approved"], false);
        lane.sluice("wait", &["--until", "landed"])
            .exits(3)
            .says("has changed since you approved it");
        assert_eq!(world.sh("git rev-parse main"), base);
        let new = world.json(&["diff", "a", "--since-approval"]);
        let paths: Vec<_> = new["files"]
            .as_array()
            .unwrap()
            .iter()
            .map(|file| &file["path"])
            .collect();
        assert!(
            paths.contains(&&json!(path)) && (path == "value" || !paths.contains(&&json!("value"))),
            "{new}"
        );
        until("a second notice", || lines(&world, "notified").len() >= 2);

        lane.sluice("land", &["--when-ready"])
            .says("New since your last approval");
        lane.sluice("wait", &["--until", "landed"])
            .exits(0)
            .says("a has landed as ");
    }
}

#[test]
fn an_approval_does_not_cover_the_same_files_on_a_newer_base() {
    let world = project("");
    let lane = work(&world, "a", "echo 2 >value", "");
    lane.wait("checked");
    world.sluice(&["autopilot", "pause"]).exits(0);
    lane.sluice("land", &["--when-ready"]).exits(0);
    world.sh("echo theirs >theirs; git add theirs; git commit -qm Theirs");
    // The tree is the approved one, but landing it would now delete their file.
    lane.sh("git reset -q --soft main");
    world.sluice(&["autopilot", "resume"]).exits(0);
    reaches(&lane, "review", "changed since you approved it: theirs");
    assert_eq!(world.sh("git log -1 --format=%s"), "Theirs");
}

#[test]
fn markers_that_stay_and_an_agent_that_is_gone_each_stop_the_lane_with_a_reason() {
    let world = project("");
    let lane = conflicting(&world, "");
    lane.sluice("land", &["--when-ready"]).exits(0);
    reaches(
        &lane,
        "failed",
        "conflicts in list, and the agent gave no fix",
    );
    lane.sh(RESOLVE);
    lane.sluice("check", &[]).exits(0);
    lane.wait("landed");

    let shell = world.shell("b");
    shell.sh("echo mine >>list");
    world.sh("echo more >>list; git commit -qam More");
    shell.sluice("land", &["--when-ready"]).exits(0);
    reaches(
        &shell,
        "failed",
        "conflicts with main in list, and no agent is running",
    );
    assert_eq!(shell.sh("git status --porcelain"), " M list");
}

#[test]
fn a_failure_of_the_merged_result_is_repaired_and_comes_back_for_review() {
    let world = project("");
    let check = "checks = [{ name = 'alone', argv = ['sh', '-c', '! test -e mine -a -e theirs'] }]";
    world.put("turn-a", "mv mine other");
    let plan = world.put("plan.toml", check);
    let lane = world.open(&["--name", "a", "--plan", &plan, "echo 1 >mine"]);
    lane.wait("checked");
    world.sh("touch theirs; git add theirs; git commit -qm Theirs");
    lane.sluice("land", &["--when-ready"]).exits(0);
    reaches(&lane, "review", "changed since you approved it");
    assert_eq!(
        (heard(&world, "a").len(), world.sh("git log -1 --format=%s")),
        (1, "Theirs".into())
    );
}

#[test]
fn an_approval_can_be_withdrawn_while_the_landing_is_checked() {
    let world = project("");
    let slow = "touch $ROOT/begun; until test -e $ROOT/go; do sleep 0.05; done";
    let plan =
        format!("checks = [{{ name = 'slow', when = 'land', argv = ['sh', '-c', '{slow}'] }}]");
    let lane = world.open(&[
        "--name",
        "a",
        "--plan",
        &world.put("plan.toml", &plan),
        "echo 2 >value",
    ]);
    lane.wait("checked");
    lane.sluice("land", &["--when-ready"]).exits(0);
    until("the landing's check", || world.root.join("begun").exists());
    lane.sluice("land", &["--cancel"])
        .exits(0)
        .says("Withdrew the approval of a");
    world.put("go", "");
    reaches(&lane, "failed", "its approval was withdrawn");
    assert_eq!(world.sh("git log -1 --format=%s"), "List");
    lane.sluice("land", &["--cancel"])
        .exits(0)
        .says("had no approval");
}

#[test]
fn auto_land_takes_only_what_passes_with_no_hold() {
    let world = project("autopilot = { land = 'auto', close = false }");
    let repaired = work(&world, "repaired", "echo bad >value", "echo 2 >value");
    repaired.wait("landed");
    assert_eq!(
        (
            repaired.show()["status"].as_str(),
            lines(&world, "notified").len()
        ),
        (Some("landed"), 0)
    );

    let held = work(&world, "held", "ln -s /etc outside", "");
    reaches(&held, "review", "held, since it adds a link");
    let lazy = work(&world, "lazy", "true", "");
    reaches(&lazy, "review", "its agent has changed nothing");
    until("two notices", || lines(&world, "notified").len() == 2);
    let attempts = world.json(&["new", "--attempts", "2", "echo 5 >value"]);
    assert_eq!(
        (&attempts[0]["approved"], &attempts[1]["approved"]),
        (&json!(false), &json!(false))
    );
    world
        .sluice(&["new", "--auto-land", "--attempts", "2", "true"])
        .refuses("only one attempt");
    world
        .sluice(&["new", "--auto-land", "--agent", "shell"])
        .refuses("needs an agent");
    let task = lazy.show()["task"].to_string();
    world.json(&["new", "--task", &task]);
    assert_eq!(
        lazy.show()["approved"],
        false,
        "a second attempt means a choice"
    );
    assert_eq!(world.sh("git rev-list --count main"), "3");

    held.sluice("accept", &[]).exits(0);
    held.wait("landed");
    World::new()
        .sluice(&["new", "--auto-land", "--agent", "script", "true"])
        .refuses("at least one check");
}

#[test]
fn the_landing_dialog_offers_to_wait_when_a_lane_cannot_land_at_once() {
    let world = project("");
    let lane = conflicting(&world, RESOLVE);
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("conflicts with main")
        .keys(&["L"])
        .see("Press r to approve it")
        .keys(&["r"]);
    cockpit.see("Approved a to land when ready");
    lane.wait("landed");
    assert_eq!(world.sh("tail -2 list | xargs"), "ours theirs");
}

#[test]
fn a_lane_whose_landing_is_undone_while_it_is_being_closed_stays_open() {
    let world = project("");
    let hook = "echo $PPID >$ROOT/closing; until [ -e $ROOT/go ]; do sleep 0.05; done";
    world.sh(&format!(
        "cat >>~/.config/sluice/config.toml <<'END'\n[hooks]\nbefore_close = ['sh', '-c', '{hook}']\nEND"
    ));
    let lane = work(&world, "a", "echo 2 >value", "");
    lane.wait("checked");
    lane.sluice("land", &["--when-ready"]).exits(0);
    world.await_file("closing");
    world.sh("sluice undo --yes; touch $ROOT/go");
    until("the service to end", || {
        world.json(&["service", "status"])["running"] == false
    });
    assert_eq!(lane.show()["status"], "open");
}
