//! Token counts from the transcripts of Claude Code and Codex, whose hooks carry none.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::model::agent::pane::Usage;
use crate::model::agent::tally::{FileTally, Tally, Tokens};
use crate::model::base::ids::Timestamp;

#[derive(Deserialize)]
struct Row {
    timestamp: Option<String>,
    message: Option<ClaudeMessage>,
    payload: Option<CodexPayload>,
    #[serde(rename = "totalCostUSD")]
    saved_cost_usd: Option<f64>,
}

#[derive(Deserialize)]
struct ClaudeMessage {
    id: String,
    usage: Count,
}

/// Codex writes the last two fields as a reply arrives, and `info` once the reply's tools have run.
#[derive(Deserialize)]
struct CodexPayload {
    info: Option<CodexInfo>,
    thread_token_usage: Option<Count>,
    usage: Option<Count>,
}

#[derive(Deserialize)]
struct CodexInfo {
    total_token_usage: Count,
    last_token_usage: Count,
    model_context_window: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Count {
    input_tokens: u64,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: u64,
}

impl Count {
    fn tokens(&self) -> Tokens {
        let cached = [
            self.cache_creation_input_tokens,
            self.cache_read_input_tokens,
        ];
        Tokens {
            input: (cached.into_iter().flatten()).fold(self.input_tokens, u64::saturating_add),
            output: self.output_tokens,
        }
    }
}

impl Row {
    fn is_before(&self, time: Timestamp) -> bool {
        let written = self.timestamp.as_deref().and_then(|written| {
            let written = humantime::parse_rfc3339(written).ok()?;
            written.duration_since(std::time::UNIX_EPOCH).ok()
        });
        written.is_some_and(|written| written < time.since(Timestamp(0)))
    }

    /// Updates what `file` knows of its last row, and returns the tokens that this row adds.
    fn add_to(self, file: &mut FileTally, seen: &mut HashSet<String>) -> Option<Tokens> {
        file.saved_cost_usd = self.saved_cost_usd.or(file.saved_cost_usd);
        if let Some(ClaudeMessage { id, usage }) = self.message {
            // Claude Code writes a row for each block of a reply, and each has the whole reply's
            // count. A row for an error has a count of zero.
            let reply = Some(usage.tokens()).filter(|reply| reply.all() > 0)?;
            let counted = file.last_count.filter(|_| file.last_id == id);
            if !seen.insert(id.clone()) && counted.is_none() {
                return None;
            }
            let counted = counted.unwrap_or_default();
            let more = reply.beyond(counted);
            file.last_id = id;
            file.last_count = Some(counted.plus(more));
            file.context_tokens = Some(reply.all());
            return Some(more);
        }
        let payload = self.payload?;
        let (total, reply) = match payload.info {
            Some(info) => {
                file.context_window = info.model_context_window;
                (info.total_token_usage, info.last_token_usage)
            }
            None => payload.thread_token_usage.zip(payload.usage)?,
        };
        file.context_tokens = Some(reply.tokens().all());
        // The first total of a fork includes what its parent used.
        let inherited = total.tokens().beyond(reply.tokens());
        let counted = file.last_count.unwrap_or(inherited);
        let more = total.tokens().beyond(counted);
        file.last_count = Some(counted.plus(more));
        Some(more)
    }
}

/// Goes on counting where `file` left off. Rows from before `since` add nothing.
fn read_on(path: &Path, mut file: FileTally, since: Timestamp) -> Option<FileTally> {
    let metadata = path.metadata().ok().filter(|found| found.is_file())?;
    if metadata.len() <= file.bytes_read {
        // Claude Code sometimes takes its last rows back.
        file.bytes_read = metadata.len();
        return Some(file);
    }
    let mut reader = BufReader::new(File::open(path).ok()?);
    reader.seek(SeekFrom::Start(file.bytes_read)).ok()?;
    let mut seen = HashSet::new();
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line).ok()? > 0 {
        if let Ok(line) = str::from_utf8(&line)
            && (line.contains("usage\"") || line.contains("totalCostUSD"))
            && let Ok(row) = serde_json::from_str::<Row>(line)
        {
            let is_copied = row.is_before(since);
            let more = row.add_to(&mut file, &mut seen).filter(|_| !is_copied);
            file.used = file.used.plus(more.unwrap_or_default());
        }
        // A row that is still being written is read again next time, which adds nothing twice.
        if !line.ends_with(b"\n") {
            break;
        }
        file.bytes_read += line.len() as u64;
        line.clear();
    }
    Some(file)
}

