//! Reads a workflow, and gives each of its faults a line.

mod additions;

use std::collections::{BTreeMap, HashMap};

pub use self::additions::read_additions;
use super::field::{self, Field, Table};
use super::{Source, plan};
use crate::model::base::error::Result;
use crate::model::base::text;
use crate::model::evidence::plan::{Check, Globs, When};
use crate::model::workflow::condition::{Condition, Fact};
use crate::model::workflow::graph::Graph;
use crate::model::workflow::validate::{self, Owner};
use crate::model::workflow::{
    Aim, Budget, CheckNode, Disclosure, Gate, Kind, Loop, MAX_NODES, Node, OnFailure, Purpose,
    Question, Retry, TaskNode, Workflow,
};

pub const BUILT_IN: [(&str, &str); 4] = [
    (
        "fix-until-green",
        include_str!("../../rituals/workflows/fix-until-green.toml"),
    ),
    (
        "implement-review-repair",
        include_str!("../../rituals/workflows/implement-review-repair.toml"),
    ),
    (
        "optimise-a-metric",
        include_str!("../../rituals/workflows/optimise-a-metric.toml"),
    ),
    (
        "test-first",
        include_str!("../../rituals/workflows/test-first.toml"),
    ),
];

const PURPOSES: [(&str, Purpose); 3] = [
    ("development", Purpose::Development),
    ("probe", Purpose::Probe),
    ("holdout", Purpose::Holdout),
];
const MAX_COUNT: u32 = u32::MAX - 1;

/// The project's checks, agents and roles, which a workflow may name.
#[derive(Default)]
pub struct Known {
    pub checks: Vec<Check>,
    pub agents: Vec<String>,
    pub roles: Vec<String>,
}

