//! make and just, for a project whose language gave no test command.

use super::{Found, Survey};

struct Runner {
    program: &'static str,
    files: [&'static str; 3],
}

const RUNNERS: [Runner; 2] = [
    Runner {
        program: "make",
        files: ["GNUmakefile", "makefile", "Makefile"],
    },
    Runner {
        program: "just",
        files: ["justfile", "Justfile", ".justfile"],
    },
];

pub fn find(survey: &Survey) -> Found {
    let mut left_out = Vec::new();
    for Runner { program, files } in RUNNERS {
        let Some(file) = files.into_iter().find(|file| survey.has(file)) else {
            continue;
        };
        let text = survey.text(file);
        let first_of = |names: &[&str]| {
            let name = names
                .iter()
                .find(|name| text.lines().any(|line| defines(program, line, name)))?;
            Some(vec![program.to_owned(), name.to_string()])
        };
        let Some(tests) = first_of(&["test", "tests", "check"]) else {
            continue;
        };
        let mut found = Found::new(program);
        if !found.requires(survey, program, "tests") {
            left_out.extend(found.left_out);
            continue;
        }
        found.tests(tests);
        if let Some(argv) = first_of(&["lint"]) {
            found.linter("lint", argv);
        }
        if let Some(argv) = first_of(&["typecheck", "type-check"]) {
            found.linter("types", argv);
        }
        return found;
    }
    Found {
        left_out,
        ..Found::default()
    }
}

/// Whether the line starts a rule or a recipe of this name that needs no argument.
fn defines(program: &str, line: &str, name: &str) -> bool {
    let Some((head, rest)) = line.split_once(':') else {
        return false;
    };
    if line.starts_with([' ', '\t', '#']) || rest.trim_start_matches(':').starts_with('=') {
        return false;
    }
    let mut words = head.trim_start_matches('@').split_whitespace();
    if program == "make" {
        return !head.contains('=') && words.any(|word| word == name);
    }
    words.next() == Some(name)
        && words.all(|parameter| parameter.starts_with('*') || parameter.contains('='))
}
