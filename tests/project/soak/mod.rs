//! Several operators give commands at random beside the autopilot, while Sluice's processes and its
//! tmux server are killed at random.
//!
//! `SLUICE_SOAK_KILLS` and `SLUICE_SOAK_SEED` ask for a longer run, or another. The seed fixes the
//! choices, not the timing.

mod operator;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;

use self::operator::{Operator, WrittenFile};
use crate::support::real::skip;
use crate::support::{World, eventually, kill, until};

const CONFIG: &str = "
roles.coding.agent = 'puppet'
checks = [{ name = 'sound', argv = ['sh', '-c', '! ls bad-*'] }]";

const FLOW: &str = "
objective = 'Soak'
nodes = [
    { id = 'a', task = { agent = 'script', prompt = 'echo made >made-$SLUICE_LANE' } },
    { id = 'b', needs = ['a'], check.use = 'sound' },
]";

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Victim {
    TmuxServer,
    Supervisor,
    Service,
    Job,
    Command,
}

impl Victim {
    fn of(pid: &str) -> Option<Self> {
        let read = |part| fs::read_to_string(format!("/proc/{pid}/{part}")).unwrap_or_default();
        let arguments = read("cmdline");
        match read("comm").trim_end() {
            "tmux: server" => Some(Self::TmuxServer),
            "sluice" if arguments.contains("__pane") => Some(Self::Supervisor),
            "sluice" if arguments.contains("__service") => Some(Self::Service),
            "sluice" if arguments.contains("__job") => Some(Self::Job),
            "sluice" => Some(Self::Command),
            _ => None,
        }
    }
}

/// Kills one of this world's own. Commands and jobs are at work, so they are chosen more often.
fn kill_one(world: &World, random: &mut Rng) -> Option<Victim> {
    let victim = match random.u8(..12) {
        0 => Victim::TmuxServer,
        1 => Victim::Supervisor,
        2 | 3 => Victim::Service,
        4..=6 => Victim::Job,
        _ => Victim::Command,
    };
    let mut candidates = world.processes();
    candidates.retain(|pid| Victim::of(pid) == Some(victim));
    kill(&random.choice(candidates)?);
    Some(victim)
}

/// Lets the operators work until enough has been killed.
fn soak(world: &World) -> Vec<Operator<'_>> {
    let mut random = Rng::with_seed(setting("SLUICE_SOAK_SEED", 1));
    let (is_over, has_landed) = (&AtomicBool::new(false), &AtomicBool::new(false));
    std::thread::scope(|scope| {
        let threads = ["a", "b", "c"].map(|name| {
            let mut operator = Operator::new(world, name, random.fork());
            scope.spawn(move || {
                // The kills may have spoilt every landing, and a run without one would show little.
                for step in 0.. {
                    if operator.succeeded.get("land") > Some(&0) {
                        has_landed.store(true, Ordering::Relaxed);
                    }
                    let shows_enough =
                        has_landed.load(Ordering::Relaxed) && operator.written.len() > 3;
                    let least_steps = if shows_enough { 40 } else { 1_000 };
                    if is_over.load(Ordering::Relaxed) && step >= least_steps {
                        break;
                    }
                    operator.act(step);
                }
                operator
            })
        });

        // A follower keeps the service watching the lanes, as an open cockpit does.
        let mut follow = world.program(&["events", "--follow"]);
        follow.stdout(Stdio::null());
        let mut follower = follow.spawn().unwrap();
        let mut killed: BTreeMap<Victim, u64> = BTreeMap::new();
        while killed.values().sum::<u64>() < setting("SLUICE_SOAK_KILLS", 40)
            && !threads.iter().any(|thread| thread.is_finished())
        {
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            if let Some(victim) = kill_one(world, &mut random) {
                *killed.entry(victim).or_default() += 1;
            }
            if follower.try_wait().unwrap().is_some() {
                follower = follow.spawn().unwrap();
            }
        }
        follower.kill().unwrap();
        follower.wait().unwrap();
        eprintln!("killed: {killed:?}");
        is_over.store(true, Ordering::Relaxed);
        threads.map(|thread| thread.join().unwrap()).into()
    })
}

