//! Reads why git failed from git's own lines, which hooks, filters and remotes print among.

use crate::model::base::error::{Error, Kind, ProgramFailure};
use crate::model::evidence::receipt::Exit;

/// How git's line ends when a write found no room. All but the last are the C library's words.
const NO_ROOM: [&str; 4] = [
    "No space left on device",
    "Disk quota exceeded",
    "Disc quota exceeded",
    "Out of diskspace",
];

/// Gives `error` the kind and the source that git's output shows.
pub fn explain(error: Error, exit: &Exit, stderr: &[u8]) -> Error {
    let stderr = String::from_utf8_lossy(stderr);
    let own_lines: Vec<_> = stderr
        .lines()
        .filter_map(|line| {
            line.strip_prefix("fatal: ")
                .or_else(|| line.strip_prefix("error: "))
        })
        .collect();
    let is_from_hook = own_lines.iter().any(|line| line.ends_with("by hook"));
    let kind = match own_lines.iter().find_map(|line| kind_of(line)) {
        _ if is_from_hook => Kind::Other,
        kind => kind.unwrap_or(Kind::Other),
    };
    // When git gives up it exits 128, and the last word is its own.
    let reason = own_lines.last().filter(|_| *exit == Exit::Code(128));
    error.caused_by(
        kind,
        ProgramFailure {
            program: "git",
            ending: match reason {
                Some(reason) => format!("{exit}: {reason}"),
                None => exit.to_string(),
            },
        },
    )
}

fn kind_of(line: &str) -> Option<Kind> {
    let line = line.trim_end_matches([')', '.', ' ']);
    if NO_ROOM.iter().any(|ending| line.ends_with(ending)) {
        Some(Kind::DiskFull)
    } else if line.ends_with(".lock': File exists") {
        Some(Kind::Busy)
    } else if line.starts_with("couldn't find remote ref") {
        Some(Kind::Missing)
    } else if line.starts_with("unable to access 'http")
        || line.starts_with("Could not read from remote repository")
    {
        Some(Kind::Network)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_gits_own_lines_decide_the_kind() {
        for (stderr, kind) in [
            (
                "fatal: unable to write: No space left on device",
                Kind::DiskFull,
            ),
            (
                "fatal: sha1 file 'a' write error. Out of diskspace",
                Kind::DiskFull,
            ),
            (
                "error: file write error (Disk quota exceeded)",
                Kind::DiskFull,
            ),
            (
                "fatal: Unable to create 'index.lock': File exists.",
                Kind::Busy,
            ),
            (
                "fatal: couldn't find remote ref refs/heads/a",
                Kind::Missing,
            ),
            (
                "fatal: unable to access 'https://a/': timeout",
                Kind::Network,
            ),
            ("error: API quota exceeded", Kind::Other),
            ("remote: fatal: No space left on device", Kind::Other),
            (
                "error: pathspec 'No space left on device' is bad",
                Kind::Other,
            ),
            (
                "error: No space left on device\nfatal: ref updates aborted by hook",
                Kind::Other,
            ),
        ] {
            let error = explain(Error::refused("git"), &Exit::Code(128), stderr.as_bytes());
            assert_eq!(error.kind, kind, "{stderr}");
        }
    }
}
