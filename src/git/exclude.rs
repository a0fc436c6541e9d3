//! The ignore rules that hold for all worktrees and are never committed.

use std::fs::OpenOptions;
use std::io::Write;

use super::Repo;
use crate::model::base::error::{Context, Result};
use crate::process;

impl Repo {
    /// Adds patterns to `info/exclude`, and returns those that it did not have.
    pub fn exclude(&self, patterns: &[String]) -> Result<Vec<String>> {
        let folder = self.common_dir.join("info");
        let path = folder.join("exclude");
        let present = super::lossy(&std::fs::read(&path).unwrap_or_default());
        let mut added = patterns.to_vec();
        added.retain(|pattern| !present.lines().any(|line| line == pattern));
        if !added.is_empty() {
            process::make_dir(&folder)?;
            let file = OpenOptions::new().create(true).append(true).open(&path);
            file.and_then(|mut file| writeln!(file, "\n# Added by Sluice\n{}", added.join("\n")))
                .context(format_args!("cannot write {}", path.display()))?;
        }
        Ok(added)
    }
}
