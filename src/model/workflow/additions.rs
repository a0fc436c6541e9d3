//! What an automatic revision may do: add tasks and edges that unblock the run. Nobody approves it,
//! so it can use only the checks, agents and paths that the operator has already allowed.

use std::collections::BTreeMap;

use super::graph::Graph;
use super::run::{NodeState, Run};
use super::{Disclosure, Kind, Node, Purpose, TaskNode, Workflow, revision, validate, weakening};
use crate::model::evidence::plan::{Check, When};

pub const MAX_ADDED_TASKS: usize = 5;

/// An agent's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Additions {
    pub tasks: Vec<Node>,
    /// For a node, the further nodes that it needs.
    pub needs: BTreeMap<String, Vec<String>>,
}

impl Run {
    /// The checks that an added task may name: the run's, and those of `project` that run unasked.
    /// A check whose results or runs the workflow rations is left out under every name.
    pub fn usable_checks(&self, project: &[Check]) -> Vec<Check> {
        let workflow = &self.graph.workflow;
        let mut of_nodes = Vec::new();
        let mut rationed = Vec::new();
        for node in &workflow.nodes {
            let Kind::Check(node) = &node.kind else {
                continue;
            };
            if node.feedback != Disclosure::Full || node.purpose != Purpose::Development {
                rationed.push(&node.check.definition);
            } else if node.protect.is_empty() {
                of_nodes.push(&node.check);
            }
        }
        let automatic = project.iter().filter(|check| check.when != When::Manual);
        let mut usable: Vec<Check> = Vec::new();
        for check in workflow.checks.iter().chain(automatic).chain(of_nodes) {
            if usable.iter().all(|other| other.name != check.name) {
                usable.push(check.clone());
            }
        }
        usable.retain(|check| !rationed.contains(&&check.definition));
        usable
    }

    /// The run's workflow with the additions, or every reason to refuse them. `project` holds the
    /// project's trusted checks.
    pub fn with_additions(
        &self,
        additions: &Additions,
        project: &[Check],
    ) -> Result<Workflow, Vec<String>> {
        let usable = self.usable_checks(project);
        let mut workflow = self.graph.workflow.clone();
        let mut refusals = Vec::new();
        if additions.tasks.len() > MAX_ADDED_TASKS {
            return Err(vec![format!("it adds more than {MAX_ADDED_TASKS} tasks")]);
        }
        for node in &additions.tasks {
            let Kind::Task(task) = &node.kind else {
                refusals.push(format!("it adds the {} {}", node.kind.word(), node.id));
                continue;
            };
            refusals.extend(self.overreach(task).map(|how| format!("{} {how}", node.id)));
            for name in &task.verify {
                match usable.iter().find(|check| check.name == *name) {
                    Some(check) if workflow.checks.contains(check) => {}
                    Some(check) => workflow.checks.push(check.clone()),
                    None => refusals.push(format!("{} may not use the check {name}", node.id)),
                }
            }
            workflow.nodes.push(node.clone());
        }
        for (id, needs) in &additions.needs {
            let Some(node) = workflow.nodes.iter_mut().find(|node| node.id == *id) else {
                refusals.push(format!("there is no node `{id}`"));
                continue;
            };
            for need in needs {
                if !node.needs.contains(need) {
                    node.needs.push(need.clone());
                }
            }
        }
        let new = Graph::new(with_tasks_in_their_loops(&self.graph, workflow));
        refusals.extend(validate::flaws(&new).into_iter().map(|flaw| flaw.cause));
        if refusals.is_empty() {
            refusals = weakening::weakenings(self, &new);
        }
        if refusals.is_empty() {
            refusals = self.faults_of(&new);
        }
        if refusals.is_empty() {
            Ok(new.workflow)
        } else {
            Err(refusals)
        }
    }

