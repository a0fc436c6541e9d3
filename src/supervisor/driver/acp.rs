//! The Agent Client Protocol.

use std::collections::{HashMap, VecDeque};
use std::sync::OnceLock;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema as acp;
use agent_client_protocol::{Agent, Client, Lines, on_receive_notification, on_receive_request};
use serde_json::{Map, Value};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, mpsc};

use super::{DriverPane, Input, Pipes, agent_lost, next_line};
use crate::ipc::Request;
use crate::model::agent::approval::{self, Answer};
use crate::model::agent::pane::Usage;
use crate::model::agent::signal::Signal;
use crate::model::agent::tracker::StateReport;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::MessageId;
use crate::present::tone::Tone;

#[derive(Clone)]
struct Session {
    pane: DriverPane,
    state: Arc<Mutex<SessionState>>,
    /// Tells open permission requests that the turn was cancelled.
    cancelled: Arc<Notify>,
}

#[derive(Default)]
struct SessionState {
    /// What is known of each tool call. A permission request may give only the call's id.
    calls: HashMap<acp::ToolCallId, acp::ToolCallUpdateFields>,
    usage: Usage,
    /// Old messages are being replayed.
    loading: bool,
}

pub async fn drive(
    pane: &DriverPane,
    pipes: Pipes,
    inputs: mpsc::UnboundedReceiver<Input>,
) -> Result<()> {
    let outgoing = futures_util::sink::unfold(pipes.input, async |mut input, line: String| {
        input
            .write_all(format!("{line}\n").as_bytes())
            .await
            .map(|()| input)
    });
    // The library does not say why its input ended, so the cause is kept here.
    let read_error = Arc::new(OnceLock::new());
    let incoming = futures_util::stream::unfold(
        (pipes.output, read_error.clone()),
        async |(mut output, read_error)| {
            let line = next_line(&mut output, &mut Vec::new()).await;
            if let Err(error) = &line {
                read_error.get_or_init(|| error.to_string());
            }
            line.transpose().map(|line| (line, (output, read_error)))
        },
    );
    let session = Session {
        pane: pane.clone(),
        state: Arc::default(),
        cancelled: Arc::default(),
    };
    let listener = session.clone();
    let asker = session.clone();
    Client
        .v1()
        .on_receive_notification(
            async move |notification: acp::SessionNotification, _| {
                listener.update(notification.update);
                Ok(())
            },
            on_receive_notification!(),
        )
        .on_receive_request(
            async move |request: acp::RequestPermissionRequest,
                        responder,
                        agent: ConnectionTo<Agent>| {
                let asker = asker.clone();
                agent.spawn(async move {
                    responder.respond(acp::RequestPermissionResponse::new(
                        asker.permit(request).await,
                    ))
                })
            },
            on_receive_request!(),
        )
        .connect_with(
            Lines::new(Box::pin(outgoing), Box::pin(incoming)),
            async |agent: ConnectionTo<Agent>| {
                Ok(tokio::select! {
                    biased;
                    () = agent.incoming_closed() => Err(agent_lost()),
                    ended = session.converse(&agent, inputs) => ended,
                })
            },
        )
        .await
        .unwrap_or_else(|_| Err(agent_lost()))
        .map_err(|error| read_error.get().map_or(error, Error::inconclusive))
}

fn cause(error: &agent_client_protocol::Error) -> String {
    match &error.data {
        Some(data) => format!("{}: {data}", error.message),
        None => error.message.clone(),
    }
}

fn words(block: &acp::ContentBlock) -> &str {
    if let acp::ContentBlock::Text(text) = block {
        &text.text
    } else {
        ""
    }
}

