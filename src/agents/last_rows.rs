//! Reads how a turn of Claude Code or Codex ended from the last rows of its transcript.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::model::agent::limit;
use crate::model::agent::pane::UsageLimit;
use crate::model::base::ids::Timestamp;

const TAIL_BYTES: u64 = 256 << 10;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);
/// A failure is rare, and its row says when a limit resets, so it is worth a longer wait.
const FAILURE_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Failure {
    pub message: Option<String>,
    pub limit: Option<UsageLimit>,
}

/// Gives `read` the file's last rows, newest first, until it finds what it wants. An agent may
/// report that a turn is over a moment before it writes them.
fn await_rows<T>(
    path: &Path,
    timeout: Duration,
    read: impl Fn(&mut dyn Iterator<Item = Value>) -> Option<T>,
) -> Option<T> {
    let started = Instant::now();
    loop {
        let tail = tail(path).unwrap_or_default();
        let lines = tail.rsplit(|byte| *byte == b'\n');
        let found = read(&mut lines.filter_map(|line| serde_json::from_slice(line).ok()));
        if found.is_some() || started.elapsed() > timeout {
            return found;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn tail(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    let mut file = File::open(path).ok()?;
    let start = metadata.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    Some(tail)
}

fn last_message_of_claude(mut rows: impl Iterator<Item = Value>) -> Option<Value> {
    rows.find(|row| row["message"]["role"].is_string())
}

/// Returns at once unless the file ends in the middle of a turn of Claude Code.
pub fn await_last_reply(path: &Path) {
    await_rows(path, FLUSH_TIMEOUT, |rows| {
        let is_mid_turn = last_message_of_claude(rows).is_some_and(|row| {
            row["message"]["role"] == "user" || row["message"]["stop_reason"] == "tool_use"
        });
        (!is_mid_turn).then_some(())
    });
}

/// When the limit resets that Claude Code has just reported in these words.
pub fn reset_for_claude(path: &Path, words: &str) -> Option<Timestamp> {
    let row = await_rows(path, FAILURE_FLUSH_TIMEOUT, |rows| {
        last_message_of_claude(rows).filter(|row| row["message"]["content"][0]["text"] == words)
    })?;
    let quota = Some(&row["quotaLimits"]).filter(|quota| quota["status"] == "rejected")?;
    limit::at_second(quota["resetsAt"].as_i64()?)
}

pub fn failure_of_codex(path: &Path) -> Option<Failure> {
    await_rows(path, FAILURE_FLUSH_TIMEOUT, |rows| {
        let mut turn = rows
            .map(|mut row| row.get_mut("payload").map(Value::take).unwrap_or_default())
            .take_while(|event| event["type"] != "task_started");
        let end = turn.find(|event| event["type"] == "task_complete")?;
        let message = end["error"]["message"].as_str();
        let limit = (end["error"]["codex_error_info"] == "usage_limit_exceeded").then(|| {
            // Codex repeats the last windows that it has heard of, even after an error that has
            // nothing to do with them. Its message names a time only if one of them is the cause.
            let has_reset = message.is_some_and(|message| message.contains("ry again at"));
            let counts = turn.find(|event| event["type"] == "token_count");
            UsageLimit {
                resets: (counts.filter(|_| has_reset))
                    .and_then(|counts| reset_of_fullest(&counts["rate_limits"])),
            }
        });
        Some(Failure {
            message: message.map(String::from),
            limit,
        })
    })
}

/// If both windows are full, the later reset counts.
fn reset_of_fullest(limits: &Value) -> Option<Timestamp> {
    let window = |name: &str| {
        let percent = limits[name]["used_percent"].as_f64()?.min(100.0) as u8;
        Some((percent, limits[name]["resets_at"].as_i64()?))
    };
    let (_, second) = window("primary").max(window("secondary"))?;
    limit::at_second(second)
}
