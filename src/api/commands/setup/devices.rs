//! Lists and revokes paired devices. No command pairs one.

use crate::api::commands::prelude::*;
use crate::model::base::device::Device;
use crate::ops::setup::devices::Devices;

const OPERATOR_ONLY: Access = Access::Operator {
    cause: "an agent cannot see or revoke the operator's devices",
    hint: "the operator runs `sluice devices`",
};

#[derive(Clone, Serialize, Deserialize)]
pub struct ListDevices;

impl Action for ListDevices {
    type Output = Vec<Device>;

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<Vec<Device>> {
        Ok(Devices::of(&call.caller.local)?.list()?)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RevokeDevices {
    /// Without one, all of them.
    pub name: Option<String>,
}

impl Action for RevokeDevices {
    type Output = Vec<Device>;

    fn access(&self) -> Access<'_> {
        OPERATOR_ONLY
    }

    fn run(self, call: &Call) -> Handled<Vec<Device>> {
        Ok(Devices::of(&call.caller.local)?.revoke(self.name.as_deref())?)
    }
}
