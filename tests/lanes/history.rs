//! A long history: what it costs everyday commands, and giving its room back.

use serde_json::{Value, json};

use crate::support::{Lane, World, until};

const DAY_MS: i64 = 24 * 3600 * 1000;

fn journal(world: &World) -> rusqlite::Connection {
    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    journal
        .busy_timeout(std::time::Duration::from_secs(30))
        .unwrap();
    journal
}

fn count(world: &World, rows: &str) -> i64 {
    let query = format!("SELECT count(*) FROM {rows}");
    journal(world)
        .query_row(&query, [], |row| row.get(0))
        .unwrap()
}

fn let_days_pass(world: &World, days: i64) {
    let age_files = "touch -c -t 200001010000 .git/sluice/released/* .git/objects/??/*";
    world.sh(age_files);
    journal(world)
        .execute("UPDATE events SET at = at - ?", [days * DAY_MS])
        .unwrap();
}

/// Marks a checkpoint with a new 600 kB file, and returns the file's blob.
fn checkpoint(lane: &Lane) -> String {
    let blob = lane.sh("head -c 600000 /dev/urandom >data; git hash-object data");
    lane.sluice("provenance", &["--mark"]).exits(0);
    blob
}

/// As if each checkpoint so far had been taken at the end of an agent's turn.
fn make_checkpoints_automatic(world: &World) {
    let change = r#"UPDATE events SET body = replace(body, '"asked"', '"settled"')"#;
    journal(world).execute(change, []).unwrap();
}

fn has(world: &World, object: &str) -> bool {
    world.sh(&format!("git cat-file -e {object} && echo yes || true")) == "yes"
}

fn bytes(report: &Value, field: &str) -> u64 {
    report[field].as_u64().unwrap()
}

fn land_others(world: &World, prefix: &str, lanes: usize) {
    for number in 0..lanes {
        let lane = world.shell(&format!("{prefix}{number}"));
        lane.sh(&format!("touch {}", lane.name));
        lane.sluice("land", &[]).exits(0);
        lane.sluice("close", &[]).exits(0);
    }
}

#[test]
fn past_landings_add_no_git_process() {
    // git2 cannot read this repository, so that every question about history is a process.
    let world = World::empty();
    world.sh("git init -q --object-format=sha256; git commit -qm First --allow-empty");
    let processes = |name: &str| {
        let lane = world.shell(name);
        lane.sh("touch own; git add own; git commit -qm Own");
        let trace = format!("GIT_TRACE=$ROOT/{name} sluice ls >&2; grep -c built-in: $ROOT/{name}");
        let processes = world.sh(&trace);
        lane.sluice("close", &[]).exits(0);
        processes
    };
    land_others(&world, "a", 1);
    let early = processes("early");
    land_others(&world, "b", 5);
    assert_eq!(processes("late"), early);
}

#[test]
fn merged_commits_of_a_lane_that_landed_long_ago_are_not_the_lanes_own() {
    let world = World::new();
    land_others(&world, "before", 2);
    let first = world.shell("first");
    let second = world.shell("second");
    first.sh("touch shared; git add .; git commit -qm Shared");
    second.sh("git merge -q sluice/first; touch own; git add .; git commit -qm Own");
    first.sh("git rm -q shared; touch kept; git add .; git commit -qm Kept");
    first.sluice("land", &[]).exits(0);
    first.sluice("close", &[]).exits(0);
    land_others(&world, "after", 9);
    world.json(&["gc", "--yes"]);

    second.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("git show --format= --name-only"), "own");
}

#[test]
fn a_new_branch_avoids_the_branches_in_its_way_however_they_are_stored() {
    let world = World::new();
    world.sh("git branch sluice/a/inner; git branch sluice/b");
    let pack_many = "for n in $(seq 2000); do echo create refs/tags/t$n HEAD; done |
        git update-ref --stdin; git pack-refs --all";
    for store in ["true", "git pack-refs --all", pack_many] {
        world.sh(store);
        for (name, obstacle) in [
            ("a", "sluice/a/inner"),
            ("b", "sluice/b"),
            ("b/c", "sluice/b"),
        ] {
            world
                .sluice(&["new", "--agent", "shell", "--name", name])
                .refuses(&format!("the branch {obstacle} is in the way"));
        }
    }
}

