//! What a supervisor reports for the autopilot: spending, limits, stalls, questions and interrupts.

use std::cell::Cell;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::rig::{Rig, with};
use crate::support::model::Turn;
use crate::support::{Lane, World, eventually, kill, until};
use crate::worktrees::sandboxing::has_bubblewrap;

/// The scripted model's count for each reply.
const REPLY_TOKENS: u64 = 120;

/// Keeps every state that is written for the world's one pane, so that none can pass unseen.
struct Writes {
    db: rusqlite::Connection,
    /// The replies and the dollars at the last look.
    checked: Cell<(u64, f64)>,
}

impl Writes {
    /// Also adds a hook that notes each reason for attention, and these settings.
    fn watch(world: &World, settings: &str) -> Self {
        let hook = "hooks.attention = ['sh', '-c', 'echo $SLUICE_ATTENTION >>$ROOT/attention']";
        let personal = "home/.config/sluice/config.toml";
        let rest = std::fs::read_to_string(world.root.join(personal)).unwrap();
        world.put(personal, &format!("{hook}\n{settings}\n{rest}"));
        world.json(&["task", "add", "Make the journal"]);
        let db = rusqlite::Connection::open(world.repo.join(".git/sluice/journal.db")).unwrap();
        db.execute_batch(
            "CREATE TABLE writes (pane TEXT);
            CREATE TRIGGER keep AFTER UPDATE OF pane ON lanes WHEN new.pane IS NOT NULL
            BEGIN INSERT INTO writes VALUES (new.pane); END",
        )
        .unwrap();
        Self {
            db,
            checked: Cell::default(),
        }
    }

    fn json(&self, query: &str) -> Vec<Value> {
        let mut query = self.db.prepare(query).unwrap();
        let rows = query.query_map([], |row| row.get::<_, String>(0)).unwrap();
        rows.map(|row| serde_json::from_str(&row.unwrap()).unwrap())
            .collect()
    }

    fn all(&self) -> Vec<Value> {
        self.json("SELECT pane FROM writes ORDER BY rowid")
    }

    #[track_caller]
    fn await_pane(&self, lane: &Lane, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(|| match self.all().pop().unwrap_or_default() {
            pane if holds(&pane) => Ok(pane),
            pane => Err(format!("{pane}\n{}", lane.screen())),
        })
    }

    /// The very write that ended the latest turn.
    #[track_caller]
    fn turn_end(&self, lane: &Lane) -> Value {
        let is_working = |pane: &Value| pane["status"]["state"] == "working";
        eventually(|| {
            let all = self.all();
            let last = all.iter().rposition(is_working);
            let end = last.and_then(|last| all.get(last + 1).cloned());
            end.ok_or_else(|| format!("{:?}\n{}", all.last(), lane.screen()))
        })
    }

    /// The lane's total, which is also the project's.
    fn spent(&self) -> (u64, f64) {
        let sum = |stream: &str| {
            let rows = self.json(&format!(
                "SELECT body FROM events WHERE stream = '{stream}'"
            ));
            let tokens = rows.iter().map(|row| row["tokens"].as_u64().unwrap());
            let usd = rows.iter().map(|row| row["usd"].as_f64().unwrap());
            (tokens.sum(), usd.sum())
        };
        self.db.execute_batch("BEGIN").unwrap();
        let (lane, project): ((u64, f64), _) = (sum("spent/lane/1"), sum("spent/project"));
        self.db.execute_batch("COMMIT").unwrap();
        assert_eq!(lane.0, project.0);
        lane
    }

