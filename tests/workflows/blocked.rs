//! Tasks that declare themselves blocked, and the automatic revision, with scripts for agents.

use serde_json::{Value, json};

use crate::support::killer::Killer;
use crate::support::{Ran, World, until};
use crate::worktrees::sandboxing::has_bubblewrap;

/// It runs a task's prompt as a script. Asked for a revision, it runs `$ROOT/reviser`.
const AGENT: &str = r#"roles.coding.agent = "both"
agents.both.argv = ["sh", "-c", '''if grep -q "^Revise a blocked" "$0"; then cp "$0" $ROOT/question; echo >>$ROOT/asked; sh $ROOT/reviser; else eval "$(sed '1,2d; /^# /,$d' "$0")"; fi''', "{prompt_file}"]
"#;

const FLOW: &str = r#"objective = "Build it"
checks = [{ name = "built", argv = ["test", "-e", "built"] }]
[[nodes]]
id = "build"
task = { prompt = "if test -e schema; then touch built; else sluice flow block --kind KIND \"no schema, says $API_TOKEN\"; fi", paths = ["schema", "built"], verify = ["built"] }
"#;

const ADDITION: &str =
    "tasks = [{ id = 'schema', prompt = 'touch schema' }]\nneeds.build = ['schema']";

fn world(config: &str, draft: &str) -> World {
    let mut world = World::new();
    world.configure(&format!("{AGENT}{config}"));
    (world.env).insert("API_TOKEN".into(), "swordfish-0123456789".into());
    world.put("draft", draft);
    world.put("reviser", "cp $ROOT/draft sluice-revision.toml");
    world
}

fn file(world: &World, kind: &str) -> String {
    world.put("flow.toml", &FLOW.replace("KIND", kind))
}

fn run(world: &World, kind: &str) -> Ran {
    world.sluice(&["flow", "run", &file(world, kind), "--json"])
}

fn times_asked(world: &World) -> usize {
    std::fs::read(world.root.join("asked")).map_or(0, |lines| lines.len())
}

fn status(world: &World) -> Value {
    world.json(&["flow", "status"])
}

#[test]
fn a_blocked_task_gets_the_work_that_it_lacks_and_the_run_shows_what_was_added() {
    let world = world("", ADDITION);
    let run = run(&world, "repository").exits(0).json();
    assert_eq!(
        run["revision"],
        json!({"state": "applied", "blocked": ["build"], "lane": "build.revision", "reason": null,
            "tasks": ["schema"], "edges": [{"from": "schema", "to": "build"}]})
    );
    assert_eq!(run["turns"], 4);
    assert_eq!(run["nodes"][0]["added"], false);
    assert_eq!(run["nodes"][1]["added"], true);
    assert_eq!(world.lane("build").sh("ls"), "built\nschema\nvalue");
    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1);
    world
        .sluice(&["flow", "status"])
        .says("added task")
        .says("The automatic revision added the task schema, and made build need schema.");
    world.sluice(&["flow", "export"]).says("schema (added)");
    world
        .sluice(&["brief", "build.build"])
        .says("sluice flow block --kind");
    let question = world.await_file("question");
    assert!(
        question.contains("no schema, says [API_TOKEN]") && question.contains("- built: test -e"),
        "{question}"
    );
    world.sh("! sluice flow history | grep swordfish");
}

#[test]
fn a_revision_that_is_refused_or_missing_leaves_the_run_blocked_and_is_not_asked_for_again() {
    let with = |more: &str| ADDITION.replace("'touch schema'", &format!("'touch schema', {more}"));
    let command = format!("{ADDITION}\nchecks = [{{ name = 'x', argv = ['touch', '../ran'] }}]");
    for (draft, reason) in [
        (Some(command), "unknown key `checks`"),
        (Some(with("model = '--yolo'")), "unknown key `model`"),
        (Some(with("paths = ['**']")), "could change paths"),
        (Some("give_up = 'no idea'".into()), "gave up: no idea"),
        (None, "left no sluice-revision.toml"),
    ] {
        let world = world("", draft.as_deref().unwrap_or_default());
        if draft.is_none() {
            world.put("reviser", "ln -s $ROOT/draft sluice-revision.toml");
        }
        let run = run(&world, "repository").exits(3).json();
        assert_eq!(run["state"], "blocked");
        assert_eq!(run["revision"]["state"], "failed");
        assert!(
            run["reasons"][1].as_str().unwrap().contains(reason),
            "{run}"
        );
        assert_eq!(run["nodes"].as_array().unwrap().len(), 1);
        assert_eq!(
            run["nodes"][0]["blocker"],
            json!({"kind": "repository", "reason": "no schema, says [API_TOKEN]"})
        );
        if draft.is_none() {
            world.sluice(&["flow", "resume"]).exits(3).says(reason);
            world.lane("build.build").sh("touch schema");
            world.sluice(&["flow", "resume"]).exits(0);
        }
        assert_eq!(times_asked(&world), 1);
    }
}

