//! `replan`: the operator revises a lane's frozen plan, on the record.

use std::path::Path;

use super::configure::Config;
use super::project::checkout_of;
use super::{Project, new_lane, rebuild};
use crate::model::error::Result;
use crate::model::lane::{Event, Lane, Plans};
use crate::model::text;
use crate::model::wording::{Sentence, Tone};

/// The project's checks as they are today, with the plan in `file` or else the one that the lane was given.
pub fn propose(project: &Project, lane: &Lane, file: Option<&Path>) -> Result<Plans> {
    checkout_of(lane)?;
    let config = Config::load(project, Some(&lane.opening.base))?;
    new_lane::plans(file, &lane.opening.plans.own, config.trusted()?)
}

pub fn replan(project: &Project, lane: &Lane, plans: Plans) -> Result<Lane> {
    let lane = project.journal.append(lane.id, &Event::Replanned(Box::new(plans)))?;
    rebuild::remember(project, &lane).map(|()| lane)
}

/// What the lane would be held to, and what no longer.
pub fn describe(lane: &Lane, plans: &Plans) -> Vec<Sentence> {
    let (old, new) = (lane.plan(), &plans.whole);
    let mut lines = Tone::Plain
        .lines(0, &format!("{} would be held to {}:", lane.name(), text::count(new.checks.len(), "check")));
    let mut tell = |tone: Tone, words: String| lines.extend(tone.lines(2, &words));
    for check in &new.checks {
        let news =
            old.check(&check.name).map_or(" (new)", |before| if before == check { "" } else { " (changed)" });
        tell(Tone::Strong, format!("{}: {}{news}", check.name, check.definition.describe()));
    }
    for check in old.checks.iter().filter(|check| new.check(&check.name).is_none()) {
        tell(Tone::Doubt, format!("no longer: {}", check.name));
    }
    let guarded =
        old.guards.iter().filter(|guard| !new.guards.contains(guard)).flat_map(|guard| &guard.paths.0);
    for pattern in old.protect.0.iter().chain(guarded).filter(|pattern| !new.protect.0.contains(pattern)) {
        tell(Tone::Doubt, format!("no longer protected: {pattern}"));
    }
    lines
}
