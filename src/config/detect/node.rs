//! npm, pnpm, yarn and bun, with their workspaces.

use globset::GlobBuilder;
use serde_json::Value;

use super::{Candidate, Found, Survey, in_sequence, words};
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Definition};

const TEST_SCRIPTS: [&str; 4] = ["test", "test:ci", "test:run", "test:once"];
const LINT_SCRIPTS: [&str; 3] = ["lint:check", "lint:ci", "lint"];
const TYPE_SCRIPTS: [&str; 5] = [
    "typecheck",
    "type-check",
    "check-types",
    "check:types",
    "test:types",
];
/// A `prepare` script that names one of these installs git hooks, and builds nothing.
const HOOK_INSTALLERS: [&str; 4] = ["husky", "lefthook", "simple-git-hooks", "hooksPath"];

#[derive(Clone, Copy, PartialEq)]
enum Manager {
    Npm,
    Pnpm,
    Yarn,
    /// Yarn 2 and later.
    Berry,
    Bun,
}

struct Package {
    /// Absent for the root.
    folder: Option<String>,
    json: Value,
}

impl Manager {
    fn of(survey: &Survey, root: &Package) -> Self {
        let declared = root.json["packageManager"].as_str().unwrap_or_default();
        let is_berry = survey.has(".yarnrc.yml")
            || survey.text("yarn.lock").contains("\n__metadata:")
            || (declared.starts_with("yarn@") && !declared.starts_with("yarn@1."));
        let all = [
            Self::Pnpm,
            if is_berry { Self::Berry } else { Self::Yarn },
            Self::Bun,
            Self::Npm,
        ];
        let named = all
            .into_iter()
            .find(|manager| declared.split('@').next() == Some(manager.program()));
        let locked = all
            .into_iter()
            .find(|manager| survey.has_any(manager.lock_files()));
        named
            .or(locked)
            .unwrap_or(if survey.has("pnpm-workspace.yaml") {
                Self::Pnpm
            } else {
                Self::Npm
            })
    }

    fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::Yarn | Self::Berry => "yarn",
            Self::Bun => "bun",
        }
    }

    fn lock_files(self) -> &'static [&'static str] {
        match self {
            Self::Npm => &["package-lock.json", "npm-shrinkwrap.json"],
            Self::Pnpm => &["pnpm-lock.yaml"],
            Self::Yarn | Self::Berry => &["yarn.lock"],
            Self::Bun => &["bun.lock", "bun.lockb"],
        }
    }

    /// Leaves the lock file as it is, or absent.
    fn install(self, survey: &Survey) -> String {
        // A new worktree does not get a lock file that git ignores.
        let is_locked = survey
            .files()
            .iter()
            .any(|file| self.lock_files().contains(&file.as_str()));
        let arguments = match (self, is_locked) {
            (Self::Npm, true) => "ci",
            (Self::Npm, false) => "install --no-package-lock",
            (Self::Berry, true) => "install --immutable",
            (Self::Berry, false) => "install",
            (_, true) => "install --frozen-lockfile",
            (Self::Bun, false) => "install --no-save",
            (_, false) => "install --no-lockfile",
        };
        format!("{} {arguments}", self.program())
    }

    /// Installs even if the lock file is out of date, and leaves that file as it is.
    fn install_despite_lock(self) -> Option<String> {
        let arguments = match self {
            Self::Npm | Self::Bun => "install --no-save",
            Self::Pnpm => "install --no-lockfile",
            Self::Yarn => "install --pure-lockfile",
            Self::Berry => return None,
        };
        Some(format!("{} {arguments}", self.program()))
    }

    fn run(self, script: &str) -> Vec<String> {
        // `bun test` is bun's own runner, and not the script.
        let verb = if script == "test" && self != Self::Bun {
            ""
        } else {
            "run"
        };
        words(&format!("{} {verb} {script}", self.program()))
    }

    /// Runs the script in each member of the workspace that has it. Yarn cannot without a plugin.
    fn run_in_members(self, script: &str) -> Option<Vec<String>> {
        let line = match self {
            Self::Npm => format!("npm run {script} --workspaces --if-present"),
            Self::Pnpm => format!("pnpm --recursive run {script}"),
            Self::Bun => format!("bun run --filter * {script}"),
            Self::Yarn | Self::Berry => return None,
        };
        Some(words(&line))
    }

    /// Runs a line of shell with the package's installed programs at hand.
    fn shell(self, line: &str) -> Vec<String> {
        let (start, line) = match self {
            Self::Npm => ("npm exec --call", line.into()),
            Self::Pnpm => ("pnpm exec sh -c", line.into()),
            Self::Yarn => ("yarn exec -- sh -c", line.into()),
            Self::Berry => ("yarn exec", line.into()),
            Self::Bun => (
                "sh -c",
                format!("PATH=\"$PWD/node_modules/.bin:$PATH\"; {line}"),
            ),
        };
        [words(start), vec![line]].concat()
    }
}

