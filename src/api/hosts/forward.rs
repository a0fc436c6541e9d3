//! Has a host run a command, after doing the part that only home can.

use serde::{Deserialize, Serialize};

use super::routing::Route;
use crate::api::call::{Call, Handled};
use crate::api::request::{Listener, Progress, Reply};
use crate::api::{Body, Caller, Command, Output, Request, Role, access, dispatch};
use crate::config::{self, Source};
use crate::ipc::remote::Outgoing;
use crate::model::base::error::{Error, Result};
use crate::ops::hosts::cache::Contact;
use crate::ops::hosts::calls::{self, HostCall, HostSide};
use crate::ops::hosts::update::{self, Needs};
use crate::ops::hosts::{records, session};
use crate::ops::landing::pull;
use crate::ops::project::configure::Config;
use crate::ops::{Project, Reporter};
use crate::process::interrupt::Interrupt;
use crate::process::logging::OrLog;
use crate::tmux::Size;

#[derive(Serialize, Deserialize)]
pub struct Forwarded {
    request: Request,
    /// Without one, the sender is an agent, and needs on the host what the operator's own would.
    operator_can_be_asked: Option<bool>,
    size: Size,
}

struct Home {
    outgoing: Outgoing,
    interrupt: Interrupt,
}

impl Listener for Home {
    fn hear(&self, progress: Progress) {
        // The work goes on without the link.
        calls::send_news(&self.outgoing, &progress).ok();
    }

    fn interrupt(&self) -> Result<Interrupt> {
        Ok(self.interrupt.clone())
    }
}

impl HostCall for Forwarded {
    const NAME: &'static str = "command";
    type Reply = Reply;

    fn only_reads(&self) -> bool {
        access::only_reads(&self.request.command)
    }

    fn run_on_host(self, side: &mut HostSide) -> Result<Reply> {
        let location = side.project()?.location;
        let caller = Caller {
            role: match self.operator_can_be_asked {
                Some(can_be_asked) => Role::Operator { can_be_asked },
                None => Role::OutsideAgent,
            },
            local: location.local.clone(),
            dir: side.top()?,
            project: Some(location),
            size: self.size,
        };
        let home = Home {
            outgoing: side.outgoing.clone(),
            interrupt: side.interrupt.clone(),
        };
        dispatch(&caller, &self.request, &home)
    }
}

pub fn forward(call: &Call, request: &Request, mut route: Route) -> Handled<Body> {
    let caller = call.caller;
    if caller.is_confined() || matches!(caller.role, Role::InPane { .. }) {
        access::check(call, &route.command)?;
    }
    let project = &*call.project()?;
    let needs = do_the_part_at_home(call, project, &mut route)?;
    let Route {
        host,
        lanes,
        command,
    } = route;
    let forwarded = Forwarded {
        request: Request {
            command,
            host: None,
            ..request.clone()
        },
        operator_can_be_asked: caller.is_operator().then(|| call.can_ask_the_operator()),
        size: caller.size,
    };
    if forwarded.only_reads() {
        return Ok(session::read(project, &host, &forwarded, &mut Reporter::none())?.body);
    }

    let mut reporter = call.quiet_reporter()?;
    let session = update::connect(project, &host, &needs, &mut reporter);
    Contact::note(project, &host.name, session.as_ref().err());
    let session = session?;
    let mut tell = |news: calls::Json| {
        if let Ok(progress) = calls::decode(&news) {
            if matches!(progress, Progress::Started) {
                session.cancel_on(call.interrupt().unwrap_or_default());
            }
            call.tell(progress);
        }
    };
    let mut body = session
        .exchange(&forwarded, None, &mut reporter, &mut tell)?
        .0
        .body;
    if let Body::Done(output) = &mut body {
        records::refresh(project, &host, &session, &lanes).or_log("record a host's lanes");
        if let Output::Attach(attachment) = &mut **output {
            let tmux = session.tmux().cloned();
            let missing = || Error::refused(format!("{} has no tmux", host.name));
            attachment.reach_through(project, tmux.ok_or_else(missing)?)?;
        }
    }
    Ok(body)
}

/// The forge, the operator's files and the names on all machines are within reach only here.
fn do_the_part_at_home(call: &Call, project: &Project, route: &mut Route) -> Handled<Needs> {
    refuse_while_landing(project, route)?;
    let mut needs = Needs {
        lanes: route.lanes.clone(),
        ..Needs::default()
    };
    let first = route
        .lanes
        .first()
        .map(|lane| project.lane(*lane))
        .transpose()?;
    match (&mut route.command, first) {
        (Command::Rename(rename), Some(lane)) => {
            let holder = project.journal.lane_named(&rename.new_name)?;
            if holder.is_some_and(|(other, _)| other != lane.id) {
                let cause = format!("there is a lane `{}` already", rename.new_name);
                return Err(Error::refused(cause).hint("choose another name").into());
            }
        }
        (Command::Retarget(retarget), Some(lane)) => {
            needs
                .bases
                .push((retarget.base.clone(), lane.opening.remote));
        }
        (Command::Replan(replan), Some(lane)) => {
            call.offer_trust(Some(&lane.opening.base))?;
            let config = Config::load(project, Some(&lane.opening.base))?;
            let checks = &config.trusted()?.plan;
            if let Some(file) = replan.plan.take() {
                replan.given = Some(config::read_plan(&Source::read(&call.path(file))?, checks)?);
            }
            replan.detects_checks = false;
        }
        (Command::SendFeedback(send), Some(lane)) => {
            send.feedback = Some(pull::read_feedback(
                project,
                lane.id,
                &mut call.quiet_reporter()?,
            )?);
        }
        (Command::RefreshPulls(_), _) => {
            for lane in &route.lanes {
                pull::refresh(project, *lane, &mut call.quiet_reporter()?)?;
            }
        }
        (Command::SyncLanes(_), _) => {
            let records = project.journal.records_in(route.host.ids(), false)?;
            pull::fetch_for_sync(project, &records, &call.quiet_reporter()?.interrupt);
        }
        // The host must know of an undo before it takes a closed lane's work for landed.
        (Command::Collect(_), _) => {
            let records = project.journal.records_in(route.host.ids(), true)?;
            needs.lanes.extend(records.iter().map(|record| record.id));
        }
        _ => {}
    }
    Ok(needs)
}

/// A landing is under way at home, so the host cannot see it.
fn refuse_while_landing(project: &Project, route: &Route) -> Result<()> {
    let would_disturb_it = matches!(
        route.command,
        Command::Close(_) | Command::Rename(_) | Command::Retarget(_) | Command::SyncLanes(_)
    );
    for id in route.lanes.iter().filter(|_| would_disturb_it) {
        let record = project.lane(*id)?;
        if record.is_landing() {
            let cause = format!("{} is landing", record.name());
            return Err(Error::refused(cause).hint("try again when that is done"));
        }
    }
    Ok(())
}
