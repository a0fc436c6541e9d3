//! The one error type: a kind, a cause, a source, a hint and the exit code that it stands for.

use std::fmt::{self, Display};
use std::io::{Error as IoError, ErrorKind as IoKind};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

const DISK_FULL: &str = "the disk is full: free some space, and try again";

/// How a command ended. The numbers are its exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done = 0,
    Negative = 1,
    Refused = 2,
    Inconclusive = 3,
}

/// What went wrong, for code to decide by. It is set where the failure is first seen, and never
/// read from a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Bad input, or a precondition that does not hold.
    Input,
    /// Another process holds what is needed, so a retry may work.
    Busy,
    /// The disk is full, or the user's quota on it is used up.
    DiskFull,
    /// Any other failure to read or write.
    Io,
    Network,
    /// Stored data cannot be read.
    Damaged,
    /// A remote does not have what was asked for.
    Missing,
    /// A remote does not let the user's credentials do it.
    Forbidden,
    /// The installed version of a program lacks the option.
    Unsupported,
    /// A command was sent to a host, and the link was lost before its answer came.
    Unanswered,
    /// Also an error from an earlier release, or a kind that a later one has added.
    #[default]
    #[serde(other)]
    Other,
}

impl Kind {
    /// The kind of the first I/O error in a chain of sources.
    fn of(error: &(dyn std::error::Error + 'static)) -> Self {
        let found = std::iter::successors(Some(error), |error| error.source())
            .find_map(|error| error.downcast_ref::<IoError>());
        match found.map(IoError::kind) {
            None => Self::Other,
            Some(IoKind::StorageFull | IoKind::QuotaExceeded) => Self::DiskFull,
            Some(IoKind::WouldBlock | IoKind::ResourceBusy | IoKind::ExecutableFileBusy) => {
                Self::Busy
            }
            Some(IoKind::HostUnreachable | IoKind::NetworkUnreachable | IoKind::NetworkDown) => {
                Self::Network
            }
            Some(_) => Self::Io,
        }
    }
}

/// The source of an error that git, gh, glab or tmux reported.
#[derive(Debug)]
pub struct ProgramFailure {
    pub program: &'static str,
    /// How it ended. This goes into the log, so it has none of a hook's output.
    pub ending: String,
}

impl Display for ProgramFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.program, self.ending)
    }
}

impl std::error::Error for ProgramFailure {}

/// The journal stores it and other releases read it, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Error {
    pub outcome: Outcome,
    pub cause: String,
    pub hint: Option<String>,
    #[serde(default)]
    pub kind: Kind,
    /// The failure underneath. It stays in the process that met it.
    #[serde(skip)]
    pub source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// Leaves out the source, so that an error equals its stored copy.
impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.outcome == other.outcome
            && self.kind == other.kind
            && self.cause == other.cause
            && self.hint == other.hint
    }
}

impl Eq for Error {}

impl Error {
    fn new(outcome: Outcome, kind: Kind, cause: String) -> Self {
        Self {
            outcome,
            cause,
            hint: None,
            kind,
            source: None,
        }
    }

    /// Bad input, or a precondition that does not hold.
    pub fn refused(cause: impl Into<String>) -> Self {
        Self::new(Outcome::Refused, Kind::Input, cause.into())
    }

    /// The work was judged, and did not pass.
    pub fn negative(cause: impl Into<String>) -> Self {
        Self::new(Outcome::Negative, Kind::Other, cause.into())
    }

    /// Nothing was decided: a time-out, an interruption, a fault of the set-up.
    pub fn inconclusive(cause: impl Into<String>) -> Self {
        Self::new(Outcome::Inconclusive, Kind::Other, cause.into())
    }

    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.kind = kind;
        if kind == Kind::DiskFull {
            self.hint = Some(DISK_FULL.into());
        }
        self
    }

    pub fn caused_by(
        mut self,
        kind: Kind,
        source: impl std::error::Error + Send + Sync + 'static,
    ) -> Self {
        self.source = Some(Arc::new(source));
        self.of_kind(kind)
    }

    /// A full disk keeps its own hint, since any other advice is then beside the point.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        if self.kind != Kind::DiskFull {
            self.hint = Some(hint.into());
        }
        self
    }

    /// The error in one line for the log. It stops before any later line or quoted value, which is
    /// where a cause has a program's output or a user's text.
    pub fn summary(&self) -> String {
        let whole = match &self.source {
            Some(source) if source.is::<ProgramFailure>() => source.to_string(),
            _ => self.cause.clone(),
        };
        whole.split(['\n', '"']).next().unwrap_or_default().into()
    }

    /// Says what was being done when this happened.
    pub fn during(self, what: impl Display) -> Self {
        Self {
            cause: format!("{what}: {}", self.cause),
            ..self
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

/// Turns a library's error into ours.
pub trait Context<T> {
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| {
            Error::refused(format!("{what}: {error}")).caused_by(Kind::of(&error), error)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kind_comes_from_the_source_and_not_from_the_words() {
        let failed = |source: IoError| Err::<(), _>(source).context("cannot write").unwrap_err();
        for full in [IoKind::StorageFull, IoKind::QuotaExceeded] {
            let error = failed(full.into()).during("landing").hint("try again");
            assert_eq!(error.kind, Kind::DiskFull);
            assert_eq!(error.hint.as_deref(), Some(DISK_FULL));
            assert!(error.source.unwrap().is::<IoError>());
        }
        let words = "No space left on device: quota exceeded";
        assert_eq!(failed(IoError::other(words)).hint, None);
        assert_eq!(Error::refused(words).hint, None);
    }

    #[test]
    fn the_errors_of_other_releases_are_read() {
        for more in ["", r#","kind":"from_the_future""#] {
            let stored = format!(r#"{{"outcome":"negative","cause":"no","hint":null{more}}}"#);
            let read: Error = serde_json::from_str(&stored).unwrap();
            assert_eq!(read, Error::negative("no"));
        }
        let busy = Error::refused("no").caused_by(Kind::Busy, IoError::other("locked"));
        assert_eq!(
            serde_json::to_string(&busy).unwrap(),
            r#"{"outcome":"refused","cause":"no","hint":null,"kind":"busy"}"#
        );
    }
}