impl Package {
    fn read(survey: &Survey, folder: Option<&str>) -> Option<Self> {
        let text = survey.text(&format!("{}/package.json", folder.unwrap_or(".")));
        Some(Self {
            folder: folder.map(String::from),
            json: serde_json::from_str(&text).ok()?,
        })
    }

    fn script(&self, name: &str) -> Option<&str> {
        self.json["scripts"][name]
            .as_str()
            .filter(|script| !script.contains("no test specified"))
    }

    /// The first of these scripts that exits by itself, rather than watching for changes.
    fn first_script<'a>(&self, names: &[&'a str]) -> Option<&'a str> {
        names
            .iter()
            .copied()
            .find(|name| self.script(name).is_some_and(|script| !watches(script)))
    }

    fn test_command(&self, manager: Manager) -> Option<Vec<String>> {
        if let Some(name) = self.first_script(&TEST_SCRIPTS) {
            return Some(manager.run(name));
        }
        Some(manager.shell(&without_watching(self.script("test")?)?))
    }

    fn build_script(&self) -> Option<&'static str> {
        let installs_hooks =
            |script: &str| HOOK_INSTALLERS.iter().any(|name| script.contains(name));
        let name = self.first_script(&["build", "prepare"])?;
        (name == "build" || !self.script(name).is_some_and(installs_hooks)).then_some(name)
    }
}

fn is_watch_flag(script: &str, word: &str) -> bool {
    let has_short_flag = ["mocha", "vitest", "tsc", "ava"]
        .iter()
        .any(|program| script.starts_with(program));
    ["--watch", "--watchAll", "--watch=true", "--watchAll=true"].contains(&word)
        || (word == "-w" && has_short_flag)
        || (["watch", "dev"].contains(&word) && script.contains(&format!("vitest {word}")))
}

/// The flag that makes a runner end, if it watches by default and takes no notice of `CI`.
fn missing_flag(script: &str) -> Option<&'static str> {
    if script.starts_with("ng test")
        && !script.contains("--watch=false")
        && !script.contains("--no-watch")
    {
        return Some("--watch=false");
    }
    (script.starts_with("karma start") && !script.contains("--single-run"))
        .then_some("--single-run")
}

fn watches(script: &str) -> bool {
    let is_watcher = |word: &str| {
        ["nodemon", "onchange", "chokidar", "watch"].contains(&word) || word.ends_with(":watch")
    };
    missing_flag(script).is_some()
        || script
            .split_whitespace()
            .any(|word| is_watch_flag(script, word) || is_watcher(word))
}

fn without_watching(script: &str) -> Option<String> {
    let mut kept: Vec<_> = script
        .split(' ')
        .filter(|word| !is_watch_flag(script, word))
        .collect();
    kept.extend(missing_flag(script));
    Some(kept.join(" ")).filter(|line| !watches(line))
}

fn members(survey: &Survey, root: &Package) -> Vec<Package> {
    let declared = &root.json["workspaces"];
    let listed = declared.as_array().or(declared["packages"].as_array());
    let mut patterns: Vec<_> = listed
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    let pnpm_file = survey.text("pnpm-workspace.yaml");
    let items = pnpm_file
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- ")?.split(" #").next());
    patterns.extend(items.map(|item| item.trim_matches([' ', '"', '\''])));
    if patterns.is_empty() {
        return Vec::new();
    }
    let matches = |pattern: &str, folder: &str| {
        let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
        let glob = GlobBuilder::new(pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(folder))
    };
    let is_member = |folder: &&str| {
        let mut excluded = patterns
            .iter()
            .filter_map(|pattern| pattern.strip_prefix('!'));
        patterns.iter().any(|pattern| matches(pattern, folder))
            && !excluded.any(|pattern| matches(pattern, folder))
    };
    let folders = survey
        .files()
        .iter()
        .filter_map(|file| file.strip_suffix("/package.json"));
    folders
        .filter(is_member)
        .filter_map(|folder| Package::read(survey, Some(folder)))
        .collect()
}

struct Workspace {
    manager: Manager,
    root: Package,
    members: Vec<Package>,
}

