//! Reads plans, and the checks in a config.

use std::collections::HashSet;
use std::path::{Component, Path};

use super::Source;
use super::field::{self, Field, Table};
use crate::model::error::Result;
use crate::model::plan::{Check, Criterion, Definition, Expect, Match, Plan, When};
use crate::model::text;

/// A criterion may name the checks of `project` as well as the plan's own.
pub fn read_plan(source: &Source, project: &Plan) -> Result<Plan> {
    field::read(source, |top| {
        top.get("$schema");
        let mut plan = checks_and_protect(top);
        let known: Vec<_> =
            plan.checks.iter().chain(&project.checks).map(|check| check.name.as_str()).collect();
        let criteria = top.read("criteria", |criteria| criteria.list(|item| criterion(item, &known)));
        plan.criteria = criteria.unwrap_or_default();
        top.refuse_if_empty("the plan is empty");
        plan
    })
}

pub(super) fn checks_and_protect(top: &mut Table) -> Plan {
    let mut names = HashSet::new();
    let checks =
        top.read("checks", |checks| checks.list(|item| item.table(|table| check(table, &mut names))));
    let protect = top.read("protect", Field::globs).unwrap_or_default();
    Plan { checks: checks.unwrap_or_default(), criteria: Vec::new(), protect }
}

fn check(table: &mut Table, names: &mut HashSet<String>) -> Check {
    let name = table.need("name").and_then(|field| {
        let name = field.words()?;
        if names.insert(name.clone()) {
            Some(name)
        } else {
            field.fault(format!("two checks are named `{name}`"))
        }
    });
    let timeout = table.read("timeout", Field::duration);
    let definition = Definition {
        argv: table.need("argv").and_then(Field::argv).unwrap_or_default(),
        cwd: table.read("cwd", inner_path),
        stdin: table.read("stdin", Field::text),
        env: table.read("env", Field::variables).unwrap_or_default(),
        pass_env: table.read("pass_env", Field::texts),
        timeout_ms: timeout.map(|timeout| u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX)),
        expect: table.read("expect", |field| field.table(expect)).unwrap_or_default(),
    };
    let times = [("settle", When::Settle), ("land", When::Land), ("manual", When::Manual)];
    Check {
        name: name.unwrap_or_default(),
        definition,
        shows: table.read("shows", Field::text),
        when: table.read("when", |field| field.choice(&times)).unwrap_or_default(),
        paths: table.read("paths", Field::globs).unwrap_or_default(),
        retries: table.read("retries", |field| field.whole(0..=10)).unwrap_or(0),
    }
}

fn inner_path(field: Field) -> Option<String> {
    let path = field.words()?;
    let inside =
        Path::new(&path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if inside { Some(path) } else { field.fault(format!("`{}` must stay inside the worktree", field.key)) }
}

fn expect(table: &mut Table) -> Expect {
    let code = match (table.get("exitCode"), table.get("exit_code")) {
        (Some(_), Some(second)) => second.fault("give `exitCode` or `exit_code`, not both"),
        (first, second) => first.or(second).and_then(|code| code.whole(0..=255)),
    };
    Expect {
        exit_code: code.unwrap_or(0).cast_signed(),
        stdout: table.read("stdout", matches).unwrap_or_default(),
        stderr: table.read("stderr", matches).unwrap_or_default(),
    }
}

fn matches(field: Field) -> Option<Vec<Match>> {
    if field.is_text() {
        return Some(vec![Match::Equals(field.text()?)]);
    }
    field.table(|table| {
        let equals = table.read("equals", Field::text).map(Match::Equals);
        let contains = table.read("contains", Field::text).map(Match::Contains);
        [equals, contains, table.read("matches", Field::pattern).map(Match::Matches)]
            .into_iter()
            .flatten()
            .collect()
    })
}

fn criterion(field: Field, known: &[&str]) -> Option<Criterion> {
    if field.is_text() {
        return Some(Criterion { text: field.words()?, checks: Vec::new() });
    }
    let name = |item: Field| match item.text()? {
        name if known.contains(&name.as_str()) => Some(name),
        name if known.is_empty() => item.fault(format!("there is no check `{name}`")),
        name => item.fault(format!("there is no check `{name}`; {}", text::suggest(&name, known))),
    };
    field.table(|table| Criterion {
        text: table.need("text").and_then(Field::words).unwrap_or_default(),
        checks: table.read("checks", |checks| checks.list(name)).unwrap_or_default(),
    })
}
