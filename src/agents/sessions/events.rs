//! The sessions of DeepSeek Harness, which are numbered events.

use serde::Deserialize;
use serde_json::Value;

use super::{FAILED_CALLS, Notes};
use crate::model::agent::timeline::Step;
use crate::model::base::ids::Timestamp;

#[derive(Deserialize)]
struct Event {
    r#type: String,
    seq: u64,
    time: i64,
    #[serde(default)]
    data: Value,
}

#[derive(Default)]
pub struct EventReader {
    next_number: u64,
}

impl EventReader {
    /// `None` if the row is no event.
    pub(super) fn take(&mut self, row: Value, notes: &mut Notes) -> Option<()> {
        if row["type"] == "session" {
            if row["isSeeded"] == true {
                notes.leave_out("forks, which begin with the turns of their parent");
            }
            return Some(());
        }
        let Event {
            r#type,
            seq,
            time,
            mut data,
        } = serde_json::from_value(row).ok()?;
        notes.at = Some(Timestamp(time));
        if std::mem::replace(&mut self.next_number, seq.saturating_add(1)) != seq {
            notes.leave_out("gaps in its numbered events");
            notes.add(Step::Gap);
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        match r#type.as_str() {
            "turn/start" => notes.begin_turn(),
            // This ending is written when the session is resumed, with a time that is only a copy.
            "turn/end" if data["reason"]["kind"] == "interrupted" => {
                notes.leave_out("the time of turns that a crash cut short");
                notes.end_turn(None, true);
            }
            "turn/end" => {
                let has_succeeded = ["completed", "forked"]
                    .map(Value::from)
                    .contains(&data["reason"]["kind"]);
                notes.end_turn(notes.at, !has_succeeded);
            }
            "assistant/message" => {
                let input = ["inputTokens", "cacheReadTokens", "cacheWriteTokens"];
                notes.count_usage(&data["usage"], &input, "outputTokens");
            }
            "tool/call" => {
                let arguments = data
                    .get_mut("arguments")
                    .map(Value::take)
                    .unwrap_or_default();
                notes.call(text(&data["callId"]), text(&data["name"]), arguments);
            }
            "tool/result" if is_made_up(&data) => {
                notes.leave_out("results of calls that a crash cut short")
            }
            "tool/result" => {
                let message = &data["message"];
                let failed = message["isError"].as_bool().unwrap_or(false);
                notes.result(
                    text(&message["toolCallId"]),
                    Some(failed),
                    message["content"].clone(),
                );
            }
            "assistant/attempt" => notes.leave_out(FAILED_CALLS),
            kind if kind.starts_with("compact") => notes.leave_out("rows about compactions"),
            _ => {}
        }
        Some(())
    }
}

/// Whether the result was written on resuming, for a call that never got one.
fn is_made_up(result: &Value) -> bool {
    let code = result["error"]["code"].as_str();
    matches!(code, Some("TOOL_NOT_STARTED" | "TOOL_OUTCOME_UNKNOWN"))
}