pub fn find(survey: &Survey) -> Found {
    let mut found = Found::new("node");
    let Some(root) = Package::read(survey, None) else {
        return found;
    };
    let manager = Manager::of(survey, &root);
    let workspace = Workspace {
        manager,
        members: members(survey, &root),
        root,
    };
    workspace.add_tests(survey, &mut found);
    workspace.add_linters(survey, &mut found);
    if found.candidates.is_empty() || !found.requires(survey, manager.program(), "checks") {
        found.candidates.clear();
        return found;
    }
    workspace.offer_build(&mut found);
    // With this, Jest, Vitest and Create React App run once, and write no new snapshots.
    found.set_variable("CI", "true");
    let keys = [
        "dependencies",
        "devDependencies",
        "optionalDependencies",
        "workspaces",
    ];
    let has_dependencies = keys.iter().any(|key| !workspace.root.json[key].is_null());
    if has_dependencies || !workspace.members.is_empty() || manager == Manager::Berry {
        found.setup.push(manager.install(survey));
        found.lenient_setup = manager.install_despite_lock();
    }
    found
}

impl Workspace {
    fn add_tests(&self, survey: &Survey, found: &mut Found) {
        let Self {
            manager,
            root,
            members,
        } = self;
        if let Some(argv) = root.test_command(*manager) {
            return found.tests(argv);
        }
        let tested: Vec<_> = members
            .iter()
            .filter(|member| !member.json["scripts"]["test"].is_null())
            .collect();
        let none_watches = tested
            .iter()
            .all(|member| member.first_script(&["test"]).is_some());
        if none_watches
            && !tested.is_empty()
            && let Some(argv) = manager.run_in_members("test")
        {
            return found.tests(argv);
        }
        for package in [root].into_iter().chain(members) {
            let folder = package.folder.as_deref().unwrap_or("the root");
            if let Some(argv) = package.test_command(*manager) {
                let label = folder.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
                let mut check = Check::new(format!("tests-{label}"), argv);
                check.definition.cwd = package.folder.clone();
                found.candidates.push(Candidate {
                    check,
                    is_linter: false,
                    with_build: None,
                });
            } else if package.script("test").is_some() {
                found.leave_out(
                    "tests",
                    format!("the test script of {folder} watches, and would never end"),
                );
            }
        }
        let has_test_files = || survey.files().iter().any(|file| file.contains(".test."));
        if *manager == Manager::Bun && !found.has_tests() && has_test_files() {
            found.tests(words("bun test"));
        }
    }

    fn add_linters(&self, survey: &Survey, found: &mut Found) {
        let Self { manager, root, .. } = self;
        let test_scripts =
            ["pretest", "test", "posttest"].map(|name| root.script(name).unwrap_or_default());
        let tests_run = |name: &str| {
            test_scripts
                .join(" ")
                .split_whitespace()
                .any(|word| word == name)
        };
        for (check, names) in [("lint", &LINT_SCRIPTS[..]), ("types", &TYPE_SCRIPTS[..])] {
            let Some(name) = root.first_script(names).filter(|name| !tests_run(name)) else {
                continue;
            };
            let mut script_words = root.script(name).unwrap_or_default().split_whitespace();
            if script_words.any(|word| ["--fix", "--write", "--apply"].contains(&word)) {
                found.leave_out(check, format!("the `{name}` script rewrites files"));
            } else {
                found.linter(check, manager.run(name));
            }
        }
        let has_typescript = !root.json["devDependencies"]["typescript"].is_null();
        let has_script = root.first_script(&TYPE_SCRIPTS).is_some() || tests_run("tsc");
        // Without `--build`, a config that only refers to others checks nothing.
        let is_whole =
            survey.has("tsconfig.json") && !survey.text("tsconfig.json").contains("\"references\"");
        if has_typescript && is_whole && !has_script && self.members.is_empty() {
            found.linter("types", manager.shell("tsc --noEmit"));
        }
    }

    fn build_lines(&self) -> Vec<String> {
        let manager = self.manager;
        if let Some(script) = self.root.build_script() {
            return vec![text::command(&manager.run(script))];
        }
        if let Some(argv) = manager.run_in_members("build")
            && self
                .members
                .iter()
                .any(|member| member.build_script() == Some("build"))
        {
            return vec![text::command(&argv)];
        }
        let build = |member: &Package| {
            let folder = text::command(&[format!("./{}", member.folder.as_ref()?)]);
            Some(format!(
                "(cd {folder} && {})",
                text::command(&manager.run(member.build_script()?))
            ))
        };
        self.members.iter().filter_map(build).collect()
    }

    /// Tests often load built files. The trial run finds out whether these tests do.
    fn offer_build(&self, found: &mut Found) {
        let build = self.build_lines();
        if build.is_empty() {
            return;
        }
        for candidate in &mut found.candidates {
            let definition = &candidate.check.definition;
            let mut lines = build.clone();
            if let Some(folder) = &definition.cwd {
                lines.push(text::command(&["cd", &format!("./{folder}")]));
            }
            lines.push(text::command(&definition.argv));
            candidate.with_build = in_sequence(&lines).map(|argv| Definition {
                argv,
                ..Definition::default()
            });
        }
    }
}