/// The autopilot must still get through its queue. Then everything is brought to rest.
fn drain_the_queue(world: &World) {
    world.sluice(&["autopilot", "resume"]).exits(0);
    eventually(|| {
        let status = world.json(&["autopilot", "status"]);
        let is_empty = status["queue"].as_array().unwrap().is_empty();
        is_empty.then_some(()).ok_or(status.to_string())
    });
    world.sluice(&["autopilot", "pause"]).exits(0);
    until("the last jobs to end", || {
        world.tmux(&["kill-server"]);
        (world.processes().iter()).all(|pid| Victim::of(pid) == Some(Victim::Service))
    });
}

/// Whatever was cut short, these are the commands that its errors name.
fn reopen_every_lane(world: &World) {
    for lane in world.json(&["ls", "--all"]).as_array().unwrap() {
        if lane["isolation"] == "worktree" {
            let name = lane["name"].as_str().unwrap();
            world.sh(&format!(
                "sluice restore {name} || true; sluice sync {name} --abort || true
                sluice close {name} --yes; sluice restore {name}"
            ));
        }
    }
}

/// The name of every file that the base branch has ever held.
fn landed_files(world: &World) -> BTreeSet<String> {
    let trees = "git log --walk-reflogs --format=%T main";
    let names = world.sh(&format!("{trees} | xargs -n 1 git ls-tree --name-only"));
    names.lines().map(String::from).collect()
}

fn assert_is_kept(file: &WrittenFile, landed: &BTreeSet<String>) {
    let WrittenFile { name, worktree, .. } = file;
    let is_in_its_lane = fs::read_to_string(worktree.join(name)).is_ok_and(|text| text == *name);
    // `gc` deletes a lane that has landed, with its ignored files.
    let went_with_its_lane = !worktree.exists() && name.ends_with(".log");
    assert!(
        is_in_its_lane || went_with_its_lane || landed.contains(name),
        "{name} of {} is lost",
        worktree.display()
    );
}

#[test]
fn no_work_is_lost_the_base_is_sound_and_the_journal_opens() {
    if !cfg!(target_os = "linux") {
        return skip("it finds its processes in /proc");
    }
    let world = World::new();
    world.configure(CONFIG);
    world.put("flow.toml", FLOW);
    let operators = soak(&world);
    drain_the_queue(&world);

    let mut succeeded: BTreeMap<&str, usize> = BTreeMap::new();
    for (command, count) in operators.iter().flat_map(|operator| &operator.succeeded) {
        *succeeded.entry(command).or_default() += count;
    }
    let written: Vec<_> = operators.iter().flat_map(|it| &it.written).collect();
    eprintln!("{} files written; succeeded: {succeeded:?}", written.len());
    assert!(written.len() > 10 && succeeded["land"] > 0);

    world.sluice(&["doctor"]).exits(0);
    reopen_every_lane(&world);
    let landed = landed_files(&world);
    for file in written {
        assert_is_kept(file, &landed);
        let name = &file.name;
        assert!(
            file.is_approved || !landed.contains(name),
            "{name} landed with no approval"
        );
    }
    assert!(
        !landed.iter().any(|name| name.starts_with("bad-")),
        "{landed:?}"
    );

    for task in world.json(&["task", "ls", "--all"]).as_array().unwrap() {
        let was_queued = task["prompt"].as_str().unwrap().contains("queued-");
        let attempts = task["attempts"].as_array().unwrap().len();
        assert!(!was_queued || attempts <= 1, "started twice: {task}");
    }
    let repeated = world.sh("grep -cs ran queued-* /dev/null | grep -v ':[01]$' || true");
    assert_eq!(repeated, "", "a task ran twice");
    let log = world.sh("sluice autopilot log --limit 100000");
    eprintln!(
        "the autopilot landed {} lanes, and {} queued tasks are on the base",
        log.matches("landed it").count(),
        landed
            .iter()
            .filter(|name| name.starts_with("queued-"))
            .count()
    );

    assert_eq!(
        world.sh("git fsck --no-dangling; git status --porcelain"),
        ""
    );
    let logs = ".git/sluice/jobs.log .git/sluice/lanes/*/jobs.log ~/.local/state/sluice/log";
    assert_eq!(world.sh(&format!("grep -rs panicked {logs} || true")), "");

    world.sluice(&["autopilot", "resume"]).exits(0);
    let last = world.open(&["--agent", "script", "--auto-land", "touch last"]);
    last.wait("landed");
    world.sh("test -e last");
}
