//! `restore`: brings a closed lane back.

use super::close;
use crate::git::Checkout;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::base::text;
use crate::model::lane::{Event, Lane, Phase, Provenance, Saved};
use crate::ops::Project;
use crate::ops::agents::launch;
use crate::ops::agents::resume::{self, Start};
use crate::ops::review::provenance;
use crate::process::lock::Lock;
use crate::tmux::Size;

/// Returns what the operator should know about how it came back.
pub fn restore(project: &Project, id: LaneId, size: Size) -> Result<Vec<String>> {
    saved(project, id)?;
    let _lock = launch::lock_cancelling_checks(project, id)?;
    let saved = saved(project, id)?;
    let lane = project.lane(id)?;
    let mut parts = close::parts(project, &lane, &saved);
    // git may have given the name of its git dir to another worktree since.
    let spare = parts.checkout.git_dir.with_file_name(project.mark(id));
    if spare.exists() || (parts.kept.git_dir.exists() && parts.checkout.git_dir.exists()) {
        parts.checkout.git_dir = spare;
    }
    let mut notes = Vec::new();
    let checkout = if lane.opening.provenance == Provenance::Adopted {
        let hint = if lane.parent_lane().is_some() {
            "restore its lane first"
        } else {
            "open a lane on its branch with --branch"
        };
        let gone = || {
            Error::refused(format!(
                "the worktree {} is gone",
                lane.opening.path.display()
            ))
            .hint(hint)
        };
        Checkout::at(&lane.opening.path).ok_or_else(gone)?
    } else {
        let _worktrees_lock = Lock::take(&project.layout.worktrees_lock())?;
        if lane.is_closed() && lane.opening.path.symlink_metadata().is_ok() {
            return Err(
                Error::refused(format!("{} is in the way", lane.opening.path.display()))
                    .hint("move it elsewhere, and try again"),
            );
        }
        let files_lost = !saved.trash.exists() && !lane.opening.path.exists();
        project
            .journal
            .write_durably(|writer| writer.append(id, &Event::Restoring))?;
        let checkout = project
            .repo
            .bring_back(&parts, &saved.head, saved.tree.as_ref())?;
        if files_lost {
            notes.push(
                "its files were not in the trash, so they were restored from git, without the \
                 ignored files"
                    .into(),
            );
            if checkout.work_tree.join(".gitmodules").exists() {
                notes.push(
                    "its submodules are empty until you run `git submodule update --init`".into(),
                );
            }
            let kept = match &saved.tree {
                Some(tree) => tree.clone(),
                None => project.repo.tree_of(&saved.head)?,
            };
            let last = provenance::history(project, &lane)?
                .checkpoints
                .pop()
                .filter(|last| last.number > 0 && last.tree != kept);
            if let Some(last) = last {
                notes.push(format!(
                    "its last checkpoint differs from the restored files, and \
                     `sluice rewind {} --to {}` brings it back",
                    lane.name(),
                    last.number
                ));
            }
        }
        if let Some(branch) = &saved.branch
            && !project.repo.reattach(&checkout, branch, &saved.head)?
        {
            notes.push(format!(
                "{branch} has moved or is checked out elsewhere, so HEAD is detached at {}",
                saved.head.short()
            ));
        }
        checkout
    };
    let lane = project.journal.append(
        id,
        &Event::Restored {
            git_dir: checkout.git_dir,
        },
    )?;
    if let Some(trash) = saved.trash.parent() {
        // This fails, as it should, while the trash holds anything else.
        let _ = std::fs::remove_dir(trash);
    }
    if lane.briefed
        && let Err(error) = resume::start_pane(project, &lane, Start::Conversation, size)
    {
        let mut note = format!("its agent was not started: {error}");
        if let Some(hint) = &error.hint {
            note += &format!("; {hint}");
        }
        notes.push(note);
    }
    let panes = lane
        .extra_panes
        .iter()
        .filter_map(|extra_pane| project.lane(*extra_pane).ok())
        .filter(Lane::is_closed);
    let commands: Vec<_> = panes
        .map(|pane| format!("`sluice restore {}`", pane.name()))
        .collect();
    if !commands.is_empty() {
        notes.push(format!(
            "its extra panes stay closed until you run {}",
            text::list(&commands)
        ));
    }
    Ok(notes)
}

fn saved(project: &Project, id: LaneId) -> Result<Saved> {
    let lane = project.lane(id)?;
    match &lane.phase {
        Phase::Closing(saved) | Phase::Closed(saved) | Phase::Restoring(saved) => Ok(saved.clone()),
        Phase::Opening | Phase::Open => {
            Err(Error::refused(format!("{} is not closed", lane.name()))
                .hint("`sluice ls --all` shows which lanes are"))
        }
    }
}
