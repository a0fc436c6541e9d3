//! Pi's RPC: one JSON object a line.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::{DriverPane, Input, Pipes, agent_lost, next_line};
use crate::ipc::Request;
use crate::model::agent::approval::{Answer, Form};
use crate::model::agent::pane::Usage;
use crate::model::agent::signal::Signal;
use crate::model::agent::tracker::StateReport;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::MessageId;
use crate::present::tone::Tone;

const ACK_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
enum Event {
    Response {
        id: Option<String>,
        success: bool,
        #[serde(default)]
        data: Value,
        error: Option<String>,
    },
    AgentStart,
    /// `agent_end` also comes between retries, so it means nothing here.
    AgentSettled {
        #[serde(default)]
        aborted: bool,
    },
    MessageUpdate {
        assistant_message_event: Delta,
    },
    MessageEnd {
        message: Message,
    },
    ToolExecutionStart {
        #[serde(default)]
        tool_call_id: String,
        tool_name: String,
        args: Value,
    },
    ToolExecutionEnd {
        #[serde(default)]
        tool_call_id: String,
        result: Message,
        is_error: bool,
    },
    AutoRetryStart,
    ExtensionUiRequest(Dialog),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Delta {
    #[serde(rename = "text_delta")]
    Text { delta: String },
    #[serde(rename = "thinking_delta")]
    Thinking { delta: String },
    #[serde(other)]
    Other,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Message {
    role: String,
    content: Value,
    stop_reason: String,
    error_message: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dialog {
    id: String,
    method: String,
    title: String,
    message: String,
    placeholder: String,
    prefill: String,
    options: Vec<String>,
}

/// The kind of command that a response answers.
enum Awaited {
    State,
    History,
    Stats(Moment),
    Prompt(Option<MessageId>),
    ClearQueue,
    Abort,
}

/// When the session's totals were asked for.
#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Start,
    Reply,
    TurnEnd,
}

struct Client<'a> {
    pane: &'a DriverPane,
    outgoing: Vec<Value>,
    awaited: HashMap<String, Awaited>,
    count: u64,
    /// When a prompt must have been acknowledged.
    deadline: Option<Instant>,
    running: bool,
    failure: Option<String>,
    dialogs: JoinSet<(String, Answer)>,
    open_dialogs: Vec<String>,
}

impl Message {
    fn text(&self) -> String {
        let parts = self
            .content
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|part| part["text"].as_str());
        self.content
            .as_str()
            .into_iter()
            .chain(parts)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

pub async fn drive(
    pane: &DriverPane,
    mut pipes: Pipes,
    mut inputs: mpsc::UnboundedReceiver<Input>,
) -> Result<()> {
    let mut client = Client {
        pane,
        outgoing: Vec::new(),
        awaited: HashMap::new(),
        count: 0,
        deadline: None,
        running: false,
        failure: None,
        dialogs: JoinSet::new(),
        open_dialogs: Vec::new(),
    };
    client.command(json!({ "type": "get_messages" }), Awaited::History);
    client.command(json!({ "type": "get_state" }), Awaited::State);
    let mut partial = Vec::new();
    loop {
        for command in client.outgoing.drain(..) {
            pipes
                .input
                .write_all(format!("{command}\n").as_bytes())
                .await
                .map_err(|_| agent_lost())?;
        }
        tokio::select! {
            line = next_line(&mut pipes.output, &mut partial) => {
                let line = line
                    .map_err(|error| Error::inconclusive(error.to_string()))?
                    .ok_or_else(agent_lost)?;
                client.event(serde_json::from_str(&line).unwrap_or(Event::Other));
            }
            Some(input) = inputs.recv() => client.input(input),
            Some(Ok((id, answer))) = client.dialogs.join_next() => client.answer(&id, answer),
            () = sleep_until(client.deadline.unwrap_or_else(Instant::now)),
                if client.deadline.is_some() => {
                client.deadline = None;
                pane.signal(Signal::Lost("Pi has not acknowledged a message".into()));
            }
        }
    }
}

impl Client<'_> {
    fn command(&mut self, mut command: Value, awaited: Awaited) {
        self.count += 1;
        command["id"] = self.count.to_string().into();
        self.awaited.insert(self.count.to_string(), awaited);
        self.outgoing.push(command);
    }

