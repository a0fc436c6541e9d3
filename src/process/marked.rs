//! Finds and ends the processes that carry a lane's mark, daemons included.

use std::time::{Duration, Instant};

use super::env::LANE_MARK;
use super::{Signal, signal};

const GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct Marked {
    pub pid: u32,
    pub name: String,
}

/// Ends them all but ourselves, first politely. Returns the survivors.
pub fn end(mark: &str) -> Vec<Marked> {
    let entry = format!("{LANE_MARK}={mark}");
    let others =
        || find(&entry).into_iter().filter(|found| found.pid != std::process::id()).collect::<Vec<_>>();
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
fn find(entry: &str) -> Vec<Marked> {
    let marked = |process: std::fs::DirEntry| {
        let pid = process.file_name().to_str()?.parse().ok()?;
        let environment = std::fs::read(process.path().join("environ")).ok()?;
        environment.split(|byte| *byte == 0).find(|found| *found == entry.as_bytes())?;
        Some(Marked {
            pid,
            name: std::fs::read_to_string(process.path().join("comm")).ok()?.trim().to_owned(),
        })
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(marked).collect()
}

#[cfg(not(target_os = "linux"))]
fn find(entry: &str) -> Vec<Marked> {
    let mut ps = std::process::Command::new("/bin/ps");
    let listing = ps.env_clear().args(["-Eww", "-x", "-o", "pid=,command="]).output();
    let listing =
        listing.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let marked = |line: &str| {
        let mut words = line.split_whitespace();
        let found = Marked { pid: words.next()?.parse().ok()?, name: words.next()?.to_owned() };
        words.any(|word| word == entry).then_some(found)
    };
    listing.lines().filter_map(marked).collect()
}
