//! A run's graph, in the cells of the layout that the cockpit draws.

use serde::Serialize;

use crate::api::commands::{ReadRun, RunRecord};
use crate::api::devices::FollowedProject;
use crate::api::reading::read;
use crate::model::base::error::{Error, Result};
use crate::model::base::ids::LaneId;
use crate::model::workflow::run::Run;
use crate::present::tone::{Sentence, Tone};
use crate::present::workflow::layout::{Area, Density, Drawing, Item};
use crate::present::workflow::picture::{self, WireState};

#[derive(Serialize)]
struct Node {
    id: String,
    area: Area,
    kind: &'static str,
    mark: char,
    tone: Tone,
    label: &'static str,
    /// The nodes that it needs, for a reader who cannot see the edges.
    needs: Vec<String>,
}

#[derive(Serialize)]
struct Loop {
    area: Area,
    caption: String,
}

#[derive(Serialize)]
struct Wire {
    x: usize,
    y: usize,
    /// The bits for up, down, left and right.
    ways: u8,
    mark: Option<char>,
    state: WireState,
}

#[derive(Serialize)]
pub struct Picture {
    summary: String,
    width: usize,
    height: usize,
    nodes: Vec<Node>,
    loops: Vec<Loop>,
    wires: Vec<Wire>,
}

fn load(project: &FollowedProject, lane: LaneId) -> Result<(RunRecord, Run)> {
    let run = project.lane(lane)?.lane_state.run_id();
    let run = run
        .ok_or_else(|| Error::refused("the lane is in no workflow"))?
        .into();
    let record = read(project.caller(), ReadRun { run, at: None })?;
    let mut run = record.replay()?;
    run.state = record.state;
    Ok((record, run))
}

pub fn picture(project: &FollowedProject, lane: LaneId) -> Result<Picture> {
    let (record, run) = load(project, lane)?;
    let drawing = Drawing::of(&run.graph, Density::Boxes);
    let mut picture = Picture {
        summary: format!("Run {}: {}", record.id, run.state.word()),
        width: drawing.width,
        height: drawing.height,
        nodes: Vec::new(),
        loops: Vec::new(),
        wires: Vec::new(),
    };
    for (item, area) in &drawing.areas {
        match *item {
            Item::Node(at) => {
                let (node, (mark, tone)) = (run.graph.node(at), run.look(at));
                let needs = run.graph.needs[at].iter();
                picture.nodes.push(Node {
                    id: node.id.clone(),
                    area: *area,
                    kind: node.kind.word(),
                    mark,
                    tone,
                    label: run.label(at),
                    needs: needs.map(|need| run.graph.node(*need).id.clone()).collect(),
                });
            }
            Item::Loop(each) => {
                let (rules, round) = (&run.graph.workflow.loops[each], &run.rounds[each]);
                let ending = round.stop().map(|stop| stop.word()).unwrap_or_default();
                let caption = format!(
                    "{} {}/{} {ending}",
                    rules.id, round.iterations, rules.max_iterations
                );
                picture.loops.push(Loop {
                    area: *area,
                    caption,
                });
            }
        }
    }
    picture.nodes.sort_by_key(|node| (node.area.x, node.area.y));
    for ((y, x), wire) in &drawing.wires {
        picture.wires.push(Wire {
            x: *x,
            y: *y,
            ways: wire.ways,
            mark: wire.mark,
            state: picture::state_of(&run, wire),
        });
    }
    Ok(picture)
}

#[derive(Serialize)]
pub struct NodeDetails {
    sentences: Vec<Sentence>,
    /// The open lane that works on it.
    lane: Option<LaneId>,
}

pub fn node(project: &FollowedProject, lane: LaneId, id: &str) -> Result<NodeDetails> {
    let (record, run) = load(project, lane)?;
    let at = (0..run.slots.len()).find(|at| run.graph.node(*at).id == id);
    let at = at.ok_or_else(|| Error::refused("the graph has no such node"))?;
    let present = project.present();
    let mut lanes = present.view.lanes.values().rev().map(|view| view.lane());
    let worker = lanes.find(|lane| {
        (lane.opening.part.as_ref()).is_some_and(|part| part.run == record.id && part.node == id)
    });
    Ok(NodeDetails {
        sentences: run.details(at, false),
        lane: worker.map(|lane| lane.id),
    })
}