/// The counts of those files that have grown. `named` is the transcript that a hook was given,
/// which is how a subagent of Codex becomes known.
pub fn changes(tally: &Tally, named: &Path, since: Timestamp) -> BTreeMap<PathBuf, FileTally> {
    let subagents = walkdir::WalkDir::new(tally.transcript.with_extension("").join("subagents"))
        .into_iter()
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| path.extension().is_some_and(|end| end == "jsonl"));
    let mut paths: BTreeSet<_> = subagents.chain(tally.files.keys().cloned()).collect();
    paths.extend([tally.transcript.clone(), named.to_owned()]);
    let changed = |path: PathBuf| {
        let known = tally.files.get(&path);
        let now = read_on(&path, known.cloned().unwrap_or_default(), since)?;
        (known != Some(&now)).then_some((path, now))
    };
    paths.into_iter().filter_map(changed).collect()
}

/// The totals of a whole saved conversation.
pub fn usage(path: &Path) -> Option<Usage> {
    let mut tally = Tally {
        session: String::new(),
        transcript: path.to_owned(),
        began: Timestamp(0),
        files: BTreeMap::new(),
    };
    tally.update(changes(&tally, path, tally.began));
    Some(tally.usage()).filter(|usage| usage.context_tokens.is_some())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use serde_json::json;

    use super::*;

    fn claude(id: &str, output: u64) -> String {
        let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 90,
            "output_tokens": output});
        let message = json!({"id": id, "usage": usage});
        format!("{}\n", json!({"message": message}))
    }

    fn codex(time: &str, replies: u64) -> String {
        let count = |replies| json!({"input_tokens": 100 * replies, "output_tokens": 20 * replies});
        let record = json!({"usage": count(1), "thread_token_usage": count(replies)});
        let info = json!({"last_token_usage": count(1), "total_token_usage": count(replies)});
        [record, json!({"info": info})]
            .map(|payload| format!("{}\n", json!({"timestamp": time, "payload": payload})))
            .concat()
    }

    /// Appends each text to its file, and gives the conversation's tokens after each.
    fn totals(writes: &[(&str, &str)]) -> Vec<u64> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("main/subagents")).unwrap();
        let mut tally = Tally {
            session: "s".into(),
            transcript: dir.path().join("main.jsonl"),
            began: Timestamp(1_000_000_000_000),
            files: BTreeMap::new(),
        };
        let mut totals = Vec::new();
        for (name, text) in writes {
            let path = dir.path().join(name);
            let file = File::options().append(true).create(true).open(&path);
            file.unwrap().write_all(text.as_bytes()).unwrap();
            let is_named = !name.contains('/');
            let named = if is_named { &path } else { &tally.transcript };
            tally.update(changes(&tally, named, tally.began));
            assert_eq!(changes(&tally, &path, tally.began), BTreeMap::new());
            totals.push(tally.usage().spent().tokens);
        }
        totals
    }

    #[test]
    fn each_reply_of_claude_code_and_its_subagents_counts_once() {
        let second = claude("b", 20);
        let writes = [
            ("main.jsonl", &*claude("a", 1)),
            ("main.jsonl", &claude("a", 20)),
            ("main.jsonl", &second[..30]),
            ("main.jsonl", second[30..].trim_end()),
            ("main.jsonl", "\nnot json, but usage\"\n"),
            ("main/subagents/agent-1.jsonl", &claude("c", 20)),
        ];
        assert_eq!(totals(&writes), [101, 120, 120, 240, 240, 360]);
    }

    #[test]
    fn codex_is_not_charged_for_what_a_fork_or_an_old_subagent_inherits() {
        let (old, new) = ("2000-01-01T00:00:00.000Z", "2026-01-01T00:00:00.000Z");
        let writes = [
            ("main.jsonl", &*codex(new, 5)),
            ("main.jsonl", &codex(new, 6)),
            ("subagent.jsonl", &(codex(old, 1) + &codex(new, 2))),
        ];
        assert_eq!(totals(&writes), [120, 240, 360]);
    }
}
