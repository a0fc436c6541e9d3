//! Notices when a working agent has stopped making progress.

use std::rc::Rc;

use super::context::PaneContext;
use crate::model::agent::pane::State;
use crate::model::base::ids::Timestamp;
use crate::process;

/// Progress only moves a time in memory, so this wakes once in each `stall`, and never while the
/// agent is at rest.
pub async fn watch(context: Rc<PaneContext>) {
    if context.launch.program.manifest.is_plain() {
        return;
    }
    let mut changed = context.recorder.changed.subscribe();
    loop {
        let is_watched =
            context.state() == State::Working && context.recorder.pane().stalled_since.is_none();
        let quiet = context.last_progress.get().elapsed();
        let left = context.launch.stall.saturating_sub(quiet);
        if is_watched && left.is_zero() {
            let since = Timestamp(process::now().0 - quiet.as_millis() as i64);
            context
                .recorder
                .change(|pane| pane.stalled_since = Some(since));
            continue;
        }
        tokio::select! {
            _ = changed.changed() => {}
            () = tokio::time::sleep(left), if is_watched => {}
        }
    }
}
