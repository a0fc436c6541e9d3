//! The five groups into which lanes are sorted.

use serde::Serialize;

use super::Attention;
use crate::model::autopilot::Need;
use crate::model::evidence::ledger::Reading;
use crate::model::lane::Phase;
use crate::model::status::view::{LaneStatus, LaneView};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Group {
    /// It cannot go on until the operator answers or removes something.
    Blocked,
    Failed,
    Review,
    Working,
    Done,
}

impl Group {
    pub fn of(view: &LaneView) -> Self {
        let need = super::autopilot(view).and_then(|assessment| assessment.need);
        let is_inconclusive = view.rejection().is_some()
            || view.open_sync().is_some()
            || (view.evidence()).is_some_and(|reading| reading <= Reading::Unavailable);
        let has_work = view.status() == LaneStatus::Open && !view.changes().is_empty();
        let is_closing = matches!(view.lane().phase, Phase::Closing(_)) && view.lane_state.busy;
        let opening = &view.lane().opening;
        match (Attention::of(view), need) {
            (Attention::Closed, _) => Self::Done,
            _ if is_closing => Self::Done,
            (Attention::Waiting, _) | (_, Some(Need::Unblocking)) => Self::Blocked,
            _ if super::obstacle(view).is_some() => Self::Blocked,
            (Attention::Failing, _) | (_, Some(Need::Fixing)) => Self::Failed,
            (_, Some(Need::Review)) => Self::Review,
            (Attention::Doubtful, _) if is_inconclusive => Self::Failed,
            (Attention::Doubtful | Attention::Unseen | Attention::Ready, _) => Self::Review,
            (Attention::Working, _) => Self::Working,
            // Its run or its experiment judges its work.
            (Attention::Rest, _) if opening.part.is_some() || opening.trial.is_some() => Self::Done,
            // The work in a further pane is its lane's.
            (Attention::Rest, _) if view.lane().parent_lane().is_some() => Self::Done,
            (Attention::Rest, _) if has_work && !view.is_published() => Self::Review,
            (Attention::Rest, _) => Self::Done,
        }
    }

    pub fn needs_operator(self) -> bool {
        self <= Self::Review
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Review => "to review",
            _ => self.word(),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Failed => "failed",
            Self::Review => "review",
            Self::Working => "working",
            Self::Done => "done",
        }
    }
}
