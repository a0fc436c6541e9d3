//! Reads a saved session of Pi, Claude Code or Codex as a timeline. The file is only read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::transcript;
use crate::model::agent::manifest::Bridge;
use crate::model::agent::pane::Usage;
use crate::model::agent::timeline::{Content, Entry, Step, Timeline};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Timestamp;

const MAX_LINE_LENGTH: u64 = 16 << 20;

/// The fields that a timeline needs from a line, in any of the three formats.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Row {
    r#type: String,
    timestamp: Option<String>,
    cwd: Option<String>,
    id: Option<String>,
    parent_id: Option<String>,
    session_id: Option<String>,
    is_sidechain: bool,
    is_meta: bool,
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
    cwd: Option<String>,
    id: Option<String>,
    #[serde(alias = "toolCallId", alias = "tool_use_id")]
    call_id: Option<String>,
    name: String,
    #[serde(alias = "arguments", alias = "action")]
    input: Value,
    #[serde(alias = "output")]
    content: Value,
    #[serde(alias = "isError")]
    is_error: Option<bool>,
    #[serde(alias = "stopReason")]
    stop_reason: Option<String>,
    usage: Value,
}

#[derive(Default)]
struct Reader {
    bridge: Option<Bridge>,
    worktree: String,
    at: Option<Timestamp>,
    steps: Vec<Entry>,
    in_turn: bool,
    last_id: Option<String>,
    usage: Usage,
    left_out: BTreeMap<&'static str, usize>,
}

pub fn import(path: &Path) -> Result<Timeline> {
    let what = format!("cannot read {}", path.display());
    let mut input = BufReader::new(File::open(path).context(&what)?);
    let mut reader = Reader::default();
    let mut line = Vec::new();
    while (&mut input)
        .take(MAX_LINE_LENGTH)
        .read_until(b'\n', &mut line)
        .context(&what)?
        > 0
    {
        match serde_json::from_slice(&line) {
            Ok(row) => reader.take(row),
            Err(_) if line.trim_ascii().is_empty() => {}
            Err(_) => {
                reader.leave_out("lines that could not be read");
                reader.add(Step::Gap);
            }
        }
        line.clear();
    }
    let unknown = || {
        Error::refused(format!(
            "{} is not a saved session of Pi, Claude Code or Codex",
            path.display()
        ))
        .hint(
            "sessions are .jsonl files under ~/.pi/agent/sessions, ~/.claude/projects and \
             ~/.codex/sessions",
        )
    };
    let bridge = reader.bridge.ok_or_else(unknown)?;
    let usage = if bridge == Bridge::Pi {
        Some(reader.usage).filter(|usage| usage.input_tokens.is_some())
    } else {
        transcript::usage(path)
    };
    if let Some(usage) = usage {
        reader.add(Step::Used { usage });
    }
    reader.steps.insert(
        0,
        Entry {
            at: None,
            step: Step::Began {
                bridge,
                fresh: true,
            },
        },
    );

    let mut lost = vec![
        "the text of messages and reasoning".to_owned(),
        "approvals, and how the process ended".into(),
        "the code and its checks".into(),
    ];
    if bridge != Bridge::Pi {
        lost.push("the cost".into());
    }
    if bridge == Bridge::Codex {
        lost.push("whether a tool call failed".into());
    }
    lost.extend(
        reader
            .left_out
            .iter()
            .map(|(what, count)| format!("{what}: {count}")),
    );
    Ok(Timeline {
        steps: reader.steps,
        lost: Some(lost),
    })
}

impl Reader {
    fn add(&mut self, step: Step) {
        self.steps.push(Entry { at: self.at, step });
    }

    fn leave_out(&mut self, what: &'static str) {
        *self.left_out.entry(what).or_default() += 1;
    }

    fn begin_turn(&mut self) {
        if !self.in_turn {
            self.in_turn = true;
            self.add(Step::TurnBegan);
        }
    }

