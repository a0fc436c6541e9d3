//! The moments in a lane's life at which a command of the user's can run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hook {
    Setup,
    Attention,
    BeforeCreate,
    AfterCreate,
    BeforeSetup,
    AfterSetup,
    BeforeSettle,
    AfterSettle,
    BeforeLand,
    AfterLand,
    BeforeClose,
    AfterClose,
    BeforeRemove,
    AfterRemove,
}

impl Hook {
    pub const ALL: [(&str, Self); 14] = [
        ("setup", Self::Setup),
        ("attention", Self::Attention),
        ("before_create", Self::BeforeCreate),
        ("after_create", Self::AfterCreate),
        ("before_setup", Self::BeforeSetup),
        ("after_setup", Self::AfterSetup),
        ("before_settle", Self::BeforeSettle),
        ("after_settle", Self::AfterSettle),
        ("before_land", Self::BeforeLand),
        ("after_land", Self::AfterLand),
        ("before_close", Self::BeforeClose),
        ("after_close", Self::AfterClose),
        ("before_remove", Self::BeforeRemove),
        ("after_remove", Self::AfterRemove),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }

    /// The others run in the operator's checkout, where a lane cannot edit their scripts.
    pub fn runs_in_the_lane(self) -> bool {
        matches!(self, Self::BeforeSettle | Self::AfterSettle)
    }
}
