//! A full disk, and a journal that is damaged, lost or from a newer version.

use serde_json::{Value, json};

use crate::support::real::loopback_only;
use crate::support::{World, is_running};

fn standing(world: &World) -> Value {
    let mut lanes = world.json(&["ls", "--all"]).as_array().unwrap().clone();
    lanes.sort_by_key(|lane| lane["name"].to_string());
    lanes
        .iter()
        .map(|lane| json!([lane["name"], lane["status"], lane["branch"], lane["agent"]]))
        .collect()
}

#[test]
fn a_damaged_journal_is_named_and_kept_and_its_lanes_come_back_from_git() {
    let in_the_middle = "perl -e 'open F, q(+<journal.db); seek F, 4096, 0; print F q(x) x 30000'";
    for (damage, is_kept) in [
        ("yes | head -c 9000 >journal.db", true),
        (in_the_middle, true),
        ("rm journal.db", false),
    ] {
        let world = World::checking("grep -q 2 value");
        let (open, closed) = (
            world.open(&["--agent", "puppet", "--name", "old"]),
            world.open(&["--agent", "shell", "--name", "feat/closed", "--task", "1"]),
        );
        open.sh("echo 2 >value");
        open.sluice("rename", &["open"]).exits(0);
        closed.sh("echo staged >file; git add file; echo edited >file; echo KEY >.env");
        closed.sluice("close", &[]).exits(0);
        world.sh("git worktree add -q ../own");
        let (before, supervisor) = (standing(&world), world.lane("open").supervisor());
        let journal =
            rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
        journal
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
            .unwrap();
        drop(journal);
        let bytes = world.sh(&format!(
            "cd .git/sluice; rm -f journal.db-*; {damage}; cat journal.db 2>&1 | cksum"
        ));

        world
            .sluice(&["ls"])
            .exits(if is_kept { 2 } else { 0 })
            .says("doctor --rebuild");
        if !is_kept {
            world.sh("sluice new --agent shell --name meanwhile; sluice close meanwhile --yes; sluice gc meanwhile --yes");
        }
        world
            .sluice(&["doctor"])
            .exits(is_kept.into())
            .says("doctor --rebuild");
        world.sluice(&["doctor", "--rebuild"]).refuses("--yes");
        let rebuilt = world.json(&["doctor", "--rebuild", "--yes"]);
        assert_eq!(
            (standing(&world), rebuilt["set_aside"].is_string()),
            (before, is_kept)
        );
        assert!(
            !is_kept || world.sh(&format!("cksum <{}/journal.db", rebuilt["set_aside"])) == bytes
        );
        crate::support::until("the old supervisor to end", || !is_running(&supervisor));
        assert_eq!(
            world.json(&["doctor", "--rebuild", "--yes"]),
            json!({"set_aside": null, "lanes": []})
        );

        assert_eq!(closed.show()["task"], world.lane("open").show()["task"]);
        world.shell("later").sluice("close", &[]).exits(0);
        closed.sluice("restore", &[]).exits(0);
        assert_eq!(
            closed.sh("git show :file; cat file .env; git branch --show-current"),
            "staged\nedited\nKEY\nsluice/feat/closed"
        );
        closed.sluice("land", &[]).exits(1);
        world.sh("sluice resume open --fresh; sluice land open --yes; sluice doctor; grep 2 value");
    }
}

#[test]
fn a_journal_from_a_newer_version_is_refused_untouched() {
    let world = World::new();
    world.sluice(&["task", "add", "Later"]).exits(0);
    rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db"))
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let bytes =
        || world.sh("cat .git/sluice/journal.db .git/sluice/journal.db-wal 2>/dev/null | cksum");
    let before = bytes();
    for command in [
        &["ls"][..],
        &["new", "--agent", "shell"],
        &["gc", "--yes"],
        &["doctor", "--rebuild", "--yes"],
    ] {
        world
            .sluice(command)
            .refuses("format 999")
            .says("upgrade Sluice");
    }
    assert_eq!(bytes(), before);
}

#[test]
fn a_full_disk_is_named_at_whatever_step_it_fills_and_nothing_is_lost() {
    loopback_only(|mut world| {
        world.sh("mkdir ../disk; mount -t tmpfs -o size=24m none ../disk; cp -a . ../disk/repo");
        world.repo = world.root.join("disk/repo");
        world.configure(
            "low_disk_gb = 0\nchecks = [{ name = 'two', argv = ['grep', '-q', '2', 'value'] }]",
        );
        let mut refusals = 0;
        for (round, room) in [0, 8, 24, 48, 64, 96, 128, 160, 200, 260]
            .into_iter()
            .enumerate()
        {
            let (name, extra) = (format!("l{round}"), format!("extra{round}"));
            let lane = world.shell(&name);
            lane.sh(&format!("echo 2 >value; echo work >{name}; echo KEY >.env"));
            for command in [
                &["check", &name][..],
                &["land", &name],
                &["new", "--agent", "shell", "--name", &extra],
                &["close", &name],
            ] {
                world.sh(&format!(
                    "head -c {room}k /dev/zero >../spare; cat /dev/zero >../filler || rm ../spare"
                ));
                let ran = world.run(world.program(command).arg("--yes"));
                world.sh("rm ../filler");
                let said = format!("{}{}", ran.stdout, ran.stderr);
                assert!(
                    ran.code == Some(0)
                        || (matches!(ran.code, Some(2 | 3)) && said.contains("disk is full")),
                    "{command:?} with {room} kB: {:?} {said}",
                    ran.code
                );
                refusals += usize::from(ran.code != Some(0));
            }
            world.sh(&format!(
                "sluice close {name} --yes || true; sluice restore {name}"
            ));
            assert_eq!(lane.sh(&format!("cat {name} .env")), "work\nKEY");
            if lane.show()["status"] != "landed" {
                lane.sluice("land", &[]).exits(0);
            }
            assert_eq!(
                world.sh(&format!("cat {name}; git status --porcelain")),
                "work"
            );
        }
        assert!(refusals >= 8, "{refusals}");
        world.sh("git fsck --no-dangling; sluice doctor; cd /; umount -l $ROOT/disk");
    });
}

