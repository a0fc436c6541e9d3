//! What each released version stored opens whole. `formats/N.tar.gz` is a project that it left behind.

use crate::support::World;
use serde_json::json;

fn unpacked(format: u32) -> (World, rusqlite::Connection) {
    let world = World::empty();
    let archive = format!(
        "{}/tests/formats/{format}.tar.gz",
        env!("CARGO_MANIFEST_DIR")
    );
    let dump = world.sh(&format!("cd ..; tar --no-same-owner -xzf '{archive}'; grep -rlI @ROOT@ . | xargs perl -pi -e 's/[@]ROOT[@]/$ENV{{ROOT}}/g'; cat journal.sql"));
    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    journal.execute_batch(&dump).unwrap();
    (world, journal)
}

#[test]
fn the_lanes_of_each_format_open_and_go_on() {
    [1, 3].into_iter().for_each(lanes_open_and_go_on);
}

fn lanes_open_and_go_on(format: u32) {
    let (world, journal) = unpacked(format);
    let standing = || {
        let lanes = world.json(&["ls", "--all"]);
        lanes
            .as_array()
            .unwrap()
            .iter()
            .filter(|lane| {
                ["failing", "landed", "closed"]
                    .iter()
                    .any(|name| lane["name"] == *name)
            })
            .map(|lane| json!([lane["name"], lane["status"], lane["evidence"]]))
            .collect::<Vec<_>>()
    };
    let expected = [
        json!(["failing", "open", "failed"]),
        json!(["landed", "landed", "passed"]),
        json!(["closed", "closed", "not_run"]),
    ];
    assert_eq!(standing(), expected);
    assert_eq!(world.json(&["task", "ls"])[3]["title"], "Later");
    // The rows are only a cache, so the events have to read the same.
    journal.execute_batch("UPDATE lanes SET body = ''").unwrap();
    assert_eq!(standing(), expected);

    world.sluice(&["undo", "landed", "--yes"]).exits(0);
    world.sluice(&["restore", "closed"]).exits(0);
    world
        .sluice(&["land", "landed", "closed", "--yes"])
        .exits(0);
    assert_eq!(world.sh("cat value note"), "2\nnote");
}

#[test]
fn a_project_of_format_3_keeps_its_runs_and_experiments() {
    let (world, _journal) = unpacked(3);
    assert_eq!(world.json(&["flow", "ls"])["runs"][0]["state"], "succeeded");
    let run = world.json(&["flow", "status", "1"]);
    assert_eq!(run["nodes"][1]["state"], "succeeded");
    assert_eq!(
        world.json(&["timeline", "two.set"])["steps"][0]["step"],
        "began"
    );
    assert_eq!(
        world.json(&["experiment", "report"])["trials"][0]["grade"],
        "passed"
    );
}

#[test]
fn a_field_that_an_older_supervisor_dropped_from_a_row_comes_back() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("ln -s /usr/share link");
    lane.sluice("accept", &[]).exits(0);
    lane.sluice("land", &[]).exits(0);
    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    let accepted = || -> Option<String> {
        let query = "SELECT body ->> '$.landings[0].accepted[0]' FROM lanes WHERE name = 'a'";
        journal.query_row(query, [], |row| row.get(0)).unwrap()
    };
    let before = accepted().unwrap();

    // The last release knows neither field, and saves the row without them.
    let older_save =
        "UPDATE lanes SET body = json_remove(body, '$.fold_version', '$.landings[0].accepted')";
    journal.execute(older_save, []).unwrap();
    assert_eq!(accepted(), None);
    lane.sluice("close", &[]).exits(0);
    assert_eq!(accepted(), Some(before));
}
