//! Which changes count as a lane's own, after stacking, syncing, undoing and rewinding.

use crate::support::World;
use serde_json::json;

/// Runs a script in which `new`, `edit`, `commit` and `s` are short, and returns the files of the base.
#[track_caller]
fn play(script: &str) -> String {
    World::new().sh(&format!(
        r#"s() {{ sluice --yes "$@" >&2; }}
        new() {{ name=$1; shift; s new --agent shell --name $name "$@"; }}
        edit() {{ (cd ../repo.lanes/$1; eval "$2"); }}
        commit() {{ edit $1 "echo $2 >$2; git add .; git commit -qm $2"; }}
        advance() {{ touch $1; git add .; git commit -qm $1; }}
        {script}
        ls | xargs"#
    ))
}

#[test]
fn a_childs_landing_does_not_count_for_its_parent() {
    assert_eq!(
        play(
            "new a; commit a x; new b --on a; commit b y; s close a; s land b; s gc; s restore a; s land a"
        ),
        "value x y"
    );
    assert_eq!(
        play(
            "new a; commit a x; new b --on a; commit b y; s land a b; s undo a; s sync a; s land a"
        ),
        "value x y"
    );
}

#[test]
fn a_child_that_merges_the_base_does_not_take_on_its_parents_changes() {
    let script = "new a; commit a x; commit a secret; new b --on a; commit b y; advance m; edit b 'git merge -q --no-edit main >&2'; edit a 'rm secret'; s land a; s land b";
    assert_eq!(play(script), "m value x y");
}

#[test]
fn work_that_was_taken_back_is_its_lanes_again_and_no_other_lanes() {
    assert_eq!(
        play("new a; commit a x; s land a; advance m; s sync a; s undo; s sync a; s land a"),
        "m value x"
    );
    assert_eq!(
        play("new a; commit a x; s land a; s sync a; s undo; s sync a; s land a"),
        "value x"
    );
    assert_eq!(
        play(
            "new a; for f in x y; do commit a $f; s land a --style merge; done; advance m; s undo; s undo; s land a"
        ),
        "m value x y"
    );
    assert_eq!(
        play(
            "new a; commit a x; s land a --style merge; git revert -m1 --no-edit HEAD >&2; s land a"
        ),
        "value x"
    );
    assert_eq!(
        play("new a; new b; commit a x; commit b y; s land a; s sync b; s undo; s land b"),
        "value y"
    );
    assert_eq!(
        play(
            "new a; new b; commit a x; s land a; commit b y; s land b; commit a z; s land a; s undo; s undo"
        ),
        "value x"
    );
}

#[test]
fn a_rewind_keeps_what_the_lane_has_had_from_the_base_since() {
    assert_eq!(
        play("new a; commit a x; advance m; s sync a; commit a later; s rewind a --to 1; s land a"),
        "m value x"
    );
}

#[test]
fn a_sync_loses_no_staged_version_and_lets_a_folder_become_a_file() {
    play(
        "new a; edit a 'echo staged >value; git add value; echo 1 >value'; echo 2 >value; advance m; s sync a && exit 1; edit a 'git show :value | grep -q staged'",
    );
    assert_eq!(
        play(
            "mkdir d; advance d/1; new a; commit a x; rm -r d; advance d; s sync a; edit a 'test -f d'; s land a"
        ),
        "d value x"
    );
}

#[test]
fn gc_leaves_work_that_no_snapshot_shows() {
    let world = World::new();
    let kinds = [
        "git init -q inner; git -C inner commit -qm Inner --allow-empty",
        "echo precious >value; git add value; echo 1 >value",
        "git checkout -q --detach; git commit -qm Stray --allow-empty; git checkout -q -",
        "git commit -qm Amended --allow-empty; git reset -q HEAD~",
    ];
    for (number, work) in kinds.iter().enumerate() {
        let lane = world.shell(&format!("l{number}"));
        lane.sh(work);
        lane.sluice("close", &[]).exits(0);
    }
    assert_eq!(world.json(&["gc", "--yes"])["deleted"], json!(["l3"]));
}

#[test]
fn the_radar_reads_a_stack_as_it_will_land() {
    let world = World::new();
    world.sh("seq 20 >f; git add .; git commit -qm F");
    let stack = |name, on| world.open(&["--agent", "shell", "--name", name, "--on", on]);
    world.shell("a").sh("echo a >x");
    stack("b", "a").sh("perl -pi -e 's/^1$/b/' f");
    stack("c", "b").sh("echo c >>x");
    assert_eq!(world.json(&["conflicts"]), json!([]));
    world.sh("git mv f f2; perl -pi -e 's/^1$/main/' f2; git commit -qam Moved");
    assert_eq!(
        world.json(&["conflicts"]),
        json!([{"lanes": ["b", "main"], "paths": ["f2"]}])
    );
}

#[test]
fn a_child_does_not_wait_for_a_parent_that_has_nothing_left_to_land() {
    let stack = "new a; commit a x; new b --on a; commit b y";
    let elsewhere =
        format!("{stack}; git merge -q --squash sluice/a >&2; git commit -qm Squashed; advance m");
    assert_eq!(play(&format!("{elsewhere}; s land b")), "m value x y");
    assert_eq!(
        play(&format!("{elsewhere}; s sync b; cd ../repo.lanes/b")),
        "m value x y"
    );
    assert_eq!(
        play(&format!("{stack}; edit a 'rm x'; s land b")),
        "value y"
    );
    let through_an_empty_one = "new a; commit a x; new b --on a; new c --on b; commit c z";
    assert_eq!(
        play(&format!("{through_an_empty_one}; s land c || s land c a")),
        "value x z"
    );
}

#[test]
fn a_child_follows_the_base_once_its_parent_was_merged_by_hand() {
    let stack =
        "new a; commit a x; new b --on a; commit b y; git merge -q --ff-only sluice/a; advance m";
    assert_eq!(
        play(&format!("{stack}; s sync b; cd ../repo.lanes/b")),
        "m value x y"
    );
}
