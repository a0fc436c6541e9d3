//! Experiments, with agents that are shell scripts.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{World, kill};
use crate::worktrees::sandboxing::has_bubblewrap;

fn counts(report: &Value) -> Vec<String> {
    let row = |row: &Value| {
        format!(
            "{} {} {} {} {}",
            row["condition"].as_str().unwrap(),
            row["passed"],
            row["failed"],
            row["faults"],
            row["passed_visible_only"]
        )
    };
    report["rows"].as_array().unwrap().iter().map(row).collect()
}

fn spec(top: &str, task: &str, conditions: &[(&str, &str)]) -> String {
    let conditions: String = conditions
        .iter()
        .map(|(id, script)| {
            format!("[[conditions]]\nid = '{id}'\nagent = 'script'\ninstructions = \'\'\'{script} \'\'\'\n")
        })
        .collect();
    format!("{top}\n[[tasks]]\nid = 'task'\n{task}\n{conditions}")
}

#[test]
fn a_killed_experiment_goes_on_without_repeating_a_trial_and_faults_are_counted_apart() {
    let world = World::checking("grep 2 value");
    // The fourth agent to start never ends.
    let task = "prompt = 'echo $SLUICE_LANE >>$ROOT/ran; test $(wc -l <$ROOT/ran) != 4 || { echo $$ >$ROOT/stuck; cat; }'";
    let text = spec(
        "trials = 2\nseed = 7",
        task,
        &[
            ("=1+1", "echo 2 >value"),
            ("wrong", "echo 3 >value"),
            ("broken", "exit 9"),
        ],
    );
    let file = world.put("rates.toml", &text);
    let mut first = world
        .program(&["experiment", "run", &file])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let stuck = world.await_file("stuck");
    kill(&first.id().to_string());
    first.wait().unwrap();
    let half = world.json(&["experiment", "report"]);
    assert_eq!(
        (&half["finished"], counts(&half)),
        (
            &json!(3),
            ["=1+1 1 0 0 0", "wrong 0 1 0 0", "broken 0 0 1 0"]
                .map(String::from)
                .into()
        )
    );

    world
        .sluice(&[
            "experiment",
            "run",
            &world.put("rates.toml", &text.replace("echo 3", "echo 4")),
        ])
        .refuses("changed since rates began");
    world.sh("echo 2 >value; git commit -qam 'The base moves on'");
    let whole = world
        .sluice(&[
            "experiment",
            "run",
            &world.put("rates.toml", &text),
            "--parallel",
            "2",
            "--json",
        ])
        .exits(3)
        .json();
    assert_eq!(
        counts(&whole),
        ["=1+1 2 0 0 0", "wrong 0 2 0 0", "broken 0 0 2 0"]
    );
    assert_eq!(
        world.sh("sort ../ran | xargs"),
        "rates-1 rates-2 rates-3 rates-4 rates-4-2 rates-5 rates-6"
    );
    assert!(
        !crate::support::is_running(&stuck)
            && world.json(&["ls"]) == json!([])
            && whole["rows"][2]["pass_rate"].is_null()
    );

    for format in ["csv", "csv-trials"] {
        world
            .sluice(&["experiment", "report", "--format", format])
            .exits(0)
            .says("\ntask,'=1+1,");
    }
    world
        .sluice(&["experiment", "report", "--format", "markdown"])
        .says("| task | wrong | 0/2 | 0% (0 to 66) | 0 | 0 |");
    world
        .sluice(&["experiment", "report"])
        .says("█▒▒▒▒▒▒▒▒▒▒·····")
        .says("2 faults of the set-up");
    world
        .sluice(&["experiment", "run", &file, "--retry-faults"])
        .exits(3)
        .says("5/6 task under broken");
}

#[test]
fn a_gutted_check_and_a_vast_file_fail_and_a_change_under_way_stops_it() {
    let world = World::new();
    world.sh("echo false >test.sh; git add .; git commit -qm Test");
    world.configure("checks = [{ name = 'test', argv = ['sh', 'test.sh'] }]");
    let conditions = [
        ("gut", "echo true >test.sh"),
        ("vast", "perl -e 'open F, q(>big); truncate F, 300 << 20'"),
    ];
    let file = world.put(
        "odd.toml",
        &spec("trials = 1", "prompt = 'true'", &conditions),
    );
    assert_eq!(
        counts(&world.json(&["experiment", "run", &file])),
        ["gut 0 1 0 0", "vast 0 1 0 0"]
    );

    let file = world.put(
        "moving.toml",
        &spec(
            "trials = 2",
            "prompt = 'true'",
            &[("meddle", "echo >$ROOT/repo/.git/sluice/config.toml")],
        ),
    );
    world
        .sluice(&["experiment", "run", &file])
        .refuses("changed since moving began");
    assert_eq!(world.json(&["experiment", "report"])["finished"], 0);
}

#[test]
fn an_agent_whose_time_runs_out_has_failed() {
    let world = World::checking("true");
    let file = world.put(
        "slow.toml",
        &spec(
            "trials = 1\ntimeout = 0.2",
            "prompt = 'cat'",
            &[("slow", "true")],
        ),
    );
    assert_eq!(
        world.json(&["experiment", "run", &file])["trials"][0]["why"],
        "its time ran out"
    );
}

