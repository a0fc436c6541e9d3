//! Reads what is established about a lane's code, and records the operator's judgment of it.

use crate::api::commands::prelude::*;
use crate::model::base::ids::{LaneId, ReceiptId, TreeId};
use crate::model::evidence::hold::Hold;
use crate::model::evidence::ledger::{CheckReading, Ledger};
use crate::model::lane::Lane;
use crate::ops::checks::check;
use crate::ops::project::secrets;
use crate::ops::review;
use crate::ops::status::holds;
use crate::ops::status::{self, Content};
use crate::present::wording;
use crate::store::Layout;

#[derive(Clone, Serialize, Deserialize)]
pub struct ReadEvidence {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct Evidence {
    pub lane: Lane,
    pub ledger: Ledger,
    /// Says where the logs are.
    pub layout: Layout,
}

fn read(call: &Call, lane: &LaneRef) -> Result<Evidence> {
    let project = call.project()?;
    let lane = call.lane(lane)?;
    let content = Content::scratch_snapshot(&project, &lane);
    Ok(Evidence {
        ledger: status::ledger(&project, &lane, content.as_ref()),
        lane,
        layout: project.layout.clone(),
    })
}

impl Action for ReadEvidence {
    type Output = Evidence;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Evidence> {
        Ok(read(call, &self.lane)?)
    }
}

/// Gives the evidence as Markdown, with secrets masked.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExportEvidence {
    pub lane: LaneRef,
}

impl Action for ExportEvidence {
    type Output = String;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<String> {
        let Evidence { lane, ledger, .. } = read(call, &self.lane)?;
        Ok(review::markdown(&*call.project()?, &lane, &ledger))
    }
}

/// Gives the whole log of the run that a lane's ledger shows for a check.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadCheckLog {
    pub lane: LaneRef,
    pub check: String,
}

impl Action for ReadCheckLog {
    type Output = Vec<u8>;
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<u8>> {
        let Evidence { lane, ledger, .. } = read(call, &self.lane)?;
        lane.plan().select(std::slice::from_ref(&self.check))?;
        let Some(receipt) = ledger.check(&self.check).and_then(CheckReading::shown_run) else {
            let error = Error::refused(format!("{} has no run to show", self.check));
            return Err(error.hint("`sluice check` runs it").into());
        };
        Ok(read_log(call, &lane, receipt, u64::MAX)?)
    }
}

/// Gives the end of one run's log.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReadReceiptLog {
    pub lane: LaneId,
    pub receipt: ReceiptId,
    pub max_bytes: u64,
}

impl Action for ReadReceiptLog {
    type Output = Vec<u8>;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<Vec<u8>> {
        let lane = call.lane(&self.lane.into())?;
        Ok(read_log(call, &lane, self.receipt, self.max_bytes)?)
    }
}

/// An agent gets it with secrets masked, since it goes on to the agent's model.
fn read_log(call: &Call, lane: &Lane, receipt: ReceiptId, max_bytes: u64) -> Result<Vec<u8>> {
    let project = call.project()?;
    let log = review::log(&project, lane.id, receipt, max_bytes)?;
    if call.caller.is_operator() {
        return Ok(log);
    }
    let masked = secrets::of_lane(&project, lane).mask(&String::from_utf8_lossy(&log));
    Ok(masked.into_bytes())
}

/// Takes a receipt out of the ledger.
#[derive(Clone, Serialize, Deserialize)]
pub struct SetAside {
    pub lane: LaneRef,
    pub receipt: ReceiptId,
    pub reason: String,
}

impl Action for SetAside {
    type Output = ();
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        Ok(check::set_aside(
            &project,
            lane.id,
            self.receipt,
            &self.reason,
        )?)
    }
}

/// Says that some code meets a criterion that has no checks, or takes that back.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tick {
    pub lane: LaneRef,
    pub criterion: usize,
    /// The code that the operator looked at. Without one, the lane's present code.
    pub tree: Option<TreeId>,
    pub is_met: bool,
}

impl Action for Tick {
    type Output = ();
    const SUITS_A_SANDBOX: bool = true;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<()> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        let tree = match self.tree {
            Some(tree) => tree,
            None => Content::scratch_snapshot(&project, &lane)?.snapshot.tree,
        };
        Ok(review::tick(
            &project,
            &lane,
            self.criterion,
            &tree,
            self.is_met,
        )?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Accept {
    pub lane: LaneRef,
}

#[derive(Serialize, Deserialize)]
pub struct Accepted {
    pub lane: String,
    pub holds: Vec<Hold>,
    /// A hold may still come, once the lane's code has been tried with the base's tests.
    pub awaits_base_tests: bool,
}

impl Action for Accept {
    type Output = Accepted;

    fn access(&self) -> Access<'_> {
        Access::Operator {
            cause: "an agent cannot accept a hold",
            hint: "tell the operator why the change is right; they run `sluice accept`",
        }
    }

    fn run(self, call: &Call) -> Handled<Accepted> {
        let project = call.project()?;
        let lane = call.lane(&self.lane)?;
        let content = Content::scratch_snapshot(&project, &lane)?;
        let ledger = status::ledger(&project, &lane, Ok(&content));
        let mut found = ledger.holds;
        found.extend(holds::of_history(&project, &lane, &content)?);
        if !found.is_empty() {
            let title = format!("Accept these changes of {}", lane.name());
            let confirmation = Confirmation::new(title, wording::holds(&found), "accept");
            call.confirm(confirmation, &found)?;
            holds::accept(&project, lane.id, &found, None)?;
        }
        Ok(Accepted {
            lane: lane.name().into(),
            holds: found,
            awaits_base_tests: ledger.awaits_base_tests,
        })
    }
}
