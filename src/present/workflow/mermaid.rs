//! A run as a Mermaid flowchart.

use crate::model::base::text;
use crate::model::workflow::Kind;
use crate::model::workflow::run::{NodeState, Run};
use crate::present::tone::Tone;

const CLASSES: [(NodeState, &str); 5] = [
    (NodeState::Succeeded, "stroke:#2a2"),
    (NodeState::Running, "stroke:#29c,stroke-width:3px"),
    (NodeState::Waiting, "stroke:#c90,stroke-width:3px"),
    (NodeState::Failed, "stroke:#d22,stroke-width:3px"),
    (NodeState::Skipped, "stroke-dasharray:4"),
];

/// Nodes are numbered, since an id such as `end` is a keyword there.
pub fn mermaid(run: &Run, with_states: bool) -> String {
    let graph = &run.graph;
    let quoted = |words: &str| {
        text::line(words)
            .chars()
            .map(|c| {
                if "\"#<>&`".contains(c) {
                    format!("#{};", u32::from(c))
                } else {
                    c.into()
                }
            })
            .collect::<String>()
    };
    let node = |at: usize| {
        let (open, close) = match graph.node(at).kind {
            Kind::Check(_) => ("[[", "]]"),
            Kind::Gate(_) => ("{", "}"),
            Kind::Ask(_) => ("[/", "/]"),
            Kind::Task(_) | Kind::Result => ("[", "]"),
        };
        let state = if with_states {
            format!(": {}", run.label(at))
        } else {
            String::new()
        };
        let added = if run.was_added(at) { " (added)" } else { "" };
        format!(
            "n{at}{open}\"{}{added}{state}\"{close}",
            quoted(&graph.node(at).id)
        )
    };
    let mut lines: Vec<_> = (0..graph.result())
        .filter(|at| graph.loop_of[*at].is_none())
        .map(node)
        .collect();
    for (each, (rules, members)) in graph.workflow.loops.iter().zip(&graph.members).enumerate() {
        lines.push(format!(
            "subgraph l{each}[\"{}, at most {} times\"]",
            quoted(&rules.id),
            rules.max_iterations
        ));
        lines.extend(
            members
                .iter()
                .map(|at| format!("  {}", node(*at)))
                .chain(["end".into()]),
        );
        let until = rules
            .until
            .as_ref()
            .map_or("it passes".into(), |until| quoted(&until.to_string()));
        if let (Some(first), Some(last)) = (members.first(), members.last()) {
            lines.push(format!("n{last} -. \"until {until}\" .-> n{first}"));
        }
    }
    for (at, need) in
        (0..graph.result()).flat_map(|at| graph.needs[at].iter().map(move |need| (at, *need)))
    {
        let side = if let Kind::Gate(gate) = &graph.node(need).kind {
            gate.side_of(&graph.node(at).id)
        } else {
            None
        };
        lines.push(format!(
            "n{need} -->{} n{at}",
            side.map_or("", |side| if side { "|yes|" } else { "|no|" })
        ));
    }
    if with_states {
        for (state, style) in CLASSES {
            let has_state = |at: &usize| {
                run.slots[*at].state == state
                    && (state != NodeState::Succeeded || run.look(*at).1 == Tone::Good)
            };
            for at in (0..graph.result()).filter(has_state) {
                lines.push(format!("style n{at} {style}"));
            }
        }
    }
    let mut chart = String::from("flowchart LR\n");
    for line in lines {
        chart += &format!("  {line}\n");
    }
    chart
}
