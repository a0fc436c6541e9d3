//! Closing and restoring lose nothing.

use serde_json::json;

use crate::support::{World, is_running};

/// Every file with its mode and content, the index, and the history.
const EVERYTHING: &str = "git status --porcelain --branch; git ls-files --stage; git log --format=%H; git diff; git diff --cached
    find . -name .git -prune -o -name node_modules -prune -o ! -type d -print | sort | while read -r f; do ls -ld \"$f\" | cut -c1-10; cksum \"$f\"; done";

#[test]
fn a_dirty_lane_comes_back_whole_even_after_git_has_collected_its_garbage() {
    let world = World::checking("true");
    world.sh(
        "git init -q ../lib; cd ../lib; echo lib >code; git add .; git commit -qm Lib; cd ../repo
        git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Sub",
    );
    let lane = world.shell("a");
    lane.sh("echo committed >done; git add done; git commit -qm Done
        echo staged-only >value; git add value; echo unstaged >value; echo new >untracked; chmod +x untracked; ln -s value link
        echo SECRET >.env; mkdir node_modules; touch node_modules/cache
        git init -q nested; cd nested; echo inner >file; git add .; git commit -qm Inner; cd ..
        cd lib; echo own >code; git commit -qam Own; echo dirty >code");
    let everything =
        format!("{EVERYTHING}; git -C lib log --format=%s; git -C nested log --format=%s");
    let before = lane.sh(&everything);

    assert_eq!(
        world.json(&["close", "a", "--yes"])[0]["dropped"],
        json!(["node_modules"])
    );
    assert!(!lane.path.exists());
    assert_eq!(
        (
            world.json(&["ls"]),
            &world.json(&["ls", "--all"])[0]["status"]
        ),
        (json!([]), &json!("closed"))
    );
    lane.sluice("check", &[]).refuses("is closed");
    world.sh("git branch -qD sluice/a; git worktree prune; git reflog expire --expire=now --all; git gc -q --prune=now");
    lane.sluice("diff", &[]).says("+unstaged");

    lane.sluice("restore", &[]).exits(0);
    assert_eq!(lane.sh(&everything), before);
    assert_eq!(
        lane.sh("git show :value; git fsck --no-dangling --no-progress"),
        "staged-only"
    );
    lane.wait("settled");
}

#[test]
fn evidence_and_a_half_done_merge_survive_a_close() {
    let world = World::checking("true");
    let lane = world.shell("a");
    world.sh("echo 3 >value; git commit -qam Three");
    lane.sh("echo 2 >value; git commit -qam Two; ! git merge main");
    lane.sluice("check", &[]).exits(0);
    let before = lane.sh(EVERYTHING);
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    assert_eq!(
        (lane.sh(EVERYTHING), lane.evidence()),
        (before, "passed".into())
    );
    lane.sh("git merge --abort");
}

#[test]
fn closing_ends_the_agent_its_daemons_and_its_checks() {
    let world = World::checking("echo $$ >$ROOT/check; exec sleep 600");
    let script = "nohup perl -MPOSIX -e 'setsid; $SIG{TERM} = \"IGNORE\"; open F, \">$ENV{ROOT}/daemon\"; print F \"$$\\n\"; close F; sleep 600' >/dev/null 2>&1 &
        until test -s $ROOT/daemon; do sleep 0.05; done";
    let lane = world.open(&["--agent", "script", "--name", "a", script]);
    let processes = [
        world.await_file("daemon"),
        world.await_file("check"),
        lane.supervisor(),
    ];
    assert!(processes.iter().all(|pid| is_running(pid)));
    assert_eq!(
        world.json(&["close", "a", "--yes"])[0]["survivors"],
        json!([])
    );
    assert!(!is_running(&processes[0]) && !is_running(&processes[1]));
    world.await_no_processes();
}

#[test]
fn a_lane_can_be_closed_from_its_own_shell() {
    let world = World::new();
    let lane = world.shell("a");
    lane.keys(&["echo 2 >value; sluice close --yes", "Enter"]);
    crate::support::until("the lane to close", || lane.show()["status"] == "closed");
    lane.sluice("restore", &[]).exits(0);
    assert_eq!(lane.sh("cat value"), "2");
}

#[test]
fn what_was_deleted_by_hand_comes_back_as_far_as_git_has_it() {
    let world = World::new();
    let cases = [
        ("rm -r $PWD", "", "staged"),
        ("rm -r $PWD; git -C $ROOT/repo worktree prune", "", "2"),
        ("rm -r $(git rev-parse --git-dir)", "", "unstaged"),
        ("true", "rm -r ../repo.lanes/.trash", "unstaged"),
    ];
    for (before_closing, after_closing, value) in cases {
        let lane = world.open(&["--agent", "shell"]);
        lane.sh(&format!("echo 2 >value; git commit -qam Two; echo staged >value; git add value; echo unstaged >value; {before_closing}"));
        lane.sluice("close", &[]).exits(0);
        world.sh(after_closing);
        lane.sluice("restore", &[]).exits(0);
        assert_eq!(
            lane.sh("cat value; git log -1 --format=%s; git branch --show-current"),
            format!("{value}\nTwo\nsluice/{}", lane.name)
        );
    }
}

#[test]
fn nothing_is_moved_unless_all_of_it_can_be_and_nothing_is_overwritten() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value; touch ../.trash");
    lane.sluice("close", &[]).exits(2).says(".trash");
    assert_eq!(lane.sh("git status --porcelain; rm ../.trash"), " M value");
    assert_eq!(lane.show()["state"], "stopped");
    lane.sluice("close", &[]).exits(0);

    world.sh("mkdir ../repo.lanes/a; echo mine >../repo.lanes/a/value");
    lane.sluice("restore", &[]).refuses("is in the way");
    world.sh("grep -q mine ../repo.lanes/a/value; rm -r ../repo.lanes/a; git checkout -q sluice/a");
    lane.sluice("restore", &[])
        .exits(0)
        .says("HEAD is detached");
    assert_eq!(lane.sh("git status --porcelain"), " M value");
}

