//! What follows an agent's turn: the hooks, and between them the automatic checks.

use super::check;
use crate::git::Memory;
use crate::model::base::error::{Outcome, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::LaneId;
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::When;
use crate::model::evidence::receipt::Asker;
use crate::ops::project::configure::Config;
use crate::ops::project::job::Selection;
use crate::ops::worktrees::hooks;
use crate::ops::{Project, Reporter};

/// An error means that the checks could not run. Being cancelled is no error. `memory` may hold
/// the snapshot of the turn's end.
pub fn settle(
    project: &Project,
    id: LaneId,
    memory: Memory,
    reporter: &mut Reporter,
) -> Result<Outcome> {
    match run(project, id, memory, reporter) {
        Err(_) if reporter.interrupt.raised().is_some() => Ok(Outcome::Inconclusive),
        outcome => outcome,
    }
}

fn run(
    project: &Project,
    pane: LaneId,
    mut memory: Memory,
    reporter: &mut Reporter,
) -> Result<Outcome> {
    // An extra pane works in its parent lane's worktree, so that lane is checked.
    let id = project.lane(pane)?.parent_lane().unwrap_or(pane);
    let lane = project.lane(id)?;
    // A hook may be a formatter, and an extra pane's snapshot leaves out other reports.
    let config = Config::load(project, Some(&lane.opening.base))?;
    if pane != id || config.preferences().hooks.contains_key(&Hook::BeforeSettle) {
        memory = Memory::default();
    }
    let hook_result = hooks::before(project, &lane, Hook::BeforeSettle, &[], reporter);
    reporter.interrupt.check()?;
    if let Err(error) = hook_result {
        reporter.warn(project, id, &format!("no check was run: {error}"));
        return Err(error);
    }
    let has_checks = lane
        .plan()
        .checks
        .iter()
        .any(|check| check.when == When::Settle);
    let checked = if has_checks {
        Some(check::check_after(
            project,
            id,
            &Selection::Due,
            Asker::Automatic,
            memory,
            reporter,
        )?)
    } else {
        None
    };
    reporter.interrupt.check()?;
    let evidence = checked
        .as_ref()
        .map_or(Reading::NotRun, |checked| checked.ledger.worst());
    hooks::after(
        project,
        &lane,
        Hook::AfterSettle,
        &[("SLUICE_EVIDENCE", &evidence.word().replace(' ', "_"))],
        reporter,
    );
    Ok(checked.map_or(Outcome::Done, |checked| checked.outcome))
}
