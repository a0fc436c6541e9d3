//! What "ready" means, and what a lane says when it is not.

use serde_json::json;

use crate::support::{Terminal, World, until};

#[test]
fn a_run_of_no_tests_is_inconclusive_and_a_count_is_shown() {
    let world = World::checking("cat summary; exit $(cat code)");
    let lane = world.shell("count");
    lane.sh("echo '=== 3 passed, 1 skipped in 0.2s ===' >summary; echo 0 >code");
    lane.sluice("check", &[]).exits(0).says("3 tests ran");
    assert_eq!(lane.ledger()["checks"][0]["tests"], 3);
    for script in [
        "echo '=== 4 skipped in 0.2s ===' >summary",
        "echo 'no tests ran in 0.1s' >summary; echo 5 >code",
    ] {
        lane.sh(script);
        lane.sluice("check", &[]).exits(3).says("it ran no tests");
    }
    lane.sluice("land", &[]).exits(3);
}

#[test]
fn a_lane_with_no_changes_says_so_in_place_of_a_pass() {
    let world = World::checking("true");
    world
        .open(&["--agent", "script", "--name", "idle", "true"])
        .wait("checked");
    let row = world.sh("sluice ls");
    assert!(
        row.contains("no changes") && !row.contains("passed"),
        "{row}"
    );
}

#[test]
fn a_crashed_agent_stays_unfinished_after_its_pane_is_gone() {
    let world = World::checking("true");
    let lane = world.open(&[
        "--agent",
        "script",
        "--name",
        "half",
        "echo 2 >value; exit 7",
    ]);
    lane.wait("checked");
    world.tmux(&["kill-server"]);
    lane.wait("stopped");
    assert_eq!(
        (lane.evidence().as_str(), &lane.show()["ready"]),
        ("passed", &json!(false))
    );
    lane.sluice("land", &[])
        .exits(0)
        .says("The agent did not finish");
}

#[test]
fn a_stacked_lane_is_ready_only_once_its_parent_has_landed() {
    let world = World::checking("true");
    let parent = world.open(&["--agent", "script", "--name", "parent", "echo 2 >value"]);
    parent.wait("checked");
    let child = world.open(&[
        "--agent",
        "script",
        "--name",
        "child",
        "--on",
        "parent",
        "echo x >more",
    ]);
    child.wait("checked");
    world.sluice(&["ls"]).says("lands after parent");
    assert_eq!(
        world.json(&["land", "--ready", "--yes"])["landed"],
        json!(["parent"])
    );
    assert_eq!(
        world.json(&["land", "--ready", "--yes"])["landed"],
        json!(["child"])
    );
}

#[test]
fn a_background_job_is_named_and_an_agent_in_another_worktree_is_not_ready() {
    let world = World::checking("true");
    let stop = |fields: &str| {
        format!(
            r#"echo "{{\"hook_event_name\": \"Stop\", \"cwd\": \"$PWD\"{fields}}}" | sluice __hook; exec cat"#
        )
    };
    let job =
        r#", \"background_tasks\": [{\"status\": \"running\", \"command\": \"npm run dev\"}]"#;
    let serving = world.open(&[
        "--agent",
        "script",
        "--name",
        "serving",
        &format!("echo 2 >value; {}", stop(job)),
    ]);
    let away = format!("echo 3 >value; cd $SLUICE_PROJECT; {}", stop(""));
    let away = world.open(&["--agent", "script", "--name", "away", &away]);
    serving.wait("checked");
    away.wait("checked");
    world
        .sluice(&["ls"])
        .says("ready to land; running in the background: npm run dev")
        .says("its agent is in");
    assert_eq!(
        (&away.show()["ready"], &away.show()["agent_worktree"]),
        (&json!(false), &json!(world.repo))
    );
}

#[test]
fn a_project_with_tests_lands_unchecked_only_if_it_says_that_it_has_no_checks() {
    let world = World::new();
    world.sh("printf 'test:\\n\\tfalse\\n' >Makefile; git add .; git commit -qm Make");
    let lane = world.shell("any");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[])
        .exits(3)
        .says("make test")
        .says("sluice init");
    world.configure("checks = []\n");
    lane.sluice("land", &[]).exits(0).says("unchecked");
}

