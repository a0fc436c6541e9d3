//! Where the agents keep their sessions.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use crate::model::base::ids::Timestamp;
use crate::process::local::LocalEnv;

/// The variable that moves an agent's folder, that folder in the home, and its folder of sessions.
const FOLDERS: [(Option<&str>, &str, &str); 5] = [
    (Some("PI_CODING_AGENT_DIR"), ".pi/agent", "sessions"),
    (None, ".omp/agent", "sessions"),
    (Some("CLAUDE_CONFIG_DIR"), ".claude", "projects"),
    (Some("CODEX_HOME"), ".codex", "sessions"),
    (Some("DSH_HOME"), ".dsh", "sessions"),
];
const MAX_DEPTH: usize = 4;

/// Each file with the time of its last change, the latest first. Subagents' files are left out.
pub fn saved_files(local: &LocalEnv) -> Vec<(Timestamp, PathBuf)> {
    let mut found = Vec::new();
    for (variable, usual, inner) in FOLDERS {
        let moved = variable.and_then(|name| local.env.path(name));
        let Some(folder) = moved.or_else(|| Some(local.home()?.join(usual))) else {
            continue;
        };
        let walk = walkdir::WalkDir::new(folder.join(inner)).max_depth(MAX_DEPTH);
        for entry in walk.into_iter().flatten() {
            let name = entry.file_name().to_string_lossy();
            let is_a_session = name.ends_with(".jsonl") || name.ends_with(".jsonl.zstd");
            let changed = entry.metadata().ok().and_then(|file| file.modified().ok());
            if let Some(since) = changed.and_then(|time| time.duration_since(UNIX_EPOCH).ok())
                && is_a_session
                && !name.starts_with("agent-")
            {
                found.push((Timestamp(0).after(since), entry.into_path()));
            }
        }
    }
    found.sort_by(|a, b| b.cmp(a));
    found.dedup();
    found
}
