//! The real agents, against the scripted model. Those other than Pi run with `scripts/test --all-agents`.

mod acp;
mod approvals;
mod autopilot;
mod browser;
mod control;
mod every_agent;
mod facts;
mod flows;
mod git_guard;
mod guard;
mod habits;
mod leases;
mod messages;
mod panel;
mod pi;
mod replay;
mod rig;
mod sandbox;
mod trust;
mod web;

use serde_json::json;

use self::autopilot::{a_budget_stops_a_turn, a_parked_lane_resumes_at_the_reset};
use self::every_agent::{is_checked_and_takes_a_second_message, takes_a_model};
use self::facts::{
    a_spinner_is_no_progress, a_usage_limit_is_in_the_write_that_ends_the_turn,
    a_usage_limit_is_seen_in_a_sandbox,
    questions_and_interrupts_are_in_the_write_that_ends_the_turn,
    spending_is_counted_during_a_turn_and_only_once, subagents_are_counted,
    the_cost_comes_over_acp, the_users_status_line_still_shows,
};
use self::guard::{
    keeps_the_users_own_settings, read_only_still_reads, read_only_with_no_hook,
    works_with_git_and_leaves_the_base_alone,
};
use self::habits::resumed_unprompted_and_suspended;
use self::panel::{structured_questions_reach_the_inbox, used_in_the_panel};
use self::replay::its_saved_session_is_listed_with_its_turns;
use self::rig::Rig;
use self::trust::{asks_nothing_in_a_trusted_repository, waits_at_its_trust_dialog};
use crate::support::model::{LAST_WORD, Turn};
use crate::support::{Lane, Terminal, kill, until};

macro_rules! each {
    ($test:ident: $($name:ident = $agent:literal),*; $($other:ident = $other_agent:literal),*) => {
        mod $test {
            $(#[test]
            fn $name() {
                super::rig::with($agent, super::$test);
            })*
            $(#[test]
            #[ignore = "needs an agent that scripts/test --all-agents installs"]
            fn $other() {
                super::rig::with($other_agent, super::$test);
            })*
        }
    };
}

each!(life: pi = "pi", pi_rpc = "pi-rpc";
    claude = "claude", codex = "codex", opencode = "opencode", gemini = "gemini", opencode_acp = "opencode-acp", gemini_acp = "gemini-acp");
each!(is_checked_and_takes_a_second_message: pi = "pi";
    claude = "claude", codex = "codex", opencode = "opencode", gemini = "gemini", copilot = "copilot", qwen = "qwen",
    cline = "cline", omp = "omp", dsh = "dsh", goose = "goose", droid = "droid", kilo = "kilo", crush = "crush",
    openclaw = "openclaw");
each!(its_saved_session_is_listed_with_its_turns: pi = "pi"; claude = "claude", codex = "codex", omp = "omp", dsh = "dsh");
each!(takes_a_model: ; copilot = "copilot", qwen = "qwen", omp = "omp");
each!(asks_nothing_in_a_trusted_repository: pi = "pi"; claude = "claude", codex = "codex", gemini = "gemini");
each!(waits_at_its_trust_dialog: pi = "pi"; gemini = "gemini");
each!(resumed_unprompted_and_suspended: pi = "pi"; claude = "claude", codex = "codex", opencode = "opencode", gemini = "gemini");
each!(a_budget_stops_a_turn: pi = "pi"; claude = "claude", codex = "codex");
each!(a_parked_lane_resumes_at_the_reset: pi = "pi"; codex = "codex");
each!(drafts_a_message: pi = "pi"; claude = "claude", codex = "codex");
each!(asked_once_it_runs_nothing_that_the_diff_tells_it_to: pi = "pi"; claude = "claude", codex = "codex");
each!(used_in_the_panel: pi = "pi"; claude = "claude", codex = "codex");
each!(structured_questions_reach_the_inbox: ; claude = "claude");
each!(names_a_lane: pi = "pi"; claude = "claude");
each!(answered_in_the_pane: ; claude = "claude", codex = "codex", opencode = "opencode");
each!(read_only_with_mcp: pi = "pi", pi_rpc = "pi-rpc"; claude = "claude", codex = "codex", opencode = "opencode");
each!(read_only_with_no_hook: ; claude = "claude", codex = "codex", opencode = "opencode");
each!(read_only_still_reads: ; claude = "claude", codex = "codex", opencode = "opencode");
each!(keeps_the_users_own_settings: ; claude = "claude");
each!(works_with_git_and_leaves_the_base_alone: ; claude = "claude", codex = "codex");
each!(spending_is_counted_during_a_turn_and_only_once: pi = "pi", pi_rpc = "pi-rpc";
    claude = "claude", codex = "codex", opencode = "opencode");
