//! Remembers the checks that passed a trial on broken source. A pass of such a check proves
//! nothing.

use std::path::PathBuf;

use crate::model::base::error::{Context, Result};
use crate::model::base::ids::Digest;
use crate::model::evidence::plan::Definition;
use crate::ops::Project;
use crate::process;

pub const CAUSE: &str =
    "it passed even with the project's source broken, so it does not test this worktree";
pub const CURE: &str = "Make it build and load the worktree's own code, or give it the `paths` \
     that it reads. Then run `sluice doctor --checks`";

/// A file for each blind definition, so that no reader has anything to parse.
fn marker(project: &Project, definition: &Definition) -> PathBuf {
    let digest = Digest::of(serde_json::to_vec(definition).unwrap_or_default());
    project.layout.blind_checks().join(digest.short())
}

/// Why a pass of this check does not count, with the cure.
pub fn blind_reason(project: &Project, definition: &Definition) -> Option<String> {
    marker(project, definition)
        .exists()
        .then(|| format!("in its trial {CAUSE}. {CURE}"))
}

pub fn record(project: &Project, definition: &Definition, is_blind: bool) -> Result<()> {
    let path = marker(project, definition);
    if is_blind {
        process::write_file(&path, definition.describe())?;
    } else if path.exists() {
        std::fs::remove_file(&path).context(format_args!("cannot remove {}", path.display()))?;
    }
    Ok(())
}
