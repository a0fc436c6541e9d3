//! Chooses the files that a trial breaks.
//!
//! A check that fails because its own script or manifest is broken has shown nothing, so those are
//! spared.

use crate::model::evidence::plan::Check;
use crate::model::evidence::test_files::{file_name, is_runner, is_test};

/// No language accepts this, and no shell runs any of it.
pub const GARBAGE: &str = ") } ] Sluice broke this file for a trial\n";

const SOURCE_EXTENSIONS: &str = "py pyi pyx js jsx mjs cjs ts tsx mts cts vue svelte rs go java \
     kt scala groovy c h cc cpp hpp cs swift rb php ex exs erl hs ml lua pl zig dart clj";
const MANIFESTS: &str = "package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml \
     pnpm-workspace.yaml lerna.json nx.json Cargo.toml build.rs rust-toolchain \
     rust-toolchain.toml pyproject.toml setup.py setup.cfg go.mod go.sum go.work go.work.sum \
     pom.xml gradle.properties CMakeLists.txt Gemfile mix.exs";
const MANIFEST_ENDINGS: [&str; 5] = [".lock", ".lockb", ".gradle", ".gradle.kts", ".gemspec"];
const INTERPRETERS: [&str; 9] = [
    "sh", "bash", "dash", "zsh", "python", "python3", "node", "ruby", "perl",
];

/// The sets of files to break, each on top of the one before. It is empty if there is nothing to
/// break.
pub fn rounds(check: &Check, tracked: &[String]) -> Vec<Vec<String>> {
    let mut files = if check.paths.is_empty() {
        tracked.to_vec()
    } else {
        check.paths.matching(tracked)
    };
    let scripts = scripts(check);
    files.retain(|path| {
        !is_test(path) && !is_runner(path) && !is_manifest(path) && !scripts.contains(path)
    });
    if files.iter().all(|path| is_about_the_project(path)) {
        return Vec::new();
    }
    let (source, rest): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_source(path));
    [source, rest]
        .into_iter()
        .filter(|round| !round.is_empty())
        .collect()
}

fn is_source(path: &str) -> bool {
    let extension = file_name(path)
        .rsplit_once('.')
        .map(|(_, extension)| extension);
    SOURCE_EXTENSIONS
        .split(' ')
        .any(|known| Some(known) == extension)
}

fn is_manifest(path: &str) -> bool {
    let name = file_name(path);
    MANIFESTS.split(' ').any(|known| known == name)
        || MANIFEST_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || name.contains(".config.")
        || (path.contains("requirements") && name.ends_with(".txt"))
        || path.starts_with("gradle/")
        || path.split('/').any(|part| part.starts_with('.'))
}

/// A check is not blind for passing over these.
fn is_about_the_project(path: &str) -> bool {
    let name = file_name(path).to_uppercase();
    let starts = ["README", "LICENSE", "LICENCE", "COPYING", "CHANGE"];
    !is_source(path)
        && (name.ends_with(".MD") || starts.iter().any(|start| name.starts_with(start)))
}

/// The files that the check's command runs. If it states its output, they are the program under
/// test.
fn scripts(check: &Check) -> Vec<String> {
    let definition = &check.definition;
    if !definition.expect.stdout.is_empty() || !definition.expect.stderr.is_empty() {
        return Vec::new();
    }
    let line = definition.argv.join(" ");
    let folder = definition.cwd.as_deref().unwrap_or(".");
    let mut scripts = Vec::new();
    for command in line.split([';', '&', '|', '\n']) {
        let mut words = command
            .split_whitespace()
            .filter(|word| !word.starts_with('-'));
        if let Some(program) = words.find(|word| !INTERPRETERS.contains(&file_name(word))) {
            let parts = folder.split('/').chain(program.split('/'));
            scripts.push(
                parts
                    .filter(|part| !["", "."].contains(part))
                    .collect::<Vec<_>>()
                    .join("/"),
            );
        }
    }
    scripts
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rounds_of(argv: &[&str], files: &str) -> Vec<String> {
        let check = Check::new("t", argv.iter().map(|word| word.to_string()).collect());
        let files: Vec<_> = files.split(' ').map(String::from).collect();
        rounds(&check, &files)
            .iter()
            .map(|round| round.join(" "))
            .collect()
    }

    #[test]
    fn source_is_broken_first_and_what_runs_the_check_never() {
        let files =
            "Cargo.toml build.rs src/lib.rs tests/a.rs ci/all.py prices.csv .gitignore Makefile";
        assert_eq!(
            rounds_of(&["sh", "-c", "true && python3 ./ci/all.py"], files),
            ["src/lib.rs", "prices.csv"]
        );
        assert_eq!(
            rounds_of(&["grep", "20", "prices.csv"], "prices.csv"),
            ["prices.csv"]
        );
        assert!(rounds_of(&["npm", "test"], "package.json README.md LICENSE").is_empty());
    }
}
