//! Which trees the lanes keep in git, and letting go of those that no lane needs.
//!
//! Lanes with the same content share one ref, `refs/sluice/trees/<tree>`.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::git::Objects;
use crate::model::base::error::{Context, Result};
use crate::model::base::ids::{Digest, LaneId, TreeId};
use crate::model::evidence::receipt::{Receipt, Verdict};
use crate::model::lane::history::Occasion;
use crate::model::lane::{Event, Lane};
use crate::ops::Project;
use crate::ops::project::expiry;
use crate::process::logging::OrLog;
use crate::process::{self, disk};
use crate::store::ClosingOrder;

/// The objects of a lane's checkpoints and checked trees, apart from what its commits have.
pub fn objects_of(project: &Project, lane: &Lane) -> Result<Objects> {
    let mut objects = Objects::default();
    objects.apart_from.insert(lane.opening.start.clone());
    for landing in &lane.landings {
        objects.apart_from.insert(landing.taken.clone());
        objects.apart_from.insert(landing.commit.clone());
    }
    if let Some(saved) = lane.saved() {
        objects.apart_from.insert(saved.head.clone());
        objects.trees.extend(saved.tree.clone());
    } else {
        objects
            .apart_from
            .extend(project.repo.branch(&lane.opening.branch)?);
    }
    for (_, event) in project.journal.events(lane.id)? {
        match event {
            Ok(Event::Checkpoint { tree, ground, .. }) => {
                objects.trees.insert(tree);
                objects.apart_from.extend(ground);
            }
            Ok(Event::CheckStarted(receipt)) => {
                objects.trees.insert(receipt.snapshot.tree);
            }
            _ => {}
        }
    }
    Ok(objects)
}

/// The trees that a closed lane keeps when its checkpoints have expired. `None` means all of them.
fn lasting_trees(project: &Project, id: LaneId) -> Option<HashSet<TreeId>> {
    let lane = project.journal.lane(id).ok()?.lane;
    // A sandbox's own repository borrows the project's objects, and git cannot see which.
    if lane.opening.sandbox.is_some() {
        return None;
    }
    let mut trees = HashSet::new();
    let mut last_checkpoint = None;
    let mut receipts: Vec<Receipt> = Vec::new();
    for (_, event) in project.journal.events(id).ok()? {
        match event.ok()? {
            Event::Checkpoint { tree, occasion, .. } => {
                if matches!(occasion, Occasion::Asked | Occasion::Rewind) {
                    trees.insert(tree.clone());
                }
                last_checkpoint = Some(tree);
            }
            Event::CheckStarted(receipt) => receipts.push(*receipt),
            Event::CheckEnded { receipt, end } if end.verdict == Verdict::Cancelled => {
                receipts.retain(|other| other.id != receipt);
            }
            _ => {}
        }
    }
    trees.extend(last_checkpoint);
    trees.extend(lane.unsynced.map(|sync| sync.tree));

    // The ledger compares a lane with the tree of each check's last run, and of no earlier one.
    let mut checks_seen = Vec::new();
    for receipt in receipts.into_iter().rev() {
        let check = (receipt.site, receipt.check);
        let mut landings = lane.landings.iter().chain(&lane.undone);
        if !checks_seen.contains(&check) {
            checks_seen.push(check);
            trees.insert(receipt.snapshot.tree);
        } else if landings.any(|landing| landing.receipts.contains(&receipt.id)) {
            trees.insert(receipt.snapshot.tree);
        }
    }
    Some(trees)
}

/// Those of `trees` that some lane needs, given that the closed lanes up to `expired` have expired.
fn needed(
    project: &Project,
    trees: &HashSet<TreeId>,
    expired: ClosingOrder,
) -> Result<HashSet<TreeId>> {
    let mut lasting = HashMap::new();
    let mut needed = HashSet::new();
    for tree in trees {
        for user in project.journal.users_of(tree)? {
            let is_needed = if user.is_closed && user.order <= expired {
                let lane = user.order.lane;
                let kept = match lasting.entry(lane) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(lasting_trees(project, lane)),
                };
                kept.as_ref().is_none_or(|kept| kept.contains(tree))
            } else {
                true
            };
            if is_needed {
                needed.insert(tree.clone());
                break;
            }
        }
    }
    Ok(needed)
}

/// Deletes the refs of the trees that no lane needs, and notes the trees for `Released::delete`.
pub fn release(project: &Project, mut objects: Objects, expired: ClosingOrder) -> Result<()> {
    objects.trees = &objects.trees - &needed(project, &objects.trees, expired)?;
    if objects.trees.is_empty() {
        return Ok(());
    }
    let note = serde_json::to_vec(&objects).context("cannot list the released checkpoints")?;
    let file = project
        .layout
        .released()
        .join(format!("{}.json", Digest::of(&note).short()));
    // Without the note, as on a full disk, the objects are left to git's own `gc`.
    process::write_file(&file, note).or_log("note the released checkpoints");
    let names: Vec<_> = objects
        .trees
        .iter()
        .map(|tree| format!("trees/{tree}"))
        .collect();
    project.repo.release(&names)?;
    keep_needed(project, &objects, expired)
}

/// Another lane may have come to the same content, or a lane may have been restored, since the
/// trees were found to be unneeded.
fn keep_needed(project: &Project, objects: &Objects, expired: ClosingOrder) -> Result<()> {
    for tree in needed(project, &objects.trees, expired)? {
        project
            .repo
            .keep(&format!("trees/{tree}"), &tree.0)
            .or_log("keep a released tree again");
    }
    Ok(())
}

/// Trees that have lost their refs, and whose objects have yet to be deleted.
#[derive(Default)]
pub struct Released {
    pub objects: Objects,
    notes: Vec<PathBuf>,
}

impl Released {
    pub fn before(project: &Project, time: SystemTime) -> Self {
        let mut released = Self::default();
        for note in expiry::released_before(project, time) {
            let text = fs::read(&note).unwrap_or_default();
            released
                .objects
                .add(serde_json::from_slice(&text).unwrap_or_default());
            released.notes.push(note);
        }
        released
    }

    /// The caller holds the upkeep's lock. After a crash, running it again finishes the job.
    pub fn delete(self, project: &Project, idle_since: SystemTime) -> Result<()> {
        if !self.objects.trees.is_empty() {
            keep_needed(
                project,
                &self.objects,
                project.journal.last_upkeep()?.expired,
            )?;
            project.repo.delete_unused(&self.objects, idle_since)?;
        }
        for note in &self.notes {
            disk::remove(note)?;
        }
        Ok(())
    }
}
