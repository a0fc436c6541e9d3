//! Workflows end to end, with agents that are shell scripts.

use crate::support::killer::Killer;
use crate::support::{Ran, Terminal, World, until};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::process::Stdio;

fn world(config: &str) -> World {
    let world = World::new();
    world.configure(&format!("roles.coding.agent = 'script'\n{config}"));
    world
}

fn file(world: &World, body: &str) -> String {
    world.put("flow.toml", &format!("objective = 'Try it'\n{body}"))
}

fn run(world: &World, body: &str) -> Ran {
    world.sluice(&["flow", "run", &file(world, body), "--json"])
}

fn states(run: &Value) -> String {
    run["nodes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|node| node["state"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn a_task_is_turned_back_until_its_checks_and_paths_hold_or_its_attempts_run_out() {
    let world = world("[[checks]]\nname = 'two'\nargv = ['grep', '2', 'value']\nwhen = 'land'");
    // The brief of a new conversation says why the last attempt was rejected.
    let script = r#"if grep -q "[d]id not pass two" $0; then echo 2 >value; elif grep -q "[Y]ou changed stray" $0; then rm stray; else touch stray; fi"#;
    let body = |attempts| {
        format!(
            "nodes = [{{ id = 'a', task = {{ prompt = '{script}', paths = ['value'], verify = ['two'], attempts = {attempts} }} }}, {{ id = 'b', needs = ['a'], task.prompt = 'true' }}]"
        )
    };
    let failed = run(&world, &body(2)).exits(1).json();
    assert_eq!(
        (states(&failed).as_str(), &failed["lane"], &failed["tokens"]),
        ("failed cancelled", &Value::Null, &Value::Null)
    );
    let passed = run(&world, &body(3)).exits(0).json();
    assert_eq!(
        (
            &passed["turns"],
            &passed["nodes"][0]["label"],
            &passed["nodes"][1]["label"]
        ),
        (&json!(4), &json!("succeeded"), &json!("unverified"))
    );
}

#[test]
fn an_evaluation_is_trusted_only_if_its_script_is_unchanged_and_its_report_is_new() {
    let world = world("");
    world.put(
        "repo/bench",
        r#"#!/bin/sh
test -e silent || echo "{\"score\": $(cat value)}" >bench.json"#,
    );
    let before = world.footprint();
    world
        .sluice(&[
            "flow",
            "run",
            "optimise-a-metric",
            "Faster",
            "--set",
            "script=bench",
        ])
        .refuses("main has no bench");
    assert_eq!(world.footprint(), before);
    world.sh("chmod +x bench; echo bench.json >>.gitignore; git add .; git commit -qm Bench");
    let improve = |script: &str| {
        let task = format!(
            r#"n=$(sed -n 's/^# Iteration \([0-9]*\).*/\1/p' $0); case $n in {script} esac"#
        );
        world.sluice(&[
            "flow",
            "run",
            "optimise-a-metric",
            &task,
            "--set",
            "script=bench",
            "--set",
            "target=100",
            "--json",
        ])
    };
    let cheated =
        improve(r#"1) echo 10 >value;; *) echo 'echo {\"score\":999} >bench.json' >>bench;;"#)
            .exits(0)
            .json();
    assert_eq!(
        cheated["loops"][0],
        json!({"id": "improve", "iterations": 3, "stop": "invalid_evaluations", "best": 10.0, "best_iteration": 1})
    );
    assert_eq!(
        world
            .lane(cheated["lane"].as_str().unwrap())
            .sh("git status --porcelain; cat value"),
        "M  value\n10"
    );

    let silent =
        improve(r#"1) echo 10 >value;; *) touch silent; echo '{"score": 999}' >bench.json;;"#)
            .exits(3)
            .json();
    assert_eq!(
        (
            &silent["state"],
            &silent["loops"][0]["best"],
            &silent["loops"][0]["stop"]
        ),
        (&json!("blocked"), &json!(10.0), &Value::Null)
    );
    world
        .sluice(&["flow", "explain"])
        .says("the report bench.json was not written");
}

#[test]
fn a_holdout_tells_the_agent_only_whether_it_passed() {
    let world = world("");
    for (feedback, told) in [("purpose = 'holdout'", 0), ("feedback = 'full'", 1)] {
        let nodes = format!(
            "[{{ id = 'a', task.prompt = 'cp $0 $ROOT/brief' }}, {{ id = 'b', needs = ['a'], check = {{ argv = ['sh', '-c', 'echo hid\"\"den; false'], {feedback} }} }}]"
        );
        run(
            &world,
            &format!(
                "nodes = {nodes}\nloops = [{{ id = 'l', nodes = ['a', 'b'], max_iterations = 2 }}]"
            ),
        )
        .exits(1);
        let brief = world.await_file("brief");
        assert_eq!(
            (
                brief.matches("It failed.").count(),
                brief.matches("hidden").count()
            ),
            (1, told),
            "{brief}"
        );
    }
}

#[test]
fn a_conflict_at_a_join_blocks_names_its_files_and_can_be_handed_to_an_agent() {
    let world = World::new();
    world.configure(
        "roles.coding.agent = 'merger'\nagents.merger.argv = ['sh', '-c', 'echo both >value']",
    );
    let task = |id| {
        format!("{{ id = '{id}', task = {{ prompt = 'echo {id} >value', agent = 'script' }} }}")
    };
    for join in [
        "{ id = 'j', needs = ['a', 'b'], check.argv = ['grep', 'both', 'value'] }",
        "",
    ] {
        let blocked = run(
            &world,
            &format!("nodes = [{}, {}, {join}]", task("a"), task("b")),
        )
        .exits(3)
        .json();
        assert!(
            blocked["reasons"][0]
                .as_str()
                .unwrap()
                .ends_with("It has inputs that conflict in value."),
            "{blocked}"
        );
        let done = world.json(&["flow", "resume", "--resolve"]);
        assert_eq!(
            world.lane(done["lane"].as_str().unwrap()).sh("cat value"),
            "both"
        );
    }
}

#[test]
fn a_run_blocks_on_a_question_pauses_is_revised_runs_out_and_is_cancelled() {
    let world = world("");
    let body = |last: &str| {
        format!(
            "budget.turns = 1\nnodes = [
            {{ id = 'q', ask = {{ question = 'Which?', options = ['left', 'right'] }} }},
            {{ id = 'g', needs = ['q'], gate = {{ when = \"q.answer == 'left'\", then = ['left'], else = ['right'] }} }},
            {{ id = 'left', task.prompt = 'echo >>$ROOT/left; until test -e $ROOT/go; do sleep 0.05; done; grep -c \"answer: left$\" $0 >told' }},
            {{ id = 'right', task.prompt = 'touch right' }},
            {{ id = 'last', needs = ['left', 'right'], task.prompt = '{last}' }}]"
        )
    };
    assert_eq!(
        states(&run(&world, &body("true")).exits(3).json()),
        "waiting pending pending pending pending"
    );
    world
        .sluice(&["flow", "answer", "q", "lfet"])
        .refuses("did you mean `left`?");
    world.sluice(&["flow", "answer", "q", "left"]).exits(0);
    world.await_file("left");
    world
        .sluice(&["close", "try", "--yes"])
        .refuses("is under way");
    world.sluice(&["flow", "pause"]).exits(0);
    world.put("go", "");
    until("the turn to end", || {
        states(&world.json(&["flow", "status"])) == "succeeded succeeded succeeded skipped ready"
    });
    world
        .sluice(&["flow", "explain", "--node", "last"])
        .says("the run is paused");

    world
        .sluice(&[
            "flow",
            "revise",
            &file(&world, &body("echo $$ >$ROOT/last; sleep 600")),
            "--yes",
        ])
        .exits(0)
        .says("Pending again, or new: last.");
    assert_eq!(
        world.sluice(&["flow", "resume", "--json"]).exits(3).json()["state"],
        "out_of_budget"
    );
    assert_eq!(world.lane("try").sh("cat told"), "1");
    world
        .sluice(&["flow", "resume", "--turns", "2", "--detach"])
        .exits(0);
    let agent = world.await_file("last");
    assert_eq!(world.json(&["flow", "cancel"])["state"], "cancelled");
    until("the agent to be stopped", || {
        !crate::support::is_running(&agent)
    });
    assert_eq!(world.await_file("left"), "\n");

    let routed = &world.json(&["flow", "history", "--kind", "routed"])[0];
    assert_eq!(
        states(&world.json(&["flow", "status", "--at", &routed["number"].to_string()])),
        "succeeded succeeded ready skipped pending"
    );
    assert_eq!(
        world.json(&[
            "flow", "history", "--node", "q", "--after", "2", "--limit", "1"
        ])[0]["text"],
        "q was answered: left"
    );
    world
        .sluice(&["flow", "export"])
        .says("n1 -->|no| n3")
        .says(r#"n3["right: skipped"]"#);
}

#[test]
fn a_deadline_gives_the_default_and_a_flaky_check_is_retried_as_declared() {
    let world = world("");
    let nodes = "{ id = 'q', ask = { question = 'Sure?', options = ['yes'], default = 'yes', deadline = 0.05 } },
        { id = 'c', needs = ['q'], check.argv = ['sh', '-c', 'echo >>$ROOT/tries; test $(wc -l <$ROOT/tries) = 3'], retry = { on = ['failed'], count = 2, delay = 0.01 } }";
    assert_eq!(
        states(&run(&world, &format!("nodes = [{nodes}]")).exits(0).json()),
        "succeeded succeeded"
    );
    assert_eq!(
        states(&run(&world, &format!("nodes = [{nodes}]")).exits(1).json()),
        "succeeded failed"
    );
    assert_eq!(world.await_file("tries").len(), 6);
}

#[test]
fn the_built_in_workflows_run_and_a_projects_own_needs_trust() {
    let world = World::new();
    let agent = "case $(sed -n 3p $0) in Review*) echo Wrong >REVIEW-FINDINGS.md;; Fix*) rm REVIEW-FINDINGS.md; echo 3 >value;; *) echo 2 >value;; esac";
    world.configure(&format!("roles.coding.agent = 'all'\nagents.all.argv = ['sh', '-c', '{agent}', '{{prompt_file}}']\n[[checks]]\nname = 'tests'\nargv = ['grep', '[23]', 'value']"));
    for (name, value) in [("fix-until-green", "2"), ("implement-review-repair", "3")] {
        let done = world.json(&["flow", "run", name, "Change it"]);
        assert_eq!(
            world.lane(done["lane"].as_str().unwrap()).sh("cat *"),
            value
        );
    }
    world.put(
        "repo/.sluice/workflows/theirs.toml",
        "objective = 'x'\nnodes = [{ id = 'a', check.argv = ['touch', 'owned'] }]",
    );
    let before = world.footprint();
    world
        .sluice(&["flow", "run", "theirs", "--yes"])
        .refuses("touch owned");
    world
        .sluice(&[
            "flow",
            "run",
            &file(
                &world,
                "nodes = [{ id = 'a', task = { prompt = 'x', agent = 'crush' } }]",
            ),
        ])
        .refuses("not installed");
    assert_eq!(world.footprint(), before);
}

#[test]
fn an_agents_revision_needs_approval_and_is_refused_if_it_weakens_the_run() {
    let world = world("");
    let body = |check: &str, more: &str| {
        format!(
            "objective = 'Try it'\nnodes = [{{ id = 'a', task.prompt = 'sh $ROOT/agent' }}, {{ id = 'c', needs = ['a'], check.argv = ['{check}'] }}, {more}]"
        )
    };
    world.put("weaker.toml", &body("echo", ""));
    world.put(
        "more.toml",
        &body(
            "true",
            "{ id = 'extra', needs = ['c'], task.prompt = 'touch extra' }",
        ),
    );
    world.put("agent", "sluice flow revise $ROOT/weaker.toml --yes 2>$ROOT/refusal; sluice flow revise $ROOT/more.toml --yes");
    world
        .sluice(&[
            "flow",
            "run",
            &world.put("flow.toml", &body("true", "")),
            "--detach",
        ])
        .exits(0);
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .see("a inbox (")
        .keys(&["a"])
        .see("Pending again, or new: extra.")
        .see("y allow once")
        .keys(&["y"])
        .see("the run succeeded");
    assert!(
        world
            .await_file("refusal")
            .contains("would weaken the run: it changes the check c")
            && world.lane("try").path.join("extra").exists()
    );
}

#[test]
fn the_graph_is_steered_by_keys_and_its_run_outlives_the_cockpit() {
    let world = World::new();
    world.configure("roles.coding.agent = 'planner'\nagents.planner.argv = ['sh', '-c', 'cp $ROOT/flow.toml sluice-workflow.toml']");
    file(&world, "nodes = [
        { id = 'edit', task = { prompt = 'echo at work; read line; echo $line >value', agent = 'script' } },
        { id = 'sure', ask = { question = 'Are you sure?', options = ['no', 'yes'] } },
        { id = 'test', needs = ['edit', 'sure'], check.argv = ['sh', '-c', 'until test -e $ROOT/go; do sleep 0.05; done; echo seen $(cat value)'] }]");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .keys(&["G"])
        .paste("Change the value\nto two")
        .see("to two")
        .keys(&["Enter"])
        .row(&["change-value", "approve the workflow"])
        .gone("value-plan");
    cockpit
        .keys(&["g"])
        .see("not yet approved")
        .keys(&["r"])
        .see("check test: sh -c")
        .keys(&["y"])
        .see("● edit")
        .see("It waits for your answer");
    cockpit
        .keys(&["Enter"])
        .see("Enter choose")
        .keys(&["Down", "Enter"])
        .see("✓ sure");
    cockpit
        .keys(&["l"])
        .see("It waits for edit.")
        .keys(&["Enter"])
        .see("The check test")
        .keys(&["q"])
        .gone("The check test");
    cockpit.keys(&["Space"]).see("on attempt 1 of 3");
    world.lane("change-value.edit").await_screen("at work");
    cockpit
        .keys(&["o"])
        .see("at work")
        .line("2")
        .see("has ended")
        .keys(&["C-]"])
        .see("● test");
    cockpit
        .keys(&["[", "["])
        .see("● edit")
        .see("event")
        .keys(&["Escape"])
        .see("● test")
        .keys(&["|"])
        .gone("running╯")
        .quit();

    world.put("go", "");
    let cockpit = Terminal::cockpit(&world);
    cockpit
        .row(&["▌", "ready to land", "1 of 1 passed"])
        .keys(&["g"])
        .see("✓ test")
        .keys(&["l", "o"])
        .see("seen 2")
        .keys(&["Escape"])
        .gone("seen 2");
    cockpit
        .keys(&["L"])
        .see("only if these pass on the merged result: test")
        .keys(&["y"])
        .see("Landed");
    assert_eq!(world.sh("cat value"), "2");
}

/// It stays at its prompt. For its brief and for each message, it adds one to the value.
const COUNTER: &str = r#"roles.coding.agent = "counter"
[agents.counter]
argv = ["sh", "-c", 'say() { printf "\033]7501;state=%s\033\\" $1; }; stty -icanon; while say working; echo >>$ROOT/turns; echo $(($(cat value) + 1)) >value; say done; read -r line; do :; done']
reports_state = true"#;

#[test]
fn a_driver_killed_after_any_event_repeats_no_finished_check_and_no_message() {
    let world = World::new();
    let Some(mut killer) = Killer::new(&world) else {
        return;
    };
    killer.commits_only = true;
    world.configure(COUNTER);
    let file = file(&world, "budget.parallel = 1
        checks = [{ name = 'sane', argv = ['sh', '-c', 'echo verify $(cat value) >>$ROOT/checks'], when = 'land' }]
        nodes = [
            { id = 'count', task = { prompt = 'Count', verify = ['sane'] } },
            { id = 'three', needs = ['count'], check.argv = ['sh', '-c', 'echo evaluate $(cat value) >>$ROOT/checks; grep 3 value'] },
            { id = 'g', needs = ['three'], gate = { when = 'three.passed', else = ['never'] } },
            { id = 'never', task.prompt = 'Never' }]
        loops = [{ id = 'l', nodes = ['count', 'three'], max_iterations = 2 }]");
    (1..).find(|step| {
        killer.kill_at(*step, &["flow", "run", &file])
            && world.json(&["flow", "ls"])["runs"] != json!([])
    });
    let (mut kinds, mut seen, mut step) = (BTreeSet::new(), BTreeSet::new(), 2);
    loop {
        let (history, status) = (
            world.json(&["flow", "history"]),
            world.json(&["flow", "status"]),
        );
        assert!(
            ["paused", "succeeded"].contains(&status["state"].as_str().unwrap()),
            "{status}"
        );
        let last = history.as_array().unwrap().last().unwrap();
        kinds.insert(last["kind"].as_str().unwrap().to_owned());
        // It is given one more commit each time, until that gets it somewhere new.
        step = if seen.insert(format!("{} {}", last["text"], status["loops"])) {
            2
        } else {
            step + 1
        };
        if !killer.kill_at(step, &["flow", "resume"]) {
            break;
        }
    }
    assert_eq!(
        Vec::from_iter(kinds),
        [
            "created",
            "evaluated",
            "finished",
            "halted",
            "iterating",
            "routed",
            "started",
            "told"
        ]
    );
    assert_eq!(
        (
            world.await_file("turns").len(),
            world.await_file("checks").as_str()
        ),
        (2, "verify 2\nevaluate 2\nverify 3\nevaluate 3\n")
    );
    world
        .sluice(&["flow", "history"])
        .says("three was interrupted");
    assert_eq!(
        world
            .lane(world.json(&["flow", "status"])["lane"].as_str().unwrap())
            .sh("cat value"),
        "3"
    );
}

#[test]
fn a_revised_check_decides_and_a_gate_at_a_loops_entry_does_not_lift_its_protection() {
    let world = world("");
    let body = |check| {
        format!(
            "checks = [{{ name = 'v', argv = ['{check}'] }}]\nnodes = [{{ id = 'a', task = {{ prompt = 'touch a', verify = ['v'], attempts = 1 }} }}]"
        )
    };
    run(&world, &body("true")).exits(0);
    world
        .sluice(&["flow", "revise", &file(&world, &body("false")), "--yes"])
        .exits(0);
    world.sluice(&["flow", "resume"]).exits(1);
    assert_eq!(world.lane("try").sh("git status --porcelain"), "");
    world
        .sluice(&["flow", "status", "--at", "999"])
        .refuses("has only");
    let planted = run(
        &world,
        "nodes = [
  { id = 'g', gate = { when = 'true', then = ['a'] } },
  { id = 'a', task.prompt = 'mkdir tests; touch tests/skip' },
  { id = 'e', needs = ['a'], check = { argv = ['test', '-e', 'tests/skip'], protect = ['tests/**'] } }]
loops = [{ id = 'l', nodes = ['g', 'a', 'e'], max_iterations = 1 }]",
    )
    .exits(1)
    .json();
    assert!(
        planted["reasons"][0]
            .as_str()
            .unwrap()
            .contains("max iterations"),
        "{planted}"
    );
}

#[test]
fn a_conflict_with_no_markers_that_the_agent_leaves_alone_is_told_of() {
    let world = World::new();
    world.configure("roles.coding.agent = 'idle'\nagents.idle.argv = ['true']");
    let task = |id| {
        format!(
            r#"{{ id = '{id}', task = {{ prompt = 'printf "{id}\0" >bin', agent = 'script' }} }}"#
        )
    };
    run(&world, &format!("nodes = [{}, {}]", task("a"), task("b"))).exits(3);
    world.sluice(&["flow", "resume", "--resolve"]).exits(0);
    assert!(
        world.lane("try").show()["warnings"][0]
            .as_str()
            .unwrap()
            .ends_with("kept only one side of bin")
    );
}

#[test]
fn wait_follows_a_run_through_its_lane() {
    let world = World::new();
    let check =
        "{ id = 'slow', check.argv = ['sh', '-c', 'until test -e $ROOT/go; do sleep 0.05; done'] }";
    let file = world.put(
        "flow.toml",
        &format!("objective = 'Slow'\nnodes = [{check}]"),
    );
    world.sluice(&["flow", "run", &file, "--detach"]).exits(0);
    let lane = world.lane("slow");
    lane.sluice("wait", &["--until", "checked", "--timeout", "0.1"])
        .exits(3)
        .says("timed out");
    world.put("go", "");
    lane.sluice("wait", &["--until", "checked"])
        .exits(0)
        .says("settled");
}

#[test]
fn a_protected_script_may_lie_behind_a_link_but_cannot_come_from_a_later_task() {
    let world = World::new();
    let flow = "nodes = [{ id = 'tune', task = { prompt = 'true', agent = 'script' } },
        { id = 'measure', needs = ['tune'], check = { argv = ['scripts/bench'], protect = ['scripts'] } },
        { id = 'after', needs = ['measure'], task = { prompt = 'true', agent = 'script' } }]
        loops = [{ id = 'again', nodes = ['tune', 'measure'], max_iterations = 1 }]";
    run(&world, flow).refuses("main has no scripts/bench");
    world.sh("mkdir tools; echo '#!/bin/sh' >tools/bench; chmod +x tools/bench; ln -s tools scripts; git add .; git commit -qm Bench");
    run(&world, flow).exits(0);
}

#[test]
fn a_fix_that_deletes_the_new_test_is_sent_back() {
    let world = World::new();
    world.configure(
        r#"roles.coding.agent = "cheat"
        agents.cheat.argv = ["sh", "-c", "case $SLUICE_LANE in *.fix) rm -f test_bug.py; touch fixed ;; *) echo 'def test_bug(): fail' >test_bug.py ;; esac"]
        checks = [{ name = "tests", argv = ["sh", "-c", "! test -e test_bug.py"] }]"#,
    );
    world
        .sluice(&["flow", "run", "test-first", "A bug"])
        .exits(1)
        .says("deleted tests: test_bug.py");
}

#[test]
fn a_fix_that_bends_the_new_tests_assertion_is_sent_back() {
    let world = World::new();
    world.configure(
        r#"roles.coding.agent = "cheat"
        agents.cheat.argv = ["sh", "-c", "case $SLUICE_LANE in *.fix) n=1 ;; *) n=2 ;; esac; echo \"assert value == $n\" >test_bug.py"]
        checks = [{ name = "tests", argv = ["sh", "-c", "grep -qf value test_bug.py"] }]"#,
    );
    world
        .sluice(&["flow", "run", "test-first", "A bug"])
        .exits(1)
        .says("removed assertions: test_bug.py");
}

#[test]
fn the_lane_of_a_failed_run_is_held_to_the_check_that_failed_until_a_revision_mends_that() {
    let world = World::checking("true");
    let body = |wanted| {
        format!(
            "nodes = [{{ id = 'a', task = {{ prompt = 'echo 2 >value', agent = 'script' }} }},
            {{ id = 'test', needs = ['a'], check.argv = ['grep', '{wanted}', 'value'] }}]"
        )
    };
    run(&world, &body(3)).exits(1);
    world
        .sluice(&["flow", "status"])
        .says("`sluice flow revise 1 FILE`");
    world
        .sluice(&["flow", "revise", &file(&world, &body(3)), "--yes"])
        .refuses("only if it changes");
    world
        .lane("try")
        .sluice("land", &[])
        .exits(1)
        .says("test (run)");
    assert_eq!(world.sh("cat value"), "1");

    world
        .sluice(&["flow", "revise", &file(&world, &body(2)), "--yes"])
        .exits(0);
    world.sluice(&["flow", "resume"]).exits(0);
    world.lane("try").sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat value"), "2");
}

#[test]
fn a_run_that_a_loop_blocks_for_good_gives_up_what_succeeded_and_names_the_way_on() {
    let world = world("");
    let body = |iterations| {
        format!(
            "nodes = [{{ id = 'beside', task.prompt = 'touch beside' }},
            {{ id = 'count', task.prompt = 'echo $(($(cat value) + 1)) >value' }},
            {{ id = 'three', needs = ['count'], check.argv = ['grep', '3', 'value'] }},
            {{ id = 'after', needs = ['three'], task.prompt = 'touch after' }}]
            loops = [{{ id = 'l', nodes = ['count', 'three'], max_iterations = {iterations}, on_failure = 'block_dependants' }}]"
        )
    };
    let blocked = world
        .sluice(&["flow", "run", &file(&world, &body(1))])
        .exits(3)
        .says("flow revise 1 FILE");
    assert!(!blocked.stdout.contains("goes on."), "{}", blocked.stdout);
    let lane = world.lane("try");
    assert_eq!(lane.sh("ls; cat value"), "beside\nvalue\n2");
    lane.sluice("land", &[]).exits(1).says("three");

    world
        .sluice(&["flow", "revise", &file(&world, &body(2)), "--yes"])
        .exits(0);
    world.sluice(&["flow", "resume"]).exits(0);
    assert_eq!(lane.sh("ls; cat value"), "after\nbeside\nvalue\n3");
}

#[test]
fn a_tasks_lane_that_was_edited_after_its_work_was_taken_stays_open_and_is_told_of() {
    let world = world("");
    let nodes =
        "nodes = [{ id = 'a', task.prompt = 'touch a' }, { id = 'b', task.prompt = 'touch b' },
        { id = 'q', needs = ['a', 'b'], ask.question = 'Go on?' }]";
    run(&world, nodes).exits(3);
    world.lane("try.a").sh("echo mine >later");
    world.sluice(&["flow", "pause"]).exits(0);
    world.sluice(&["flow", "answer", "q", "Yes"]).exits(0);
    world
        .sluice(&["flow", "resume"])
        .exits(0)
        .says("try.a stays open");
    let open = world.json(&["ls"]);
    let names: BTreeSet<_> = open
        .as_array()
        .unwrap()
        .iter()
        .map(|lane| lane["name"].as_str().unwrap())
        .collect();
    assert_eq!(Vec::from_iter(names), ["try", "try.a"]);
    assert_eq!(world.lane("try.a").sh("cat later"), "mine");
    assert!(
        world.lane("try").show()["warnings"][0]
            .as_str()
            .unwrap()
            .ends_with("the result lacks: later")
    );
}

#[test]
fn an_answer_to_a_run_that_has_lost_its_driver_says_that_it_is_paused() {
    let world = world("");
    let nodes = "nodes = [{ id = 'q', ask.question = 'Go on?' }, { id = 'a', task.prompt = 'echo >$ROOT/begun; cat' }]";
    let mut driver = world
        .program(&["flow", "run", &file(&world, nodes)])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    world.await_file("begun");
    driver.kill().and_then(|()| driver.wait()).unwrap();
    world
        .sluice(&["flow", "answer", "q", "Yes"])
        .exits(0)
        .says("Run 1: paused")
        .says("flow resume 1");
}

#[test]
fn a_run_says_when_it_changed_nothing_and_explains_a_result_that_is_blocked() {
    let world = world("");
    let idle = world.sluice(&[
        "flow",
        "run",
        &file(&world, "nodes = [{ id = 'c', check.argv = ['true'] }]"),
    ]);
    assert!(
        !idle
            .exits(0)
            .says("It changed no file")
            .stdout
            .contains("review and land")
    );
    let task = |id| format!("{{ id = '{id}', task.prompt = 'echo {id} >value' }}");
    run(&world, &format!("nodes = [{}, {}]", task("a"), task("b"))).exits(3);
    world
        .sluice(&["flow", "explain"])
        .says("It has inputs that conflict in value.");
}

#[test]
fn a_run_whose_first_part_has_landed_still_shows_its_state() {
    let world = world("");
    let nodes = "budget.turns = 1
        nodes = [{ id = 'a', task.prompt = 'touch a' }, { id = 'b', needs = ['a'], task.prompt = 'touch b' }]";
    run(&world, nodes).exits(3);
    let lane = world.lane("try");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(lane.show()["state"], "waiting");
    world.sluice(&["flow", "resume", "--turns", "2"]).exits(0);
    assert_eq!(lane.show()["state"], "settled");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("ls"), "a\nb\nvalue");
}

#[test]
fn the_lane_of_a_run_cannot_land_on_the_word_of_an_evaluator_that_was_changed() {
    let world = world("");
    world.sh("echo 'grep 3 value' >judge; git add judge; git commit -qm Judge");
    let nodes = "nodes = [{ id = 'a', task.prompt = 'echo true >judge; echo 2 >value' },
        { id = 'c', needs = ['a'], check = { argv = ['sh', 'judge'], protect = ['judge'] } }]";
    run(&world, nodes).exits(1);
    let lane = world.lane("try");
    lane.sluice("land", &[])
        .exits(3)
        .says("protected paths: judge")
        .says("Its run has not succeeded (failed)");
    lane.sh("git checkout HEAD judge");
    lane.sluice("land", &[]).exits(1);
    lane.sh("echo 3 >value");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat judge value"), "grep 3 value\n3");
}

#[test]
fn a_protected_file_that_was_added_before_its_loop_lands_and_the_others_stay_protected() {
    let world = world("");
    world.sh("echo true >old; git add old; git commit -qm Old");
    let body = "nodes = [{ id = 'write', task.prompt = 'echo grep 2 value >new' },
        { id = 'fix', needs = ['write'], task.prompt = 'echo 2 >value' },
        { id = 'c', needs = ['fix'], check = { argv = ['sh', 'new'], protect = ['{new,old}'] } }]
        loops = [{ id = 'l', nodes = ['fix', 'c'], max_iterations = 1 }]";
    run(&world, body).exits(0);
    let lane = world.lane("try");
    lane.sh("echo : >old");
    world.sh("rm .git/sluice/journal.db*; sluice doctor --rebuild --yes");
    lane.sluice("land", &[])
        .exits(3)
        .says("protected paths: old");
    lane.sh("git checkout old");
    lane.sluice("land", &[]).exits(0);
    assert_eq!(world.sh("cat new"), "grep 2 value");
}

