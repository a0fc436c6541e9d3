//! Landing: what reaches the base, and what must not.

mod all_or_nothing;
mod forks;
mod github_replies;
mod leaks;
mod merge_requests;
pub mod pulls;
mod queue;
mod syncing;

use std::process::Stdio;

use serde_json::json;

use crate::support::{World, kill};

const CHECKOUT: &str = "git rev-parse HEAD main; git status --porcelain; git stash list; cat *";

#[test]
fn two_lanes_that_pass_alone_and_fail_together_do_not_both_land() {
    let world = World::checking("test $(ls | grep -c ^seat) -le 1");
    let (first, second) = (world.shell("first"), world.shell("second"));
    first.sh("echo a >seat-a");
    second.sh("echo b >seat-b");
    first.sluice("check", &[]).exits(0);
    second.sluice("check", &[]).exits(0);
    world.sh("echo mine >value");

    let landed = world.json(&["land", "first", "--yes"]);
    assert_eq!(
        (&landed["landed"], &landed["rejected"]),
        (&json!(["first"]), &json!([]))
    );
    let before = world.sh(CHECKOUT);
    let rejected = second.sluice("land", &["--json"]).exits(1).json();
    assert_eq!(rejected["landed"], json!([]));
    assert_eq!(
        (
            &rejected["rejected"][0]["lane"],
            &rejected["rejected"][0]["reason"]
        ),
        (
            &json!("second"),
            &json!("on the merged result, test failed")
        )
    );
    assert_eq!(world.sh(CHECKOUT), before);
    assert_eq!(
        world.sh("ls; git status --porcelain"),
        "seat-a\nvalue\n M value"
    );
    assert_eq!(
        second.sluice("diff", &["--stat"]).stdout,
        "A  seat-b  +1 −0\n"
    );
    assert_eq!(
        (&first.show()["status"], &second.show()["status"]),
        (&json!("landed"), &json!("open"))
    );
}

#[test]
fn a_lane_that_lands_goes_on_and_lands_again_gives_the_right_tree() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo 2 >value; echo draft >draft; git add draft; git commit -qm Draft");
    lane.sluice("land", &[]).exits(0);
    lane.sluice("land", &[]).refuses("all of it has landed");
    world.sh("echo theirs >theirs; git add .; git commit -qm Theirs");

    // Against the original merge base both of these are no change at all, and would be lost.
    lane.sh("echo 1 >value; git rm -q draft; echo final >final");
    assert_eq!(lane.show()["status"], "open");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only main; cat value"),
        ".gitignore\nfinal\ntheirs\nvalue\n1"
    );

    lane.sh("git add .; git commit -qm Final; git merge -q --no-edit main; echo 3 >value");
    assert_eq!(lane.sluice("diff", &["--stat"]).stdout, "M  value  +1 −1\n");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git rev-parse 'main^{tree}'"),
        lane.ledger()["tree"]
    );
}

#[test]
fn a_landing_counts_after_the_base_is_rebased_and_not_after_it_is_taken_back() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0).says("unchecked");
    world.sh("git checkout -qb upstream main~; echo up >up; git add .; git commit -qm Up; git checkout -q main; git rebase -q upstream");
    assert_eq!(lane.show()["status"], "landed");
    world.sh("git reset -q --hard upstream");
    assert_eq!(lane.show()["status"], "open");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value up"), "2\nup");
}

#[test]
fn a_second_landing_is_right_after_the_first_was_amended_or_reverted() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("touch debug feature");
    lane.sluice("land", &[]).exits(0);
    world.sh("echo typo >>value; git commit -qa --amend -m Reworded");
    lane.sh("rm debug; echo more >more");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("ls; git revert --no-edit HEAD >/dev/null"),
        "feature\nmore\nvalue"
    );
    assert_eq!(lane.show()["status"], "open");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("ls"), "feature\nmore\nvalue");
}

#[test]
fn a_lane_that_merged_a_sibling_can_undo_some_of_it() {
    let world = World::new();
    let (first, second) = (world.shell("a"), world.shell("b"));
    first.sh("touch debug; echo feature >feature; git add .; git commit -qm Feature");
    second.sh("git merge -q sluice/a; git rm -q debug; echo b >b");
    world.sluice(&["land", "a", "b", "--yes"]).exits(0);
    assert_eq!(world.sh("ls"), "b\nfeature\nvalue");
}

