//! Other machines, as the user's config describes them.

use std::time::Duration;

/// The runner that every user has: this machine.
pub const LOCAL_RUNNER: &str = "local";

/// A place where checks run.
#[derive(Clone, Debug, PartialEq)]
pub struct Runner {
    pub workers: Workers,
    /// How many checks run at once on each ssh host, or on the whole cluster.
    pub slots: u32,
    /// Where a worker keeps the code and its builds. A relative path starts in its home.
    pub folder: String,
    /// The ignored files that its checks get copies of.
    pub files: Vec<String>,
    /// The user says that its workers are isolated enough for the code of sandboxed lanes.
    pub takes_sandboxed: bool,
    /// A link that is silent for this long counts as lost, at both of its ends.
    pub link_timeout: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Workers {
    Local,
    Ssh(Vec<String>),
    Slurm(Slurm),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Slurm {
    /// The login node, if `srun` is not run on this machine.
    pub via: Option<String>,
    /// Such as `--partition=checks`.
    pub options: Vec<String>,
}

/// A machine on which another Sluice runs lanes.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub destination: String,
    pub max_lanes: u32,
    pub link_timeout: Duration,
}

/// Whether ssh would take the word for a destination, and not for an option or a command.
pub fn is_destination(word: &str) -> bool {
    !word.is_empty()
        && !word.starts_with('-')
        && !word.contains(|c: char| c.is_whitespace() || c.is_control())
}

/// Whether the word can name a host or a runner.
pub fn is_name(word: &str) -> bool {
    word.len() <= 32
        && word.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (word.chars()).all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
