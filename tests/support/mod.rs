pub mod browser;
pub mod cassette;
pub mod github;
pub mod gitlab;
pub mod killer;
pub mod machine;
pub mod model;
pub mod page;
pub mod real;
pub mod site;
pub mod slurm;
mod terminal;
mod world;

use std::time::{Duration, Instant};

pub use self::terminal::Terminal;
pub use self::world::{Lane, Ran, World};

/// `SLUICE_TEST_PATIENCE` gives other seconds, so that a test in the making fails sooner.
fn patience() -> Duration {
    Duration::from_secs(
        std::env::var("SLUICE_TEST_PATIENCE")
            .ok()
            .and_then(|seconds| seconds.parse().ok())
            .unwrap_or(90),
    )
}

/// Waits for `probe` to give a value. Until it does, it says what it saw instead.
#[track_caller]
pub fn eventually<T>(mut probe: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(seen) => assert!(started.elapsed() < patience(), "gave up waiting: {seen}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(|| {
        if holds() {
            Ok(())
        } else {
            Err(what.to_owned())
        }
    });
}

/// A zombie does not count: it has ended, and only waits to be collected.
pub fn is_running(pid: &str) -> bool {
    let output = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", pid.trim()])
        .output()
        .unwrap();
    output
        .stdout
        .trim_ascii()
        .first()
        .is_some_and(|state| *state != b'Z')
}

pub fn kill(pid: &str) {
    signal(pid, libc::SIGKILL);
}

pub fn signal(pid: &str, signal: i32) {
    // SAFETY: `kill` has no preconditions.
    unsafe { libc::kill(pid.trim().parse().unwrap(), signal) };
}

fn processes_with_home(home: &str) -> Vec<String> {
    let home = format!("HOME={home}");
    let is_ours = |entry: &std::fs::DirEntry| {
        let variables = std::fs::read(entry.path().join("environ")).unwrap_or_default();
        (variables.split(|byte| *byte == 0)).any(|variable| variable == home.as_bytes())
    };
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let names = entries
        .filter(is_ours)
        .flat_map(|entry| entry.file_name().into_string());
    names.filter(|name| name.parse::<u32>().is_ok()).collect()
}

fn kill_all(find: impl Fn() -> Vec<String>) {
    for _ in 0..500 {
        let left = find();
        if left.is_empty() {
            break;
        }
        for pid in left {
            kill(&pid);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}
