//! What can be wrong with a workflow whose every key has the right shape.

use std::collections::{BTreeSet, HashSet};

use super::condition::{Condition, Fact, Type};
use super::graph::Graph;
use super::{Kind, Loop};
use crate::model::base::text;
use crate::model::evidence::report::Format;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Node(usize),
    Loop(usize),
}

#[derive(Debug)]
pub struct Flaw {
    pub owner: Owner,
    /// The key that it is about.
    pub key: &'static str,
    pub cause: String,
}

struct Validator<'a> {
    graph: &'a Graph,
    flaws: Vec<Flaw>,
}

pub fn flaws(graph: &Graph) -> Vec<Flaw> {
    let mut validator = Validator {
        graph,
        flaws: Vec::new(),
    };
    for at in 0..graph.result() {
        validator.node(at);
    }
    validator.cycles();
    for (at, each) in graph.workflow.loops.iter().enumerate() {
        validator.check_loop(at, each);
    }
    validator.flaws
}

impl<'a> Validator<'a> {
    fn flaw(&mut self, owner: Owner, key: &'static str, cause: String) {
        self.flaws.push(Flaw { owner, key, cause });
    }

    fn unknown(&self, id: &str) -> String {
        // Suggesting is slow, and only so many faults are shown.
        let ids = self
            .graph
            .workflow
            .nodes
            .iter()
            .map(|node| node.id.as_str());
        if self.flaws.len() < 50
            && let Some(near) = text::nearest(id, ids)
        {
            return format!("there is no node `{id}`; did you mean `{near}`?");
        }
        format!("there is no node `{id}`")
    }

    fn names(&mut self, owner: Owner, key: &'static str, ids: &[String]) {
        for id in ids.iter().filter(|id| {
            self.graph
                .find(id)
                .is_none_or(|at| at == self.graph.result())
        }) {
            self.flaw(owner, key, self.unknown(id));
        }
    }

    fn node(&mut self, at: usize) {
        let graph = self.graph;
        let owner = Owner::Node(at);
        let node = graph.node(at);
        if graph.find(&node.id) != Some(at) && !node.id.is_empty() {
            self.flaw(owner, "id", format!("two nodes are called `{}`", node.id));
        }
        self.names(owner, "needs", &node.needs);
        if let Kind::Gate(gate) = &node.kind {
            self.names(owner, "then", &gate.then);
            self.names(owner, "else", &gate.otherwise);
            self.condition(owner, "when", &gate.when, &graph.needs[at]);
            for target in gate
                .then
                .iter()
                .chain(&gate.otherwise)
                .filter_map(|id| graph.find(id))
            {
                if graph.evaluated_by(target).is_some() && graph.entered_by(target).is_none() {
                    self.flaw(
                        owner,
                        "when",
                        format!(
                            "`{}` is a loop's evaluator, which no gate may skip",
                            graph.node(target).id
                        ),
                    );
                }
            }
        }
    }

    fn cycles(&mut self) {
        let graph = self.graph;
        let mut unordered: BTreeSet<_> = (0..graph.result()).collect();
        for at in &graph.order {
            unordered.remove(at);
        }
        let mut visited = HashSet::new();
        for start in unordered.clone() {
            let step = |at: &usize| {
                graph.needs[*at]
                    .iter()
                    .copied()
                    .find(|need| unordered.contains(need))
            };
            let path: Vec<_> = std::iter::successors(Some(start), step)
                .take_while(|at| visited.insert(*at))
                .collect();
            if let Some(first) = path
                .last()
                .and_then(step)
                .and_then(|back| path.iter().position(|at| *at == back))
            {
                let ids: Vec<_> = path[first..]
                    .iter()
                    .chain([&path[first]])
                    .map(|at| graph.node(*at).id.as_str())
                    .collect();
                self.flaw(
                    Owner::Node(path[first]),
                    "needs",
                    format!(
                        "this is a cycle: {}; repeat work with [[loops]]",
                        ids.join(" needs ")
                    ),
                );
            }
        }
    }

