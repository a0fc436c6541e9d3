//! Finds the machine that a command belongs on.

use crate::api::call::Call;
use crate::api::caller::Role;
use crate::api::commands::*;
use crate::api::request::LaneRef;
use crate::api::{Command, Request};
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::ops::hosts::NamedHost;
use crate::process::env;

pub struct Route {
    pub host: NamedHost,
    pub lanes: Vec<LaneId>,
    /// It names its lanes by their ids, which are the same on both machines.
    pub command: Command,
}

/// Where a command names a lane.
enum Mention<'a> {
    Lane(&'a mut LaneRef),
    Id(LaneId),
    /// A lane's name, or else something that is no lane.
    Word(&'a str),
}

/// The lanes whose machine runs the command. Those that land, push, undo or withdraw an approval
/// run at home, and name none here.
fn mentions<'a>(command: &'a mut Command, role: &Role) -> Vec<Mention<'a>> {
    match command {
        Command::FindLane(FindLane { lane })
        | Command::ShowLane(ShowLane { lane })
        | Command::ReadBrief(ReadBrief { lane })
        | Command::WaitForLane(WaitForLane { lane, .. })
        | Command::Attach(Attach { lane })
        | Command::Rename(Rename { lane, .. })
        | Command::Retarget(Retarget { lane, .. })
        | Command::ArrangePane(ArrangePane { pane: lane, .. })
        | Command::ClosePane(ClosePane { pane: lane })
        | Command::Restore(Restore { lane })
        | Command::SendMessage(SendMessage { lane, .. })
        | Command::StopAgent(StopAgent { lane })
        | Command::Resume(Resume { lane, .. })
        | Command::EndLease(EndLease { holder: lane })
        | Command::RunChecks(RunChecks { lane, .. })
        | Command::CancelChecks(CancelChecks { lane })
        | Command::ReadEvidence(ReadEvidence { lane })
        | Command::ReadCheckLog(ReadCheckLog { lane, .. })
        | Command::ExportEvidence(ExportEvidence { lane })
        | Command::SetAside(SetAside { lane, .. })
        | Command::Tick(Tick { lane, .. })
        | Command::Accept(Accept { lane })
        | Command::Replan(Replan { lane, .. })
        | Command::ReadDiff(ReadDiff { lane, .. })
        | Command::ReadHistory(ReadHistory { lane })
        | Command::Checkpoint(Checkpoint { lane })
        | Command::Rewind(Rewind { lane, .. })
        | Command::SendFeedback(SendFeedback { lane, .. })
        | Command::ReviewLane(ReviewLane { lane, .. })
        | Command::DismissQuestion(DismissQuestion { lane })
        | Command::ReadAutopilotLog(ReadAutopilotLog {
            lane: Some(lane), ..
        }) => vec![Mention::Lane(lane)],
        Command::Close(Close { lanes, .. })
        | Command::Collect(Collect { lanes, .. })
        | Command::SyncLanes(SyncLanes { lanes, .. })
        | Command::AbortSync(AbortSync { lanes })
        | Command::RefreshPulls(RefreshPulls { lanes }) => {
            lanes.iter_mut().map(Mention::Lane).collect()
        }
        Command::MarkSeen(MarkSeen { lane })
        | Command::WithdrawMessages(WithdrawMessages { lane })
        | Command::CheckBase(CheckBase { lane })
        | Command::ReadReceiptLog(ReadReceiptLog { lane, .. })
        | Command::ReadBlob(ReadBlob { lane, .. })
        | Command::ListFiles(ListFiles { lane, .. })
        | Command::AddComment(AddComment { lane, .. })
        | Command::MarkViewed(MarkViewed { lane, .. })
        | Command::SendComments(SendComments { lane })
        | Command::SendFailure(SendFailure { lane })
        | Command::ReadTurn(ReadTurn { lane, .. }) => vec![Mention::Id(*lane)],
        Command::ReadEfforts(ReadEfforts { lanes }) => {
            lanes.iter().copied().map(Mention::Id).collect()
        }
        Command::ReadTimeline(ReadTimeline { name: Some(name) }) => vec![Mention::Word(name)],
        Command::CompareAttempts(CompareAttempts { names })
        | Command::DiffLanes(DiffLanes { names }) => {
            names.iter().map(|name| Mention::Word(name)).collect()
        }
        // A lane's agent holds its leases on its own machine.
        Command::ObserveLane(ObserveLane { lane, .. })
        | Command::MessageLane(MessageLane { lane, .. })
        | Command::InterruptLane(InterruptLane { lane })
            if *role == Role::OutsideAgent =>
        {
            vec![Mention::Word(lane)]
        }
        _ => Vec::new(),
    }
}

/// Whether the command is about all that one machine has, so that `--host` can choose the machine.
fn is_about_a_machine(command: &Command) -> bool {
    matches!(
        command,
        Command::ListRules(_)
            | Command::WithdrawRule(_)
            | Command::ListLeases(_)
            | Command::ResumeAll(_)
            | Command::ReplanAll(_)
            | Command::Collect(_)
            | Command::SyncLanes(_)
            | Command::ReadAutopilotLog(_)
            | Command::ShowAutopilot(_)
            | Command::ServiceStatus(_)
            | Command::StopService(_)
    )
}

/// `None` if the command runs here.
pub fn route(call: &Call, request: &Request) -> Result<Option<Route>> {
    let mut command = request.command.clone();
    let asked = request
        .host
        .as_deref()
        .filter(|_| is_about_a_machine(&command));
    let asked = asked.filter(|name| *name != "local");
    let mentions = mentions(&mut command, &call.caller.role);
    let is_in_a_sandbox = call.caller.local.env.get(env::SANDBOXED).is_some();
    if (mentions.is_empty() && asked.is_none()) || is_in_a_sandbox {
        return Ok(None);
    }
    // The command itself reports a project that is not there.
    let Some(project) = call.project_in_use() else {
        return Ok(None);
    };
    if asked.is_none() && !project.layout.hosts().exists() {
        return Ok(None);
    }
    let mut lanes = Vec::new();
    for mention in mentions {
        lanes.push(match mention {
            Mention::Id(id) => Some(id),
            Mention::Word(word) => project.find(Some(word)).ok().map(|lane| lane.id),
            Mention::Lane(named) => {
                let Ok(lane) = call.lane(named) else {
                    return Ok(None);
                };
                *named = lane.id.into();
                Some(lane.id)
            }
        });
    }
    let mut hosts = Vec::new();
    for lane in &lanes {
        hosts.push(lane.map_or(Ok(None), |lane| NamedHost::of_lane(&project, lane))?);
    }
    if let Some(name) = asked.filter(|_| hosts.is_empty()) {
        hosts.push(Some(NamedHost::named(&project, name)?));
    }
    hosts.dedup();
    if hosts.len() > 1 {
        return Err(Error::refused("those lanes are on different machines")
            .hint("name the lanes of one machine at a time"));
    }
    Ok(hosts.pop().flatten().map(|host| Route {
        host,
        lanes: lanes.into_iter().flatten().collect(),
        command,
    }))
}
