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
        (Self::Setup.name(), Self::Setup),
        (Self::Attention.name(), Self::Attention),
        (Self::BeforeCreate.name(), Self::BeforeCreate),
        (Self::AfterCreate.name(), Self::AfterCreate),
        (Self::BeforeSetup.name(), Self::BeforeSetup),
        (Self::AfterSetup.name(), Self::AfterSetup),
        (Self::BeforeSettle.name(), Self::BeforeSettle),
        (Self::AfterSettle.name(), Self::AfterSettle),
        (Self::BeforeLand.name(), Self::BeforeLand),
        (Self::AfterLand.name(), Self::AfterLand),
        (Self::BeforeClose.name(), Self::BeforeClose),
        (Self::AfterClose.name(), Self::AfterClose),
        (Self::BeforeRemove.name(), Self::BeforeRemove),
        (Self::AfterRemove.name(), Self::AfterRemove),
    ];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Attention => "attention",
            Self::BeforeCreate => "before_create",
            Self::AfterCreate => "after_create",
            Self::BeforeSetup => "before_setup",
            Self::AfterSetup => "after_setup",
            Self::BeforeSettle => "before_settle",
            Self::AfterSettle => "after_settle",
            Self::BeforeLand => "before_land",
            Self::AfterLand => "after_land",
            Self::BeforeClose => "before_close",
            Self::AfterClose => "after_close",
            Self::BeforeRemove => "before_remove",
            Self::AfterRemove => "after_remove",
        }
    }

    /// Every other hook runs in the operator's checkout, where a lane cannot edit its script.
    pub fn runs_in_the_lane(self) -> bool {
        matches!(self, Self::BeforeSettle | Self::AfterSettle)
    }
}
