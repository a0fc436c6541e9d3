//! Token counts from the transcripts of Claude Code and Codex, whose hooks carry none.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::model::agent::pane::Usage;

const TAIL_BYTES: u64 = 256 << 10;
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Deserialize)]
struct Row {
    message: Option<ClaudeMessage>,
    payload: Option<CodexPayload>,
}

#[derive(Deserialize)]
struct ClaudeMessage {
    id: String,
    usage: Tokens,
}

#[derive(Deserialize)]
struct CodexPayload {
    info: CodexCount,
}

#[derive(Deserialize)]
struct CodexCount {
    total_token_usage: Tokens,
    last_token_usage: Tokens,
    model_context_window: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tokens {
    input_tokens: u32,
    cache_creation_input_tokens: u32,
    cache_read_input_tokens: u32,
    output_tokens: u32,
}

impl Tokens {
    fn input(&self) -> u64 {
        [
            self.input_tokens,
            self.cache_creation_input_tokens,
            self.cache_read_input_tokens,
        ]
        .map(u64::from)
        .iter()
        .sum()
    }

    fn all(&self) -> u64 {
        self.input() + u64::from(self.output_tokens)
    }
}

/// Claude Code may say that a turn is over a moment before it writes the turn's last reply.
pub fn await_last_reply(path: &Path) {
    let started = Instant::now();
    while is_mid_turn(path) == Some(true) && started.elapsed() < FLUSH_TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Returns `None` if the file does not end with rows in Claude Code's format.
fn is_mid_turn(path: &Path) -> Option<bool> {
    #[derive(Deserialize)]
    struct Spoken {
        message: Speech,
    }
    #[derive(Deserialize)]
    struct Speech {
        role: String,
        stop_reason: Option<String>,
    }
    if !path.is_file() {
        return None;
    }
    let mut file = File::open(path).ok()?;
    let mut tail = Vec::new();
    file.seek(SeekFrom::Start(
        file.metadata().ok()?.len().saturating_sub(TAIL_BYTES),
    ))
    .ok()?;
    file.take(TAIL_BYTES).read_to_end(&mut tail).ok()?;
    let Spoken { message } = tail
        .rsplit(|byte| *byte == b'\n')
        .find_map(|row| serde_json::from_slice(row).ok())?;
    Some(message.role == "user" || message.stop_reason.as_deref() == Some("tool_use"))
}

pub fn usage(path: &Path) -> Option<Usage> {
    if !path.is_file() {
        return None;
    }
    let lines = BufReader::new(File::open(path).ok()?)
        .lines()
        .map_while(Result::ok);
    let rows = lines
        .filter(|line| line.contains("usage\""))
        .filter_map(|line| serde_json::from_str::<Row>(&line).ok());
    // Claude Code writes a row for each block of a message, and each has the whole message's count.
    let mut totals = HashMap::new();
    let mut usage = Usage::default();
    for Row { message, payload } in rows {
        if let Some(ClaudeMessage { id, usage: tokens }) = message {
            usage.context_tokens = Some(tokens.all());
            totals.insert(id, tokens);
        } else if let Some(CodexPayload { info }) = payload {
            usage.context_tokens = Some(info.last_token_usage.all());
            usage.context_window = info.model_context_window;
            totals.insert(String::new(), info.total_token_usage);
        }
    }
    usage.input_tokens = Some(totals.values().map(Tokens::input).sum());
    usage.output_tokens = Some(
        totals
            .values()
            .map(|tokens| u64::from(tokens.output_tokens))
            .sum(),
    );
    (!totals.is_empty()).then_some(usage)
}
