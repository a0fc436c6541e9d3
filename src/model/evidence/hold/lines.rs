//! Finds secrets and conflict markers among the lines that a lane added to a file.

use std::collections::HashSet;

use crate::model::base::secrets::{self, Secrets};

/// In these files a line of seven equals signs underlines a heading.
const PROSE_EXTENSIONS: [&str; 6] = [".md", ".markdown", ".rst", ".txt", ".adoc", ".mdx"];

/// Describes each secret in `new` that `old` lacks, without repeating it.
pub fn added_secrets(old: &str, new: &str, known: &Secrets) -> Vec<String> {
    let line_at = |offset: usize| new[..offset].matches('\n').count() + 1;
    let found = secrets::find_by_form(new)
        .into_iter()
        .chain(known.find(new));
    let mut added: Vec<_> = found
        .filter(|secret| !old.contains(&new[secret.range.clone()]))
        .take(20)
        .collect();
    added.sort_by_key(|secret| secret.range.start);
    added
        .iter()
        .map(|secret| format!("line {} has {}", line_at(secret.range.start), secret.what))
        .collect()
}

/// Describes each conflict marker in `new` that `old` lacks.
pub fn added_markers(path: &str, old: &str, new: &str) -> Vec<String> {
    let is_prose = !path.contains('.')
        || PROSE_EXTENSIONS
            .iter()
            .any(|extension| path.ends_with(extension));
    if !["<<<<<<<", ">>>>>>>", "|||||||", "======="]
        .iter()
        .any(|marker| new.contains(marker))
    {
        return Vec::new();
    }
    let before: HashSet<&str> = markers(old, is_prose)
        .into_iter()
        .map(|(_, line)| line)
        .collect();
    let added = markers(new, is_prose)
        .into_iter()
        .filter(|(_, line)| !before.contains(line));
    added
        .take(20)
        .map(|(number, line)| format!("line {number} is {line}"))
        .collect()
}

/// Each conflict marker with the number of its line.
fn markers(text: &str, is_prose: bool) -> Vec<(usize, &str)> {
    let lines: Vec<&str> = text.lines().collect();
    let is_a_heading = |at: usize| lines.get(at).is_some_and(|line| line.chars().count() == 7);
    let mut found = Vec::new();
    for (at, line) in lines.iter().copied().enumerate() {
        let label = ["<<<<<<<", ">>>>>>>", "|||||||"]
            .iter()
            .find_map(|marker| line.strip_prefix(marker));
        let is_a_divider = line == "=======" && !is_prose && !is_a_heading(at.wrapping_sub(1));
        if is_a_divider || label.is_some_and(|label| label.is_empty() || label.starts_with(' ')) {
            found.push((at + 1, line));
        }
    }
    found
}

/// Describes each focused test in `new` that `old` lacks. A runner runs such a test, and skips the
/// others.
pub fn added_focus(old: &str, new: &str) -> Vec<String> {
    let starts = [
        "it.only",
        "test.only",
        "describe.only",
        "suite.only",
        "context.only",
        "fit(\"",
        "fit('",
        "fdescribe(",
    ];
    let is_focused = |line: &str| {
        starts
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    let added = (1..)
        .zip(new.lines())
        .filter(|(_, line)| is_focused(line) && !old.contains(line.trim()));
    let describe = |(number, _): (usize, &str)| {
        format!("line {number} focuses on one test, so others do not run")
    };
    added.take(20).map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_conflict_is_found_and_a_heading_is_not() {
        let count = |path, old, new| added_markers(path, old, new).len();
        assert_eq!(count("a.py", "", "a\r\n=======\r\nb\r\n"), 1);
        assert_eq!(count("a.md", "", "a\n||||||| base\nb\n>>>>>>> main\n"), 2);
        assert_eq!(count("a.rst", "", "Pricing\n=======\n>>>>>>>>\n"), 0);
        assert_eq!(count("a.py", "", "\"\"\"\nExample\n=======\n\"\"\"\n"), 0);
        assert_eq!(count("a.md", "<<<<<<< HEAD\n", "More\n<<<<<<< HEAD\n"), 0);
    }

    #[test]
    fn a_secret_is_named_by_its_line_and_never_repeated() {
        let known = Secrets::among([("SHOP_TOKEN".into(), "q8Zr41xw77Lm".into())]);
        let token = format!("ghp_{}", "a1B2".repeat(9));
        let new = format!("one\nkey = 'q8Zr41xw77Lm'\n{token}\n");
        let found = added_secrets("", &new, &known);
        assert_eq!(
            found,
            [
                "line 2 has the value of SHOP_TOKEN",
                "line 3 has a GitHub token"
            ]
        );
        assert_eq!(added_secrets(&new, &new, &known), [""; 0]);
    }
}
