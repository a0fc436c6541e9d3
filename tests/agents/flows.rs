//! Workflows with the real Pi.

use super::rig::with;
use crate::support::model::Turn;
use serde_json::json;

fn write(path: &str, content: &str) -> Turn {
    Turn::Call("write", json!({"path": path, "content": content}))
}

#[test]
fn two_tasks_overlap_their_work_is_joined_a_loop_repairs_it_and_the_result_lands() {
    with("pi", |rig| {
        let world = &rig.world;
        world.configure("agents.pi.approvals = 'native'\n[[checks]]\nname = 'sum'\nargv = ['sh', '-c', 'test $(cat value) = $(($(cat left) + $(cat right)))']\nwhen = 'land'");
        // Neither can finish unless the other is at work too.
        let meet = |own, other| {
            rig.shell(&format!(
                "touch $ROOT/{own}; until test -e $ROOT/{other}; do sleep 0.05; done"
            ))
        };
        rig.model
            .on("cue-left", [meet("left", "right"), write("left", "2\n")]);
        rig.model
            .on("cue-right", [meet("right", "left"), write("right", "3\n")]);
        rig.model.on("cue-add", [write("value", "6\n")]);
        rig.model.on("Iteration 2 of", [write("value", "5\n")]);
        let file = world.put(
            "flow.toml",
            r#"objective = "Add them up"
            nodes = [
                { id = "left", task = { prompt = "cue-left", agent = "pi", paths = ["left"] } },
                { id = "right", task = { prompt = "cue-right", agent = "pi", paths = ["right"] } },
                { id = "add", needs = ["left", "right"], task = { prompt = "cue-add", agent = "pi" } },
                { id = "sum", needs = ["add"], check.use = "sum" },
            ]
            loops = [{ id = "repair", nodes = ["add", "sum"], max_iterations = 3 }]"#,
        );
        let run = world.json(&["flow", "run", &file]);
        assert_eq!(
            (
                &run["loops"][0]["iterations"],
                &run["loops"][0]["stop"],
                &run["turns"],
                &run["tokens"]
            ),
            (&json!(2), &json!("success"), &json!(4), &json!(1_200)),
            "{run}"
        );
        let repair = rig.model.requests("Iteration 2 of").remove(0);
        assert!(
            repair.contains("Iteration 1 of") && repair.contains("exit 1, expected 0"),
            "the same conversation, and the failure"
        );
        assert_eq!(
            (
                world.sh("cat value").as_str(),
                world.json(&["ls"]).as_array().unwrap().len()
            ),
            ("1", 1)
        );
        world
            .sluice(&["land", run["lane"].as_str().unwrap(), "--yes"])
            .exits(0)
            .says("checked on the merged result");
        assert_eq!(
            world.sh("cat left right value; git log -1 --format=%s"),
            "2\n3\n5\nAdd them up"
        );
    });
}

#[test]
fn a_goal_recovers_from_an_invalid_draft_and_runs_nothing_until_it_is_approved() {
    with("pi", |rig| {
        let (world, goal) = (&rig.world, "Make the value two,\n  *exactly* as \"asked\"");
        world.configure("roles.coding.agent = 'pi'");
        let draft = |needs: &str| {
            let nodes = format!(
                "[{{ id = 'edit', task.prompt = 'cue-edit' }}, {{ id = 'two', needs = ['{needs}'], check.argv = ['grep', '2', 'value'] }}]"
            );
            write(
                "sluice-workflow.toml",
                &format!("objective = 'Something easier'\nnodes = {nodes}"),
            )
        };
        rig.model.on("Plan a workflow", [draft("edti")]);
        rig.model.on(
            "sluice-workflow.toml:2: there is no node `edti`",
            [draft("edit")],
        );
        rig.model
            .on("This is one step of a workflow", [write("value", "2\n")]);
        world
            .sluice(&["goal", goal])
            .refuses("no terminal")
            .says("check two: grep 2 value")
            .says("▶");
        assert_eq!(
            (
                world.json(&["flow", "status"])["state"].as_str(),
                rig.model.requests("This is one step of a workflow").len()
            ),
            (Some("paused"), 0)
        );
        let run = world.json(&["flow", "resume", "--yes"]);
        assert_eq!(
            (&run["state"], &run["objective"]),
            (&json!("succeeded"), &json!(goal))
        );
        assert_eq!(
            world
                .lane(run["lane"].as_str().unwrap())
                .sh("git status --porcelain"),
            "M  value"
        );
    });
}

#[test]
fn pi_declares_its_task_blocked_and_the_run_revises_itself_and_lands_with_no_approval() {
    with("pi", |rig| {
        let world = &rig.world;
        world.configure("[[checks]]\nname = 'schema'\nargv = ['test', '-s', 'schema']");
        let declare = Turn::Call(
            "mcp__sluice__declare_blocked",
            json!({"kind": "repository", "reason": "Nothing defines the schema"}),
        );
        rig.model
            .on("cue-build", [write("half", "done\n"), declare]);
        let addition = "tasks = [{ id = 'schema', prompt = 'cue-schema', verify = ['schema'] }]
            needs.build = ['schema']";
        let revise = "Revise a blocked workflow";
        rig.model
            .on(revise, [write("sluice-revision.toml", addition)]);
        rig.model.on("cue-schema\\n", [write("schema", "2\n")]);
        let again = "Other work has been done to unblock";
        rig.model.on(again, [write("value", "2\n")]);
        let file = world.put(
            "flow.toml",
            "objective = 'Follow the schema'
            nodes = [
                { id = 'build', task = { prompt = 'cue-build', agent = 'pi' } },
                { id = 'same', needs = ['build'], check.argv = ['cmp', 'schema', 'value'] },
            ]",
        );
        let run = world.json(&["flow", "run", &file]);
        assert_eq!(run["revision"]["tasks"], json!(["schema"]), "{run}");
        // The model was called three times in the first turn, and twice in each of the others.
        assert_eq!((&run["turns"], &run["tokens"]), (&json!(4), &json!(1_080)));
        assert!(rig.model.requests(revise)[0].contains("Nothing defines the schema"));
        assert!(rig.model.requests(again)[0].contains("declare_blocked"));
        world
            .sluice(&["land", run["lane"].as_str().unwrap(), "--yes"])
            .exits(0);
        assert_eq!(world.sh("ls; cat value"), "schema\nvalue\n2");
    });
}
