//! The environment of the commands that run in a worktree.

use std::path::Path;

use super::{Project, ports};
use crate::process::env::Env;

/// The environment of a set-up hook in one of Sluice's own worktrees.
pub fn for_setup(project: &Project, top: &Path) -> Env {
    let checkout = project.place.checkout.clone().unwrap_or_else(|| project.top());
    let env = project.host().env.clone().outside_lane();
    env.with_all(&ports::variables(project, top)).with("SLUICE_PROJECT", checkout)
}
