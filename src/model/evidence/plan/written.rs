//! A plan as a person would write it, which is not how the journal stores it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Serialize, Serializer};

use super::{Check, Criterion, Globs, Match, Plan, When};
use crate::model::evidence::assertion::Assertion;
use crate::model::evidence::report::Declared;
use crate::model::is_default;

#[derive(Serialize)]
struct WrittenPlan<'a> {
    #[serde(skip_serializing_if = "is_default")]
    protect: Globs,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<WrittenCheck<'a>>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    criteria: &'a [Criterion],
}

#[derive(Serialize)]
struct WrittenCheck<'a> {
    name: &'a str,
    shows: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    argv: &'a [String],
    cwd: Option<&'a str>,
    stdin: Option<&'a str>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    env: &'a BTreeMap<String, String>,
    pass_env: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runner: Option<&'a str>,
    timeout: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    when: When,
    #[serde(skip_serializing_if = "is_default")]
    paths: Globs,
    #[serde(skip_serializing_if = "is_default")]
    retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    expect: Expected<'a>,
    report: Option<&'a Declared>,
    #[serde(flatten)]
    assertion: Option<Asserted<'a>>,
}

#[derive(Default, PartialEq, Serialize)]
struct Expected<'a> {
    exit_code: Option<ExitCodes>,
    #[serde(skip_serializing_if = "is_default")]
    stdout: Wanted<'a>,
    #[serde(skip_serializing_if = "is_default")]
    stderr: Wanted<'a>,
}

#[derive(PartialEq, Serialize)]
#[serde(untagged)]
enum ExitCodes {
    One(i32),
    Several(Vec<i32>),
}

#[derive(Default, PartialEq, Serialize)]
struct Wanted<'a> {
    equals: Option<&'a str>,
    contains: Option<&'a str>,
    matches: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Asserted<'a> {
    File {
        path: &'a str,
        #[serde(skip_serializing_if = "is_default")]
        absent: bool,
        size: Option<u64>,
        sha256: Option<&'a str>,
        #[serde(skip_serializing_if = "is_default")]
        text: Wanted<'a>,
    },
    Git {
        clean: Option<bool>,
        branch: Option<&'a str>,
        revision: Option<&'a str>,
        #[serde(skip_serializing_if = "is_default")]
        changed: Globs,
        #[serde(skip_serializing_if = "is_default")]
        unchanged: Globs,
    },
}

/// For TOML, which leaves out what is `None`.
pub fn serialize<S: Serializer>(plan: &Plan, serializer: S) -> Result<S::Ok, S::Error> {
    let Plan {
        checks,
        criteria,
        protect,
        guards: _,
    } = plan;
    WrittenPlan {
        protect: protect.clone(),
        checks: checks.iter().map(check).collect(),
        criteria,
    }
    .serialize(serializer)
}

fn check(
    Check {
        name,
        definition,
        shows,
        when,
        paths,
        retries,
    }: &Check,
) -> WrittenCheck<'_> {
    let super::Definition {
        argv,
        cwd,
        stdin,
        env,
        pass_env,
        runner,
        timeout_ms,
        expect,
        report,
        assertion,
    } = definition;
    WrittenCheck {
        name,
        shows: shows.as_deref(),
        argv,
        cwd: cwd.as_deref(),
        stdin: stdin.as_deref(),
        env,
        pass_env: pass_env.as_deref(),
        runner: runner.as_deref(),
        timeout: timeout_ms
            .map(|ms| humantime::format_duration(Duration::from_millis(ms)).to_string()),
        when: *when,
        paths: paths.clone(),
        retries: *retries,
        expect: Expected {
            exit_code: match expect.exit_codes()[..] {
                [0] => None,
                [code] => Some(ExitCodes::One(code)),
                _ => Some(ExitCodes::Several(expect.exit_codes())),
            },
            stdout: wanted(&expect.stdout),
            stderr: wanted(&expect.stderr),
        },
        report: report.as_ref(),
        assertion: assertion.as_ref().map(asserted),
    }
}

fn asserted(assertion: &Assertion) -> Asserted<'_> {
    match assertion {
        Assertion::File(file) => Asserted::File {
            path: &file.path,
            absent: file.absent,
            size: file.size,
            sha256: file.sha256.as_deref(),
            text: wanted(&file.text),
        },
        Assertion::Git(git) => Asserted::Git {
            clean: git.clean,
            branch: git.branch.as_deref(),
            revision: git.revision.as_deref(),
            changed: git.changed.clone(),
            unchanged: git.unchanged.clone(),
        },
    }
}

fn wanted(matches: &[Match]) -> Wanted<'_> {
    let mut wanted = Wanted::default();
    for each in matches {
        match each {
            Match::Equals(text) => wanted.equals = Some(text),
            Match::Contains(text) => wanted.contains = Some(text),
            Match::Matches(text) => wanted.matches = Some(text),
        }
    }
    wanted
}
