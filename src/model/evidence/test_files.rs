//! Tells by its path whether a file is a test, a test's data, or something that runs tests.

/// Everything in a folder with one of these names belongs to the tests.
const TEST_FOLDERS: [&str; 11] = [
    "test",
    "tests",
    "e2e",
    "testdata",
    "test-data",
    "test_data",
    "testsuite",
    "__tests__",
    "__snapshots__",
    "__mocks__",
    "__fixtures__",
];

/// A product's own code can be in a folder with one of these names too, so only its data belongs to
/// the tests.
const DATA_FOLDERS: [&str; 5] = ["spec", "specs", "fixtures", "golden", "snapshots"];
const CODE_EXTENSIONS: [&str; 20] = [
    "c", "cc", "cpp", "cs", "go", "h", "java", "js", "jsx", "kt", "mjs", "cjs", "php", "py", "rb",
    "rs", "sh", "swift", "ts", "tsx",
];

/// The names of files that configure or start a test runner, a linter or a type checker.
const RUNNER_NAMES: [&str; 33] = [
    "makefile",
    "gnumakefile",
    "justfile",
    ".justfile",
    "taskfile.yml",
    "rakefile",
    "conftest.py",
    "noxfile.py",
    "manage.py",
    "sitecustomize.py",
    "pytest.py",
    "unittest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    "tox.ini",
    "tox.toml",
    ".coveragerc",
    "mypy.ini",
    ".mypy.ini",
    "pyrightconfig.json",
    "ruff.toml",
    ".ruff.toml",
    ".flake8",
    "nextest.toml",
    "clippy.toml",
    ".clippy.toml",
    ".npmrc",
    "bunfig.toml",
    "turbo.json",
    "gradlew",
    "mvnw",
    ".rspec",
];

/// The same, for names that go on with an extension of the project's choice.
const RUNNER_PREFIXES: [&str; 17] = [
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.setup.",
    "vitest.workspace.",
    "vite.config.",
    "setuptests.",
    "playwright.config.",
    "ava.config.",
    "karma.conf.",
    ".mocharc",
    ".eslintrc",
    ".eslintignore",
    "eslint.config.",
    "biome.json",
    "tsconfig.",
    ".golangci.",
];

const RUNNER_PATHS: [&str; 3] = [".cargo/config.toml", ".cargo/config", ".mvn/maven.config"];

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the file is a test, or data or a helper of the tests.
pub fn is_test(path: &str) -> bool {
    let name = file_name(path);
    if name.starts_with("README") {
        return false;
    }
    let is_within = |names: &[&str]| {
        path.split('/')
            .rev()
            .skip(1)
            .any(|folder| names.contains(&folder.to_lowercase().as_str()))
    };
    if is_within(&TEST_FOLDERS) {
        return true;
    }
    let Some((stem, extension)) = name.rsplit_once('.') else {
        return name == "test" || is_within(&DATA_FOLDERS);
    };
    let is_a_specification = ["md", "rst"].contains(&extension) && is_within(&["spec", "specs"]);
    if is_within(&DATA_FOLDERS) && !CODE_EXTENSIONS.contains(&extension) && !is_a_specification {
        return true;
    }
    match extension {
        // RSpec and Jasmine keep their helpers beside their tests.
        "rb" | "js" | "mjs" | "ts" if path.starts_with("spec/") => true,
        "md" | "rst" | "yml" | "yaml" | "json" | "toml" | "ini" => false,
        "snap" | "golden" | "bats" => true,
        "java" | "kt" | "scala" | "cs" | "swift" | "php" => ["Test", "Tests", "IT", "Spec"]
            .iter()
            .any(|ending| stem.ends_with(ending)),
        _ => {
            let last_word = stem.rsplit(['.', '_', '-']).next().unwrap_or(stem);
            stem.starts_with("test_")
                || stem.starts_with("test-")
                || ["test", "tests"].contains(&last_word)
                || stem.ends_with(".spec")
                || name.ends_with("_spec.rb")
        }
    }
}

/// Whether the whole file decides how tests, a linter or a type checker run.
pub fn is_runner(path: &str) -> bool {
    let name = file_name(path).to_lowercase();
    RUNNER_NAMES.contains(&name.as_str())
        || name.ends_with(".mk")
        || RUNNER_PREFIXES
            .iter()
            .any(|prefix| name.starts_with(prefix))
        || RUNNER_PATHS.iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_code_with_similar_names() {
        let tests = "tests/data/a.json test_a.py a/tests.py a_test.go a.test.ts a.spec.js test.sh \
            src/test/java/A.java APriceTest.kt a/__snapshots__/b.snap pkg/testdata/in spec/support/db.rb snapshots/help.txt";
        for path in tests.split_whitespace() {
            assert!(is_test(path), "{path}");
        }
        let code = "src/click/testing.py latest.py contest/a.py src/spec.rs api_spec.py tests/README.md \
            .github/workflows/test.yml Contest.java shop/snapshots/__init__.py specs/cart/plan.md";
        for path in code.split_whitespace() {
            assert!(!is_test(path), "{path}");
        }
    }
}