#[test]
fn there_is_no_revision_for_an_outside_cause_or_with_repairs_turned_off() {
    for (config, kind) in [("", "external"), ("autopilot.repair = 0", "repository")] {
        let world = world(config, ADDITION);
        let run = run(&world, kind).exits(3).json();
        assert_eq!(run["nodes"][0]["blocker"]["kind"], kind);
        assert_eq!(run["revision"], Value::Null);
        assert_eq!(run["turns"], 1);
        assert_eq!(times_asked(&world), 0);
    }
}

#[test]
fn an_agent_can_declare_only_its_own_task_blocked() {
    let world = world("", "");
    let block = ["flow", "block", "--kind", "external", "No key"];
    world.sluice(&block).exits(2).says("only a lane's agent");
    let wait = "until test -e $ROOT/go; do sleep 0.05; done";
    world.put(
        "agent",
        "until test -d ../two.waiter; do sleep 0.05; done
        sluice flow block --kind external ' ' 2>$ROOT/blank
        git init -q $ROOT/other; sluice -C $ROOT/other flow block --kind external No 2>$ROOT/project
        cd ../two.waiter; sluice flow block --kind external 'No key' >$ROOT/said",
    );
    let nodes = format!(
        "objective = 'Two'\nnodes = [{{ id = 'waiter', task.prompt = '{wait}' }}, {{ id = 'stray', task.prompt = 'sh $ROOT/agent' }}]"
    );
    let file = world.put("flow.toml", &nodes);
    world.sluice(&["flow", "run", &file, "--detach"]).exits(0);
    assert!(world.await_file("said").contains("task stray is blocked"));
    assert!(world.await_file("blank").contains("the reason is empty"));
    assert!(world.await_file("project").contains("not in this project"));
    world.open(&["cd ../two.waiter; sluice flow block --kind external No 2>$ROOT/outsider"]);
    assert!(world.await_file("outsider").contains("not a task"));
    world.put("go", "");
    until("the run to block", || status(&world)["state"] == "blocked");
    assert_eq!(status(&world)["nodes"][0]["state"], "succeeded");
}

#[test]
fn a_sandboxed_task_can_declare_and_its_revision_is_written_in_a_sandbox() {
    let world = World::new();
    if !has_bubblewrap(&world) {
        return;
    }
    let draft =
        "tasks = [{ id = \"schema\", prompt = \"touch schema\" }]\nneeds.build = [\"schema\"]";
    world.put("repo/draft", draft);
    world.sh("git add draft; git commit -qm Draft");
    let reviser = r#"cp "$0" $ROOT/question; echo >>$ROOT/asked; sh $ROOT/reviser"#;
    world.configure(&AGENT.replace(reviser, "cp draft sluice-revision.toml"));
    let file = file(&world, "repository");
    let run = world.json(&["flow", "run", &file, "--sandbox=offline"]);
    assert_eq!(run["revision"]["state"], "applied");
    for lane in ["build.revision", "build.schema"] {
        let shown = world.json(&["show", lane]);
        assert_eq!(shown["sandbox"], world.json(&["show", "build"])["sandbox"]);
        assert!(!shown["sandbox"].is_null() && shown["sandbox"] != false);
    }
}

#[test]
fn a_revision_that_arrives_after_the_operators_own_is_dropped() {
    let world = world("", ADDITION);
    world.put(
        "reviser",
        "cp $ROOT/draft sluice-revision.toml; until test -e $ROOT/go; do sleep 0.05; done",
    );
    let file = file(&world, "repository");
    world.sluice(&["flow", "run", &file, "--detach"]).exits(0);
    world.await_file("asked");
    world.sluice(&["ls"]).says("revising the workflow");
    let mine = world.put("mine.toml", &FLOW.replace("test -e schema", "true"));
    world.sluice(&["flow", "revise", &mine, "--yes"]).exits(0);
    world.put("go", "");
    until("the run to end", || status(&world)["state"] == "succeeded");
    let run = status(&world);
    assert_eq!(run["revision"]["state"], "failed");
    assert_eq!(run["nodes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_driver_killed_at_any_step_of_the_revision_asks_for_it_once() {
    let world = world("", ADDITION);
    let Some(mut killer) = Killer::new(&world) else {
        return;
    };
    killer.commits_only = true;
    let file = file(&world, "repository");
    let stage = || {
        let shown = world.sluice(&["flow", "status", "--json"]).json();
        shown["revision"]["state"].clone()
    };
    (1..).find(|step| {
        assert!(killer.kill_at(*step, &["flow", "run", &file]));
        stage() == "asked"
    });
    let mut killed_while_asked = 0;
    // Its first commit only says that the run has resumed.
    for step in 2.. {
        if !killer.kill_at(step, &["flow", "resume"]) || stage() != "asked" {
            break;
        }
        killed_while_asked += 1;
    }
    world.sluice(&["flow", "resume"]).exits(0);
    assert!(killed_while_asked > 0, "{killed_while_asked}");
    assert_eq!(times_asked(&world), 1);
    let asked = world.json(&["flow", "history", "--kind", "revision_asked"]);
    assert_eq!(asked.as_array().unwrap().len(), 1);
}
