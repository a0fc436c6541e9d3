//! Finds the scripts that run a check.
//!
//! Code under test must never be taken for one. The base's tests would then pass on the base's
//! code.

use super::{Files, manifests};
use crate::model::evidence::plan::Check;
use crate::model::evidence::test_files::file_name;

const INTERPRETERS: [&str; 12] = [
    "sh", "bash", "zsh", "dash", "node", "bun", "deno", "tsx", "ruby", "perl", "php", "awk",
];
/// These words pass the rest of a command line on.
const PREFIXES: [&str; 11] = [
    "exec", "env", "time", "uv", "poetry", "run", "npx", "if", "then", "do", ".",
];
const TOOL_FOLDERS: [&str; 6] = ["scripts", "script", "ci", ".ci", "tools", "hack"];
const TOOL_WORDS: [&str; 6] = ["check", "checks", "verify", "lint", "ci", "runtests"];
const CALLERS: [&str; 8] = [
    "Makefile",
    "makefile",
    "GNUmakefile",
    "justfile",
    "Justfile",
    "package.json",
    "tox.ini",
    "pyproject.toml",
];

pub fn is_run_by(checks: &[&Check], path: &str, files: &impl Files) -> bool {
    let direct: Vec<String> = checks.iter().flat_map(|check| programs_of(check)).collect();
    if direct.iter().any(|program| program == path) {
        return true;
    }
    let is_in_a_tool_folder = path
        .split('/')
        .rev()
        .skip(1)
        .any(|folder| TOOL_FOLDERS.contains(&folder));
    let is_named_as_a_tool = file_name(path)
        .split(['.', '_', '-'])
        .any(|word| TOOL_WORDS.contains(&word));
    if !is_in_a_tool_folder && !is_named_as_a_tool {
        return false;
    }
    // A caller names the script from its own folder, which is the top or a folder above the script.
    let folders = path
        .match_indices('/')
        .map(|(at, _)| &path[..=at])
        .chain([""]);
    let mut callers: Vec<(&str, String)> = direct.into_iter().map(|script| ("", script)).collect();
    for folder in folders {
        callers.extend(CALLERS.map(|name| (folder, format!("{folder}{name}"))));
    }
    callers.iter().any(|(folder, caller)| {
        let relative = &path[folder.len()..];
        let commands =
            manifests::commands(caller, &files.base_text(caller).unwrap_or_default(), checks);
        programs_in(&commands.replace(['"', '\''], "\n"))
            .any(|program| program == relative || program.ends_with(&format!("/{relative}")))
    })
}

/// The paths, from the worktree's top, that the check's command line may run as programs.
fn programs_of(check: &Check) -> Vec<String> {
    let definition = &check.definition;
    let folder = definition
        .cwd
        .as_deref()
        .unwrap_or_default()
        .trim_start_matches("./")
        .trim_matches('/');
    let mut programs: Vec<&str> =
        Vec::from_iter(program_of(definition.argv.iter().map(String::as_str)));
    for pair in definition.argv.windows(2) {
        if pair[0].starts_with('-') && pair[0].ends_with('c') {
            programs.extend(programs_in(&pair[1]));
        }
    }
    let from_top = |program: &str| match folder {
        "" | "." => program.to_owned(),
        _ => format!("{folder}/{program}"),
    };
    programs.into_iter().map(from_top).collect()
}

fn programs_in(script: &str) -> impl Iterator<Item = &str> {
    script
        .split([';', '&', '|', '\n'])
        .filter_map(|command| program_of(command.split_whitespace()))
}

/// The first word that is no interpreter, option or variable.
fn program_of<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut words = words.map(|word| word.trim_start_matches('@').trim_matches(['"', '\'']));
    let program = words.find(|word| {
        let name = file_name(word);
        let is_interpreter =
            INTERPRETERS.contains(&name) || name.starts_with("python") || word.starts_with("$(");
        !is_interpreter && !PREFIXES.contains(word) && !word.starts_with('-') && !word.contains('=')
    });
    program.map(|program| program.trim_start_matches("./"))
}