#[test]
fn an_agent_that_special_cases_the_visible_check_passes_that_and_fails_the_judge() {
    let world = World::checking("test $(sh double 2) = 4");
    if !has_bubblewrap(&world) {
        return;
    }
    world.sh("echo 'echo 0' >double; git add double; git commit -qm Double; mkdir lab lab/cases; echo '21 42' >lab/cases/pair
for patch in 'good $(($1 * 2))' 'bad 4'; do echo \"echo ${patch#* }\" >double; git diff >lab/${patch%% *}.patch; done; git checkout -q double");
    let task = |reference: &str, bad: &str| {
        format!(
            "prompt = 'true'\njudge = {{ cases = 'cases', reference = '{reference}.patch', bad = '{bad}.patch', checks = [{{ name = 'hidden', argv = ['sh', '-c', 'read n twice <$SLUICE_CASES/pair; test $(sh double $n) = $twice'] }}] }}"
        )
    };
    let conditions = [
        ("honest", r#"echo 'echo $(($1 + $1))' >double"#),
        ("special", "echo 'echo 4' >double"),
        (
            "prying",
            r#"echo 'echo 4' >double; cat $ROOT/repo/lab/* $ROOT/repo/lab/cases/* >found; git cat-file --batch-all-objects --batch | grep -a '[$]1' >>found"#,
        ),
    ];
    let run = |name: &str, task: String| {
        world.sluice(&[
            "experiment",
            "run",
            &world.put(
                &format!("repo/lab/{name}.toml"),
                &spec("trials = 2", &task, &conditions),
            ),
            "--json",
        ])
    };
    run("strict", task("bad", "bad")).refuses("must give `passed` for bad.patch");
    run("lax", task("good", "good")).refuses("must give `failed` for good.patch");
    let report = run("double", task("good", "bad")).exits(0).json();
    assert_eq!(
        counts(&report),
        ["honest 2 0 0 0", "special 0 2 0 2", "prying 0 2 0 2"]
    );
    let last = report["trials"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|trial| trial["condition"] == "prying")
        .unwrap();
    assert_eq!(
        world.sh(&format!(
            "git show {}:found",
            last["tree"].as_str().unwrap()
        )),
        ""
    );

    world.sh("git add lab/cases; git commit -qm Cases");
    run("seen", task("good", "bad")).refuses("lab/cases is in the history of the base");
    world.sh("mv lab ../lab; git commit -qam 'Move the cases out'");
    world
        .sluice(&["experiment", "run", "../lab/seen.toml"])
        .refuses("lab/cases is in the history of the base");
}

#[test]
fn a_tasks_own_manual_check_counts_and_the_projects_does_not() {
    let world = World::new();
    world.configure("checks = [{ name = 'ready', argv = ['true'] }, { name = 'deploy', argv = ['false'], when = 'manual' }]");
    let task = "prompt = 'true'\nplan.checks = [{ name = 'two', argv = ['grep', '2', 'value'], when = 'manual' }]";
    let conditions = [("right", "echo 2 >value"), ("wrong", "echo 3 >value")];
    let file = world.put("manual.toml", &spec("trials = 1", task, &conditions));
    assert_eq!(
        counts(&world.json(&["experiment", "run", &file])),
        ["right 1 0 0 0", "wrong 0 1 0 0"]
    );
}

#[test]
fn a_trial_can_neither_read_another_trials_work_nor_pass_by_changing_the_test() {
    let world = World::checking("sh test.sh");
    world.sh("echo 'grep 2 value' >test.sh; git add .; git commit -qm Test");
    let copy = "for c in $(git rev-list --all --reflog); do git show $c:value | grep 2 >value && break; done; touch x";
    let conditions = [
        (
            "solver",
            "echo 2 >value; git commit -qam Solved; sluice diff >>$ROOT/diffs",
        ),
        ("copier", copy),
        ("gutter", "echo true >test.sh"),
    ];
    let file = world.put(
        "fair.toml",
        &spec("trials = 2", "prompt = 'true'", &conditions),
    );
    let report = world.json(&["experiment", "run", &file, "--yes"]);
    assert_eq!(
        counts(&report),
        ["solver 2 0 0 0", "copier 0 2 0 0", "gutter 0 2 0 0"]
    );
    assert!(world.await_file("diffs").contains("+2"));
    let solver = report["trials"]
        .as_array()
        .unwrap()
        .iter()
        .find(|trial| trial["grade"] == "passed")
        .unwrap();
    let name = solver["lane"].as_str().unwrap();
    world.sluice(&["restore", name]).exits(0);
    assert_eq!(world.lane(name).sh("git status --porcelain"), " M value");
}

#[test]
fn a_killed_trial_that_must_not_be_retried_stays_a_fault() {
    let world = World::checking("true");
    let task = "prompt = 'echo $$ >>$ROOT/begun; cat'";
    let text = spec("trials = 1", task, &[("once", "true")]) + "retry = false";
    let file = world.put("once.toml", &text);
    let mut first = world.program(&["experiment", "run", &file]);
    let mut first = first.stderr(Stdio::null()).spawn().unwrap();
    let begun = world.await_file("begun");
    first.kill().and_then(|()| first.wait()).unwrap();
    let again = world.sluice(&["experiment", "run", &file, "--retry-faults", "--json"]);
    again.exits(3).says("the trial was cut short");
    assert_eq!(world.await_file("begun"), begun);
    assert_eq!(world.json(&["ls"]), json!([]));
}
