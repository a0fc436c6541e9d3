//! What a stacked lane follows, and what it waits for.

use super::view;
use crate::model::lane::Lane;
use crate::model::status::view::LaneView;
use crate::ops::Project;

/// The lane that this one is stacked on, while that has yet to land.
pub fn unlanded_parent(project: &Project, lane: &Lane) -> Option<Lane> {
    project
        .lane(lane.opening.parent?)
        .ok()
        .filter(|parent| lane.waits_for(parent))
}

/// Like `unlanded_parent`, unless the base already has the parent's work or there is no such work.
pub fn parent_to_follow(project: &Project, lane: &Lane) -> Option<Lane> {
    unlanded_parent(project, lane)
        .filter(|parent| !view(project, parent.id).is_ok_and(|view| view.forecast.absorbed))
        .filter(|_| awaited(project, lane, |_| false).is_some())
}

/// The nearest lane under this one that has something to land first, unless that `goes_along`.
pub fn awaited(project: &Project, lane: &Lane, goes_along: impl Fn(&Lane) -> bool) -> Option<Lane> {
    let has_nothing_to_land = |view: LaneView| {
        view.forecast.absorbed
            || view
                .review
                .is_some_and(|review| review.fork.is_some() && review.changes.is_empty())
    };
    std::iter::successors(unlanded_parent(project, lane), |lane| {
        unlanded_parent(project, lane)
    })
    .take_while(|below| !goes_along(below))
    .find(|below| !view(project, below.id).is_ok_and(has_nothing_to_land))
}
