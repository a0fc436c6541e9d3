//! One of the soak's users, who edits files and gives commands at random.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use serde_json::Value;

use crate::support::{Ran, World};

/// A file that holds its own name.
pub struct WrittenFile {
    pub name: String,
    pub worktree: PathBuf,
    lane: String,
    /// The operator has asked for its lane to land since the file was written.
    pub is_approved: bool,
}

pub struct Operator<'a> {
    world: &'a World,
    name: &'static str,
    random: Rng,
    /// The names of the lanes that it works in now.
    lanes: Vec<String>,
    pub written: Vec<WrittenFile>,
    /// How often each command succeeded.
    pub succeeded: BTreeMap<String, usize>,
}

impl<'a> Operator<'a> {
    pub fn new(world: &'a World, name: &'static str, random: Rng) -> Self {
        Self {
            world,
            name,
            random,
            lanes: Vec::new(),
            written: Vec::new(),
            succeeded: BTreeMap::new(),
        }
    }

    fn give(&mut self, args: &[&str]) -> Ran {
        if args[0] == "land" && !args.contains(&"--cancel") {
            for file in &mut self.written {
                file.is_approved |= args.contains(&file.lane.as_str());
            }
        }
        let ran = self.world.sluice(&[&["--yes", "--json"], args].concat());
        assert!(
            ran.code.is_none_or(|code| code <= 3) && !ran.stderr.contains("panicked"),
            "{args:?}: {}",
            ran.stderr
        );
        *self.succeeded.entry(args[0].into()).or_default() += usize::from(ran.code == Some(0));
        let error = ran.stderr.lines().rfind(|line| line.starts_with("error"));
        eprintln!(
            "{}: {:?} {}",
            args.join(" "),
            ran.code,
            error.unwrap_or_default()
        );
        // Its opening was killed, or `gc` has deleted it.
        (self.lanes).retain(|lane| !ran.stderr.contains(&format!("there is no lane `{lane}`")));
        ran
    }

    /// The command's JSON, or null if it was killed.
    fn ask(&mut self, args: &[&str]) -> Value {
        serde_json::from_str(&self.give(args).stdout).unwrap_or_default()
    }

    fn edit(&mut self, lane: &str, stem: &str) {
        let shown = self.ask(&["show", lane]);
        let (Some(path), true) = (shown["path"].as_str(), shown["files"].is_number()) else {
            return;
        };
        let worktree = PathBuf::from(path);
        let extension = self.random.choice(["", "", "", ".log"]).unwrap();
        let name = format!("{stem}{extension}");
        if fs::write(worktree.join(&name), &name).is_err() {
            return;
        }
        eprintln!("wrote {name} in {lane}");
        let bad = worktree.join(format!("bad-{}", self.name));
        let _ = if self.random.u8(..6) == 0 {
            fs::write(bad, "")
        } else {
            fs::remove_file(bad)
        };
        let scripts = ["true", "git add -A", "git add -A && git commit -qm Work"];
        let script = self.random.choice(scripts).unwrap();
        let mut shell = self.world.command("sh");
        let _ = shell.current_dir(&worktree).args(["-c", script]).output();
        self.written.push(WrittenFile {
            name,
            worktree,
            lane: lane.into(),
            is_approved: false,
        });
    }

    fn open(&mut self, name: String) {
        self.give(&["new", "--name", &name, "Soak"]);
        self.edit(&name, &name);
        self.lanes.push(name);
        if self.lanes.len() > 3 {
            let oldest = self.lanes.remove(0);
            self.give(&["close", &oldest]);
        }
    }

    fn rename(&mut self, old_name: &str, new_name: String) {
        self.give(&["rename", old_name, &new_name]);
        let listed = self.world.sh("sluice ls --all 2>&1 || true");
        if !listed.contains(&format!(" {new_name} ")) {
            return;
        }
        for file in self.written.iter_mut().filter(|file| file.lane == old_name) {
            file.lane = new_name.clone();
        }
        self.lanes.retain(|lane| lane != old_name);
        self.lanes.push(new_name);
    }

    fn rewind_to_now(&mut self, lane: &str) {
        let marked = self.ask(&["provenance", lane, "--mark"]);
        let mut checkpoints = marked.as_array().into_iter().flatten();
        if let Some(present) = checkpoints.find(|checkpoint| checkpoint["differs"] == 0) {
            self.give(&["rewind", lane, "--to", &present["number"].to_string()]);
        }
    }

    /// Queues a task for the autopilot to start and land. Each run of it adds a line to one file.
    fn queue_task(&mut self, name: &str) {
        let task = self.ask(&["task", "add", &format!("echo ran >>queued-{name}")]);
        if let Some(id) = task["id"].as_u64() {
            let id = id.to_string();
            self.give(&["task", "start", &id, "--agent", "script", "--auto-land"]);
        }
    }

    pub fn act(&mut self, step: usize) {
        let fresh = format!("{}{step}", self.name);
        if self.lanes.len() < 2 || self.random.u8(..25) == 0 {
            return self.open(fresh);
        }
        let lane = self.random.choice(&self.lanes).unwrap().clone();
        let other = self.lanes[0].clone();
        let style = self.random.choice(["squash", "merge", "rebase"]).unwrap();
        let flow = self.world.root.join("flow.toml").display().to_string();
        let commands: &[&[&str]] = match self.random.u8(..40) {
            0..=8 => return self.edit(&lane, &fresh),
            9..=11 => &[&["land", &lane, "--style", style]],
            12 => &[&["land", &lane, &other]],
            13..=15 => &[&["sync", &lane]],
            16 => &[&["sync", &lane, "--abort"]],
            17 | 18 => &[&["close", &lane], &["restore", &lane]],
            19 | 20 => &[&["restore", &lane]],
            21 => &[&["check", &lane]],
            22 | 23 => &[&["resume", &lane, "--fresh"], &["send", &lane, "done"]],
            24 => &[&["stop", &lane], &["replan", &lane]],
            25 => &[&["undo"]],
            26 => &[&["ls"], &["conflicts"], &["events"]],
            27 => &[&["gc"]],
            28 => &[&["flow", "run", &flow]],
            29 => &[&["pane", "add", &lane, "--agent", "shell"]],
            30 => return self.rename(&lane, fresh),
            31 => return self.rewind_to_now(&lane),
            32..=35 => &[
                &["send", &lane, "done"],
                &["land", &lane, "--when-ready", "--style", style],
            ],
            36 => &[&["land", &lane, "--cancel"]],
            37 => &[&["autopilot", "pause"], &["autopilot", "resume"]],
            _ => return self.queue_task(&fresh),
        };
        for command in commands {
            self.give(command);
        }
    }
}
