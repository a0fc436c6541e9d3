//! Puts the base's settings for tests into the lane's version of a manifest.
//!
//! The rest of the manifest stays the lane's, since its code may need the dependencies that it
//! added.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use serde_json::value::RawValue;
use toml_edit::{DocumentMut, Item, Table};

use crate::model::evidence::plan::Check;
use crate::model::evidence::test_files::file_name;

const PACKAGE_KEYS: [&str; 7] = ["jest", "mocha", "ava", "tap", "nyc", "c8", "eslintConfig"];
const PYPROJECT_KEYS: [&str; 9] = [
    "tool.pytest",
    "tool.tox",
    "tool.coverage",
    "tool.ruff",
    "tool.mypy",
    "tool.pyright",
    "tool.pylint",
    "tool.hatch.envs",
    "tool.poe",
];
/// The tables under `tool` in `pyproject.toml` that hold commands.
const TASK_TABLES: [&[&str]; 5] = [
    &["tox"],
    &["poe"],
    &["taskipy"],
    &["hatch", "envs"],
    &["pdm", "scripts"],
];
const CARGO_KEYS: [&str; 10] = [
    "test",
    "package.autotests",
    "lib.test",
    "lib.doctest",
    "lib.harness",
    "lints",
    "workspace.lints",
    "workspace.default-members",
    "workspace.exclude",
    "profile.test",
];
const SETUP_CFG_SECTIONS: [&str; 5] = ["[tool:pytest", "[flake8", "[mypy", "[tox", "[testenv"];
/// Maven's and Gradle's files are put back whole, if a line with one of these words changed.
const JVM_WORDS: [&str; 10] = [
    "surefire",
    "failsafe",
    "skip",
    "maven.test",
    "testfailureignore",
    "ignorefailures",
    "exclude",
    "include>",
    "enabled",
    "onlyif",
];

pub fn is_manifest(path: &str) -> bool {
    let names = [
        "package.json",
        "pyproject.toml",
        "Cargo.toml",
        "setup.cfg",
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
    ];
    names.contains(&file_name(path))
}

/// It is `None` if the lane left the settings for tests as they were, or broke the file.
pub fn with_base_settings(path: &str, base: &str, lane: &str, checks: &[&Check]) -> Option<String> {
    let base = base.trim_start_matches('\u{feff}');
    let lane = lane.trim_start_matches('\u{feff}');
    match file_name(path) {
        "package.json" => package_json(base, lane, checks),
        "pyproject.toml" => toml_file(base, lane, &PYPROJECT_KEYS),
        "Cargo.toml" => toml_file(base, lane, &CARGO_KEYS),
        "setup.cfg" => setup_cfg(base, lane),
        _ => (jvm_test_lines(base) != jvm_test_lines(lane) && !base.is_empty())
            .then(|| base.to_owned()),
    }
}

/// The part of a file that may hold commands for the checks. The rest of a manifest names the
/// product's own files.
pub fn commands(path: &str, text: &str, checks: &[&Check]) -> String {
    let text = text.trim_start_matches('\u{feff}');
    match file_name(path) {
        "package.json" => {
            let package: Value = serde_json::from_str(text).unwrap_or_default();
            let names = scripts_run_by(checks, &package["scripts"]);
            let commands: Vec<_> = names
                .iter()
                .filter_map(|name| package["scripts"][name].as_str())
                .collect();
            commands.join("\n")
        }
        "pyproject.toml" => {
            let project: toml::Table = text.parse().unwrap_or_default();
            let tables = TASK_TABLES.iter().filter_map(|names| {
                names
                    .iter()
                    .try_fold(project.get("tool")?, |table, name| table.get(name))
            });
            tables.map(ToString::to_string).collect()
        }
        _ => text.into(),
    }
}

fn package_json(base: &str, lane: &str, checks: &[&Check]) -> Option<String> {
    let old: Value = serde_json::from_str(base).unwrap_or_default();
    let new: Value = serde_json::from_str(lane).ok()?;
    let mut keys: Vec<&str> = PACKAGE_KEYS
        .into_iter()
        .filter(|key| old[key] != new[key])
        .collect();
    if scripts_run_by(checks, &old["scripts"])
        .iter()
        .any(|name| old["scripts"][name] != new["scripts"][name])
    {
        keys.push("scripts");
    }
    let workspaces = |package: &Value| {
        package["workspaces"]
            .as_array()
            .cloned()
            .unwrap_or_default()
    };
    if workspaces(&old)
        .iter()
        .any(|workspace| !workspaces(&new).contains(workspace))
    {
        keys.push("workspaces");
    }
    if keys.is_empty() {
        return None;
    }
    // The text is edited in place. The order of `exports` has a meaning, and a formatter may be
    // among the checks.
    let old_fields: BTreeMap<String, &RawValue> = serde_json::from_str(base).unwrap_or_default();
    let mut text = lane.to_owned();
    for key in keys {
        let wanted = old_fields.get(key).map_or("{}", |value| value.get());
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(&text).ok()?;
        text = match fields.get(key) {
            Some(value) => {
                let start = value.get().as_ptr().addr() - text.as_ptr().addr();
                [&text[..start], wanted, &text[start + value.get().len()..]].concat()
            }
            None if fields.is_empty() => format!("{{\"{key}\": {wanted}}}"),
            None => text.replacen('{', &format!("{{\n  \"{key}\": {wanted},"), 1),
        };
    }
    Some(text)
}

