//! Reads the `[runners]` and `[hosts]` tables of a config file.

use std::time::Duration;

use super::field::{Field, Table};
use super::plan::inner_path;
use crate::model::base::error::{Error, Result};
use crate::model::base::machine::{self, Host, LOCAL_RUNNER, Runner, Slurm, Workers};

const USUAL_LINK_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_LINK_TIMEOUT: Duration = Duration::from_secs(3);

/// `sluice new --host` gives these words another meaning.
const RESERVED_HOST_NAMES: [&str; 2] = ["auto", "local"];
const NO_DESTINATION: &str = "must be one destination for ssh, such as `box` or `me@box`";

fn fault_of_name(name: &str, reserved: &[&str]) -> Option<String> {
    if reserved.contains(&name) {
        return Some(format!("`{name}` is reserved; choose another name"));
    }
    let rule = "use up to 32 letters, digits, - and _";
    (!machine::is_name(name)).then(|| format!("`{name}` is not a valid name; {rule}"))
}

fn require_name<'a>(field: Field<'a>, reserved: &[&str]) -> Option<Field<'a>> {
    fault_of_name(field.key, reserved).map_or(Some(field), |fault| field.fault(fault))
}

pub fn require_host(name: &str, destination: &str) -> Result<()> {
    if let Some(fault) = fault_of_name(name, &RESERVED_HOST_NAMES) {
        return Err(Error::refused(fault).hint("such as `sluice host add box me@box.example.org`"));
    }
    if !machine::is_destination(destination) {
        return Err(Error::refused(format!("`{destination}` {NO_DESTINATION}"))
            .hint("a port or a key goes in ~/.ssh/config"));
    }
    Ok(())
}

fn destination(field: Field) -> Option<String> {
    let word = field.text()?.trim().to_owned();
    if machine::is_destination(&word) {
        return Some(word);
    }
    field.fault(format!("this {NO_DESTINATION}"))
}

fn link_timeout(table: &mut Table) -> Duration {
    let timeout = table.read("link_timeout", |field| match field.duration()? {
        short if short < MIN_LINK_TIMEOUT => field.fault("`link_timeout` must be 3s or more"),
        timeout => Some(timeout),
    });
    timeout.unwrap_or(USUAL_LINK_TIMEOUT)
}

pub(super) fn host(field: Field) -> Option<Host> {
    require_name(field, &RESERVED_HOST_NAMES)?.table(|table| Host {
        destination: (table.read("ssh", destination)).unwrap_or_else(|| field.key.into()),
        max_lanes: (table.read("max_lanes", |field| field.whole_number(0..=1_000))).unwrap_or(8),
        link_timeout: link_timeout(table),
    })
}

pub(super) fn runner(field: Field) -> Option<Runner> {
    let read = |table: &mut Table| {
        let workers = match (table.get("ssh"), table.get("slurm"), table.get("local")) {
            (Some(ssh), None, None) => pool(ssh).map(Workers::Ssh),
            (None, Some(cluster), None) => cluster.table(slurm).map(Workers::Slurm),
            (None, None, Some(local)) if !local.is_false() => local.flag().map(|_| Workers::Local),
            _ => table.fault("a runner has just one of `ssh`, `slurm` and `local = true`"),
        };
        let usual_slots = match workers {
            Some(Workers::Slurm(_)) => 8,
            _ => 2,
        };
        let slots = table.read("slots", |field| field.whole_number(1..=256));
        let folder = table.read("folder", Field::non_blank);
        let folder = folder.as_deref().unwrap_or("sluice-worker");
        let files = table.read("files", |files| files.list(inner_path));
        let takes_sandboxed = table.read("sandboxed_lanes", Field::flag);
        let link_timeout = link_timeout(table);
        Some(Runner {
            workers: workers?,
            slots: slots.unwrap_or(usual_slots),
            folder: folder.trim_start_matches("~/").into(),
            files: files.unwrap_or_default(),
            takes_sandboxed: takes_sandboxed.unwrap_or(false),
            link_timeout,
        })
    };
    require_name(field, &[LOCAL_RUNNER])?.table(read)?
}

fn pool(field: Field) -> Option<Vec<String>> {
    if field.is_text() {
        return Some(vec![destination(field)?]);
    }
    let destinations = field.list(destination)?;
    if destinations.is_empty() {
        return field.fault("`ssh` must name at least one destination");
    }
    Some(destinations)
}

fn slurm(table: &mut Table) -> Slurm {
    let mut options = Vec::new();
    for (key, option) in [
        ("partition", "partition"),
        ("account", "account"),
        ("memory", "mem"),
        ("time", "time"),
    ] {
        let value = table.read(key, Field::non_blank);
        options.extend(value.map(|value| format!("--{option}={value}")));
    }
    let cpus = table.read("cpus", |field| field.whole_number(1..=4_096));
    options.extend(cpus.map(|cpus| format!("--cpus-per-task={cpus}")));
    options.extend(table.read("options", Field::texts).unwrap_or_default());
    Slurm {
        via: table.read("via", destination),
        options,
    }
}
