//! Whether a lane is sandboxed, and what the operator's config lets into a sandbox.

use serde::{Deserialize, Serialize};

/// Fixed when a lane opens. Ordered from the weaker to the stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sandbox {
    Online,
    Offline,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowances {
    /// Every new lane gets a sandbox.
    pub always: bool,
    pub read: Vec<String>,
    pub write: Vec<String>,
}

impl Sandbox {
    pub const ALL: [(&str, Self); 2] = [("online", Self::Online), ("offline", Self::Offline)];

    pub fn word(self) -> &'static str {
        ["sandboxed", "sandboxed, offline"][self as usize]
    }
}
