//! Reads the `[runners]` and `[hosts]` tables of a config file.

use std::time::Duration;

use super::field::{Field, Table};
use super::plan::inner_path;
use crate::model::base::machine::{self, Host, LOCAL_RUNNER, Runner, Slurm, Workers};

const USUAL_LINK_TIMEOUT: Duration = Duration::from_secs(30);
const MIN_LINK_TIMEOUT: Duration = Duration::from_secs(3);

/// `sluice new --host` gives these words another meaning.
pub const RESERVED_HOST_NAMES: [&str; 2] = ["auto", "local"];

fn require_name<'a>(field: Field<'a>, reserved: &[&str]) -> Option<Field<'a>> {
    let name = field.key;
    if reserved.contains(&name) {
        field.fault(format!("`{name}` is reserved; choose another name"))
    } else if !machine::is_name(name) {
        field.fault(format!(
            "`{name}` is not a valid name; use up to 32 letters, digits, - and _"
        ))
    } else {
        Some(field)
    }
}

fn destination(field: Field) -> Option<String> {
    let word = field.text()?.trim().to_owned();
    if machine::is_destination(&word) {
        return Some(word);
    }
    field.fault("this must be one destination for ssh, such as `box` or `me@box`")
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
