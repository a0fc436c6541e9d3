//! Checks that look at a file or at git, and run no command.

use serde::{Deserialize, Serialize};

use super::plan::{Globs, Match};
use super::verdict;
use crate::model::base::ids::Digest;
use crate::model::base::snapshot::Snapshot;
use crate::model::base::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assertion {
    File(FileAssertion),
    Git(GitAssertion),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FileAssertion {
    pub path: String,
    pub absent: bool,
    pub size: Option<u64>,
    pub sha256: Option<String>,
    pub text: Vec<Match>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GitAssertion {
    pub clean: Option<bool>,
    pub branch: Option<String>,
    /// The start of HEAD's id.
    pub revision: Option<String>,
    /// Each must match something that the lane changed.
    pub changed: Globs,
    pub unchanged: Globs,
}

pub struct FileFacts {
    pub size: u64,
    pub digest: Digest,
    pub bytes: Vec<u8>,
}

impl Assertion {
    /// Whether the assertion depends on the lane's HEAD. The same files can have different HEADs,
    /// and a merged result has none.
    pub fn is_about_head(&self) -> bool {
        matches!(self, Self::Git(git)
            if git.clean.is_some() || git.branch.is_some() || git.revision.is_some())
    }

    pub fn describe(&self) -> String {
        let parts = match self {
            Self::File(file) => vec![
                Some(format!(
                    "{} {}",
                    file.path,
                    if file.absent { "is absent" } else { "exists" }
                )),
                file.size.map(|size| format!("has {size} bytes")),
                file.sha256
                    .as_ref()
                    .map(|digest| format!("has the SHA-256 {digest}")),
                file.text
                    .iter()
                    .map(Match::describe)
                    .reduce(|all, more| format!("{all}, {more}")),
            ],
            Self::Git(git) => vec![
                git.clean.map(|clean| {
                    if clean {
                        "all is committed"
                    } else {
                        "something is uncommitted"
                    }
                    .into()
                }),
                git.branch
                    .as_ref()
                    .map(|branch| format!("the branch is {branch}")),
                git.revision
                    .as_ref()
                    .map(|revision| format!("HEAD is {revision}")),
                (!git.changed.is_empty()).then(|| format!("changed: {}", git.changed.0.join(" "))),
                (!git.unchanged.is_empty())
                    .then(|| format!("unchanged: {}", git.unchanged.0.join(" "))),
            ],
        };
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl FileAssertion {
    /// Describes each part of the assertion that fails. `found` is `None` if the file does not
    /// exist.
    pub fn faults(&self, found: Option<&FileFacts>) -> Vec<String> {
        let faults = match (found, self.absent) {
            (None, true) => Vec::new(),
            (None, false) => vec!["does not exist".to_owned()],
            (Some(_), true) => vec!["exists".to_owned()],
            (Some(file), false) => {
                let size = self
                    .size
                    .filter(|size| *size != file.size)
                    .map(|size| format!("has {} bytes, not {size}", file.size));
                let other = self
                    .sha256
                    .as_ref()
                    .filter(|digest| !digest.eq_ignore_ascii_case(&file.digest.0));
                let words = self.text.iter().filter_map(|wanted| {
                    verdict::mismatch(wanted, &file.bytes)
                        .unwrap_or_else(|error| Some(error.to_string()))
                });
                size.into_iter()
                    .chain(other.map(|_| format!("has the SHA-256 {}", file.digest)))
                    .chain(words)
                    .collect()
            }
        };
        faults
            .iter()
            .map(|fault| format!("{} {fault}", self.path))
            .collect()
    }
}

impl GitAssertion {
    pub fn faults(
        &self,
        snapshot: &Snapshot,
        uncommitted: &[String],
        changed: &[String],
    ) -> Vec<String> {
        let branch = snapshot.branch.as_deref().unwrap_or("none");
        let touched = self.unchanged.matching(changed);
        let untouched = self.changed.0.iter().filter(|pattern| {
            Globs(vec![pattern.to_string()])
                .matching(changed)
                .is_empty()
        });
        let mut faults = Vec::new();
        if self.clean == Some(true) && !uncommitted.is_empty() {
            faults.push(format!("uncommitted: {}", text::list(uncommitted)));
        }
        if self.clean == Some(false) && uncommitted.is_empty() {
            faults.push("all is committed".into());
        }
        if self.branch.is_some() && self.branch != snapshot.branch {
            faults.push(format!("the branch is {branch}"));
        }
        if let Some(start) = &self.revision
            && !snapshot.head.0.starts_with(start)
        {
            faults.push(format!("HEAD is {}", snapshot.head.short()));
        }
        if !touched.is_empty() {
            faults.push(format!("changed: {}", text::list(&touched)));
        }
        for pattern in untouched {
            faults.push(format!("nothing changed in {pattern}"));
        }
        faults
    }
}