#[test]
fn nothing_that_one_landing_left_behind_helps_or_hinders_the_next() {
    let world = World::checking("sh $ROOT/script");
    world.sh("git init -q ../lib; git -C ../lib commit -qm Lib --allow-empty; git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Sub");
    let lane = world.shell("a");
    for (script, code) in [
        ("touch made.log lib/junk; mkdir node_modules", 3),
        ("cat made.log", 1),
        ("test -d node_modules", 0),
    ] {
        lane.sh(&format!("echo '{script}' | tee value >$ROOT/script"));
        lane.sluice("land", &[]).exits(code);
    }
}

#[test]
fn the_bases_own_rules_apply_wherever_the_operator_is_and_as_soon_as_they_land() {
    let world = World::new();
    let (rules, edit) = (world.shell("rules"), world.shell("edit"));
    rules.sh("mkdir .sluice; echo 'protect = [\"value\"]' >.sluice/config.toml");
    edit.sh("echo 2 >value");
    world.sh("git checkout -qb elsewhere");
    world
        .sluice(&["land", "rules", "edit", "--yes"])
        .exits(3)
        .says("edit was not landed: it changes protected paths");
}

#[test]
fn the_users_own_work_is_never_disturbed() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value; echo new >new; echo lane >.env; git add -f .env");
    for (mine, undo, cause) in [
        (
            "echo mine >value",
            "git checkout -q value",
            "in the way: value",
        ),
        (
            "rm value; touch keep",
            "git checkout -q value; rm keep",
            "in the way: value",
        ),
        ("echo mine >new", "rm new", "in the way: new"),
        ("echo secret >.env", "grep -q secret .env; rm .env", ".env"),
        (
            "git rev-parse HEAD >.git/MERGE_HEAD",
            "rm .git/MERGE_HEAD",
            "a merge of main is in progress",
        ),
        (
            "GIT_SEQUENCE_EDITOR='echo break >' git rebase -qi HEAD",
            "git rebase --abort",
            "a rebase of main is in progress",
        ),
    ] {
        world.sh(mine);
        let before = world.sh(CHECKOUT);
        lane.sluice("land", &[]).refuses(cause);
        assert_eq!(world.sh(CHECKOUT), before, "{mine}");
        world.sh(undo);
    }
    world.sh(
        "git config merge.autoStash true; echo staged >mine; git add mine; echo unstaged >mine",
    );
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git status --porcelain; git show :mine; cat mine value"),
        "AM mine\nstaged\nunstaged\n2"
    );
}

#[test]
fn the_base_may_be_checked_out_elsewhere_or_nowhere() {
    let world = World::new();
    let lane = world.shell("a");
    world.sh("git checkout -qb other");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git show main:value; cat value; git status --porcelain"),
        "2\n1"
    );
    world.sh("git worktree add -q ../linked main");
    lane.sh("echo 3 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("cd ../linked; cat value; git status --porcelain"),
        "3"
    );
}

#[test]
fn a_conflict_names_its_files_and_can_be_resolved_in_the_lane() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value; git commit -qam Two");
    world.sh("echo 3 >value; git commit -qam Three");
    lane.sluice("land", &[])
        .exits(1)
        .says("conflicts with main in value");
    lane.sh("! git merge main");
    lane.sluice("land", &[]).refuses("a conflict in value");
    lane.sh("echo 5 >value; git add value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value"), "5");
}

#[test]
fn work_that_passes_only_in_its_own_worktree_is_turned_back_unless_overridden() {
    let world = World::checking("test -e generated.log");
    let lane = world.shell("a");
    lane.sh("echo 2 >value; touch generated.log");
    lane.sluice("check", &[]).exits(0);
    world
        .sluice(&["land", "a"])
        .refuses("no terminal")
        .says("--yes");
    lane.sluice("land", &[]).exits(1).says("test failed");
    lane.sluice(
        "land",
        &["--anyway", "CI makes that file", "-m", "Double it"],
    )
    .exits(0);
    let log = world.sh("git log -1 --notes=sluice --format='%an: %s%n%N'");
    assert!(
        log.starts_with("Test: Double it\n")
            && log.contains("overriding the checks: CI makes that file.\ntest: failed"),
        "{log}"
    );
}

#[test]
fn landing_again_and_again_is_no_way_round_a_flaky_check() {
    let world = World::checking("test -e $ROOT/flaked || { touch $ROOT/flaked; exit 1; }");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(1).says("test failed");
    lane.sluice("land", &[]).exits(1).says("test is mixed");
}

