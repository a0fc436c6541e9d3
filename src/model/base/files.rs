//! A snapshot's files, as a tree to fold and as a list to search.

use std::collections::BTreeSet;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;

use super::change::Side;

/// Scoring is slow, so only this many of the matches are scored: those that look best at a glance.
const MAX_SCORED: usize = 1_500;

#[derive(Clone, Debug, PartialEq)]
pub struct FileRow {
    pub path: String,
    pub depth: usize,
    /// Absent for a folder.
    pub content: Option<Side>,
}

/// `files` are in git's order. Only the `open` folders show what is in them.
pub fn tree(files: &[(String, Side)], open: &BTreeSet<String>) -> Vec<FileRow> {
    let mut rows = Vec::new();
    let mut previous = "";
    'files: for (path, content) in files {
        let before = std::mem::replace(&mut previous, path);
        let mut depth = 0;
        for (end, _) in path.match_indices('/') {
            if !before.starts_with(&path[..=end]) {
                rows.push(FileRow {
                    path: path[..end].into(),
                    depth,
                    content: None,
                });
            }
            if !open.contains(&path[..end]) {
                continue 'files;
            }
            depth += 1;
        }
        rows.push(FileRow {
            path: path.clone(),
            depth,
            content: Some(content.clone()),
        });
    }
    rows
}

/// The files of a listing, made ready for one search after another.
#[derive(Default)]
pub struct Finder {
    /// Every path in lower case, end to end.
    text: String,
    /// Shortest first.
    all: Vec<Entry>,
    /// The last query and its matches. A longer query matches no other file.
    last: (String, Vec<Entry>),
}

#[derive(Clone, Copy)]
struct Entry {
    /// Its place in the listing.
    file: usize,
    /// Where its path starts in `text`.
    start: usize,
    /// Where its file name starts in `text`.
    name: usize,
    end: usize,
}

fn has_subsequence(text: &str, query: &str) -> bool {
    let mut rest = text.bytes();
    query.bytes().all(|wanted| rest.any(|byte| byte == wanted))
}

impl Finder {
    pub fn new(files: &[(String, Side)]) -> Self {
        let mut finder = Self::default();
        let mut order = Vec::from_iter(0..files.len());
        order.sort_by_key(|file| files[*file].0.len());
        for file in order {
            let start = finder.text.len();
            let path = &files[file].0;
            finder.text += path;
            let name = start + path.rfind('/').map_or(0, |slash| slash + 1);
            finder.all.push(Entry {
                file,
                start,
                name,
                end: finder.text.len(),
            });
        }
        finder.text.make_ascii_lowercase();
        finder
    }

    /// The best matches first, and how many there are in all. `files` are those that it was made
    /// from.
    pub fn search(&mut self, files: &[(String, Side)], query: &str) -> (Vec<FileRow>, usize) {
        let query = query.to_ascii_lowercase().replace(' ', "");
        let narrows = !self.last.0.is_empty() && query.starts_with(&self.last.0);
        let among = if narrows { &self.last.1 } else { &self.all };
        // Matches fall into four classes, best first: by whether the path contains the query
        // unbroken, and then by whether the file name alone matches.
        let mut classes: [Vec<usize>; 4] = Default::default();
        let mut found = Vec::with_capacity(among.len());
        for &entry in among {
            let Entry {
                file,
                start,
                name,
                end,
            } = entry;
            let path = &self.text[start..end];
            if !has_subsequence(path, &query) {
                continue;
            }
            found.push(entry);
            if classes[0].len() < MAX_SCORED {
                let class = 2 * usize::from(!path.contains(&query))
                    + usize::from(!has_subsequence(&self.text[name..end], &query));
                classes[class].push(file);
            }
        }
        let ranked = classes
            .iter()
            .enumerate()
            .flat_map(|(class, files)| files.iter().map(move |file| (class, *file)));
        let mut best = Vec::from_iter(ranked.take(MAX_SCORED));
        let matcher = SkimMatcherV2::default().ignore_case();
        best.sort_by_cached_key(|(class, file)| {
            (
                class / 2,
                -matcher.fuzzy_match(&files[*file].0, &query).unwrap_or(0),
            )
        });
        let row = |(_, file): (usize, usize)| FileRow {
            path: files[file].0.clone(),
            depth: 0,
            content: Some(files[file].1.clone()),
        };
        let count = found.len();
        self.last = (query, found);
        (best.into_iter().map(row).collect(), count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_fold_and_the_likeliest_match_comes_first() {
        let files = [
            "a.rs",
            "docs/lexer.md",
            "src/lex/mod.rs",
            "src/lib.rs",
            "src/long_example.rs",
        ]
        .map(|path| (path.to_owned(), Side::Absent));
        let paths = |rows: Vec<FileRow>| rows.into_iter().map(|row| row.path).collect::<Vec<_>>();
        assert_eq!(
            paths(tree(&files, &["src".into()].into())),
            [
                "a.rs",
                "docs",
                "src",
                "src/lex",
                "src/lib.rs",
                "src/long_example.rs"
            ]
        );
        let mut finder = Finder::new(&files);
        assert_eq!(finder.search(&files, "l").1, 4);
        assert_eq!(paths(finder.search(&files, "LexMod").0), ["src/lex/mod.rs"]);
        assert_eq!(
            paths(finder.search(&files, "lex").0).last().unwrap(),
            "src/long_example.rs"
        );
    }
}
