//! Checks, receipts and the ledger.

use std::process::Stdio;

use serde_json::json;

use crate::support::{World, is_running, kill, until};

/// Says that it has started, then waits for the test to let it go.
const HELD: &str =
    "echo $$ >$ROOT/started-$(basename $PWD); until test -e $ROOT/go; do sleep 0.05; done";

#[test]
fn evidence_belongs_to_content() {
    let world = World::checking("grep -qx 2 value");
    let lane = world.shell("a");
    assert_eq!(lane.evidence(), "not_run");
    lane.sluice("check", &[])
        .exits(1)
        .says("exit 1, expected 0");
    assert_eq!(lane.evidence(), "failed");
    lane.sh("echo 2 >value");
    assert_eq!(lane.evidence(), "stale");
    lane.sluice("check", &[]).exits(0);
    for (change, reading) in [
        ("git commit -qam Two", "passed"),
        ("git commit -q --amend -m Reworded", "passed"),
        ("echo all tests pass >results.log", "passed"),
        ("touch extra", "stale"),
        ("rm extra; git gc -q --prune=now", "passed"),
        ("chmod +x value", "stale"),
        ("chmod -x value; echo 1 >value", "failed"),
    ] {
        lane.sh(change);
        assert_eq!(lane.evidence(), reading, "after {change}");
    }
    lane.sh("echo 2 >value; touch extra");
    assert_eq!(
        lane.ledger()["checks"][0]["changed_since"],
        json!(["extra"])
    );
}

#[test]
fn a_snapshot_sees_what_git_was_told_to_overlook_and_disturbs_nothing() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo staged >other; git add other; echo unstaged >other");
    let traces = "git status --porcelain; git stash list; cksum $(git rev-parse --git-dir)/index; git count-objects";
    let before = lane.sh(&format!(
        "git status >/dev/null; export GIT_OPTIONAL_LOCKS=0; {traces}"
    ));
    lane.ledger();
    assert_eq!(
        lane.sh(&format!("export GIT_OPTIONAL_LOCKS=0; {traces}")),
        before
    );
    lane.sluice("check", &[]).exits(0);
    for hide in ["assume-unchanged", "skip-worktree"] {
        for edit in ["echo 9 >value", "rm value"] {
            lane.sh(&format!("git update-index --{hide} value; {edit}"));
            assert_eq!(lane.evidence(), "stale", "{hide}, {edit}");
            lane.sh(&format!(
                "git update-index --no-{hide} value; echo 1 >value"
            ));
            assert_eq!(lane.evidence(), "passed");
        }
    }
}

#[test]
fn a_plan_names_the_line_that_differs_and_leaves_judgment_to_the_operator() {
    let world = World::new();
    let plan = r#"{"checks": [{"name": "prints", "argv": ["cat", "value"], "shows": "it", "expect": {"exitCode": 0, "stdout": "2\n"}}],
        "criteria": [{"text": "It is two", "checks": ["prints"]}, {"text": "It is tidy"}]}"#;
    let lane = world.open(&["--agent", "shell", "--plan", &world.put("plan.json", plan)]);
    world.put("plan.json", "{}");
    lane.sluice("check", &[])
        .exits(1)
        .says(r#"line 1: expected "2", got "1""#);
    let ledger = lane.ledger();
    assert_eq!(
        (
            &ledger["criteria"][0]["reading"],
            &ledger["criteria"][1]["reading"]
        ),
        (&json!("failed"), &json!("judgment"))
    );
    assert_eq!(ledger["tree"], world.sh("git rev-parse 'HEAD^{tree}'"));
    assert_eq!(
        std::fs::read_to_string(ledger["checks"][0]["receipt"]["log"].as_str().unwrap()).unwrap(),
        "1\n"
    );
}

#[test]
fn running_until_green_is_mixed_unless_retries_are_declared_or_a_run_is_set_aside() {
    let flaky = "test -e flake.log || { touch flake.log; exit 1; }";
    let world = World::checking(flaky);
    let lane = world.shell("a");
    lane.sluice("check", &[]).exits(1);
    lane.sluice("check", &[]).exits(1).says("mixed");
    lane.sluice(
        "evidence",
        &["--set-aside", "1", "--reason", "The database was down"],
    )
    .exits(0)
    .says("passed on this code");

    world.configure(&format!(
        "[[checks]]\nname = 'test'\nargv = ['sh', '-c', '{flaky}']\nretries = 1"
    ));
    world
        .shell("b")
        .sluice("check", &[])
        .exits(0)
        .says("passed on retry");
}