    /// Waits for the spending to be that of so many replies.
    #[track_caller]
    fn await_replies(&self, rig: &Rig, replies: impl Fn() -> u64) {
        let price = match rig.agent {
            // It charges $4 for a million tokens in and $20 for a million out.
            "claude" => 0.0008,
            "pi" | "pi-rpc" => 0.002,
            _ => 0.0,
        };
        let (earlier_replies, earlier_usd) = self.checked.get();
        self.checked.set(eventually(|| {
            let replies = replies();
            // Claude Code also pays for requests such as a title, and may say so late or never.
            let others = rig.model.side_requests() * u64::from(rig.agent == "claude");
            let least = earlier_usd + (replies - earlier_replies) as f64 * price;
            let most = (replies + others) as f64 * price;
            let (tokens, usd) = self.spent();
            if tokens == replies * REPLY_TOKENS && (least - 1e-9..most + 1e-9).contains(&usd) {
                return Ok((replies, usd));
            }
            Err(format!(
                "{tokens} tokens and {usd} are not {replies} replies for {least} to {most}"
            ))
        }));
    }
}

#[track_caller]
fn await_attention(world: &World, reason: &str) {
    eventually(|| match world.await_file("attention") {
        reasons if reasons.lines().last() == Some(reason) => Ok(()),
        reasons => Err(reasons),
    });
}

/// A tool call that needs no approval.
fn look(rig: &Rig) -> Turn {
    match rig.agent {
        "claude" => Turn::Call("Bash", json!({"command": "ls"})),
        "codex" => Turn::Call("exec_command", json!({"cmd": "ls"})),
        "opencode" => Turn::Call("glob", json!({"pattern": "*"})),
        _ => Turn::Call("read", json!({"path": "value"})),
    }
}

