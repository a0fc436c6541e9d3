//! Several operators give verbs at random, while Sluice's processes and its tmux server are killed at random.
//!
//! `SLUICE_SOAK_KILLS` and `SLUICE_SOAK_SEED` ask for a longer run, or another. The seed fixes the choices, not the timing.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::support::real::skip;
use crate::support::{Ran, World, kill, until};

const CONFIG: &str = "roles.coding.agent = 'puppet'\nchecks = [{ name = 'sound', argv = ['sh', '-c', '! ls bad-*'] }]";
const FLOW: &str = "objective = 'Soak'\nnodes = [{ id = 'a', task = { agent = 'script', prompt = 'echo made >made-$SLUICE_LANE' } }, { id = 'b', needs = ['a'], check.use = 'sound' }]";

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |number| number.parse().unwrap())
}

struct Operator<'a> {
    world: &'a World,
    name: &'static str,
    random: Rng,
    /// The names of the lanes that it works in now.
    lanes: Vec<String>,
    /// Each file that it wrote, which holds its own name, with the worktree that got it.
    written: Vec<(PathBuf, String)>,
    /// How often each verb succeeded.
    done: BTreeMap<String, usize>,
}

impl Operator<'_> {
    fn give(&mut self, args: &[&str]) -> Ran {
        let ran = self.world.sluice(&[&["--yes", "--json"], args].concat());
        assert!(
            ran.code.is_none_or(|code| code <= 3) && !ran.stderr.contains("panicked"),
            "{args:?}: {}",
            ran.stderr
        );
        *self.done.entry(args[0].into()).or_default() += usize::from(ran.code == Some(0));
        let said = ran
            .stderr
            .lines()
            .rfind(|line| line.starts_with("error"))
            .unwrap_or_default();
        eprintln!("{}: {:?} {said}", args.join(" "), ran.code);
        ran
    }

    fn edit(&mut self, lane: &str, file: &str) {
        let shown = self.give(&["show", lane]);
        let Some(path) = serde_json::from_str::<Value>(&shown.stdout)
            .ok()
            .filter(|lane| lane["files"].is_number())
            .and_then(|lane| lane["path"].as_str().map(PathBuf::from))
        else {
            return;
        };
        let file = format!(
            "{file}{}",
            self.random.choice(["", "", "", ".log"]).unwrap()
        );
        if fs::write(path.join(&file), &file).is_err() {
            return;
        }
        eprintln!("wrote {file} in {lane}");
        let bad = path.join(format!("bad-{}", self.name));
        let _ = if self.random.u8(..6) == 0 {
            fs::write(bad, "")
        } else {
            fs::remove_file(bad)
        };
        let script = self
            .random
            .choice(["true", "git add -A", "git add -A && git commit -qm Work"])
            .unwrap();
        let _ = self
            .world
            .command("sh")
            .current_dir(&path)
            .args(["-c", script])
            .output();
        self.written.push((path, file));
    }

    fn act(&mut self, step: usize) {
        let fresh = format!("{}{step}", self.name);
        if self.lanes.len() < 2 || self.random.u8(..25) == 0 {
            self.give(&["new", "--name", &fresh, "Soak"]);
            self.edit(&fresh, &fresh);
            self.lanes.push(fresh);
            if self.lanes.len() > 3 {
                let oldest = self.lanes.remove(0);
                self.give(&["close", &oldest]);
            }
            return;
        }
        let at = self.random.usize(..self.lanes.len());
        let (lane, style) = (
            self.lanes[at].clone(),
            self.random.choice(["squash", "merge", "rebase"]).unwrap(),
        );
        let (other, flow) = (
            self.lanes[0].clone(),
            self.world.root.join("flow.toml").display().to_string(),
        );
        let verbs: &[&[&str]] = match self.random.u8(..30) {
            0..=6 => return self.edit(&lane, &fresh),
            7..=10 => &[&["land", &lane, "--style", style]],
            11 => &[&["land", &lane, &other]],
            12..=14 => &[&["sync", &lane]],
            15 => &[&["sync", &lane, "--abort"]],
            16 | 17 => &[&["close", &lane], &["restore", &lane]],
            18 => &[&["restore", &lane]],
            19 => &[&["check", &lane]],
            20 | 21 => &[&["resume", &lane, "--fresh"], &["send", &lane, "done"]],
            22 => &[&["stop", &lane], &["replan", &lane]],
            23 => &[&["undo"]],
            24 => &[&["ls"], &["conflicts"]],
            25 => &[&["gc"], &["task", "add", "Later"]],
            26 => &[&["flow", "run", &flow]],
            27 => &[&["pane", "add", &lane, "--agent", "shell"]],
            28 => {
                self.give(&["rename", &lane, &fresh]);
                if self
                    .world
                    .sh("sluice ls --all 2>&1 || true")
                    .contains(&format!(" {fresh} "))
                {
                    self.lanes[at] = fresh;
                }
                return;
            }
            _ => {
                let marked: Value =
                    serde_json::from_str(&self.give(&["provenance", &lane, "--mark"]).stdout)
                        .unwrap_or_default();
                let Some(last) = marked
                    .as_array()
                    .and_then(|all| all.iter().find(|checkpoint| checkpoint["differs"] == 0))
                else {
                    return;
                };
                &[&["rewind", &lane, "--to", &last["number"].to_string()]]
            }
        };
        verbs.iter().for_each(|verb| drop(self.give(verb)));
    }
}