#[test]
fn a_run_that_proves_nothing_is_inconclusive() {
    let world = World::new();
    let cases = [
        (
            "argv = ['sh', '-c', 'echo x >made']",
            "files appeared while it ran: made",
        ),
        (
            "argv = ['sh', '-c', 'echo 2 >value']",
            "the code changed while it ran: value",
        ),
        ("argv = ['sh', '-c', 'kill -9 $$']", "killed by signal 9"),
        (
            "argv = ['no-such-program']",
            "could not start: no-such-program",
        ),
        (
            "argv = ['true']\ncwd = 'missing'",
            "is no folder of the worktree",
        ),
        (
            "argv = ['sleep', '600']\ntimeout = 0.05",
            "timed out after 50 ms",
        ),
    ];
    for (check, reason) in cases {
        let lane = world.open(&[
            "--agent",
            "shell",
            "--plan",
            &world.put("plan.toml", &format!("[[checks]]\nname = 'c'\n{check}")),
        ]);
        lane.sluice("check", &[]).exits(3).says(reason);
        assert_ne!(lane.evidence(), "passed");
    }
}

#[test]
fn a_pass_stops_counting_beside_code_that_no_snapshot_holds() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("check", &[]).exits(0);
    lane.sh("git init -q vendored; echo code >vendored/file");
    assert_eq!(lane.evidence(), "inconclusive");
    lane.sluice("check", &[])
        .exits(3)
        .says("vendored is a nested repository");
    lane.sluice("land", &[])
        .refuses("vendored is a nested repository");
    lane.sh("cd vendored; git add .; git commit -qm Inner; cd ..; git add vendored 2>/dev/null");
    lane.sluice("land", &[])
        .refuses("vendored is a nested repository");
}

#[test]
fn paths_and_protect_shape_the_reading() {
    let world = World::new();
    world.configure("protect = ['golden']\n[[checks]]\nname = 'docs'\nargv = ['false']\npaths = ['docs']\n[[checks]]\nname = 'all'\nargv = ['true']");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let checked = world.json(&["check", "a"]);
    assert_eq!(
        (&checked["checks"][0]["reading"], lane.evidence().as_str()),
        (&json!("not_applicable"), "passed")
    );
    lane.sh("mkdir golden; echo rigged >golden/out");
    lane.sluice("check", &[])
        .exits(3)
        .says("protected paths: golden/out");
    lane.sluice("land", &[])
        .exits(3)
        .says("protected paths: golden/out");
}

#[test]
fn what_cannot_be_read_is_unavailable() {
    let world = World::checking("echo fine");
    let (cut, huge, gone) = (world.shell("cut"), world.shell("huge"), world.shell("gone"));
    std::fs::write(
        world.json(&["check", "cut"])["runs"][0]["log"]
            .as_str()
            .unwrap(),
        "",
    )
    .unwrap();
    std::fs::File::create(huge.path.join("dump"))
        .unwrap()
        .set_len(300 << 20)
        .unwrap();
    std::fs::remove_dir_all(&gone.path).unwrap();
    assert_eq!(
        [&cut, &huge, &gone].map(|lane| lane.evidence()),
        ["unavailable"; 3]
    );
    huge.sluice("check", &[])
        .refuses("dump is over the limit of 256 MiB");
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 3);
}

#[test]
fn an_unplanned_command_leaves_a_receipt_and_does_not_move_the_ledger() {
    let world = World::checking("false");
    let lane = world.shell("a");
    assert_eq!(
        world.json(&["check", "a", "--", "cat", "value"])["runs"][0]["verdict"],
        "passed"
    );
    lane.sluice("check", &["--", "sh", "-c", "echo oops; exit 4"])
        .exits(1)
        .says("oops");
    lane.sluice("check", &["--", "test"]).exits(1);
    assert_eq!(lane.evidence(), "not_run");
}

#[test]
fn checks_start_when_the_agent_settles_or_exits_as_their_when_says() {
    let world = World::new();
    let check = |when: &str| {
        format!(
            "[[checks]]\nname = '{when}'\nwhen = '{when}'\nargv = ['sh', '-c', 'echo {when} >>$ROOT/runs']\n"
        )
    };
    world.configure(&["settle", "land", "manual"].map(check).concat());
    let lane = world.open(&["--agent", "puppet", "Obey"]);
    for (edit, end, runs) in [
        ("true", "done", 1),
        ("true", "idle", 1),
        ("echo 2 >value", "C-d", 2),
    ] {
        lane.keys(&["working", "Enter"]);
        lane.wait("working");
        lane.sh(edit);
        lane.keys(&if end == "C-d" {
            vec![end]
        } else {
            vec![end, "Enter"]
        });
        lane.wait("checked");
        assert_eq!(world.await_file("runs"), "settle\n".repeat(runs));
    }
    lane.sluice("land", &[])
        .exits(0)
        .says("Not run, being manual: manual");
    assert_eq!(world.await_file("runs"), "settle\nsettle\nsettle\nland\n");
}

#[test]
fn an_automatic_run_is_cancelled_without_a_verdict_when_the_agent_goes_back_to_work() {
    let world = World::checking(HELD);
    let lane = world.open(&["--agent", "puppet", "--name", "a", "Obey"]);
    lane.keys(&["working", "Enter", "done", "Enter"]);
    let check = world.await_file("started-a");
    lane.keys(&["working", "Enter"]);
    until("the check to end", || {
        !is_running(&check) && lane.show()["checking"] == false
    });
    assert_eq!(lane.evidence(), "not_run");
}

