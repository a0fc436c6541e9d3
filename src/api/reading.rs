//! Reads for the screens, on a thread that can wait.

use super::commands::{Blob, ReadBlob};
use super::{Action, Caller, Options, Silent};
use crate::model::base::change::Side;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;

const MAX_FILE_BYTES: u64 = 4 << 20;

/// Runs a command that has nothing to ask.
pub fn read<A: Action>(caller: &Caller, action: A) -> Result<A::Output> {
    super::run(
        caller,
        action,
        Options::default(),
        &Silent,
        |confirmation| Err(Error::refused(confirmation.question())),
    )
}

/// One version of a file. For one that cannot be shown as text, the error says why.
pub fn read_text(caller: &Caller, lane: LaneId, side: &Side) -> Result<String> {
    let blob = match side {
        Side::Absent => return Ok(String::new()),
        Side::Submodule(commit) => return Ok(format!("Submodule at {commit}\n")),
        Side::File { blob, .. } => blob.clone(),
    };
    let max_bytes = MAX_FILE_BYTES;
    match read(
        caller,
        ReadBlob {
            lane,
            blob,
            max_bytes,
        },
    )? {
        Blob::TooLarge(size) => Err(Error::refused(format!(
            "{} MiB is too large to show here. `sluice diff` prints it.",
            size >> 20
        ))),
        Blob::Bytes(bytes) if bytes.contains(&0) => Err(Error::refused(format!(
            "A binary file of {} bytes.",
            bytes.len()
        ))),
        // A byte that is not UTF-8 is spelled out, so that a change to it shows.
        Blob::Bytes(bytes) => Ok(bytes
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()),
    }
}
