//! Who may send which command. `dispatch` checks this before it runs any.

use super::call::{Call, Handled};
use super::caller::{Caller, Role};
use super::command::Command;
use crate::model::agent::control::Capability;
use crate::model::base::error::Error;
use crate::ops::lanes::leases;
use crate::process::env;

/// What a command needs from an agent. The operator may send any but `LaneAgent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access<'a> {
    /// It only reads.
    Read,
    /// It changes no one's work, but needs the operator's environment.
    Prepare,
    /// It needs no approval in the agent's own project, and is a `Change` in any other.
    OwnProject,
    /// The operator must approve it, having seen the command and this text.
    Change(&'a str),
    /// The operator must approve it, having seen what only the command can work out. The command
    /// calls `Call::confirm` or `Call::permit` before its effect.
    Confirmed,
    /// A lane's agent needs a lease, which must cover the named lane. The operator's own agent may
    /// look without one, and needs an approval to do more.
    Lease(Capability, Option<&'a str>),
    /// It is about the calling agent itself.
    LaneAgent,
    /// No agent may send it.
    Operator {
        cause: &'static str,
        hint: &'static str,
    },
}

/// Whether the caller is in a pane, and has to hand this command to that pane's supervisor.
pub fn needs_supervisor(caller: &Caller, command: &Command) -> bool {
    let is_sandboxed = caller.local.env.get(env::SANDBOXED).is_some();
    let is_local = matches!(command.access(), Access::Read | Access::Operator { .. });
    matches!(caller.role, Role::InPane { .. }) && (is_sandboxed || !is_local)
}

pub fn only_reads(command: &Command) -> bool {
    command.access() == Access::Read
}

pub fn out_of_reach() -> Error {
    Error::refused("that command is out of a sandbox's reach").hint(
        "it has show, brief, diff, evidence, check, wait, provenance, land, pr, close and \
         flow block",
    )
}

pub(super) fn check(call: &Call, command: &Command) -> Handled<()> {
    let caller = call.caller;
    let is_in_sandbox = caller.local.env.get(env::SANDBOXED).is_some();
    if is_in_sandbox || (caller.is_confined() && !command.suits_a_sandbox()) {
        return Err(out_of_reach().into());
    }
    match (command.access(), &caller.role) {
        (Access::LaneAgent, Role::Agent { .. }) => Ok(()),
        (Access::LaneAgent, _) => Err(Error::refused("only a lane's agent can do that").into()),
        (Access::Read, _) | (_, Role::Operator { .. }) => Ok(()),
        (Access::Operator { cause, hint }, _) => Err(Error::refused(cause).hint(hint).into()),
        (_, Role::InPane { .. }) => {
            Err(Error::refused("an agent's commands go through its lane's supervisor").into())
        }
        (Access::Prepare | Access::Confirmed, _) => Ok(()),
        (Access::Change(details), _) => call.permit(details),
        (Access::OwnProject, Role::OutsideAgent) => Ok(()),
        (Access::OwnProject, Role::Agent { common_dir, .. }) => {
            let project = call.project()?;
            match common_dir {
                Some(own) if *own != project.location.common_dir => call.permit(""),
                _ => Ok(()),
            }
        }
        (Access::Lease(Capability::List | Capability::Observe, _), Role::OutsideAgent) => Ok(()),
        (Access::Lease(..), Role::OutsideAgent) => call.permit(""),
        (Access::Lease(capability, target), Role::Agent { lane, .. }) => {
            let project = call.project()?;
            if let Some(name) = target {
                leases::target(&project, *lane, capability, name)?;
            } else {
                leases::require(&project, *lane, capability)?;
            }
            Ok(())
        }
    }
}
