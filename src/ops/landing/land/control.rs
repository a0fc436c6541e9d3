//! The control run: a lane's checks on the commit that it forked from, to show what its changes
//! did.

use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::evidence::receipt::Site;
use crate::ops::checks::integration::Integration;
use crate::ops::project::configure::Config;
use crate::ops::status::Content;
use crate::ops::{Project, Reporter};
use crate::process::lock::Purpose;

/// A check that has a verdict on that commit, for any lane, is not run again.
pub fn control(
    project: &Project,
    lane: LaneId,
    names: &[String],
    reporter: &mut Reporter,
) -> Result<()> {
    let lane = project.lane(lane)?;
    let mut checks = lane.plan().select(names)?;
    let fork = Content::scratch_snapshot(project, &lane)?.fork;
    let tree = project.repo.tree_of(&fork)?;
    let _lock = reporter.lock(&project.layout.landing_lock(), Purpose::Other, "a landing")?;
    let known = project.journal.controls(&tree)?;
    checks.retain(|check| {
        !check.definition.is_about_git()
            && !known.iter().any(|run| run.definition == check.definition)
    });
    if checks.is_empty() {
        return Ok(());
    }
    reporter.step(&format!("checking the base at {}", fork.short()));
    let integration = Integration::at(project, &lane, &fork)?;
    let base = integration.prepared_for(
        &checks,
        &tree,
        Config::load(project, Some(&lane.opening.base))?.trusted()?,
        reporter,
    )?;
    integration
        .run(lane.plan(), checks, (&base, &[]), Site::Control, reporter)
        .map(drop)
}
