//! A running count of the tokens in a conversation's transcripts.
//!
//! Claude Code and Codex give their usage only there. Each hook is a new process, so the supervisor
//! keeps the count between hooks, and a hook reads only the rows that are new.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::pane::Usage;
use crate::model::base::ids::Timestamp;

const MAX_FILES: usize = 2_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub session: String,
    /// The conversation's own transcript. Only a process in the agent's sandbox may open it.
    pub transcript: PathBuf,
    /// A row that turns up later but is older than this was copied from another conversation.
    pub began: Timestamp,
    /// That transcript, and one for each subagent.
    pub files: BTreeMap<PathBuf, FileTally>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileTally {
    pub bytes_read: u64,
    pub used: Tokens,
    /// Claude Code's id for the last reply. Empty for Codex.
    pub last_id: String,
    /// The count in the last row: that of one reply for Claude Code, and a total for Codex.
    pub last_count: Option<Tokens>,
    pub context_tokens: Option<u64>,
    pub context_window: Option<u64>,
    /// The cost that Claude Code saved as it last left the conversation, and goes on from.
    pub saved_cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Cached input included.
    pub input: u64,
    pub output: u64,
}

/// What a hook or a status line has found out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TallyUpdate {
    /// It has only the files that have changed.
    pub tally: Tally,
    pub start: Option<Start>,
    pub cost_usd: Option<f64>,
    pub context_window: Option<u64>,
}

/// How the agent came to a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    Empty,
    Loaded,
}

impl Tokens {
    pub fn plus(self, more: Self) -> Self {
        Self {
            input: self.input.saturating_add(more.input),
            output: self.output.saturating_add(more.output),
        }
    }

    pub fn beyond(self, earlier: Self) -> Self {
        Self {
            input: self.input.saturating_sub(earlier.input),
            output: self.output.saturating_sub(earlier.output),
        }
    }

    pub fn all(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Tally {
    /// Hooks may overlap. Whichever count of a file is kept, the next hook goes on from there.
    pub fn update(&mut self, files: BTreeMap<PathBuf, FileTally>) {
        for (path, file) in files {
            if self.files.len() < MAX_FILES || self.files.contains_key(&path) {
                self.files.insert(path, file);
            }
        }
    }

    pub fn usage(&self) -> Usage {
        let counts = self.files.values().map(|file| file.used);
        let used = counts.fold(Tokens::default(), Tokens::plus);
        let own = self.files.get(&self.transcript);
        Usage {
            input_tokens: Some(used.input),
            output_tokens: Some(used.output),
            cost_usd: own.and_then(|own| own.saved_cost_usd),
            context_tokens: own.and_then(|own| own.context_tokens),
            context_window: own.and_then(|own| own.context_window),
        }
    }
}
