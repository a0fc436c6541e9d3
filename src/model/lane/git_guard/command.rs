//! Reads a git command line for the actions that git's hooks would learn of too late, or not at
//! all.

/// git's own options whose value is the next word.
const OPTIONS_WITH_A_VALUE: [&str; 8] = [
    "-C",
    "-c",
    "--git-dir",
    "--work-tree",
    "--namespace",
    "--config-env",
    "--super-prefix",
    "--attr-source",
];
/// Frequent commands that need no judging. An alias cannot replace a built-in command.
const HARMLESS: [&str; 16] = [
    "add",
    "blame",
    "cat-file",
    "check-ignore",
    "clone",
    "diff",
    "for-each-ref",
    "grep",
    "init",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "rev-list",
    "show",
    "status",
];

#[derive(Debug, PartialEq)]
pub enum Intent {
    /// Only the hooks need to see it.
    Ordinary,
    /// It may be asking where the project's hooks are, and must get the true answer.
    ReadsSettings,
    /// It would move or replace these branches, and the one that is checked out if `moves_current`.
    Moves {
        branches: Vec<String>,
        moves_current: bool,
    },
    /// It would take the stash with this name, or else the newest.
    TakesStash(Option<String>),
    ClearsStashes,
    PushesUnverified,
    /// An alias, or a command that nothing is known of.
    Unknown,
}

/// Where the subcommand is, after git's own options.
pub fn subcommand_position(args: &[String]) -> Option<usize> {
    let mut position = 0;
    while args.get(position)?.starts_with('-') {
        position += if OPTIONS_WITH_A_VALUE.contains(&args[position].as_str()) {
            2
        } else {
            1
        };
    }
    Some(position)
}

/// git takes any unambiguous start of an option's name.
pub fn is_no_verify(arg: &str) -> bool {
    arg.starts_with("--no-veri") && "--no-verify".starts_with(arg)
}

pub fn intent(subcommand: &str, args: &[String]) -> Intent {
    let operands: Vec<&str> = args
        .iter()
        .map(String::as_str)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    match subcommand {
        "config" | "rev-parse" | "lfs" => Intent::ReadsSettings,
        "am" | "cherry-pick" | "commit" | "merge" | "pull" | "reset" | "revert" => moves(&[], true),
        "rebase" => rebase(args),
        "branch" => branch(args, &operands),
        "checkout" => moves(value_of(args, 'B', None).as_slice(), false),
        "switch" => moves(
            value_of(args, 'C', Some("--force-create")).as_slice(),
            false,
        ),
        "symbolic-ref" if operands.len() > 1 => {
            moves(operands[0].strip_prefix("refs/heads/").as_slice(), false)
        }
        "stash" => stash(args, &operands),
        "reflog" => reflog(args, &operands),
        "push" if args.iter().any(|arg| is_no_verify(arg)) => Intent::PushesUnverified,
        "push" => Intent::Ordinary,
        _ if HARMLESS.contains(&subcommand) => Intent::Ordinary,
        _ => Intent::Unknown,
    }
}

fn moves(branches: &[&str], moves_current: bool) -> Intent {
    if branches.is_empty() && !moves_current {
        return Intent::Ordinary;
    }
    Intent::Moves {
        branches: branches.iter().map(ToString::to_string).collect(),
        moves_current,
    }
}

/// The value of an option, whether it is attached or the next word.
fn value_of<'a>(args: &'a [String], short: char, long: Option<&str>) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(position, arg)| {
        let attached = match arg.strip_prefix("--") {
            Some(_) => arg.strip_prefix(long?)?.trim_start_matches('='),
            None => arg
                .strip_prefix('-')?
                .trim_start_matches(['f', 'q'])
                .strip_prefix(short)?,
        };
        if attached.is_empty() {
            args.get(position + 1).map(String::as_str)
        } else {
            Some(attached)
        }
    })
}

