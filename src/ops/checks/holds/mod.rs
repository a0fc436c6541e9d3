//! Works out a lane's holds, and records the operator's acceptance of them.

pub mod base_tests;
mod history;
mod scan;

pub use self::history::of_history;
pub use self::scan::{Scan, TreeFiles};
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::evidence::base_tests::{self as rules, Files, Judgment, TestEdit};
use crate::model::evidence::hold::{self, Acceptance, Hold};
use crate::model::evidence::ledger::Ledger;
use crate::model::landing::Attempt;
use crate::model::lane::{Event, Lane};
use crate::ops::Project;
use crate::ops::lanes::inspect::Content;
use crate::ops::project::secrets;

/// Adds to the ledger the holds that stand on the lane's content, and the acceptances that cover
/// it.
pub fn add_to(
    ledger: &mut Ledger,
    project: &Project,
    lane: &Lane,
    content: &Content,
) -> Result<()> {
    let Scan {
        findings,
        test_edits,
    } = &content.scan;
    if findings.is_empty() && test_edits.is_empty() && held_at_landing(lane, content).is_empty() {
        return Ok(());
    }
    let accepted = project.journal.acceptances(lane.id)?;
    let covers_content = |acceptance: &&Acceptance| {
        let found = findings
            .iter()
            .map(|finding| (&finding.path, &finding.version));
        let mut present = found.chain(test_edits.iter().map(|edit| (&edit.path, &edit.lane)));
        present.any(|(path, version)| acceptance.files.get(path) == Some(version))
    };
    ledger.accepted = accepted
        .iter()
        .filter(covers_content)
        .map(Acceptance::describe)
        .collect();
    ledger.accepted.dedup();
    ledger.holds = hold::of_findings(findings, &accepted);

    if let found @ [_, ..] = held_at_landing(lane, content) {
        ledger.holds.extend(found.iter().cloned());
        return Ok(());
    }
    let edits = rules::unaccepted(test_edits, &accepted);
    if edits.is_empty() {
        return Ok(());
    }
    let runs = base_tests::runs(
        project,
        lane,
        &rules::subject(&content.snapshot.tree, &edits),
    )?;
    for (check, own_tests) in base_tests::passed_checks(lane.plan(), ledger) {
        match rules::judge(check, own_tests, &runs) {
            Judgment::Passed => {}
            Judgment::NotRun => ledger.awaits_base_tests = true,
            Judgment::Running => {
                ledger.awaits_base_tests = true;
                ledger.runs_base_tests = true;
            }
            Judgment::Objects(run, objection) => {
                let mut hold = rules::hold(&edits, run, &objection);
                let files = TreeFiles {
                    repo: &project.repo,
                    base: &content.fork,
                    scratch: content.scratch.as_ref(),
                };
                add_diffs(&mut hold, project, lane, &files, &edits);
                ledger.holds.insert(0, hold);
                ledger.awaits_base_tests = false;
                break;
            }
        }
    }
    Ok(())
}

/// The holds that only a landing of this content found, on the merged result.
fn held_at_landing<'a>(lane: &'a Lane, content: &Content) -> &'a [Hold] {
    match &lane.attempt {
        Some(Attempt::TurnedBack(rejection)) if rejection.tree == content.snapshot.tree => {
            &rejection.holds
        }
        _ => &[],
    }
}

/// Puts what the lane did to each held file first, since that is what the operator accepts.
pub fn add_diffs(
    hold: &mut Hold,
    project: &Project,
    lane: &Lane,
    files: &TreeFiles,
    edits: &[TestEdit],
) {
    let secrets = secrets::of_lane(project, lane);
    let output = std::mem::take(&mut hold.lines);
    for edit in edits.iter().filter(|edit| !edit.is_new_test).take(10) {
        if edit.lane == Side::Absent {
            hold.add_lines([format!("{} was removed", edit.path)]);
            continue;
        }
        let old = edit
            .merged_text
            .clone()
            .or_else(|| files.text(&edit.base))
            .unwrap_or_default();
        let new = files.text(&edit.lane).unwrap_or_default();
        let old: Vec<&str> = old.lines().collect();
        let new: Vec<&str> = new.lines().collect();
        let changed =
            change::hunks(&old, &new)
                .into_iter()
                .flatten()
                .filter_map(|line| match line {
                    DiffLine::Removed { old: at } => Some(secrets.mask(&format!("- {}", old[at]))),
                    DiffLine::Added { new: at } => Some(secrets.mask(&format!("+ {}", new[at]))),
                    DiffLine::Same { .. } => None,
                });
        hold.add_lines([format!("{}:", edit.path)].into_iter().chain(changed));
    }
    hold.add_lines(output);
}

/// Accepts exactly the versions of the files that these holds were shown for.
pub fn accept(project: &Project, lane: LaneId, holds: &[Hold], reason: Option<&str>) -> Result<()> {
    project.journal.write(|writer| {
        for hold in holds {
            writer.append(lane, &Event::Accepted(hold.acceptance(reason)))?;
        }
        Ok(())
    })
}
