use std::sync::Arc;

use super::*;
use crate::cockpit::panels::graph::{GraphKey, Shown};
use crate::model::base::ids::{LaneId, RunId};
use crate::model::workflow::event::Ending;
use crate::model::workflow::summary::Summary;
use crate::model::workflow::tests::Rehearsal;
use crate::present::workflow::layout::{Density, Drawing};

fn graph(rehearsal: &Rehearsal) -> Cockpit {
    let run = &rehearsal.run;
    let mut view = sample::lane(1, "speed-up", Agent::Stopped, Reading::NotRun);
    let summary = Summary::of(RunId(1), run, rehearsal.events.len());
    let key = GraphKey {
        run: summary.id,
        length: summary.length,
        state: run.state,
        at: None,
    };
    view.lane_state.run = Some(summary);
    view.lane_state.lane.briefed = false;
    let mut cockpit = Cockpit::new(vec![view]);
    cockpit.press("g").take(Message::Graph(Box::new(Shown {
        key,
        lane: LaneId(1),
        run: run.clone(),
        drawings: Arc::new(Density::ALL.map(|density| Drawing::of(&run.graph, density))),
        last_event: String::new(),
    })));
    cockpit
}

#[test]
fn graphs_of_several_shapes() {
    use crate::model::workflow::tests::{check, gate, made, measured, repeat, task};
    let scored = |score, done| Ending::Checked(Box::new(measured("c", Some(score), done)));
    let mut diamond = Rehearsal::of(
        vec![
            task("plan", ""),
            task("api", "plan"),
            task("client", "plan"),
            check("tests", "api client"),
        ],
        Vec::new(),
    );
    diamond.end("plan", made("c")).end("api", made("c"));
    let mut routed = Rehearsal::of(
        vec![
            check("bench", ""),
            gate("lean", "bench", "bench.done", "document", "review"),
            task("document", ""),
            task("review", ""),
            task("release", "document review"),
        ],
        Vec::new(),
    );
    routed.end("bench", scored(1.0, true));
    let nodes = vec![
        task("tune", ""),
        check("bench", "tune"),
        task("shrink", ""),
        check("size", "shrink"),
        task("report", "bench size"),
    ];
    let mut loops = Rehearsal::of(
        nodes,
        vec![
            repeat("speed", "tune bench", 6),
            repeat("small", "shrink size", 3),
        ],
    );
    for score in [120.0, 180.0, 150.0, 310.0] {
        loops
            .end("tune", made("c"))
            .end("bench", scored(score, false));
    }
    loops
        .end("shrink", made("c"))
        .end("size", scored(7.5, true));
    let cell = |at: usize| {
        let needs = [
            at.checked_sub(10),
            at.checked_sub(11).filter(|_| at % 10 % 3 == 1),
        ]
        .into_iter()
        .flatten();
        task(
            &format!("step-{at}"),
            &needs
                .map(|need| format!("step-{need} "))
                .collect::<String>(),
        )
    };
    let mut hundred = Rehearsal::of((0..100).map(cell).collect(), Vec::new());
    for at in 0..23 {
        _ = hundred.end(&format!("step-{at}"), made("c"));
    }
    snapshots::check_from("graph_diamond", &[1], |_| graph(&diamond), |_| {});
    snapshots::check_from(
        "graph_node",
        &[1],
        |_| graph(&diamond),
        |cockpit| {
            cockpit.press("\n");
        },
    );
    graph(&diamond)
        .sized(120, 40)
        .click("tests")
        .click("tests")
        .shows("The check tests");
    for (name, rehearsal, keys) in [
        ("gate", &routed, ""),
        ("loops", &loops, ""),
        ("hundred", &hundred, ""),
        ("hundred_panned", &hundred, "lllljj"),
        ("hundred_dots", &hundred, "|"),
    ] {
        let mut cockpit = graph(rehearsal);
        assert_snapshot(&format!("graph_{name}"), &cockpit.press(keys).screen());
        for (columns, rows) in [(0, 0), (3, 5), (9, 6), (30, 9)] {
            cockpit = cockpit.sized(columns, rows);
            assert_eq!(cockpit.press("|l j><JK").frame().area.width, columns);
        }
    }
}
