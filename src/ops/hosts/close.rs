//! Closes a lane on whichever machine it is.

use serde::{Deserialize, Serialize};

use super::calls::{HostCall, HostSide};
use super::update::{self, Needs};
use super::{NamedHost, records};
use crate::model::base::error::Result;
use crate::model::base::ids::LaneId;
use crate::ops::lanes::close;
use crate::ops::{Project, Reporter};

#[derive(Serialize, Deserialize)]
pub struct CloseOnHost(LaneId);

impl HostCall for CloseOnHost {
    const NAME: &'static str = "close";
    type Reply = ();

    fn only_reads(&self) -> bool {
        false
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<()> {
        close::close(&side.project()?, self.0, true, &mut side.reporter()).map(drop)
    }
}

pub fn close_anywhere(project: &Project, lane: LaneId, reporter: &mut Reporter) -> Result<()> {
    let Some(host) = NamedHost::of_lane(project, lane)? else {
        return close::close(project, lane, true, reporter).map(drop);
    };
    let session = update::connect(project, &host, &Needs::default(), reporter)?;
    session.ask(&CloseOnHost(lane), reporter)?;
    records::refresh(project, &host, &session, &[])
}
