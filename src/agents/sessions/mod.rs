//! Reads an agent's saved session as a timeline. The file is only read.

mod events;
mod folders;
mod messages;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::events::EventReader;
pub use self::folders::saved_files;
use self::messages::MessageReader;
use super::transcript;
use crate::model::agent::manifest::Bridge;
use crate::model::agent::pane::Usage;
use crate::model::agent::timeline::{Content, Entry, Step, Timeline};
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::ids::Timestamp;

const MAX_LINE_LENGTH: u64 = 16 << 20;
/// After decompression.
const MAX_BYTES: u64 = 2 << 30;
/// A file says whose it is, and where it ran, within this many rows.
const MAX_ROWS_OF_A_HEADING: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Pi,
    Omp,
    Claude,
    Codex,
    Dsh,
}

impl Format {
    /// The name of its agent.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pi => "pi",
            Self::Omp => "omp",
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Dsh => "dsh",
        }
    }

    /// How such an agent reports to Sluice, which decides what two timelines can be compared by.
    fn bridge(self) -> Bridge {
        match self {
            Self::Pi | Self::Omp => Bridge::Pi,
            Self::Claude => Bridge::Claude,
            Self::Codex => Bridge::Codex,
            Self::Dsh => Bridge::Acp,
        }
    }
}

pub struct Heading {
    pub format: Format,
    version: Option<u64>,
    /// Where the agent ran.
    pub folder: Option<PathBuf>,
}

/// Passes on each row until `take` says no. A row that cannot be read is `None`.
fn read_rows(path: &Path, mut take: impl FnMut(Option<Value>) -> bool) -> Result<()> {
    let what = format!("cannot read {}", path.display());
    let file = File::open(path).context(&what)?;
    let is_compressed =
        (path.extension()).is_some_and(|ending| ending == "zstd" || ending == "zst");
    let input: Box<dyn Read> = if is_compressed {
        Box::new(zstd::Decoder::new(file).context(&what)?)
    } else {
        Box::new(file)
    };
    let mut input = BufReader::new(input.take(MAX_BYTES));
    loop {
        let mut line = Vec::new();
        match (&mut input)
            .take(MAX_LINE_LENGTH)
            .read_until(b'\n', &mut line)
        {
            Ok(0) if input.get_ref().limit() == 0 => {
                return Err(Error::refused(format!("{} is over 2 GiB", path.display())));
            }
            Ok(0) => return Ok(()),
            Ok(_) if line.trim_ascii().is_empty() => {}
            Ok(_) if take(serde_json::from_slice(&line).ok()) => {}
            Ok(_) => return Ok(()),
            // An agent that is killed leaves its last frame torn.
            Err(_) if is_compressed => {
                take(None);
                return Ok(());
            }
            Err(error) => return Err(error).context(&what),
        }
    }
}

pub fn heading(path: &Path) -> Result<Heading> {
    let mut heading: Option<Heading> = None;
    // The older files of Oh My Pi have no title, and only their folder tells them from Pi's.
    let mut is_omps = path.iter().any(|part| part == ".omp");
    let mut count = 0;
    read_rows(path, |row| {
        let row = row.unwrap_or_default();
        let format = match row["type"].as_str() {
            Some("session") if !row["createdAt"].is_null() => Some(Format::Dsh),
            Some("session") if is_omps => Some(Format::Omp),
            Some("session") => Some(Format::Pi),
            Some("session_meta") => Some(Format::Codex),
            _ => row["sessionId"].as_str().map(|_| Format::Claude),
        };
        is_omps |= row["type"] == "title";
        heading = heading.take().or(format.map(|format| Heading {
            format,
            version: row["version"].as_u64(),
            folder: None,
        }));
        count += 1;
        let folder = row["cwd"].as_str().or(row["payload"]["cwd"].as_str());
        if let (Some(heading), Some(folder)) = (&mut heading, folder) {
            heading.folder = Some(folder.into());
            return false;
        }
        count < MAX_ROWS_OF_A_HEADING
    })?;
    heading.ok_or_else(|| {
        let agents = "Pi, Oh My Pi, Claude Code, Codex or DeepSeek Harness";
        Error::refused(format!(
            "{} is not a saved session of {agents}",
            path.display()
        ))
        .hint("`sluice sessions` lists those of this project")
    })
}