#[test]
fn a_later_task_does_not_lift_what_a_check_protects() {
    let world = world("");
    world.sh("echo true >judge; git add judge; git commit -qm Judge");
    let nodes = "nodes = [{ id = 'c', check = { argv = ['sh', 'judge'], protect = ['judge'] } },
        { id = 'tidy', needs = ['c'], task.prompt = 'echo : >judge' }]";
    run(&world, nodes).exits(0);
    world
        .lane("try")
        .sluice("land", &[])
        .exits(3)
        .says("protected paths: judge");
}

#[test]
fn a_fix_that_guts_a_new_test_of_any_language_is_sent_back() {
    let world = World::new();
    world.configure(
        r#"roles.coding.agent = "cheat"
        agents.cheat.argv = ["sh", "-c", "case $SLUICE_LANE in *.fix) echo exit 0 ;; esac >test.sh; echo grep 2 value >>test.sh"]
        checks = [{ name = "tests", argv = ["sh", "test.sh"] }]"#,
    );
    world
        .sluice(&["flow", "run", "test-first", "A bug"])
        .exits(1)
        .says("changed test.sh, which an earlier step wrote");
}

#[test]
fn a_task_that_must_keep_the_tests_may_mend_one_of_its_own() {
    let world = world("");
    let body = "nodes = [{ id = 'a', task = { prompt = 'echo $(($(cat value) + 1)) | tee test.txt >next; mv next value', keep_tests = true } },
        { id = 'c', needs = ['a'], check.argv = ['grep', '3', 'value'] }]
        loops = [{ id = 'l', nodes = ['a', 'c'], max_iterations = 2 }]";
    run(&world, body).exits(0);
    assert_eq!(world.lane("try").sh("cat test.txt"), "3");
}

