//! What follows an agent's turn: the hooks, and between them the automatic checks.

use super::check::{self, Selection};
use crate::model::base::error::{Outcome, Result};
use crate::model::base::hook::Hook;
use crate::model::base::ids::LaneId;
use crate::model::evidence::ledger::Reading;
use crate::model::evidence::plan::When;
use crate::model::evidence::receipt::Asker;
use crate::ops::worktrees::hooks;
use crate::ops::{Audience, Project};

/// An error means that the checks could not run. Being cancelled is no error.
pub fn settle(project: &Project, id: LaneId, audience: &mut Audience) -> Result<Outcome> {
    match run(project, id, audience) {
        Err(_) if audience.interrupt.raised().is_some() => Ok(Outcome::Inconclusive),
        outcome => outcome,
    }
}

fn run(project: &Project, id: LaneId, audience: &mut Audience) -> Result<Outcome> {
    // A further pane's work is its lane's.
    let id = project.lane(id)?.host().unwrap_or(id);
    let lane = project.lane(id)?;
    let blocked = hooks::before(project, &lane, Hook::BeforeSettle, &[], audience);
    audience.interrupt.check()?;
    blocked.inspect_err(|error| audience.warn(project, id, &format!("no check was run: {error}")))?;
    let has_checks = lane.plan().checks.iter().any(|check| check.when == When::Settle);
    let checked = has_checks
        .then(|| check::check(project, id, &Selection::Due, Asker::Automatic, audience))
        .transpose()?;
    audience.interrupt.check()?;
    let evidence = checked.as_ref().map_or(Reading::NotRun, |checked| checked.ledger.worst());
    hooks::after(
        project,
        &lane,
        Hook::AfterSettle,
        &[("SLUICE_EVIDENCE", &evidence.word().replace(' ', "_"))],
        audience,
    );
    Ok(checked.map_or(Outcome::Done, |checked| checked.outcome))
}
