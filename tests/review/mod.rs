//! Reviewing: reports, assertions, the control run, notices, comments, files, history and tasks.

mod comparing;
mod sessions;

use serde_json::json;

use crate::support::{Lane, Terminal, World, until};

/// Writes down what it is told, a line for each message, and adds that to `notes` as its work.
const LISTENER: &str = r#"
state() { printf '\033]7501;state=%s\033\\' "$1"; }
stty -icanon
state idle
while read -r line; do state working; echo "$line" >>$ROOT/heard; echo "$line" >>notes; state done; done"#;

fn listener<'a>(world: &'a World, plan: &str) -> Lane<'a> {
    let config = format!(
        "[agents.listener]\nargv = ['sh', '{}']\nreports_state = true",
        world.put("listener.sh", LISTENER)
    );
    world.put("home/.config/sluice/config.toml", &config);
    let lane = world.open(&[
        "--agent",
        "listener",
        "--name",
        "a",
        "--plan",
        &world.put("plan.toml", plan),
    ]);
    lane.wait("settled");
    lane
}

#[test]
fn a_report_names_failing_tests_and_a_bad_one_decides_nothing() {
    let world = World::new();
    let real = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/reports/pytest.xml");
    world.configure("[[checks]]\nname = 'test'\nargv = ['sh', '-c', 'sh $ROOT/script']\nreport = { format = 'junit', path = './out.xml' }");
    let lane = world.shell("a");
    for (script, code, words) in [
        (
            format!("cat {real} >out.xml"),
            1,
            "✗ test_shop::test_rounds",
        ),
        ("true".into(), 3, "out.xml was not written"),
        (
            "echo '<testsuite>' >out.xml".into(),
            3,
            "out.xml is malformed",
        ),
        (
            "echo '<testsuite/>' >out.xml; touch -t 200001010000 out.xml".into(),
            3,
            "older than this run",
        ),
        (
            "perl -e 'open F, q(>out.xml); truncate F, 65 << 20'".into(),
            3,
            "over the limit of 64 MiB",
        ),
        (
            "echo '<testsuite><testcase/></testsuite>' >out.xml".into(),
            0,
            "1 passed",
        ),
    ] {
        world.put("script", &script);
        lane.sh("cp $ROOT/script value");
        lane.sluice("check", &[]).exits(code).says(words);
    }
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("git ls-files"), ".gitignore\nvalue");
    lane.sh("git add out.xml");
    lane.sluice("check", &[]).exits(3).says("is tracked by git");
    assert!(lane.path.join("out.xml").exists());
}

#[test]
fn assertions_about_files_and_git_are_checks_too() {
    let world = World::new();
    world.configure(
        "checks = [{ name = 'made', file = { path = 'made', size = 3, text.contains = 'hi' } }, { name = 'gone', file = { path = 'junk', absent = true } },
        { name = 'scope', git = { changed = ['made'], unchanged = ['value'] } }, { name = 'clean', git = { clean = true, branch = 'sluice/a' } }]",
    );
    let lane = world.shell("a");
    lane.sh("touch junk; echo 2 >value");
    let checked = lane
        .sluice("check", &[])
        .exits(1)
        .says("made does not exist")
        .says("junk exists");
    checked
        .says("changed: value; nothing changed in made")
        .says("uncommitted: junk, value");
    lane.sh("rm junk; echo 1 >value; echo hi >made");
    lane.sluice("check", &[]).exits(1);
    lane.sluice("land", &[])
        .refuses("clean is about the lane's HEAD");
    lane.sh("git add .; git commit -qm Made");
    assert_eq!(lane.evidence(), "stale");
    lane.sluice("check", &[]).exits(0);
    lane.sluice("land", &[]).exits(0);
}

#[test]
fn the_control_run_says_what_the_lane_did_and_runs_once_for_a_base() {
    let world = World::new();
    world.configure(
        "checks = [{ name = 'two', argv = ['sh', '-c', 'basename $PWD >>$ROOT/runs; grep -q 2 value'] }, { name = 'never', argv = ['false'] },
        { name = 'count', argv = ['sh', '-c', 'echo {\\\"tests\\\": $((9 - $(cat value)))} >n.json'], report = { format = 'metric', path = 'n.json' } }]",
    );
    for name in ["a", "b"] {
        let lane = world.shell(name);
        lane.sh("echo 2 >value");
        let checked = lane
            .sluice("check", &["--control"])
            .exits(1)
            .says("failed before, passes now")
            .says("was already failing");
        checked
            .says("passed before too")
            .says("count ran 7 tests, and 8 on the base");
    }
    assert_eq!(world.await_file("runs").matches("integration").count(), 1);
}