pub fn spending_is_counted_during_a_turn_and_only_once(rig: &Rig) {
    rig.world
        .sh(r#"test ! -e ~/.pi/agent/models.json || sed -i \
        's/"id":"m1"/&,"cost":{"input":10,"output":50,"cacheRead":0,"cacheWrite":0}/' \
        ~/.pi/agent/models.json"#);
    let writes = Writes::watch(&rig.world, "");
    let cue = rig.model.on("cue-long", [look(rig), look(rig), Turn::Hang]);
    let lane = &rig.open(&["--name", "a", cue]);
    let has_price = !["codex", "opencode"].contains(&rig.agent);
    let pane = writes.await_pane(lane, |pane| {
        pane["usage"]["output_tokens"] == 40
            && (pane["usage"]["cost_usd"].as_f64() > Some(0.0)) == has_price
    });
    assert_eq!(pane["status"]["state"], "working");
    writes.await_replies(rig, || 2);
    until("the third request", || rig.model.requests(cue).len() == 3);
    lane.sluice("stop", &[]).exits(0);

    rig.world.sh("sluice close a --yes; sluice restore a");
    lane.wait("settled");
    rig.tell(lane, "cue-restored", []);
    writes.await_replies(rig, || 3);
    lane.wait("settled");

    // A killed agent has no time to save its totals.
    let family = rig.world.sh(&format!(
        "kin() {{ for child in $(pgrep -P $1); do echo $child; kin $child; done; }}; kin {}",
        lane.supervisor()
    ));
    for process in family.lines() {
        kill(process);
    }
    until("the pane to be free", || {
        lane.sluice("resume", &[]).code == Some(0)
    });
    lane.wait("settled");
    rig.tell(lane, "cue-resumed", []);
    writes.await_replies(rig, || 4);
    lane.wait("settled");

    let command = match rig.agent {
        "claude" => "/clear",
        "pi" => "/new",
        _ => return,
    };
    lane.keys(&[command]);
    lane.await_screen(command);
    lane.keys(&["Enter"]);
    writes.await_pane(lane, |pane| pane["usage"]["output_tokens"] == 0);
    lane.keys(&["C-u"]);
    rig.tell(lane, "cue-cleared", []);
    writes.await_replies(rig, || 5);
}

pub fn the_cost_comes_over_acp(rig: &Rig) {
    let config = rig.world.env["OPENCODE_CONFIG_CONTENT"].replace(
        r#""m1":{}"#,
        r#""m1":{"cost":{"input":10,"output":50},"limit":{"context":100000,"output":1000}}"#,
    );
    rig.world.configure(&format!(
        "agents.opencode-acp.env.OPENCODE_CONFIG_CONTENT = '{config}'"
    ));
    let writes = Writes::watch(&rig.world, "");
    let lane = &rig.open(&["--name", "a", rig.model.on("cue-first", [])]);
    let await_cost = |usd: f64| {
        eventually(|| match writes.spent() {
            spent if (spent.1 - usd).abs() < 1e-9 => Ok(()),
            spent => Err(format!("{spent:?} is not {usd}")),
        })
    };
    await_cost(0.002);
    lane.wait("settled");
    rig.world.sh("sluice close a --yes; sluice restore a");
    lane.wait("settled");
    rig.tell(lane, "cue-restored", []);
    await_cost(0.004);
}

pub fn subagents_are_counted(rig: &Rig) {
    let task = "cue-of-the-subagent";
    let call = match rig.agent {
        "claude" => Turn::Call("Agent", json!({"description": "Look", "prompt": task})),
        "codex" => Turn::Call("multi_agent_v1.spawn_agent", json!({"message": task})),
        _ => Turn::Call(
            "task",
            json!({"description": "Look", "prompt": task, "subagent_type": "general"}),
        ),
    };
    let writes = Writes::watch(&rig.world, "");
    rig.model.on(task, [look(rig)]);
    // The parent's requests hold both cues, and the newer one wins.
    let cue = rig.model.on("cue-parent", [call]);
    let lane = rig.open(&["--name", "a", cue]);
    until("the subagent", || rig.model.requests(task).len() == 2);
    lane.wait("settled");
    // Codex has no hook for a subagent's last reply, so the next hook finds it.
    if rig.agent == "codex" {
        lane.sluice("send", &["Go on"]).exits(0);
    }
    writes.await_replies(rig, || rig.model.requests(cue).len() as u64 + 2);
}

pub fn the_users_status_line_still_shows(rig: &Rig) {
    let line = |words: &str| {
        let command = format!("grep -q total_cost_usd && echo '{words}'");
        json!({"statusLine": {"type": "command", "command": command}}).to_string()
    };
    let world = &rig.world;
    world.put("home/.claude/settings.json", &line("line of the user"));
    rig.open(&[]).await_screen("line of the user");
    world.put("repo/.claude/settings.json", &line("line of the project"));
    world.sh("git add .claude; git commit -qm Settings");
    rig.open(&[]).await_screen("line of the project");
    let given = world.put("given.json", &line("line that was given"));
    world.configure(&format!(
        "agents.claude.argv = ['claude', '--settings', '{given}']"
    ));
    rig.open(&[]).await_screen("line that was given");
}

pub fn questions_and_interrupts_are_in_the_write_that_ends_the_turn(rig: &Rig) {
    let writes = Writes::watch(&rig.world, "");
    let long = format!(
        "{}\n\n**Which database should I use?**\n\n1. Postgres\n2. SQLite",
        "We hit the rate limit: 429 Too Many Requests. ".repeat(60)
    );
    let lane = &rig.open(&[rig.model.on("cue-ask", [Turn::Say(long.leak())])]);
    rig.heard(lane, "cue-ask");
    let facts = || {
        let pane = writes.turn_end(lane);
        assert_eq!(pane["status"]["state"], "settled", "{pane}");
        json!([
            pane["question"],
            pane["was_interrupted"],
            pane["usage_limit"]
        ])
    };
    assert_eq!(facts(), json!(["Which database should I use?", null, null]));
    await_attention(&rig.world, "waiting");

    rig.tell(lane, "cue-stop", [Turn::Hang]);
    assert_eq!(writes.all().pop().unwrap()["question"], Value::Null);
    lane.sluice("stop", &[]).exits(0);
    assert_eq!(facts(), json!([null, true, null]));

    rig.tell(lane, "cue-plain", []);
    assert_eq!(facts(), json!([null, null, null]));
    await_attention(&rig.world, "done");

    rig.tell(lane, "cue-escape", [Turn::Hang]);
    lane.keys(&["Escape"]);
    if rig.agent == "opencode" {
        lane.await_screen("again to interrupt");
        lane.keys(&["Escape"]);
    }
    assert_eq!(facts(), json!([null, true, null]));
}

pub fn in_hours(hours: u64) -> u64 {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    now.as_secs() + hours * 3_600
}

/// The provider's answer to a subscriber whose allowance is used up.
pub fn limit(rig: &Rig, resets: u64) -> Turn {
    let (error, headers) = if rig.agent == "claude" {
        let message = "This request would exceed your account's rate limit.";
        let window = if resets > in_hours(5) {
            "seven_day"
        } else {
            "five_hour"
        };
        (
            json!({"type": "rate_limit_error", "message": message}),
            json!({
                "anthropic-ratelimit-unified-status": "rejected",
                "anthropic-ratelimit-unified-reset": resets.to_string(),
                "anthropic-ratelimit-unified-representative-claim": window,
            }),
        )
    } else {
        let message = "The usage limit has been reached";
        (
            json!({"type": "usage_limit_reached", "message": message, "plan_type": "plus", "resets_at": resets}),
            json!({
                "x-codex-primary-used-percent": "100.0",
                "x-codex-primary-window-minutes": "300",
                "x-codex-primary-reset-at": resets.to_string(),
                "x-codex-secondary-used-percent": "40.0",
                "x-codex-secondary-window-minutes": "10080",
                "x-codex-secondary-reset-at": (resets + 90_000).to_string(),
            }),
        )
    };
    Turn::Reject(429, error, headers)
}

/// The provider's answer to a key whose account has no money left.
fn no_credit(rig: &Rig) -> Turn {
    if rig.agent == "claude" {
        let message = "Your credit balance is too low to access the Anthropic API.";
        let error = json!({"type": "invalid_request_error", "message": message});
        return Turn::Reject(400, error, json!({}));
    }
    let message = "You exceeded your current quota, please check your plan and billing details.";
    let kind = "insufficient_quota";
    let error = json!({"type": kind, "code": kind, "message": message});
    Turn::Reject(429, error, json!({}))
}

pub fn a_usage_limit_is_in_the_write_that_ends_the_turn(rig: &Rig) {
    let world = &rig.world;
    world.put(
        "home/.pi/agent/settings.json",
        r#"{"retry": {"baseDelayMs": 10}}"#,
    );
    if rig.agent == "claude" {
        // Only a subscriber is told of a reset.
        let login = json!({"accessToken": "dummy", "refreshToken": "dummy", "subscriptionType": "pro",
            "expiresAt": in_hours(999) * 1_000, "scopes": ["user:inference", "user:profile"]});
        let login = json!({"claudeAiOauth": login}).to_string();
        world.put("home/.claude/.credentials.json", &login);
        world
            .configure("agents.claude.argv = ['claude']\nagents.claude.env.ANTHROPIC_API_KEY = ''");
    }
    let writes = Writes::watch(world, "");
    let lane = &rig.open(&[]);
    lane.wait("settled");
    let limit_after = |cue: &str, turn: Turn| {
        lane.sluice("send", &[rig.model.on(cue, [turn])]).exits(0);
        rig.heard(lane, cue);
        let pane = writes.turn_end(lane);
        assert_eq!(pane["status"]["state"], "error", "{pane}");
        pane["usage_limit"].clone()
    };

    let next_week = in_hours(100);
    let found = limit_after("cue-week", limit(rig, next_week));
    assert_eq!(found, json!({"resets": next_week * 1_000}));
    if rig.agent == "claude" {
        lane.await_screen("What do you want to do?");
        lane.wait("waiting");
    }
    await_attention(world, "error");

    // For a near reset Claude Code opens no dialog, and counts down instead.
    let soon = in_hours(2);
    let found = limit_after("cue-soon", limit(rig, soon));
    assert_eq!(found, json!({"resets": soon * 1_000}));
    let found = limit_after("cue-credit", no_credit(rig));
    assert_eq!(found, json!({"resets": null}));
    assert_eq!(limit_after("cue-fail", Turn::Fail), Value::Null);

    rig.tell(lane, "cue-after", []);
    let pane = writes.turn_end(lane);
    assert_eq!(pane["status"]["state"], "settled");
    assert_eq!(pane["usage_limit"], Value::Null);
}

pub fn a_usage_limit_is_seen_in_a_sandbox(rig: &Rig) {
    if !has_bubblewrap(&rig.world) {
        return;
    }
    rig.world
        .sh("sed -i \"s|$ROOT/repo|&.lanes/boxed|\" ~/.codex/config.toml");
    let writes = Writes::watch(&rig.world, "");
    let resets = in_hours(2);
    let cue = rig.model.on("cue-limit", [limit(rig, resets)]);
    let lane = &rig.open(&["--sandbox=model", "--name", "boxed", cue]);
    rig.heard(lane, cue);
    let pane = writes.turn_end(lane);
    assert_eq!(pane["usage_limit"], json!({"resets": resets * 1_000}));
    rig.tell(lane, "cue-after", []);
    writes.await_replies(rig, || 1);
}

pub fn a_spinner_is_no_progress(rig: &Rig) {
    let writes = Writes::watch(&rig.world, "autopilot.stall = '2s'");
    let lane = &rig.open(&[rig.model.on("cue-hang", [Turn::Hang])]);
    rig.heard(lane, "cue-hang");
    let pane = writes.await_pane(lane, |pane| pane["stalled_since"].is_i64());
    assert_eq!(pane["status"]["state"], "working");
    await_attention(&rig.world, "stalled");
    lane.sluice("stop", &[]).exits(0);
    assert_eq!(writes.turn_end(lane)["stalled_since"], Value::Null);
}

#[test]
fn output_ends_the_stall_of_an_agent_with_no_events_and_a_draft_is_written_once() {
    let world = World::new();
    let writes = Writes::watch(&world, "autopilot.stall = '1s'");
    let lane = &world.open(&["--agent", "puppet"]);
    lane.keys(&["working", "Enter"]);
    let stalled = writes.await_pane(lane, |pane| pane["stalled_since"].is_i64());
    await_attention(&world, "stalled");
    // The terminal echoes the key.
    lane.keys(&["d"]);
    writes.await_pane(lane, |pane| {
        pane["stalled_since"].as_i64() > stalled["stalled_since"].as_i64()
    });
    lane.keys(&["one", "Enter"]);
    let pane = writes.turn_end(lane);
    assert!(pane["stalled_since"].is_null() && pane["has_draft"].is_null());

    writes.await_pane(lane, |pane| pane["checking"] == false);
    let before = writes.all().len();
    for key in ["a", "b", "c"] {
        lane.keys(&[key]);
    }
    lane.await_screen("abc");
    writes.await_pane(lane, |pane| pane["has_draft"] == true);
    lane.keys(&["C-u"]);
    writes.await_pane(lane, |pane| pane["has_draft"].is_null());
    assert_eq!(writes.all().len(), before + 2);
}

#[test]
fn a_budget_that_cannot_be_kept_is_refused() {
    let world = World::new();
    world.put(
        "home/.config/sluice/config.toml",
        "autopilot.day_budget = { usd = 5 }\nagents.codex.argv = ['cat']",
    );
    let before = world.footprint();
    world
        .sluice(&["new", "--agent", "codex", "Work"])
        .refuses("codex does not report what it costs")
        .says("autopilot.day_budget.usd");
    assert_eq!(world.footprint(), before);
    world.shell("plain");
}

#[test]
fn a_model_with_no_price_gets_a_notice_under_a_budget_in_dollars() {
    with("pi", |rig| {
        let writes = Writes::watch(&rig.world, "autopilot.lane_budget = { usd = 5 }");
        let lane = rig.open(&["Work"]);
        let notices = writes.turn_end(&lane)["notices"].to_string();
        assert!(notices.contains("no cost for its model"), "{notices}");
    });
}
