//! Takes a lane's content for landing, from its worktree here or from its host.

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{CommitId, LaneId};
use crate::model::base::snapshot::Snapshot;
use crate::model::evidence::hold::Acceptance;
use crate::model::lane::hosted::HostEvidence;
use crate::model::lane::{Event, Lane};
use crate::model::status::view::LaneState;
use crate::ops::hosts::calls::{HostCall, HostSide};
use crate::ops::hosts::update::{self, Needs};
use crate::ops::hosts::{NamedHost, records};
use crate::ops::project::checkout_of;
use crate::ops::status::{self, Content};
use crate::ops::worktrees::sandboxing;
use crate::ops::{Project, Reporter};

/// A snapshot whose objects are in this repository.
pub fn snapshot(project: &Project, lane: &Lane) -> Result<Snapshot> {
    let name = lane.name();
    lane.require_own_worktree()?;
    let checkout = checkout_of(lane)?;
    if lane.is_half_synced() {
        return Err(
            Error::refused(format!("{name} is in the middle of a sync")).hint(format!(
                "if that was cut short, `sluice sync {name} --abort` backs out of it"
            )),
        );
    }
    if let Some(operation) = sandboxing::unresolved(project, lane)? {
        return Err(
            Error::refused(format!("{name} is in the middle of {operation}"))
                .hint("finish or abort that in the lane, and land again"),
        );
    }
    (project.repo).snapshot(&checkout, &lane.plan().reports(), &project.layout.scratch())
}

#[derive(Serialize, Deserialize)]
pub struct HandOver {
    lane: LaneId,
    /// The commits that home has, with all of their history.
    known: Vec<CommitId>,
}

#[derive(Serialize, Deserialize)]
pub struct HandedOver {
    lane_state: LaneState,
    snapshot: Snapshot,
    evidence: HostEvidence,
    acceptances: Vec<Acceptance>,
    /// The tips of the pack that comes with it.
    commits: Vec<CommitId>,
}

impl HostCall for HandOver {
    const NAME: &'static str = "hand_over";
    type Reply = HandedOver;

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<HandedOver> {
        let project = &side.project()?;
        let repo = &project.repo;
        let lane_state = status::state_of(project, self.lane)?;
        let lane = &lane_state.lane;
        let snapshot = snapshot(project, lane)?;
        let content = Content::of(project, lane, snapshot.clone(), None)?;

        let mut commits = vec![snapshot.head.clone(), lane.opening.start.clone()];
        commits.extend(snapshot.merging.clone());
        commits.extend(lane.footings.iter().map(|footing| footing.commit.clone()));
        commits.extend(lane.landings.iter().map(|landing| landing.taken.clone()));
        let approved = lane.autopilot.lapse.iter().map(|lapse| &lapse.approved);
        for tree in approved.chain([&snapshot.tree]) {
            let parents = std::slice::from_ref(&snapshot.head);
            commits.push(repo.synthetic_commit(tree, parents, "A lane's work, sent home")?);
        }
        let commits = repo.commits_among(&commits)?;
        side.pack = repo.pack_history(&commits, &self.known)?;
        Ok(HandedOver {
            evidence: HostEvidence {
                ledger: status::ledger(project, lane, Ok(&content)),
                failures: project.journal.failures(lane.id, &snapshot.tree)?,
            },
            acceptances: project.journal.acceptances(lane.id)?,
            lane_state,
            snapshot,
            commits,
        })
    }
}

/// Fetches the lane's work, and brings its record up to date. The state that it gives has that
/// record, and the pane on the host.
pub fn from_host(
    project: &Project,
    host: &NamedHost,
    lane: LaneId,
    reporter: &mut Reporter,
) -> Result<(LaneState, Snapshot)> {
    let Project { repo, journal, .. } = project;
    let needs = Needs {
        lanes: vec![lane],
        ..Needs::default()
    };
    let session = update::connect(project, host, &needs, reporter)?;
    let record = journal.lane(lane)?.lane;
    let last = repo.last_kept(&format!("lanes/{lane}/from-host/0"))?;
    let tips = repo.tips(&update::refs_of(std::slice::from_ref(&record)))?;
    let known = Vec::from_iter(tips.into_values().chain(last));
    let call = HandOver { lane, known };
    let (mut handed, pack) = session.exchange(&call, None, reporter, &mut |_| {})?;
    if handed.lane_state.lane.id != lane {
        return Err(Error::refused(format!("{} sent another lane", host.name)));
    }
    if let Some(pack) = pack {
        repo.take_pack(pack)?;
    }
    for (number, commit) in repo.commits_among(&handed.commits)?.iter().enumerate() {
        repo.keep(&format!("lanes/{lane}/from-host/{number}"), &commit.0)?;
    }
    let accepted = journal.acceptances(lane)?;
    handed
        .acceptances
        .retain(|acceptance| !accepted.contains(acceptance));
    handed.lane_state.lane = journal.write(|writer| {
        for acceptance in handed.acceptances {
            writer.append(lane, &Event::Accepted(acceptance))?;
        }
        records::record(
            project,
            writer,
            host,
            &handed.lane_state.lane,
            Some(handed.evidence),
        )
    })?;
    Ok((handed.lane_state, handed.snapshot))
}
