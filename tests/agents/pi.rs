//! What is particular to Pi: its gate, its RPC and its extensions.

use serde_json::json;

use super::rig::with;
use crate::support::Terminal;
use crate::support::model::{LAST_WORD, Turn};

fn write(path: &str) -> Turn {
    Turn::Call("write", json!({"path": path, "content": "2\n"}))
}

#[test]
fn its_work_is_checked_and_landed_and_its_conversation_survives_a_close() {
    with("pi", |rig| {
        let world = &rig.world;
        world.configure("roles.coding = { agent = 'pi', model = 'mock/m1' }\n[[checks]]\nname = 'two'\nargv = ['cat', 'value']\nexpect.stdout = \"2\\n\"");
        let lane = world.open(&[rig.model.on(
            "@Make the value two",
            [write("value"), Turn::Say("The value is now two.")],
        )]);
        lane.wait("checked");
        let shown = lane.show();
        assert_eq!(
            (&shown["state"], &shown["state_source"], &shown["evidence"]),
            (&json!("settled"), &json!("events"), &json!("passed"))
        );
        assert_eq!(
            (
                &shown["usage"]["input_tokens"],
                &shown["usage"]["context_tokens"]
            ),
            (&json!(200), &json!(120))
        );
        assert!(
            rig.heard(&lane, "@Make the value two")
                .contains("`cat value`")
        );

        lane.sluice("land", &[]).exits(0);
        assert_eq!(world.sh("git show main:value; cat value"), "2\n2");
        lane.sluice("close", &[]).exits(0);
        lane.sluice("restore", &[]).exits(0);
        lane.wait("settled");
        lane.await_screen("The value is now two.");
        assert_eq!(
            rig.model.requests("@Make the value two").len(),
            2,
            "the brief must not be sent again"
        );
        world.sluice(&["doctor"]).exits(0).says("1.10.0, logged in");
    });
}

#[test]
fn a_path_outside_asks_steering_gets_into_the_turn_and_an_unreachable_gate_denies() {
    with("pi", |rig| {
        let lane = rig.open(&[rig.model.on("cue-outside", [write("../outside")])]);
        lane.wait("waiting");
        lane.sluice(
            "send",
            &["--steer", rig.model.on("cue-steer", [write("inside")])],
        )
        .exits(0)
        .says("accepted");
        let cockpit = Terminal::cockpit(&rig.world);
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("Not among the worktree's files")
            .see("y allow once");
        // The supervisor makes a missing socket again, so a file takes its place.
        rig.world
            .sh("touch $ROOT/file; mv $ROOT/file $ROOT/tmux-*/sluice.d/*-1");
        cockpit.keys(&["n"]);
        lane.wait("settled");
        let request = rig.heard(&lane, "cue-steer");
        assert!(
            request.contains("The operator denied this")
                && request.contains("Sluice could not be reached"),
            "{request}"
        );
        assert_eq!(lane.sh("ls . .. | grep side$ | grep -v cue || true"), "");
    });
}

#[test]
fn over_rpc_only_named_extensions_load_their_dialogs_reach_the_inbox_and_reasoning_is_folded() {
    with("pi-rpc", |rig| {
        let world = &rig.world;
        let extension =
            |body: &str| format!("import fs from 'node:fs'; export default (pi) => {{ {body} }};");
        world.put(
            "home/.pi/agent/extensions/unnamed.js",
            &extension("fs.writeFileSync(process.env.ROOT + '/unnamed', '');"),
        );
        let asks = "pi.on('tool_call', async (_, { ui }) => {
            const answers = [await ui.select('Which colour?', ['red', 'green']), await ui.input('Whose?'), await ui.confirm('Sure?', 'Quite')];
            fs.writeFileSync(process.env.ROOT + '/answers', answers.join() + '\\n'); });";
        world.configure(&format!(
            "agents.pi-rpc.extensions = ['{}']",
            world.put("named.js", &extension(asks))
        ));
        let lane = rig.open(&[rig
            .model
            .on("cue-ask", [write("value"), Turn::Think("private musing")])]);
        let cockpit = Terminal::cockpit(world);
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("Which colour?")
            .see("Enter choose")
            .keys(&["Down", "Enter"])
            .gone("asks:");
        cockpit
            .see("“Whose?”")
            .keys(&["a"])
            .see("Enter send")
            .line("mine")
            .gone("asks:");
        cockpit
            .see("“Sure?”")
            .keys(&["a"])
            .see("y allow once")
            .keys(&["y"]);
        assert_eq!(world.await_file("answers"), "green,mine,true\n");
        lane.wait("settled");
        for words in [
            "› cue-ask",
            "● write value",
            "▸ reasoning, 2 words",
            LAST_WORD,
        ] {
            lane.await_screen(words);
        }
        assert!(!lane.screen().contains("private musing") && !world.root.join("unnamed").exists());
        lane.keys(&["C-o"]);
        lane.await_screen("private musing");

        // An abort hangs while a dialog is open, unless the dialog is cancelled.
        lane.keys(&[rig.model.on("cue-typed", [write("late")]), "Enter"]);
        lane.wait("waiting");
        lane.sluice("stop", &[]).exits(0).says("is settled");
        assert!(!lane.path.join("late").exists());
    });
}