#[test]
fn the_integration_worktree_is_prepared_like_a_lane_and_a_failed_setup_blames_no_one() {
    let world = World::new();
    world
        .sh("echo .env >.worktreeinclude; echo 1 >deps.lock; git add .; git commit -qm Deps; echo KEY >.env");
    world.configure(
        "hooks.setup = ['sh', '-c', 'test ! -e $ROOT/offline && cp deps.lock deps.log && basename $PWD >>$ROOT/setups']
        [[checks]]\nname = 'ready'\nargv = ['sh', '-c', 'test -e .env && cmp deps.lock deps.log']",
    );
    let lane = world.shell("a");
    lane.wait("settled");
    let setups = || world.await_file("setups").matches("integration").count();
    for (edit, count) in [
        ("echo 2 >value", 1),
        ("echo 3 >value", 2),
        ("echo 2 >deps.lock", 3),
    ] {
        lane.sh(edit);
        lane.sluice("land", &[]).exits(0);
        assert_eq!(setups(), count, "{edit}");
    }
    lane.sh("echo 3 >deps.lock; touch $ROOT/offline");
    lane.sluice("land", &[])
        .exits(3)
        .says("could not be set up");
    world.sh("rm -r $ROOT/offline ../repo.lanes/integration-*");
    lane.sluice("land", &[]).exits(0);
}

#[test]
fn commit_hooks_and_signing_apply_and_the_checks_see_what_a_hook_did() {
    let world = World::checking("grep -q formatted value");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let hook = |script: &str| {
        world.sh(&format!(
            "printf '#!/bin/sh\\n{script}\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
        ))
    };
    hook("echo lint says no; exit 1");
    lane.sluice("land", &[]).exits(1).says("lint says no");
    hook("echo formatted >>value; git add value");
    world.sh("git config commit.gpgSign true; git config gpg.program false");
    lane.sluice("land", &[])
        .exits(3)
        .says("could not be signed");
    world.sh("git config commit.gpgSign false; mkdir .husky; git config core.hooksPath .husky");
    lane.sluice("land", &[])
        .exits(3)
        .says("your hooks folder .husky");
    world.sh("git config --unset core.hooksPath");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value"), "2\nformatted");
}

#[test]
fn if_the_base_moves_during_the_checks_they_run_again_and_later_edits_stay_in_the_lane() {
    let meddle = "ls >>$ROOT/seen; test -e theirs || { cd $ROOT/repo; touch theirs; git add .; git commit -qm Theirs; echo 3 >../repo.lanes/a/value; }";
    let world = World::checking(meddle);
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.await_file("seen"), "value\ntheirs\nvalue\n");
    assert_eq!(
        world.sh("cat value; git log --format=%s"),
        "2\na\nTheirs\nFirst"
    );
    assert_eq!(lane.show()["status"], "open");
}

#[test]
fn a_lane_from_the_remote_tracks_nothing_and_lands_only_its_own_changes() {
    let world = World::new();
    world.sh("git clone -q . ../remote; git remote add origin ../remote; git config push.default upstream
        cd ../remote; touch ahead; git add .; git commit -qm Ahead; cd ../repo; git fetch -q");
    let lane = world.open(&["--agent", "shell", "--base", "origin/main"]);
    lane.sh(
        "test -e ahead; git rev-parse '@{upstream}' && exit 1; echo 2 >value; git commit -qam 'Make it two'",
    );
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git show --format=%s --name-only main"),
        "Make it two\n\nvalue"
    );
}

#[test]
fn a_lane_that_was_squashed_elsewhere_is_recognised() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let tip = world.sh("echo 2 >value; git commit -qam Squashed; git rev-parse main");
    lane.sluice("land", &[])
        .exits(0)
        .says("had these changes already");
    assert_eq!(
        (world.sh("git rev-parse main"), &lane.show()["status"]),
        (tip, &json!("landed"))
    );
}

#[test]
fn a_landing_that_is_killed_is_wound_up_by_what_the_base_shows() {
    let world = World::checking("test -e $ROOT/go || { echo >$ROOT/checking; sleep 600; }");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    world.sh("printf '#!/bin/sh\\necho >$ROOT/moved; sleep 600\\n' >.git/hooks/post-merge; chmod +x .git/hooks/post-merge");
    for (step, value, says) in [
        ("checking", "1", "the landing was interrupted"),
        ("moved", "2", "Landed on main"),
    ] {
        let mut job = world
            .program(&["land", "a", "--yes"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        world.await_file(step);
        lane.sluice("close", &[]).refuses("is landing");
        kill(&job.id().to_string());
        job.wait().unwrap();
        lane.sluice("show", &[]).says(says);
        assert_eq!(world.sh("cat value; git status --porcelain"), value);
        world.put("go", "");
    }
}
