//! A snapshot's files, as a tree to fold and as a list to search.

use std::collections::BTreeSet;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::change::Side;

/// Scoring is slow, so only this many of the matches are scored: those that look best at a glance.
const SCORED: usize = 1_500;

#[derive(Clone, Debug, PartialEq)]
pub struct FileRow {
    pub path: String,
    pub depth: usize,
    /// Absent for a folder.
    pub content: Option<Side>,
}

/// `files` are in git's order. Only the `open` folders show what is in them.
pub fn tree(files: &[(String, Side)], open: &BTreeSet<String>) -> Vec<FileRow> {
    let (mut rows, mut previous) = (Vec::new(), "");
    'files: for (path, content) in files {
        let before = std::mem::replace(&mut previous, path);
        let mut depth = 0;
        for (end, _) in path.match_indices('/') {
            if !before.starts_with(&path[..=end]) {
                rows.push(FileRow { path: path[..end].into(), depth, content: None });
            }
            if !open.contains(&path[..end]) {
                continue 'files;
            }
            depth += 1;
        }
        rows.push(FileRow { path: path.clone(), depth, content: Some(content.clone()) });
    }
    rows
}

/// The best matches first, and how many there are in all.
pub fn search(files: &[(String, Side)], query: &str) -> (Vec<FileRow>, usize) {
    let query = query.to_ascii_lowercase().replace(' ', "");
    let holds = |text: &str| {
        let mut rest = text.bytes();
        query.bytes().all(|wanted| rest.any(|byte| byte.to_ascii_lowercase() == wanted))
    };
    let glance =
        |path: &str| (!path.contains(&query), !holds(path.rsplit('/').next().unwrap_or(path)), path.len());
    let mut found: Vec<_> =
        files.iter().filter(|(path, _)| holds(path)).map(|file| (glance(&file.0), file)).collect();
    let count = found.len();
    if count > SCORED {
        found.select_nth_unstable_by_key(SCORED, |(rank, _)| *rank);
        found.truncate(SCORED);
    }
    let matcher = SkimMatcherV2::default().ignore_case();
    found.sort_by_cached_key(|(rank, (path, _))| {
        (rank.0, -matcher.fuzzy_match(path, &query).unwrap_or(0), *rank, path)
    });
    (
        found
            .iter()
            .map(|(_, (path, content))| FileRow {
                path: path.clone(),
                depth: 0,
                content: Some(content.clone()),
            })
            .collect(),
        count,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_fold_and_the_likeliest_match_comes_first() {
        let files = ["a.rs", "docs/lexer.md", "src/lex/mod.rs", "src/lib.rs", "src/long_example.rs"]
            .map(|path| (path.to_owned(), Side::Absent));
        let paths = |rows: Vec<FileRow>| rows.into_iter().map(|row| row.path).collect::<Vec<_>>();
        assert_eq!(
            paths(tree(&files, &["src".into()].into())),
            ["a.rs", "docs", "src", "src/lex", "src/lib.rs", "src/long_example.rs"]
        );
        assert_eq!(paths(search(&files, "LexMod").0), ["src/lex/mod.rs"]);
        assert_eq!(paths(search(&files, "lex").0).last().unwrap(), "src/long_example.rs");
    }
}
