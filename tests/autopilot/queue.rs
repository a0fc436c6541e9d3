//! The backlog as a queue.

use serde_json::json;

use super::project;
use crate::support::{World, until};

fn names(world: &World) -> Vec<String> {
    let lanes = world.json(&["ls", "--all"]);
    let tasks = lanes
        .as_array()
        .unwrap()
        .iter()
        .map(|lane| lane["task"].to_string());
    let mut tasks: Vec<_> = tasks.collect();
    tasks.sort();
    tasks
}

#[test]
fn tasks_start_within_the_cap_and_after_what_they_depend_on_has_landed() {
    let world = project("autopilot.max_lanes = 2");
    for number in 1..=3 {
        let wait = format!("until test -e $ROOT/go{number}; do sleep 0.05; done");
        world.json(&["task", "add", &format!("touch file{number}; {wait}")]);
    }
    let last = world.json(&["task", "add", "--after", "1,3", "ls file* >seen"]);
    assert_eq!(
        (&last["queued"], &last["after"]),
        (&json!(true), &json!([1, 3]))
    );
    world
        .sluice(&["task", "add", "--after", "9", "true"])
        .refuses("no task 9");
    world
        .sluice(&["task", "start", "1", "9"])
        .refuses("no task 9");
    assert!(names(&world).is_empty());

    assert_eq!(
        world
            .json(&["task", "start", "--all", "--auto-land"])
            .as_array()
            .unwrap()
            .len(),
        3
    );
    let is_working = |lane: &serde_json::Value| lane["state"] == "working";
    until("two agents", || {
        world
            .json(&["ls"])
            .as_array()
            .unwrap()
            .iter()
            .filter(|lane| is_working(lane))
            .count()
            == 2
    });
    let queue = world.json(&["autopilot", "status"])["queue"].clone();
    assert_eq!(
        (&queue[0]["task"], &queue[1]["waits_for"]),
        (&json!(3), &json!([1, 3]))
    );
    world.put("go1", "");
    until("the third task", || names(&world) == ["1", "2", "3"]);
    world.put("go3", "");
    until("the last task", || names(&world).len() == 4);
    let lanes = world.json(&["task", "ls"]);
    let lane = world.lane(lanes[3]["attempts"][0].as_str().unwrap());
    lane.wait("checked");
    assert_eq!(lane.sh("xargs <seen"), "file1 file3");
    assert_eq!(lane.show()["approved"], false);
}

#[test]
fn a_task_that_cannot_start_says_why_and_is_not_tried_again() {
    let world = project("");
    world.sluice(&["autopilot", "pause"]).exits(0);
    for _ in 0..2 {
        world.json(&["task", "add", "true"]);
    }
    world
        .sluice(&["task", "start", "1", "--agent", "shell"])
        .refuses("a shell is none");
    world.sh("git branch gone; sluice task start 1 --base gone; git branch -D gone");
    world.sh("sluice task start 2; sluice task status 2 todo");
    world.sh("sluice task add --after 2 true; sluice task status 2 dropped");
    world
        .sluice(&["task", "ls"])
        .says("could not start: task 2 was dropped");
    world
        .sluice(&["task", "start", "3"])
        .refuses("task 2 was dropped");
    world.sluice(&["autopilot", "resume"]).exits(0);
    until("the failure", || {
        world.json(&["task", "ls"])[0]["start_error"].is_string()
    });
    world
        .sluice(&["task", "ls"])
        .says("could not start: `gone` names no branch");
    until("the service to end", || {
        world.json(&["service", "status"])["running"] == false
    });
    assert!(names(&world).is_empty());
}