/// One of this world's own. Commands and jobs are at work, so they are chosen more often than what waits.
fn victim(world: &World, random: &mut Rng) -> Option<String> {
    let kind = random.u8(..10);
    let fits = |pid: &String| {
        let read = |part| fs::read_to_string(format!("/proc/{pid}/{part}")).unwrap_or_default();
        match kind {
            0 => read("comm") == "tmux: server\n",
            _ => read("comm") == "sluice\n" && read("cmdline").contains("__pane") == (kind == 1),
        }
    };
    random.choice(
        world
            .processes()
            .into_iter()
            .filter(fits)
            .collect::<Vec<_>>(),
    )
}

#[test]
fn no_work_is_lost_the_base_is_sound_and_the_journal_opens() {
    if !cfg!(target_os = "linux") {
        return skip("it finds its processes in /proc");
    }
    let (world, mut random, over) = (
        World::new(),
        Rng::with_seed(setting("SLUICE_SOAK_SEED", 1)),
        AtomicBool::new(false),
    );
    world.configure(CONFIG);
    world.put("flow.toml", FLOW);
    let has_landed = AtomicBool::new(false);
    let operators: Vec<_> = std::thread::scope(|scope| {
        let threads = ["a", "b", "c"].map(|name| {
            let mut operator = Operator {
                world: &world,
                name,
                random: random.fork(),
                lanes: Vec::new(),
                written: Vec::new(),
                done: BTreeMap::new(),
            };
            let (over, has_landed) = (&over, &has_landed);
            scope.spawn(move || {
                // The kills may have spoilt every landing, and a run without one would show little.
                for step in 0.. {
                    has_landed.fetch_or(operator.done.get("land") > Some(&0), Ordering::Relaxed);
                    let shows_enough =
                        has_landed.load(Ordering::Relaxed) && operator.written.len() > 3;
                    if over.load(Ordering::Relaxed) && step >= if shows_enough { 40 } else { 1_000 }
                    {
                        break;
                    }
                    operator.act(step);
                }
                operator
            })
        });
        let mut kills = setting("SLUICE_SOAK_KILLS", 40);
        while kills > 0 && !threads.iter().any(|thread| thread.is_finished()) {
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            kills -= u64::from(
                victim(&world, &mut random)
                    .inspect(|pid| kill(pid))
                    .is_some(),
            );
        }
        over.store(true, Ordering::Relaxed);
        threads.map(|thread| thread.join().unwrap()).into()
    });
    world.tmux(&["kill-server"]);
    until("the last jobs to end", || world.processes().is_empty());

    let mut done = BTreeMap::new();
    operators
        .iter()
        .flat_map(|operator| &operator.done)
        .for_each(|(verb, count)| *done.entry(verb.as_str()).or_insert(0) += count);
    let written: Vec<_> = operators
        .iter()
        .flat_map(|operator| &operator.written)
        .collect();
    eprintln!("{} files written; succeeded: {done:?}", written.len());
    assert!(written.len() > 10 && done["land"] > 0);

    world.sluice(&["doctor"]).exits(0);
    let lanes = world.json(&["ls", "--all"]);
    for lane in lanes
        .as_array()
        .unwrap()
        .iter()
        .filter(|lane| lane["isolation"] == "worktree")
    {
        let name = lane["name"].as_str().unwrap();
        // Whatever was cut short, these are the commands that its errors name.
        world.sh(&format!("sluice restore {name} || true; sluice sync {name} --abort || true; sluice close {name} --yes; sluice restore {name}"));
    }
    let landed = world.sh(
        "git log --walk-reflogs --format=%T main | xargs -n 1 git ls-tree --name-only | sort -u",
    );
    for (worktree, file) in written {
        let is_in_its_lane =
            fs::read_to_string(worktree.join(file)).is_ok_and(|text| text == *file);
        // `gc` deletes a lane that has landed, with its ignored files.
        let went_with_its_lane = !worktree.exists() && file.ends_with(".log");
        assert!(
            is_in_its_lane || went_with_its_lane || landed.lines().any(|name| name == file),
            "{file} of {}",
            worktree.display()
        );
    }
    assert!(!landed.contains("bad-"), "{landed}");
    assert_eq!(world.sh("git fsck --no-dangling; git status --porcelain; cat .git/sluice/jobs.log .git/sluice/lanes/*/jobs.log 2>&1 | grep panicked || true"), "");
    let last = world.shell("last");
    last.sh("touch last");
    last.sluice("land", &[]).exits(0);
}
