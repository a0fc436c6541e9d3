//! Runs a check on another machine, through ssh or Slurm. `assets/runner/` has the worker's side.
//!
//! This module reports what happened there. The verdict is reached by its caller.

mod connection;
mod messages;
mod payload;
mod pool;
mod probe;
mod session;

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

pub use self::pool::{free_slots, run};
pub use self::probe::probe;
use crate::model::base::error::Result;
use crate::model::base::ids::{CommitId, TreeId};
use crate::model::evidence::receipt::Exit;
use crate::process::guarded::Stream;
use crate::process::interrupt::Interrupt;

/// One run of one check.
pub struct Job {
    /// Names the project's folder on a worker.
    pub project: String,
    /// The name of the folder that the code is put in.
    pub name: String,
    /// The worker may keep the code and its builds for later checks.
    pub may_be_kept: bool,
    /// The project's tree, and then its submodules.
    pub parts: Vec<Part>,
    /// The ignore rules that are not in the tree.
    pub ignored: String,
    pub files: Vec<NamedFile>,
    /// An experiment's hidden cases. `SLUICE_CASES` gets the path of their copy.
    pub cases: Option<PathBuf>,
    pub setup: Vec<Vec<String>>,
    pub setup_env: Vec<(String, String)>,
    pub argv: Vec<String>,
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    pub stdin: Option<String>,
    /// The path or pattern of the check's report.
    pub report: Option<String>,
    pub timeout: Duration,
}

pub struct Part {
    /// It is `.` for the project's own tree.
    pub path: String,
    pub tree: TreeId,
    /// A commit of that tree alone.
    pub commit: CommitId,
}

/// A file that is in no tree, and that the user has named for the runner.
pub struct NamedFile {
    pub path: String,
    pub source: PathBuf,
}

/// The caller's side of a run.
pub trait Client {
    /// Appends one pack with the objects of this part that a worker with `known` trees lacks.
    fn write_pack(&self, part: usize, known: &[TreeId], to: &File) -> Result<()>;

    fn output(&mut self, stream: Stream, bytes: &[u8]);

    fn step(&mut self, words: &str);

    fn interrupt(&self) -> &Interrupt;
}

/// What came of a job.
pub struct Ran {
    pub exit: Exit,
    pub left_processes: bool,
    pub machine: Option<String>,
    /// The tracked files that the check changed or deleted.
    pub changed: Vec<String>,
    /// The files that it left, and that git does not ignore.
    pub added: Vec<String>,
    /// The path and the content of each file that may belong to its report.
    pub reports: Vec<(String, Vec<u8>)>,
    /// The end of the set-up's output, if the check never started.
    pub setup_output: Vec<u8>,
}

impl Ran {
    pub fn ending(exit: Exit) -> Self {
        Self {
            exit,
            left_processes: false,
            machine: None,
            changed: Vec::new(),
            added: Vec::new(),
            reports: Vec::new(),
            setup_output: Vec::new(),
        }
    }
}
