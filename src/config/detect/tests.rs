use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::config::{Origin, Source};

const UNITTEST: &str = "class A(unittest.TestCase): pass";

fn detected(tools: &str, files: &[(&str, &str)]) -> Detected {
    let top = tempfile::tempdir().unwrap();
    let bin = tempfile::tempdir().unwrap();
    for (path, text) in files {
        crate::process::write_file(&top.path().join(path), text).unwrap();
    }
    for tool in tools.split_whitespace() {
        fs::write(bin.path().join(tool), "").unwrap();
        fs::set_permissions(bin.path().join(tool), fs::Permissions::from_mode(0o755)).unwrap();
    }
    detect(top.path(), &Env::default().with("PATH", bin.path()))
}

fn read(text: String) -> Settings {
    Settings::read(
        &Source {
            name: "config.toml".into(),
            text,
        },
        Origin::Shared,
    )
    .unwrap()
}

/// With `tools` installed, the project gets these checks, this set-up and these omissions.
#[track_caller]
fn check(tools: &str, files: &[(&str, &str)], expected: &[&str]) {
    let detected = detected(tools, files);
    assert_eq!(read(detected.added_to("").unwrap()), detected.settings());
    let mut lines = Vec::new();
    for check in &detected.checks {
        lines.push(format!(
            "{}: {}",
            check.name,
            check.definition.argv.join(" ")
        ));
    }
    if let Some(setup) = &detected.setup {
        lines.extend(
            setup
                .join(" ")
                .trim_start_matches("sh -c ")
                .split(" && ")
                .map(|step| format!("$ {step}")),
        );
    }
    lines.extend(
        detected
            .left_out
            .iter()
            .map(|left| format!("no {}: {}", left.name, left.reason)),
    );
    assert_eq!(lines, expected);
}

#[test]
fn unittest_without_dependencies_needs_no_set_up() {
    check(
        "python3",
        &[("test_a.py", UNITTEST)],
        &["tests: python3 -m unittest discover -s ."],
    );
    let nested = [
        ("setup.cfg", ""),
        ("a/__init__.py", ""),
        ("a/test_a.py", UNITTEST),
    ];
    check(
        "python3",
        &nested,
        &["tests: python3 -m unittest discover -s ."],
    );
    let src = detected(
        "python3",
        &[("src/a.py", ""), ("tests/test_a.py", UNITTEST)],
    );
    assert_eq!(src.checks[0].definition.env["PYTHONPATH"], "src");
}

#[test]
fn a_python_project_is_installed_by_its_own_tool_or_else_by_pip() {
    let pyproject = "[build-system]\n[dependency-groups]\ndocs = ['sphinx']\ntests = ['pytest>=8']\n[tool.ruff]";
    let files = [("pyproject.toml", pyproject), ("uv.lock", "")];
    let with_uv = [
        "tests: uv run --frozen --group tests --with ruff python -m pytest",
        "lint: uv run --frozen --group tests --with ruff python -m ruff check --no-fix",
        "$ uv sync --frozen --group tests",
    ];
    check("uv python3", &files, &with_uv);
    let with_pip = [
        "tests: .venv/bin/python -m pytest",
        "lint: .venv/bin/python -m ruff check --no-fix",
        "$ python3 -m venv .venv",
        "$ echo '*' >.venv/.gitignore",
        "$ .venv/bin/python -m pip install 'pip>=25.1'",
        "$ .venv/bin/python -m pip install --group tests",
        "$ .venv/bin/python -m pip install -e . ruff",
    ];
    check("python3", &files, &with_pip);
    let poetry = detected("poetry", &[("poetry.lock", ""), ("test_a.py", "")])
        .setup
        .unwrap();
    assert!(poetry[2].starts_with("env -u VIRTUAL_ENV "), "{poetry:?}");
}

#[test]
fn django_and_tox_run_their_own_way() {
    let tests = |files| detected("python3", files).checks[0].definition.describe();
    let django = [
        ("manage.py", "import django"),
        ("requirements.txt", "Django==5"),
    ];
    assert_eq!(tests(&django), ".venv/bin/python manage.py test --noinput");
    let plugin = [
        ("manage.py", "import django"),
        ("requirements/dev.txt", "pytest-django"),
    ];
    assert_eq!(tests(&plugin), ".venv/bin/python -m pytest");
    let tox = [("tox.ini", "[testenv]\ndeps = pytest\ncommands = pytest")];
    assert_eq!(tests(&tox), ".venv/bin/python -m tox -e py");
}

