//! The sessions of Pi, Oh My Pi, Claude Code and Codex, which are rows of messages.

use serde::Deserialize;
use serde_json::Value;

use super::{FAILED_CALLS, Format, Notes};
use crate::model::base::ids::Timestamp;

/// Claude Code writes these as if the user had said them. Only an answer makes one a turn.
const NOT_PROMPTS: [&str; 5] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<task-notification",
    "<system-reminder",
];
const MESSAGE_ROWS: [&str; 3] = ["message", "user", "assistant"];
const UNRUN_CALLS: &str = "tool calls that never ran";
const INTERRUPTION: &str = "[Request interrupted by user";

/// The fields that a timeline needs from a line, in any of these formats.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    r#type: String,
    timestamp: Option<String>,
    id: Option<String>,
    parent_id: Option<String>,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    usage: Value,
    is_api_error_message: bool,
    message: Option<Part>,
    payload: Option<Part>,
}

/// A message, a block of one, or an item of Codex's.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    r#type: String,
    role: String,
    id: Option<String>,
    #[serde(alias = "toolCallId", alias = "tool_use_id")]
    call_id: Option<String>,
    name: String,
    text: String,
    #[serde(alias = "arguments", alias = "action")]
    input: Value,
    #[serde(alias = "output")]
    content: Value,
    #[serde(alias = "isError")]
    is_error: Option<bool>,
    #[serde(alias = "stopReason")]
    stop_reason: Option<String>,
    usage: Value,
    details: Value,
}

/// What the last message of the present turn was.
#[derive(Clone, Copy, PartialEq)]
enum Last {
    Prompt,
    /// Words of the agent's, at this time, that came with no reason for stopping.
    Answer(Option<Timestamp>),
    Call,
    Result,
}

pub struct MessageReader {
    format: Format,
    last_id: Option<String>,
    last: Last,
    /// The older sessions of Codex have only prompts to tell their turns by.
    has_turn_events: bool,
}

impl MessageReader {
    pub(super) fn new(format: Format) -> Self {
        Self {
            format,
            last_id: None,
            last: Last::Prompt,
            has_turn_events: false,
        }
    }

    /// `None` if the row has another shape.
    pub(super) fn take(&mut self, row: Value, notes: &mut Notes) -> Option<()> {
        let row: Row = serde_json::from_value(row).ok()?;
        let time = row.timestamp.as_deref().and_then(|time| {
            let time = humantime::parse_rfc3339_weak(time).ok()?;
            time.duration_since(std::time::UNIX_EPOCH).ok()
        });
        notes.at = time.map(|time| Timestamp(time.as_millis() as i64));
        if matches!(self.format, Format::Pi | Format::Omp)
            && !["session", "title"].contains(&&*row.r#type)
        {
            let before = std::mem::replace(&mut self.last_id, row.id.clone());
            if row.parent_id != before {
                notes.leave_out("forks, whose branches are shown one after another");
            }
        }
        match (row.message, row.payload) {
            _ if row.is_sidechain => notes.leave_out("rows of subagents"),
            _ if row.r#type.starts_with("compact") || row.is_compact_summary => {
                notes.leave_out("compactions")
            }
            _ if row.r#type == "model_usage" => count_usage(&row.usage, notes),
            // Claude Code also keeps copies of messages, in rows of other types.
            (Some(message), _) if !row.is_meta && MESSAGE_ROWS.contains(&&*row.r#type) => {
                self.message(message, row.is_api_error_message, notes)
            }
            (_, Some(item)) => self.item_of_codex(item, notes),
            _ => {}
        }
        Some(())
    }

    /// Words that no call follows were the end of their turn.
    pub(super) fn finish(&mut self, notes: &mut Notes) {
        if let Last::Answer(at) = std::mem::replace(&mut self.last, Last::Prompt) {
            notes.end_turn(at, false);
        }
    }

