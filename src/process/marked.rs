//! Finds and ends the processes that carry a lane's or a check's mark, daemons included.

use std::time::{Duration, Instant};

use super::env::{CHECK_MARK, LANE_MARK};
use super::{Signal, signal};

const GRACE: Duration = Duration::from_secs(2);

/// Programs that a check may be the first to start, and that go on to serve other worktrees and the
/// operator.
const SHARED_DAEMONS: [&str; 10] = [
    "sccache",
    "watchman",
    "ssh-agent",
    "gpg-agent",
    "keyboxd",
    "dirmngr",
    "scdaemon",
    "adb",
    "buck2d",
    "VBCSCompiler",
];
/// The same for those that only a word of their command line tells apart.
const SHARED_DAEMON_WORDS: [&str; 10] = [
    "GradleDaemon",
    "KotlinCompileDaemon",
    "org.mvndaemon.",
    "A-server.jar",
    "VBCSCompiler.dll",
    "/nodemode:",
    "fsmonitor--daemon",
    "credential-cache--daemon",
    "[mux]",
    "bloop.Server",
];

#[derive(Clone, Debug)]
pub struct Marked {
    pub pid: u32,
    pub name: String,
    parent: u32,
    command_line: String,
}

impl Marked {
    fn is_shared_daemon(&self) -> bool {
        let program = self.name.rsplit('/').next().unwrap_or_default();
        SHARED_DAEMONS.contains(&program)
            || SHARED_DAEMON_WORDS
                .iter()
                .any(|word| self.command_line.contains(word))
    }
}

/// Ends all of a lane's processes except this one. Returns the survivors.
pub fn end(mark: &str) -> Vec<Marked> {
    let entry = format!("{LANE_MARK}={mark}");
    end_all(|| {
        find(&entry)
            .into_iter()
            .filter(|found| found.pid != std::process::id())
            .collect()
    })
}

/// Ends what a check left running, except shared daemons and their workers. Returns what it found
/// to end.
pub fn end_strays(mark: &str) -> Vec<Marked> {
    let entry = format!("{CHECK_MARK}={mark}");
    let strays = || {
        let (mut spared, mut strays): (Vec<_>, Vec<_>) =
            find(&entry).into_iter().partition(Marked::is_shared_daemon);
        while let Some(daemon) = spared.pop() {
            spared.extend(strays.extract_if(.., |process| process.parent == daemon.pid));
        }
        strays
    };
    let found = strays();
    if !found.is_empty() {
        end_all(strays);
    }
    found
}

/// Sends SIGTERM, and later SIGKILL. Returns the survivors.
fn end_all(others: impl Fn() -> Vec<Marked>) -> Vec<Marked> {
    let mut alive = others();
    for how in [Signal::TERM, Signal::KILL] {
        let deadline = Instant::now() + GRACE;
        let mut told = Vec::new();
        while !alive.is_empty() && Instant::now() < deadline {
            for process in &alive {
                if !told.contains(&process.pid) {
                    told.push(process.pid);
                    signal(process.pid, how);
                }
            }
            std::thread::sleep(Duration::from_millis(10));
            alive = others();
        }
    }
    alive
}

#[cfg(target_os = "linux")]
pub fn find(entry: &str) -> Vec<Marked> {
    let marked = |process: std::fs::DirEntry| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        let environment = std::fs::read(process.path().join("environ")).ok()?;
        let mut variables = environment.split(|byte| *byte == 0);
        if !variables.any(|found| found == entry.as_bytes()) {
            return None;
        }
        let read = |name: &str| {
            std::fs::read(process.path().join(name))
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let status = read("status").ok()?;
        Some(Marked {
            pid,
            name: read("comm").ok()?.trim().to_owned(),
            parent: status
                .lines()
                .find_map(|line| line.strip_prefix("PPid:"))?
                .trim()
                .parse()
                .ok()?,
            command_line: read("cmdline").ok()?,
        })
    };
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(marked)
        .collect()
}

#[cfg(not(target_os = "linux"))]
pub fn find(entry: &str) -> Vec<Marked> {
    let mut ps = std::process::Command::new("/bin/ps");
    let listing = ps
        .env_clear()
        .args(["-Eww", "-x", "-o", "pid=,ppid=,command="])
        .output();
    let listing = listing
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let marked = |line: &str| {
        let mut words = line.split_whitespace();
        let found = Marked {
            pid: words.next()?.parse().ok()?,
            parent: words.next()?.parse().ok()?,
            name: words.next()?.to_owned(),
            command_line: line.to_owned(),
        };
        words.any(|word| word == entry).then_some(found)
    };
    listing.lines().filter_map(marked).collect()
}
