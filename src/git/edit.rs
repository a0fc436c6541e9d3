//! Makes a tree that differs from another in a few files, with no worktree.

use super::{Repo, Scratch};
use crate::model::base::change::Side;
use crate::model::base::error::Result;
use crate::model::base::ids::{BlobId, TreeId};

impl Repo {
    pub fn write_blob(&self, text: &str) -> Result<BlobId> {
        self.git()
            .args(["hash-object", "-w", "--stdin"])
            .input(text)
            .line()
            .map(BlobId)
    }

    /// The tree with each of these paths replaced, added or removed.
    pub fn with_files(
        &self,
        tree: &TreeId,
        files: &[(&str, Side)],
        scratch: &Scratch,
    ) -> Result<TreeId> {
        let git = || {
            let settings = [
                "core.splitIndex=false",
                "core.sparseCheckout=false",
                "core.hooksPath=/dev/null",
            ];
            self.git()
                .env("GIT_INDEX_FILE", scratch.path().join("edited-index"))
                .config(&settings)
        };
        let entry = |(path, version): &(&str, Side)| match version {
            Side::Absent => format!("0 {}\t{path}\0", "0".repeat(tree.0.len())),
            Side::File { blob, mode } => format!("{mode} {blob}\t{path}\0"),
            Side::Submodule(commit) => format!("160000 {commit}\t{path}\0"),
        };
        git().args(["read-tree", &tree.0]).run()?;
        git()
            .args(["update-index", "-z", "--index-info"])
            .input(files.iter().map(entry).collect::<String>())
            .run()?;
        git().arg("write-tree").line().map(TreeId)
    }
}
