//! The hooks of Claude Code and Codex, which share one shape.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::transcript;
use crate::model::agent::approval::{Answer, Stage};
use crate::model::agent::signal::Signal;
use crate::model::agent::tracker::StateReport;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Event {
    SessionStart,
    UserPromptSubmit,
    PreToolUse,
    PermissionRequest,
    PostToolUse,
    PostToolUseFailure,
    Stop,
    StopFailure,
    Interrupt,
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize)]
pub struct Payload {
    hook_event_name: Event,
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    /// Present in a subagent, which may go on working after the turn has ended.
    agent_id: Option<String>,
    source: Option<String>,
    pub cwd: Option<PathBuf>,
    #[serde(default)]
    background_tasks: Value,
    error: Option<Value>,
    last_assistant_message: Option<String>,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
    tool_use_id: Option<String>,
    tool_response: Option<Value>,
}

impl Payload {
    pub fn stage(&self) -> Option<Stage> {
        match self.hook_event_name {
            Event::PreToolUse => Some(Stage::Before),
            Event::PermissionRequest => Some(Stage::Permission),
            _ => None,
        }
    }

    pub fn signals(&self) -> Vec<Signal> {
        let session = self.session_id.clone().map(Signal::Session);
        let usage = || transcript::usage(self.transcript_path.as_deref()?).map(Signal::Usage);
        let report = |report| self.agent_id.is_none().then_some(Signal::Report(report));
        let signals = match self.hook_event_name {
            // Compaction starts a session in the middle of a turn, and Codex starts one with its
            // first prompt.
            Event::SessionStart if self.source.as_deref() == Some("compact") => [None, None],
            Event::SessionStart => [session, report(StateReport::Idle)],
            Event::UserPromptSubmit => [session, report(StateReport::Working)],
            Event::PreToolUse => [
                report(StateReport::Working),
                self.tool_use_id.clone().map(|id| Signal::ToolCalled {
                    id,
                    name: self.tool_name.clone(),
                    input: self.tool_input.clone(),
                }),
            ],
            Event::PostToolUse | Event::PostToolUseFailure => [
                Some(Signal::ToolRan {
                    name: self.tool_name.clone(),
                    input: self.tool_input.clone(),
                }),
                report(StateReport::Working),
            ],
            Event::Stop => {
                if let Some(path) = &self.transcript_path {
                    transcript::await_last_reply(path);
                }
                [usage(), report(StateReport::Done)]
            }
            Event::Interrupt => [usage(), report(StateReport::Idle)],
            Event::StopFailure => [
                report(StateReport::Failed(
                    self.error
                        .as_ref()
                        .and_then(Value::as_str)
                        .map(String::from),
                )),
                None,
            ],
            Event::PermissionRequest | Event::Other => [None, None],
        };
        let claim = match self.hook_event_name {
            Event::Stop => self.last_assistant_message.clone().map(Signal::Claim),
            _ => None,
        };
        // Codex sends `PostToolUse` for failures too, so that event does not prove success.
        let returned = match self.hook_event_name {
            Event::PostToolUse => self.tool_response.clone().map(|result| (None, result)),
            Event::PostToolUseFailure => self.error.clone().map(|error| (Some(true), error)),
            _ => None,
        };
        let returned = self
            .tool_use_id
            .clone()
            .zip(returned)
            .map(|(id, (failed, result))| Signal::ToolReturned { id, failed, result });
        let mut all: Vec<Signal> = claim.into_iter().chain(returned).collect();
        if self.hook_event_name == Event::Stop && self.agent_id.is_none() {
            all.push(Signal::BackgroundJobs(self.background_jobs()));
            all.extend(self.cwd.clone().map(Signal::WorkingDirectory));
        }
        all.extend(signals.into_iter().flatten());
        all
    }

    fn background_jobs(&self) -> Vec<String> {
        let tasks = self.background_tasks.as_array().into_iter().flatten();
        let running = tasks.filter(|task| {
            task["status"]
                .as_str()
                .is_none_or(|status| status == "running")
        });
        let name = |task: &Value| {
            let mut names = ["description", "command", "type"]
                .into_iter()
                .filter_map(|key| task[key].as_str());
            names
                .find(|name| !name.is_empty())
                .unwrap_or("unnamed")
                .to_owned()
        };
        running.map(name).collect()
    }

    /// What the hook prints, if anything.
    pub fn output(&self, answer: &Answer) -> Option<Value> {
        let output = match (self.stage()?, answer) {
            (Stage::Permission, Answer::Allow) => {
                json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "allow" } })
            }
            (Stage::Permission, Answer::Deny { reason }) => {
                json!({ "hookEventName": "PermissionRequest", "decision": { "behavior": "deny",
                    "message": reason } })
            }
            (_, Answer::Deny { reason }) => {
                json!({ "hookEventName": "PreToolUse", "permissionDecision": "deny",
                    "permissionDecisionReason": reason })
            }
            _ => return None,
        };
        Some(json!({ "hookSpecificOutput": output }))
    }
}
