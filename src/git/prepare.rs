//! Gives a new worktree what a checkout does not: submodules, and the files named in
//! `.worktreeinclude`.

use std::collections::BTreeMap;

use super::Checkout;
use crate::model::base::error::Result;

impl Checkout {
    /// `source` is the operator's checkout. Returns warnings about what the worktree has to do
    /// without.
    pub fn prepare(&self, source: Option<&Checkout>) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for submodule in self.fill_submodules(source)? {
            submodule.refuse_if_changed()?;
            warnings.push(submodule.warning());
        }
        if let Some(source) = source {
            warnings.extend(self.copy_included(source)?);
        }
        Ok(warnings)
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.git()
            .args(["check-ignore", "--quiet", "--", path])
            .run()
            .is_ok()
    }

    pub fn ignores_folder(&self, path: &str) -> bool {
        self.ignores(&format!("{path}/"))
    }

    /// The blobs of the tracked files with one of these names, in any folder.
    pub fn blobs_named(&self, names: &[&str]) -> Result<BTreeMap<String, String>> {
        let patterns = names.iter().map(|name| format!(":(glob)**/{name}"));
        let listing = self
            .git()
            .args(["ls-files", "-z", "--stage", "--"])
            .args(patterns)
            .line()?;
        let entries = listing
            .split('\0')
            .filter_map(|entry| entry.split_once('\t'));
        Ok(entries
            .map(|(blob, path)| (path.into(), blob.into()))
            .collect())
    }
}
