//! Closes lanes, brings them back, and deletes them for good.

use std::path::PathBuf;

use crate::api::commands::prelude::*;
use crate::model::base::text;
use crate::model::lane::Lane;
pub use crate::ops::lanes::gc::{Holding, Survey};
use crate::ops::lanes::{close, gc, reclaim, restore};
use crate::present::tone::Tone;

#[derive(Clone, Serialize, Deserialize)]
pub struct Close {
    pub lanes: Vec<LaneRef>,
    pub runs_hooks: bool,
}

#[derive(Serialize, Deserialize)]
pub struct ClosedLane {
    pub name: String,
    pub trash: PathBuf,
    pub dropped: Vec<String>,
    /// The ids of the lane's processes that could not be ended.
    pub survivors: Vec<u32>,
    pub warning: Option<String>,
}

impl Action for Close {
    type Output = Vec<ClosedLane>;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Vec<ClosedLane>> {
        let project = call.project()?;
        let lanes = call.lanes(&self.lanes)?;
        for lane in &lanes {
            close::refuse_unless_closable(&project, lane.id)?;
        }
        let names: Vec<_> = lanes.iter().map(Lane::name).collect();
        let ids: Vec<_> = lanes.iter().map(|lane| lane.id).collect();
        let mut body = Tone::Plain.lines(0, close::EXPLANATION);
        let title = if let [name] = names[..] {
            format!("Close {name}")
        } else {
            body.splice(0..0, Tone::Plain.lines(0, &names.join(", ")));
            format!("Close {} lanes", names.len())
        };
        call.confirm(Confirmation::new(title, body, "close"), &ids)?;

        let mut reporter = call.reporter()?;
        let mut report = Vec::new();
        for lane in &lanes {
            let closed = close::close(&project, lane.id, self.runs_hooks, &mut reporter)?;
            report.push(ClosedLane {
                name: lane.name().into(),
                warning: closed.warning(),
                survivors: closed.survivors.iter().map(|process| process.pid).collect(),
                trash: closed.saved.trash,
                dropped: closed.saved.dropped,
            });
        }
        Ok(report)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ClosePane {
    pub pane: LaneRef,
}

impl Action for ClosePane {
    type Output = Lane;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Lane> {
        let pane = call.lane(&self.pane)?;
        if pane.parent_lane().is_none() {
            let cause = format!("{} is a whole lane", pane.name());
            return Err(Error::refused(cause)
                .hint("`sluice close` closes it")
                .into());
        }
        close::close(&*call.project()?, pane.id, false, &mut call.reporter()?)?;
        Ok(pane)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Restore {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct Restored {
    pub lane: Lane,
    /// What could not be brought back as it was.
    pub warnings: Vec<String>,
}

impl Action for Restore {
    type Output = Restored;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Restored> {
        let lane = call.lane(&self.lane)?;
        let warnings = restore::restore(&*call.project()?, lane.id, call.caller.size)?;
        Ok(Restored { lane, warnings })
    }
}

/// Surveys what takes disk space, and deletes closed lanes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Collect {
    /// With none, the closed lanes that have nothing left to land.
    pub lanes: Vec<LaneRef>,
    /// Every closed lane, even with work that has not landed.
    pub all: bool,
    pub integration: bool,
    pub dry_run: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Collected {
    /// As things were before.
    pub survey: Survey,
    /// The names of the lanes that were deleted, or that would be but for `dry_run`.
    pub chosen: Vec<String>,
    pub has_deleted: bool,
    /// What was freed in the git dir, apart from the lanes' own folders.
    pub reclaimed_bytes: u64,
}

impl Action for Collect {
    type Output = Collected;

    fn access(&self) -> Access<'_> {
        Access::Confirmed
    }

    fn run(self, call: &Call) -> Handled<Collected> {
        let project = call.project()?;
        let mut named = Vec::new();
        for lane in &self.lanes {
            let lane = call.lane(lane)?;
            if !lane.is_closed() {
                let error = Error::refused(format!("{} is not closed", lane.name()));
                return Err(error.hint("only closed lanes are deleted").into());
            }
            if !self.dry_run {
                gc::refuse_if_locked(&project, &lane)?;
            }
            named.push(lane.id);
        }
        let survey = gc::survey(&project)?;
        let is_wanted = |holding: &&Holding| {
            if !named.is_empty() {
                return named.contains(&holding.lane.id);
            }
            holding.is_spent() || (self.all && holding.lane.is_closed() && holding.lock.is_none())
        };
        let chosen: Vec<_> = survey.lanes.iter().filter(is_wanted).cloned().collect();

        let has_deleted = !self.dry_run && (self.integration || !chosen.is_empty());
        if has_deleted {
            let mut body = gc::describe(&chosen);
            if self.integration {
                let size = text::size(survey.integration);
                let words = format!("The integration worktree goes too: {size}.");
                body.extend(Tone::Plain.lines(0, &words));
            }
            let losses: Vec<_> = chosen
                .iter()
                .map(|holding| (holding.lane.id, holding.unlanded, &holding.ignored_work))
                .collect();
            let confirmation = Confirmation::new("Delete these", body, "delete");
            call.confirm(confirmation.weighing(Weight::Heavy), &losses)?;

            let mut reporter = call.reporter()?;
            for holding in &chosen {
                gc::remove(&project, holding, &mut reporter)?;
            }
            if self.integration {
                gc::remove_integration(&project, &mut reporter)?;
            }
        }
        let mut reclaimed_bytes = 0;
        if !self.dry_run {
            reclaimed_bytes = reclaim::run(&project, &mut call.reporter()?)?;
        }
        Ok(Collected {
            reclaimed_bytes,
            survey,
            chosen: chosen.iter().map(|each| each.lane.name().into()).collect(),
            has_deleted,
        })
    }
}
