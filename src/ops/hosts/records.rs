//! Keeps the records at home in step with the lanes on a host.

use serde::{Deserialize, Serialize};

use super::NamedHost;
use super::calls::{HostCall, HostSide};
use super::session::Session;
use crate::model::agent::brief::Brief;
use crate::model::base::error::{Error, Kind, Outcome, Result};
use crate::model::base::ids::{CommitId, LaneId, Revision, TaskId};
use crate::model::base::name::LaneName;
use crate::model::lane::autopilot::Note;
use crate::model::lane::hosted::HostEvidence;
use crate::model::lane::task::{Task, TaskStatus};
use crate::model::lane::{Event, Lane, Opening, Phase, Saved};
use crate::ops::{Project, Reporter};
use crate::store::Writer;

/// Reads the open lanes, and these others.
#[derive(Serialize, Deserialize)]
pub struct ReadLanes(Vec<LaneId>);

impl HostCall for ReadLanes {
    const NAME: &'static str = "read_lanes";
    type Reply = Vec<Lane>;

    fn only_reads(&self) -> bool {
        true
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<Vec<Lane>> {
        let journal = side.project()?.journal;
        let rows = journal.lanes_since(Revision(0), false)?.changed;
        let mut lanes = Vec::from_iter(rows.into_iter().map(|row| row.lane));
        for id in self.0 {
            if lanes.iter().any(|lane| lane.id == id) {
                continue;
            }
            // Home forgets a lane that is left out, so one that cannot be read must be an error.
            let lane = match journal.lane(id) {
                Ok(row) => row.lane,
                Err(error) if error.kind == Kind::Damaged => return Err(error),
                Err(error) if error.outcome != Outcome::Refused => return Err(error),
                Err(_) => continue,
            };
            if (journal.lane_named(lane.name())?).is_some_and(|(found, _)| found == id) {
                lanes.push(lane);
            }
        }
        Ok(lanes)
    }
}

/// Asks the host how its lanes stand, `named` among them, and records that.
pub fn refresh(
    project: &Project,
    host: &NamedHost,
    session: &Session,
    named: &[LaneId],
) -> Result<()> {
    let open = project.journal.records_in(host.ids(), false)?;
    let asked = Vec::from_iter(
        open.iter()
            .map(|record| record.id)
            .chain(named.iter().copied()),
    );
    let lanes = session.ask(&ReadLanes(asked.clone()), &mut Reporter::none())?;
    follow(project, host, &lanes)?;
    for id in asked {
        if lanes.iter().all(|lane| lane.id != id) {
            forget(project, id)?;
        }
    }
    Ok(())
}

/// Makes a record for each lane that has none, and updates those that are behind.
pub fn follow<'a>(
    project: &Project,
    host: &NamedHost,
    lanes: impl IntoIterator<Item = &'a Lane>,
) -> Result<()> {
    for lane in lanes {
        let needs_a_write = match project.journal.lane(lane.id) {
            Ok(row) => row.lane.is_behind(&as_recorded(project, host, lane)?),
            // A lane whose opening fails vanishes, and its name is free again.
            Err(_) => lane.phase != Phase::Opening,
        };
        if needs_a_write {
            (project.journal).write(|writer| record(project, writer, host, lane, None))?;
        }
    }
    Ok(())
}

pub fn record(
    project: &Project,
    writer: &Writer,
    host: &NamedHost,
    on_host: &Lane,
    evidence: Option<HostEvidence>,
) -> Result<Lane> {
    let mut lane = as_recorded(project, host, on_host)?;
    match writer.lane(lane.id) {
        Ok(record) if record.is_landing() => {
            if lane.is_closed() || lane.opening.base != record.opening.base {
                lane.autopilot.withdraw();
            }
            // The queue has to finish with it.
            lane.phase = Phase::Open;
        }
        Ok(_) => {}
        Err(_) => {
            let opening = Opening {
                task: task_at_home(project, writer, &lane)?,
                host: Some(host.name.clone()),
                ..lane.opening.clone()
            };
            writer.open_lane(Some(lane.id), opening, Brief::default())?;
        }
    }
    let reported = Event::HostReported {
        lane: Box::new(lane),
        evidence: evidence.map(Box::new),
    };
    writer.append(on_host.id, &reported)
}

/// Whether the lane's approval has been withdrawn here, and its host has not heard of that yet.
fn has_unheard_withdrawal(project: &Project, on_host: &Lane) -> Result<bool> {
    let Ok(record) = project.journal.lane(on_host.id) else {
        return Ok(false);
    };
    let heard = on_host.home_cursor.heard_of(&record.lane);
    let unheard = project.journal.events_for_host(on_host.id, heard)?;
    Ok((unheard.iter()).any(|(_, event)| *event == Event::Autopilot(Note::ApprovalWithdrawn)))
}

/// The lane with a name that is free at home, and with no approval that home has taken back.
fn as_recorded(project: &Project, host: &NamedHost, lane: &Lane) -> Result<Lane> {
    let is_a_name = |part| LaneName::parse(part).is_ok();
    if !host.ids().contains(&lane.id) || !lane.name().split(':').all(is_a_name) {
        let cause = format!("{} has reported a lane that cannot be its own", host.name);
        return Err(Error::refused(cause));
    }
    let mut lane = lane.clone().without_paths();
    if lane.has_approval() && has_unheard_withdrawal(project, &lane)? {
        lane.autopilot.withdraw();
    }
    let own = lane.opening.name.clone();
    for number in 1..1_000 {
        let holder = project.journal.lane_named(lane.name())?;
        if holder.is_none_or(|(id, _)| id == lane.id) {
            break;
        }
        lane.opening.name = match number {
            1 => own.with_suffix(&host.name)?,
            _ => own.with_suffix(format!("{}-{number}", host.name))?,
        };
    }
    Ok(lane)
}

/// A task that was made on the host, as by one of its agents, has no number here yet.
fn task_at_home(project: &Project, writer: &Writer, lane: &Lane) -> Result<TaskId> {
    let id = lane.opening.task;
    let known = project.journal.task(id).ok();
    let id = known.as_ref().map(|_| id);
    let task = known.unwrap_or_else(|| Task {
        title: lane.opening.title.clone(),
        prompt: lane.opening.title.clone(),
        ..Task::default()
    });
    let started = Task {
        queued: None,
        start_error: None,
        status: TaskStatus::Doing,
        ..task
    };
    writer.save_task(id, &started)
}

/// For a lane that its host no longer has.
pub fn forget(project: &Project, id: LaneId) -> Result<()> {
    project.journal.write(|writer| {
        let mut lane = writer.lane(id)?;
        if lane.is_landing() {
            return Ok(());
        }
        lane.phase = Phase::Closed(Saved {
            head: CommitId::default(),
            branch: None,
            tree: None,
            git_dir: None,
            trash: Default::default(),
            dropped: Vec::new(),
            whole: false,
        });
        let reported = Event::HostReported {
            lane: Box::new(lane),
            evidence: None,
        };
        writer.append(id, &reported)?;
        writer.remove(id)
    })
}
