//! SIGKILL at every step of a landing, a close and a sync.

use crate::support::World;
use crate::support::killer::Killer;

const WORK: &str = "git rev-parse HEAD; git status --porcelain --ignored; git diff; git diff --cached; cat .env untracked";
const DIRTY: &str =
    "echo staged >mine; git add mine; echo unstaged >mine; echo new >untracked; echo secret >.env";

#[test]
fn a_landing_killed_at_any_step_leaves_the_old_base_or_the_new_and_can_be_resumed() {
    let world = World::checking("true");
    let Some(killer) = Killer::new(&world) else {
        return;
    };
    let (a, b) = (world.shell("a"), world.shell("b"));
    a.sh("echo 2 >value; echo secret >.env");
    b.sh("echo b >b");
    let start = world.sh(&format!("{DIRTY}; git rev-parse main"));
    let own = "git status --porcelain --ignored; git show :mine; cat mine untracked";
    let (mine, work) = (
        world.sh(own),
        a.sh("git status --porcelain --ignored; cat value"),
    );
    let (mut moved, mut resumed, mut step, mut passes) = (0, 0, 0, 0);
    let orders = || -> u32 {
        let journal =
            rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
        let query = "SELECT count(*) FROM events WHERE body ->> 'event' = 'landing_started'";
        journal.query_row(query, [], |row| row.get(0)).unwrap()
    };
    loop {
        step += 1;
        let given = orders();
        let killed = killer.kill_at(step, &["land", "a", "b", "--yes"]);
        assert_eq!(
            (
                world.sh(own),
                a.sh("git status --porcelain --ignored; cat value")
            ),
            (mine.clone(), work.clone()),
            "step {step}"
        );
        let statuses = || {
            world
                .json(&["ls"])
                .as_array()
                .unwrap()
                .iter()
                .map(|lane| lane["status"].as_str().unwrap().to_owned())
                .collect::<Vec<_>>()
        };
        if world.sh("git rev-parse main") == start {
            assert_eq!(
                (statuses(), world.sh("cat value").as_str()),
                (vec!["open".into(); 2], "1"),
                "step {step}"
            );
            let was_recorded = orders() > given;
            let landed = &world.json(&["land", "--resume", "--yes"])["landed"];
            assert_eq!(landed[0].is_string(), was_recorded, "step {step}");
            if !was_recorded {
                continue;
            }
            resumed += 1;
        } else {
            moved += usize::from(killed);
        }
        assert_eq!(
            (
                statuses(),
                world.sh("git log --format=%s; cat value b").as_str()
            ),
            (vec!["landed".into(); 2], "b\na\nFirst\n2\nb"),
            "step {step}"
        );
        // The number of steps varies a little, so one pass can miss some of the last.
        if !killed {
            (step, passes) = (step - 8, passes + 1);
        }
        if passes == 3 {
            break;
        }
        assert_eq!(
            world.json(&["undo", "--yes"])["commit"],
            start,
            "step {step}"
        );
    }
    assert!(moved > 3 && resumed > 30, "{moved} {resumed}");
}

#[test]
fn a_close_killed_at_any_step_loses_nothing() {
    let world = World::new();
    let Some(killer) = Killer::new(&world) else {
        return;
    };
    let lane = world.shell("a");
    let work = lane.sh(&format!(
        "echo 2 >value; git commit -qam Two; {DIRTY}; {WORK}"
    ));
    let mut steps = 0;
    while killer.kill_at(steps + 1, &["close", "a", "--yes"]) {
        steps += 1;
        world.sh("git worktree prune; git gc -q --prune=now");
        // A close that was cut short can be finished, or gone back on.
        let cut_short = lane.show()["state_detail"] == "closing was cut short";
        if lane.show()["status"] != "closed" && (!cut_short || steps % 2 == 0) {
            lane.sluice("close", &[]).exits(0);
        }
        lane.sluice("restore", &[]).exits(0);
        assert_eq!(lane.sh(WORK), work, "step {steps}");
    }
    assert!(steps > 15, "{steps}");
}

#[test]
fn a_sync_killed_at_any_step_is_whole_or_can_be_backed_out_of() {
    let world = World::new();
    let Some(killer) = Killer::new(&world) else {
        return;
    };
    let lane = world.shell("a");
    lane.sh(&format!(
        "touch own; git add .; git commit -qm Own; {DIRTY}"
    ));
    let (mut aborted, mut step) = (0, 0);
    loop {
        step += 1;
        let work = lane.sh(WORK);
        world.sh(&format!(
            "echo {step} >value; git commit -qam Next --allow-empty"
        ));
        if !killer.kill_at(step, &["sync", "a"]) {
            break;
        }
        aborted += usize::from(lane.sluice("sync", &["--abort"]).code == Some(0));
        let (now, whole) = (
            lane.sh(WORK),
            lane.sh("git rev-parse HEAD~") == world.sh("git rev-parse main"),
        );
        assert!(
            now == work || (whole && now[40..] == work[40..]),
            "step {step}: {now}"
        );
    }
    assert!(aborted > 3, "{aborted}");
}

#[test]
fn backing_out_of_a_killed_sync_keeps_what_was_done_since() {
    let world = World::new();
    let Some(killer) = Killer::new(&world) else {
        return;
    };
    let lane = world.shell("a");
    let mut aborted = 0;
    for step in 1.. {
        lane.sh("git reset -q --hard $(git merge-base HEAD main); git clean -fq");
        let before = lane.sh("cat value; ls theirs* || true");
        world.sh(&format!(
            "echo x{step} >value; touch theirs{step}; git add .; git commit -qm Next"
        ));
        if !killer.kill_at(step, &["sync", "a"]) {
            break;
        }
        lane.sh(&format!(
            "touch kept{step}; git add kept{step}; git commit -qm Kept kept{step}; touch loose{step}"
        ));
        let is_half_synced = world
            .sluice(&["land", "a"])
            .stderr
            .contains("in the middle of a sync");
        assert_eq!(
            lane.sluice("sync", &["--abort"]).code == Some(0),
            is_half_synced,
            "step {step}"
        );
        lane.sh(&format!("ls kept{step} loose{step}"));
        if is_half_synced {
            aborted += 1;
            assert_eq!(
                lane.sh("cat value; ls theirs* || true"),
                before,
                "step {step}"
            );
        }
    }
    assert!(aborted > 3, "{aborted}");
}