impl Session {
    fn state(&self) -> MutexGuard<'_, SessionState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn open(&self, agent: &ConnectionTo<Agent>) -> Result<acp::SessionId> {
        let failed = |error: agent_client_protocol::Error| {
            let cause = cause(&error);
            Error::inconclusive(if error.code == acp::ErrorCode::AuthRequired {
                format!("the agent is not logged in; run it by itself to log in: {cause}")
            } else {
                format!("the agent opened no session: {cause}")
            })
        };
        let hello = agent.send_request(acp::InitializeRequest::new(ProtocolVersion::V1));
        let abilities = hello.block_task().await.map_err(failed)?.agent_capabilities;
        let lane = &self.pane.lane;
        let can_resume = abilities.session_capabilities.resume.is_some();
        if lane.session.is_some() && !abilities.load_session && !can_resume {
            return Err(Error::inconclusive(
                "the agent cannot load a conversation; resume it with --fresh",
            ));
        }
        let servers = lane.mcp.iter().map(|mcp| {
            acp::McpServer::Stdio(
                acp::McpServerStdio::new(&mcp.name, &mcp.command).args(mcp.args.clone()),
            )
        });
        let open = |servers| self.open_with(agent, abilities.load_session, servers);
        match open(servers.collect()).await {
            // The protocol gives an agent no way to say that it takes no MCP servers.
            Err(refusal) if !lane.mcp.is_empty() => {
                let session = open(Vec::new()).await.map_err(failed)?;
                self.pane.signal(Signal::Notice(format!(
                    "the agent runs without Sluice's tools and MCP servers, which it refused: {}",
                    cause(&refusal)
                )));
                Ok(session)
            }
            opened => opened.map_err(failed),
        }
    }

    /// Loading is preferred to resuming, since it replays the conversation in the pane.
    async fn open_with(
        &self,
        agent: &ConnectionTo<Agent>,
        can_load: bool,
        servers: Vec<acp::McpServer>,
    ) -> Result<acp::SessionId, agent_client_protocol::Error> {
        let dir = std::env::current_dir().unwrap_or_default();
        let Some(session) = self.pane.lane.session.clone() else {
            let request = acp::NewSessionRequest::new(dir).mcp_servers(servers);
            return Ok(agent.send_request(request).block_task().await?.session_id);
        };
        if can_load {
            self.state().loading = true;
            let request = acp::LoadSessionRequest::new(session.clone(), dir).mcp_servers(servers);
            agent.send_request(request).block_task().await?;
        } else {
            let request = acp::ResumeSessionRequest::new(session.clone(), dir).mcp_servers(servers);
            agent.send_request(request).block_task().await?;
            (self.pane.transcript).note(Tone::Faint, "The earlier conversation goes on.");
        }
        Ok(session.into())
    }

    async fn converse(
        &self,
        agent: &ConnectionTo<Agent>,
        mut inputs: mpsc::UnboundedReceiver<Input>,
    ) -> Result<()> {
        let pane = &self.pane;
        let session = self.open(agent).await?;
        pane.signal(Signal::Session(session.to_string()));
        if pane.lane.session.is_some() {
            // The protocol gives no tokens for earlier turns, so they count from zero again.
            pane.signal(Signal::UsageAtStart(self.state().usage));
        }
        pane.report(StateReport::Idle);
        let mut waiting: VecDeque<(Option<MessageId>, String)> = VecDeque::new();
        loop {
            let (id, text) = match waiting.pop_front() {
                Some(next) => next,
                None => match inputs.recv().await.ok_or_else(agent_lost)? {
                    Input::Message { id, text, .. } => (id, text),
                    Input::Stop => continue,
                },
            };
            self.state().loading = false;
            pane.transcript.user(&text);
            let prompt = acp::PromptRequest::new(
                session.clone(),
                vec![acp::ContentBlock::Text(acp::TextContent::new(text))],
            );
            let mut turn = std::pin::pin!(agent.send_request(prompt).block_task());
            pane.report(StateReport::Working);
            // The protocol has no acknowledgement short of the turn's end.
            pane.acknowledge(id, None);
            let mut stopped = false;
            let ended = loop {
                tokio::select! {
                    ended = &mut turn => break ended,
                    Some(input) = inputs.recv() => match input {
                        Input::Message { id, text, .. } => waiting.push_back((id, text)),
                        Input::Stop => {
                            stopped = true;
                            waiting.clear();
                            agent.send_notification(acp::CancelNotification::new(session.clone()))
                                .map_err(|_| agent_lost())?;
                            self.cancelled.notify_waiters();
                        }
                    },
                }
            };
            self.state().calls.clear();
            if stopped {
                pane.signal(Signal::Interrupted);
            }
            pane.report(match ended {
                Ok(response) => self.finish(&response),
                Err(_) if stopped => StateReport::Done,
                Err(error) => StateReport::Failed(Some(cause(&error))),
            });
        }
    }

    fn finish(&self, response: &acp::PromptResponse) -> StateReport {
        if let Some(turn) = &response.usage {
            let usage = &mut self.state().usage;
            let add = |total: Option<u64>, more: u64| Some(total.unwrap_or(0).saturating_add(more));
            usage.input_tokens = add(usage.input_tokens, turn.input_tokens);
            usage.output_tokens = add(usage.output_tokens, turn.output_tokens);
            self.pane.signal(Signal::Usage(*usage));
        }
        match response.stop_reason {
            acp::StopReason::EndTurn => StateReport::Done,
            acp::StopReason::Cancelled => {
                self.pane.transcript.note(Tone::Doubt, "stopped");
                StateReport::Done
            }
            acp::StopReason::Refusal => StateReport::Failed(Some("the model refused".into())),
            _ => StateReport::Failed(Some("the turn reached a limit".into())),
        }
    }

    fn update(&self, update: acp::SessionUpdate) {
        let transcript = &self.pane.transcript;
        match update {
            acp::SessionUpdate::UserMessageChunk(chunk) if self.state().loading => {
                transcript.user(words(&chunk.content))
            }
            acp::SessionUpdate::AgentMessageChunk(chunk) => {
                transcript.words(words(&chunk.content));
                // A replayed message has no end of turn to flush its last line.
                if self.state().loading {
                    transcript.note(Tone::Plain, "");
                }
            }
            acp::SessionUpdate::AgentThoughtChunk(chunk) => {
                transcript.reasoning(words(&chunk.content))
            }
            acp::SessionUpdate::ToolCall(call) => {
                self.call(call.into());
            }
            acp::SessionUpdate::ToolCallUpdate(update) => {
                self.call(update);
            }
            acp::SessionUpdate::UsageUpdate(update) => {
                let usage = &mut self.state().usage;
                usage.context_tokens = Some(update.used);
                usage.context_window = Some(update.size);
                usage.cost_usd = update
                    .cost
                    .filter(|cost| cost.currency == "USD")
                    .map(|cost| cost.amount);
                self.pane.signal(Signal::Usage(*usage));
            }
            _ => {}
        }
    }

    /// Applies an update to a tool call, prints it, and returns all that is known of the call.
    fn call(&self, update: acp::ToolCallUpdate) -> acp::ToolCallUpdateFields {
        let mut state = self.state();
        let new = update.fields;
        let id = update.tool_call_id.to_string();
        let is_replayed = state.loading;
        let known = state.calls.entry(update.tool_call_id).or_default();
        if let Some(title) = &new.title
            && known.title.as_ref() != Some(title)
        {
            self.pane.transcript.tool(title);
        }
        known.kind = new.kind.or(known.kind);
        known.title = new.title.or(known.title.take());
        known.content = new.content.or(known.content.take());
        known.locations = new.locations.or(known.locations.take());
        known.raw_input = new.raw_input.or(known.raw_input.take());
        if let Some(status @ (acp::ToolCallStatus::Completed | acp::ToolCallStatus::Failed)) =
            new.status
        {
            self.pane
                .transcript
                .result(status == acp::ToolCallStatus::Failed, &content(known));
            if !is_replayed {
                let (name, input) = describe(&known.clone().content(None));
                self.pane.signal(Signal::ToolCalled {
                    id: id.clone(),
                    name,
                    input,
                });
                self.pane.signal(Signal::ToolReturned {
                    id,
                    failed: Some(status == acp::ToolCallStatus::Failed),
                    result: content(known).into(),
                });
            }
        }
        known.clone()
    }

    async fn permit(
        &self,
        request: acp::RequestPermissionRequest,
    ) -> acp::RequestPermissionOutcome {
        let (name, input) = describe(&self.call(request.tool_call));
        let question = Request::Tool {
            stage: approval::Stage::Permission,
            name,
            input,
            dir: None,
        };
        let answer = tokio::select! {
            answer = self.pane.ask(question) => answer,
            () = self.cancelled.notified() => return acp::RequestPermissionOutcome::Cancelled,
        };
        // Always choose "once": Sluice could neither show nor withdraw an agent's own "always".
        let kind = if answer == Answer::Allow {
            acp::PermissionOptionKind::AllowOnce
        } else {
            acp::PermissionOptionKind::RejectOnce
        };
        match request
            .options
            .into_iter()
            .find(|option| option.kind == kind)
        {
            Some(option) => acp::RequestPermissionOutcome::Selected(
                acp::SelectedPermissionOutcome::new(option.option_id),
            ),
            None => acp::RequestPermissionOutcome::Cancelled,
        }
    }
}