struct Reader<'a, 'k> {
    known: &'k Known,
    /// The file's own checks, then the project's.
    checks: Vec<Check>,
    owner: Owner,
    places: HashMap<(Owner, &'static str), Field<'a>>,
}

pub fn read(source: &Source, known: &Known, given: &BTreeMap<String, String>) -> Result<Workflow> {
    super::hypagraph::refuse_unconverted(source)?;
    field::read_filled(source, Some(given), |top| {
        top.get("$schema");
        top.read("about", Field::text);
        top.read("params", super::params::check);
        let objective = top
            .need("objective")
            .and_then(Field::non_blank)
            .unwrap_or_default();
        let budget = top
            .read("budget", |field| field.table(budget))
            .unwrap_or_default();
        let own = top
            .read("checks", |field| own_checks(field, known))
            .unwrap_or_default();
        let mut reader = Reader {
            known,
            checks: [own.clone(), known.checks.clone()].concat(),
            owner: Owner::Node(0),
            places: HashMap::new(),
        };
        let nodes = top
            .need("nodes")
            .and_then(|field| reader.each(field, Owner::Node, Reader::node));
        let loops = top
            .read("loops", |field| {
                reader.each(field, Owner::Loop, Reader::read_loop)
            })
            .unwrap_or_default();
        if nodes.as_ref().is_some_and(Vec::is_empty) {
            top.fault::<()>("a workflow needs a node");
        }
        let nodes = nodes.unwrap_or_default();
        let is_named = |check: &Check| {
            nodes.iter().any(
                |node| matches!(&node.kind, Kind::Task(task) if task.verify.contains(&check.name)),
            )
        };
        let checks = reader
            .checks
            .iter()
            .filter(|check| is_named(check))
            .cloned()
            .collect();
        let graph = Graph::new(Workflow {
            objective,
            budget,
            checks,
            nodes,
            loops,
        });
        for flaw in validate::flaws(&graph) {
            let place = reader
                .places
                .get(&(flaw.owner, flaw.key))
                .or_else(|| reader.places.get(&(flaw.owner, "")));
            if let Some(field) = place {
                field.fault::<()>(flaw.cause);
            }
        }
        graph.workflow
    })
}

fn own_checks(field: Field, known: &Known) -> Option<Vec<Check>> {
    let checks = plan::checks(field)?;
    for check in checks
        .iter()
        .filter(|check| known.checks.iter().any(|other| other.name == check.name))
    {
        field.fault::<()>(format!(
            "the project has a check `{}` already; name it in `verify`, or rename this one",
            check.name
        ));
    }
    Some(checks)
}

fn budget(table: &mut Table) -> Budget {
    let evaluations = |table: &mut Table| {
        PURPOSES
            .iter()
            .filter_map(|(name, purpose)| Some((*purpose, table.read(name, count)?)))
            .collect()
    };
    Budget {
        turns: table.read("turns", count),
        tokens: table.read("tokens", count),
        parallel: table
            .read("parallel", |field| field.whole_number(1..=64))
            .unwrap_or(Budget::default().parallel),
        evaluations: table
            .read("evaluations", |field| field.table(evaluations))
            .unwrap_or_default(),
    }
}

fn count(field: Field) -> Option<u32> {
    field.whole_number(1..=MAX_COUNT)
}

fn id(field: Field) -> Option<String> {
    let id = field.text()?;
    if id.len() > 48
        || !id.starts_with(|c: char| c.is_ascii_alphabetic())
        || !id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    {
        field.fault::<()>("an `id` must be a letter followed by up to 47 letters, digits, - or _");
    }
    Some(id)
}

fn condition(field: Field) -> Option<Condition> {
    match Condition::try_from(field.text()?) {
        Ok(condition) => Some(condition),
        Err(cause) => field.fault(format!("in `{}`, {cause}", field.key)),
    }
}

fn inner_globs(field: Field) -> Option<Globs> {
    let globs = field.globs()?;
    for path in globs
        .0
        .iter()
        .filter(|path| path.starts_with(['/', '~']) || path.split('/').any(|part| part == ".."))
    {
        field.fault::<()>(format!("{path} in `{}` leaves the worktree", field.key));
    }
    Some(globs)
}

fn one_of(field: Field, what: &str, known: &[String]) -> Option<String> {
    let name = field.non_blank()?;
    let names: Vec<_> = known.iter().map(String::as_str).collect();
    match names.as_slice() {
        names if names.contains(&name.as_str()) => Some(name),
        [] => field.fault(format!(
            "there is no {what} `{name}`; no {what}s are defined"
        )),
        names => field.fault(format!(
            "there is no {what} `{name}`; {}",
            text::suggest(&name, names)
        )),
    }
}

fn retry(table: &mut Table) -> Retry {
    let on = table
        .read("on", |field| {
            field.list(|item| item.choice(&[("failed", true), ("inconclusive", false)]))
        })
        .unwrap_or(vec![true, false]);
    Retry {
        failed: on.contains(&true),
        inconclusive: on.contains(&false),
        count: table
            .read("count", |field| field.whole_number(0..=100))
            .unwrap_or(1),
        delay: table.read("delay", Field::duration).unwrap_or_default(),
    }
}

fn question(table: &mut Table) -> Question {
    let text = table.need("question").and_then(Field::non_blank);
    let options = table
        .read("options", |field| field.list(Field::non_blank))
        .unwrap_or_default();
    let default = table.read("default", |field| {
        if options.is_empty() {
            field.non_blank()
        } else {
            one_of(field, "option", &options)
        }
    });
    Question {
        text: text.unwrap_or_default(),
        deadline: table.read("deadline", Field::duration),
        options,
        default,
    }
}

fn aim(table: &mut Table) -> Option<Aim> {
    let min_delta = table.read("min_delta", Field::number).unwrap_or(0.0);
    let patience = table.read("patience", count);
    let field = match (table.get("maximize"), table.get("minimize")) {
        (Some(field), None) | (None, Some(field)) => field,
        _ => return table.fault("`progress` needs exactly one of `maximize` and `minimize`"),
    };
    let metric = Fact::parse(&field.text()?).map_or_else(|cause| field.fault(cause), Some)?;
    Some(Aim {
        metric,
        maximize: field.key == "maximize",
        min_delta,
        patience,
    })
}

impl<'a> Reader<'a, '_> {
    fn each<T>(
        &mut self,
        field: Field<'a>,
        owner: fn(usize) -> Owner,
        read: fn(&mut Self, &mut Table<'a>) -> T,
    ) -> Option<Vec<T>> {
        if field.list(|_| Some(()))?.len() > MAX_NODES {
            return field.fault(format!("`{}` is over the limit of {MAX_NODES}", field.key));
        }
        let mut at = 0;
        field.list(|item| {
            self.owner = owner(at);
            self.places.insert((self.owner, ""), item);
            let value = item.table(|table| read(self, table))?;
            at += 1;
            Some(value)
        })
    }

    /// Remembers where the key is, for the faults that only the whole graph shows.
    fn at(&mut self, key: &'static str, field: Option<Field<'a>>) -> Option<Field<'a>> {
        if let Some(field) = field {
            self.places.insert((self.owner, key), field);
        }
        field
    }

    fn names(&mut self, table: &mut Table<'a>, key: &'static str) -> Vec<String> {
        self.at(key, table.get(key))
            .and_then(Field::texts)
            .unwrap_or_default()
    }

    fn check_names(&self) -> Vec<String> {
        self.checks.iter().map(|check| check.name.clone()).collect()
    }

