//! Tells whether a symbolic link stays within the worktree.

/// `path` is the link's own, from the worktree's top.
pub fn leads_out(path: &str, target: &str) -> bool {
    if target.starts_with('/') {
        return true;
    }
    let mut depth = path.matches('/').count();
    let mut has_descended = false;
    for part in target.split('/') {
        match part {
            "" | "." => {}
            // The folder before it may be a link itself, so there is no telling where this goes.
            ".." if has_descended || depth == 0 => return true,
            ".." => depth -= 1,
            _ if part.eq_ignore_ascii_case(".git") => return true,
            _ => has_descended = true,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_link_that_provably_stays_inside_is_free() {
        for (path, target, expected) in [
            ("a", "b", false),
            ("docs/a", "../README.md", false),
            ("docs/a", "../../app/data", true),
            ("a", "/etc/hosts", true),
            ("a", "here/../b", true),
            ("docs/a", "../.git/config", true),
        ] {
            assert_eq!(
                super::leads_out(path, target),
                expected,
                "{path} -> {target}"
            );
        }
    }
}
