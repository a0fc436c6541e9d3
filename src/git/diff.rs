//! Differences between trees.

use super::run::{Git, both};
use super::{Repo, Scratch, fields, lossy};
use crate::model::base::change::{ChangeKind, FileChange, LineCount, Side};
use crate::model::base::error::Result;
use crate::model::base::ids::{BlobId, TreeId};
use crate::model::evidence::notice::EditedLine;

impl Repo {
    pub fn changes(
        &self,
        from: &TreeId,
        to: &TreeId,
        scratch: Option<&Scratch>,
    ) -> Result<Vec<FileChange>> {
        if from == to {
            return Ok(Vec::new());
        }
        match self.small_diff(from, to, scratch) {
            Some(diff) => Ok(diff.changes),
            None => self.changes_by_git(from, to, scratch),
        }
    }

    pub(super) fn changes_by_git(
        &self,
        from: &TreeId,
        to: &TreeId,
        scratch: Option<&Scratch>,
    ) -> Result<Vec<FileChange>> {
        Ok(parse(&self.list_changes(from, to, scratch).bytes()?))
    }

    fn list_changes(&self, from: &TreeId, to: &TreeId, scratch: Option<&Scratch>) -> Git {
        self.seeing(scratch).args([
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "--raw",
            "--numstat",
            "--ignore-submodules=none",
            &from.0,
            &to.0,
        ])
    }

    /// The changes, and the added and removed lines that have one of `signs` in them.
    pub fn changes_and_lines<'a>(
        &self,
        signs: impl Iterator<Item = &'a str>,
        from: &TreeId,
        to: &TreeId,
        scratch: Option<&Scratch>,
    ) -> Result<(Vec<FileChange>, Vec<EditedLine>)> {
        if from == to {
            return Ok(Default::default());
        }
        let signs: Vec<_> = signs.collect();
        if let Some(diff) = self.small_diff(from, to, scratch) {
            let edited = String::from_utf8_lossy(&diff.edited_text);
            if !signs.iter().any(|sign| edited.contains(sign)) {
                return Ok((diff.changes, Vec::new()));
            }
        }
        let pattern = signs
            .iter()
            .map(|sign| {
                sign.replace('[', "\\[")
                    .replace('(', "\\(")
                    .replace('.', "\\.")
            })
            .collect::<Vec<_>>()
            .join("|");
        let diff = [
            "diff-tree",
            "-p",
            "-M",
            "-U0",
            "--no-prefix",
            "-G",
            &pattern,
            &from.0,
            &to.0,
        ];
        let search = self
            .seeing(scratch)
            .config(&["core.quotePath=false", "core.bigFileThreshold=4m"])
            .args(diff);
        let (patch, listing) = both(
            || search.line(),
            || self.list_changes(from, to, scratch).bytes(),
        );
        let changes = parse(&listing?);
        let patch = patch?;
        let mut lines = Vec::new();
        let mut path = "";
        let mut in_header = false;
        let mut within = "";
        let mut rest = patch.lines();
        while let Some(line) = rest.next() {
            within = line
                .strip_prefix("@@ ")
                .and_then(|hunk| hunk.split_once("@@"))
                .map_or(within, |(_, heading)| heading);
            in_header = line.starts_with("diff ") || (in_header && !line.starts_with("@@"));
            match line.split_at_checked(if in_header { 4 } else { 1 }) {
                Some(("--- " | "+++ ", name)) if name != "/dev/null" => {
                    path = name.trim_end_matches('\t')
                }
                Some((mark @ ("+" | "-"), text))
                    if text.len() < 500 && signs.iter().any(|sign| text.contains(sign)) =>
                {
                    let following = rest
                        .clone()
                        .map_while(|next| next.strip_prefix(mark).filter(|text| text.len() < 500));
                    lines.push(EditedLine {
                        path: path.into(),
                        added: mark == "+",
                        text: text.into(),
                        following: following.take(12).collect::<Vec<_>>().join("\n"),
                        within: within.into(),
                    })
                }
                _ => {}
            }
        }
        Ok((changes, lines))
    }

    pub fn files(&self, tree: &TreeId, scratch: Option<&Scratch>) -> Result<Vec<(String, Side)>> {
        let file = |entry: String| {
            let (facts, path) = entry.split_once('\t')?;
            let [mode, _, id] = *facts.split(' ').collect::<Vec<_>>() else {
                return None;
            };
            Some((path.into(), side(mode, id)))
        };
        Ok(fields(
            &self
                .seeing(scratch)
                .args(["ls-tree", "-r", "-z", "--full-tree", &tree.0])
                .bytes()?,
        )
        .map(lossy)
        .filter_map(file)
        .collect())
    }

    /// A patch that `git apply` takes.
    pub fn patch(&self, from: &TreeId, to: &TreeId, scratch: Option<&Scratch>) -> Result<Vec<u8>> {
        self.patch_with(3, from, to, scratch)
    }

    /// A patch for a reader who cannot open the files.
    pub fn patch_with_context(&self, from: &TreeId, to: &TreeId) -> Result<Vec<u8>> {
        self.patch_with(40, from, to, None)
    }

    fn patch_with(
        &self,
        context_lines: u32,
        from: &TreeId,
        to: &TreeId,
        scratch: Option<&Scratch>,
    ) -> Result<Vec<u8>> {
        let diff = [
            "diff-tree",
            "-p",
            &format!("-U{context_lines}"),
            "-M",
            "--ignore-submodules=none",
            &from.0,
            &to.0,
        ];
        self.seeing(scratch)
            .config(&["core.quotePath=false"])
            .args(diff)
            .bytes()
    }
}

/// All the raw entries come first, then the line counts in the same order.
fn parse(output: &[u8]) -> Vec<FileChange> {
    let mut fields = fields(output).map(lossy).peekable();
    let mut changes = Vec::new();
    while let Some(entry) = fields.next_if(|field| field.starts_with(':')) {
        let [old_mode, new_mode, old_id, new_id, status] =
            *entry[1..].split(' ').collect::<Vec<_>>()
        else {
            break;
        };
        let kind = match status.as_bytes().first() {
            Some(b'A') => ChangeKind::Added,
            Some(b'D') => ChangeKind::Deleted,
            Some(b'R') => ChangeKind::Renamed,
            _ => ChangeKind::Modified,
        };
        let from = fields.next_if(|_| kind == ChangeKind::Renamed);
        let path = fields.next().unwrap_or_default();
        changes.push(FileChange {
            path,
            kind,
            from,
            lines: None,
            old: side(old_mode, old_id),
            new: side(new_mode, new_id),
        });
    }
    for change in &mut changes {
        let entry = fields.next().unwrap_or_default();
        let mut counts = entry.split('\t').map(|count| count.parse().ok());
        if let (Some(Some(added)), Some(Some(removed))) = (counts.next(), counts.next()) {
            change.lines = Some(LineCount { added, removed });
        }
        if change.from.is_some() {
            fields.nth(1);
        }
    }
    changes
}

fn side(mode: &str, id: &str) -> Side {
    match mode {
        "000000" => Side::Absent,
        "160000" => Side::Submodule(id.into()),
        _ => Side::File {
            blob: BlobId(id.into()),
            mode: mode.into(),
        },
    }
}
