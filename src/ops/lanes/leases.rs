//! What an agent does to other lanes under a lease.

use std::collections::BTreeSet;
use std::time::Duration;

use super::new_lane::{self, NewLane};
use crate::model::agent::control::Capability;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::{LaneId, Timestamp};
use crate::model::base::text;
use crate::model::lane::lease::{self, Lease};
use crate::model::lane::{Event, Lane};
use crate::model::status::view::LaneState;
use crate::ops::project::configure::Config;
use crate::ops::project::secrets;
use crate::ops::{Project, Reporter, status};
use crate::process;
use crate::tmux::{Server, Size};

const MAX_LINES: u32 = 200;
const WIDEST: usize = 300;

/// A lease that is yet to be granted.
pub struct Terms {
    holder: LaneState,
    can: BTreeSet<Capability>,
    targets: Vec<LaneState>,
    new_lanes: u32,
    length: Duration,
}

fn generation(lane_state: &LaneState) -> Result<Timestamp> {
    let gone = || {
        Error::refused(format!("{} has no pane", lane_state.lane.name()))
            .hint("the operator can resume it")
    };
    lane_state
        .pane
        .as_ref()
        .map(|pane| pane.generation)
        .ok_or_else(gone)
}

impl Terms {
    pub fn new(
        project: &Project,
        holder: LaneId,
        can: BTreeSet<Capability>,
        lanes: &[String],
        new_lanes: u32,
        length: Duration,
    ) -> Result<Self> {
        let holder = status::state_of(project, holder)?;
        let refusal = match can.contains(&Capability::Create) {
            _ if Lease::of(&holder, process::now()).is_ok() => {
                "you hold a lease, which cannot be widened or renewed"
            }
            _ if can.is_empty() => "it names no capability",
            _ if length.is_zero() || length > lease::MAX_DURATION => {
                "a lease lasts from 1 to 1800 seconds"
            }
            true if !(1..=lease::MAX_NEW_LANES).contains(&new_lanes) => {
                "a lease to create needs `new_lanes`, from 1 to 16"
            }
            false if new_lanes > 0 => "`new_lanes` needs the capability to create",
            _ => {
                let find = |name: &String| {
                    status::state_of(project, project.find(Some(name))?.id)
                        .and_then(|target| generation(&target).map(|_| target))
                };
                return Ok(Self {
                    targets: lanes.iter().map(find).collect::<Result<_>>()?,
                    holder,
                    can,
                    new_lanes,
                    length,
                });
            }
        };
        Err(Error::refused(refusal)
            .hint("`end_lease` gives a lease back, and the operator can then grant another"))
    }

    /// Tells the panes that the terms name from any that replace them.
    pub fn panes(&self) -> Result<Vec<Timestamp>> {
        self.targets
            .iter()
            .chain([&self.holder])
            .map(generation)
            .collect()
    }

    pub fn describe(&self) -> Vec<String> {
        let can: Vec<_> = self
            .can
            .iter()
            .map(|capability| capability.word())
            .collect();
        let mut lines = vec![format!(
            "For {}, without asking, it could: {}.",
            humantime::format_duration(self.length),
            can.join(", ")
        )];
        lines.extend(self.targets.iter().map(|target| {
            let is_freer = target.lane.opening.sandbox < self.holder.lane.opening.sandbox;
            format!(
                "  on {}{}",
                target.lane.name(),
                if is_freer {
                    ", WHICH IS LESS CONFINED THAN THE ASKER"
                } else {
                    ""
                }
            )
        }));
        lines.extend((self.new_lanes > 0).then(|| {
            format!(
                "  on up to {} that it opens",
                text::count(self.new_lanes as usize, "lane")
            )
        }));
        lines.push("Landing, pushing and closing would still ask.".into());
        lines
    }

    /// It names the panes that there were when the operator was asked.
    pub fn grant(self, project: &Project) -> Result<()> {
        let targets = self
            .targets
            .iter()
            .map(|target| Ok((target.lane.id, generation(target)?)))
            .collect::<Result<_>>()?;
        let granted = process::now();
        let lease = Lease {
            holder: generation(&self.holder)?,
            can: self.can,
            targets,
            new_lanes: self.new_lanes,
            granted,
            until: Timestamp(granted.0 + self.length.as_millis() as i64),
        };
        project
            .journal
            .append(self.holder.lane.id, &Event::Leased(Some(Box::new(lease))))
            .map(drop)
    }
}

