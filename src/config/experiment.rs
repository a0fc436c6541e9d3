//! Reads an experiment's spec.

use std::collections::HashSet;
use std::time::Duration;

use super::field::{self, Field, Table};
use super::workflow::Known;
use super::{Source, plan};
use crate::model::base::error::Result;
use crate::model::base::sandbox::Sandbox;
use crate::model::base::text;
use crate::model::evidence::plan::When;
use crate::model::workflow::experiment::{Condition, Judge, MAX_TRIALS, Problem, Spec};

pub fn read(source: &Source, known: &Known) -> Result<Spec> {
    field::read(source, |top| {
        top.get("$schema");
        top.read("about", Field::text);
        let spec = Spec {
            seed: top
                .read("seed", |field| field.whole_number(0..=u32::MAX - 1))
                .unwrap_or(0),
            trials: top
                .need("trials")
                .and_then(|field| field.whole_number(1..=1_000))
                .unwrap_or(1),
            timeout: top
                .read("timeout", Field::duration)
                .unwrap_or(Duration::from_secs(30 * 60)),
            base: top.read("base", Field::non_blank),
            sandbox: top.read("sandbox", |field| field.choice(&Sandbox::ALL)),
            tasks: named(top, "tasks", |table, id| problem(table, id, known)),
            conditions: named(top, "conditions", |table, id| condition(table, id, known)),
        };
        if spec.tasks.len() * spec.conditions.len() * spec.trials as usize > MAX_TRIALS {
            top.fault::<()>(&format!(
                "it has more than the limit of {MAX_TRIALS} trials"
            ));
        }
        spec
    })
}

/// A list of at least one table, each with an id of its own.
fn named<T>(top: &mut Table, key: &'static str, read: impl Fn(&mut Table, String) -> T) -> Vec<T> {
    let mut ids = HashSet::new();
    let mut id = |field: Field| {
        field.non_blank().and_then(|id| {
            if ids.insert(id.clone()) {
                Some(id)
            } else {
                field.fault(format!("two {key} have the id `{id}`"))
            }
        })
    };
    let list = |field: Field| {
        field
            .list(|item| {
                item.table(|table| {
                    let id = table.need("id").and_then(&mut id).unwrap_or_default();
                    read(table, id)
                })
            })
            .filter(|items| !items.is_empty())
            .or_else(|| field.fault(format!("`{key}` is empty")))
    };
    top.need(key).and_then(list).unwrap_or_default()
}

fn problem(table: &mut Table, id: String, known: &Known) -> Problem {
    let problem = Problem {
        id,
        prompt: table
            .need("prompt")
            .and_then(Field::non_blank)
            .unwrap_or_default(),
        plan: table
            .read("plan", |field| {
                field.table(|table| plan::plan(table, &known.checks))
            })
            .unwrap_or_default(),
        judge: table.read("judge", |field| field.table(judge)),
    };
    if problem.judge.is_none()
        && problem
            .plan
            .checks
            .iter()
            .chain(&known.checks)
            .all(|check| check.when == When::Manual)
    {
        table.fault::<()>(
            "nothing would grade this task: give it a `plan` with checks, or a `judge`",
        );
    }
    problem
}

fn judge(table: &mut Table) -> Judge {
    let checks = |field: Field| {
        plan::checks(field)
            .filter(|checks| !checks.is_empty())
            .or_else(|| field.fault("a judge needs a check"))
    };
    Judge {
        checks: table.need("checks").and_then(checks).unwrap_or_default(),
        cases: table.read("cases", Field::non_blank).map(Into::into),
        reference: table
            .need("reference")
            .and_then(Field::non_blank)
            .unwrap_or_default()
            .into(),
        bad: table
            .need("bad")
            .and_then(Field::non_blank)
            .unwrap_or_default()
            .into(),
        network: table.read("network", Field::flag).unwrap_or(false),
    }
}

fn condition(table: &mut Table, id: String, known: &Known) -> Condition {
    let agents: Vec<_> = known.agents.iter().map(String::as_str).collect();
    let agent = |field: Field| {
        field.non_blank().and_then(|name| {
            if known.agents.contains(&name) {
                Some(name)
            } else {
                field.fault(format!(
                    "there is no agent `{name}`; {}",
                    text::suggest(&name, &agents)
                ))
            }
        })
    };
    Condition {
        id,
        agent: table.read("agent", agent),
        model: table.read("model", Field::non_blank),
        instructions: table.read("instructions", Field::non_blank),
        prompts: (table.read("prompts", |field| field.list(Field::non_blank))).unwrap_or_default(),
        approve_each: table.read("approve_each", Field::flag) == Some(true),
        is_never_retried: table.read("retry", Field::flag) == Some(false),
    }
}