#[test]
fn cancelling_ends_the_running_check_without_a_verdict_and_not_one_that_waits_its_turn() {
    let world = World::checking(HELD);
    let lane = world.shell("a");
    lane.sluice("check", &["--cancel"])
        .exits(0)
        .says("No check was running");
    std::thread::scope(|scope| {
        let first = scope.spawn(|| lane.sluice("check", &[]));
        let check = world.await_file("started-a");
        let second = scope.spawn(|| world.sh("sluice check a 2>$ROOT/second"));
        until("the second to wait", || {
            world.await_file("second").contains("aiting")
        });
        lane.sluice("check", &["--cancel"])
            .exits(0)
            .says("Cancelled");
        assert!(!is_running(&check));
        world.put("go", "");
        first.join().unwrap().exits(3);
        second.join().unwrap();
    });
    assert_eq!(lane.evidence(), "passed");
}

#[test]
fn automatic_runs_share_one_limit_across_projects() {
    let world = World::new();
    let alone = format!("mkdir $ROOT/busy && {{ {HELD}; rmdir $ROOT/busy; }}");
    let config = format!(
        "max_checks = 1\nagents.quick.argv = ['true']\n[[checks]]\nname = 'alone'\nargv = ['sh', '-c', '{alone}']"
    );
    world.put("home/.config/sluice/config.toml", &config);
    world.sh("git clone -q . ../second");
    let first = world.open(&["--agent", "quick", "--name", "a"]);
    world.await_file("started-a");
    world.sh("cd ../second; sluice new --agent quick --name b; sluice wait b --until exited");
    let second = || world.json(&["-C", "../second", "show", "b"]);
    assert_eq!(
        (&second()["checking"], &second()["evidence"]),
        (&json!(true), &json!("not_run"))
    );
    world.put("go", "");
    world.sh("cd ../second; sluice wait b --until checked");
    assert_eq!(
        (first.evidence().as_str(), &second()["evidence"]),
        ("passed", &json!("passed"))
    );
}

#[test]
fn a_killed_job_takes_its_check_with_it_and_reads_interrupted() {
    let world = World::checking(HELD);
    let lane = world.shell("a");
    let mut job = world
        .program(&["check", "a"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let check = world.await_file("started-a");
    assert_eq!(lane.ledger()["checks"][0]["running"], true);
    kill(&job.id().to_string());
    job.wait().unwrap();
    until("the check to end", || !is_running(&check));
    lane.sluice("evidence", &[])
        .says("inconclusive")
        .says("interrupted");
    world.put("go", "");
    lane.sluice("check", &[]).exits(0);
}

#[test]
fn a_projects_commands_run_only_once_trusted_and_never_come_from_a_lane() {
    let world = World::new();
    world.put(
        "repo/.sluice/config.toml",
        "[[checks]]\nname = 'test'\nargv = ['grep', '-q', '2', 'value']\n",
    );
    world.sh("git add .; git commit -qm Config");
    world
        .sluice(&["new", "--agent", "shell", "--yes"])
        .refuses("have not trusted");
    world
        .sluice(&["trust"])
        .refuses("no terminal")
        .says("grep -q 2 value")
        .says("--yes");
    world.sluice(&["trust", "--yes"]).exits(0);

    let lane = world.shell("a");
    lane.sh("printf '[[checks]]\\nname = \"test\"\\nargv = [\"true\"]\\n' >.sluice/config.toml");
    world
        .run(world.program(&["check"]).current_dir(&lane.path))
        .exits(1)
        .says("its frozen checks still apply");
    world
        .run(world.program(&["land", "--yes"]).current_dir(&lane.path))
        .exits(3)
        .says("it is held");

    world.sh("cp ../repo.lanes/a/.sluice/config.toml .sluice");
    lane.sluice("replan", &[]).refuses("have not trusted");
    world.sluice(&["trust", "--yes"]).exits(0);
    assert_eq!(lane.evidence(), "failed");
    lane.sluice("replan", &[])
        .exits(0)
        .says("test: true (changed)");
    assert_eq!(lane.evidence(), "not_run");
}

/// git trusts a file's size and its times in whole seconds, and its guard against that leaves out flagged entries.
#[test]
fn a_snapshot_sees_an_overlooked_edit_of_the_same_size_in_the_same_second() {
    let world = World::new();
    for flag in ["assume-unchanged", "skip-worktree"] {
        let lane = world.shell(flag);
        lane.sh(&format!(
            "next_second() {{ now=$(date +%s); while test $(date +%s) = $now; do sleep 0.02; done; sleep 0.02; }}
            next_second; echo 1 >value; git add value; git update-index --{flag} value; echo 2 >value
            next_second; git update-index --refresh --force-write-index"
        ));
        assert_eq!(
            lane.sluice("diff", &["--stat"]).stdout,
            "M  value  +1 −1\n",
            "{flag}"
        );
    }
}
