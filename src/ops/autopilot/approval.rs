//! `land --when-ready`: records the operator's approval, and finds out what it still covers.

use super::{hosts, log};
use crate::git::{Blob, Marked};
use crate::model::autopilot;
use crate::model::autopilot::coverage::{self, Labels};
use crate::model::base::change::{self, FileChange, Side};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId, TreeId};
use crate::model::base::text;
use crate::model::lane::autopilot::{Approval, Lapse, Note};
use crate::model::lane::{Event, Lane};
use crate::model::status::view::LaneState;
use crate::ops::hosts::NamedHost;
use crate::ops::hosts::update::tell_hosts;
use crate::ops::landing::land::Proposal;
use crate::ops::project::autopilot::conditions_of;
use crate::ops::project::{checkout_of, secrets};
use crate::ops::review::provenance;
use crate::ops::{Project, Reporter, status};
use crate::store::Writer;

/// A larger file is not compared line by line, so a conflict in it goes back for review.
const MAX_FILE_BYTES: u64 = 8 << 20;

/// Approves exactly what the proposals showed.
pub fn approve(project: &Project, proposals: &[Proposal]) -> Result<()> {
    let mut approved = Vec::new();
    let mut on_hosts = Vec::new();
    for proposal in proposals {
        let mut order = proposal.order.clone();
        let lane = project.lane(order.lane)?;
        let opening = &lane.opening;
        if order.anyway.is_some() || !order.closes.is_empty() {
            let cause = "a landing that overrides the checks or closes other lanes cannot wait";
            return Err(Error::refused(cause).hint("land it now"));
        }
        if opening.part.is_some() || opening.trial.is_some() || opening.read_only {
            let cause = format!("the autopilot leaves {} alone", lane.name());
            return Err(Error::refused(cause).hint("land it with `sluice land`"));
        }
        secrets::mask_order(project, &lane, &mut order);
        if let Some(host) = NamedHost::of_lane(project, lane.id)? {
            let mut masked = proposal.clone();
            masked.order = order;
            on_hosts.push((host, masked));
            continue;
        }
        keep(project, &lane, &proposal.fork, &order.tree)?;
        approved.push((lane, order, proposal));
    }
    for (host, proposal) in on_hosts {
        let lane = proposal.order.lane;
        hosts::approve(project, &host, lane, proposal)?;
    }
    project.journal.write_durably(|writer| {
        for (lane, order, proposal) in approved {
            if order.accepts_holds {
                for hold in &order.holds {
                    writer.append(lane.id, &Event::Accepted(hold.acceptance(None)))?;
                }
            }
            let approval = Approval {
                fork: proposal.fork.clone(),
                tree: order.tree,
                message: order.message,
                style: order.style,
                route: order.route,
            };
            writer.append(
                lane.id,
                &Event::Autopilot(Note::Approved(Box::new(approval))),
            )?;
            let files = text::count(proposal.changes.len(), "file");
            log(writer, &lane, format!("took your approval of {files}"))?;
        }
        Ok(())
    })
}

/// Says whether the lane had an approval. Lanes land only here, so this holds for one on a host
/// even while the link is down.
pub fn withdraw(project: &Project, id: LaneId) -> Result<bool> {
    let policy = conditions_of(project, &project.lane(id)?).policy;
    let was_approved = project.journal.write_durably(|writer| {
        let lane = writer.lane(id)?;
        let is_approved = autopilot::is_approved(&lane, &policy);
        // A host may have an approval that it has not reported yet.
        if is_approved || lane.opening.host.is_some() {
            writer.append(id, &Event::Autopilot(Note::ApprovalWithdrawn))?;
        }
        if is_approved {
            log(writer, &lane, "gave up your approval, as you asked")?;
        }
        Ok(is_approved)
    })?;
    tell_hosts(project, [id].into_iter(), &mut Reporter::none());
    Ok(was_approved)
}

fn keep(project: &Project, lane: &Lane, fork: &CommitId, tree: &TreeId) -> Result<()> {
    for object in [&fork.0, &tree.0] {
        let name = format!("lanes/{}/approved/{object}", lane.id);
        project.repo.keep(&name, object)?;
    }
    Ok(())
}

