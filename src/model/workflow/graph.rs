//! A workflow's edges, by the positions of its nodes. Names that mean nothing are left for
//! validation to report.

use std::collections::HashMap;

use super::{Kind, Node, Workflow};

pub const RESULT: &str = "(result)";

#[derive(Debug, PartialEq)]
pub struct Graph {
    pub workflow: Workflow,
    result: Node,
    index: HashMap<String, usize>,
    /// A gate's targets need it, whether or not they say so.
    pub needs: Vec<Vec<usize>>,
    pub dependants: Vec<Vec<usize>>,
    pub loop_of: Vec<Option<usize>>,
    pub members: Vec<Vec<usize>>,
    /// Each node after all that it needs. Those on or below a cycle are missing.
    pub order: Vec<usize>,
}

impl Graph {
    pub fn new(workflow: Workflow) -> Self {
        let count = workflow.nodes.len();
        let ids = workflow
            .nodes
            .iter()
            .map(|node| node.id.clone())
            .chain([RESULT.into()]);
        let index: HashMap<_, _> = ids
            .enumerate()
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .map(|(at, id)| (id, at))
            .collect();
        let find = |ids: &[String]| {
            ids.iter()
                .filter_map(|id| index.get(id).copied().filter(|at| *at < count))
                .collect::<Vec<_>>()
        };
        let mut needs: Vec<_> = workflow
            .nodes
            .iter()
            .map(|node| find(&node.needs))
            .chain([Vec::new()])
            .collect();
        for (at, node) in workflow.nodes.iter().enumerate() {
            if let Kind::Gate(gate) = &node.kind {
                for target in [find(&gate.then), find(&gate.otherwise)].concat() {
                    needs[target].push(at);
                }
            }
        }
        let mut dependants = vec![Vec::new(); count + 1];
        for (at, needs) in needs.iter_mut().enumerate() {
            needs.sort_unstable();
            needs.dedup();
            for &need in needs.iter() {
                dependants[need].push(at);
            }
        }
        let members: Vec<_> = workflow
            .loops
            .iter()
            .map(|each| find(&each.nodes))
            .collect();
        let mut loop_of = vec![None; count + 1];
        for (at, members) in members.iter().enumerate().rev() {
            for &member in members {
                loop_of[member] = Some(at);
            }
        }
        let mut unmet: Vec<_> = needs.iter().map(Vec::len).collect();
        let mut order: Vec<_> = (0..count).filter(|at| unmet[*at] == 0).collect();
        let mut next = 0;
        while let Some(&at) = order.get(next) {
            next += 1;
            for &dependant in &dependants[at] {
                unmet[dependant] -= 1;
                if unmet[dependant] == 0 {
                    order.push(dependant);
                }
            }
        }
        let result = Node {
            id: RESULT.into(),
            needs: Vec::new(),
            kind: Kind::Result,
        };
        Self {
            workflow,
            result,
            index,
            needs,
            dependants,
            loop_of,
            members,
            order,
        }
    }

    /// The position of the result, after the nodes of the file.
    pub fn result(&self) -> usize {
        self.workflow.nodes.len()
    }

    pub fn node(&self, at: usize) -> &Node {
        self.workflow.nodes.get(at).unwrap_or(&self.result)
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn find_loop(&self, id: &str) -> Option<usize> {
        self.workflow.loops.iter().position(|each| each.id == id)
    }

    /// The loop that this node is the entry of.
    pub fn entered_by(&self, at: usize) -> Option<usize> {
        self.loop_of[at].filter(|each| self.members[*each].first() == Some(&at))
    }

    pub fn evaluated_by(&self, at: usize) -> Option<usize> {
        self.loop_of[at].filter(|each| self.members[*each].last() == Some(&at))
    }

    /// The loop that `need` is in, if `at` is not.
    pub fn loop_between(&self, need: usize, at: usize) -> Option<usize> {
        self.loop_of[need].filter(|each| self.loop_of[at] != Some(*each))
    }

    /// The scripts that must already be on the base. A check both runs and protects each of them,
    /// and no task could add it, since only a task before the check's loop may.
    pub fn scripts_of_the_base(&self) -> Vec<String> {
        let tasks = (0..self.result()).filter(|at| matches!(self.node(*at).kind, Kind::Task(_)));
        let follows_a_task = Self::reach(
            &self.dependants,
            tasks.flat_map(|at| self.dependants[at].iter().copied()),
        );
        let script = |at: usize| {
            let Kind::Check(own) = &self.node(at).kind else {
                return None;
            };
            let definition = &own.check.definition;
            let path = definition
                .argv
                .first()
                .filter(|program| program.find('/') > Some(0) && definition.cwd.is_none())?;
            let entry = self.loop_of[at].and_then(|each| self.members[each].first());
            own.protect
                .matching(&[path.trim_start_matches("./").into()])
                .pop()
                .filter(|_| entry.is_none_or(|entry| !follows_a_task[*entry]))
        };
        (0..self.result()).filter_map(script).collect()
    }

    /// These nodes, and all that `edges` lead to from them.
    pub fn reach(edges: &[Vec<usize>], from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut reached = vec![false; edges.len()];
        let mut open = Vec::from_iter(from);
        while let Some(at) = open.pop() {
            if !std::mem::replace(&mut reached[at], true) {
                open.extend(&edges[at]);
            }
        }
        reached
    }
}
