//! Gathers the secrets that must not leave the machine or reach a model.

use std::fs;

use super::Project;
use crate::git::Checkout;
use crate::model::lane::Lane;
use crate::model::secrets::Secrets;

/// Larger files are data, and a whole included folder can hold thousands.
const MAX_FILE_BYTES: u64 = 64 << 10;
const MAX_FILES: usize = 200;

/// The secrets in the operator's environment, in the lane's checks and in its included files.
pub fn of_lane(project: &Project, lane: &Lane) -> Secrets {
    let declared = lane.plan().checks.iter().flat_map(|check| check.definition.env.clone());
    let mut secrets = Secrets::among(project.host().env.pairs().chain(declared));
    let Some((source, git_dir)) = project.checkout().zip(lane.git_dir.clone()) else { return secrets };
    let worktree = Checkout { git_dir, work_tree: lane.opening.path.clone() };
    let mut paths = worktree.included(&source);
    paths.sort_by_key(|path| path.components().count());
    for path in paths.iter().take(MAX_FILES) {
        for file in [source.work_tree.join(path), worktree.work_tree.join(path)] {
            if file.metadata().is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE_BYTES)
                && let Ok(text) = fs::read_to_string(file)
            {
                secrets.add_file(&path.to_string_lossy(), &text);
            }
        }
    }
    secrets
}