    fn ask_for_stats(&mut self, moment: Moment) {
        self.command(
            json!({ "type": "get_session_stats" }),
            Awaited::Stats(moment),
        );
    }

    fn input(&mut self, input: Input) {
        match input {
            Input::Message { id, text, steer } => {
                // Unlike the `steer` command, this also starts a run if none is going.
                let behaviour = if steer { "steer" } else { "followUp" };
                self.command(
                    json!({ "type": "prompt", "message": text, "streamingBehavior": behaviour }),
                    Awaited::Prompt(id),
                );
                self.deadline = Some(Instant::now() + ACK_TIMEOUT);
            }
            Input::Stop => self.command(json!({ "type": "clear_queue" }), Awaited::ClearQueue),
        }
    }

    fn event(&mut self, event: Event) {
        let transcript = &self.pane.transcript;
        match event {
            Event::Response {
                id,
                success,
                data,
                error,
            } => {
                if let Some(awaited) = id.and_then(|id| self.awaited.remove(&id)) {
                    let result = if success {
                        Ok(data)
                    } else {
                        Err(error.unwrap_or_default())
                    };
                    self.response(awaited, result);
                }
            }
            Event::AgentStart => {
                self.running = true;
                self.failure = None;
                self.pane.report(StateReport::Working);
            }
            Event::AgentSettled { aborted } => {
                self.running = false;
                self.cancel_dialogs();
                if aborted {
                    self.failure = None;
                    self.pane.transcript.note(Tone::Doubt, "stopped");
                    self.pane.signal(Signal::Interrupted);
                }
                // The end is reported with the totals, so that whoever waits for it sees them.
                self.ask_for_stats(Moment::TurnEnd);
            }
            Event::MessageUpdate {
                assistant_message_event: Delta::Text { delta },
            } => transcript.words(&delta),
            Event::MessageUpdate {
                assistant_message_event: Delta::Thinking { delta },
            } => transcript.reasoning(&delta),
            Event::MessageEnd { message } if message.role == "user" => {
                transcript.user(&message.text())
            }
            // A failed run ends with the same event as a good one. Only its last message shows the
            // failure.
            Event::MessageEnd { message } if message.role == "assistant" => {
                self.failure = (message.stop_reason == "error")
                    .then(|| message.error_message.unwrap_or_default());
                self.ask_for_stats(Moment::Reply);
            }
            Event::ToolExecutionStart {
                tool_call_id,
                tool_name,
                args,
            } => {
                self.pane.signal(Signal::ToolCalled {
                    id: tool_call_id,
                    name: tool_name.clone(),
                    input: args.clone(),
                });
                let gist = ["command", "path", "pattern"]
                    .iter()
                    .find_map(|key| args[key].as_str());
                transcript.tool(&format!(
                    "{tool_name} {}",
                    gist.map_or_else(|| args.to_string(), String::from)
                ));
            }
            Event::ToolExecutionEnd {
                tool_call_id,
                result,
                is_error,
            } => {
                transcript.result(is_error, &result.text());
                self.pane.signal(Signal::ToolReturned {
                    id: tool_call_id,
                    failed: Some(is_error),
                    result: result.content,
                });
            }
            Event::AutoRetryStart => {
                transcript.note(Tone::Doubt, "the model failed; Pi is trying again")
            }
            Event::ExtensionUiRequest(dialog) => self.dialog(dialog),
            Event::MessageUpdate { .. } | Event::MessageEnd { .. } | Event::Other => {}
        }
    }

