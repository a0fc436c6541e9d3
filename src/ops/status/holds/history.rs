//! Finds secrets that only a lane's commits have. A squash leaves those behind, but a push or a
//! merge does not.

use std::path::Path;

use super::TreeFiles;
use super::scan::{IS_A_COPY, included_files};
use crate::model::base::change::Side;
use crate::model::base::error::Result;
use crate::model::evidence::base_tests::Files;
use crate::model::evidence::hold::{self, Finding, Hold, HoldKind, lines};
use crate::model::lane::Lane;
use crate::ops::Project;
use crate::ops::project::secrets;
use crate::ops::status::Content;

pub fn of_history(project: &Project, lane: &Lane, content: &Content) -> Result<Vec<Hold>> {
    let repo = &project.repo;
    let known = secrets::of_lane(project, lane);
    let files = TreeFiles {
        repo,
        base: &content.fork,
        scratch: None,
    };
    let tip = repo.base_tip(lane)?.unwrap_or_else(|| content.fork.clone());
    let copies = included_files(project, lane);
    let mut findings = Vec::new();
    let mut add = |path: String, version: &Side, lines: Vec<String>| {
        if !lines.is_empty() {
            findings.push(Finding {
                kind: HoldKind::Secret,
                path,
                version: version.clone(),
                lines,
            });
        }
    };
    for commit in repo.commits(&content.snapshot.head, &[&content.fork, &tip])? {
        let place = format!("commit {}", commit.id.short());
        add(
            format!("the message of {place}"),
            &Side::Absent,
            lines::added_secrets("", &commit.message, &known),
        );
        let Some(parent) = &commit.parent else {
            continue;
        };
        for change in repo.changes(&repo.tree_of(parent)?, &repo.tree_of(&commit.id)?, None)? {
            // A secret that the lane still has is the matter of another hold.
            let present = content
                .changes
                .iter()
                .find(|present| present.path == change.path);
            let present_text = present.and_then(|present| match &present.new {
                Side::File { .. } => TreeFiles {
                    scratch: content.scratch.as_ref(),
                    ..files
                }
                .text(&present.new),
                _ => None,
            });
            if change.old == Side::Absent
                && present.is_none()
                && copies.contains(Path::new(&change.path))
            {
                add(
                    format!("{} in {place}", change.path),
                    &change.new,
                    vec![IS_A_COPY.into()],
                );
                continue;
            }
            let elsewhere =
                files.text(&change.old).unwrap_or_default() + &present_text.unwrap_or_default();
            let new = files.text(&change.new).unwrap_or_default();
            add(
                format!("{} in {place}", change.path),
                &change.new,
                lines::added_secrets(&elsewhere, &new, &known),
            );
        }
    }
    Ok(hold::of_findings(
        &findings,
        &project.journal.acceptances(lane.id)?,
    ))
}
