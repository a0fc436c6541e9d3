//! The operator's comments on lines of a diff.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spot {
    pub path: String,
    pub line: usize,
    /// The line was removed, so its number is the old file's.
    pub removed: bool,
    /// Quoted, since the number may be out of date by the time that it is read.
    pub code: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub spot: Spot,
    pub text: String,
}

impl Spot {
    pub fn is_at(&self, other: &Spot) -> bool {
        (&self.path, self.line, self.removed) == (&other.path, other.line, other.removed)
    }
}

pub fn message(comments: &[Comment]) -> String {
    let mut message = String::from("Review comments on your changes. Please address each.\n");
    for Comment { spot, text } in comments {
        let removed = if spot.removed {
            " (a line that you removed)"
        } else {
            ""
        };
        let _ = writeln!(
            message,
            "\n{}:{}{removed}\n> {}\n{text}",
            spot.path,
            spot.line,
            spot.code.trim()
        );
    }
    message
}
