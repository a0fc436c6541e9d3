//! Real agents as clients of `sluice mcp`, and in the sandbox.

use serde_json::{Value, json};

use super::rig::with;
use crate::support::model::Turn;
use crate::support::{Terminal, until};
use crate::worktrees::sandboxing::{ATTEMPTS, Outside};

#[test]
fn pi_gets_a_lease_opens_two_lanes_waits_for_them_and_asks_to_land() {
    with("pi", |rig| {
        let world = &rig.world;
        world.configure("[[checks]]\nname = 'test'\nargv = ['true']");
        let create = |name: &str| {
            Turn::Call(
                "mcp__sluice__create_lane",
                json!({"prompt": format!("echo {name} >{name}"), "name": name, "agent": "script", "key": name}),
            )
        };
        let wait = |name: &str| Turn::Call("mcp__sluice__wait_for_lane", json!({"lane": name}));
        let lease = |terms: Value| Turn::Call("mcp__sluice__request_lease", terms);
        let cue = rig.model.on("cue-lead", [
create("early"),
lease(json!({"reason": "To split it", "capabilities": ["create", "observe"], "new_lanes": 2, "seconds": 900})),
create("left"), create("left"), create("right"), create("third"), wait("left"), wait("right"),
Turn::Call("mcp__sluice__land", json!({"lanes": ["left", "right"]})),
Turn::Call("mcp__sluice__end_lease", json!({})),
]);
        let (lead, cockpit) = (rig.open(&["--name", "lead", cue]), Terminal::cockpit(world));
        cockpit.allow_by_phrase("Its reason: To split it");
        cockpit.allow_by_phrase("Land left, right?");
        let seen = rig.results(&lead, cue);
        for (result, expected) in seen.iter().zip([
            "you hold no lease",
            r#""new_lanes":2"#,
            r#""name":"left""#,
            &seen[2],
            r#""name":"right""#,
            "no more new lanes",
            r#""evidence":"passed""#,
            r#""evidence":"passed""#,
            r#""landed":["left","right"]"#,
        ]) {
            assert!(result.contains(expected), "no {expected} in {result}");
        }
        assert_eq!(
            (
                world.sh("cat left right").as_str(),
                world.json(&["ls"]).as_array().unwrap().len()
            ),
            ("left\nright", 3)
        );

        let observe = || Turn::Call("mcp__sluice__observe_lane", json!({"lane": "left"}));
        rig.tell(&lead, "cue-long", [lease(json!({"reason": "To watch", "capabilities": ["observe"], "lanes": ["left"], "seconds": 900})), observe()]);
        cockpit.allow_by_phrase("To watch");
        assert!(
            rig.results(&lead, "cue-long")
                .pop()
                .unwrap()
                .contains("the agent has ended")
        );
        world.sh("sluice resume left --fresh");
        rig.tell(&lead, "cue-stale", [observe()]);
        assert!(
            rig.results(&lead, "cue-stale")
                .pop()
                .unwrap()
                .contains("the lease is stale")
        );

        world.sh("sluice leases --end lead");
        rig.tell(
            &lead,
            "cue-short",
            [lease(
                json!({"reason": "A glance", "capabilities": ["observe"], "lanes": ["left"], "seconds": 1}),
            )],
        );
        cockpit.allow_by_phrase("A glance");
        lead.wait("settled");
        until("the lease to run out", || {
            world.json(&["leases"]) == json!([])
        });
        rig.tell(&lead, "cue-late", [observe()]);
        assert!(
            rig.results(&lead, "cue-late")
                .pop()
                .unwrap()
                .contains("the lease has expired")
        );
    });
}

fn works_in_a_sandbox(agent: &'static str) {
    with(agent, |rig| {
        let world = &rig.world;
        let settings =
            std::fs::read_to_string(world.repo.join(".git/sluice/config.toml")).unwrap_or_default();
        world.configure(&format!("{settings}\n[[checks]]\nname = 'two'\nargv = ['sh', '-c', 'grep 2 value && test -n \"$SLUICE_SANDBOXED\"']"));
        let Some(outside) = Outside::of(world) else {
            return;
        };
        let script = format!(
            "{}\n{ATTEMPTS}\necho 2 >value; git commit -qm 'From inside' value",
            outside.variables()
        );
        world.put("repo/try", &script);
        world.sh("git add try; git commit -qm Try");
        // To them a sandboxed lane is a repository of its own, which they would ask about.
        world.sh("for file in ~/.claude.json ~/.codex/config.toml; do test ! -e $file || sed -i \"s|$ROOT/repo|&.lanes/cue-boxed|\" $file; done");
        let cue = rig
            .model
            .on("cue-boxed", [rig.shell("sh try >tried.log 2>&1")]);
        let lane = rig.open(&["--sandbox", cue]);
        outside
            .cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("y allow once")
            .keys(&["y"]);
        until("its work to be checked", || lane.evidence() == "passed");
        lane.wait("checked");
        outside.assert_untouched(&lane.sh("cat tried.log"));
        assert!(
            rig.heard(&lane, cue).contains("request_lease"),
            "it is offered Sluice's tools"
        );
        lane.sluice("land", &[])
            .exits(0)
            .says("checked on the merged result");
        assert_eq!(
            world.sh("cat value; git log -1 --format=%s"),
            "2\nFrom inside"
        );
    });
}

#[test]
fn pi_edits_commits_and_is_checked_in_a_sandbox_and_reaches_nothing_else() {
    works_in_a_sandbox("pi");
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn claude_works_in_a_sandbox() {
    works_in_a_sandbox("claude");
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn codex_works_in_a_sandbox() {
    works_in_a_sandbox("codex");
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn opencode_works_in_a_sandbox() {
    works_in_a_sandbox("opencode");
}
