//! Branches that are renamed, deleted or squashed behind Sluice's back.

use crate::support::World;

const LINES: &str = "seq 30 >value; git commit -qam Lines";

/// A script that replaces one line of `value`, and commits.
fn edit(line: u32, text: &str) -> String {
    format!("sed '{line}s/.*/{text}/' value >new; mv new value; git commit -qam {text}")
}

#[test]
fn lanes_follow_a_renamed_base() {
    let world = World::checking("grep -q 2 value");
    let lane = world.shell("a");
    world.sh("sluice new --agent shell --name closed; sluice close closed --yes");
    lane.sh("echo 2 >value");
    world.sh("git branch -m trunk; git branch -m develop; git branch -c develop copy");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("git show develop:value copy:value"), "2\n1");
    assert_eq!(world.json(&["show", "closed"])["base"], "develop");
    world.sh("git branch -m main; sluice undo --yes");
    assert_eq!(world.sh("git show main:value"), "1");
}

#[test]
fn a_lane_whose_base_was_deleted_says_so_and_can_get_another() {
    let world = World::new();
    world.sh("git switch -qc feature; touch feature; git add .; git commit -qm Feature");
    let lane = world.shell("a");
    lane.sh("echo 2 >value; git commit -qam Two");
    let child = world.open(&["--agent", "shell", "--name", "b", "--on", "a"]);
    child.sh("touch child");
    world.sh(
        "git switch -q main; git merge -q --squash feature; git commit -qm Merged; git branch -qD feature",
    );
    world
        .sluice(&["ls"])
        .exits(0)
        .says("its base feature is gone");
    lane.sluice("show", &[]).says("sluice retarget");
    lane.sluice("land", &[])
        .refuses("no longer exists")
        .says("sluice retarget");

    lane.sluice("retarget", &["nowhere"])
        .refuses("no local branch `nowhere`");
    lane.sluice("retarget", &["sluice/a"])
        .refuses("the branch of a itself");
    child.sluice("retarget", &["main"]).refuses("stacked on a");
    lane.sluice("retarget", &["main"])
        .exits(0)
        .says("a, b will land on main");
    world.sluice(&["land", "a", "b", "--yes"]).exits(0);
    assert_eq!(
        world.sh("git log -2 --format= --name-only | xargs"),
        "child value"
    );
}

#[test]
fn a_retargeted_lane_brings_nothing_of_its_old_base() {
    let world = World::new();
    world.sh("git branch release; touch early; git add .; git commit -qm Early");
    let lane = world.shell("a");
    world.sh("touch late; git add .; git commit -qm Late");
    lane.sh("echo 2 >value; git commit -qam Two; git merge -q --no-edit main");
    assert_eq!(world.json(&["retarget", "a", "release"])["files"], 1);
    lane.sluice("sync", &[]).exits(0);
    assert_eq!(lane.sh("ls"), "value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git diff --name-only release~ release; git show main:value"),
        "value\n1"
    );
}

#[test]
fn a_lane_follows_its_renamed_branch_but_not_a_switch_to_another() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("git branch -m fix/tax");
    lane.sluice("rename", &["b"])
        .exits(0)
        .says("on the branch fix/tax");
    world.sh("git branch mine");
    lane.sh("git switch -q mine; git branch -qD fix/tax");
    world.sh("sluice close b --yes; sluice gc --yes; git rev-parse --verify mine");
}

#[test]
fn a_squashed_lane_stays_landed_whatever_the_base_does_to_its_lines() {
    for merge in [
        "git merge -q --squash sluice/a; git commit -qm Squash",
        "git cherry-pick main..sluice/a",
    ] {
        let world = World::new();
        world.sh(LINES);
        let lane = world.shell("a");
        lane.sh(&format!(
            "{}; touch added; git add .; {}",
            edit(1, "draft"),
            edit(1, "lane")
        ));
        world.sh(&[
            &edit(20, "before"),
            merge,
            &edit(1, "later"),
            "git rm -q added; git commit -qm Gone",
        ]
        .join("\n"));
        assert_eq!(lane.show()["status"], "landed", "{merge}");
        world.sh("sluice close a --yes; sluice gc --yes");
        assert_eq!(world.sh("sluice ls --all --json"), "[]");
    }
}

#[test]
fn a_squashed_lane_lands_nothing_again_and_syncs_its_later_work() {
    let world = World::new();
    world.sh(LINES);
    let done = world.shell("done");
    let going_on = world.shell("on");
    done.sh(&edit(1, "done"));
    going_on.sh(&edit(10, "first"));
    for lane in ["done", "on"] {
        world.sh(&format!(
            "git merge -q --squash sluice/{lane}; git commit -qm Squash"
        ));
    }
    world.sh(&[edit(1, "later"), edit(10, "later")].join("\n"));
    done.sluice("land", &[])
        .exits(0)
        .says("had these changes already");
    going_on.sh(&edit(20, "second"));
    assert_eq!(going_on.show()["status"], "open");
    going_on.sluice("sync", &[]).exits(0);
    going_on.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("grep '[a-z]' value | xargs"), "later later second");
}

#[test]
fn a_squash_that_was_reverted_or_was_partial_is_no_landing() {
    let squash = "git merge -q --squash sluice/a";
    let revert = format!("{squash}; git commit -qm Squash; git revert --no-edit HEAD");
    for history in [
        revert.clone(),
        format!("{revert}; {}", edit(1, "other")),
        format!(
            "{squash}; echo other >added; git commit -qam Part; {}",
            edit(1, "other")
        ),
    ] {
        let world = World::new();
        world.sh(LINES);
        let lane = world.shell("a");
        lane.sh(&format!("echo new >added; git add .; {}", edit(1, "lane")));
        world.sh(&history);
        assert_eq!(lane.show()["status"], "open", "{history}");
    }
}
