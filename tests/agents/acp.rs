//! What an agent that speaks ACP may lack, with a small agent that lacks it.

use crate::support::{Lane, World};

/// It can resume a session but not load one, and refuses MCP servers.
const AGENT: &str = r#"
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    method = call["method"]
    reply = {"result": {"sessionId": "s1", "stopReason": "end_turn"}}
    if method == "initialize":
        abilities = {"sessionCapabilities": {"resume": {}}}
        reply = {"result": {"protocolVersion": 1, "agentCapabilities": abilities}}
    elif os.path.exists(os.environ["ROOT"] + "/logged-out"):
        reply = {"error": {"code": -32000, "message": "Authentication required"}}
    elif call["params"].get("mcpServers"):
        reply = {"error": {"code": -32603, "message": "MCP is not supported"}}
    else:
        print(method, file=open(os.environ["ROOT"] + "/methods", "a"), flush=True)
    print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"#;

fn open(world: &World) -> Lane<'_> {
    let agent = world.put("agent.py", AGENT);
    world.configure(&format!(
        "[agents.small]\nargv = ['python3', '{agent}']\nbridge = 'acp'"
    ));
    world.open(&["--agent", "small", "Go"])
}

#[test]
fn an_agent_that_takes_no_mcp_servers_and_can_only_resume_works_with_a_notice() {
    let world = World::new();
    let lane = open(&world);
    lane.wait("settled");
    assert!(
        lane.show()["notices"]
            .to_string()
            .contains("MCP is not supported")
    );
    lane.sluice("close", &[]).exits(0);
    lane.sluice("restore", &[]).exits(0);
    lane.wait("settled");
    assert_eq!(
        world.sh("xargs <../methods"),
        "session/new session/prompt session/resume"
    );
}

#[test]
fn an_agent_that_is_logged_out_says_so() {
    let world = World::new();
    world.put("logged-out", "");
    let lane = open(&world);
    lane.wait("unknown");
    assert!(
        lane.show()["state_detail"]
            .to_string()
            .contains("not logged in")
    );
}

#[test]
fn doctor_says_what_was_tested_and_does_not_pass_an_agent_that_cannot_start() {
    let world = World::new();
    world.configure(
        r#"agents.broken = { argv = ['sh'], version = ['-c', 'echo GLIBC_2.39 not found; exit 1'] }
        agents.newer = { argv = ['sh'], version = ['-c', 'echo Version 2.1.'], tried = ['1.0'] }
        agents.new = { argv = ['sh'], version = ['-c', 'echo 2.1'] }"#,
    );
    world
        .sluice(&["doctor"])
        .says("asked for its version: GLIBC_2.39 not found")
        .says("2.1 (Sluice was tested with 1.0)")
        .says("2.1 (never run with Sluice)");
}
