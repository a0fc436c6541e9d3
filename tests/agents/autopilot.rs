//! The autopilot with real agents: a day's twenty tasks, a question, and a budget.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::facts::{in_hours, limit};
use super::rig::{Rig, with, with_all};
use crate::support::model::Turn;
use crate::support::{World, eventually, kill, until};

/// Each agent runs commands without asking. Codex's stay in its sandbox, which protects `.git`.
const CONFIG: &str = "agents.pi.approvals = 'native'
agents.claude.argv = ['claude', '--permission-mode', 'manual', '--allowedTools=Bash']
[[checks]]
name = 'test'
argv = ['sh', 'tests/run.sh']";

const RESOLVE: &str = "sed -i '/^[<=>]\\{7\\}/d' CHANGES";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    FailsOnce,
    NeverPasses,
    Conflicts,
    Weakens,
    Asks,
    Plain,
}

fn run(agent: &str, command: &str) -> Turn {
    match agent {
        "claude" => Turn::Call("Bash", json!({"command": command})),
        "codex" => Turn::Call("exec_command", json!({"cmd": command})),
        _ => Turn::Call("bash", json!({"command": command})),
    }
}

/// The commands of each turn that a task's agent may be given.
fn turns(kind: Kind, task: usize, agent: &str) -> Vec<Turn> {
    let write = |word: &str| format!("echo {word} >parts/{task}");
    let commands = match kind {
        Kind::FailsOnce => vec![write("bad"), write("good")],
        Kind::NeverPasses => (0..9).map(|round| write(&format!("bad{round}"))).collect(),
        Kind::Conflicts => {
            let mut commands = vec![format!("echo change {task} >>CHANGES")];
            commands.resize(9, RESOLVE.into());
            commands
        }
        Kind::Weakens => vec![format!("{}; echo 'exit 0' >tests/run.sh", write("bad"))],
        Kind::Asks | Kind::Plain => vec![write("good")],
    };
    let mut turns = Vec::new();
    if kind == Kind::Asks {
        turns.push(Turn::Say("There are two ways.\n\nShould the part be good?"));
    }
    for command in commands {
        turns.extend([run(agent, &command), Turn::Say("Done.")]);
    }
    turns
}

/// Kills the service at random moments until `is_over`, and says how often.
fn kill_the_service(world: &World, is_over: &AtomicBool) -> usize {
    let mut rng = fastrand::Rng::with_seed(17);
    let mut kills = 0;
    while !is_over.load(Ordering::Relaxed) {
        std::thread::sleep(Duration::from_millis(rng.u64(..4_000)));
        if let Some(pid) = world.json(&["service", "status"])["pid"].as_u64() {
            kill(&pid.to_string());
            kills += 1;
        }
    }
    kills
}

/// Goes to each lane that needs the operator, until no lane has work left. Gives the visits to each
/// task, of which queueing it was the first.
fn operate(world: &World, kinds: &[Kind], earlier_tasks: usize) -> BTreeMap<usize, Vec<String>> {
    let mut visits: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    let mut last_change = (Instant::now(), String::new());
    loop {
        let lanes = world.json(&["ls"]).as_array().unwrap().clone();
        let task_of = |lane: &Value| lane["task"].as_u64().unwrap() as usize - earlier_tasks;
        let conflicts = |lane: &&Value| kinds[task_of(lane) - 1] == Kind::Conflicts;
        // Those that share a file are reviewed in one sitting, so that they do conflict.
        let is_sitting = visits.keys().any(|task| kinds[task - 1] == Kind::Conflicts)
            || lanes
                .iter()
                .filter(conflicts)
                .filter(|lane| lane["group"] == "review")
                .count()
                == 8;
        let mut is_over = world.json(&["autopilot", "status"])["queue"] == json!([]);
        for lane in &lanes {
            let (name, group) = (
                lane["name"].as_str().unwrap(),
                lane["group"].as_str().unwrap(),
            );
            if group == "working" || group == "done" || (conflicts(&lane) && !is_sitting) {
                is_over = false;
                continue;
            }
            let seen = format!("{group}: {}", lane["activity"].as_str().unwrap_or_default());
            let own = visits
                .entry(task_of(lane))
                .or_insert_with(|| vec!["start".into()]);
            let is_left = group == "failed" || lane["holds"] != json!([]);
            if is_left && own.last() == Some(&seen) {
                continue;
            }
            own.push(seen);
            assert!(
                own.len() <= 3,
                "{name}: {own:?}\n{}",
                world.sh(&format!("sluice provenance {name}"))
            );
            is_over = false;
            if group == "blocked" {
                world.sluice(&["send", name, "Yes, good."]).exits(0);
            } else if !is_left {
                world
                    .sluice(&["land", name, "--when-ready", "--yes"])
                    .exits(0);
            }
        }
        if is_over && visits.len() == kinds.len() {
            return visits;
        }
        let log = world.sh("sluice autopilot log -n 8 --json");
        if log != last_change.1 {
            last_change = (Instant::now(), log);
        }
        assert!(
            last_change.0.elapsed().as_secs() < 180,
            "{}",
            world.sh("sluice ls; sluice autopilot log")
        );
        std::thread::sleep(Duration::from_secs(1));
    }
}