/// `git rebase UPSTREAM BRANCH` checks that branch out first.
fn rebase(args: &[String]) -> Intent {
    let with_a_value = [
        "--onto",
        "--exec",
        "-x",
        "--strategy",
        "-s",
        "--strategy-option",
        "-X",
    ];
    let mut operands = Vec::new();
    let mut words = args.iter().map(String::as_str);
    while let Some(word) = words.next() {
        if with_a_value.contains(&word) {
            words.next();
        } else if !word.starts_with('-') || word == "--root" {
            operands.push(word);
        }
    }
    match operands.as_slice() {
        [_, branch] => moves(&[branch], true),
        _ => moves(&[], true),
    }
}

/// git copies a branch with no ref transaction, and a rename that a hook stops has deleted the old
/// name already.
fn branch(args: &[String], operands: &[&str]) -> Intent {
    let has = |letters: [char; 2], long: &str| {
        args.iter().any(|arg| {
            arg == long || (arg.starts_with('-') && !arg.starts_with("--") && arg.contains(letters))
        })
    };
    if has(['m', 'M'], "--move") {
        moves(operands, operands.len() == 1)
    } else if has(['c', 'C'], "--copy") {
        moves(operands.last().copied().as_slice(), false)
    } else {
        Intent::Ordinary
    }
}

fn stash(args: &[String], operands: &[&str]) -> Intent {
    let named = |position: usize| operands.get(position).map(ToString::to_string);
    match args.first().map(String::as_str) {
        Some("pop" | "drop") => Intent::TakesStash(named(1)),
        Some("branch") => Intent::TakesStash(named(2)),
        // Without a name, `apply` can take another's stash by accident, as `pop` can. With a name
        // it is deliberate, and removes nothing.
        Some("apply") if operands.len() == 1 => Intent::TakesStash(None),
        Some("clear") => Intent::ClearsStashes,
        _ => Intent::Ordinary,
    }
}

/// The list of stashes is a reflog.
fn reflog(args: &[String], operands: &[&str]) -> Intent {
    let is_the_stash = |name: &&str| matches!(name.split('@').next(), Some("stash" | "refs/stash"));
    let expires_all = args.iter().any(|arg| arg == "--all")
        && (operands.first() == Some(&"drop")
            || args.iter().any(|arg| arg.starts_with("--expire")));
    match operands {
        ["expire" | "delete" | "drop", names @ ..]
            if expires_all || names.iter().any(is_the_stash) =>
        {
            Intent::ClearsStashes
        }
        _ => Intent::Ordinary,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_line_is_read_as_git_reads_it() {
        for (line, expected) in [
            ("-C merge -c a.b=reset --no-pager status", Intent::Ordinary),
            ("--git-dir=x merge --ff-only lane", moves(&[], true)),
            ("rebase --onto main old", moves(&[], true)),
            ("rebase -x 'make test' main", moves(&[], true)),
            ("rebase --onto lane old main", moves(&["main"], true)),
            ("rebase --root main", moves(&["main"], true)),
            ("branch -M main", moves(&["main"], true)),
            ("branch -fm main old", moves(&["main", "old"], false)),
            ("branch --copy main spare", moves(&["spare"], false)),
            ("branch --merged main", Intent::Ordinary),
            ("checkout -qBmain lane", moves(&["main"], false)),
            ("checkout -b Bug main", Intent::Ordinary),
            ("switch --force-create=main", moves(&["main"], false)),
            ("stash -m pop", Intent::Ordinary),
            ("stash pop --index 1", Intent::TakesStash(Some("1".into()))),
            ("stash branch new", Intent::TakesStash(None)),
            ("stash apply stash@{0}", Intent::Ordinary),
            ("reflog expire --expire=now --all", Intent::ClearsStashes),
            ("reflog delete stash@{1}", Intent::ClearsStashes),
            ("reflog show stash", Intent::Ordinary),
            ("push origin --no-verif", Intent::PushesUnverified),
            ("push --no-verbose", Intent::Ordinary),
            ("co main", Intent::Unknown),
        ] {
            let args = shlex::split(line).unwrap();
            let position = subcommand_position(&args).unwrap();
            assert_eq!(
                intent(&args[position], &args[position + 1..]),
                expected,
                "{line}"
            );
        }
        assert_eq!(subcommand_position(&["-C".into()]), None);
    }
}
