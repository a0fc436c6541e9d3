//! The workflow engine's cost for each node, at 100 nodes and at 1,000. Run it with `cargo bench --bench engine`.

// The library exports none of this, and only the engine is used here.
#[allow(unused)]
#[path = "../src/model/mod.rs"]
mod model;
#[allow(unused)]
#[path = "../src/present/mod.rs"]
mod present;

use std::hint::black_box;
use std::time::Instant;

use model::base::ids::{CommitId, Timestamp};
use model::workflow::event::{Ending, RunEvent, RunState};
use model::workflow::run::Run;
use model::workflow::{Kind, Node, TaskNode, Workflow};

/// What the node at some place needs, in a graph of some size.
type Shape = fn(usize, usize) -> Vec<usize>;

fn workflow(count: usize, shape: Shape) -> Workflow {
    let node = |at| Node {
        id: format!("n{at}"),
        needs: shape(at, count)
            .iter()
            .map(|need| format!("n{need}"))
            .collect(),
        kind: Kind::Task(TaskNode::default()),
    };
    Workflow {
        nodes: (0..count).map(node).collect(),
        ..Workflow::default()
    }
}

/// Microseconds for each node, from building the graph to the run's end.
fn cost(workflow: &Workflow) -> f64 {
    let (workflow, count) = (workflow.clone(), workflow.nodes.len());
    let started = Instant::now();
    let mut run = Run::new(workflow, CommitId::default(), false);
    while run.state == RunState::Running {
        let event = run.next(Timestamp(0)).unwrap_or_else(|| {
            let at = run.working().next().expect("something is at work");
            let (node, commit) = (run.graph.node(at).id.clone(), CommitId(format!("{at:040}")));
            black_box(run.inputs(at));
            RunEvent::Finished {
                node,
                ticket: run.slots[at].ticket,
                ending: Ending::Made {
                    commit,
                    verified: true,
                },
                tokens: None,
            }
        });
        run.apply(&event, Timestamp(0));
    }
    assert_eq!(run.state, RunState::Succeeded);
    started.elapsed().as_secs_f64() * 1e6 / count as f64
}

fn main() {
    let shapes: [(&str, Shape); 3] = [
        ("a chain", |at, _| Vec::from_iter(at.checked_sub(1))),
        ("fan out and join", |at, count| {
            if at + 1 == count {
                (1..at).collect()
            } else {
                Vec::from_iter((at > 0).then_some(0))
            }
        }),
        ("layers of ten", |at, _| {
            [10, 11]
                .iter()
                .filter_map(|back| at.checked_sub(*back))
                .collect()
        }),
    ];
    for (name, shape) in shapes {
        let sizes = [100, 1_000].map(|count| workflow(count, shape));
        let rounds: Vec<_> = (0..101).map(|_| sizes.each_ref().map(cost)).collect();
        let [small, large] = [0, 1].map(|size| {
            let mut costs: Vec<_> = rounds.iter().map(|round| round[size]).collect();
            costs.sort_by(f64::total_cmp);
            costs[costs.len() / 2]
        });
        println!(
            "{name}: {small:.2} µs a node at 100, {large:.2} at 1,000, a ratio of {:.2}",
            large / small
        );
    }
}
