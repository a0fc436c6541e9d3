//! The one error type: a cause, a hint and the exit code that it stands for.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

pub const DISK_FULL: &str = "the disk is full: free some space, and try again";

/// How a command ended. The numbers are its exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done = 0,
    Negative = 1,
    Refused = 2,
    Inconclusive = 3,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub outcome: Outcome,
    pub cause: String,
    pub hint: Option<String>,
}

impl Error {
    /// Bad input, or a precondition that does not hold.
    pub fn refused(cause: impl Into<String>) -> Self {
        let cause = cause.into();
        // Any write can meet it, git's too, and whatever else a caller would advise is then beside
        // the point.
        let is_full = [
            "No space left on device",
            "Out of diskspace",
            "quota exceeded",
        ]
        .iter()
        .any(|words| cause.contains(words));
        Self {
            outcome: Outcome::Refused,
            cause,
            hint: is_full.then(|| DISK_FULL.into()),
        }
    }

    /// The work was judged, and found wanting.
    pub fn negative(cause: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::Negative,
            ..Self::refused(cause)
        }
    }

    /// Nothing was decided: a time-out, an interruption, a fault of the set-up.
    pub fn inconclusive(cause: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::Inconclusive,
            ..Self::refused(cause)
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: self
                .hint
                .filter(|hint| hint == DISK_FULL)
                .or(Some(hint.into())),
            ..self
        }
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

impl<T, E: std::error::Error> Context<T> for Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Error::refused(format!("{what}: {error}")))
    }
}
