//! Turns a file's bytes into text, however an editor saved them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::model::base::error::{Context, Error, Result};

pub const FILE_LIMIT: usize = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// How errors name it.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self {
            text: read_file(path, FILE_LIMIT)?,
            name: path.display().to_string(),
        })
    }

    pub fn read_if_present(path: &Path) -> Result<Option<Self>> {
        if path.symlink_metadata().is_err() {
            return Ok(None);
        }
        Self::read(path).map(Some)
    }
}

pub fn read_file(path: &Path, limit: usize) -> Result<String> {
    let name = path.display().to_string();
    let file = File::open(path).context(format_args!("cannot read {name}"));
    read_text(
        file.map_err(|error| error.hint("check the path and its permissions"))?,
        &name,
        limit,
    )
}

/// UTF-8, or what a byte-order mark says. Line ends become `\n`.
pub fn read_text(input: impl Read, name: &str, limit: usize) -> Result<String> {
    let mut bytes = Vec::new();
    input
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .context(format_args!("cannot read {name}"))?;
    if bytes.len() > limit {
        return Err(
            Error::refused(format!("{name} is over the limit of {} MiB", limit >> 20))
                .hint("make it smaller"),
        );
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if let Some(at) = text.find(|c| c == '\0' || (malformed && c == char::REPLACEMENT_CHARACTER)) {
        let line = text[..at].matches('\n').count() + 1;
        let cause = format!("{name}:{line}: this is not {} text", encoding.name());
        return Err(Error::refused(cause).hint("save the file as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n"))
}