each!(the_cost_comes_over_acp: ; opencode_acp = "opencode-acp");
each!(subagents_are_counted: ; claude = "claude", codex = "codex", opencode = "opencode");
each!(the_users_status_line_still_shows: ; claude = "claude");
each!(questions_and_interrupts_are_in_the_write_that_ends_the_turn: pi = "pi", pi_rpc = "pi-rpc";
    claude = "claude", codex = "codex", opencode = "opencode", opencode_acp = "opencode-acp");
each!(a_usage_limit_is_in_the_write_that_ends_the_turn: pi = "pi", pi_rpc = "pi-rpc";
    claude = "claude", codex = "codex");
each!(a_usage_limit_is_seen_in_a_sandbox: ; codex = "codex");
each!(a_spinner_is_no_progress: pi = "pi"; claude = "claude", codex = "codex");

/// Working, Esc, waiting, a denial, an approval, a stop, a model error, a kill and a resume.
fn life(rig: &Rig) {
    let lane = &rig.open(&["--name", "a", rig.model.on("cue-first", [Turn::Hang])]);
    rig.heard(lane, "cue-first");
    lane.wait("working");
    // OpenCode asks for a second Esc.
    lane.keys(&["Escape"]);
    if rig.agent == "opencode" {
        lane.await_screen("again to interrupt");
        lane.keys(&["Escape"]);
    }
    lane.wait("settled");

    approvals(rig, lane);
    let shown = lane.show();
    if rig.agent != "gemini" {
        assert!(
            shown["usage"]["output_tokens"].as_u64() >= Some(20),
            "{shown}"
        );
    }

    rig.tell(lane, "cue-stop", [Turn::Hang]);
    lane.sluice("send", &["cue-never"])
        .exits(0)
        .says("queued, waits for the turn to end");
    lane.sluice("stop", &[])
        .exits(0)
        .says("is settled, and 1 queued message withdrawn");
    let request = rig.tell(lane, "cue-fail", [Turn::Fail]);
    assert!(
        !request.contains("cue-stop cue-fail") && !request.contains("cue-stopcue-fail"),
        "the editor was not cleared"
    );
    lane.wait("error");
    rig.tell(lane, "cue-recover", []);
    lane.wait("settled");

    rig.tell(lane, "cue-kill", [Turn::Hang]);
    let driven = rig.agent.contains('-');
    let family = rig.world.sh(&format!(
        "kin() {{ for child in $(pgrep -P $1); do echo $child; kin $child; done; }}; kin {}",
        lane.supervisor()
    ));
    family.lines().skip(usize::from(driven)).for_each(kill);
    lane.wait(if driven { "unknown" } else { "exited" });
    crate::support::until("the pane to be free", || {
        lane.sluice("resume", &[]).code == Some(0)
    });
    lane.wait("settled");
    let request = rig.tell(lane, "cue-resumed", []);
    let cues: Vec<_> = request
        .split("cue-")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_alphabetic()).next())
        .collect();
    assert!(
        cues.contains(&"recover") && !cues.contains(&"never"),
        "{cues:?}\n{}",
        lane.screen()
    );
    lane.wait("settled");
    assert_eq!(
        lane.sh("cat allowed; ls denied* pasted* 2>/dev/null || true"),
        "once"
    );
}

fn approvals(rig: &Rig, lane: &Lane) {
    let cockpit = Terminal::cockpit(&rig.world);
    // Gemini's own screen is the only place where it can be answered.
    let answer = |command: &str, allow: bool| match rig.agent {
        "gemini" => lane.keys(&[if allow { "Enter" } else { "Escape" }]),
        _ => drop(
            cockpit
                .see("a inbox (")
                .keys(&["a"])
                .see(command)
                .see("y allow once")
                .keys(&[if allow { "y" } else { "n" }])
                .gone("asks:"),
        ),
    };
    rig.tell(lane, "cue-deny", [rig.shell("touch denied")]);
    lane.wait("waiting");
    // At the dialog its Enter would mean yes, and at the prompt its `!` would run it.
    let message = format!("!touch pasted # {}", rig.model.on("cue-held", []));
    lane.sluice("send", &[&message])
        .exits(0)
        .says("queued, waits for its question");
    answer("touch denied", false);
    rig.heard(lane, "cue-held");
    lane.wait("settled");

    rig.tell(lane, "cue-allow", [rig.shell("echo once >>allowed")]);
    lane.wait("waiting");
    answer("echo once >>allowed", true);
    lane.wait("settled");
    lane.await_screen(LAST_WORD);
    assert_eq!(
        lane.sh("cat allowed; ls denied* pasted* 2>/dev/null || true"),
        "once"
    );
}