fn content(call: &acp::ToolCallUpdateFields) -> String {
    let part = |part: &acp::ToolCallContent| match part {
        acp::ToolCallContent::Content(content) => words(&content.content).to_owned(),
        acp::ToolCallContent::Diff(diff) => {
            let changes = similar::TextDiff::from_lines(
                diff.old_text.as_deref().unwrap_or_default(),
                &diff.new_text,
            );
            format!("{}\n{}", diff.path.display(), changes.unified_diff())
        }
        _ => String::new(),
    };
    call.content
        .iter()
        .flatten()
        .map(part)
        .collect::<Vec<_>>()
        .join("\n")
}

/// The call as a tool's name and its input.
fn describe(call: &acp::ToolCallUpdateFields) -> (String, Value) {
    let title = call.title.clone().unwrap_or_default();
    let mut input = match call.raw_input.clone() {
        Some(Value::Object(input)) => input,
        other => Map::from_iter(other.map(|input| ("input".into(), input))),
    };
    if let Some([only]) = call.locations.as_deref() {
        input
            .entry("path")
            .or_insert(only.path.to_string_lossy().into());
    }
    for (key, words) in [("title", &title), ("details", &content(call))] {
        if !words.is_empty() {
            input.entry(key).or_insert(words.as_str().into());
        }
    }
    // Cline's shell tool takes a list of commands.
    if let Some([only]) = (input.get("commands").and_then(Value::as_array)).map(Vec::as_slice) {
        let only = only.clone();
        input.entry("command").or_insert(only);
    }
    // Some agents give their shell tool no kind.
    let tool = title.split_whitespace().next().unwrap_or_default();
    let is_a_shell = ["bash", "shell"].contains(&tool) && input.contains_key("command");
    let name = match call.kind {
        Some(acp::ToolKind::Execute) => "execute".into(),
        None | Some(acp::ToolKind::Other) if is_a_shell => "execute".into(),
        Some(acp::ToolKind::Edit) => "edit".into(),
        Some(acp::ToolKind::Read) if input.contains_key("path") => "read".into(),
        _ => format!("“{title}”"),
    };
    (name, input.into())
}