    fn item_of_codex(&mut self, item: Part, notes: &mut Notes) {
        match item.r#type.as_str() {
            "task_started" => {
                self.has_turn_events = true;
                notes.begin_turn();
            }
            "user_message" if !self.has_turn_events => {
                self.finish(notes);
                notes.begin_turn();
            }
            "agent_message" if !self.has_turn_events => self.last = Last::Answer(notes.at),
            "task_complete" => notes.end_turn(notes.at, false),
            "turn_aborted" => notes.end_turn(notes.at, true),
            kind if kind.ends_with("_call") => self.call(item, notes),
            kind if kind.ends_with("_call_output") => self.result(item, notes),
            _ => {}
        }
    }

    fn call(&mut self, part: Part, notes: &mut Notes) {
        let tool = if part.name.is_empty() {
            part.r#type
        } else {
            part.name
        };
        notes.call(
            part.call_id.or(part.id).unwrap_or_default(),
            tool,
            part.input,
        );
        self.last = Last::Call;
    }

    fn result(&mut self, part: Part, notes: &mut Notes) {
        notes.result(
            part.call_id.unwrap_or_default(),
            part.is_error,
            part.content,
        );
        self.last = Last::Result;
    }

    fn message(&mut self, message: Part, is_error: bool, notes: &mut Notes) {
        let blocks = Vec::<Part>::deserialize(&message.content).unwrap_or_default();
        let is_a_result = |block: &Part| block.r#type == "tool_result";
        match message.role.as_str() {
            "toolResult" if is_from_a_broken_answer(&message) => fail_the_turn(notes),
            "toolResult" => self.result(message, notes),
            "user" if blocks.iter().any(is_a_result) => {
                for block in blocks.into_iter().filter(is_a_result) {
                    self.result(block, notes);
                }
            }
            "user" => {
                let first = blocks.first().map(|block| block.text.as_str());
                self.prompt(
                    message.content.as_str().or(first).unwrap_or_default(),
                    notes,
                );
            }
            "assistant" => self.answer(&message, blocks, is_error, notes),
            _ => {}
        }
    }

    fn prompt(&mut self, text: &str, notes: &mut Notes) {
        let is_claudes = self.format == Format::Claude;
        if is_claudes && text.starts_with(INTERRUPTION) {
            self.last = Last::Prompt;
            return notes.end_turn(notes.at, true);
        }
        // Pi takes a message in the middle of a turn, before a call to its model.
        let is_steering =
            !is_claudes && notes.is_in_turn && matches!(self.last, Last::Prompt | Last::Result);
        self.finish(notes);
        let is_no_prompt = is_claudes
            && NOT_PROMPTS
                .iter()
                .any(|start| text.trim_start().starts_with(start));
        if !is_steering && !is_no_prompt {
            notes.begin_turn();
        }
    }

    fn answer(&mut self, message: &Part, blocks: Vec<Part>, is_error: bool, notes: &mut Notes) {
        // One answer can take several rows, and the first may have ended the turn already.
        if !notes.is_in_turn && self.last == Last::Prompt {
            notes.begin_turn();
        }
        self.last = Last::Answer(notes.at);
        let reason = message.stop_reason.as_deref();
        let broke_off = matches!(reason, Some("error" | "aborted"));
        for block in blocks {
            match block.r#type.as_str() {
                "toolCall" | "tool_use" if broke_off => notes.leave_out(UNRUN_CALLS),
                "toolCall" | "tool_use" => self.call(block, notes),
                _ => {}
            }
        }
        count_usage(&message.usage, notes);
        if is_error || reason == Some("error") {
            notes.leave_out(FAILED_CALLS);
        }
        match reason {
            None => {}
            Some("toolUse" | "tool_use" | "pause_turn") => self.last = Last::Call,
            Some(_) => notes.end_turn(notes.at, is_error || broke_off),
        }
    }
}

fn fail_the_turn(notes: &mut Notes) {
    if notes.is_in_turn {
        notes.leave_out(FAILED_CALLS);
        notes.end_turn(notes.at, true);
    }
}

/// Oh My Pi makes up a result for each call of an answer that broke off. It may have dropped that
/// answer, which leaves the result as the only sign that the turn has failed.
fn is_from_a_broken_answer(result: &Part) -> bool {
    let source = result.details["source"].as_str();
    matches!(
        source,
        Some("assistant_stop_error" | "assistant_stop_aborted")
    )
}

fn count_usage(usage: &Value, notes: &mut Notes) {
    notes.count_usage(usage, &["input", "cacheRead", "cacheWrite"], "output");
}