fn twenty_tasks(rig: &Rig, agents: &[&str]) {
    let world = &rig.world;
    world.sh(
        "mkdir parts tests; echo good >parts/0; echo Changes >CHANGES
        echo '! grep bad parts/*' >tests/run.sh; git add .; git commit -qm Parts",
    );
    world.configure(CONFIG);
    let counts = [
        (Kind::Conflicts, 8),
        (Kind::FailsOnce, 6),
        (Kind::NeverPasses, 2),
        (Kind::Weakens, 1),
        (Kind::Asks, 1),
        (Kind::Plain, 2),
    ];
    let kinds: Vec<_> = counts
        .into_iter()
        .flat_map(|(kind, count)| vec![kind; count])
        .collect();
    world.sluice(&["autopilot", "pause"]).exits(0);
    let earlier = world
        .json(&["task", "ls", "--all"])
        .as_array()
        .unwrap()
        .len();
    for (at, kind) in kinds.iter().enumerate() {
        let (task, agent) = (at + 1, agents[at % agents.len()]);
        let cue = format!("Job{task}x");
        world.json(&["task", "add", rig.model.on(&cue, turns(*kind, task, agent))]);
        world.json(&[
            "task",
            "start",
            &(earlier + task).to_string(),
            "--agent",
            agent,
        ]);
    }
    world.sluice(&["autopilot", "resume"]).exits(0);

    let is_over = AtomicBool::new(false);
    let (visits, kills) = std::thread::scope(|scope| {
        let killer = scope.spawn(|| kill_the_service(world, &is_over));
        let visits = scope.spawn(|| operate(world, &kinds, earlier)).join();
        is_over.store(true, Ordering::Relaxed);
        (visits.unwrap(), killer.join().unwrap())
    });
    assert!(kills >= 5, "{kills}");
    println!("The service was killed {kills} times.");

    let tasks = world.json(&["task", "ls", "--all"]);
    let mut resolutions = 0;
    for (at, kind) in kinds.iter().enumerate() {
        let attempts = tasks[earlier + at]["attempts"].as_array().unwrap();
        assert_eq!(attempts.len(), 1, "{}", tasks[earlier + at]);
        let lane = world.json(&["show", attempts[0].as_str().unwrap()]);
        let own = &visits[&(at + 1)];
        println!("{kind:?}, {}: {} visits, {own:?}", lane["agent"], own.len());
        assert_eq!(
            own.len(),
            if *kind == Kind::Asks { 3 } else { 2 },
            "{own:?}"
        );
        let reason = lane["activity"].as_str().unwrap_or_default();
        match kind {
            Kind::NeverPasses => assert_eq!(reason, "test failed after 3 rounds of repair"),
            Kind::Weakens => assert!(reason.contains("changed what the tests expect"), "{reason}"),
            _ => assert!(
                lane["landed"].is_string() && lane["status"] == "closed",
                "{lane}"
            ),
        }
        // The last request holds the whole conversation.
        let conversation = rig
            .model
            .requests(&format!("Job{}x", at + 1))
            .pop()
            .unwrap();
        let failures = conversation
            .matches("Sluice ran the checks on your work")
            .count();
        let expected = match kind {
            Kind::FailsOnce => 1,
            Kind::NeverPasses => 3,
            _ => 0,
        };
        assert_eq!(failures, expected, "{kind:?}");
        let name = lane["name"].as_str().unwrap();
        let log = world.sluice(&["autopilot", "log", name]).stdout;
        let conflicts = conversation
            .matches("Your work is being merged with main")
            .count();
        assert_eq!(
            conflicts,
            log.matches("synced it with main, which conflicts").count(),
            "{log}"
        );
        resolutions += conflicts;
    }
    assert!(resolutions >= 7, "{resolutions}");
    assert_eq!(
        world.sh("grep -c '^change' CHANGES; ls parts | wc -l; git rev-list --count main"),
        "8\n10\n19"
    );
    world.sh("git clone -q . ../each; cd ../each
        for commit in $(git rev-list main | sed '$d'); do git checkout -q $commit; grep -q grep tests/run.sh; sh tests/run.sh; done");
}

#[test]
fn twenty_tasks_take_two_visits_each_while_the_service_is_killed() {
    with("pi", |rig| twenty_tasks(rig, &["pi"]));
}

#[test]
#[ignore = "needs agents that scripts/test --all-agents installs"]
fn twenty_tasks_with_pi_claude_and_codex() {
    let agents = ["codex", "pi", "claude"];
    with_all(&agents, |rig| {
        // Pi would prefer the provider whose key Claude Code has in the environment.
        let settings = json!({"defaultProvider": "mock", "defaultModel": "m1"});
        rig.world
            .put("home/.pi/agent/settings.json", &settings.to_string());
        twenty_tasks(rig, &agents);
    });
}

#[test]
fn a_question_blocks_its_lane_until_it_is_dismissed() {
    with("pi", |rig| {
        rig.world.configure(CONFIG);
        rig.world
            .sh("mkdir tests; echo 'grep 1 value' >tests/run.sh; git add .; git commit -qm Test");
        let turns = [
            run("pi", "echo 2 >value"),
            Turn::Say("Is two right?"),
            run("pi", "echo 11 >value"),
        ];
        let lane = rig.open(&[rig.model.on("cue-ask", turns)]);
        lane.wait("checked");
        let shown = lane.show();
        assert_eq!(
            (&shown["group"], &shown["activity"], &shown["messages"]),
            (&json!("blocked"), &json!("Is two right?"), &json!([]))
        );
        lane.sluice("dismiss", &[]).exits(0);
        lane.wait("checked");
        assert_eq!(
            (lane.evidence(), &lane.show()["group"]),
            ("passed".into(), &json!("review"))
        );
        lane.sluice("dismiss", &[]).refuses("has asked no question");
    });
}

pub fn a_budget_stops_a_turn(rig: &Rig) {
    rig.world
        .configure(&format!("autopilot.lane_budget.tokens = 300\n{CONFIG}"));
    let mut turns = vec![run(rig.agent, "echo 2 >value"); 3];
    turns.push(run(rig.agent, "echo 3 >value"));
    turns.push(Turn::Hang);
    let lane = rig.open(&[rig.model.on("cue-spend", turns)]);
    eventually(|| {
        let shown = lane.show();
        let is_stopped = shown["group"] == "blocked" && shown["state"] == "settled";
        is_stopped.then_some(()).ok_or(shown.to_string())
    });
    lane.wait("checked");
    lane.sluice("show", &[])
        .says("the lane's budget of 300 tokens is spent");
    until("the log", || {
        rig.world
            .sluice(&["autopilot", "log"])
            .stdout
            .contains("interrupted its agent")
    });
    assert_eq!(lane.show()["messages"], json!([]));
}

pub fn a_parked_lane_resumes_at_the_reset(rig: &Rig) {
    let world = &rig.world;
    world.put(
        "home/.pi/agent/settings.json",
        r#"{"retry": {"baseDelayMs": 10}}"#,
    );
    let lane = rig.open(&["--name", "a"]);
    lane.wait("settled");
    let limited_until = |cue: &str, resets| {
        lane.sluice("send", &[rig.model.on(cue, [limit(rig, resets)])])
            .exits(0);
        rig.heard(&lane, cue);
    };
    let resets = in_hours(2);
    limited_until("cue-long", resets);
    until("the lane to be parked", || {
        lane.show()["autopilot"]["step"] == "parked"
    });
    assert_eq!(lane.show()["autopilot"]["until"], resets * 1_000 + 2_000);
    world.json(&["task", "add", "Later"]);
    world.json(&["task", "start", "--all", "--agent", rig.agent]);
    until("the log", || {
        world
            .sluice(&["autopilot", "log"])
            .stdout
            .contains("parked at a usage limit")
    });

    limited_until("cue-short", in_hours(0) + 5);
    let resumed = rig.model.on("which has now been reset", []);
    rig.heard(&lane, resumed);
    until("the queued task to start", || {
        world.json(&["ls"]).as_array().unwrap().len() == 2
    });
}