fn require_known_version(path: &Path, heading: &Heading) -> Result<()> {
    let (agent, known) = match heading.format {
        Format::Pi => ("Pi", 1..=3),
        Format::Omp => ("Oh My Pi", 1..=3),
        Format::Dsh => ("DeepSeek Harness", 4..=4),
        Format::Claude | Format::Codex => return Ok(()),
    };
    match heading.version.unwrap_or(1) {
        version if known.contains(&version) => Ok(()),
        version => {
            let cause = format!(
                "{} is a session of {agent} in version {version}, which Sluice cannot read",
                path.display()
            );
            Err(Error::refused(cause)
                .hint(format!("the newest that Sluice reads is {}", known.end())))
        }
    }
}

pub fn import(path: &Path) -> Result<Timeline> {
    let heading = heading(path)?;
    require_known_version(path, &heading)?;
    let format = heading.format;
    let mut notes = Notes {
        worktree: heading.folder.unwrap_or_default().to_string_lossy().into(),
        ..Notes::default()
    };
    let bridge = format.bridge();
    notes.add(Step::Began {
        bridge,
        fresh: true,
    });
    let (mut events, mut messages) = (EventReader::default(), MessageReader::new(format));
    read_rows(path, |row| {
        let taken = row.and_then(|row| match format {
            Format::Dsh => events.take(row, &mut notes),
            _ => messages.take(row, &mut notes),
        });
        if taken.is_none() {
            notes.leave_out("lines that could not be read");
            notes.add(Step::Gap);
        }
        true
    })?;
    messages.finish(&mut notes);
    if notes.is_in_turn {
        notes.leave_out(NO_END);
    }
    let usage = match format {
        Format::Claude | Format::Codex => transcript::usage(path),
        _ => Some(notes.usage).filter(|usage| usage.input_tokens.is_some()),
    };
    let has_cost = usage.as_ref().is_some_and(|usage| usage.cost_usd.is_some());
    if let Some(usage) = usage {
        notes.add(Step::Used { usage });
    }
    Ok(Timeline {
        lost: Some(losses(format, has_cost, &notes)),
        steps: notes.steps,
    })
}

fn losses(format: Format, has_cost: bool, notes: &Notes) -> Vec<String> {
    let mut lost = vec![
        "the text of messages and reasoning".to_owned(),
        "approvals, and how the process ended".into(),
        "the code and its checks".into(),
    ];
    if !has_cost {
        lost.push("the cost".into());
    }
    if format == Format::Codex {
        lost.push("whether a tool call failed".into());
    }
    lost.extend((notes.left_out.iter()).map(|(what, count)| format!("{what}: {count}")));
    lost
}

const FAILED_CALLS: &str = "model calls that failed";
const NO_END: &str = "turns whose end was not recorded";

/// The timeline so far, whatever the format.
#[derive(Default)]
struct Notes {
    worktree: String,
    /// The time of the row that is being read.
    at: Option<Timestamp>,
    steps: Vec<Entry>,
    is_in_turn: bool,
    usage: Usage,
    left_out: BTreeMap<&'static str, usize>,
}

impl Notes {
    fn add(&mut self, step: Step) {
        self.steps.push(Entry { at: self.at, step });
    }

    fn leave_out(&mut self, what: &'static str) {
        *self.left_out.entry(what).or_default() += 1;
    }

    fn begin_turn(&mut self) {
        if std::mem::replace(&mut self.is_in_turn, true) {
            self.leave_out(NO_END);
        }
        self.add(Step::TurnBegan);
    }

    fn end_turn(&mut self, at: Option<Timestamp>, failed: bool) {
        if std::mem::take(&mut self.is_in_turn) {
            let step = Step::TurnEnded { failed };
            self.steps.push(Entry { at, step });
        }
    }

    /// The arguments may be JSON within a string.
    fn call(&mut self, id: String, tool: String, arguments: Value) {
        let parsed = arguments
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        let arguments = Content::of(parsed.unwrap_or(arguments), &self.worktree, Some);
        self.add(Step::Called {
            id,
            tool,
            arguments,
        });
    }

    fn result(&mut self, id: String, failed: Option<bool>, content: Value) {
        let result = Content::of(content, &self.worktree, Some);
        self.add(Step::Returned { id, failed, result });
    }

    /// Adds up the fields that hold one call's tokens.
    fn count_usage(&mut self, usage: &Value, input_keys: &[&str], output_key: &str) {
        let add = |total: Option<u64>, keys: &[&str]| {
            let counts = keys.iter().filter_map(|key| usage[key].as_u64());
            counts.chain(total).reduce(u64::saturating_add)
        };
        let costs = usage["cost"]["total"].as_f64().into_iter();
        self.usage = Usage {
            input_tokens: add(self.usage.input_tokens, input_keys),
            output_tokens: add(self.usage.output_tokens, &[output_key]),
            cost_usd: costs.chain(self.usage.cost_usd).reduce(|a, b| a + b),
            ..Usage::default()
        };
    }
}
