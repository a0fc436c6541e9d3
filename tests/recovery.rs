//! A full disk, and a journal that is damaged, lost or from a newer version.

use serde_json::{Value, json};

use crate::support::real::loopback_only;
use crate::support::{World, is_running};

fn standing(world: &World) -> Value {
    let mut lanes = world.json(&["ls", "--all"]).as_array().unwrap().clone();
    lanes.sort_by_key(|lane| lane["name"].to_string());
    lanes.iter().map(|lane| json!([lane["name"], lane["status"], lane["branch"], lane["agent"]])).collect()
}

#[test]
fn a_damaged_journal_is_named_and_kept_and_its_lanes_come_back_from_git() {
    let in_the_middle = "perl -e 'open F, q(+<journal.db); seek F, 4096, 0; print F q(x) x 30000'";
    for (damage, is_kept) in
        [("yes | head -c 9000 >journal.db", true), (in_the_middle, true), ("rm journal.db", false)]
    {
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
        let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
        journal.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).unwrap();
        drop(journal);
        let bytes =
            world.sh(&format!("cd .git/sluice; rm -f journal.db-*; {damage}; cat journal.db 2>&1 | cksum"));

        world.sluice(&["ls"]).exits(if is_kept { 2 } else { 0 }).says("doctor --rebuild");
        if !is_kept {
            world.sh("sluice new --agent shell --name meanwhile; sluice close meanwhile --yes; sluice gc meanwhile --yes");
        }
        world.sluice(&["doctor"]).exits(is_kept.into()).says("doctor --rebuild");
        world.sluice(&["doctor", "--rebuild"]).refuses("--yes");
        let rebuilt = world.json(&["doctor", "--rebuild", "--yes"]);
        assert_eq!((standing(&world), rebuilt["set_aside"].is_string()), (before, is_kept));
        assert!(!is_kept || world.sh(&format!("cksum <{}/journal.db", rebuilt["set_aside"])) == bytes);
        crate::support::until("the old supervisor to end", || !is_running(&supervisor));
        assert_eq!(world.json(&["doctor", "--rebuild", "--yes"]), json!({"set_aside": null, "lanes": []}));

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
    let bytes = || world.sh("cat .git/sluice/journal.db .git/sluice/journal.db-wal 2>/dev/null | cksum");
    let before = bytes();
    for command in
        [&["ls"][..], &["new", "--agent", "shell"], &["gc", "--yes"], &["doctor", "--rebuild", "--yes"]]
    {
        world.sluice(command).refuses("format 999").says("upgrade Sluice");
    }
    assert_eq!(bytes(), before);
}

#[test]
fn a_full_disk_is_named_at_whatever_step_it_fills_and_nothing_is_lost() {
    loopback_only(|mut world| {
        world.sh("mkdir ../disk; mount -t tmpfs -o size=24m none ../disk; cp -a . ../disk/repo");
        world.repo = world.root.join("disk/repo");
        world.configure("low_disk_gb = 0\nchecks = [{ name = 'two', argv = ['grep', '-q', '2', 'value'] }]");
        let mut refusals = 0;
        for (round, room) in [0, 8, 24, 48, 64, 96, 128, 160, 200, 260].into_iter().enumerate() {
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
                    ran.code == Some(0) || (matches!(ran.code, Some(2 | 3)) && said.contains("disk is full")),
                    "{command:?} with {room} kB: {:?} {said}",
                    ran.code
                );
                refusals += usize::from(ran.code != Some(0));
            }
            world.sh(&format!("sluice close {name} --yes || true; sluice restore {name}"));
            assert_eq!(lane.sh(&format!("cat {name} .env")), "work\nKEY");
            if lane.show()["status"] != "landed" {
                lane.sluice("land", &[]).exits(0);
            }
            assert_eq!(world.sh(&format!("cat {name}; git status --porcelain")), "work");
        }
        assert!(refusals >= 8, "{refusals}");
        world.sh("git fsck --no-dangling; sluice doctor; cd /; umount -l $ROOT/disk");
    });
}
