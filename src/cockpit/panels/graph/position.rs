//! Where the operator is in a run's graph.

use std::sync::Arc;

use crate::model::base::ids::{LaneId, RunId};
use crate::model::workflow::event::RunState;
use crate::model::workflow::run::{NodeState, Run};
use crate::present::workflow::layout::{Area, Density, Drawing, Item};

/// Everything that a loaded run depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphKey {
    pub run: RunId,
    pub length: usize,
    pub state: RunState,
    /// If set, the run is shown as it was after this many events.
    pub at: Option<usize>,
}

pub struct Shown {
    pub key: GraphKey,
    /// The run's own lane.
    pub lane: LaneId,
    pub run: Run,
    /// One for each density.
    pub drawings: Arc<[Drawing; 3]>,
    pub last_event: String,
}

#[derive(Default)]
pub struct GraphView {
    pub shown: Option<Box<Shown>>,
    /// The node that the operator chose. Without one, the first active node is selected.
    pub node: Option<String>,
    pub density: Option<Density>,
    pub at: Option<usize>,
    /// The top left corner of what is in sight.
    pub corner: (usize, usize),
}

impl Shown {
    /// The nodes that need the operator, then those that are running, then those that are ready.
    pub fn active_nodes(&self) -> Vec<usize> {
        const ORDER: [NodeState; 5] = [
            NodeState::Waiting,
            NodeState::Failed,
            NodeState::Blocked,
            NodeState::Running,
            NodeState::Ready,
        ];
        ORDER
            .iter()
            .flat_map(|state| {
                (0..self.run.graph.result()).filter(|at| self.run.slots[*at].state == *state)
            })
            .collect()
    }
}

impl GraphView {
    pub fn selected(&self) -> Option<usize> {
        let shown = self.shown.as_ref()?;
        let chosen = self.node.as_ref().and_then(|id| shown.run.graph.find(id));
        Some(
            chosen
                .or_else(|| shown.active_nodes().first().copied())
                .unwrap_or(0),
        )
    }

    /// The drawing at the chosen density. The default is boxes if they all fit, or else lines.
    pub fn drawing(&self, (width, height): (usize, usize)) -> Option<&Drawing> {
        let [boxes, lines, _] = &*self.shown.as_ref()?.drawings;
        let usual = if boxes.width <= width && boxes.height <= height {
            boxes
        } else {
            lines
        };
        Some(
            self.shown
                .as_ref()?
                .drawings
                .iter()
                .find(|drawing| Some(drawing.density) == self.density)
                .unwrap_or(usual),
        )
    }

    pub fn window(&self, room: (usize, usize)) -> Area {
        let (width, height) = self
            .drawing(room)
            .map_or((0, 0), |drawing| (drawing.width, drawing.height));
        Area {
            x: self.corner.0.min(width.saturating_sub(room.0)),
            y: self.corner.1.min(height.saturating_sub(room.1)),
            width: room.0,
            height: room.1,
        }
    }

    pub fn pan(&mut self, (right, down): (isize, isize), room: (usize, usize)) {
        let window = self.window(room);
        self.corner = (
            window.x.saturating_add_signed(right),
            window.y.saturating_add_signed(down),
        );
    }

    pub fn select(&mut self, at: usize, room: (usize, usize)) {
        self.node = self
            .shown
            .as_ref()
            .map(|shown| shown.run.graph.node(at).id.clone());
        self.reveal(room);
    }

    /// Pans just far enough to show the selected node, with a margin around it.
    pub fn reveal(&mut self, room: (usize, usize)) {
        let Some(area) = self
            .selected()
            .and_then(|at| self.drawing(room)?.areas.get(&Item::Node(at)).copied())
        else {
            return;
        };
        let window = self.window(room);
        let slide = |corner: usize, room: usize, start: usize, size: usize, margin: usize| {
            corner
                .max((start + size + margin).saturating_sub(room))
                .min(start.saturating_sub(margin))
        };
        self.corner = (
            slide(window.x, room.0, area.x, area.width, room.0 / 8),
            slide(window.y, room.1, area.y, area.height, room.1 / 6),
        );
    }

    /// The nearest node in a direction. Sideways, a node that is linked by an edge comes first.
    pub fn neighbour(&self, (right, down): (isize, isize), room: (usize, usize)) -> Option<usize> {
        let from = self.selected()?;
        let drawing = self.drawing(room)?;
        let graph = &self.shown.as_ref()?.run.graph;
        let place = |at: usize| {
            drawing
                .areas
                .get(&Item::Node(at))
                .map(|area| (area.x.cast_signed(), drawing.row_of(at).cast_signed()))
        };
        let (x, y) = place(from)?;
        let distance = |at: usize| {
            let (dx, dy) = place(at).map(|(other_x, other_y)| (other_x - x, other_y - y))?;
            let linked = graph.needs[from].contains(&at) || graph.dependants[from].contains(&at);
            (dx * right + dy * down > 0).then_some((right != 0 && !linked, dx.abs(), dy.abs(), at))
        };
        (0..graph.result())
            .filter_map(distance)
            .min()
            .map(|(.., at)| at)
    }
}