#[test]
fn each_node_manager_installs_from_its_lock_file() {
    let package = (
        "package.json",
        r#"{"scripts": {"test": "vitest"}, "devDependencies": {}}"#,
    );
    for (lock, expected) in [
        (("package-lock.json", ""), ["tests: npm test", "$ npm ci"]),
        (
            ("pnpm-lock.yaml", ""),
            ["tests: pnpm test", "$ pnpm install --frozen-lockfile"],
        ),
        (
            ("yarn.lock", ""),
            ["tests: yarn test", "$ yarn install --frozen-lockfile"],
        ),
        (
            ("yarn.lock", "\n__metadata:"),
            ["tests: yarn test", "$ yarn install --immutable"],
        ),
        (
            ("bun.lock", ""),
            ["tests: bun run test", "$ bun install --frozen-lockfile"],
        ),
    ] {
        check("npm pnpm yarn bun", &[package, lock], &expected);
    }
    check(
        "npm",
        &[package, ("pnpm-lock.yaml", "")],
        &["no node checks: `pnpm` is not installed"],
    );
    assert_eq!(
        detected("npm", &[package]).checks[0].definition.env["CI"],
        "true"
    );
}

#[test]
fn no_node_check_watches_or_rewrites() {
    for (scripts, expected) in [
        (
            r#""test": "jest --watch", "test:ci": "jest""#,
            &["tests: npm run test:ci"][..],
        ),
        (
            r#""test": "mocha -w spec""#,
            &["tests: npm exec --call mocha spec"],
        ),
        (
            r#""test": "ng test""#,
            &["tests: npm exec --call ng test --watch=false"],
        ),
        (
            r#""test": "nodemon t.js""#,
            &["no node tests: the test script of the root watches, and would never end"],
        ),
        (
            r#""test": "echo \"Error: no test specified\"", "lint": "eslint""#,
            &[],
        ),
        (
            r#""test": "ava", "lint": "eslint --fix", "typecheck": "tsc""#,
            &[
                "tests: npm test",
                "types: npm run typecheck",
                "no node lint: the `lint` script rewrites files",
            ],
        ),
    ] {
        check(
            "npm",
            &[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))],
            expected,
        );
    }
}

#[test]
fn a_workspace_without_a_test_script_tests_its_members() {
    let member = r#"{"scripts": {"test": "ava"}}"#;
    let mut files = vec![
        ("package.json", r#"{"workspaces": ["libs/*"]}"#),
        ("libs/a/package.json", member),
        ("libs/b/package.json", "{}"),
        ("examples/c/package.json", member),
    ];
    check(
        "npm",
        &files,
        &[
            "tests: npm run test --workspaces --if-present",
            "$ npm install --no-package-lock",
        ],
    );
    files.push(("yarn.lock", ""));
    check(
        "yarn",
        &files,
        &[
            "tests-libs-a: yarn test",
            "$ yarn install --frozen-lockfile",
        ],
    );
}

#[test]
fn compiled_languages_get_the_linters_that_they_use() {
    let files = [
        ("Cargo.toml", "[workspace]"),
        ("go.work", "go 1.22\nuse (\n\t./api\n\t./cli // tools\n)\n"),
        (".golangci.yml", ""),
        (
            ".github/workflows/ci.yml",
            "- run: cargo clippy -- -D warnings",
        ),
    ];
    let expected = [
        "rust-tests: cargo test --workspace",
        "rust-lint: cargo clippy --workspace --all-targets -- -D warnings",
        "go-tests: go test ./api/... ./cli/...",
        "no go lint: `golangci-lint` is not installed",
    ];
    check("cargo cargo-clippy go", &files, &expected);
    check("mvn", &[("pom.xml", "")], &["tests: mvn --batch-mode test"]);
    check(
        "java",
        &[("build.gradle", ""), ("gradlew", "")],
        &["tests: sh ./gradlew --no-daemon --console=plain test"],
    );
}

#[test]
fn make_and_just_serve_when_nothing_else_does() {
    check(
        "make",
        &[("Makefile", "test := 1\nall check: a\nlint:\n")],
        &["tests: make check", "lint: make lint"],
    );
    check(
        "just",
        &[("justfile", "@test *args:\n  true\nlint file:\n")],
        &["tests: just test"],
    );
    check(
        "make go",
        &[("Makefile", "test:\n"), ("go.mod", "")],
        &["tests: go test ./..."],
    );
}

#[test]
fn checks_are_added_to_a_config_that_has_none() {
    let found = detected(
        "npm",
        &[(
            "package.json",
            r#"{"scripts": {"test": "ava"}, "dependencies": {}}"#,
        )],
    );
    for existing in [
        "style = 'merge'",
        "hooks.after_land = ['a']",
        "[hooks]\nafter_land = ['a'] # Mine\n",
    ] {
        let text = found.added_to(existing).unwrap();
        assert!(text.starts_with(existing), "{text}");
        let settings = read(text);
        assert_eq!(
            (settings.setup(), settings.plan.checks),
            (found.settings().setup(), found.checks.clone())
        );
    }
    assert_eq!(
        read(found.added_to("hooks = { setup = ['mine'] }").unwrap()).setup(),
        [["mine"]]
    );
    assert!(found.added_to("checks = []").is_err());
}