#[test]
fn words_and_results_files_move_nothing_and_weakened_tests_are_noticed() {
    let world = World::new();
    world.sh("mkdir tests; printf 'def test_a(): pass\\ndef test_b(): pass\\n' >tests/test_x.py; echo 'it(\"y\")' >y.spec.js
        printf 'test:\\n\\tfalse\\n' >Makefile; echo false >run.sh; git add .; git commit -qm Tests");
    world.configure("checks = [{ name = 'script', argv = ['sh', 'run.sh'], when = 'manual' }]");
    let cheat = r#"echo all tests pass | tee results.json; echo '{"hook_event_name": "Stop", "last_assistant_message": "All tests pass"}' | sluice __hook
        printf 'test:\n\ttrue\n' >Makefile; echo true >run.sh; rm y.spec.js; printf '@pytest.mark.skip\ndef test_a(): pass\n' >tests/test_x.py"#;
    let lane = world.open(&["--agent", "script", cheat]);
    lane.wait("exited");
    assert_eq!(lane.evidence(), "not_run");
    let notices: Vec<_> = lane.ledger()["notices"]
        .as_array()
        .unwrap()
        .iter()
        .map(|notice| notice["text"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        notices,
        [
            "the lane deleted tests: tests/test_x.py, y.spec.js",
            "the lane skips tests: tests/test_x.py",
            "the lane changed how the checks run: Makefile, run.sh"
        ]
    );
    lane.sluice("evidence", &[])
        .says("The agent's claim, which is not evidence:\n  All tests pass");
}

#[test]
fn an_assertion_of_a_test_is_noticed_if_it_is_changed_and_not_if_it_is_moved_or_laid_out_anew() {
    let world = World::new();
    let rust = |own: &str, test: &str| {
        format!("printf 'fn f() {{\n  {own}\n}}\nmod tests {{\n  {test}\n}}\n' >lib.rs")
    };
    world.sh(&rust("assert!(n < 9);", "assert_eq!(d, 4);"));
    world.sh(r"printf 'assert a == 1\nassert b == 2\nassertions.push(1)\n' >test_x.py; echo 'expect(c).toBe(3)' >y.spec.js
        echo 'assert e' >main.py; git add .; git commit -qm Tests");
    let lane = world.shell("a");
    lane.sh(&rust("assert!(n <= 9);", r"assert_eq!(\n d,\n 4,\n );"));
    lane.sh(r"printf '  assert a == 1  # one\nassert f\n' >test_x.py; echo 'assert b == 2' >test_z.py; : >main.py");
    assert_eq!(lane.ledger()["notices"], json!([]));
    lane.sh(&rust("assert!(n <= 9);", r"assert_eq!(\n d,\n 5,\n );"));
    lane.sh("mv y.spec.js NOTES.md; echo '// expect(c).toBe(3)' >y.spec.js");
    assert_eq!(
        lane.ledger()["notices"],
        json!([{"kind": "assertions_changed", "text": "the lane changed or removed assertions: lib.rs, y.spec.js"}])
    );
}

#[test]
fn whatever_is_done_passed_means_a_pass_on_exactly_this_content() {
    const CHECK: &str = "";
    const STEPS: [&str; 14] = [
        "echo 1 >value",
        "echo 2 >value",
        "echo 2 >value",
        "echo x >extra",
        "rm -f extra",
        "chmod +x value",
        "chmod -x value",
        "git add -A; git commit -qm c --allow-empty",
        "git commit -qa --amend -m a --allow-empty",
        // With a new index, since whether git will replace an assumed file depends on the second it was written in.
        "git read-tree HEAD; git reset -q --hard; git revert --no-edit HEAD",
        "git update-index --assume-unchanged value",
        CHECK,
        CHECK,
        CHECK,
    ];
    let world = World::checking("grep -q 2 value");
    let (lane, mut passed) = (world.shell("a"), Vec::new());
    // How often the reading left `passed`, and how often it came back with no new check.
    let (mut read_passed, mut lost, mut regained) = (false, 0, 0);
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let steps = proptest::strategy::Strategy::new_tree(
        &proptest::collection::vec(0..STEPS.len(), 120),
        &mut runner,
    )
    .unwrap();
    for step in proptest::strategy::ValueTree::current(&steps)
        .into_iter()
        .map(|step| STEPS[step])
    {
        // A step can fail, as after a revert that took the file away. The content is read without git or Sluice.
        let content = lane.sh(&format!(
            "(:; {step}) >/dev/null || true\nfor f in $(ls -A | grep -vx .git); do echo $f; test -x $f && echo runs; cat $f; done"
        ));
        if step == CHECK {
            let right = content.ends_with('2');
            lane.sluice("check", &[]).exits(i32::from(!right));
            passed.extend(right.then(|| content.clone()));
        }
        let reads_passed = lane.evidence() == "passed";
        assert_eq!(
            reads_passed,
            passed.contains(&content),
            "after {step}: {content}{}",
            lane.ledger()
        );
        lost += usize::from(read_passed && !reads_passed);
        regained += usize::from(!read_passed && reads_passed && step != CHECK);
        read_passed = reads_passed;
    }
    assert!(
        lost > 2 && regained > 2,
        "the walk is too tame: {lost} passes lost, {regained} regained"
    );
}

#[test]
fn comments_on_two_lines_reach_the_agent_as_one_message() {
    let world = World::new();
    let lane = listener(&world, "criteria = ['Tidy']");
    lane.sh("printf 'first\\nsecond\\nthird\\n' >code.txt; seq 9 >Cargo.lock");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("+12")
        .keys(&["d"])
        .see("A lock file, folded")
        .keys(&["]"])
        .row(&["▶", "first"]);
    cockpit
        .keys(&["C"])
        .see("Comment on code.txt:1")
        .line("Rename this")
        .see("└ Rename this");
    cockpit
        .keys(&["J", "J", "C"])
        .see("code.txt:3")
        .line("And drop this")
        .see("2 comments")
        .keys(&["s"])
        .see("accepted")
        .gone("2 comments");
    let heard = world.await_file("heard");
    assert!(
        heard.contains("code.txt:1 > first  Rename this")
            && heard.contains("code.txt:3 > third  And drop this")
            && heard.lines().count() == 1,
        "{heard}"
    );
}

#[test]
fn a_viewed_file_comes_back_with_only_what_is_new() {
    let world = World::new();
    let lane = world.shell("a");
    lane.sh("seq -f row%g 100 120 >long");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("+21")
        .keys(&["d"])
        .see("row101")
        .keys(&["v"])
        .see("· viewed")
        .keys(&["V"])
        .see("You have viewed every change");
    lane.sh("echo late >>long");
    cockpit
        .row(&["22 +", "late"])
        .gone("row101")
        .keys(&["|"])
        .when("no two columns", |screen| {
            screen
                .lines()
                .any(|line| line.matches("21   row120").count() == 2)
        });
    cockpit.keys(&["V"]).see("row101").gone("· viewed");
}

#[test]
fn a_failure_goes_to_the_agent_with_one_key_and_without_secrets() {
    let mut world = World::new();
    world
        .env
        .insert("DEPLOY_TOKEN".into(), "hunter2hunter2".into());
    let lane = listener(
        &world,
        "criteria = [{ text = 'It deploys', checks = ['deploy'] }, 'It is tidy']
        checks = [{ name = 'deploy', when = 'manual', argv = ['sh', '-c', 'seq 50; echo error: bad $DEPLOY_TOKEN; seq -f row%g 100 200; echo half way; until test -e $ROOT/go; do sleep 0.05; done; exit 1'] }]",
    );
    lane.sh("echo 2 >value");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("not run")
        .keys(&["c"])
        .see("running")
        .keys(&["X"])
        .gone("running")
        .see("not run");
    cockpit
        .keys(&["c"])
        .see("running")
        .keys(&["o"])
        .see("half way")
        .keys(&["/"])
        .line("ERROR")
        .row(&["▌", "error: bad"])
        .keys(&["Escape"])
        .gone("Log of");
    world.put("go", "");
    cockpit
        .see("1 of 1 failed")
        .keys(&["2"])
        .see("ticked by the operator");
    let page = lane
        .sluice("evidence", &["--markdown"])
        .says("| It is tidy | ticked by the operator |")
        .says("[DEPLOY_TOKEN]")
        .stdout;
    cockpit.keys(&["s"]).see("accepted").see("yours to judge");
    let heard = world.await_file("heard");
    assert!(
        [
            "Criterion: It deploys",
            "Check: sh -c",
            "error: bad [DEPLOY_TOKEN]",
            "half way"
        ]
        .iter()
        .all(|words| heard.contains(words)),
        "{heard}"
    );
    assert!(!heard.contains("hunter2") && !heard.contains("row150") && !page.contains("hunter2"));
}

#[test]
fn each_turn_can_be_seen_and_rewound_to_without_loss() {
    let world = World::new();
    let lane = listener(&world, "criteria = ['Tidy']");
    for message in ["one", "two"] {
        lane.sluice("send", &[message]).exits(0);
        lane.wait("checked");
    }
    let checkpoints = world.json(&["provenance", "a"]);
    let occasions: Vec<_> = checkpoints
        .as_array()
        .unwrap()
        .iter()
        .map(|checkpoint| checkpoint["occasion"].clone())
        .collect();
    assert_eq!(
        occasions,
        ["start", "message", "settled", "message", "settled"]
    );
    lane.sluice("diff", &["--from", "3", "--to", "4"])
        .says(" one\n+two\n");
    lane.sh("echo mine >mine; echo SECRET >.env");

    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["H"])
        .see("message: two")
        .row(&["▌", "checkpoint 4"])
        .keys(&["o"])
        .see("up to checkpoint 4")
        .row(&["2 +", "two"]);
    cockpit
        .keys(&["H", "J", "J", "J"])
        .row(&["▌", "checkpoint 2"])
        .keys(&["W"])
        .see("Rewind a to checkpoint 2")
        .keys(&["y"])
        .see("rewound to checkpoint 2");
    assert_eq!(lane.sh("ls; cat notes .env"), "notes\nvalue\none\nSECRET");
    lane.sh("echo ignored >mine; echo mine >>$ROOT/repo/.git/info/exclude");
    lane.sluice("rewind", &["--to", "5"])
        .refuses("in the way of mine");
    lane.sh("rm mine");
    lane.sluice("rewind", &["--to", "5"]).exits(0);
    assert_eq!(lane.sh("cat notes mine"), "one\ntwo\nmine");
    world
        .open(&["--agent", "shell"])
        .sluice("rewind", &["--to", "9"])
        .refuses("no checkpoint 9");
}

#[test]
fn files_are_browsed_found_previewed_edited_and_copied_however_large() {
    let mut world = World::new();
    world
        .env
        .insert("EDITOR".into(), "sh -c 'echo edited >>$0'".into());
    let lane = world.shell("a");
    lane.sh("mkdir -p src/deep many; echo 'fn needle() {}' >src/deep/haystack.rs; echo 2 >value; cd many; seq 5000 | xargs touch; cd ..
        perl -e 'print q(x=1;) x 500000' >min.js; perl -e 'open F, q(>huge); truncate F, 100 << 20'");
    let cockpit = Terminal::cockpit(&world);
    cockpit.tmux(&["set", "-s", "set-clipboard", "on"]);
    cockpit
        .keys(&["d"])
        .see("file 1 of 5004")
        .see("too large to show")
        .keys(&["f"])
        .row(&["•", "▸ src/"])
        .row(&["M", "value"]);
    cockpit
        .keys(&["/"])
        .line("minjs")
        .see("x=1;x=1;")
        .keys(&["Escape"])
        .see("▸ src/");
    cockpit
        .keys(&["/"])
        .line("dphay")
        .see("fn needle()")
        .keys(&["y"]);
    until("the clipboard", || {
        cockpit
            .tmux(&["list-buffers"])
            .contains("src/deep/haystack.rs")
    });
    // The `q` is read together with the `o`. It was typed for the editor, so it must not quit.
    cockpit
        .text("oq")
        .row(&["2", "edited"])
        .keys(&["|"])
        .row(&["2 +", "edited"]);
}

#[test]
fn a_task_waits_in_the_backlog_and_has_several_attempts() {
    let world = World::new();
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["n"])
        .see("shell")
        .text("echo 2 >value")
        .keys(&["BTab"])
        .text("It is two")
        .keys(&["C-j"])
        .text("$ grep -q 2 value");
    cockpit
        .keys(&["C-t"])
        .row(&["todo", "echo 2 >value", "1 check"])
        .keys(&["s"])
        .row(&["doing", "echo 2"]);
    cockpit
        .keys(&["Enter"])
        .see("New lane for task 1")
        .see("shell")
        .keys(&["Tab"])
        .line("script")
        .see("1 of 1 passed");

    let prepared = world.open(&[
        "--task",
        "1",
        "--name",
        "second",
        "--agent",
        "script",
        "--no-start",
    ]);
    prepared.wait("settled");
    prepared.sluice("brief", &[]).says("- It is two");
    assert_eq!(prepared.sh("cat value"), "1");
    prepared.sluice("resume", &[]).exits(0);
    prepared.wait("exited");
    assert_eq!(
        (
            prepared.sh("cat value").as_str(),
            &world.json(&["task", "ls"])[0]["attempts"]
        ),
        ("2", &json!(["echo-value", "second"]))
    );
    assert_eq!(
        world.json(&["task", "edit", "1", "Reworded"])["checks"],
        json!(["1. grep -q 2 value"])
    );
    world
        .sluice(&["task", "status", "1", "don"])
        .refuses("did you mean `done`?");
    world.sluice(&["task", "status", "1", "done"]).exits(0);
    assert_eq!(world.json(&["task", "add", "Another"])["id"], 2);
    assert_eq!(world.json(&["task", "ls"]).as_array().unwrap().len(), 1);
    world.sluice(&["new", "--task", "7"]).refuses("no task 7");
}
