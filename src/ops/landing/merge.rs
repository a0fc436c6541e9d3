//! Finishes the merge that a sync left open, once its conflicts are resolved in the files.

use crate::git::Wording;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::lane::Event;
use crate::model::lane::history::Occasion;
use crate::ops::Project;
use crate::ops::project::checkout_of;
use crate::ops::review::provenance;
use crate::ops::worktrees::sandboxing;

/// Commits the lane's files as they are. Some agents cannot, since their sandbox protects `.git`.
/// After a crash, running it again finishes the job.
pub fn commit(project: &Project, id: LaneId) -> Result<()> {
    let (lane, present, _lock) = provenance::take_over(project, id, Occasion::Sync)?;
    let sync = (lane.unsynced.as_deref()).filter(|sync| {
        present.merging.as_ref() == Some(&sync.onto) && present.branch == sync.branch
    });
    let Some(sync) = sync else {
        return Err(Error::refused(format!("{} has no open sync", lane.name())));
    };
    let repo = &project.repo;
    let checkout = checkout_of(&lane)?;
    let is_committed = repo.tree_of(&present.head)? == present.tree
        && repo.parents(&present.head)?.get(1) == Some(&sync.onto);
    checkout.set_index(&present.tree)?;
    if !is_committed {
        let message = format!("Merge {} into {}", lane.base_name(), lane.opening.branch);
        let parents = [&present.head, &sync.onto];
        let merge = repo.own_commit(&present.tree, &parents, Wording::Given(&message))?;
        checkout.move_head(&present.head, &merge)?;
    }
    checkout.forget_merge()?;
    let onto = sync.onto.clone();
    project.journal.append(id, &Event::Synced { onto })?;
    sandboxing::reconcile(project, &lane);
    Ok(())
}
