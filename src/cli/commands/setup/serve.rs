//! The commands that hand this process over to another front end.

use std::path::PathBuf;

use crate::api::{Caller, Role, local};
use crate::cli::session::Session;
use crate::mcp::{self, Server};
use crate::model::base::error::{Error, Result};
use crate::{api, cockpit};

pub fn cockpit(session: &Session) -> Result<()> {
    local::require_own_process(&session.caller)?;
    if !session.caller.is_operator() {
        return Err(Error::refused("an agent cannot open the cockpit or attach")
            .hint("`sluice --help` lists the commands"));
    }
    let (project, others) = local::projects_to_show(&session.caller)?;
    session.require_terminal("the cockpit")?;
    cockpit::run(project, others, None)
}

pub fn mcp(session: &Session, socket: Option<PathBuf>, offers_web: bool) -> Result<()> {
    let in_lane = |socket| Server::InLane { socket, offers_web };
    let server = match (&session.caller.role, socket) {
        (Role::Agent { .. }, _) => return Err(api::out_of_reach()),
        (_, Some(socket)) => in_lane(socket),
        (Role::InPane { supervisor }, None) => in_lane(supervisor.clone()),
        (Role::Operator { .. } | Role::OutsideAgent, None) => Server::Outside(Box::new(Caller {
            role: Role::OutsideAgent,
            ..session.caller.clone()
        })),
    };
    mcp::serve(server)
}
