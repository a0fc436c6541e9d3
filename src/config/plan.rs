//! Reads plans, and the checks in a config.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use super::Source;
use super::field::{self, Field, Table};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::evidence::assertion::{Assertion, FileAssertion, GitAssertion};
use crate::model::evidence::plan::{
    Check, Criterion, Definition, Expect, Globs, Match, Plan, When,
};
use crate::model::evidence::report::{Declared, Format};

/// A criterion may name the checks of `project` as well as the plan's own.
pub fn read_plan(source: &Source, project: &Plan) -> Result<Plan> {
    field::read(source, |top| {
        top.get("$schema");
        plan(top, &project.checks)
    })
}

pub(super) fn plan(table: &mut Table, project: &[Check]) -> Plan {
    let mut plan = checks_and_protect(table);
    let known: Vec<_> = plan
        .checks
        .iter()
        .chain(project)
        .map(|check| check.name.as_str())
        .collect();
    let criteria = table.read("criteria", |criteria| {
        criteria.list(|item| criterion(item, &known))
    });
    plan.criteria = criteria.unwrap_or_default();
    table.refuse_if_empty("the plan is empty");
    plan
}

pub(super) fn checks_and_protect(top: &mut Table) -> Plan {
    let checks = top.read("checks", checks);
    let protect = top.read("protect", Field::globs).unwrap_or_default();
    Plan {
        checks: checks.unwrap_or_default(),
        protect,
        ..Plan::default()
    }
}

pub(super) fn checks(field: Field) -> Option<Vec<Check>> {
    let mut names = HashSet::new();
    field.list(|item| item.table(|table| check(table, &mut names)))
}

fn check(table: &mut Table, names: &mut HashSet<String>) -> Check {
    let name = table.need("name").and_then(|field| {
        let name = field.non_blank()?;
        if names.insert(name.clone()) {
            Some(name)
        } else {
            field.fault(format!("two checks are named `{name}`"))
        }
    });
    named_check(table, name.unwrap_or_default())
}

/// Reads every key of a check except its name.
pub(super) fn named_check(table: &mut Table, name: String) -> Check {
    let timeout = table.read("timeout", Field::duration);
    let assertion = match (table.get("file"), table.get("git")) {
        (Some(_), Some(git)) => git.fault("a check can have `file` or `git`, but not both"),
        (Some(file), None) => file.table(file_assertion).map(Assertion::File),
        (None, git) => git
            .and_then(|git| git.table(git_assertion))
            .map(Assertion::Git),
    };
    let argv = match &assertion {
        None => table.need("argv").and_then(Field::argv),
        Some(_) => {
            let stray = ["argv", "expect", "report", "cwd", "stdin", "runner"]
                .into_iter()
                .find_map(|key| table.get(key));
            stray.and_then(|field| {
                field.fault(format!(
                    "an assertion runs no command, so it takes no `{}`",
                    field.key
                ))
            })
        }
    };
    let definition = Definition {
        argv: argv.unwrap_or_default(),
        assertion,
        report: table.read("report", |field| field.table(report)).flatten(),
        cwd: table.read("cwd", inner_path),
        stdin: table.read("stdin", Field::text),
        env: table.read("env", Field::variables).unwrap_or_default(),
        pass_env: table.read("pass_env", Field::texts),
        runner: table.read("runner", Field::non_blank),
        timeout_ms: timeout.map(|timeout| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX)),
        expect: table
            .read("expect", |field| field.table(expect))
            .unwrap_or_default(),
    };
    let times = [
        ("settle", When::Settle),
        ("land", When::Land),
        ("manual", When::Manual),
    ];
    Check {
        name,
        definition,
        shows: table.read("shows", Field::text),
        when: table
            .read("when", |field| field.choice(&times))
            .unwrap_or_default(),
        paths: table.read("paths", Field::globs).unwrap_or_default(),
        retries: table
            .read("retries", |field| field.whole_number(0..=10))
            .unwrap_or(0),
    }
}

fn report(table: &mut Table) -> Option<Declared> {
    let formats = [
        ("junit", Format::Junit),
        ("vitest", Format::Jest),
        ("jest", Format::Jest),
        ("eslint", Format::Eslint),
        ("istanbul", Format::Istanbul),
        ("lcov", Format::Lcov),
        ("cobertura", Format::Cobertura),
        ("metric", Format::Metric),
    ];
    let format = table
        .need("format")
        .and_then(|field| field.choice(&formats));
    let field = table.need("path")?;
    let path = inner_path(field)?;
    let path: PathBuf = Path::new(&path)
        .components()
        .filter(|part| *part != Component::CurDir)
        .collect();
    let path = path.to_string_lossy().into_owned();
    // Sluice deletes what the path matches before each run, and leaves it out of snapshots.
    if path.is_empty() || path.ends_with('*') {
        return field.fault("a report's `path` must name its files, as in `reports/*.xml`");
    }
    if path.contains('*')
        && let Err(error) = Globs::compile(&path)
    {
        return field.fault(error.to_string());
    }
    Some(Declared {
        format: format?,
        path,
    })
}

