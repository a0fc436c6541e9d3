//! Commands that agents read code with, and that can also write or run a program. Each passes only
//! with options that are known to do neither.

use crate::model::base::text::is_among;

const RG_OPTIONS: &str = "--files --files-with-matches --count --line-number --no-heading \
    --ignore-case --smart-case --fixed-strings --word-regexp --invert-match --only-matching \
    --hidden --no-ignore --glob --iglob --type --type-not --context --after-context \
    --before-context --max-count --max-depth --multiline --regexp --color --sort --";
/// Every letter but `z`, which runs decompressors, and `L`, which follows links.
const RG_LETTERS: &str = "ABCEFHINPSTUabcdefgilmnopqrstuvwx.";
const FIND_OPTIONS: &str = "-name -iname -path -ipath -regex -type -maxdepth -mindepth -size \
    -empty -newer -mtime -not -and -or -a -o -prune -print -print0";
const GIT_GREP_LETTERS: &str = "ABCEFGHILPWcehilnovw";

pub fn only_reads(words: &[String]) -> bool {
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let has_only = |args: &[&str], names: &str, letters: &str| {
        args.iter().all(|arg| match arg.strip_prefix('-') {
            None => true,
            Some(_) if is_among(names, arg.split('=').next().unwrap_or_default()) => true,
            Some(rest) => (rest.chars()).all(|c| c.is_ascii_digit() || letters.contains(c)),
        })
    };
    match &words[..] {
        ["rg", args @ ..] => has_only(args, RG_OPTIONS, RG_LETTERS),
        ["find", args @ ..] => has_only(args, FIND_OPTIONS, ""),
        ["git", "grep", args @ ..] => has_only(args, "--", GIT_GREP_LETTERS),
        ["sort", args @ ..] => has_only(args, "", "fhknrtuV"),
        ["sed", "-n", script, files @ ..] => {
            let prints_lines = |range: &str| {
                let lines = range.trim().strip_suffix('p').unwrap_or("?");
                lines
                    .chars()
                    .all(|c| c.is_ascii_digit() || ",$+".contains(c))
            };
            script.split(';').all(prints_lines) && !files.iter().any(|file| file.starts_with('-'))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::model::agent::rule::only_reads;

    #[test]
    fn a_reviewer_may_search_and_page_but_not_write_or_run() {
        for command in [
            "rg one",
            "rg --files -g '*.rs' | sort -u | head -20",
            "rg -nC2 --type=rust 'a|b' src 2>/dev/null",
            "sed -n '1,20p;40,$p' value",
            "nl -ba value | sed -n 5,9p",
            "git merge-base main HEAD && git diff | head",
            "git grep -n one -- src",
            "find . -maxdepth 2 -name '*.md' -not -path './target/*'",
        ] {
            assert!(only_reads(command), "{command}");
        }
        for command in [
            "rg --pre=sh one",
            "rg --hostname-bin sh one",
            "rg -nz one",
            "rg one /etc",
            "sed -n '1w out' value",
            "sed -n '1e id;2p' value",
            "sed -n 1p -i value",
            "find . -delete",
            "find . -fprint out",
            "find -L . -name key",
            "git grep -Osh one",
            "sort -o value value",
            "git diff | tee out",
            "cat value; touch made",
            "ls & touch made",
            "ls;",
        ] {
            assert!(!only_reads(command), "{command}");
        }
    }
}