/// The names of the scripts that the checks may run, directly or through other scripts.
fn scripts_run_by(checks: &[&Check], scripts: &Value) -> BTreeSet<String> {
    let arguments = checks.iter().flat_map(|check| &check.definition.argv);
    let mut pending: Vec<&str> = arguments
        .flat_map(|argument| argument.split_whitespace())
        .collect();
    let known = scripts
        .as_object()
        .into_iter()
        .flat_map(|scripts| scripts.keys());
    pending.extend(
        known
            .map(String::as_str)
            .filter(|name| name.starts_with("test")),
    );
    pending.push("test");
    let mut names = BTreeSet::new();
    while let Some(word) = pending.pop() {
        for name in [word.to_owned(), format!("pre{word}"), format!("post{word}")] {
            let command = scripts[&name].as_str().unwrap_or_default();
            if names.insert(name) {
                pending.extend(command.split([' ', '"', '\'', ';']));
            }
        }
    }
    names
}

fn toml_file(base: &str, lane: &str, keys: &[&str]) -> Option<String> {
    let value_at = |document: &toml::Table, key: &str| {
        let (first, rest) = key.split_once('.').unwrap_or((key, ""));
        let mut parts = rest.split('.').filter(|part| !part.is_empty());
        parts
            .try_fold(document.get(first)?, |value, part| value.get(part))
            .cloned()
    };
    let old: toml::Table = base.parse().ok()?;
    let new: toml::Table = lane.parse().ok()?;
    let mut changed: Vec<&str> = keys
        .iter()
        .copied()
        .filter(|key| value_at(&old, key) != value_at(&new, key))
        .collect();
    let members = |document| {
        value_at(document, "workspace.members").and_then(|members| members.as_array().cloned())
    };
    let remaining = members(&new).unwrap_or_default();
    if members(&old)
        .unwrap_or_default()
        .iter()
        .any(|member| !remaining.contains(member))
    {
        changed.push("workspace.members");
    }
    if changed.is_empty() {
        return None;
    }
    let old: DocumentMut = base.parse().ok()?;
    let mut merged: DocumentMut = lane.parse().ok()?;
    for key in changed {
        let wanted = key
            .split('.')
            .try_fold(old.as_item(), |item, part| item.get(part));
        let (parents, last) = key.rsplit_once('.').unwrap_or(("", key));
        let mut table = merged.as_item_mut();
        for part in parents.split('.').filter(|part| !part.is_empty()) {
            table = table
                .as_table_like_mut()?
                .entry(part)
                .or_insert(Item::Table(Table::new()));
        }
        let table = table.as_table_like_mut()?;
        match wanted {
            Some(item) => table.insert(last, item.clone()),
            None => table.remove(last),
        };
    }
    Some(merged.to_string())
}

fn setup_cfg(base: &str, lane: &str) -> Option<String> {
    let sections = |text: &str, for_tests: bool| {
        let mut is_for_tests = false;
        let lines = text.lines().filter(|line| {
            if line.starts_with('[') {
                is_for_tests = SETUP_CFG_SECTIONS
                    .iter()
                    .any(|start| line.starts_with(start));
            }
            is_for_tests == for_tests
        });
        lines.map(|line| format!("{line}\n")).collect::<String>()
    };
    (sections(base, true) != sections(lane, true))
        .then(|| sections(lane, false) + &sections(base, true))
}

fn jvm_test_lines(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.trim().to_lowercase());
    lines
        .filter(|line| JVM_WORDS.iter().any(|word| line.contains(word)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(name: &str, base: &str, lane: &str) -> Option<String> {
        with_base_settings(
            name,
            base,
            lane,
            &[&Check::new("tests", vec!["npm".into(), "test".into()])],
        )
    }

    #[test]
    fn a_package_gets_the_scripts_of_the_base_and_keeps_its_dependencies() {
        let base =
            r#"{"z": 1, "scripts": {"test": "npm run unit", "unit": "jest", "dev": "vite"}}"#;
        let with_dependency =
            |text: &str| text.replace("\"z\": 1", "\"z\": 1, \"dependencies\": {\"a\": \"1\"}");
        assert_eq!(
            merged(
                "package.json",
                base,
                &with_dependency(&base.replace("vite", "vite --open"))
            ),
            None
        );
        for lane in [
            base.replace("jest", "true"),
            base.replace("\"dev\"", "\"pretest\""),
        ] {
            assert_eq!(
                merged("package.json", base, &with_dependency(&lane)),
                Some(with_dependency(base))
            );
        }
        let restored: Value = merged("package.json", base, r#"{"z": 1}"#)
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(restored, base.parse::<Value>().unwrap());
    }

    #[test]
    fn other_manifests_get_only_the_settings_for_tests() {
        let project = "[project]\ndependencies = ['a']\n";
        let deselecting = format!("{project}[tool.pytest.ini_options]\naddopts = '-k nothing'\n");
        assert_eq!(merged("pyproject.toml", "[project]\n", project), None);
        let restored = merged("pyproject.toml", "[project]\n", &deselecting).unwrap();
        assert!(
            restored.contains("['a']") && !restored.contains("nothing"),
            "{restored}"
        );

        let members = |list| format!("[workspace]\nmembers = [{list}]\n");
        assert_eq!(
            merged("Cargo.toml", &members("'a'"), &members("'a', 'b'")),
            None
        );
        assert_eq!(
            merged("Cargo.toml", &members("'a', 'b'"), &members("'a'")),
            Some(members("'a', 'b'"))
        );

        let lane = "[options]\nb = 2\n[tool:pytest]\ntestpaths = none\n";
        assert_eq!(
            merged("setup.cfg", "[options]\n", lane).as_deref(),
            Some("[options]\nb = 2\n")
        );
        assert_eq!(
            merged("pom.xml", "<a/>", "<a/>\n<skipTests>true</skipTests>").as_deref(),
            Some("<a/>")
        );
        assert_eq!(merged("pom.xml", "<a/>", "<a/>\n<scope>test</scope>"), None);
    }
}
