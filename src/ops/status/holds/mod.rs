//! Works out a lane's holds, and records the operator's acceptance of them.

mod history;
mod scan;

pub use self::history::of_history;
pub use self::scan::{Scan, TreeFiles};
use super::Content;
use crate::model::base::change::{self, DiffLine, Side};
use crate::model::base::error::Result;
use crate::model::base::ids::{Digest, LaneId};
use crate::model::evidence::base_tests::{self as rules, Files, Judgment, TestEdit};
use crate::model::evidence::hold::{self, Acceptance, Hold};
use crate::model::evidence::ledger::{Ledger, Reading};
use crate::model::evidence::plan::{Check, Plan};
use crate::model::evidence::receipt::Receipt;
use crate::model::landing::Attempt;
use crate::model::lane::{Event, Lane};
use crate::ops::Project;
use crate::ops::project::{recovery, secrets};
use crate::process::lock;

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
    let runs = runs(
        project,
        lane,
        &rules::subject(&content.snapshot.tree, &edits),
    )?;
    for (check, own_tests) in passed_checks(lane.plan(), ledger) {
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

/// The checks of the plan that rely on tests and passed, each with the number of tests that it ran.
pub fn passed_checks<'a>(plan: &'a Plan, ledger: &Ledger) -> Vec<(&'a Check, Option<u64>)> {
    let passed = |check: &'a Check| {
        let own = ledger
            .check(&check.name)
            .filter(|own| own.reading == Reading::Passed)?;
        Some((check, own.present_end().and_then(|end| end.tests)))
    };
    plan.checks
        .iter()
        .filter(|check| rules::relies_on_tests(check))
        .filter_map(passed)
        .collect()
}

/// The runs on this subject. One whose job died is marked as interrupted first.
fn runs(project: &Project, lane: &Lane, subject: &Digest) -> Result<Vec<Receipt>> {
    let runs = project.journal.base_test_runs(lane.id, subject)?;
    let unfinished: Vec<_> = runs
        .iter()
        .filter(|run| run.end.is_none())
        .map(|run| run.id)
        .collect();
    if unfinished.is_empty()
        || lane.is_landing()
        || lock::is_held(&project.layout.lane_lock(lane.id))
    {
        return Ok(runs);
    }
    recovery::end_dead_runs(project, lane.id, &unfinished);
    project.journal.base_test_runs(lane.id, subject)
}
