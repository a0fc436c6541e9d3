//! Holds the architecture by reading the source.

use std::fs;
use std::path::{Path, PathBuf};

/// Bottom first.
const LAYERS: [&[&str]; 9] = [
    &["model"],
    &["present", "process"],
    &[
        "agents", "cassette", "config", "forge", "git", "ipc", "runner", "sandbox", "store",
        "tmux", "watch", "web",
    ],
    &["ops"],
    &["api"],
    &["page"],
    &["cockpit", "mcp", "service", "supervisor"],
    &["internal"],
    &["cli"],
];

const FRONT_ENDS: [&str; 4] = ["cli", "cockpit", "mcp", "page"];

/// The folders of the model. Each imports only those before it.
const MODEL: [&str; 9] = [
    "base",
    "evidence",
    "agent",
    "landing",
    "workflow",
    "lane",
    "status",
    "autopilot",
    "attention",
];

/// The folders of `ops`, likewise. `run_job` is one file, which may call any operation.
const OPS: [&str; 14] = [
    "project",
    "worktrees",
    "status",
    "agents",
    "checks",
    "review",
    "lanes",
    "hosts",
    "landing",
    "autopilot",
    "workflows",
    "experiments",
    "setup",
    "run_job",
];

/// What only one module may mention.
const OWNED: [(&str, &str); 11] = [
    ("axum::", "page"),
    ("rmcp::", "mcp"),
    ("\"bwrap\"", "sandbox"),
    ("rusqlite", "store"),
    ("git2", "git"),
    ("new(\"git\")", "git"),
    ("tmux_interface", "tmux"),
    ("command(\"tmux\")", "tmux"),
    ("notify::", "watch"),
    ("ratatui::", "cockpit"),
    ("clap::", "cli"),
];

/// Each file below a module's folder, with that module's name and the file's text less its tests.
fn sources() -> Vec<(String, PathBuf, String)> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ignore::Walk::new(&src).map(|entry| entry.unwrap().into_path());
    let source = |path: PathBuf| {
        let module = path
            .strip_prefix(&src)
            .unwrap()
            .parent()?
            .iter()
            .next()?
            .to_str()?
            .to_owned();
        if path.ends_with("tests.rs") || path.parent()?.ends_with("tests") {
            return None;
        }
        let text = fs::read_to_string(&path).ok()?;
        Some((
            module,
            path,
            text.split("#[cfg(test)]\nmod tests").next()?.to_owned(),
        ))
    };
    files.filter_map(source).collect()
}

fn layer(module: &str) -> usize {
    LAYERS
        .iter()
        .position(|layer| layer.contains(&module))
        .unwrap_or_else(|| panic!("{module} is in no layer"))
}

/// The modules named after `crate::`, alone or in braces.
fn imports(text: &str) -> Vec<&str> {
    fn name(path: &str) -> &str {
        path.trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    }
    let named = text
        .split("crate::")
        .skip(1)
        .flat_map(|rest| match rest.strip_prefix('{') {
            Some(group) => group[..group.find('}').unwrap()]
                .split(',')
                .map(name)
                .collect(),
            None => vec![name(rest)],
        });
    named.filter(|name| !name.is_empty()).collect()
}

#[test]
fn imports_point_down_and_outside_modules_keep_apart() {
    let sources = sources();
    assert!(sources.len() > 50);
    for (module, path, text) in &sources {
        for imported in imports(text)
            .into_iter()
            .filter(|imported| imported != module)
        {
            assert!(
                layer(imported) < layer(module),
                "{} imports {imported}",
                path.display()
            );
        }
        let depth = path.iter().rev().take_while(|part| *part != "src").count()
            - usize::from(path.ends_with("mod.rs"));
        assert!(
            !text.contains(&"super::".repeat(depth)),
            "{} leaves its module by `super`",
            path.display()
        );
    }
}

#[test]
fn a_front_end_reaches_the_project_only_through_the_api() {
    let mut checked = 0;
    for (module, path, text) in sources() {
        if !FRONT_ENDS.contains(&module.as_str()) {
            continue;
        }
        for imported in imports(&text) {
            let is_behind_the_api = ["ops", "store", "git", "forge"].contains(&imported);
            assert!(!is_behind_the_api, "{} imports {imported}", path.display());
        }
        checked += 1;
    }
    assert!(checked > 50);
}

/// Asserts that each folder of `module` imports only those before it in `order`.
fn assert_order(module: &str, order: &[&str]) {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("src")
        .join(module);
    let mut checked = 0;
    for (_, path, text) in sources() {
        let Ok(inner) = path.strip_prefix(&top) else {
            continue;
        };
        if inner == Path::new("mod.rs") {
            continue;
        }
        let own = order
            .iter()
            .position(|folder| inner.with_extension("").starts_with(folder));
        let own = own.unwrap_or_else(|| panic!("{} is in no folder of {module}", path.display()));
        // This many steps up lead to the top of the module.
        let depth = inner.iter().count() - usize::from(inner.ends_with("mod.rs"));
        // Afterwards `crate::` stands before the module's own folders and before nothing else.
        let text = text
            .replace(&format!("crate::{module}::"), "TOP::")
            .replace(&"super::".repeat(depth), "TOP::")
            .replace("crate::", "")
            .replace("TOP::", "crate::");
        for imported in imports(&text) {
            assert!(
                !order[own + 1..].contains(&imported),
                "{} imports {imported}",
                path.display()
            );
        }
        checked += 1;
    }
    assert!(checked > 50);
}

#[test]
fn each_folder_of_the_model_imports_only_those_before_it() {
    assert_order("model", &MODEL);
}

#[test]
fn each_folder_of_the_operations_imports_only_those_before_it() {
    assert_order("ops", &OPS);
}

#[test]
fn no_line_of_the_source_is_too_long_for_rustfmt() {
    for (_, path, text) in sources() {
        for (number, line) in (1..).zip(text.lines()) {
            assert!(
                line.chars().count() <= 100,
                "{}:{number} is over 100 columns",
                path.display()
            );
        }
    }
}

#[test]
fn each_outside_thing_has_one_owner_and_the_model_touches_none() {
    for (module, path, text) in sources() {
        // The notices look for this in a lane's changes.
        let text = text.replace("\"#[tokio::test", "");
        // An error takes its kind from these two types, and naming them does no I/O.
        let text = text.replace("use std::io::{Error as IoError, ErrorKind as IoKind};", "");
        let foreign = OWNED
            .iter()
            .filter(|(_, owner)| *owner != module)
            .map(|(words, _)| *words);
        let impure = [
            "std::fs",
            "std::io",
            "std::process",
            "std::env",
            "std::net",
            "SystemTime",
            "Instant",
            "tokio",
        ];
        let printing = ["println!", "dbg!"];
        for words in foreign
            .chain(
                impure
                    .into_iter()
                    .filter(|_| ["model", "present"].contains(&module.as_str())),
            )
            .chain(printing)
        {
            assert!(!text.contains(words), "{} mentions {words}", path.display());
        }
    }
}