#[test]
fn an_autostash_and_a_submodule_survive_even_if_git_reuses_the_worktrees_name() {
    let world = World::new();
    world.sh("git init -q ../lib; git -C ../lib commit -qm Lib --allow-empty; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Sub");
    let lane = world.shell("a");
    world.sh("echo theirs >file; git add .; git commit -qm Theirs");
    lane.sh("echo ours >file; git add .; git commit -qm Ours; echo precious >value; ! git rebase --autostash main");
    lane.sluice("close", &[]).exits(0);
    world.sh("git gc -q --prune=now; git worktree add -q ../other/a");
    lane.sluice("restore", &[]).exits(0);
    assert_eq!(
        lane.sh("git rebase --abort 2>/dev/null; cat value; git -C lib log --format=%s"),
        "precious\nLib"
    );
    assert_eq!(world.sh("git -C ../other/a branch --show-current"), "a");
}

#[test]
fn a_copy_of_the_repository_leaves_the_lanes_alone_and_a_move_takes_them_along() {
    let mut world = World::new();
    world.shell("a").sh("echo 2 >value");
    world.sh("cp -a . ../copy");
    world
        .sluice(&["-C", "../copy", "close", "a", "--yes"])
        .refuses("belongs to the repository that was at");
    world.sh("cd ..; mkdir new; mv repo repo.lanes new; cd new/repo; git worktree repair ../repo.lanes/a");
    world.repo = world.root.join("new/repo");
    world.lane("a").sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value"), "2");
}

#[test]
fn a_folder_that_only_looks_like_a_cache_is_kept() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("touch Cargo.toml; mkdir target; echo SECRET >target/.env");
    assert_eq!(
        world.json(&["close", "a", "--yes"])[0]["dropped"],
        json!([])
    );
}

#[test]
fn restoring_a_deleted_worktree_names_the_checkpoint_that_has_its_work() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo work >new; sluice provenance --mark; rm -rf $PWD");
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[])
        .exits(0)
        .says("`sluice rewind a --to 1`");
    lane.sluice("rewind", &["--to", "1"]).exits(0);
    assert_eq!(lane.sh("cat new"), "work");
}