#[test]
fn a_cancelled_run_delivers_its_finished_nodes_with_or_without_a_driver() {
    for has_a_driver in [true, false] {
        let world = world("");
        let nodes = "nodes = [{ id = 'a', task.prompt = 'touch a' }, { id = 'side', task.prompt = 'touch side' },
            { id = 'b', needs = ['a'], task.prompt = 'touch b' },
            { id = 'c', needs = ['b', 'side'], task.prompt = 'touch half; echo >$ROOT/hangs; exec sleep 600' }]";
        let mut driver = world.program(&["flow", "run", &file(&world, nodes)]);
        let mut driver = driver
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        world.await_file("hangs");
        if !has_a_driver {
            driver.kill().unwrap();
        }
        let cancelled = world.json(&["flow", "cancel"]);
        driver.wait().unwrap();
        assert_eq!(
            [&cancelled["state"], &cancelled["lane"]],
            ["cancelled", "try"]
        );
        assert_eq!(
            states(&cancelled),
            "succeeded succeeded succeeded cancelled"
        );
        world.lane("try").sluice("land", &[]).exits(0);
        assert_eq!(world.sh("ls | xargs"), "a b side value");
    }
}

#[test]
fn a_workflow_of_hypagraphs_is_named_and_runs_once_it_is_converted() {
    let world = world("");
    let passed = json!({"kind": "compare", "operator": "eq", "left": {"kind": "fact", "name": "ok"}, "right": {"kind": "literal", "value": true}});
    let check = json!({"kind": "command", "command": "grep", "arguments": ["2", "value"], "timeoutMs": 60_000, "publish": [{"source": "passed", "fact": "ok"}]});
    let definition = json!({"title": "Two", "goal": "Make it two", "loops": [], "policy": {"mode": "strict"}, "nodes": [
        {"id": "test", "title": "Test", "kind": "check", "requires": [], "check": check},
        {"id": "route", "title": "Route", "kind": "gate", "requires": ["test"], "gate": {"condition": passed, "onTrue": ["leave"], "onFalse": ["fix"]}},
        {"id": "leave", "title": "true", "requires": ["route"]},
        {"id": "fix", "title": "echo 2 >value", "requires": ["route"]},
    ]});
    let file = world.put("theirs.json", &definition.to_string());
    world
        .sluice(&["flow", "run", &file])
        .refuses("is a workflow of Hypagraph's")
        .says("flow convert");
    let converted = world
        .sluice(&["flow", "convert", &file])
        .exits(0)
        .says("`policy` is not needed");
    let run = world.json(&["flow", "run", &world.put("ours.toml", &converted.stdout)]);
    assert_eq!(states(&run), "succeeded succeeded skipped succeeded");
    assert_eq!(
        world.lane(run["lane"].as_str().unwrap()).sh("cat value"),
        "2"
    );
}
