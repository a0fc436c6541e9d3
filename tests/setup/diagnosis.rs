//! What a failure is blamed on, and the logs that help to explain it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::World;

const LOG: &str = "home/.local/state/sluice/log/sluice.log";

#[test]
fn a_hook_that_prints_quota_is_not_taken_for_a_full_disk() {
    let world = World::checking("true");
    let script = "echo 'error: API quota exceeded'; echo 'No space left on device'; exit 1";
    world.put("hook", &format!("#!/bin/sh\n{script}\n"));
    let lane = world.shell("a");
    lane.sh("echo 2 >value");

    world.sh("chmod +x ../hook; cp ../hook .git/hooks/pre-commit");
    let by_git_hook = lane.sluice("land", &[]).exits(1);
    world.configure("[hooks]\nbefore_land = ['sh', '-c', '$ROOT/hook']");
    let by_own_hook = lane.sluice("land", &[]).says("its output is in");
    for ran in [by_git_hook, by_own_hook] {
        let ran = ran.says("quota exceeded");
        let said = format!("{}{}", ran.stdout, ran.stderr);
        assert!(!said.contains("disk is full"), "{said}");
    }
}

#[test]
fn each_lane_keeps_the_output_of_its_own_hooks() {
    let world = World::new();
    let failing = "['sh', '-c', 'echo from $SLUICE_LANE; exit 1']";
    let log_of = |args: &[&str]| {
        let ran = world.sluice(args).says("its output is in ");
        let said = format!("{}{}", ran.stdout, ran.stderr);
        let rest = said.split_once("its output is in ").unwrap().1;
        format!("{}.log", rest.split_once(".log").unwrap().0)
    };
    for name in ["a", "b"] {
        world.shell(name).sh("echo 2 >value");
    }
    world.configure(&format!(
        "[hooks]\nbefore_land = {failing}\nbefore_create = {failing}"
    ));
    let logs = [
        ("a", log_of(&["land", "a", "--yes"])),
        ("b", log_of(&["land", "b", "--yes"])),
        ("c", log_of(&["new", "--agent", "shell", "--name", "c"])),
        ("d", log_of(&["new", "--agent", "shell", "--name", "d"])),
    ];
    for (name, log) in logs {
        assert_eq!(fs::read_to_string(log).unwrap(), format!("from {name}\n"));
    }
}

#[test]
fn doctor_names_the_log_which_a_dropped_failure_creates() {
    let world = World::new();
    let log = world.root.join(LOG);
    world.sluice(&["doctor"]).says(log.to_str().unwrap());
    assert!(!log.parent().unwrap().exists());

    world.sh("rm -f .git/sluice/locks/changed");
    world.sh("mkdir .git/sluice/locks/changed; SLUICE_LOG=off sluice task add one");
    assert!(!log.exists());
    world.sh("sluice task add two");
    let logged = fs::read_to_string(&log).unwrap();
    assert!(logged.contains("WARN") && logged.contains("cannot signal a change to the journal"));
    assert!(logged.contains("at=src/store/"), "{logged}");
    assert_eq!(log.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    world
        .run(world.program(&["doctor"]).env("SLUICE_LOG", "loud"))
        .says("SLUICE_LOG is `loud`");
}

#[test]
fn the_most_detailed_log_is_bounded_and_holds_no_prompt_or_secret() {
    let mut world = World::new();
    world.env.insert("SLUICE_LOG".into(), "trace".into());
    world.env.insert("API_TOKEN".into(), "q7Zx81kfj2".into());
    world.put(LOG, &"old\n".repeat(1 << 18));
    world.put(&format!("{LOG}.1"), "oldest\n");
    world.configure("[hooks]\nafter_land = ['sh', '-c', 'echo marmalade $API_TOKEN; exit 1']");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("send", &["echo marmalade"]);
    world.sluice(&["send", "marmalade", "a"]).exits(2);
    lane.sluice("land", &["-m", "marmalade"]).exits(0);

    let older = fs::read_to_string(world.root.join(format!("{LOG}.1"))).unwrap();
    let newer = fs::read_to_string(world.root.join(LOG)).unwrap();
    assert!(older.starts_with("old\n") && !newer.contains("old\n"));
    assert!(newer.contains("ran git") && newer.contains("a hook failed"));
    assert!(
        !newer.contains("marmalade") && !newer.contains("q7Zx81kfj2"),
        "{newer}"
    );
}