#[test]
fn a_state_that_a_full_disk_kept_from_the_journal_is_caught_up() {
    loopback_only(|mut world| {
        world.sh("mkdir ../disk; mount -t tmpfs -o size=24m none ../disk; cp -a . ../disk/repo");
        world.repo = world.root.join("disk/repo");
        world.configure("low_disk_gb = 0");
        let lane = world.open(&["--agent", "puppet", "--name", "a"]);
        lane.keys(&["working", "Enter"]);
        lane.wait("working");
        // With an empty log, the journal needs new space for any write.
        let journal =
            rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
        journal
            .query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))
            .unwrap();
        world.sh("cat /dev/zero >../filler || true");
        lane.keys(&["blocked", "Enter"]);
        lane.await_screen("blocked");
        lane.keys(&["typed afterwards"]);
        lane.await_screen("typed afterwards");
        assert_eq!(lane.show()["state"], "working");
        world.sh("rm ../filler");
        lane.wait("waiting");
        world.sh("cd /; umount -l $ROOT/disk");
    });
}

fn lose_the_journal(world: &World) {
    world.sh("rm .git/sluice/journal.db*; sluice doctor --rebuild --yes");
}

#[test]
fn a_rebuild_recovers_landings_from_their_backup_or_from_git() {
    // Earlier releases kept no backup.
    for (loss, style) in [
        ("true", "squash"),
        ("rm -r .git/sluice/backup", "squash"),
        ("rm -r .git/sluice/backup", "rebase"),
    ] {
        let world = World::new();
        let (a, b) = (world.shell("a"), world.shell("b"));
        b.sh("echo b >b; sluice land --yes; sluice undo --yes");
        a.sh("echo on >debug; echo 2 >value; sluice land --yes; echo 1 >one; git add .; git commit -qm One");
        // Made in the landing's own second, a commit would be identical to its replayed copy.
        a.sh(
            "export GIT_COMMITTER_DATE='2020-01-01 12:00 +0000'; sluice sync --yes
            echo 2 >two; git add .; git commit -qm Two; echo 3 >three",
        );
        let before_the_last = world.sh("git rev-parse main");
        a.sluice("land", &["--style", style]).exits(0);
        a.sluice("rename", &["renamed"]).exits(0);
        world.sh(loss);
        lose_the_journal(&world);

        let a = world.lane("renamed");
        assert_eq!(
            [&a.show()["status"], &b.show()["status"]],
            ["landed", "open"],
            "{loss} {style}"
        );
        a.sh("rm three; echo 3 >value; sluice land --yes");
        assert_eq!(world.sh("ls | xargs; cat value"), "debug one two value\n3");
        world.sh("sluice undo --yes");
        assert_eq!(
            world.json(&["undo", "--yes"])["commit"],
            before_the_last,
            "{loss} {style}"
        );
    }
}

#[test]
fn a_rebuild_keeps_stacks_the_order_of_landings_and_those_of_deleted_lanes() {
    let world = World::new();
    let (late, gone, follower) = (
        world.shell("late"),
        world.shell("gone"),
        world.shell("follower"),
    );
    gone.sh("echo on >debug; git add .; git commit -qm Debug");
    follower.sh("git merge -q sluice/gone; git rm -q debug; echo fix >fix");
    world.sh("sluice land gone --yes; sluice close gone --yes; sluice gc --yes");
    world.shell("early").sh("touch early; sluice land --yes");
    late.sh("touch late; sluice land --yes; touch more; git add .; git commit -qm More");
    let child = world.open(&["--agent", "shell", "--name", "child", "--on", "late"]);
    child.sh("touch child");
    lose_the_journal(&world);

    child.sluice("land", &[]).refuses("stacked on late");
    assert_eq!(world.json(&["undo", "--yes"])["undone"], json!(["late"]));
    follower.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("ls | xargs"), "early fix value");
}

#[test]
fn after_a_rebuild_a_retargeted_lane_still_lands_only_its_own_work() {
    let world = World::new();
    let lane = world.shell("a");
    world.sh("git branch release; touch unreleased; git add .; git commit -qm Unreleased");
    lane.sh("git merge -q main; touch fix");
    lane.sluice("retarget", &["release"]).exits(0);
    lose_the_journal(&world);
    lane.sluice("land", &[]).exits(0);
    assert_eq!(
        world.sh("git ls-tree --name-only release | xargs"),
        ".gitignore fix value"
    );
}
