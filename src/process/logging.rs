//! The diagnostic log: one private file that all of a user's Sluice processes append to.
//!
//! Log names, numbers and `Error::summary`. Never log a prompt, a command's arguments or the output
//! of a user's program.

use std::fmt::{self, Write as _};
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::SystemTime;

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};

use super::env::{self, Env};
use super::privacy;
use crate::model::base::error::{Context, Error, Result};
use crate::model::base::secrets::Secrets;
use crate::model::base::text;

const LEVEL_VARIABLE: &str = "SLUICE_LOG";
const DEFAULT_LEVEL: LevelFilter = LevelFilter::WARN;
/// A file of this size replaces the one older file that is kept.
const ROTATE_AT_BYTES: u64 = 1 << 20;
const MAX_LINE_WIDTH: usize = 1000;

/// Sends this process's events to the log. Only the first call counts, and it touches no file.
pub fn start(env: &Env) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        if let Ok(path) = path(env)
            && env.get(env::SANDBOXED).is_none()
        {
            let _ = tracing::subscriber::set_global_default(FileLog {
                path,
                level: level(env).unwrap_or(DEFAULT_LEVEL),
                secrets: Secrets::among(env.pairs()),
            });
        }
    });
}

pub fn path(env: &Env) -> Result<PathBuf> {
    let state = env
        .path("XDG_STATE_HOME")
        .filter(|dir| dir.is_absolute())
        .or_else(|| Some(env.path("HOME")?.join(".local/state")))
        .ok_or_else(|| {
            Error::refused("there is no folder for the log").hint("set HOME or XDG_STATE_HOME")
        })?;
    Ok(state.join("sluice/log/sluice.log"))
}

pub fn level(env: &Env) -> Result<LevelFilter> {
    match env.text(LEVEL_VARIABLE) {
        None | Some("") => Ok(DEFAULT_LEVEL),
        Some(word) => word.parse().map_err(|_| {
            Error::refused(format!(
                "{LEVEL_VARIABLE} is `{word}`, which is not a level"
            ))
            .hint("set it to off, error, warn, info or debug")
        }),
    }
}

/// For a step whose failure must not stop the work, but may explain a later problem.
pub trait OrLog {
    type Value;

    /// `step` completes the sentence "cannot ...".
    #[track_caller]
    fn or_log(self, step: &str);

    /// Like `or_log`, for a value that the work can do without.
    #[track_caller]
    fn ok_or_log(self, step: &str) -> Option<Self::Value>;
}

impl<T> OrLog for Result<T> {
    type Value = T;

    fn ok_or_log(self, step: &str) -> Option<T> {
        match self {
            Ok(value) => Some(value),
            failed => {
                failed.or_log(step);
                None
            }
        }
    }

    fn or_log(self, step: &str) {
        if let Err(error) = self {
            let at = Location::caller();
            tracing::warn!(kind = ?error.kind, %at, "cannot {step}: {}", error.summary());
        }
    }
}

impl<T> OrLog for io::Result<T> {
    type Value = T;

    fn or_log(self, step: &str) {
        self.ok_or_log(step);
    }

    fn ok_or_log(self, step: &str) -> Option<T> {
        self.context("the system refused").ok_or_log(step)
    }
}

/// Logs the error that ends a process. One with no source is Sluice's own answer to the user, and
/// may repeat what the user typed, so its words are left out.
pub fn exit_with(error: &Error) {
    if error.source.is_some() {
        tracing::error!(kind = ?error.kind, "the command failed: {}", error.summary());
    } else {
        tracing::info!(kind = ?error.kind, outcome = ?error.outcome, "the command failed");
    }
}

/// Keeps no spans, buffer, thread or open file, so a process that logs nothing pays nothing.
struct FileLog {
    path: PathBuf,
    level: LevelFilter,
    secrets: Secrets,
}

impl Subscriber for FileLog {
    /// The MCP and ACP libraries trace whole messages, prompts included, so only Sluice's own
    /// events count.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
            && *metadata.level() <= self.level
            && metadata.target().starts_with("sluice::")
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event) {
        let mut fields = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(fields, " {value:?}"),
                name => write!(fields, " {name}={value:?}"),
            };
        });
        let line = format!(
            "{} {} [{}]{}\n",
            humantime::format_rfc3339_millis(SystemTime::now().max(SystemTime::UNIX_EPOCH)),
            event.metadata().level(),
            std::process::id(),
            text::cut(&text::line(&self.secrets.mask(&fields)), MAX_LINE_WIDTH),
        );
        // There is nowhere left to report that the log cannot be written.
        if let Some(Ok(())) = self.path.parent().map(privacy::make_private_dir) {
            let _ = append(&self.path, &line);
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

/// Opens the file for each line, since another process may have rotated it. It never waits for one.
fn append(path: &Path, line: &str) -> io::Result<()> {
    let mut file = File::options()
        .create(true)
        .append(true)
        .mode(0o600)
        .open(path)?;
    file.write_all(line.as_bytes())?;
    let written = file.metadata()?;
    if written.len() >= ROTATE_AT_BYTES
        && file.try_lock().is_ok()
        && fs::metadata(path)?.ino() == written.ino()
    {
        fs::rename(path, path.with_extension("log.1"))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_other_libraries_events_stay_out() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("log/sluice.log");
        let log = FileLog {
            path: path.clone(),
            level: LevelFilter::TRACE,
            secrets: Secrets::among([("API_TOKEN".into(), "q7Zx81kfj2".into())]),
        };
        tracing::subscriber::with_default(log, || {
            tracing::error!(target: "rmcp::service", "a prompt");
            assert!(!path.exists());
            tracing::warn!(lane = 3, "one q7Zx81kfj2\n\x1b[2Jtwo");
        });
        let logged = fs::read_to_string(path).unwrap();
        assert_eq!(logged.lines().count(), 1);
        assert!(logged.ends_with("two lane=3\n"), "{logged}");
        assert!(!logged.contains("q7Zx81kfj2") && !logged.contains('\x1b'));
    }

    #[test]
    fn writers_that_rotate_at_once_lose_no_line() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("sluice.log");
        let line = format!("{}\n", "x".repeat(999));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..400 {
                        let _ = append(&path, &line);
                    }
                });
            }
        });
        let older = fs::read_to_string(dir.path().join("sluice.log.1")).unwrap();
        let newer = fs::read_to_string(&path).unwrap();
        assert!(older + &newer == line.repeat(1600));
    }
}