    fn node(&mut self, table: &mut Table<'a>) -> Node {
        let id = self
            .at("id", table.need("id"))
            .and_then(id)
            .unwrap_or_default();
        let needs = self.names(table, "needs");
        let beside = [table.get("allow_failure"), table.get("retry")];
        let kinds: Vec<_> = ["task", "check", "gate", "ask"]
            .into_iter()
            .filter_map(|key| table.get(key))
            .collect();
        let [field] = kinds[..] else {
            table.fault::<()>("a node needs exactly one of `task`, `check`, `gate` and `ask`");
            return Node {
                id,
                needs,
                kind: Kind::Result,
            };
        };
        if field.key != "check" {
            for stray in beside.iter().flatten() {
                stray.fault::<()>(format!("only a check takes `{}`", stray.key));
            }
        }
        let kind = field.table(|table| match field.key {
            "task" => Some(Kind::Task(self.task(table))),
            "check" => Some(Kind::Check(Box::new(self.check(table, &id, beside)))),
            "ask" => Some(Kind::Ask(question(table))),
            _ => {
                let then = self.names(table, "then");
                let otherwise = self.names(table, "else");
                let when = self
                    .at("when", table.need("when"))
                    .and_then(condition)
                    .or_else(|| "true".to_owned().try_into().ok())?;
                Some(Kind::Gate(Gate {
                    when,
                    then,
                    otherwise,
                }))
            }
        });
        Node {
            id,
            needs,
            kind: kind.flatten().unwrap_or(Kind::Result),
        }
    }

    fn task(&self, table: &mut Table) -> TaskNode {
        let names = self.check_names();
        let all = || {
            self.known
                .checks
                .iter()
                .filter(|check| check.when != When::Manual)
                .map(|check| check.name.clone())
                .collect()
        };
        let named = |item: Field| {
            if item.text()? == "*" {
                Some(all())
            } else {
                one_of(item, "check", &names).map(|name| vec![name])
            }
        };
        let mut verify: Vec<String> = table
            .read("verify", |field| field.list(named))
            .unwrap_or_default()
            .concat();
        let known: Vec<_> = names.iter().map(String::as_str).collect();
        let criteria = table
            .read("criteria", |field| {
                field.list(|item| plan::criterion(item, &known))
            })
            .unwrap_or_default();
        verify.extend(
            criteria
                .iter()
                .flat_map(|criterion| criterion.checks.clone()),
        );
        verify.sort();
        verify.dedup();
        TaskNode {
            keep_tests: table.read("keep_tests", Field::flag).unwrap_or_default(),
            prompt: table
                .need("prompt")
                .and_then(Field::non_blank)
                .unwrap_or_default(),
            agent: table.read("agent", |field| one_of(field, "agent", &self.known.agents)),
            role: table.read("role", |field| one_of(field, "role", &self.known.roles)),
            model: table.read("model", Field::non_blank),
            paths: table.read("paths", inner_globs).unwrap_or_default(),
            attempts: table
                .read("attempts", |field| field.whole_number(1..=100))
                .unwrap_or(3),
            verify,
            criteria,
        }
    }

    /// `allow_failure` and `retry` may also stand `beside` the check, on its node.
    fn check(
        &self,
        table: &mut Table,
        id: &str,
        [allow_failure, retries]: [Option<Field>; 2],
    ) -> CheckNode {
        let check = match table.get("use") {
            Some(field) => one_of(field, "check", &self.check_names())
                .and_then(|name| self.checks.iter().find(|check| check.name == name))
                .cloned()
                .unwrap_or_default(),
            None => plan::named_check(table, String::new()),
        };
        let purpose = table
            .read("purpose", |field| field.choice(&PURPOSES))
            .unwrap_or_default();
        let levels = [
            ("full", Disclosure::Full),
            ("diagnostics", Disclosure::Diagnostics),
            ("aggregate", Disclosure::Aggregate),
        ];
        let usual = if purpose == Purpose::Holdout {
            Disclosure::Aggregate
        } else {
            Disclosure::Full
        };
        CheckNode {
            check: Check {
                name: id.into(),
                ..check
            },
            protect: table.read("protect", inner_globs).unwrap_or_default(),
            allow_failure: table
                .read("allow_failure", Field::flag)
                .or_else(|| allow_failure?.flag())
                .unwrap_or(false),
            retry: table
                .read("retry", |field| field.table(retry))
                .or_else(|| retries?.table(retry))
                .unwrap_or_default(),
            feedback: table
                .read("feedback", |field| field.choice(&levels))
                .unwrap_or(usual),
            purpose,
        }
    }

    fn read_loop(&mut self, table: &mut Table<'a>) -> Loop {
        let endings = [
            ("fail_workflow", OnFailure::FailWorkflow),
            ("block_dependants", OnFailure::BlockDependants),
            ("record_and_continue", OnFailure::RecordAndContinue),
        ];
        Loop {
            id: self
                .at("id", table.need("id"))
                .and_then(id)
                .unwrap_or_default(),
            nodes: self.names(table, "nodes"),
            until: self.at("until", table.get("until")).and_then(condition),
            valid_when: self
                .at("valid_when", table.get("valid_when"))
                .and_then(condition),
            progress: self
                .at("progress", table.get("progress"))
                .and_then(|field| field.table(aim)?),
            max_iterations: table
                .need("max_iterations")
                .and_then(|field| field.whole_number(1..=1_000))
                .unwrap_or(1),
            max_invalid: table.read("max_invalid", count),
            max_evaluations: table.read("max_evaluations", count),
            on_failure: table
                .read("on_failure", |field| field.choice(&endings))
                .unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests;
