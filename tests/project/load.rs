//! The work that busy lanes cause. It is counted in git processes, and never timed.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::service::Events;
use crate::support::real::skip;
use crate::support::{World, until};

/// From here on, each git that Sluice runs is listed in `$ROOT/git-calls`.
fn record_git(world: &mut World) {
    let git = which::which("git").unwrap();
    let script = format!(
        "#!/bin/sh\necho \"$*\" >>$ROOT/git-calls\nexec {} \"$@\"",
        git.display()
    );
    world.put("bin/git", &script);
    world.put("git-calls", "");
    world.sh("chmod +x ../bin/git");
    let path = format!("{}/bin:{}", world.root.display(), world.env["PATH"]);
    world.env.insert("PATH".into(), path);
}

/// The calls since this was last asked.
fn take_calls(world: &World) -> String {
    let calls = std::fs::read_to_string(world.root.join("git-calls")).unwrap();
    world.put("git-calls", "");
    calls
}

#[test]
fn a_merge_is_tried_again_only_when_a_file_that_decides_it_has_changed() {
    let mut world = World::new();
    world.sh("seq 100 >changelog; git add .; git commit -qm Changelog");
    record_git(&mut world);
    let lanes = ["a", "b", "c"].map(|name| world.shell(name));
    for (lane, line) in lanes.iter().zip([10, 30, 50]) {
        lane.sh(&format!("sed -i {line}s/$/-{}/ changelog", lane.name));
    }
    let merges = |conflicts: Value| {
        take_calls(&world);
        assert_eq!(world.json(&["conflicts"]), conflicts);
        take_calls(&world).matches(" merge-tree ").count()
    };
    assert_eq!(merges(json!([])), 3);
    assert_eq!(merges(json!([])), 0);
    lanes[0].sh("echo 2 >value");
    assert_eq!(merges(json!([])), 0);

    lanes[2].sh("sed -i 10s/$/-c/ changelog");
    assert_eq!(
        merges(json!([{"lanes": ["a", "c"], "paths": ["changelog"]}])),
        2
    );
    world.sh("echo 'changelog merge=union' >.git/info/attributes");
    assert_eq!(merges(json!([])), 3);
    world.put("repo/.git/sluice/merge-results.json", "damaged");
    assert_eq!(merges(json!([])), 3);
}

#[test]
fn an_edit_reads_only_its_own_file_and_a_write_to_an_ignored_file_reads_none() {
    let mut world = World::new();
    record_git(&mut world);
    let lane = world.shell("a");
    let mut events = Events::follow(&world);
    while events.next()["event"] != "ready" {}
    lane.sh("echo started >server.log; echo 1 >untracked");
    events.await_lane("files", json!(1));

    take_calls(&world);
    lane.sh("for request in $(seq 30); do echo GET >>server.log; sleep 0.02; done; echo 2 >value");
    events.await_lane("files", json!(2));
    let calls = take_calls(&world);
    let calls: Vec<_> = calls
        .lines()
        .filter(|call| !call.contains(" status "))
        .collect();
    assert!(
        calls.iter().all(|call| !call.contains(" add ")),
        "{calls:#?}"
    );
    assert!(calls.len() <= 10, "{calls:#?}");

    lane.sh("git add -f server.log");
    events.await_lane("files", json!(3));
    lane.sh("mkdir -p deep/er; mv untracked deep/er; echo value >.gitignore; rm server.log");
    events.await_lane("lines", json!({"added": 3, "removed": 4}));
}

#[test]
fn a_check_sees_a_quick_edit_of_the_same_size_through_the_refreshed_index() {
    let world = World::checking("grep 1 value");
    let lane = world.shell("a");
    let refreshed = "ls $(git rev-parse --git-dir)/sluice-refreshed | grep -vc seen || true";
    until("the index to be refreshed", || {
        lane.sluice("check", &[]).exits(0);
        lane.sh(refreshed) == "1"
    });
    lane.sh("cp -p value ../before; echo 2 >value; touch -r ../before value");
    lane.sluice("check", &[]).exits(1);
    lane.sh("echo 1 >value; touch new.log; git add -f new.log");
    lane.sluice("check", &[]).exits(0);
    assert_eq!(lane.show()["files"], 1);
}

#[test]
fn at_the_limit_on_watches_they_are_given_back_and_the_lane_is_polled() {
    // A user namespace has a limit of its own, so the machine's is left alone.
    const LOWER_THE_LIMIT: &str = "echo 60 >/proc/sys/user/max_inotify_watches";
    let world = World::new();
    let in_namespace = |script: &str| {
        let mut command = world.command("unshare");
        command.args(["-Ur", "sh", "-ec", &format!("{LOWER_THE_LIMIT}; {script}")]);
        command
    };
    if !in_namespace("true")
        .output()
        .is_ok_and(|ran| ran.status.success())
    {
        return skip("no user namespace with its own limit on watches can be made here");
    }
    let lane = world.shell("a");
    lane.sh("for folder in $(seq 100); do mkdir $folder; done");
    let mut follow = in_namespace("exec sluice events --follow");
    let mut events = follow.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(events.stdout.take().unwrap()).lines();
    let mut await_line = |words: &str| lines.any(|line| line.unwrap().contains(words));
    assert!(await_line("limit on file watches"));
    assert!(await_line(r#""event":"ready""#));

    let service = &world.json(&["service", "status"])["pid"];
    let watches = world.sh(&format!(
        "cat /proc/{service}/fdinfo/* 2>&1 | grep -c ^inotify"
    ));
    assert!(watches.parse::<u32>().unwrap() < 30, "{watches}");
    lane.sh("echo 2 >100/new");
    assert!(await_line(r#""files":1"#));
    events.kill().unwrap();
    events.wait().unwrap();
}
