//! The tools of `sluice mcp`, one call at a time. `agents/control.rs` has a real client.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Terminal, World};

/// An agent that only says where its supervisor is.
const AGENT: &str = "echo $SLUICE_LANE_SOCKET >$ROOT/socket; cat";

/// The text of the result, after `error: ` if it is one.
fn call(world: &World, tool: &str, arguments: Value) -> String {
    let socket = world.await_file("socket");
    call_server(world, &["mcp", "--socket", socket.trim()], tool, arguments)
}

fn call_server(world: &World, server: &[&str], tool: &str, arguments: Value) -> String {
    let mut server = world
        .program(server)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}),
    ] {
        writeln!(server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }
    let reply: Value = serde_json::from_str(
        &BufReader::new(server.stdout.take().unwrap())
            .lines()
            .nth(1)
            .unwrap()
            .unwrap(),
    )
    .unwrap();
    server.wait().unwrap();
    format!(
        "{}{}",
        if reply["result"]["isError"] == true {
            "error: "
        } else {
            ""
        },
        reply["result"]["content"][0]["text"].as_str().unwrap()
    )
}

#[track_caller]
fn gives(world: &World, tool: &str, arguments: Value, expected: &str) {
    let result = call(world, tool, arguments);
    assert!(result.contains(expected), "no {expected} in {result}");
}

#[test]
fn an_agent_uses_its_own_lane_freely_and_reads_no_file_outside_it() {
    let world = World::checking("grep 2 value");
    let lane = world.open(&["--agent", "script", AGENT]);
    gives(&world, "plan", json!({}), "grep 2 value");
    gives(&world, "run_checks", json!({}), r#""reading":"failed""#);
    gives(&world, "ledger", json!({}), r#""reading":"failed""#);
    gives(
        &world,
        "run_checks",
        json!({"argv": ["true"]}),
        "unknown field `argv`",
    );
    gives(&world, "list_lanes", json!({}), "you hold no lease");
    lane.sh("ln -s $HOME/.gitconfig link");
    for path in [
        "link",
        "../../repo/value",
        &format!("{}/home/.gitconfig", world.root.display()),
    ] {
        gives(
            &world,
            "propose_revision",
            json!({"path": path}),
            "outside the worktree",
        );
    }
    let cockpit = Terminal::cockpit(&world);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            gives(
                &world,
                "ask_operator",
                json!({"question": "Which?", "options": ["this", "that"]}),
                r#"{"answer":"that"}"#,
            )
        });
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("Enter choose")
            .keys(&["Down", "Enter"]);
    });
}

#[test]
fn a_lease_covers_only_what_was_granted_and_dies_with_its_holders_pane() {
    let world = World::new();
    let (lead, worker) = (
        world.open(&["--agent", "script", "--name", "lead", AGENT]),
        world.open(&["--agent", "script", "--name", "worker", "seq 1000; cat"]),
    );
    world.shell("other");
    let terms = |seconds| json!({"reason": "To lead", "capabilities": ["observe", "message"], "lanes": ["worker"], "seconds": seconds});
    gives(&world, "request_lease", terms(1801), "from 1 to 1800");
    let cockpit = Terminal::cockpit(&world);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            gives(
                &world,
                "request_lease",
                terms(1800),
                r#""capabilities":["observe","message"]"#,
            )
        });
        cockpit.allow_by_phrase("on worker").see("leads 1 lane");
    });
    gives(
        &world,
        "request_lease",
        terms(60),
        "cannot be widened or renewed",
    );
    gives(
        &world,
        "interrupt_lane",
        json!({"lane": "worker"}),
        "does not let you interrupt",
    );
    gives(
        &world,
        "observe_lane",
        json!({"lane": "other"}),
        "does not name other",
    );
    worker.await_screen("1000");
    let seen: Value = serde_json::from_str(&call(
        &world,
        "observe_lane",
        json!({"lane": "worker", "lines": 9999}),
    ))
    .unwrap();
    assert_eq!(
        (
            seen["screen"].as_array().unwrap().len(),
            &seen["screen"][199]
        ),
        (200, &json!("1000"))
    );

    let message = |text| json!({"lane": "worker", "text": text, "key": "once"});
    (0..2).for_each(|_| gives(&world, "message_lane", message("Hello"), r#""id":1"#));
    gives(
        &world,
        "message_lane",
        message("Other"),
        "belongs to another request",
    );
    assert_eq!(worker.show()["messages"].as_array().unwrap().len(), 1);

    lead.keys(&["C-d"]);
    lead.wait("exited");
    lead.sluice("resume", &["--fresh"]).exits(0);
    gives(
        &world,
        "observe_lane",
        json!({"lane": "worker"}),
        "died with the pane",
    );
}

#[test]
fn a_task_proposes_a_revision_from_its_worktree() {
    let world = World::new();
    let body = |more: &str| {
        format!(
            "objective = 'Try'\nnodes = [{{ id = 'a', task = {{ prompt = '{AGENT}', agent = 'script' }} }}, {more}]"
        )
    };
    world.json(&[
        "flow",
        "run",
        &world.put("flow.toml", &body("")),
        "--detach",
    ]);
    world.await_file("socket");
    world.put(
        "repo.lanes/try.a/more.toml",
        &body("{ id = 'b', needs = ['a'], check.argv = ['true'] }"),
    );
    let cockpit = Terminal::cockpit(&world);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            gives(
                &world,
                "propose_revision",
                json!({"path": "more.toml"}),
                r#""id":"b""#,
            )
        });
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("Pending again, or new: b.")
            .see("y allow once")
            .keys(&["y"]);
    });
}

#[test]
fn the_operators_own_agent_reads_every_lane_and_its_changes_wait_in_the_inbox() {
    let world = World::checking("true");
    let lane = world.shell("a");
    lane.sh("echo 2 >value");
    let call = |tool, arguments| call_server(&world, &["mcp"], tool, arguments);
    assert!(call("list_lanes", json!({})).contains(r#""name":"a""#));
    assert!(call("observe_lane", json!({"lane": "a"})).contains(r#""changed":["value"]"#));
    assert!(call("run_checks", json!({})).contains("only for the agent of a lane"));

    let cockpit = Terminal::cockpit(&world);
    std::thread::scope(|scope| {
        let denied = scope.spawn(|| call("create_lane", json!({"prompt": "Tidy the docs"})));
        cockpit
            .see("a inbox (")
            .keys(&["a"])
            .see("Tidy the docs")
            .see("n deny")
            .keys(&["n"]);
        let refusal = "the request was not carried out. The operator denied this.";
        assert!(denied.join().unwrap().contains(refusal));
        assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1);

        let landed = scope.spawn(|| call("land", json!({"lanes": ["a"]})));
        cockpit.see("a inbox (");
        assert_eq!(world.sh("git show main:value"), "1");
        cockpit.allow_by_phrase("Land a?");
        assert!(landed.join().unwrap().contains(r#""landed":["a"]"#));
    });
    assert_eq!(world.sh("git show main:value"), "2");
}