    fn response(&mut self, awaited: Awaited, result: Result<Value, String>) {
        let pane = self.pane;
        let data = result.as_ref().unwrap_or(&Value::Null);
        match awaited {
            Awaited::History => {
                for message in Vec::<Message>::deserialize(&data["messages"]).unwrap_or_default() {
                    match message.role.as_str() {
                        "user" => pane.transcript.user(&message.text()),
                        "assistant" => pane.transcript.note(Tone::Plain, &message.text()),
                        _ => {}
                    }
                }
            }
            Awaited::State => {
                if let Some(session) = data["sessionId"].as_str() {
                    pane.signal(Signal::Session(session.into()));
                }
                self.ask_for_stats(Moment::Start);
            }
            Awaited::Stats(moment) => {
                let tokens = &data["tokens"];
                let context = &data["contextUsage"];
                let usage = Usage {
                    input_tokens: ["input", "cacheRead", "cacheWrite"]
                        .iter()
                        .map(|key| tokens[key].as_u64())
                        .sum(),
                    output_tokens: tokens["output"].as_u64(),
                    cost_usd: data["cost"].as_f64(),
                    context_tokens: context["tokens"].as_u64(),
                    context_window: context["contextWindow"].as_u64(),
                };
                if moment == Moment::Start {
                    pane.signal(Signal::UsageAtStart(usage));
                    return pane.report(StateReport::Idle);
                }
                pane.signal(Signal::Usage(usage));
                if moment == Moment::TurnEnd && !self.running {
                    pane.report(match self.failure.take() {
                        Some(cause) => StateReport::Failed(Some(cause)),
                        None => StateReport::Done,
                    });
                }
            }
            Awaited::Prompt(id) => {
                self.deadline = None;
                match (&result, self.running) {
                    (Err(reason), false) => pane.report(StateReport::Failed(Some(reason.clone()))),
                    (Ok(data), false) if data["disposition"] == "handled" => {
                        pane.report(StateReport::Idle)
                    }
                    _ => pane.report(StateReport::Working),
                }
                pane.acknowledge(id, result.err());
            }
            Awaited::ClearQueue => {
                self.command(json!({ "type": "abort" }), Awaited::Abort);
                // An abort does not finish while a dialog is open.
                self.cancel_dialogs();
            }
            Awaited::Abort => {}
        }
    }

    fn dialog(&mut self, dialog: Dialog) {
        let Dialog {
            id,
            method,
            title,
            message,
            placeholder,
            prefill,
            options,
        } = dialog;
        let stopping = self
            .awaited
            .values()
            .any(|awaited| matches!(awaited, Awaited::Abort));
        let (form, message) = match method.as_str() {
            "confirm" => (Form::Confirm, message),
            "select" => (Form::Select(options), message),
            "input" | "editor" => (Form::Input(prefill), placeholder),
            "notify" => return self.pane.transcript.note(Tone::Faint, &message),
            _ => return,
        };
        if stopping {
            return self.answer(&id, Answer::Pass);
        }
        self.pane
            .transcript
            .note(Tone::Doubt, &format!("? {title} (answer in the cockpit)"));
        // An extension's command is acknowledged only after its dialog has closed.
        self.deadline = None;
        self.open_dialogs.push(id.clone());
        let pane = self.pane.clone();
        let request = Request::Dialog {
            title,
            message,
            form,
        };
        self.dialogs
            .spawn(async move { (id, pane.ask(request).await) });
    }

    fn answer(&mut self, id: &str, answer: Answer) {
        self.open_dialogs.retain(|open| open != id);
        let (key, value) = match answer {
            Answer::Allow => ("confirmed", true.into()),
            Answer::Text { text } => ("value", text.into()),
            Answer::Deny { .. } | Answer::Pass => ("cancelled", Value::Bool(true)),
        };
        self.outgoing
            .push(json!({ "type": "extension_ui_response", "id": id, key: value }));
    }

    fn cancel_dialogs(&mut self) {
        self.dialogs = JoinSet::new();
        for id in std::mem::take(&mut self.open_dialogs) {
            self.answer(&id, Answer::Pass);
        }
    }
}