#[test]
fn a_failing_runner_whose_exit_code_is_lost_is_no_pass() {
    let world = World::checking("python3 -B -m unittest 2>&1 | cat");
    world.put(
        "repo/test_value.py",
        "import unittest\nclass Value(unittest.TestCase):\n    def test_it(self): self.assertLess(int(open('value').read()), 3)\n",
    );
    world.sh("git add .; git commit -qm Test");
    let lane = world.shell("a");
    lane.sh("echo 3 >value");
    lane.sluice("land", &[])
        .exits(3)
        .says("it exited 0, but its output says that a test failed");
    lane.sh("echo 2 >value");
    lane.sluice("land", &[]).exits(0);
}

#[test]
fn lanes_say_that_the_checks_have_changed_and_one_command_updates_them_all() {
    let world = World::checking("true");
    let lanes = ["one", "two"]
        .map(|name| world.open(&["--agent", "script", "--name", name, "echo 2 >value"]));
    for lane in &lanes {
        lane.wait("checked");
    }
    let terminal = Terminal::cockpit(&world);
    terminal.see("ready to land");
    world.configure("[[checks]]\nname = 'test'\nargv = ['grep', '1', 'value']\n");
    terminal.see("the checks have changed");
    assert_eq!(lanes[0].show()["checks_outdated"], true);
    assert_eq!(
        world
            .json(&["replan", "--all", "--yes"])
            .as_array()
            .unwrap()
            .len(),
        2
    );
    for lane in &lanes {
        until("the new check to fail", || lane.evidence() == "failed");
        assert_eq!(lane.show()["checks_outdated"], false);
    }
    world.configure("[[checks]]\nname = 'test'\nargv = ['grep', '2', 'value']\n");
    terminal.keys(&["E"]);
    terminal.see("Update the checks of 2 lanes");
    terminal.keys(&["y"]);
    until("both to pass", || {
        lanes.iter().all(|lane| lane.evidence() == "passed")
    });
}

#[test]
fn automatic_checks_that_cannot_start_are_shown_and_fail_the_wait() {
    let wait = ["--until", "checked", "--timeout", "120"];
    for (config, cause) in [
        (
            "[[checks]]\nname = 'test'\nargv = ['no-such-program']\n",
            "no-such-program",
        ),
        (
            "hooks.before_settle = ['false']\n[[checks]]\nname = 'test'\nargv = ['true']\n",
            "before_settle",
        ),
    ] {
        let world = World::new();
        world.configure(config);
        let lane = world.open(&["--agent", "script", "--name", "stuck", "echo 2 >value"]);
        lane.sluice("wait", &wait)
            .exits(3)
            .says("could not start")
            .says(cause);
        world.sluice(&["ls"]).says("could not start");
        assert_eq!(lane.evidence(), "inconclusive");
    }
}

#[test]
fn a_report_may_be_many_files_and_a_check_may_accept_several_exit_codes() {
    let world = World::new();
    let script = world.put(
        "report.sh",
        "mkdir -p out; for class in $(cat classes); do\n\
         echo \"<testsuite><testcase name='$class'/></testsuite>\" >out/TEST-$class.xml; done; exit 4",
    );
    for path in ["out", "out/TEST-*.xml"] {
        world.configure(&format!(
            "[[checks]]\nname = 'test'\nargv = ['sh', '{script}']\nexpect.exit_code = [0, 4]\n\
             report = {{ format = 'junit', path = '{path}' }}\n"
        ));
        let lane = world.shell(&format!("lane{}", path.len()));
        for (classes, count) in [("A B C", 3), ("A", 1)] {
            lane.sh(&format!("echo {classes} >classes"));
            lane.sluice("check", &[])
                .exits(0)
                .says(&format!("{count} passed"));
        }
        assert_eq!(lane.show()["files"], 1);
    }
}

#[test]
fn a_command_outside_the_plan_is_in_the_evidence_while_it_fails_on_this_code() {
    let world = World::checking("true");
    let lane = world.shell("any");
    lane.sluice("check", &["--", "grep", "2", "value"]).exits(1);
    assert_eq!(lane.ledger()["notices"][0]["kind"], "unplanned_failure");
    lane.sh("echo 2 >value");
    assert_eq!(lane.ledger()["notices"], json!([]));
}