    fn check_loop(&mut self, at: usize, each: &Loop) {
        let graph = self.graph;
        let owner = Owner::Loop(at);
        if graph.find(&each.id).is_some() || graph.find_loop(&each.id) != Some(at) {
            self.flaw(owner, "id", format!("the id `{}` is taken", each.id));
        }
        self.names(owner, "nodes", &each.nodes);
        let members = &graph.members[at];
        let Some((&entry, &evaluator)) = members.first().zip(members.last()) else {
            return self.flaw(
                owner,
                "nodes",
                "a loop needs an entry and an evaluator".into(),
            );
        };
        let below = Graph::reach(&graph.dependants, [entry]);
        let above = Graph::reach(&graph.needs, [evaluator]);
        let name = |at: usize| &graph.node(at).id;
        let mut seen = HashSet::new();
        for &member in members {
            let outside = graph.needs[member]
                .iter()
                .find(|need| !members.contains(need) && member != entry);
            let cause = match outside {
                _ if graph.loop_of[member] != Some(at) => {
                    "is in two loops, and loops neither overlap nor nest".into()
                }
                _ if !seen.insert(member) => "is in the loop twice".into(),
                Some(need) => format!(
                    "needs `{}` from outside the loop, but only the loop's entry `{}` may do that",
                    name(*need),
                    name(entry)
                ),
                None if !below[member] => {
                    format!("does not follow from the loop's entry `{}`", name(entry))
                }
                None if !above[member] => {
                    format!(
                        "does not lead to the loop's evaluator `{}`",
                        name(evaluator)
                    )
                }
                None if member == evaluator
                    && !matches!(graph.node(member).kind, Kind::Check(_)) =>
                {
                    "is the loop's evaluator, so it must be a check".into()
                }
                None => continue,
            };
            self.flaw(owner, "nodes", format!("`{}` {cause}", name(member)));
        }
        for (key, condition) in [("until", &each.until), ("valid_when", &each.valid_when)] {
            if let Some(condition) = condition {
                self.condition(owner, key, condition, &[evaluator]);
            }
        }
        if let Some(aim) = &each.progress {
            match self.type_of(owner, &above, &aim.metric) {
                Ok(Type::Number | Type::Unknown) => {}
                Ok(_) => self.flaw(owner, "progress", format!("{} is not a number", aim.metric)),
                Err(cause) => self.flaw(owner, "progress", cause),
            }
        }
    }

    /// Checks a condition, which may use the facts of `sources` and of every node upstream of them.
    fn condition(
        &mut self,
        owner: Owner,
        key: &'static str,
        condition: &Condition,
        sources: &[usize],
    ) {
        let upstream = Graph::reach(&self.graph.needs, sources.iter().copied());
        for cause in condition.faults(&|fact| self.type_of(owner, &upstream, fact)) {
            self.flaw(owner, key, cause);
        }
    }

    fn type_of(&self, owner: Owner, upstream: &[bool], fact: &Fact) -> Result<Type<'a>, String> {
        let at = self
            .graph
            .find(&fact.node)
            .ok_or_else(|| self.unknown(&fact.node))?;
        match (&self.graph.node(at).kind, fact.name.as_str()) {
            _ if !upstream[at] => Err(format!(
                "{fact} is not upstream of here; add `{}` to `needs`",
                fact.node
            )),
            (Kind::Check(_), "passed") => Ok(Type::Flag),
            (Kind::Check(_), "exit_code" | "duration_ms") => Ok(Type::Number),
            (Kind::Check(node), _) => match node
                .check
                .definition
                .report
                .as_ref()
                .map(|report| report.format)
            {
                Some(Format::Metric) => Ok(Type::Unknown),
                Some(_) => Ok(Type::Number),
                None => Err(format!(
                    "there is no fact {fact}: a check with no report gives passed, exit_code \
                     and duration_ms"
                )),
            },
            (Kind::Ask(_), "answer") if matches!(owner, Owner::Loop(_)) => {
                Err(format!("only a gate can use {fact}, not a loop"))
            }
            (Kind::Ask(question), "answer") if question.options.is_empty() => Err(format!(
                "{fact} is free text, which a condition cannot use; give the question `options`"
            )),
            (Kind::Ask(question), "answer") => Ok(Type::OneOf(&question.options)),
            (Kind::Ask(_), _) => Err(format!(
                "there is no fact {fact}: a question's only fact is `answer`"
            )),
            (kind, _) => Err(format!(
                "there is no fact {fact}: a {} has no facts",
                kind.word()
            )),
        }
    }
}
