//! Warns when the agent of a read-only lane has not loaded Sluice's hook or plugin.

use std::rc::Rc;

use super::context::PaneContext;
use crate::model::agent::manifest::Bridge;
use crate::model::agent::pane::State;

const NOTICE: &str = "no hook from Sluice has run yet, so only the agent's own restrictions \
     keep this lane read-only: refuse what it asks for in its pane";

pub async fn watch(context: Rc<PaneContext>) {
    if !context.policy.read_only || context.launch.program.manifest.bridge() == Bridge::None {
        return;
    }
    let mut changed = context.recorder.changed.subscribe();
    let mut is_shown = false;
    while changed.changed().await.is_ok() {
        if context.tracker.borrow().has_heard_events {
            context
                .recorder
                .change(|pane| pane.notices.retain(|notice| notice != NOTICE));
            return;
        }
        // An agent may say that it is working a moment before its first hook runs.
        let is_overdue = match context.state() {
            State::Starting | State::Working => false,
            State::Unknown => true,
            _ => context.turns.get() > 0,
        };
        if is_overdue && !is_shown {
            is_shown = true;
            context
                .recorder
                .change(|pane| pane.notices.push(NOTICE.into()));
        }
    }
}