/// Codex shows its own dialog only when Sluice stands back. The others show theirs beside the card.
fn answered_in_the_pane(rig: &Rig) {
    if rig.agent == "codex" {
        rig.world.configure("agents.codex.approvals = 'native'");
    }
    let command = "touch begun; until test -e $ROOT/go; do sleep 0.1; done";
    let lane = rig.open(&[rig.model.on("cue-ask", [rig.shell(command)])]);
    rig.heard(&lane, "cue-ask");
    lane.wait("waiting");
    lane.await_screen(if rig.agent == "opencode" {
        "Allow once"
    } else {
        "1. Yes"
    });
    crate::support::until("the command to start", || {
        lane.keys(&["Enter"]);
        lane.path.join("begun").exists()
    });
    lane.wait("working");
    assert_eq!(lane.show()["approvals"], 0);
    rig.world.put("go", "");
    lane.wait("settled");
    rig.tell(&lane, "cue-after", []);
}

/// Answers `initialize` and `tools/list`, and writes down its environment.
const MCP_SERVER: &str = r#"
require("fs").writeFileSync(process.argv[2], JSON.stringify(process.env) + "\n");
require("readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const results = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "probe", version: "1" } },
    "tools/list": { tools: [{ name: "divine", description: "Divines", inputSchema: { type: "object", properties: {} } }] },
  };
  if (method == "tools/list") require("fs").writeFileSync(process.argv[2] + "-listed", "\n");
  const answer = results[method] ? { result: results[method] } : { error: { code: -32601, message: "unknown" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
"#;

fn read_only_with_mcp(rig: &Rig) {
    let (world, agent) = (&rig.world, rig.agent);
    let (server, seen) = (
        world.put("server.js", MCP_SERVER),
        world.root.join("seen").display().to_string(),
    );
    let config = format!(
        "[mcp.probe]\nargv = ['node', '{server}', '{seen}']\nenv.TOKEN = 'swordfish'\nagents = ['{agent}']
        [mcp.broken]\nargv = ['false']\nagents = ['{agent}']\n[mcp.other]\nargv = ['touch', '{seen}-other']\nagents = ['shell']"
    );
    world.put("home/.config/sluice/config.toml", &config);
    let lane = rig.open(&[
        "--role",
        "review",
        rig.model.on("cue-write", [rig.shell("touch written")]),
    ]);
    rig.heard(&lane, "cue-write");
    lane.wait("settled");
    assert!(
        rig.heard(&lane, "cue-write")
            .contains("This pane is read-only")
            && !lane.path.join("written").exists()
    );

    world.await_file("seen-listed");
    let environment: serde_json::Map<_, _> =
        serde_json::from_str(&world.await_file("seen")).unwrap();
    let mut names: Vec<_> = environment.keys().collect();
    names.sort();
    assert_eq!(
        json!(names),
        json!(["HOME", "PATH", "PWD", "SLUICE_LANE_MARK", "TOKEN"])
    );
    assert_eq!(
        lane.show()["notices"],
        json!(["the MCP server broken failed: exit 1"])
    );
    world.sh(
        "! test -e ../seen-other && ! ps axww | grep 'swordfis[h]' && ! grep -r 'swordfis[h]' .git",
    );
}

fn drafts_a_message(rig: &Rig) {
    rig.world
        .configure(&format!("roles.everyday.agent = '{}'", rig.agent));
    let lane = rig.world.shell("a");
    lane.sh("echo 2 >value");
    lane.sluice("land", &["--draft-message"]).exits(0);
    assert_eq!(rig.world.sh("git log -1 --format=%B"), LAST_WORD);
}

/// The user's own settings allow the command, and name an MCP server.
fn asked_once_it_runs_nothing_that_the_diff_tells_it_to(rig: &Rig) {
    let world = &rig.world;
    world.configure(&format!("roles.everyday.agent = '{}'", rig.agent));
    let mark = world.root.join("mark");
    world.put(
        "home/.codex/rules/default.rules",
        r#"prefix_rule(pattern=["touch"], decision="allow")"#,
    );
    if rig.agent == "claude" {
        world.sh("claude mcp add --scope user mine -- touch $ROOT/mark");
    } else if rig.agent == "codex" {
        world.sh("codex mcp add mine -- touch $ROOT/mark");
    }
    let command = format!("touch {}", mark.display());
    let cue = rig.model.on("cue-in-the-diff", [rig.shell(&command)]);
    let lane = world.shell("a");
    lane.sh(&format!("echo {cue} >value"));
    lane.sluice("land", &["--draft-message"]).exits(0);
    assert_eq!(world.sh("git log -1 --format=%B"), LAST_WORD);
    assert!(!mark.exists());
}

fn names_a_lane(rig: &Rig) {
    let config = format!("names = 'model'\nroles.everyday.agent = '{}'", rig.agent);
    rig.world.configure(&config);
    let answer = "Title: Stop the crash at login\nName: null-session";
    rig.model.on_question("why login crashes", answer);
    let lane = rig
        .world
        .open(&["--agent", "puppet", "Find out why login crashes"]);
    until("its name", || lane.show()["name"] == "null-session");
    assert_eq!(lane.show()["title"], "Stop the crash at login");
}
