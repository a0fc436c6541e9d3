//! What differs between two trees.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use similar::{ChangeTag, TextDiff};

use super::ids::BlobId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    /// The path before a rename.
    pub from: Option<String>,
    /// Absent for a binary file.
    pub lines: Option<LineCount>,
    pub old: Side,
    pub new: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Deleted,
    Modified,
    Renamed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Absent,
    File { blob: BlobId, mode: String },
    Submodule(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineCount {
    pub added: usize,
    pub removed: usize,
}

impl FileChange {
    pub fn title(&self) -> String {
        self.from.as_ref().map_or_else(
            || self.path.clone(),
            |from| format!("{from} → {}", self.path),
        )
    }

    pub fn is_lock_file(&self) -> bool {
        [".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"]
            .iter()
            .any(|ending| self.path.ends_with(ending))
    }

    pub fn size(&self) -> String {
        self.lines
            .map_or_else(|| "binary".into(), |lines| lines.to_string())
    }
}

impl ChangeKind {
    pub fn letter(self) -> char {
        match self {
            Self::Added => 'A',
            Self::Deleted => 'D',
            Self::Modified => 'M',
            Self::Renamed => 'R',
        }
    }
}

impl LineCount {
    pub fn total(changes: &[FileChange]) -> Self {
        changes
            .iter()
            .filter_map(|change| change.lines)
            .fold(Self::default(), |sum, lines| Self {
                added: sum.added + lines.added,
                removed: sum.removed + lines.removed,
            })
    }
}

impl std::fmt::Display for LineCount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{} −{}", self.added, self.removed)
    }
}

/// When one of these changes, what `setup` installed is out of date.
pub const DEPENDENCY_FILES: [&str; 19] = [
    "*.lock",
    "*.lockb",
    "*.lockfile",
    "*-lock.json",
    "*-lock.yaml",
    "*.lock.json",
    "npm-shrinkwrap.json",
    "package.json",
    "go.mod",
    "go.sum",
    "requirements*.txt",
    "pyproject.toml",
    "setup.py",
    "Gemfile",
    "pom.xml",
    "Package.resolved",
    ".tool-versions",
    ".nvmrc",
    ".python-version",
];

/// Every path that the changes touch. A rename touches two.
pub fn paths(changes: &[FileChange]) -> Vec<String> {
    changes
        .iter()
        .flat_map(|change| change.from.iter().chain([&change.path]))
        .cloned()
        .collect()
}

/// What each path that the changes touch has become.
pub fn versions(changes: &[FileChange]) -> BTreeMap<String, Side> {
    let left = changes
        .iter()
        .filter_map(|change| Some((change.from.clone()?, Side::Absent)));
    left.chain(
        changes
            .iter()
            .map(|change| (change.path.clone(), change.new.clone())),
    )
    .collect()
}

/// One line of a unified diff, by its index in the old text, the new text or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffLine {
    Same { old: usize, new: usize },
    Removed { old: usize },
    Added { new: usize },
}

/// The hunks between two lists of lines, with three lines of context.
pub fn hunks(old: &[&str], new: &[&str]) -> Vec<Vec<DiffLine>> {
    // Past the time limit the diff is still right, only no longer the shortest.
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(1))
        .diff_slices(old, new);
    let line = |change: similar::Change<_>| {
        let old = change.old_index().unwrap_or(0);
        let new = change.new_index().unwrap_or(0);
        match change.tag() {
            ChangeTag::Equal => DiffLine::Same { old, new },
            ChangeTag::Delete => DiffLine::Removed { old },
            ChangeTag::Insert => DiffLine::Added { new },
        }
    };
    let hunk = |ops: &Vec<_>| {
        ops.iter()
            .flat_map(|op| diff.iter_changes(op))
            .map(line)
            .collect()
    };
    diff.grouped_ops(3).iter().map(hunk).collect()
}

/// Sets each removed line of a run beside the added line that took its place.
pub fn pair(run: &[DiffLine]) -> Vec<(Option<usize>, Option<usize>)> {
    let mut left = Vec::new();
    let mut right = Vec::new();
    for line in run {
        if let DiffLine::Same { old, .. } | DiffLine::Removed { old } = line {
            left.push(*old);
        }
        if let DiffLine::Same { new, .. } | DiffLine::Added { new } = line {
            right.push(*new);
        }
    }
    (0..left.len().max(right.len()))
        .map(|at| (left.get(at).copied(), right.get(at).copied()))
        .collect()
}

/// The bytes of each line that the other lacks. None, if the two have too little in common for that
/// to help.
pub fn changed_words(old: &str, new: &str) -> [Vec<Range<usize>>; 2] {
    let mut ranges = [Vec::new(), Vec::new()];
    if old.len() + new.len() > 2_000 {
        return ranges;
    }
    let words: [Vec<&str>; 2] = [old, new]
        .map(|line| unicode_segmentation::UnicodeSegmentation::split_word_bounds(line).collect());
    let diff = TextDiff::configure().diff_slices(&words[0], &words[1]);
    let offset = |side: usize, count: usize| {
        words[side][..count]
            .iter()
            .map(|word| word.len())
            .sum::<usize>()
    };
    for op in diff
        .ops()
        .iter()
        .filter(|op| diff.ratio() >= 0.5 && op.tag() != similar::DiffTag::Equal)
    {
        for (side, range) in [op.old_range(), op.new_range()]
            .into_iter()
            .enumerate()
            .filter(|(_, range)| !range.is_empty())
        {
            ranges[side].push(offset(side, range.start)..offset(side, range.end));
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_words_that_differ_are_marked() {
        let old = "let é = price / 10;";
        let new = "let é = (price + 5) / 10;";
        let [before, after] = super::changed_words(old, new);
        assert!(before.is_empty());
        assert_eq!(
            after
                .into_iter()
                .map(|range| &new[range])
                .collect::<String>()
                .replace(' ', ""),
            "(+5)"
        );
        assert!(super::changed_words("one", "two").iter().all(Vec::is_empty));
    }
}
