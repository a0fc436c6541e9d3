//! What each released version stored opens whole. `formats/N.tar.gz` is a project that it left behind.

use crate::support::World;
use serde_json::json;

#[test]
fn a_project_of_format_1_opens_and_goes_on() {
    let world = World::empty();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.tar.gz");
    let dump = world.sh(&format!("cd ..; tar --no-same-owner -xzf '{archive}'; grep -rlI @ROOT@ . | xargs perl -pi -e 's/[@]ROOT[@]/$ENV{{ROOT}}/g'; cat journal.sql"));
    let journal = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
    journal.execute_batch(&dump).unwrap();
    let standing = || {
        let lanes = world.json(&["ls", "--all"]);
        lanes
            .as_array()
            .unwrap()
            .iter()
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
    world.sluice(&["land", "landed", "closed", "--yes"]).exits(0);
    assert_eq!(world.sh("cat value note"), "2\nnote");
}
