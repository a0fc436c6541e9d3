//! The project's service, the live view that it works out, and the screens that share it.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::landing::pulls::with_github;
use crate::support::{Terminal, World, eventually, is_running, kill, until};

fn service(world: &World) -> Option<String> {
    let pid = world.json(&["service", "status"])["pid"].as_u64()?;
    Some(pid.to_string())
}

fn await_service(world: &World) -> String {
    eventually(|| service(world).ok_or("no service".into()))
}

/// `sluice events --follow`.
pub struct Events {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Events {
    pub fn follow(world: &World) -> Self {
        let mut command = world.program(&["events", "--follow"]);
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    pub fn next(&mut self) -> Value {
        serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap()
    }

    pub fn await_lane(&mut self, field: &str, value: Value) {
        while self.next()["lane"][field] != value {}
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[test]
fn a_pull_request_is_followed_with_no_screen_open_and_through_a_kill() {
    with_github("", |world, github| {
        let lane = world.shell("a");
        assert_eq!(service(world), None);
        lane.sh("echo 2 >value");
        lane.sluice("pr", &[]).exits(0);
        let first = await_service(world);
        world
            .sluice(&["service", "status"])
            .exits(0)
            .says("the pull request of a");
        github.with(|hub| hub.pulls[0]["reviewDecision"] = json!("APPROVED"));
        until("the review", || {
            lane.show()["pull_request"]["review"] == "approved"
        });

        kill(&first);
        until("the service to end", || !is_running(&first));
        let merged = world.sh("cd ../remote; git branch -f main sluice/a; git rev-parse main");
        github.with(|hub| {
            hub.pulls[0]["state"] = json!("MERGED");
            hub.pulls[0]["headRefOid"] = json!(merged);
            hub.pulls[0]["mergeCommit"] = json!({"oid": merged});
        });
        until("the landing", || lane.show()["landed"] == merged);
        until("the service to end by itself", || service(world).is_none());
    });
}

#[test]
fn the_service_can_be_stopped_and_ends_with_its_project() {
    with_github("", |world, _| {
        let lane = world.shell("a");
        lane.sh("echo 2 >value");
        lane.sluice("pr", &[]).exits(0);
        let first = await_service(world);
        assert_eq!(world.json(&["service", "stop"])["pid"].to_string(), first);
        assert_eq!(service(world), None);

        world.sluice(&["ls"]).exits(0);
        let second = await_service(world);
        std::fs::rename(&world.repo, world.root.join("moved")).unwrap();
        until("the service to end", || !is_running(&second));
        assert!(!world.repo.exists());
    });
}

#[test]
fn events_give_every_lane_and_then_each_change_even_across_a_kill() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let once = world.sluice(&["events"]).exits(0).stdout;
    let once: Vec<Value> = once
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(once[0]["lane"]["files"], 1);
    assert_eq!(once[1], json!({"event": "ready"}));
    assert_eq!(service(&world), None);

    let mut events = Events::follow(&world);
    assert_eq!(events.next()["lane"]["files"], 1);
    while events.next()["event"] != "ready" {}
    lane.sluice("check", &[]).exits(0);
    events.await_lane("evidence", json!("passed"));

    kill(&await_service(&world));
    lane.sh("touch more");
    events.await_lane("evidence", json!("stale"));
    lane.sluice("close", &[]).exits(0);
    events.await_lane("status", json!("closed"));

    drop(events);
    until("the service to end", || service(&world).is_none());
    assert_eq!(world.sh("ls .git/sluice/scratch"), "");
}

#[test]
fn two_screens_share_one_service_and_each_shows_the_uncommitted_diff() {
    let world = World::new();
    let lane = world.shell("a");
    let cockpits = [Terminal::cockpit(&world), Terminal::cockpit(&world)];
    lane.sh("echo only-in-the-worktree >value");
    for cockpit in &cockpits {
        cockpit.see("+1").keys(&["d"]).see("only-in-the-worktree");
    }
    let is_a_service = |pid: &String| {
        let words = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        words.ends_with(b"__service\0")
    };
    until("one service", || {
        world.processes().into_iter().filter(is_a_service).count() == 1
    });
    let snapshots = "find .git/sluice/scratch -mindepth 1 -maxdepth 1 -type d | wc -l";
    until("one snapshot of the lane", || {
        world.sh(snapshots).trim() == "1"
    });

    cockpits[0].quit();
    lane.sh("echo seen-by-the-second >value");
    cockpits[1].see("seen-by-the-second").quit();
    until("the service to end", || service(&world).is_none());
}

#[test]
fn a_request_is_on_every_screen_until_one_of_them_answers() {
    let world = World::new();
    world.shell("other");
    let cockpits = [Terminal::cockpit(&world), Terminal::cockpit(&world)];
    world.open(&[
        "--agent",
        "script",
        "sluice close other; echo $? >$ROOT/closed; cat",
    ]);
    cockpits[0]
        .see("a inbox (")
        .keys(&["a"])
        .see("Close other?");
    cockpits[1].allow_by_phrase("Close other?");
    cockpits[0].gone("Close other?");
    assert_eq!(world.await_file("closed"), "0\n");
}
