//! What a Python project says that it needs, in `pyproject.toml`, setuptools' files and
//! requirements files.

use toml::Value;

use super::Survey;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Group,
    PoetryGroup,
    Extra,
    File,
}

/// A named list of requirements that is installed only when it is asked for.
pub struct List {
    pub kind: Kind,
    pub name: String,
    pub requirements: Vec<String>,
}

pub struct Requirements {
    pyproject: Value,
    /// What the project itself needs to run.
    pub main: Vec<String>,
    lists: Vec<List>,
    /// The text of `setup.py` and `setup.cfg`.
    setuptools: String,
}

const TEST_NAMES: [&str; 3] = ["test", "tests", "testing"];
const DEVELOPMENT_NAMES: [&str; 3] = ["dev", "develop", "development"];
const MAIN_FILES: [&str; 2] = ["requirements.txt", "requirements/base.txt"];

/// The strings of an array, or the keys of a table as Poetry writes them.
fn entries(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items
            .iter()
            .filter_map(Value::as_str)
            .map(String::from)
            .collect(),
        Value::Table(table) => table
            .keys()
            .filter(|name| *name != "python")
            .cloned()
            .collect(),
        _ => Vec::new(),
    }
}

fn is_for(requirement: &str, package: &str) -> bool {
    let mut parts = requirement
        .trim()
        .split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts
        .next()
        .is_some_and(|name| name.eq_ignore_ascii_case(package))
}

impl List {
    pub fn has(&self, package: &str) -> bool {
        self.requirements
            .iter()
            .any(|requirement| is_for(requirement, package))
    }

    fn is_named(&self, names: &[&str]) -> bool {
        match self.kind {
            Kind::File => self
                .name
                .split(['-', '_', '/', '.'])
                .any(|part| names.contains(&part)),
            _ => names.contains(&self.name.as_str()),
        }
    }
}

impl Requirements {
    pub fn read(survey: &Survey) -> Self {
        let pyproject = Value::Table(survey.text("pyproject.toml").parse().unwrap_or_default());
        let setuptools = survey.text("setup.py") + &survey.text("setup.cfg");
        let mut found = Self {
            pyproject,
            main: Vec::new(),
            lists: Vec::new(),
            setuptools,
        };
        for path in ["project.dependencies", "tool.poetry.dependencies"] {
            found
                .main
                .extend(found.at(path).map(entries).unwrap_or_default());
        }
        found.add_lists(Kind::Group, "dependency-groups");
        found.add_lists(Kind::Extra, "project.optional-dependencies");
        found.add_lists(Kind::Extra, "tool.poetry.extras");
        found.add_lists(Kind::PoetryGroup, "tool.poetry.group");
        if let Some(requirements) = found.at("tool.poetry.dev-dependencies").map(entries) {
            found.lists.push(List {
                kind: Kind::PoetryGroup,
                name: "dev".into(),
                requirements,
            });
        }
        if let Some(requirements) = found.at("tool.uv.dev-dependencies").map(entries) {
            found.lists.push(List {
                kind: Kind::Group,
                name: "dev".into(),
                requirements,
            });
        }
        found.add_setuptools_extras();
        for file in survey
            .files()
            .iter()
            .filter(|file| is_requirements_file(file))
        {
            let text = survey.text(file);
            let lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with('#'));
            let requirements: Vec<_> = lines.map(String::from).collect();
            if !requirements.is_empty() {
                found.lists.push(List {
                    kind: Kind::File,
                    name: file.clone(),
                    requirements,
                });
            }
        }
        found
    }

    /// The value at a dotted path in `pyproject.toml`.
    pub fn at(&self, path: &str) -> Option<&Value> {
        path.split('.')
            .try_fold(&self.pyproject, |value, key| value.get(key))
    }

    fn add_lists(&mut self, kind: Kind, path: &str) {
        let table = self
            .at(path)
            .and_then(Value::as_table)
            .cloned()
            .unwrap_or_default();
        for (name, value) in table {
            let requirements = entries(value.get("dependencies").unwrap_or(&value));
            self.lists.push(List {
                kind,
                name,
                requirements,
            });
        }
    }

    /// `setup.py` is a program, so only the names of its extras are looked for.
    fn add_setuptools_extras(&mut self) {
        let Some((_, extras)) = self.setuptools.split_once("extras_require") else {
            return;
        };
        let extras = extras.replace(['"', '\'', ' '], "");
        for name in TEST_NAMES.into_iter().chain(DEVELOPMENT_NAMES) {
            let mut keys = extras
                .split(['\n', '{', '(', ','])
                .filter_map(|part| part.split_once([':', '=']));
            if keys.any(|(key, _)| key == name) {
                self.lists.push(List {
                    kind: Kind::Extra,
                    name: name.into(),
                    requirements: Vec::new(),
                });
            }
        }
    }

    /// Whether pip can install the project itself.
    pub fn is_package(&self, survey: &Survey) -> bool {
        let is_switched_off = ["tool.poetry.package-mode", "tool.uv.package"]
            .iter()
            .any(|path| self.at(path).and_then(Value::as_bool) == Some(false));
        !is_switched_off && (self.at("build-system").is_some() || survey.has("setup.py"))
    }

    pub fn is_empty(&self) -> bool {
        self.main.is_empty()
            && !self.setuptools.contains("install_requires")
            && self.lists_for(&[]).is_empty()
    }

    pub fn names(&self, package: &str) -> bool {
        self.main_has(package) || self.lists.iter().any(|list| list.has(package))
    }

    pub fn main_has(&self, package: &str) -> bool {
        self.main
            .iter()
            .any(|requirement| is_for(requirement, package))
    }

    /// The lists that the tests need, and one for each of these tools that the project names.
    pub fn lists_for(&self, tools: &[&str]) -> Vec<&List> {
        let named = |names: &[&str]| {
            self.lists
                .iter()
                .filter(|list| list.is_named(names))
                .collect::<Vec<_>>()
        };
        let mut chosen: Vec<_> = self
            .lists
            .iter()
            .filter(|list| MAIN_FILES.contains(&list.name.as_str()))
            .collect();
        let for_tests = named(&TEST_NAMES);
        // `tests/requirements.txt` is for the tests, and `requirements-dev.txt` stands in if there
        // is none.
        chosen.extend(if for_tests.is_empty() {
            named(&DEVELOPMENT_NAMES)
        } else {
            for_tests
        });
        for tool in tools {
            if !chosen.iter().any(|list| list.has(tool)) {
                let having = self.lists.iter().filter(|list| list.has(tool));
                chosen.extend(having.min_by_key(|list| list.requirements.len()));
            }
        }
        chosen
    }
}

fn is_requirements_file(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    name.ends_with(".txt")
        && (folder == "requirements"
            || (["", "test", "tests"].contains(&folder) && name.contains("requirements")))
}
