//! Go modules and workspaces.

use super::{Found, Survey, words};

const GOLANGCI_FILES: [&str; 4] = [
    ".golangci.yml",
    ".golangci.yaml",
    ".golangci.toml",
    ".golangci.json",
];

pub fn find(survey: &Survey) -> Found {
    let mut found = Found::new("go");
    if !survey.has_any(&["go.mod", "go.work"]) || !found.requires(survey, "go", "tests") {
        return found;
    }
    let packages = packages(survey);
    found.tests([words("go test"), packages.clone()].concat());
    if survey.has_any(&GOLANGCI_FILES) && found.requires(survey, "golangci-lint", "lint") {
        found.linter("lint", [words("golangci-lint run"), packages].concat());
    } else if survey.automates("go vet") {
        found.linter("lint", [words("go vet"), packages].concat());
    }
    found
}

/// `./...` stops at the edge of a module, so each module of a workspace is named.
fn packages(survey: &Survey) -> Vec<String> {
    let workspace = survey.text("go.work");
    let modules: Vec<_> = workspace
        .lines()
        .map(|line| {
            line.trim()
                .trim_start_matches("use")
                .trim_start_matches([' ', '\t', '('])
        })
        .filter(|line| !line.contains("=>"))
        .filter_map(|line| line.split_whitespace().next())
        .map(|folder| folder.trim_matches(['"', ')']).trim_end_matches('/'))
        .filter(|folder| *folder == "." || folder.starts_with("./"))
        .map(|folder| format!("{folder}/..."))
        .collect();
    if modules.is_empty() {
        words("./...")
    } else {
        modules
    }
}
