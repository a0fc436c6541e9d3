//! Python: pytest, unittest, Django and tox, in an environment made by uv, Poetry or pip.

use super::requirements::{Kind, List, Requirements};
use super::{Found, Survey, words};
use crate::model::base::text;
use crate::model::evidence::test_files::file_name;

const MANIFESTS: [&str; 7] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "requirements.txt",
    "manage.py",
];
const OWN_PYTHON: &str = ".venv/bin/python";
/// Keeps the environment out of snapshots, whatever the project's own rules ignore.
const IGNORE_VENV: &str = "echo '*' >.venv/.gitignore";

enum Runner {
    Pytest,
    /// With the arguments to `discover`.
    Unittest(String),
    Django,
    Tox,
}

struct Linter {
    name: &'static str,
    package: &'static str,
    arguments: String,
}

struct Python<'a> {
    survey: &'a Survey<'a>,
    requirements: Requirements,
    runner: Runner,
    linters: Vec<Linter>,
}

pub fn find(survey: &Survey) -> Found {
    let mut found = Found::new("python");
    let Some(python) = Python::read(survey) else {
        return found;
    };
    if survey.has("uv.lock") && survey.is_installed("uv") {
        python.with_uv(&mut found);
    } else if python.is_for_poetry() && survey.is_installed("poetry") {
        python.with_poetry(&mut found);
    } else if !found.requires(survey, "python3", "tests") {
        return found;
    } else if matches!(python.runner, Runner::Unittest(_) | Runner::Django)
        && python.needs_nothing()
    {
        python.with_installed_tools(&mut found);
    } else {
        python.with_pip(&mut found);
    }
    found
}

/// The same tests in the operator's own environment, if `usual` would make one for each worktree.
pub fn in_active_environment(survey: &Survey, usual: &Found) -> Option<Found> {
    if usual.setup.is_empty() || !survey.is_installed("python3") {
        return None;
    }
    let mut found = Found::new("python");
    Python::read(survey)?.with_installed_tools(&mut found);
    Some(found)
}

fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    let is_helper = name.starts_with("testing") || name.starts_with("testutil");
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py") && !is_helper)
}

fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(".", |(folder, _)| folder)
}

/// The arguments with which unittest finds all of these tests, if it can.
fn unittest_arguments(survey: &Survey, tests: &[&str]) -> Option<String> {
    let is_for_unittest = |path: &&str| {
        let text = survey.text(path);
        file_name(path).starts_with("test")
            && !text.contains("pytest")
            && !text.contains("\ndef test")
    };
    let has_cases = tests
        .iter()
        .any(|path| survey.text(path).contains("TestCase"));
    if !has_cases || !tests.iter().all(is_for_unittest) {
        return None;
    }
    let is_package = |folder: &str| survey.has(&format!("{folder}/__init__.py"));
    // Discovery goes down only into packages.
    let is_reached = |start: &str, path: &str| {
        let mut folder = folder_of(path);
        while folder != start && folder != "." && is_package(folder) {
            folder = folder_of(folder);
        }
        folder == start
    };
    let starts = [".", "tests", "test", "src"];
    let start = starts
        .into_iter()
        .find(|start| tests.iter().all(|path| is_reached(start, path)))?;
    Some(format!("-s {start}"))
}

fn runner(survey: &Survey, requirements: &Requirements) -> Option<Runner> {
    let mut tests: Vec<_> = survey
        .files()
        .iter()
        .map(String::as_str)
        .filter(|path| is_test_file(path))
        .collect();
    if !survey.has_any(&MANIFESTS) {
        tests.retain(|path| [".", "tests", "test"].contains(&folder_of(path)));
    }
    let names_pytest = survey.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        || requirements.names("pytest")
        || requirements.names("pytest-django")
        || ["pyproject.toml", "setup.py", "setup.cfg"]
            .iter()
            .any(|file| survey.text(file).contains("pytest"));
    if survey.text("manage.py").contains("django") {
        return Some(if requirements.names("pytest-django") {
            Runner::Pytest
        } else {
            Runner::Django
        });
    }
    // tox runs the tests when only its config says what they need.
    let tox = survey.text("tox.ini");
    let tox_knows_more =
        tox.contains("[testenv]") && tox.contains("commands") && !requirements.names("pytest");
    let unittest = unittest_arguments(survey, &tests).filter(|_| !names_pytest);
    if tox_knows_more && (unittest.is_none() || tox.contains("deps")) {
        return Some(Runner::Tox);
    }
    match unittest {
        Some(arguments) => Some(Runner::Unittest(arguments)),
        None if names_pytest || !tests.is_empty() => Some(Runner::Pytest),
        None => None,
    }
}