pub(super) fn verify_present(project: &Project, lane_state: &LaneState) -> Result<bool> {
    let lane = &lane_state.lane;
    let snapshot = provenance::keep(project, lane)?;
    let fork = status::fork_point(project, lane, &snapshot)?;
    if !autopilot::is_approved_fix(lane_state, &snapshot.tree) {
        return verify(project, lane, &fork, &snapshot.tree);
    }
    keep(project, lane, &fork, &snapshot.tree)?;
    project.journal.write(|writer| {
        let is_same = writer.lane(lane.id)?.autopilot.approval == lane.autopilot.approval;
        if is_same {
            let tree = snapshot.tree;
            writer.append(lane.id, &Event::Autopilot(Note::Covered { fork, tree }))?;
        }
        Ok(is_same)
    })
}

/// Says whether the lane's approval covers the changes from `fork` to `tree`, and records that.
///
/// It does if they are the approved changes merged onto `fork`, with any conflicts resolved in
/// place. How the lane came by them does not matter.
pub(super) fn verify(
    project: &Project,
    lane: &Lane,
    fork: &CommitId,
    tree: &TreeId,
) -> Result<bool> {
    let Some(approval) = &lane.autopilot.approval else {
        return Ok(false);
    };
    if approval.fork == *fork && approval.tree == *tree {
        return Ok(true);
    }
    let repo = &project.repo;
    let refs = format!("lanes/{}/approval", lane.id);
    let base = repo.tree_of(fork)?;
    let sides = [&approval.tree, &base];
    let expected = repo.merge_labelled(&checkout_of(lane)?, &refs, &approval.fork, sides)?;
    let mut unseen = Vec::new();
    for change in repo.changes(&expected.tree, tree, None)? {
        if !is_resolution(project, &change, &expected, sides, &refs)? {
            unseen.push(change);
        }
    }
    keep(project, lane, fork, tree)?;
    keep(project, lane, fork, &expected.tree)?;
    let approved_changes = repo.changes(&base, &expected.tree, None)?;
    project.journal.write_durably(|writer| {
        if writer.lane(lane.id)?.autopilot.approval != lane.autopilot.approval {
            return Ok(false);
        }
        if unseen.is_empty() {
            let covered = Note::Covered {
                fork: fork.clone(),
                tree: tree.clone(),
            };
            writer.append(lane.id, &Event::Autopilot(covered))?;
            return Ok(true);
        }
        mark_as_viewed(writer, lane, &approved_changes)?;
        let lapse = Lapse {
            approved: expected.tree.clone(),
            paths: change::paths(&unseen),
        };
        let paths = text::list(&lapse.paths);
        writer.append(lane.id, &Event::Autopilot(Note::Lapsed(lapse)))?;
        log(
            writer,
            lane,
            format!("gave up your approval, since you have not seen {paths}"),
        )?;
        Ok(false)
    })
}

/// The cockpit shows what differs from the version that was last viewed.
fn mark_as_viewed(writer: &Writer, lane: &Lane, changes: &[FileChange]) -> Result<()> {
    const MAX_FILES: usize = 500;
    for change in changes.iter().take(MAX_FILES) {
        let viewed = Event::Viewed {
            path: change.path.clone(),
            version: Some(change.new.clone()),
        };
        writer.append(lane.id, &viewed)?;
    }
    Ok(())
}

/// `change` leads from the merge, with its markers, to the lane's version.
fn is_resolution(
    project: &Project,
    change: &FileChange,
    merge: &Marked,
    sides: [&TreeId; 2],
    refs: &str,
) -> Result<bool> {
    if change.from.is_some() || !merge.paths.contains(&change.path) {
        return Ok(false);
    }
    let read = |blob| project.repo.blob(blob, MAX_FILE_BYTES, None);
    if let (
        Side::File { blob: old, mode },
        Side::File {
            blob: new,
            mode: new_mode,
        },
    ) = (&change.old, &change.new)
        && let (Blob::Bytes(marked), Blob::Bytes(resolved)) = (read(old)?, read(new)?)
    {
        let labels = Labels {
            ours: &format!("refs/sluice/{refs}/lane"),
            theirs: &format!("refs/sluice/{refs}/base"),
        };
        if coverage::has_conflict(&marked, &labels) {
            return Ok(mode == new_mode && coverage::is_only_resolved(&marked, &resolved, &labels));
        }
    }
    // A conflict with no markers, as over a deleted or a binary file, is resolved by taking a side.
    for side in sides {
        let files = project.repo.files(side, None)?;
        let found = files.into_iter().find(|(path, _)| *path == change.path);
        if found.map_or(Side::Absent, |(_, version)| version) == change.new {
            return Ok(true);
        }
    }
    Ok(false)
}