#[test]
fn gc_frees_checkpoints_and_nothing_that_is_used_or_the_users_own() {
    for pack in ["true", "git gc -q"] {
        let world = World::new();
        let spent = world.shell("spent");
        let open = world.shell("open");
        let own = [checkpoint(&spent), checkpoint(&spent), checkpoint(&spent)];
        let shared = checkpoint(&spent);
        open.sh("cp ../spent/data .");
        open.sluice("provenance", &["--mark"]).exits(0);
        let staged = checkpoint(&spent);
        open.sh("cp ../spent/data .; git add data; rm data");
        let stashed = checkpoint(&spent);
        let dropped = world.sh("cp ../repo.lanes/spent/data .; git add data; git stash -q
            git rev-parse stash; git stash drop -q");
        let stray = world.sh("echo stray | git hash-object -w --stdin");
        spent.sh("rm data");
        spent.sluice("close", &[]).exits(0);
        world.sh(pack);

        let survey = world.json(&["gc", "--dry-run"]);
        assert!(bytes(&survey, "checkpoint_bytes") > 3_600_000, "{survey}");
        assert!(own.iter().all(|blob| has(&world, blob)));

        let report = world.json(&["gc", "--yes"]);
        assert_eq!(report["deleted"], json!(["spent"]));
        assert!(bytes(&report, "reclaimed_bytes") > 1_700_000, "{report}");
        assert!(!own.iter().any(|blob| has(&world, blob)), "{pack}");
        for object in [shared, staged, stashed, dropped, stray] {
            assert!(has(&world, &object), "{pack}");
        }
        world.sh("git fsck --full 2>&1");
        open.sluice("diff", &["--from", "0", "--to", "1"])
            .exits(0)
            .says("data");
    }
}

#[test]
fn gc_frees_the_events_locks_and_scratch_folders_that_nothing_reads() {
    let world = World::checking("true");
    let open = world.shell("open");
    open.sluice("check", &[]).exits(0);
    let spent = world.shell("spent");
    spent.sh("echo 2 >value");
    spent.sluice("check", &[]).exits(0);
    spent.sluice("land", &[]).exits(0);
    spent.sluice("close", &[]).exits(0);
    let dead = world.sh("echo $$");
    world.put(
        &format!("repo/.git/sluice/scratch/{dead}-left/index"),
        &"x".repeat(100_000),
    );
    let survey = world.json(&["gc", "--dry-run"]);
    assert!(bytes(&survey, "scratch_bytes") >= 100_000, "{survey}");
    assert!(bytes(&survey, "event_bytes") > bytes(&survey["lanes"][0], "event_bytes"));

    world.json(&["gc", "--yes"]);
    let events = |lane: i64, kind: &str| {
        count(
            &world,
            &format!("events WHERE stream = 'lane/{lane}' AND body ->> 'event' = '{kind}'"),
        )
    };
    assert_eq!((events(2, "check_started"), events(2, "landed")), (0, 1));
    assert_eq!(
        count(&world, "receipts WHERE lane = 2 AND site = 'lane'"),
        0
    );
    assert!(events(1, "check_started") > 0);
    assert_eq!(open.evidence(), "passed");
    assert_eq!(world.sh("cd .git/sluice/locks; ls *-2"), "lane-2");
    assert_eq!(world.sh("ls .git/sluice/scratch"), "");
}

#[test]
fn the_checkpoints_of_a_closed_lane_expire_by_themselves() {
    let world = World::new();
    let closed = world.shell("closed");
    let open = world.shell("open");
    let of_open_lane = checkpoint(&open);
    checkpoint(&open);
    let automatic = checkpoint(&closed);
    make_checkpoints_automatic(&world);
    let marked = checkpoint(&closed);
    let saved = closed.sh("echo last >data; git hash-object data");
    closed.sluice("close", &[]).exits(0);
    let has_work = || world.json(&["service", "status"])["pending"] != json!([]);

    let_days_pass(&world, 13);
    assert!(!has_work());
    // The first pass takes the ref, and a later one the objects.
    for _ in 0..2 {
        assert!(has(&world, &automatic));
        let_days_pass(&world, 2);
        world.sluice(&["task", "add", "Any command"]).exits(0);
        until("the service has finished", || {
            !has_work() && world.json(&["service", "status"])["running"] == false
        });
    }
    assert!(!has(&world, &automatic));
    assert!(
        [of_open_lane, marked.clone(), saved]
            .iter()
            .all(|blob| has(&world, blob))
    );

    closed.sluice("restore", &[]).exits(0);
    assert_eq!(closed.sh("cat data"), "last");
    closed
        .sluice("rewind", &["--to", "1"])
        .refuses("checkpoint 1 of closed expired");
    closed.sluice("rewind", &["--to", "2"]).exits(0);
    assert_eq!(closed.sh("git hash-object data"), marked);
}

#[test]
fn only_the_hundred_newest_closed_lanes_keep_every_checkpoint() {
    let world = World::new();
    let lane = world.shell("oldest");
    let automatic = checkpoint(&lane);
    make_checkpoints_automatic(&world);
    let last = checkpoint(&lane);
    lane.sh("echo unlanded >data");
    lane.sluice("close", &[]).exits(0);
    let close_another = "INSERT INTO lanes
        SELECT ?1, 'newer' || ?1, path, 1, revision, json_set(body, '$.id', ?1), NULL
        FROM lanes WHERE id = 1";
    let add_event = "INSERT INTO events (stream, at, body)
        SELECT 'lane/' || ?, at, body FROM events WHERE stream = 'lane/1' LIMIT 1";
    let records = journal(&world);
    for id in 2..=101 {
        if id == 101 {
            assert_eq!(world.json(&["service", "status"])["pending"], json!([]));
        }
        records.execute(close_another, [id]).unwrap();
        records.execute(add_event, [id]).unwrap();
    }
    world.sluice(&["task", "add", "Any command"]).exits(0);
    let kept = || world.sh("git rev-list --objects --all");
    until("the oldest checkpoint has expired", || {
        !kept().contains(&automatic)
    });
    assert!(kept().contains(&last));
}