fn file_assertion(table: &mut Table) -> FileAssertion {
    let exists = table.read("exists", Field::flag);
    let absent = table.read("absent", Field::flag);
    FileAssertion {
        path: table.need("path").and_then(inner_path).unwrap_or_default(),
        absent: absent.unwrap_or(exists == Some(false)),
        size: table
            .read("size", |field| field.whole_number(0..=u32::MAX - 1))
            .map(u64::from),
        sha256: table.read("sha256", |field| hex(field, 64)),
        text: table.read("text", matches).unwrap_or_default(),
    }
}

fn git_assertion(table: &mut Table) -> GitAssertion {
    table.refuse_if_empty("`git` is empty; give it a key such as `clean` or `changed`");
    GitAssertion {
        clean: table.read("clean", Field::flag),
        branch: table.read("branch", Field::non_blank),
        revision: table.read("revision", |field| hex(field, 7)),
        changed: table.read("changed", Field::globs).unwrap_or_default(),
        unchanged: table.read("unchanged", Field::globs).unwrap_or_default(),
    }
}

fn hex(field: Field, least: usize) -> Option<String> {
    let digits = field.text()?.to_lowercase();
    if digits.len() >= least && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Some(digits);
    }
    field.fault(format!(
        "`{}` must be at least {least} hexadecimal digits",
        field.key
    ))
}

pub(super) fn inner_path(field: Field) -> Option<String> {
    let path = field.non_blank()?;
    let inside = Path::new(&path).components().all(|part| {
        matches!(part, Component::Normal(_) | Component::CurDir)
            && !part.as_os_str().eq_ignore_ascii_case(".git")
    });
    if inside {
        Some(path)
    } else {
        field.fault(format!("`{}` must stay inside the worktree", field.key))
    }
}

fn expect(table: &mut Table) -> Expect {
    let codes = match (table.get("exitCode"), table.get("exit_code")) {
        (Some(_), Some(second)) => second.fault("give `exitCode` or `exit_code`, not both"),
        (first, second) => first.or(second).and_then(exit_codes),
    };
    let mut codes = codes.unwrap_or_default().into_iter();
    Expect {
        exit_code: codes.next().unwrap_or(0),
        other_exit_codes: codes.collect(),
        stdout: table.read("stdout", matches).unwrap_or_default(),
        stderr: table.read("stderr", matches).unwrap_or_default(),
    }
}

fn exit_codes(field: Field) -> Option<Vec<i32>> {
    let code = |field: Field| field.whole_number(0..=255).map(u32::cast_signed);
    if !field.is_list() {
        return Some(vec![code(field)?]);
    }
    let codes = field.list(code)?;
    if codes.is_empty() {
        return field.fault(format!("`{}` must have at least one exit code", field.key));
    }
    Some(codes)
}

fn matches(field: Field) -> Option<Vec<Match>> {
    if field.is_text() {
        return Some(vec![Match::Equals(field.text()?)]);
    }
    field.table(|table| {
        let equals = table.read("equals", Field::text).map(Match::Equals);
        let contains = table.read("contains", Field::text).map(Match::Contains);
        [
            equals,
            contains,
            table.read("matches", Field::pattern).map(Match::Matches),
        ]
        .into_iter()
        .flatten()
        .collect()
    })
}

pub(super) fn criterion(field: Field, known: &[&str]) -> Option<Criterion> {
    if field.is_text() {
        return Some(Criterion {
            text: field.non_blank()?,
            checks: Vec::new(),
        });
    }
    let name = |item: Field| match item.text()? {
        name if known.contains(&name.as_str()) => Some(name),
        name if known.is_empty() => item.fault(format!("there is no check `{name}`")),
        name => item.fault(format!(
            "there is no check `{name}`; {}",
            text::suggest(&name, known)
        )),
    };
    field.table(|table| Criterion {
        text: table
            .need("text")
            .and_then(Field::non_blank)
            .unwrap_or_default(),
        checks: table
            .read("checks", |checks| checks.list(name))
            .unwrap_or_default(),
    })
}
