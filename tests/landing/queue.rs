//! The landing queue, the three styles, and `undo`.

use crate::support::{Lane, Terminal, World, until};
use serde_json::json;
use std::process::Stdio;

/// Keeps the commit and the verdict of each run. It leaves out `.git`, whose hex digits can spell anything.
const LOGGED: &str = "if grep bad * /dev/null; then v=failed; else v=passed; fi; echo $(git rev-parse HEAD) $v >>$ROOT/runs; test $v = passed";

fn lanes(world: &World, count: usize) -> Vec<Lane<'_>> {
    let open = |number| {
        let lane = world.shell(&format!("l{number}"));
        lane.sh(&format!("echo good >file{number}"));
        lane
    };
    (1..=count).map(open).collect()
}

fn land_all(world: &World, lanes: &[Lane]) -> crate::support::Ran {
    world.run(
        world
            .program(&["land", "--yes", "--json"])
            .args(lanes.iter().map(|lane| &lane.name)),
    )
}

/// How many runs there have been since the last call. Each tip that the base has had is one that passed.
#[track_caller]
fn runs(world: &World) -> usize {
    let runs = world.sh("cat $ROOT/runs; rm $ROOT/runs");
    for tip in world
        .sh("git reflog main --grep-reflog='sluice land' --format=%H; git reflog expire --expire=all main")
        .lines()
    {
        assert!(runs.contains(&format!("{tip} passed")), "{tip} in {runs}");
    }
    runs.lines().count()
}

#[test]
fn eight_good_lanes_take_one_run_and_one_bad_among_them_at_most_six() {
    let world = World::checking(LOGGED);
    let (lanes, start) = (lanes(&world, 8), world.sh("git rev-parse main"));
    assert_eq!(
        land_all(&world, &lanes).exits(0).json()["landed"]
            .as_array()
            .unwrap()
            .len(),
        8
    );
    assert_eq!(
        (
            runs(&world),
            world.sh("git log --format=%s | xargs").as_str()
        ),
        (1, "l8 l7 l6 l5 l4 l3 l2 l1 First")
    );
    assert!(
        world
            .sh("git notes --ref=sluice show main~3")
            .contains("lane l5, checked in a batch")
    );
    assert_eq!(world.json(&["undo", "--yes"])["commit"], start);

    for (at, bad) in lanes.iter().enumerate() {
        bad.sh(&format!("echo bad >file{}", at + 1));
        let report = land_all(&world, &lanes).exits(1).json();
        let rejected = &report["rejected"][0];
        assert_eq!(
            (
                report["landed"].as_array().unwrap().len(),
                &rejected["lane"]
            ),
            (7, &json!(bad.name)),
            "{report}"
        );
        assert_eq!(
            world.sh(&format!("cat {}", rejected["checks"][0]["receipt"]["log"])),
            format!("file{}:bad", at + 1)
        );
        assert!(runs(&world) <= 6);
        assert_eq!(
            world.sh("cat file* | xargs; git status --porcelain"),
            ["good"; 7].join(" ")
        );
        world.sh(&format!("git reset -q --hard {start}"));
        bad.sh(&format!("echo good >file{}", at + 1));
    }
}

#[test]
fn a_batch_is_held_to_every_plan_and_a_broken_base_blames_no_lane() {
    let world = World::checking(LOGGED);
    let plan = world.put(
        "plan.toml",
        "[[checks]]\nname = 'alone'\nargv = ['test', '!', '-e', 'file2']",
    );
    let picky = world.open(&["--agent", "shell", "--name", "picky", "--plan", &plan]);
    picky.sh("echo 2 >value");
    let mut all = lanes(&world, 3);
    all[0].sh("echo 3 >value");
    all.insert(0, picky);
    world.sh("echo bad >broken; git add .; git commit -qm Broken");
    let report = world
        .sluice(&["land", "picky", "l2", "l3", "--yes", "--json"])
        .exits(3)
        .json();
    assert!(
        report["rejected"]
            .as_array()
            .unwrap()
            .iter()
            .all(|one| one["reason"] == "main does not pass test by itself, so no lane is blamed"),
        "{report}"
    );

    world.sh("git reset -q --hard main~");
    let report = land_all(&world, &all).exits(1).json();
    assert_eq!(report["landed"], json!(["picky", "l3"]));
    assert_eq!(
        (
            &report["rejected"][0]["reason"],
            &report["rejected"][1]["reason"]
        ),
        (
            &json!("it conflicts with main in value"),
            &json!("on the merged result, alone failed")
        )
    );
}