    /// How a new task would have more than the tasks that the run has. It is compared with those of
    /// its own role, since a read-only reviewer with no `paths` may still change nothing.
    fn overreach(&self, task: &TaskNode) -> Option<&'static str> {
        let tasks = self.graph.workflow.tasks();
        let peers: Vec<_> = tasks.filter(|peer| peer.role == task.role).collect();
        let is_allowed = |path| peers.iter().any(|peer| peer.paths.0.contains(path));
        let keeps_to_paths = peers.iter().any(|peer| peer.paths.is_empty())
            || (!task.paths.is_empty() && task.paths.0.iter().all(is_allowed));
        let has_its_agent = |peer: &&TaskNode| peer.agent == task.agent && peer.model == task.model;
        if !peers.iter().any(has_its_agent) {
            Some("has an agent, a role or a model that no task has")
        } else if !keeps_to_paths {
            Some("could change paths that no task may")
        } else if peers.iter().all(|peer| peer.attempts < task.attempts) {
            Some("has more attempts than any task")
        } else if !task.keep_tests {
            Some("could weaken the tests")
        } else {
            None
        }
    }

    /// The ways in which a valid workflow that weakens nothing still fails to serve.
    fn faults_of(&self, new: &Graph) -> Vec<String> {
        let old = &self.graph;
        if old.needs[..old.result()] == new.needs[..new.result()] {
            return vec!["it changes nothing".into()];
        }
        let revised = match self.revised(&new.workflow) {
            Ok(revised) => revised,
            Err(error) => return vec![error.cause],
        };
        // Nodes are only appended, so each old one has the same position in both graphs.
        let blocked: Vec<_> = self.obstacles().filter(|at| *at != old.result()).collect();
        let mut faults = Vec::new();
        for &at in &blocked {
            let before = Graph::reach(&old.needs, [at]);
            let after = Graph::reach(&new.needs, [at]);
            let is_new_work = |need: usize| {
                after[need]
                    && (need >= old.result() || !before[need])
                    && matches!(new.node(need).kind, Kind::Task(_))
                    && revised.slots[need].state != NodeState::Skipped
            };
            if !(0..new.result()).any(is_new_work) {
                faults.push(format!("it leaves {} blocked", old.node(at).id));
            }
        }
        // Any other task would put work in the result that no later check has seen.
        let leads_to_a_blocker = Graph::reach(&new.needs, blocked.iter().copied());
        for at in (old.result()..new.result()).filter(|at| !leads_to_a_blocker[*at]) {
            faults.push(format!("no blocked node needs {}", new.node(at).id));
        }
        let outdated = revision::outdated(old, new);
        for at in (0..old.result()).filter(|at| outdated[*at]) {
            let shares_a_blocked_loop = old.loop_of[at]
                .is_some_and(|each| blocked.iter().any(|at| old.loop_of[*at] == Some(each)));
            let is_done = matches!(
                self.slots[at].state,
                NodeState::Succeeded | NodeState::Skipped
            );
            if is_done && !shares_a_blocked_loop {
                faults.push(format!("it discards the result of {}", old.node(at).id));
            }
        }
        for (each, rules) in old.workflow.loops.iter().enumerate() {
            if self.rounds[each].latest.is_some() && revised.rounds[each].latest.is_none() {
                faults.push(format!("it discards the work of the loop {}", rules.id));
            }
        }
        faults
    }
}

/// Only a loop's entry may need a node outside it. So a new task that another of its nodes needs
/// joins the loop, and so does a new task that this one needs.
fn with_tasks_in_their_loops(old: &Graph, workflow: Workflow) -> Workflow {
    let mut new = Graph::new(workflow);
    let is_new = |at: &usize| *at >= old.result();
    let new_needs: Vec<Vec<_>> = (new.needs.iter())
        .map(|needs| needs.iter().copied().filter(is_new).collect())
        .collect();
    for (each, members) in old.members.iter().enumerate() {
        let needed = Graph::reach(&new_needs, members.iter().skip(1).copied());
        for at in (old.result()..new.result()).filter(|at| needed[*at]) {
            let id = new.node(at).id.clone();
            let nodes = &mut new.workflow.loops[each].nodes;
            nodes.insert(nodes.len() - 1, id);
        }
    }
    new.workflow
}
