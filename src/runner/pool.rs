//! Shares a runner's slots among all of this user's checks on this machine.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::session::{self, Route};
use super::{Client, Job, Ran};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::Digest;
use crate::model::base::machine::{Runner, Workers};
use crate::model::evidence::receipt::Exit;
use crate::process::local::LocalEnv;
use crate::process::lock::{self, Lock, Purpose};
use crate::process::logging::OrLog;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// For this long after it did not answer, a host is tried only if no other is left.
const AVOIDANCE_TIME: Duration = Duration::from_secs(30);

/// The files in which a route's slots, and its last failure, are recorded.
struct Slots<'a> {
    route: Route<'a>,
    stem: PathBuf,
}

impl<'a> Slots<'a> {
    fn of(local: &LocalEnv, runner: &'a Runner) -> Result<Vec<Self>> {
        let run_dir = local.run_dir()?;
        let slots = |route, key: String| Self {
            route,
            stem: run_dir.join(format!("runner-{}", Digest::of(key).short())),
        };
        Ok(match &runner.workers {
            Workers::Local => Vec::new(),
            Workers::Slurm(slurm) => vec![slots(Route::Slurm(slurm), format!("{slurm:?}"))],
            Workers::Ssh(destinations) => (destinations.iter())
                .map(|destination| slots(Route::Ssh(destination), destination.clone()))
                .collect(),
        })
    }

    fn lock(&self, number: u32) -> PathBuf {
        self.stem.with_extension(format!("{number}.lock"))
    }

    fn failure(&self) -> PathBuf {
        self.stem.with_extension("failed")
    }

    fn has_just_failed(&self) -> bool {
        let failed = self.failure().metadata().and_then(|file| file.modified());
        failed.is_ok_and(|failed| failed.elapsed().is_ok_and(|age| age < AVOIDANCE_TIME))
    }
}

pub fn free_slots(local: &LocalEnv, runner: &Runner) -> usize {
    let mut pool = Slots::of(local, runner).unwrap_or_default();
    pool.retain(|slots| !slots.has_just_failed());
    let locks = (pool.iter()).flat_map(|slots| (0..runner.slots).map(|number| slots.lock(number)));
    locks.filter(|path| !lock::is_held(path)).count()
}

/// Waits for a slot, and runs the job there. If a host does not answer, the next is tried.
pub fn run(
    local: &LocalEnv,
    runner: &Runner,
    job: &Job,
    scratch: &Path,
    client: &mut dyn Client,
) -> Ran {
    try_each(local, runner, job, scratch, client).unwrap_or_else(|error| {
        let exit = client.interrupt().raised();
        Ran::ending(exit.unwrap_or(Exit::Lost(error.cause)))
    })
}

fn try_each(
    local: &LocalEnv,
    runner: &Runner,
    job: &Job,
    scratch: &Path,
    client: &mut dyn Client,
) -> Result<Ran> {
    let mut untried = Slots::of(local, runner)?;
    let mut failures = Vec::new();
    while !untried.is_empty() {
        let (at, _slot) = wait_for_slot(&untried, runner.slots, client)?;
        let slots = untried.remove(at);
        match session::run(local, runner, slots.route, job, scratch, client) {
            Ok(ran) => return Ok(ran),
            Err(error) => failures.push(error.cause),
        }
        let noted = File::create(slots.failure());
        (noted.and_then(|file| file.set_modified(std::time::SystemTime::now())))
            .map_err(|error| Error::refused(error.to_string()))
            .or_log("note that a worker did not answer");
    }
    Err(Error::inconclusive(failures.join("; ")))
}

/// Only the check at the head of the queue looks for a slot. It takes the lowest number that any
/// host has free, which spreads the checks over the hosts.
fn wait_for_slot(pool: &[Slots], each: u32, client: &mut dyn Client) -> Result<(usize, Lock)> {
    let interrupt = client.interrupt().clone();
    let queue = pool[0].stem.with_extension("queue");
    let mut has_said_so = false;
    let mut keep_waiting = || {
        if !std::mem::replace(&mut has_said_so, true) {
            client.step("waiting for a free slot of its runner");
        }
        interrupt.check()
    };
    let _head = Lock::queue(&queue, &mut keep_waiting)?;
    loop {
        let mut wanted = Vec::from_iter((0..pool.len()).filter(|at| !pool[*at].has_just_failed()));
        if wanted.is_empty() {
            wanted.extend(0..pool.len());
        }
        for number in 0..each {
            for at in &wanted {
                if let Some(slot) = Lock::try_take(&pool[*at].lock(number), Purpose::Other)? {
                    return Ok((*at, slot));
                }
            }
        }
        keep_waiting()?;
        std::thread::sleep(POLL_INTERVAL);
    }
}