#[test]
fn marked_lanes_land_together_and_the_queue_goes_on_when_the_cockpit_quits() {
    let world = World::checking(
        "test $SLUICE_PORT -gt 1024; case $PWD in *integration*) until test -e $ROOT/go; do sleep 0.05; done; echo >>$ROOT/runs; esac",
    );
    let lanes = lanes(&world, 5);
    lanes[..3]
        .iter()
        .for_each(|lane| drop(lane.sluice("check", &[]).exits(0)));
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .when("three ready lanes", |screen| {
            screen.matches("ready to land").count() == 3
        })
        .keys(&["*"])
        .see("3. l3")
        .keys(&["L"]);
    cockpit
        .see("Land l1, l2, l3")
        .see("A file1  +1 −0")
        .see("✓ test")
        .keys(&["Tab", "e"])
        .see("The message for l2")
        .line(", reworded");
    cockpit
        .see("│ l2, reworded")
        .keys(&["y"])
        .row(&["l3", "checking 3 lanes together"]);
    let later = ["l4", "l5"].map(|name| {
        world
            .program(&["land", name, "--yes"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    cockpit
        .row(&["l4", "in the queue"])
        .row(&["l5", "in the queue"])
        .quit();
    world.put("go", "");
    later
        .into_iter()
        .for_each(|mut landing| assert!(landing.wait().unwrap().success()));
    assert_eq!(
        world
            .sh("wc -l <$ROOT/runs; git log --format=%s main~2")
            .trim(),
        "2\nl3\nl2, reworded\nl1\nFirst"
    );

    Terminal::cockpit(&world)
        .keys(&["U"])
        .see("main moves back")
        .keys(&["y"])
        .see("Took back");
    until("the batch to be gone", || {
        world.sh("git log -1 --format=%s") == "l3"
    });
}

#[test]
fn each_style_gives_the_same_tree_and_can_be_taken_back_and_landed_again() {
    for (style, history) in [
        ("squash", "Whole, Theirs, First"),
        ("rebase", "Whole, Two, One, Theirs, First"),
        ("merge", "Whole, Theirs, First"),
    ] {
        let world = World::checking("true");
        let lane = world.shell("a");
        lane.sh("touch one; git add .; git commit -qm One --author='Agent <a@example.invalid>'; touch two; git add .; git commit -qm Two; touch three");
        world.sh("touch theirs; git add .; git commit -qm Theirs");
        lane.sluice("land", &["--style", style, "-m", "Whole"])
            .exits(0);
        assert_eq!(
            world
                .sh("git log --first-parent --format=%s")
                .replace('\n', ", "),
            history
        );
        assert_eq!(
            world.sh("git log --format=%an | grep -c Agent || true"),
            if style == "squash" { "0" } else { "1" }
        );
        assert_eq!(
            (world.sh("ls | xargs").as_str(), &lane.show()["status"]),
            ("one theirs three two value", &json!("landed"))
        );

        world.sh("touch after; git add .; git commit -qm After");
        assert_eq!(world.json(&["undo", "--yes"])["reverted"], true);
        assert_eq!(
            (world.sh("ls | xargs").as_str(), &lane.show()["files"]),
            ("after theirs value", &json!(3)),
            "{style}"
        );
        lane.sluice("land", &["--style", style]).exits(0);
        lane.sh("rm one; git add -A; git commit -qm More");
        lane.sluice("land", &["--style", style]).exits(0);
        assert_eq!(
            world.sh("ls | xargs"),
            "after theirs three two value",
            "{style}"
        );
    }
}

#[test]
fn undo_moves_the_branch_only_where_that_is_safe() {
    let world = World::checking("test ! -e needs-file1 -o -e file1");
    world.sluice(&["undo", "--yes"]).refuses("no landing");
    let lanes = lanes(&world, 2);
    lanes[0].sluice("land", &[]).exits(0);
    world.sh("echo staged >value; git add value; echo unstaged >value; echo mine >file1");
    world
        .sluice(&["undo", "--yes"])
        .refuses("in the way: file1");
    world.sh("git checkout -q file1");
    assert_eq!(world.json(&["undo", "--yes"])["reverted"], false);
    assert_eq!(
        world.sh("git log --format=%s; git show :value; cat *; git reset -q --hard"),
        "First\nstaged\nunstaged"
    );

    land_all(&world, &lanes).exits(0);
    world
        .sluice(&["undo", "l2", "--yes"])
        .exits(0)
        .says("checked only as part of a batch");
    lanes[1].sluice("land", &[]).exits(0);
    world.sh("git update-ref refs/remotes/origin/main main");
    world
        .sluice(&["undo", "--yes"])
        .exits(0)
        .says("it was pushed");
    world.sh("touch needs-file1; git add .; git commit -qm Needs");
    world
        .sluice(&["undo", "l1", "--yes"])
        .exits(1)
        .says("test failed");
    assert_eq!(world.sh("ls | xargs"), "file1 needs-file1 value");
}

#[test]
fn undo_does_not_pass_over_the_landing_of_a_deleted_lane() {
    let world = World::checking("true");
    let lanes = lanes(&world, 2);
    lanes
        .iter()
        .for_each(|lane| drop(lane.sluice("land", &[]).exits(0)));
    lanes[1].sluice("close", &[]).exits(0);
    world.sluice(&["gc", "--yes"]).exits(0);
    world
        .sluice(&["undo", "--yes"])
        .refuses("the last landing is of l2, which `gc` has deleted");
    assert_eq!(world.sh("ls | xargs"), "file1 file2 value");
    world.sluice(&["undo", "l1", "--yes"]).exits(0);
    assert_eq!(world.sh("ls | xargs"), "file2 value");
}

#[test]
fn the_message_can_come_from_an_agent_and_an_editor() {
    let world = World::new();
    world.configure("roles.everyday.agent = 'scribe'\n[agents.scribe]\nargv = ['sh']\nonce = ['-c', 'echo Drafted for $(grep ^+good)']");
    let _lanes = lanes(&world, 2);
    Terminal::run(
        &world,
        "EDITOR='sed -i s/Drafted/Edited/' sluice land l1 --draft-message --edit",
    )
    .see("│ Edited for +good")
    .line("y")
    .see("Landed l1");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["/"])
        .line("l2")
        .keys(&["L"])
        .see("to squash")
        .keys(&["s"])
        .see("to merge")
        .keys(&["w"])
        .see("The message for l2")
        .keys(&["Enter", "y"])
        .see("Landed l2");
    assert_eq!(
        world.sh("git log --first-parent --format=%s; git log --merges --format=%s"),
        "Drafted for +good\nEdited for +good\nFirst\nDrafted for +good"
    );
}

#[test]
fn undo_takes_back_the_rest_of_a_batch_of_which_one_was_undone() {
    let world = World::checking("true");
    land_all(&world, &lanes(&world, 3)).exits(0);
    world.sluice(&["undo", "l2", "--yes"]).exits(0);
    world
        .sluice(&["undo", "--yes"])
        .exits(0)
        .says("the landing of l1, l3");
    assert_eq!(world.sh("ls"), "value");
}

#[test]
fn a_lane_with_a_conflict_left_open_is_not_ready_and_holds_up_no_other() {
    let world = World::checking("true");
    let [marked, unmerged, clean] = ["marked", "unmerged", "clean"].map(|name| world.shell(name));
    marked.sh("printf '<<<<<<< ours\\n' >notes; git add .; git commit -qm Markers; sluice check");
    unmerged.sh("git checkout -qb side; echo 2 >value; git commit -qam Two; git checkout -q -; git rm -q value; git commit -qm Gone
        git merge side || sluice check");
    clean.sh("echo new >notes.txt; sluice check");
    [&marked, &unmerged, &clean]
        .iter()
        .for_each(|lane| lane.wait("settled"));
    let rows = world.sluice(&["ls"]).says("ready to land").stdout;
    assert_eq!(rows.matches("a conflict is left open").count(), 2, "{rows}");
    assert_eq!(
        world.json(&["land", "--ready", "--yes"])["landed"],
        json!(["clean"])
    );
}

#[test]
fn an_edited_message_outlasts_a_landing_that_is_turned_back_and_no_other() {
    let world = World::checking("! grep bad value");
    let lane = world.shell("a");
    lane.sh("echo bad >value");
    Terminal::run(
        &world,
        "EDITOR='perl -pi -e s/^/Mine:/' sluice land a --edit",
    )
    .see("│ Mine:")
    .line("y")
    .see("was not landed");
    lane.sh("echo 2 >value; sluice land a --yes; echo bad >value; ! sluice land a --yes");
    Terminal::run(
        &world,
        "EDITOR='perl -pi -e s/^/Declined:/' sluice land a --edit; echo ended $?",
    )
    .see("│ Declined:")
    .line("n")
    .see("ended");
    lane.sh("echo 3 >value; sluice land a --yes");
    assert_eq!(world.sh("git log --format=%s"), "a\nMine:a\nFirst");
}