fn linters(survey: &Survey, requirements: &Requirements) -> Vec<Linter> {
    let ini = ["setup.cfg", "tox.ini", "mypy.ini", ".mypy.ini"]
        .map(|file| survey.text(file))
        .join("\n");
    let configures = |tool: &str| requirements.at(&format!("tool.{tool}")).is_some();
    let mut linters = Vec::new();
    let mut add = |name, package, arguments: &str| {
        linters.push(Linter {
            name,
            package,
            arguments: arguments.into(),
        })
    };
    if configures("ruff") || survey.has_any(&["ruff.toml", ".ruff.toml"]) {
        // A project's config may turn fixing on, and a check must change nothing.
        add("lint", "ruff", "check --no-fix");
    } else if survey.has(".flake8") || ini.contains("[flake8]") {
        add("lint", "flake8", "--extend-exclude=.venv,.tox");
    }
    if configures("mypy") || ini.contains("[mypy]") {
        let names_files = ["files", "packages", "modules"].iter().any(|key| {
            configures(&format!("mypy.{key}"))
                || ini.split("[mypy]").skip(1).any(|section| {
                    let mut lines = section.lines().take_while(|line| !line.starts_with('['));
                    lines.any(|line| line.starts_with(key))
                })
        });
        let usual_folder = if survey.has("src") { "src" } else { "." };
        add("types", "mypy", if names_files { "" } else { usual_folder });
    } else if configures("pyright") || survey.has("pyrightconfig.json") {
        add("types", "pyright", "");
    }
    linters
}

impl<'a> Python<'a> {
    fn read(survey: &'a Survey<'a>) -> Option<Self> {
        let requirements = Requirements::read(survey);
        let runner = runner(survey, &requirements)?;
        Some(Self {
            survey,
            linters: linters(survey, &requirements),
            requirements,
            runner,
        })
    }

    fn is_for_poetry(&self) -> bool {
        self.survey.has("poetry.lock")
    }

    fn needs_nothing(&self) -> bool {
        self.requirements.is_empty()
            && self
                .linters
                .iter()
                .all(|tool| self.survey.is_installed(tool.package))
    }

