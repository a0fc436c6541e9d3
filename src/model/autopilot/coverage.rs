//! Whether a file differs from a conflicted merge only within the parts that conflict.

use std::collections::BTreeSet;

/// A resolution may be a little longer than the two sides together, and no more.
const SPARE_LINES: usize = 3;
const SPARE_BYTES: usize = 200;

/// The labels on the markers of a merge, which tell them from the file's own lines.
pub struct Labels<'a> {
    pub ours: &'a str,
    pub theirs: &'a str,
}

enum Part<'a> {
    Agreed(Vec<&'a [u8]>),
    Conflict { lines: usize, bytes: usize },
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.split_inclusive(|byte| *byte == b'\n').collect()
}

/// After a rename, git adds `:` and the path to the label.
fn is_marker(line: &[u8], sign: u8, label: &str) -> bool {
    let length = line.iter().take_while(|byte| **byte == sign).count();
    length > 0 && line[length..].starts_with(format!(" {label}").as_bytes())
}

fn parts<'a>(marked: &'a [u8], labels: &Labels) -> Vec<Part<'a>> {
    let mut parts = vec![Part::Agreed(Vec::new())];
    for line in lines(marked) {
        match parts.last_mut() {
            Some(Part::Agreed(_)) if is_marker(line, b'<', labels.ours) => {
                parts.push(Part::Conflict { lines: 0, bytes: 0 });
            }
            Some(Part::Agreed(agreed)) => agreed.push(line),
            Some(Part::Conflict { .. }) if is_marker(line, b'>', labels.theirs) => {
                parts.push(Part::Agreed(Vec::new()));
            }
            Some(Part::Conflict { lines, bytes }) => {
                *lines += 1;
                *bytes += line.len();
            }
            None => {}
        }
    }
    parts
}

pub fn has_conflict(marked: &[u8], labels: &Labels) -> bool {
    parts(marked, labels).len() > 1
}

/// False too if `marked` has no conflict, since then no change to it is a resolution.
pub fn is_only_resolved(marked: &[u8], resolved: &[u8], labels: &Labels) -> bool {
    let parts = parts(marked, labels);
    let resolved = lines(resolved);
    let has_markers = resolved
        .iter()
        .any(|line| is_marker(line, b'<', labels.ours) || is_marker(line, b'>', labels.theirs));
    if parts.len() == 1 || has_markers {
        return false;
    }
    // The lines of `resolved` at which the parts so far can end.
    let mut ends = BTreeSet::from([0]);
    for part in &parts {
        let mut next = BTreeSet::new();
        for start in ends {
            match part {
                Part::Agreed(agreed) if resolved[start..].starts_with(agreed) => {
                    next.insert(start + agreed.len());
                }
                Part::Agreed(_) => {}
                Part::Conflict { lines, bytes } => {
                    next.insert(start);
                    let mut used = 0;
                    let candidates = resolved[start..].iter().take(lines + SPARE_LINES);
                    for (count, line) in candidates.enumerate() {
                        used += line.len();
                        if used > bytes + SPARE_BYTES {
                            break;
                        }
                        next.insert(start + count + 1);
                    }
                }
            }
        }
        ends = next;
    }
    ends.contains(&resolved.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKED: &str = "a\n<<<<<<< lane\nours\n=======\ntheirs\n>>>>>>> base\nb\nb\n\
        <<<<<<< lane:old\nx\n||||||| fork\ny\n=======\nz\n>>>>>>> base:new\n";

    #[test]
    fn only_the_conflicting_parts_may_change() {
        let labels = Labels {
            ours: "lane",
            theirs: "base",
        };
        let long_line = format!("a\n{}\nb\nb\n", "x".repeat(400));
        for (resolved, is_covered) in [
            ("a\nours\ntheirs\nb\nb\nx\nz\n", true),
            ("a\nours and theirs\nb\nb\nz", true),
            ("a\nb\nb\n", true),
            ("a\nb\nb\nb\n", true),
            ("A\nours\nb\nb\nx\n", false),
            ("new\na\nours\nb\nb\nx\n", false),
            ("a\nours\nb\nx\n", false),
            ("a\nours\nb\nnew\nb\nx\n", false),
            ("a\n1\n2\n3\n4\n5\n6\n7\nb\nb\n", false),
            (&long_line, false),
            (MARKED, false),
            ("", false),
        ] {
            let found = is_only_resolved(MARKED.as_bytes(), resolved.as_bytes(), &labels);
            assert_eq!(found, is_covered, "{resolved:?}");
        }
        let own_markers = b"<<<<<<< HEAD\nx\n=======\n>>>>>>> other\n";
        assert!(!is_only_resolved(own_markers, b"anything\n", &labels));
    }
}
