//! `close` and `gc` keep the work that git ignores, and respect locks.

use serde_json::{Value, json};

use crate::support::World;

fn ignoring(patterns: &str) -> World {
    let world = World::new();
    world.sh(&format!(
        "printf '%s\\n' {patterns} >>.gitignore; git commit -qam Ignore"
    ));
    world
}

/// What `gc` says that only this closed lane holds.
fn work_of(world: &World, name: &str) -> Value {
    let survey = world.json(&["gc", "-n"]);
    let lane = survey["lanes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|lane| lane["name"] == name)
        .unwrap();
    lane["ignored_work"].clone()
}

#[test]
fn gc_names_ignored_files_that_were_made_by_hand_and_keeps_their_lane() {
    let world = ignoring("lib/ build/ data/ .venv/");
    world.sh("echo A=1 >.env; echo .env >.worktreeinclude; git add .; git commit -qm Include");
    let cases = [
        (
            "mkdir -p web/lib; echo code >web/lib/util.js",
            json!(["web/lib/util.js"]),
        ),
        ("echo A=2 >.env", json!([".env"])),
        (
            "mkdir build; echo script >build/deploy.sh",
            json!(["build/deploy.sh"]),
        ),
        (
            "mkdir -p data/raw; for n in 1 2 3 4; do echo $n >data/raw/$n; done",
            json!(["data/raw/"]),
        ),
        (
            "git init -q .venv/src/dep; echo fix >.venv/src/dep/fix",
            json!([".venv/src/dep/"]),
        ),
        (
            "git init -q node_modules/dep; echo fix >node_modules/dep/fix",
            json!(["node_modules/dep/"]),
        ),
    ];
    for (work, named) in &cases {
        let lane = world.open(&["--agent", "shell"]);
        lane.sh(work);
        lane.sluice("close", &[]).exits(0);
        assert_eq!(work_of(&world, &lane.name), *named, "{work}");
    }
    world.shell("spent").sluice("close", &[]).exits(0);
    world
        .sluice(&["gc", "--yes"])
        .exits(0)
        .says("Deleted 1 lane.")
        .says("has the only copy of web/lib/util.js");
    assert_eq!(
        world.json(&["gc", "--all", "--yes"])["deleted"]
            .as_array()
            .unwrap()
            .len(),
        cases.len()
    );
}

#[test]
fn gc_takes_a_lane_with_only_copies_caches_and_the_output_of_its_setup_and_checks() {
    let world = ignoring("vendor/ dist/ .venv/ report.json generated.h");
    world.sh("echo A=1 >.env; echo .env >.worktreeinclude; git add .; git commit -qm Include");
    world.configure(
        r#"hooks.setup = ['sh', '-c', 'git init -q vendor/dep; date >vendor/list; date >generated.h; echo PORT=1 >>.env']
        [[checks]]
        name = 'build'
        argv = ['sh', '-c', 'mkdir -p dist; date >dist/app.js; date >test.log; echo "{\"score\": 1}" >report.json']
        report = { format = 'metric', path = 'report.json' }"#,
    );
    let lane = world.shell("a");
    lane.wait("settled");
    lane.sh("mkdir .venv node_modules; touch .venv/pyvenv.cfg node_modules/dep");
    lane.sluice("check", &[]).exits(0);
    world.sh("echo A=changed >.env");
    lane.sluice("close", &[]).exits(0);
    assert_eq!(work_of(&world, "a"), json!([]));

    // The set-up runs again, and must not adopt what was made by hand in between.
    lane.sluice("restore", &[]).exits(0);
    lane.sluice("resume", &["--fresh"]);
    lane.wait("settled");
    lane.sh(
        "mkdir node_modules; touch node_modules/dep; echo patch >vendor/mine; echo KEY=mine >>.env",
    );
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    lane.sluice("resume", &["--fresh"]);
    lane.wait("settled");
    assert_eq!(lane.sh("grep -c PORT .env"), "3");
    lane.sluice("close", &[]).exits(0);
    assert_eq!(work_of(&world, "a"), json!([".env", "vendor/mine"]));
}

#[test]
fn with_no_record_of_its_files_a_lane_is_spent_only_if_the_checkout_has_the_same() {
    let world = World::new();
    world.sh("echo A=1 >.env; echo .env >.worktreeinclude; git add .; git commit -qm Include");
    world.shell("a").sluice("close", &[]).exits(0);
    world.sh("rm .git/sluice/lanes/1/provided.json");
    assert_eq!(work_of(&world, "a"), json!([]));
    world.sh("echo A=2 >.env");
    assert_eq!(work_of(&world, "a"), json!([".env"]));
}

#[test]
fn gc_keeps_what_was_written_in_the_trash_or_in_a_submodule() {
    let world = World::new();
    world.sh(
        "git init -q ../lib; cd ../lib; echo '*.local' >.gitignore; git add .; git commit -qm Lib; cd ../repo
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Sub",
    );
    let cases = [
        ("true", "true", json!([])),
        (
            "echo mine >lib/notes.local",
            "true",
            json!(["lib/notes.local"]),
        ),
        (
            "cd lib; echo mine >.gitignore; git stash -q",
            "true",
            json!(["lib/"]),
        ),
        (
            "true",
            "echo 2 >value; touch -d '1 minute' value; echo late >new",
            json!(["new", "value"]),
        ),
    ];
    for (before_closing, in_the_trash, named) in cases {
        let lane = world.open(&["--agent", "shell"]);
        lane.sh(before_closing);
        let closed = world.json(&["close", &lane.name, "--yes"]);
        world.sh(&format!("cd {}; {in_the_trash}", closed[0]["trash"]));
        assert_eq!(
            work_of(&world, &lane.name),
            named,
            "{before_closing}; {in_the_trash}"
        );
    }
}

#[test]
fn worktrees_inside_a_lane_survive_closing_pruning_and_restoring() {
    let world = ignoring("scratch/");
    world.sh("git clone -q . ../other");
    let lane = world.shell("a");
    lane.sh("git worktree add -q --detach scratch/own; git -C $ROOT/other worktree add -q --detach $PWD/scratch/other
        for name in own other; do (cd scratch/$name; git commit -qm Detached --allow-empty; echo staged >value; git add value; echo 3 >value); done");
    let state = "for name in own other; do git -C scratch/$name log --format=%s; git -C scratch/$name show :value; done";
    let before = lane.sh(state);
    let prune = "for repo in . ../other; do git -C $repo worktree prune; git -C $repo gc -q --prune=now; done";
    lane.sluice("close", &[]).exits(0);
    world.sh(prune);
    assert_eq!(world.json(&["gc", "--yes"])["deleted"], json!([]));
    assert_eq!(
        work_of(&world, "a"),
        json!(["scratch/other/", "scratch/own/"])
    );
    lane.sluice("restore", &[]).exits(0);
    world.sh(prune);
    assert_eq!(lane.sh(state), before);
}

#[test]
fn a_lock_stops_close_and_every_form_of_gc() {
    let world = ignoring("scratch/");
    let lane = world.shell("a");
    lane.sh("git worktree lock --reason 'holds the test data' .");
    lane.sluice("close", &[])
        .refuses("is locked (holds the test data)")
        .says("git worktree unlock");
    lane.sh("git worktree unlock .; git worktree add -q --lock --detach scratch/inner");
    lane.sluice("close", &[]).refuses("scratch/inner is locked");
    lane.wait("settled");
    lane.sh("git worktree remove -ff scratch/inner");
    lane.sluice("close", &[]).exits(0);

    // An earlier release closed a locked worktree, and kept the lock with its git dir.
    world.sh("echo on the stick >.git/sluice/lanes/1/git-dir/locked");
    world.sluice(&["gc", "-n"]).says("locked: on the stick");
    assert_eq!(world.json(&["gc", "--all", "--yes"])["deleted"], json!([]));
    lane.sluice("gc", &[]).refuses("is locked");
}
