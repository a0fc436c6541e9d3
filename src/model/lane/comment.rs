//! Comments on lines of a diff, by the operator or by a second agent.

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
    /// The agent that made it. Such a comment is an opinion, and never evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
}

impl Spot {
    pub fn is_at(&self, other: &Spot) -> bool {
        (&self.path, self.line, self.removed) == (&other.path, other.line, other.removed)
    }
}

/// Takes the findings of a new review. The operator's own comments stay, and keep their lines.
pub fn replace_findings(comments: &mut Vec<Comment>, findings: &[Comment]) {
    comments.retain(|comment| comment.reviewer.is_none());
    for finding in findings {
        if !comments.iter().any(|other| other.spot.is_at(&finding.spot)) {
            comments.push(finding.clone());
        }
    }
}

pub fn message<'a>(heading: &str, comments: impl IntoIterator<Item = &'a Comment>) -> String {
    let mut message = format!("{heading}\n");
    for Comment { spot, text, .. } in comments {
        let removed = if spot.removed {
            " (a line that you removed)"
        } else {
            ""
        };
        let _ = writeln!(
            message,
            "\n{}:{}{removed}\n> {}\n\n{text}",
            spot.path,
            spot.line,
            spot.code.trim()
        );
    }
    message
}