/// Says whether there was one.
pub fn end(project: &Project, holder: LaneId) -> Result<bool> {
    let was_held = Lease::of(&status::state_of(project, holder)?, process::now()).is_ok();
    project
        .journal
        .append(holder, &Event::Leased(None))
        .map(|_| was_held)
}

pub fn require(project: &Project, holder: LaneId, capability: Capability) -> Result<Lease> {
    Lease::of(&status::state_of(project, holder)?, process::now())?
        .allows(capability)
        .cloned()
}

/// The named lane, if the holder may do this to it now.
pub fn target(
    project: &Project,
    holder: LaneId,
    capability: Capability,
    name: &str,
) -> Result<LaneState> {
    let lease = require(project, holder, capability)?;
    let target = status::state_of(project, project.find(Some(name))?.id)?;
    lease.covers(&target).map(|()| target)
}

/// The end of a pane's screen, with secrets masked.
pub fn screen(project: &Project, target: &LaneState, lines: u32) -> Result<Vec<String>> {
    let Some(pane) = &target.pane else {
        return Ok(Vec::new());
    };
    let captured = Server::new(project.local(), &pane.address.tmux_socket)?
        .capture_back(&pane.address.tmux_pane, MAX_LINES)
        .output()
        .context("cannot run tmux")?;
    let masked = secrets::of_lane(project, &target.lane)
        .mask(String::from_utf8_lossy(&captured.stdout).trim_end());
    let all: Vec<_> = masked.lines().collect();
    Ok(
        all[all.len().saturating_sub(lines.min(MAX_LINES) as usize)..]
            .iter()
            .map(|line| text::cut(&text::line(line.trim_end()), WIDEST))
            .collect(),
    )
}

/// The new lane is as confined as its maker, and joins the lease's targets.
pub fn create(
    project: &Project,
    holder: LaneId,
    request: NewLane,
    reporter: &mut Reporter,
) -> Result<Lane> {
    let (lease, own) = (
        require(project, holder, Capability::Create)?,
        project.lane(holder)?.opening,
    );
    let agents = if request.agents.is_empty() {
        vec![own.agent]
    } else {
        request.agents.clone()
    };
    if Config::load(project, Some(&own.base))?
        .agent(
            project.local(),
            &project.top(),
            agents.first().map(String::as_str),
        )?
        .manifest
        .is_plain()
    {
        return Err(Error::refused("a lease opens no plain terminal").hint("name an agent"));
    }
    let amend = |change: &dyn Fn(&mut Lease) -> Result<()>| {
        project.journal.write(|writer| {
            let ended = || Error::refused("the lease has ended");
            let mut held = writer
                .lane(holder)?
                .lease
                .filter(|held| held.granted == lease.granted)
                .ok_or_else(ended)?;
            change(&mut held)
                .and_then(|()| writer.append(holder, &Event::Leased(Some(held))))
                .map(drop)
        })
    };
    // Charged first, so that calls at once cannot exceed it.
    amend(&|held| {
        held.allows(Capability::Create)
            .map(drop)
            .map(|()| held.new_lanes -= 1)
    })?;
    let request = NewLane {
        agents,
        base: Some(own.base),
        sandbox: own.sandbox,
        size: Size {
            columns: 120,
            rows: 40,
        },
        ..request
    };
    let opened = new_lane::open(project, &request, reporter).and_then(|mut lanes| {
        lanes
            .pop()
            .ok_or_else(|| Error::refused("no lane was opened"))
    });
    let named = opened.as_ref().ok().and_then(|lane| {
        Some((
            lane.id,
            generation(&status::state_of(project, lane.id).ok()?).ok()?,
        ))
    });
    let _ = amend(&|held| {
        held.targets.extend(named);
        held.new_lanes += u32::from(opened.is_err());
        Ok(())
    });
    opened
}