    /// The packages that the checks run.
    fn tools(&self) -> Vec<&'static str> {
        let runner = match self.runner {
            Runner::Pytest => Some("pytest"),
            Runner::Tox => Some("tox"),
            Runner::Django => Some("django"),
            Runner::Unittest(_) => None,
        };
        runner
            .into_iter()
            .chain(self.linters.iter().map(|linter| linter.package))
            .collect()
    }

    /// The tools that neither the project nor these lists install.
    fn missing_tools(&self, lists: &[&List]) -> Vec<String> {
        let is_listed = |tool: &str| {
            self.requirements.main_has(tool) || lists.iter().any(|list| list.has(tool))
        };
        self.tools()
            .into_iter()
            .filter(|tool| !is_listed(tool))
            .map(String::from)
            .collect()
    }

    fn test_arguments(&self) -> Vec<String> {
        match &self.runner {
            Runner::Pytest => words("-m pytest"),
            Runner::Unittest(arguments) => words(&format!("-m unittest discover {arguments}")),
            Runner::Django => words("manage.py test --noinput"),
            Runner::Tox => words("-m tox -e py"),
        }
    }

    fn add_checks(&self, found: &mut Found, python: &[String], installs_project: bool) {
        found.tests([python, &self.test_arguments()].concat());
        for Linter {
            name,
            package,
            arguments,
        } in &self.linters
        {
            found.linter(
                name,
                [python, &words(&format!("-m {package} {arguments}"))].concat(),
            );
        }
        self.set_variables(found, installs_project);
    }

    fn set_variables(&self, found: &mut Found, installs_project: bool) {
        // Bytecode that git does not ignore would change the snapshot while the tests run.
        found.set_variable("PYTHONDONTWRITEBYTECODE", "1");
        let has_src = self
            .survey
            .files()
            .iter()
            .any(|file| file.starts_with("src/") && file.ends_with(".py"));
        if has_src && !installs_project {
            found.set_variable("PYTHONPATH", "src");
        }
    }

    fn with_installed_tools(&self, found: &mut Found) {
        found.tests([words("python3"), self.test_arguments()].concat());
        for Linter {
            name,
            package,
            arguments,
        } in &self.linters
        {
            if found.requires(self.survey, package, name) {
                found.linter(name, words(&format!("{package} {arguments}")));
            }
        }
        self.set_variables(found, false);
    }

    fn with_uv(&self, found: &mut Found) {
        let mut lists = self.requirements.lists_for(&self.tools());
        lists.retain(|list| matches!(list.kind, Kind::Group | Kind::Extra));
        let mut flags = words("--frozen");
        if self.requirements.at("tool.uv.workspace").is_some() {
            flags.push("--all-packages".into());
        }
        for list in &lists {
            let flag = if list.kind == Kind::Group {
                "--group"
            } else {
                "--extra"
            };
            flags.push(flag.into());
            flags.push(list.name.clone());
        }
        // The variable would give all worktrees one environment.
        let is_shared = self.survey.env.get("UV_PROJECT_ENVIRONMENT").is_some();
        let uv = if is_shared {
            "env -u UV_PROJECT_ENVIRONMENT uv"
        } else {
            "uv"
        };
        found
            .setup
            .push(format!("{uv} sync {}", text::command(&flags)));
        for tool in self.missing_tools(&lists) {
            flags.extend(["--with".into(), tool]);
        }
        let python = [words(uv), words("run"), flags, words("python")].concat();
        self.add_checks(found, &python, self.requirements.is_package(self.survey));
    }

    fn with_poetry(&self, found: &mut Found) {
        let mut lists = self.requirements.lists_for(&self.tools());
        lists.retain(|list| list.kind != Kind::File);
        // Poetry installs into an active environment if there is one, and that is the operator's.
        let mut install = words(
            "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true \
             POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction",
        );
        for list in &lists {
            let flag = if list.kind == Kind::Extra {
                "--extras"
            } else {
                "--with"
            };
            install.push(flag.into());
            install.push(list.name.clone());
        }
        found
            .setup
            .extend([text::command(&install), IGNORE_VENV.into()]);
        let missing = self.missing_tools(&lists);
        if !missing.is_empty() {
            found.setup.push(pip_install(&missing));
        }
        self.add_checks(
            found,
            &words(OWN_PYTHON),
            self.requirements.is_package(self.survey),
        );
    }

    fn with_pip(&self, found: &mut Found) {
        let lists = self.requirements.lists_for(&self.tools());
        let is_package = self.requirements.is_package(self.survey);
        found
            .setup
            .extend(["python3 -m venv .venv".into(), IGNORE_VENV.into()]);
        let has_groups = self.requirements.at("dependency-groups").is_some();
        let mut arguments = Vec::new();
        let mut extras = Vec::new();
        for list in &lists {
            match list.kind {
                Kind::File => arguments.extend(["-r".into(), list.name.clone()]),
                Kind::Group if has_groups => {
                    arguments.extend(["--group".into(), list.name.clone()])
                }
                Kind::Extra if is_package => extras.push(list.name.as_str()),
                _ => arguments.extend(list.requirements.clone()),
            }
        }
        if arguments.iter().any(|argument| argument == "--group") {
            found.setup.push(pip_install(&words("pip>=25.1")));
        }
        let mut own = if !is_package {
            self.requirements.main.clone()
        } else if extras.is_empty() {
            words("-e .")
        } else {
            vec!["-e".into(), format!(".[{}]", extras.join(","))]
        };
        own.extend(self.missing_tools(&lists));
        // These are separate commands, since pip refuses to mix a file that has hashes with
        // requirements that have none.
        for arguments in [arguments, own] {
            if !arguments.is_empty() {
                found.setup.push(pip_install(&arguments));
            }
        }
        self.add_checks(found, &words(OWN_PYTHON), is_package);
    }
}

fn pip_install(arguments: &[String]) -> String {
    format!("{OWN_PYTHON} -m pip install {}", text::command(arguments))
}
