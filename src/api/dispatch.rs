//! Runs a command for a caller.

use super::call::{Call, Handled, Stop};
use super::caller::{Caller, Role};
use super::command::Action;
use super::request::{Body, Confirmation, Listener, Reply, Request};
use super::{access, hosts};
use crate::model::base::error::{Error, Result};
use crate::ops::project::service;
use crate::process::logging::OrLog;

/// What `run` puts in its request.
#[derive(Clone, Default)]
pub struct Options {
    pub assume_yes: bool,
    pub host: Option<String>,
}

impl Options {
    pub fn assuming_yes() -> Self {
        Self {
            assume_yes: true,
            host: None,
        }
    }
}

pub fn dispatch(caller: &Caller, request: &Request, listener: &dyn Listener) -> Result<Reply> {
    let call = Call::new(caller, request, listener);
    let command = &request.command;
    let handled = handle(&call, request);
    // The service keeps the environment that it starts with. A supervisor has the operator's.
    let may_start_service = match caller.role {
        Role::Operator { .. } | Role::Agent { .. } => true,
        Role::OutsideAgent => !request.confirmed.is_empty(),
        Role::InPane { .. } => false,
    };
    if command.starts_the_service()
        && may_start_service
        && let Some(project) = call.opened_project()
    {
        service::start_if_needed(project).or_log("start the project's service");
    }
    let body = match handled {
        Ok(body) => body,
        Err(Stop::Confirm(confirmation)) => Body::Confirm(confirmation),
        Err(Stop::Failed(error)) => return Err(error),
    };
    Ok(Reply {
        id: request.id,
        body,
    })
}

fn handle(call: &Call, request: &Request) -> Handled<Body> {
    if let Some(route) = hosts::route(call, request)? {
        return hosts::forward(call, request, route);
    }
    access::check(call, &request.command)?;
    Ok(Body::Done(Box::new(request.command.clone().run(call)?)))
}

/// Dispatches until the command is done, for a front end that can wait for the operator. `ask`
/// returns only if the answer is yes.
pub fn run<A: Action>(
    caller: &Caller,
    action: A,
    options: Options,
    listener: &dyn Listener,
    ask: impl Fn(&Confirmation) -> Result<()>,
) -> Result<A::Output> {
    let mut request = Request {
        assume_yes: options.assume_yes,
        host: options.host,
        ..Request::new(action)
    };
    loop {
        let confirmation = match dispatch(caller, &request, listener)?.body {
            Body::Done(output) => return A::output_in(*output),
            Body::Confirm(confirmation) => confirmation,
        };
        // The operator is asked again about the new state. An agent gets one approval for each
        // request, so that it cannot keep a card in front of them.
        if !caller.is_operator() && !request.confirmed.is_empty() {
            return Err(changed_since_approval());
        }
        if let Err(mut error) = ask(&confirmation) {
            error.outcome = confirmation.outcome_if_declined.unwrap_or(error.outcome);
            error.hint = confirmation.hint.or(error.hint);
            return Err(error);
        }
        request = request.confirming(&confirmation);
    }
}

pub(super) fn changed_since_approval() -> Error {
    Error::refused("what was approved has changed since, so the approval is void")
        .hint("nothing was done; ask again")
}
