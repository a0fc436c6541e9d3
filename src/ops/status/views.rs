//! Puts together all that is known of a lane, for `ls` and `show`.

use super::radar::Radar;
use super::{Content, lane_state, review, state_of};
use crate::model::attention;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::{LaneId, Revision};
use crate::model::status::view::LaneView;
use crate::ops::Project;
use crate::store::Unreadable;

fn read(project: &Project, lane: LaneId) -> Result<(LaneView, Option<Content>)> {
    let mut lane_state = state_of(project, lane)?;
    let mut content = Content::scratch_snapshot(project, &lane_state.lane);
    // Closing takes the worktree away, which must not read as a failure of an open lane.
    if lane_state.lane.saved().is_none() && project.journal.lane(lane)?.lane.saved().is_some() {
        lane_state = state_of(project, lane)?;
        content = Content::scratch_snapshot(project, &lane_state.lane);
    }
    let review = review(project, &lane_state.lane, content.as_ref());
    Ok((LaneView::new(lane_state, Some(review)), content.ok()))
}

/// Its conflict forecast covers only the base, and not other lanes.
pub fn view(project: &Project, lane: LaneId) -> Result<LaneView> {
    let (mut view, content) = read(project, lane)?;
    let seen = content.as_ref().map(|content| (view.lane(), content));
    view.forecast = Radar::default()
        .sweep(project, seen.as_slice())
        .remove(&lane)
        .unwrap_or_default();
    Ok(view)
}

/// The open lanes, without reading their code.
pub fn list_quickly(project: &Project) -> Result<Vec<LaneView>> {
    let listed = project.journal.lanes_since(Revision(0), false)?.changed;
    Ok(listed
        .into_iter()
        .map(|listed| LaneView::new(lane_state(project, listed), None))
        .collect())
}

/// The lanes that most need the operator's attention come first.
pub fn list(project: &Project, with_closed: bool) -> Result<(Vec<LaneView>, Vec<Unreadable>)> {
    let found = project.journal.lanes_since(Revision(0), with_closed)?;
    // Interrupted landings are recovered before the threads start, since one thread would mistake
    // another's recovery for a landing in progress.
    let ids: Vec<_> = found
        .changed
        .into_iter()
        .map(|listed| lane_state(project, listed).lane.id)
        .collect();
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    let location = &project.location;
    let read_all = |ids: &[LaneId]| {
        let project = location.open()?;
        // A lane whose opening fails vanishes between the listing and now.
        Ok::<_, Error>(
            ids.iter()
                .filter_map(|id| read(&project, *id).ok())
                .collect::<Vec<_>>(),
        )
    };
    let mut views: Vec<(LaneView, Option<Content>)> = Vec::new();
    std::thread::scope(|scope| {
        let shares: Vec<_> = ids
            .chunks(ids.len().div_ceil(threads).max(1))
            .map(|ids| scope.spawn(|| read_all(ids)))
            .collect();
        for share in shares {
            views.extend(
                share
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        Ok::<_, Error>(())
    })?;
    let seen: Vec<_> = views
        .iter()
        .filter_map(|(view, content)| Some((view.lane(), content.as_ref()?)))
        .collect();
    let mut forecasts = Radar::default().sweep(project, &seen);
    let with_forecast = |(view, _): (LaneView, _)| LaneView {
        forecast: forecasts.remove(&view.lane().id).unwrap_or_default(),
        ..view
    };
    let mut views: Vec<_> = views.into_iter().map(with_forecast).collect();
    attention::sort(&mut views);
    Ok((views, found.unreadable))
}
