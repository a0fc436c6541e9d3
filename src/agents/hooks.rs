//! The hooks of Claude Code and Codex, which share one shape.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{last_rows, questions, transcript};
use crate::model::agent::approval::{Answer, Stage};
use crate::model::agent::pane::UsageLimit;
use crate::model::agent::signal::Signal;
use crate::model::agent::tally::{Start, Tally, TallyUpdate};
use crate::model::agent::tracker::StateReport;
use crate::model::base::ids::Timestamp;
use crate::process;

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

/// The input for the hook that Codex lacks. It names no error, so that is read from the transcript.
pub fn failure_input(tally: &Tally) -> String {
    let input = json!({
        "hook_event_name": "StopFailure",
        "session_id": tally.session,
        "transcript_path": tally.transcript.to_string_lossy(),
    });
    input.to_string()
}

impl Payload {
    pub fn stage(&self) -> Option<Stage> {
        match self.hook_event_name {
            Event::PreToolUse => Some(Stage::Before),
            Event::PermissionRequest => Some(Stage::Permission),
            _ => None,
        }
    }

    /// Brings the conversation's tally up to date, or begins one for a new conversation.
    pub fn usage(&self, known: Option<Tally>) -> Vec<Signal> {
        let (Some(session), Some(path)) = (&self.session_id, &self.transcript_path) else {
            return Vec::new();
        };
        let known = known.filter(|known| known.session == *session);
        let start = match (self.hook_event_name, self.source.as_deref()) {
            _ if self.agent_id.is_some() => None,
            (Event::SessionStart, Some("compact")) => None,
            (Event::SessionStart, Some("startup" | "clear")) => Some(Start::Empty),
            (Event::SessionStart, _) => Some(Start::Loaded),
            (Event::UserPromptSubmit, _) if known.is_none() => Some(Start::Loaded),
            _ => None,
        };
        if self.hook_event_name == Event::Stop {
            last_rows::await_last_reply(path);
        }
        let (tally, since) = match known {
            _ if start.is_some() => {
                let tally = Tally {
                    session: session.clone(),
                    transcript: path.clone(),
                    began: process::now(),
                    files: Default::default(),
                };
                (tally, Timestamp(0))
            }
            Some(known) => {
                let since = known.began;
                (known, since)
            }
            None => return Vec::new(),
        };
        let files = transcript::changes(&tally, path, since);
        let update = Signal::Tallied(Box::new(TallyUpdate {
            tally: Tally { files, ..tally },
            start,
            cost_usd: None,
            context_window: None,
        }));
        let session = start.map(|_| Signal::Session(session.clone()));
        session.into_iter().chain([update]).collect()
    }

    /// The limit, if that is the cause, and then the failure itself.
    fn failure(&self) -> [Option<Signal>; 2] {
        let path = self.transcript_path.as_deref();
        let words = self.last_assistant_message.as_deref();
        let failure = match self.error.as_ref().and_then(Value::as_str) {
            Some(kind) => {
                let limit = ["rate_limit", "billing_error"].contains(&kind).then(|| {
                    let resets = (path.zip(words))
                        .and_then(|(path, words)| last_rows::reset_for_claude(path, words));
                    UsageLimit { resets }
                });
                let message = Some(words.unwrap_or(kind).to_owned());
                Some(last_rows::Failure { message, limit })
            }
            None => path.and_then(last_rows::failure_of_codex),
        };
        let last_rows::Failure { message, limit } = failure.unwrap_or_default();
        let report = Signal::Report(StateReport::Failed(message));
        [limit.map(Signal::Limited), Some(report)]
    }

    pub fn signals(&self) -> Vec<Signal> {
        let session = self.session_id.clone().map(Signal::Session);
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
            Event::Stop => [None, report(StateReport::Done)],
            Event::Interrupt | Event::StopFailure if self.agent_id.is_some() => [None, None],
            Event::Interrupt => [Some(Signal::Interrupted), report(StateReport::Idle)],
            Event::StopFailure => self.failure(),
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
            (Stage::Permission, Answer::Text { text }) => {
                let input = questions::answered_input(&self.tool_input, text)?;
                let decision = json!({ "behavior": "allow", "updatedInput": input });
                json!({ "hookEventName": "PermissionRequest", "decision": decision })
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
