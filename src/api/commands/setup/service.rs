//! Shows and ends the project's service. Neither command starts it.

use crate::api::commands::prelude::*;
use crate::ops::project::service;
pub use crate::ops::project::service::Status as ServiceState;

#[derive(Clone, Serialize, Deserialize)]
pub struct ServiceStatus;

impl Action for ServiceStatus {
    type Output = ServiceState;
    const STARTS_THE_SERVICE: bool = false;

    fn access(&self) -> Access<'_> {
        Access::Read
    }

    fn run(self, call: &Call) -> Handled<ServiceState> {
        Ok(service::status(&*call.project()?)?)
    }
}

/// Gives the id of the process that it stopped, if one was running.
#[derive(Clone, Serialize, Deserialize)]
pub struct StopService;

impl Action for StopService {
    type Output = Option<u32>;
    const STARTS_THE_SERVICE: bool = false;

    fn access(&self) -> Access<'_> {
        Access::Change("")
    }

    fn run(self, call: &Call) -> Handled<Option<u32>> {
        Ok(service::stop(&call.project()?.layout)?)
    }
}
