//! Finds out whether a runner's workers can be reached, and what they lack.

use std::time::Duration;

use crate::model::base::error::{Error, Result};
use crate::model::base::machine::{Runner, Slurm, Workers};
use crate::model::base::text;
use crate::process::interrupt::Interrupt;
use crate::process::local::LocalEnv;
use crate::process::ssh;

const TIMEOUT: Duration = Duration::from_secs(30);
const MISSING: &str = "sluice-missing ";

/// One result for each ssh host, or one for the cluster. It starts no Slurm job.
pub fn probe(local: &LocalEnv, runner: &Runner, programs: &[&str]) -> Vec<Result<String>> {
    let slots = text::count(runner.slots as usize, "slot");
    match &runner.workers {
        Workers::Local => Vec::new(),
        Workers::Slurm(slurm) => vec![cluster(local, slurm).map(|()| format!("Slurm, {slots}"))],
        Workers::Ssh(destinations) => std::thread::scope(|scope| {
            let probe = |destination: &String| {
                let script = look_for(&[&["git"], programs].concat());
                require_all(destination, &run(local, Some(destination), &script)?)?;
                Ok(format!("{destination}, {slots}"))
            };
            let threads = destinations
                .iter()
                .map(|each| scope.spawn(move || probe(each)));
            let threads: Vec<_> = threads.collect();
            threads
                .into_iter()
                .filter_map(|thread| thread.join().ok())
                .collect()
        }),
    }
}

fn look_for(programs: &[&str]) -> String {
    format!(
        "for program in {}; do \
         command -v \"$program\" >/dev/null || echo \"{MISSING}$program\"; done\n",
        ssh::quote_all(programs)
    )
}

fn require_all(machine: &str, printed: &str) -> Result<()> {
    let missing = Vec::from_iter(
        printed
            .lines()
            .filter_map(|line| line.strip_prefix(MISSING)),
    );
    if missing.is_empty() {
        return Ok(());
    }
    Err(
        Error::refused(format!("{machine} lacks {}", text::list(&missing)))
            .hint("install it there, where a login shell finds it"),
    )
}

fn cluster(local: &LocalEnv, slurm: &Slurm) -> Result<()> {
    let via = slurm.via.as_ref();
    let printed = run(local, via, &look_for(&["srun", "squeue", "scancel"]))?;
    require_all(via.map_or("this machine", String::as_str), &printed)?;
    let options = ssh::quote_all(&slurm.options);
    run(
        local,
        via,
        &format!("srun --test-only --ntasks=1 {options} true"),
    )
    .map(drop)
}

fn run(local: &LocalEnv, destination: Option<&String>, script: &str) -> Result<String> {
    let interrupt = Interrupt::default();
    match destination {
        Some(destination) => {
            let script = ssh::after_login(script);
            ssh::Target::resolve(local, destination)?
                .output(local, &script, None, TIMEOUT, &interrupt)
        }
        None => {
            let mut shell = local.env.command("/bin/sh");
            shell.args(["-c", script]);
            ssh::output_of(shell, std::io::empty(), "this machine", TIMEOUT, &interrupt)
        }
    }
}
