//! Holds: the changes of a lane that land only after the operator has accepted them.

pub mod doctests;
pub mod lines;
pub mod link;
pub mod rust_tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::base::change::Side;
use crate::model::base::error::Error;
use crate::model::base::text;

const MAX_LINES: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HoldKind {
    Tests,
    Config,
    Secret,
    Link,
    Markers,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub kind: HoldKind,
    pub text: String,
    pub paths: Vec<String>,
    /// What the operator reads before accepting. Secrets are masked.
    pub lines: Vec<String>,
    /// The lane's version of each file that an acceptance would cover.
    pub files: BTreeMap<String, Side>,
}

/// One file's reason for a hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub kind: HoldKind,
    pub path: String,
    pub version: Side,
    pub lines: Vec<String>,
}

/// The operator's acceptance of exactly these versions of these files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Acceptance {
    pub kind: HoldKind,
    pub text: String,
    pub files: BTreeMap<String, Side>,
    /// The reason that was given to `land --anyway`.
    pub reason: Option<String>,
}

impl HoldKind {
    /// A few words for a lane's row.
    pub fn summary(self) -> &'static str {
        match self {
            Self::Tests => "changed what the tests expect",
            Self::Config => "weakens the project's checks",
            Self::Secret => "adds a secret",
            Self::Link => "adds a link that leads out of the worktree",
            Self::Markers => "adds conflict markers",
        }
    }
}

impl Hold {
    pub fn acceptance(&self, reason: Option<&str>) -> Acceptance {
        Acceptance {
            kind: self.kind,
            text: self.text.clone(),
            files: self.files.clone(),
            reason: reason.map(String::from),
        }
    }

    /// Adds lines to read, and says so if there are too many to show.
    pub fn add_lines(&mut self, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            match self.lines.len() {
                ..MAX_LINES => self.lines.push(text::cut(&line, 200)),
                MAX_LINES => self.lines.push("… `sluice diff` shows the rest".into()),
                _ => break,
            }
        }
    }
}

impl Acceptance {
    pub fn describe(&self) -> String {
        match &self.reason {
            Some(reason) => format!("{} ({reason})", self.text),
            None => self.text.clone(),
        }
    }
}

pub fn is_accepted(accepted: &[Acceptance], kind: HoldKind, path: &str, version: &Side) -> bool {
    accepted
        .iter()
        .any(|acceptance| acceptance.kind == kind && acceptance.files.get(path) == Some(version))
}

/// One hold for each kind among the findings that have not been accepted.
pub fn of_findings(findings: &[Finding], accepted: &[Acceptance]) -> Vec<Hold> {
    let mut by_kind: BTreeMap<HoldKind, Vec<&Finding>> = BTreeMap::new();
    for finding in findings {
        if !is_accepted(accepted, finding.kind, &finding.path, &finding.version) {
            by_kind.entry(finding.kind).or_default().push(finding);
        }
    }
    let hold = |(kind, findings): (HoldKind, Vec<&Finding>)| {
        let files: BTreeMap<_, _> = findings
            .iter()
            .map(|finding| (finding.path.clone(), finding.version.clone()))
            .collect();
        let paths: Vec<_> = files.keys().cloned().collect();
        let text = format!("the lane {}: {}", kind.summary(), text::list(&paths));
        let mut hold = Hold {
            kind,
            text,
            paths,
            lines: Vec::new(),
            files,
        };
        for finding in findings {
            hold.add_lines(
                finding
                    .lines
                    .iter()
                    .map(|line| format!("{}: {line}", finding.path)),
            );
        }
        hold
    };
    by_kind.into_iter().map(hold).collect()
}

/// Why a lane with these holds cannot land or be pushed.
pub fn refusal(lane: &str, holds: &[Hold]) -> Error {
    let reasons: Vec<_> = holds.iter().map(|hold| hold.text.as_str()).collect();
    Error::inconclusive(format!("it is held, because {}", reasons.join("; and "))).hint(format!(
        "`sluice accept {lane}` shows the lines, and asks whether to accept them"
    ))
}
