//! Timelines of real agents, their saved sessions, and Pi against a cassette.

use serde_json::{Value, json};

use super::rig::{Rig, with};
use crate::support::World;
use crate::support::cassette::Cassette;
use crate::support::model::{Model, Turn};
use crate::support::real::with_agent;

const KEY: &str = "sk-dummy-0123456789";

fn verdicts(compared: &Value) -> String {
    ["lifecycle", "tool_calls", "tool_results", "outcome"]
        .map(|layer| compared["layers"][layer]["verdict"].as_str().unwrap())
        .join(" ")
}

fn attempt(world: &World, name: &str, endpoint: &Cassette) {
    world.give_pi_a_model("home", &format!("{}/v1", endpoint.url), KEY);
    world
        .open(&["--agent", "pi", "--name", name, "cue-add"])
        .wait("checked,error");
}

#[test]
fn pi_replayed_with_no_model_is_exact_and_on_other_files_diverges_where_it_reads_them() {
    with_agent("pi", |mut world| {
        world.env.insert("PI_OFFLINE".into(), "1".into());
        world.configure(
            "agents.pi.approvals = 'native'\nchecks = [{ name = 'two', argv = ['grep', '2', 'value'] }]",
        );
        let (model, file) = (
            Model::start(),
            world.root.join("add.cassette").display().to_string(),
        );
        let shell = |command: &str| Turn::Call("bash", json!({"command": command}));
        model.on(
            "cue-add",
            [
                shell("pwd; grep -o 'sk-[a-z0-9-]*' ~/.pi/agent/models.json"),
                Turn::Call("read", json!({"path": "value"})),
                Turn::Call("write", json!({"path": "value", "content": "2\n"})),
            ],
        );
        let recorder = Cassette::start(&world, &["record", &file, "--to", &model.url]);
        attempt(&world, "live", &recorder);
        assert_eq!(recorder.stop(), (0, json!({"recorded": 4, "failed": 0})));
        assert!(
            model.requests("cue-add")[1].contains(KEY),
            "the agent has read its own key"
        );
        drop(model);
        let kept = std::fs::read_to_string(&file).unwrap();
        assert!(
            !kept.contains(KEY) && kept.contains("[CREDENTIAL]") && !kept.contains("repo.lanes")
        );

        let player = Cassette::start(&world, &["replay", &file]);
        attempt(&world, "again", &player);
        assert_eq!(
            player.stop(),
            (0, json!({"recorded": 4, "served": 4, "misses": []}))
        );
        let same = world.json(&["compare", "live", "again"]);
        assert_eq!(
            (
                verdicts(&same).as_str(),
                &same["differences"]["tokens"],
                &same["attempts"][1]["effort"]["tool_calls"]
            ),
            ("exact exact exact exact", &json!(0.0), &json!(3))
        );

        world.sh("echo 7 >value; git commit -qam Seven");
        let player = Cassette::start(&world, &["replay", &file]);
        attempt(&world, "changed", &player);
        let (code, played) = player.stop();
        assert_eq!(
            (code, played["misses"][0].as_str().unwrap()),
            (
                1,
                r#"request 3 differs at /messages/5/content: recorded "1\n", and now "7\n""#
            )
        );
        let layers = &world
            .sluice(&["compare", "live", "changed", "--json"])
            .exits(1)
            .json()["layers"];
        assert_eq!(
            [
                &layers["tool_results"]["at"],
                &layers["tool_calls"]["at"],
                &layers["lifecycle"]["b"],
                &layers["outcome"]["place"]
            ],
            [
                &json!(2),
                &json!(3),
                &json!("the turn failed"),
                &json!("value")
            ]
        );
    });
}

/// `against_its_session` is how the lane compares with the file that the agent saved, if that can be imported.
fn has_a_timeline(agent: &'static str, against_its_session: Option<&str>) {
    with(agent, |rig| {
        let (world, cockpit) = (&rig.world, crate::support::Terminal::cockpit(&rig.world));
        let lane = rig.open(&[rig.model.on(
            "cue-tools",
            [
                rig.shell("echo private-words >said; cat said"),
                rig.shell("touch other; cat missing"),
            ],
        )]);
        for _ in 0..2 {
            cockpit
                .see("a inbox (")
                .keys(&["a"])
                .see("y allow once")
                .keys(&["y"])
                .gone("y allow once");
        }
        crate::support::until("the turn to end", || {
            world.json(&["timeline", &lane.name])["effort"]["milliseconds"].is_u64()
        });
        let timeline = world.json(&["timeline", &lane.name]);
        let steps: Vec<_> = timeline["steps"]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(|step| step["step"].as_str())
            .filter(|step| *step != "used")
            .collect();
        assert_eq!(
            steps,
            [
                "began",
                "turn_began",
                "called",
                "returned",
                "called",
                "returned",
                "turn_ended"
            ]
        );
        assert!(
            !timeline.to_string().contains("private-words")
                && timeline["effort"]["tokens"].is_u64(),
            "{timeline}"
        );

        let Some(expected) = against_its_session else {
            return;
        };
        let file = world.sh("find ~/.pi/agent/sessions ~/.claude/projects ~/.codex/sessions -name '*.jsonl' 2>/dev/null | head -1");
        crate::support::until("the session to be saved", || {
            world.json(&["timeline", &file])["effort"]["milliseconds"].is_u64()
        });
        world
            .sluice(&["timeline", &file])
            .says("private-words")
            .says("Not taken from");
        let compared = world
            .sluice(&["compare", &lane.name, &file, "--json"])
            .exits(3)
            .json();
        assert_eq!(
            (
                verdicts(&compared).as_str(),
                &compared["attempts"][1]["effort"]["tool_calls"],
                &compared["differences"]["tokens"]
            ),
            (expected, &json!(2), &json!(0.0))
        );
    });
}

