//! Cargo.

use super::{Found, Survey, words};

pub fn find(survey: &Survey) -> Found {
    let mut found = Found::new("rust");
    if !survey.has("Cargo.toml") || !found.requires(survey, "cargo", "tests") {
        return found;
    }
    let manifest = survey.text("Cargo.toml");
    let scope = if manifest.contains("[workspace") {
        "--workspace"
    } else {
        ""
    };
    found.tests(words(&format!("cargo test {scope}")));

    let clippy_line = survey.automation_line("cargo clippy");
    let uses_clippy = clippy_line.is_some()
        || manifest.contains("lints.clippy")
        || survey.has_any(&["clippy.toml", ".clippy.toml"]);
    if uses_clippy && found.requires(survey, "cargo-clippy", "lint") {
        let denies_warnings =
            clippy_line.is_some_and(|line| line.replace(' ', "").contains("-Dwarnings"));
        let strictness = if denies_warnings {
            "-- -D warnings"
        } else {
            ""
        };
        found.linter(
            "lint",
            words(&format!("cargo clippy {scope} --all-targets {strictness}")),
        );
    }
    let uses_rustfmt =
        survey.has_any(&["rustfmt.toml", ".rustfmt.toml"]) || survey.automates("cargo fmt");
    if uses_rustfmt && found.requires(survey, "cargo-fmt", "format") {
        found.linter("format", words("cargo fmt --all --check"));
    }
    found
}
