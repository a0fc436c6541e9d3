//! `pane`: where a lane's further panes are shown. They are opened and closed as lanes are.

use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::model::lane::{Event, Showing};
use crate::model::status::view::LaneState;
use crate::ops::agents::launch::place;
use crate::ops::{Project, status};
use crate::tmux::Server;

/// A hidden pane goes on running, in a window of its own.
pub fn arrange(project: &Project, id: LaneId, showing: Showing) -> Result<()> {
    let LaneState { lane, pane, .. } = status::state_of(project, id)?;
    project.journal.append(id, &Event::Arranged(showing))?;
    let hides = showing == Showing::Hidden;
    let was_hidden = lane.showing == Showing::Hidden;
    if hides != was_hidden
        && let Some(pane) = pane
        && let Some((other, tiling)) = place(project, &lane)
    {
        let beside = (!hides).then_some((other.as_str(), tiling));
        Server::new(project.local(), &pane.address.tmux_socket)?.move_pane(
            &pane.address.tmux_pane,
            beside,
            &project.session(),
            lane.name(),
        )?;
    }
    Ok(())
}