#[test]
fn pi_has_a_timeline() {
    has_a_timeline("pi", Some("exact exact exact unavailable"));
}

#[test]
fn pi_over_rpc_has_a_timeline() {
    has_a_timeline("pi-rpc", Some("exact exact exact unavailable"));
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn claude_has_a_timeline() {
    has_a_timeline("claude", Some("exact exact unavailable unavailable"));
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn codex_has_a_timeline() {
    has_a_timeline("codex", Some("exact unavailable unavailable unavailable"));
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn opencode_has_a_timeline() {
    has_a_timeline("opencode", None);
}

#[test]
#[ignore = "needs an agent that scripts/test --all-agents installs"]
fn an_acp_agent_has_a_timeline() {
    has_a_timeline("gemini-acp", None);
}

#[test]
fn a_sequence_of_prompts_waits_for_each_approval_and_the_cassette_shows_what_pi_sent() {
    with_agent("pi", |mut world| {
        world.env.insert("PI_OFFLINE".into(), "1".into());
        world.configure("checks = [{ name = 'any', argv = ['true'] }]");
        let model = Model::start();
        model.on("cue-first", [Turn::Say("The first answer.")]);
        model.on("cue-second", [Turn::Say("The second answer.")]);
        let file = world.root.join("talk.cassette").display().to_string();
        let recorder = Cassette::start(&world, &["record", &file, "--to", &model.url]);
        world.give_pi_a_model("home", &format!("{}/v1", recorder.url), KEY);
        let spec = world.put(
            "talk.toml",
            "trials = 1\ntasks = [{ id = 'talk', prompt = 'cue-first' }]\n[[conditions]]\nid = 'governed'
            agent = 'pi'\nprompts = ['cue-second', 'cue-third']\napprove_each = true\nretry = false",
        );

        let cockpit = crate::support::Terminal::cockpit(&world);
        std::thread::scope(|scope| {
            scope.spawn(|| world.sluice(&["experiment", "run", &spec]).exits(3));
            for (number, prompt, key) in [
                (1, "cue-first", "y"),
                (2, "cue-second", "y"),
                (3, "cue-third", "n"),
            ] {
                cockpit
                    .see("a inbox (1")
                    .keys(&["a"])
                    .see(&format!("Send prompt {number}"));
                cockpit.see(prompt).see("y allow");
                assert!(model.requests(prompt).is_empty());
                cockpit.keys(&[key]).gone("Send prompt");
            }
        });
        let again = world.sluice(&["experiment", "run", &spec, "--retry-faults", "--json"]);
        again.exits(3).says("the operator denied prompt 3");

        recorder.stop();
        let requests = world.json(&["cassette", "show", &file]);
        assert_eq!(requests.as_array().unwrap().len(), 2);
        let said = |at: usize| requests[1]["messages"][at]["text"].as_str().unwrap();
        assert!(said(1).contains("cue-first"), "{requests}");
        assert_eq!([said(2), said(3)], ["The first answer.", "cue-second"]);
        world
            .sluice(&["cassette", "show", &file])
            .says("assistant: The first answer.");
    });
}

pub fn its_saved_session_is_listed_with_its_turns(rig: &Rig) {
    let lane = rig.open(&[rig.model.on("cue-one", [Turn::Say("One.")])]);
    rig.heard(&lane, "cue-one");
    for cue in ["cue-two", "cue-three"] {
        lane.wait("settled");
        rig.tell(&lane, cue, [Turn::Say("Another.")]);
    }
    lane.wait("settled");
    crate::support::eventually(|| {
        let listed = rig.world.json(&["sessions"]);
        let [saved] = listed["saved"].as_array().unwrap().as_slice() else {
            return Err(listed.to_string());
        };
        let timeline = rig
            .world
            .json(&["timeline", saved["path"].as_str().unwrap()]);
        let losses = timeline["lost"].to_string();
        let is_whole = saved["agent"] == rig.agent
            && saved["effort"]["turns"] == 3
            && saved["effort"]["tokens"].is_u64()
            && !losses.contains(':');
        is_whole.then_some(()).ok_or(format!("{saved}\n{timeline}"))
    });
}
