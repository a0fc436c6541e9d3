//! Maven and Gradle, through the project's wrapper where it has one.

use super::{Found, Survey, words};

struct Linter {
    /// What the build file holds if the project uses it.
    plugin: &'static str,
    name: &'static str,
    task: &'static str,
}

struct BuildTool {
    program: &'static str,
    wrapper: &'static str,
    files: &'static [&'static str],
    flags: &'static str,
    linters: &'static [Linter],
}

const TOOLS: [BuildTool; 2] = [
    BuildTool {
        program: "mvn",
        wrapper: "mvnw",
        files: &["pom.xml"],
        flags: "--batch-mode",
        linters: &[
            Linter {
                plugin: "maven-checkstyle-plugin",
                name: "lint",
                task: "checkstyle:check",
            },
            Linter {
                plugin: "spotless-maven-plugin",
                name: "format",
                task: "spotless:check",
            },
        ],
    },
    BuildTool {
        program: "gradle",
        wrapper: "gradlew",
        files: &[
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        // A daemon would outlive the check.
        flags: "--no-daemon --console=plain",
        linters: &[
            Linter {
                plugin: "checkstyle",
                name: "lint",
                task: "checkstyleMain",
            },
            Linter {
                plugin: "spotless",
                name: "format",
                task: "spotlessCheck",
            },
            Linter {
                plugin: "detekt",
                name: "detekt",
                task: "detekt",
            },
        ],
    },
];

pub fn find(survey: &Survey) -> Found {
    let mut found = Found::new("java");
    let Some(tool) = TOOLS.iter().find(|tool| survey.has_any(tool.files)) else {
        return found;
    };
    let program = if survey.has(tool.wrapper) {
        if survey.env.get("JAVA_HOME").is_none() && !found.requires(survey, "java", "tests") {
            return found;
        }
        let wrapper = format!("./{}", tool.wrapper);
        // A wrapper that was committed from Windows is not executable.
        if survey.is_installed(&wrapper) {
            wrapper
        } else {
            format!("sh {wrapper}")
        }
    } else if found.requires(survey, tool.program, "tests") {
        tool.program.into()
    } else {
        return found;
    };
    let run = |task: &str| words(&format!("{program} {} {task}", tool.flags));
    found.tests(run("test"));
    let build: String = tool.files.iter().map(|file| survey.text(file)).collect();
    for linter in tool.linters {
        if build.contains(linter.plugin) {
            found.linter(linter.name, run(linter.task));
        }
    }
    found
}