    fn end_turn(&mut self, failed: bool) {
        if self.in_turn {
            self.in_turn = false;
            self.add(Step::TurnEnded { failed });
        }
    }

    fn call(&mut self, part: Part) {
        let arguments = part
            .input
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or(part.input);
        self.add(Step::Called {
            id: part.call_id.or(part.id).unwrap_or_default(),
            tool: if part.name.is_empty() {
                part.r#type
            } else {
                part.name
            },
            arguments: Content::of(arguments, &self.worktree, Some),
        });
    }

    fn result(&mut self, part: Part) {
        self.add(Step::Returned {
            id: part.call_id.unwrap_or_default(),
            failed: part.is_error,
            result: Content::of(part.content, &self.worktree, Some),
        });
    }

    fn take(&mut self, row: Row) {
        let time = row.timestamp.as_deref().and_then(|time| {
            humantime::parse_rfc3339_weak(time)
                .ok()?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()
        });
        self.at = time.map(|time| Timestamp(time.as_millis() as i64));
        self.bridge = self.bridge.or(match row.r#type.as_str() {
            "session" => Some(Bridge::Pi),
            "session_meta" => Some(Bridge::Codex),
            _ => row.session_id.as_ref().map(|_| Bridge::Claude),
        });
        if self.worktree.is_empty() {
            self.worktree = row
                .cwd
                .clone()
                .or(row.payload.as_ref().and_then(|payload| payload.cwd.clone()))
                .unwrap_or_default();
        }
        if self.bridge == Some(Bridge::Pi) && row.r#type != "session" {
            let before = std::mem::replace(&mut self.last_id, row.id.clone());
            if row.parent_id != before {
                self.leave_out("forks, whose branches are shown one after another");
            }
        }
        match (row.message, row.payload) {
            _ if row.is_sidechain => self.leave_out("rows of subagents"),
            _ if row.r#type.starts_with("compact") => self.leave_out("compactions"),
            (Some(message), _) if !row.is_meta => self.message(message, row.is_api_error_message),
            (_, Some(item)) => match item.r#type.as_str() {
                "task_started" => self.begin_turn(),
                "task_complete" => self.end_turn(false),
                "turn_aborted" => self.end_turn(true),
                kind if kind.ends_with("_call") => self.call(item),
                kind if kind.ends_with("_call_output") => self.result(item),
                _ => {}
            },
            _ => {}
        }
    }

    fn message(&mut self, message: Part, is_error: bool) {
        let blocks = Vec::<Part>::deserialize(&message.content).unwrap_or_default();
        match message.role.as_str() {
            "toolResult" => self.result(message),
            "user" if blocks.iter().any(|block| block.r#type == "tool_result") => {
                for block in blocks {
                    if block.r#type == "tool_result" {
                        self.result(block);
                    }
                }
            }
            "user" => self.begin_turn(),
            "assistant" => {
                for block in blocks {
                    if matches!(block.r#type.as_str(), "toolCall" | "tool_use") {
                        self.call(block);
                    }
                }
                let add = |total: Option<u64>, keys: &[&str]| {
                    keys.iter()
                        .filter_map(|key| message.usage[key].as_u64())
                        .chain(total)
                        .reduce(u64::saturating_add)
                };
                self.usage = Usage {
                    input_tokens: add(
                        self.usage.input_tokens,
                        &["input", "cacheRead", "cacheWrite"],
                    ),
                    output_tokens: add(self.usage.output_tokens, &["output"]),
                    cost_usd: message.usage["cost"]["total"]
                        .as_f64()
                        .into_iter()
                        .chain(self.usage.cost_usd)
                        .reduce(|a, b| a + b),
                    ..Usage::default()
                };
                match message.stop_reason.as_deref() {
                    None | Some("toolUse" | "tool_use" | "pause_turn") => {}
                    Some(reason) => self.end_turn(is_error || reason == "error"),
                }
            }
            _ => {}
        }
    }
}
