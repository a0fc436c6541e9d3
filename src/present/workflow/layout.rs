//! Lays a graph out in columns, left to right, with square edges. A loop is laid out alone, and
//! then placed as one box.
//!
//! Edges that share a cell really meet there, unless one passes straight over the other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;

use crate::model::base::text;
use crate::model::workflow::Kind;
use crate::model::workflow::graph::Graph;

pub const UP: u8 = 1;
pub const DOWN: u8 = 2;
pub const LEFT: u8 = 4;
pub const RIGHT: u8 = 8;
const MAX_ID_WIDTH: usize = 20;
/// Wide enough for the word of any state.
const LABEL_WIDTH: usize = 10;
/// Room on a loop's borders for its counts and its sparkline.
const LOOP_WIDTH: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Density {
    Boxes,
    Lines,
    Dots,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Area {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
}

/// What an edge can start or end at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Node(usize),
    Loop(usize),
}

/// One cell of the edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wire {
    pub ways: u8,
    /// The item whose state the cell shows: the edge's source, or on the last stretch its target.
    pub shows: Item,
    /// A letter of a route's label, or the arrow.
    pub mark: Option<char>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Drawing {
    pub density: Density,
    pub width: usize,
    pub height: usize,
    pub areas: BTreeMap<Item, Area>,
    /// By row, then column.
    pub wires: BTreeMap<(usize, usize), Wire>,
}

/// A place in a column: an item, or an edge of `item`'s that passes through.
struct Cell {
    item: Item,
    passing: bool,
    width: usize,
    height: usize,
    /// The row of its edges, from its top.
    port: usize,
    y: usize,
    /// The cells of the column before that lead here.
    from: Vec<usize>,
}

impl Density {
    pub const ALL: [Self; 3] = [Self::Boxes, Self::Lines, Self::Dots];
}

impl Cell {
    fn row(&self) -> usize {
        self.y + self.port
    }
}

impl Drawing {
    pub fn of(graph: &Graph, density: Density) -> Self {
        let item = |at: usize| graph.loop_of[at].map_or(Item::Node(at), Item::Loop);
        let inside = |each: usize| {
            Self::arrange(
                graph,
                density,
                |at| (graph.loop_of[at] == Some(each)).then_some(Item::Node(at)),
                &[],
            )
        };
        Self::arrange(
            graph,
            density,
            |at| Some(item(at)),
            &(0..graph.members.len()).map(inside).collect::<Vec<_>>(),
        )
    }

    /// The row at which edges meet a node.
    pub fn row_of(&self, at: usize) -> usize {
        self.areas
            .get(&Item::Node(at))
            .map_or(0, |area| area.y + area.height / 2)
    }

    fn arrange(
        graph: &Graph,
        density: Density,
        item_of: impl Fn(usize) -> Option<Item>,
        loops: &[Self],
    ) -> Self {
        let cell = |item| {
            let (width, height, port) = match (item, density) {
                (Item::Loop(each), _) => {
                    let entry = graph.members[each]
                        .first()
                        .map_or(0, |entry| loops[each].row_of(*entry));
                    (
                        (loops[each].width + 6).max(if density == Density::Dots {
                            0
                        } else {
                            LOOP_WIDTH
                        }),
                        loops[each].height + 2,
                        entry + 1,
                    )
                }
                (Item::Node(_), Density::Dots) => (1, 1, 0),
                (Item::Node(at), Density::Lines) => {
                    (text::width(&graph.node(at).id).min(MAX_ID_WIDTH) + 2, 1, 0)
                }
                (Item::Node(at), Density::Boxes) => (
                    (text::width(&graph.node(at).id).min(MAX_ID_WIDTH) + 2).max(LABEL_WIDTH) + 2,
                    3,
                    1,
                ),
            };
            Cell {
                item,
                passing: false,
                width,
                height,
                port,
                y: 0,
                from: Vec::new(),
            }
        };
        let mut columns = columns(graph, &item_of, cell);
        let mut drawing = Self {
            density,
            width: 0,
            height: 0,
            areas: BTreeMap::new(),
            wires: BTreeMap::new(),
        };
        for at in 0..columns.len() {
            let (before, rest) = columns.split_at_mut(at);
            let before = before.last().map_or(&[][..], Vec::as_slice);
            let column = &mut rest[0];
            let nets = nets(before, column);
            place(before, column, &nets);
            let x = if at == 0 {
                0
            } else {
                drawing.connect(graph, before, column, &nets)
            };
            for cell in column.iter().filter(|cell| !cell.passing) {
                let area = Area {
                    x,
                    y: cell.y,
                    width: cell.width,
                    height: cell.height,
                };
                drawing.areas.insert(cell.item, area);
                if let Item::Loop(each) = cell.item {
                    drawing.embed(&loops[each], each, area, &graph.members[each]);
                }
            }
            drawing.width = x + column.iter().map(|cell| cell.width).max().unwrap_or(0);
            drawing.height = column
                .iter()
                .map(|cell| cell.y + cell.height)
                .fold(drawing.height, usize::max);
            for cell in column {
                cell.width += x;
            }
        }
        drawing
    }

    fn wire(&mut self, x: usize, y: usize, ways: u8, shows: Item) -> &mut Wire {
        let wire = self.wires.entry((y, x)).or_insert(Wire {
            ways: 0,
            shows,
            mark: None,
        });
        wire.ways |= ways;
        wire
    }

    /// Draws a horizontal line. Where it crosses a vertical line, that line is left whole, so that
    /// the two do not seem to meet.
    fn across(&mut self, columns: std::ops::Range<usize>, y: usize, shows: Item) {
        for x in columns {
            if self
                .wires
                .get(&(y, x))
                .is_none_or(|wire| wire.ways != UP | DOWN)
            {
                self.wire(x, y, LEFT | RIGHT, shows);
            }
        }
    }

    /// Draws the edges that lead into a column, and returns the column's left edge. By now each
    /// `width` in `before` holds the cell's right edge.
    fn connect(&mut self, graph: &Graph, before: &[Cell], column: &[Cell], nets: &[Net]) -> usize {
        let left = self.width + 1;
        let mut tracks: Vec<Vec<(usize, usize)>> = Vec::new();
        let mut verticals = Vec::new();
        for net in nets {
            let rows = || {
                net.sources
                    .iter()
                    .map(|at| before[*at].row())
                    .chain(net.targets.iter().map(|at| column[*at].row()))
            };
            let span = (rows().min().unwrap_or(0), rows().max().unwrap_or(0));
            let is_free = |track: &Vec<(usize, usize)>| {
                track
                    .iter()
                    .all(|other| other.1 < span.0 || span.1 < other.0)
            };
            let track = tracks.iter().position(is_free).unwrap_or(tracks.len());
            if span.0 < span.1 {
                tracks.resize(tracks.len().max(track + 1), Vec::new());
                tracks[track].push(span);
            }
            let x = if span.0 < span.1 { left + track } else { left };
            for y in span.0..span.1 {
                self.wire(x, y, DOWN, before[net.sources[0]].item);
                self.wire(x, y + 1, UP, before[net.sources[0]].item);
            }
            verticals.push((span.0 < span.1).then_some(x));
        }
        let label = |cell: &Cell| {
            let target = match cell.item {
                _ if cell.passing || self.density == Density::Dots => None,
                Item::Node(at) => Some(at),
                Item::Loop(each) => graph.members[each].first().copied(),
            }?;
            let side = |need: &usize| {
                if let Kind::Gate(gate) = &graph.node(*need).kind {
                    gate.side_of(&graph.node(target).id)
                } else {
                    None
                }
            };
            graph.needs[target]
                .iter()
                .find_map(side)
                .map(|side| if side { "yes" } else { "no" })
        };
        let labels: Vec<_> = column.iter().map(label).collect();
        let right = left
            + tracks.len()
            + labels
                .iter()
                .flatten()
                .map(|label| label.len())
                .max()
                .unwrap_or(0)
            + 1;
        let vertical = || {
            nets.iter()
                .zip(&verticals)
                .filter_map(|(net, x)| Some((net, (*x)?)))
        };
        for (net, x) in vertical() {
            for source in net.sources.iter().map(|at| &before[*at]) {
                self.wire(x, source.row(), LEFT, source.item);
            }
            for target in net.targets.iter().map(|at| &column[*at]) {
                self.wire(x, target.row(), RIGHT, target.item);
            }
        }
        for (net, vertical) in nets.iter().zip(&verticals) {
            let x = vertical.unwrap_or(left);
            for source in net.sources.iter().map(|at| &before[*at]) {
                self.across(source.width..x, source.row(), source.item);
            }
            for target in net.targets.iter().map(|at| &column[*at]) {
                self.across(
                    x + usize::from(vertical.is_some())..right,
                    target.row(),
                    target.item,
                );
            }
        }
        // A line that joined a vertical line with several targets would seem to lead to all of
        // them, so it passes under.
        for (net, x) in vertical().filter(|(net, _)| net.targets.len() > 1) {
            for target in net.targets.iter().map(|at| &column[*at]).filter(|target| {
                net.sources
                    .iter()
                    .all(|at| before[*at].row() != target.row())
            }) {
                self.wire(x, target.row(), 0, target.item).ways &= !LEFT;
            }
        }
        for (cell, label) in column
            .iter()
            .zip(labels)
            .filter(|(cell, _)| !cell.passing && !cell.from.is_empty())
        {
            for (back, mark) in label
                .unwrap_or_default()
                .chars()
                .chain(['▶'])
                .rev()
                .enumerate()
            {
                self.wire(right - 1 - back, cell.row(), 0, cell.item).mark = Some(mark);
            }
        }
        right
    }

    /// Puts a loop's own drawing in its box, with the edge back from its evaluator along the
    /// bottom.
    fn embed(&mut self, inner: &Self, each: usize, frame: Area, members: &[usize]) {
        let x = frame.x + 3;
        let y = frame.y + 1;
        let shows = Item::Loop(each);
        self.areas.extend(inner.areas.iter().map(|(item, area)| {
            (
                *item,
                Area {
                    x: area.x + x,
                    y: area.y + y,
                    ..*area
                },
            )
        }));
        self.wires.extend(
            inner
                .wires
                .iter()
                .map(|((row, column), wire)| ((row + y, column + x), *wire)),
        );
        let (Some(&entry), Some(&evaluator)) = (members.first(), members.last()) else {
            return;
        };
        let left = frame.x + 1;
        let right = frame.x + frame.width - 2;
        let bottom = frame.y + frame.height - 1;
        let end = self
            .areas
            .get(&Item::Node(evaluator))
            .map_or(right, |area| area.x + area.width);
        self.across(end..right, self.row_of(evaluator), shows);
        for (x, node, way) in [(left, entry, RIGHT), (right, evaluator, LEFT)] {
            self.wire(x, self.row_of(node), way, shows);
            for y in self.row_of(node)..bottom {
                self.wire(x, y, DOWN, shows);
                self.wire(x, y + 1, UP, shows);
            }
            self.wire(x, bottom, way, shows);
        }
        self.across(left + 1..right, bottom, shows);
        self.wire(left + 1, self.row_of(entry), 0, shows).mark = Some('▶');
        self.wire(left + 1, bottom, 0, shows).mark = Some('◀');
    }
}

/// Puts each item in the column after the last item that it needs. Each source sends one edge
/// through the columns in between.
fn columns(
    graph: &Graph,
    item_of: &impl Fn(usize) -> Option<Item>,
    cell: impl Fn(Item) -> Cell,
) -> Vec<Vec<Cell>> {
    let mut columns: Vec<Vec<Cell>> = Vec::new();
    // Where each item is, and then each cell that its edge passes through.
    let mut trails: BTreeMap<Item, (usize, Vec<usize>)> = BTreeMap::new();
    for (at, item) in graph
        .order
        .iter()
        .filter_map(|at| Some((*at, item_of(*at)?)))
    {
        if trails.contains_key(&item) {
            continue;
        }
        let sources: BTreeSet<_> = graph.needs[at]
            .iter()
            .filter_map(|need| item_of(*need))
            .collect();
        let column = sources
            .iter()
            .filter_map(|source| trails.get(source))
            .map(|(first, _)| first + 1)
            .max()
            .unwrap_or(0);
        columns.resize_with(columns.len().max(column + 1), Vec::new);
        let mut from = Vec::new();
        for source in sources {
            let Some((first, trail)) = trails.get_mut(&source) else {
                continue;
            };
            for passed in &mut columns[(*first + trail.len()).min(column)..column] {
                passed.push(Cell {
                    item: source,
                    passing: true,
                    width: 0,
                    height: 1,
                    port: 0,
                    y: 0,
                    from: Vec::from_iter(trail.last().copied()),
                });
                trail.push(passed.len() - 1);
            }
            from.push(trail[column - 1 - *first]);
        }
        trails.insert(item, (column, vec![columns[column].len()]));
        columns[column].push(Cell { from, ..cell(item) });
    }
    columns
}

/// Sources that all lead to the same targets, and so can share a vertical line.
struct Net {
    sources: Vec<usize>,
    targets: Vec<usize>,
}

fn nets(before: &[Cell], column: &[Cell]) -> Vec<Net> {
    let mut targets = vec![Vec::new(); before.len()];
    for (at, cell) in column.iter().enumerate() {
        for source in &cell.from {
            targets[*source].push(at);
        }
    }
    let mut shared: BTreeMap<Vec<usize>, Vec<usize>> = BTreeMap::new();
    for (source, targets) in targets
        .into_iter()
        .enumerate()
        .filter(|(_, targets)| !targets.is_empty())
    {
        shared.entry(targets).or_default().push(source);
    }
    shared
        .into_iter()
        .map(|(targets, sources)| Net { sources, targets })
        .collect()
}

/// Puts each cell as near as it can to the row of its first source, and never on a row where it
/// would seem to have another.
fn place(before: &[Cell], column: &mut [Cell], nets: &[Net]) {
    let leaving: HashMap<_, _> = nets
        .iter()
        .flat_map(|net| {
            net.sources
                .iter()
                .map(move |source| (before[*source].row(), net))
        })
        .collect();
    let rows = |cell: &Cell| {
        cell.from
            .iter()
            .map(|source| before[*source].row())
            .collect::<Vec<_>>()
    };
    let mut order: Vec<_> = (0..column.len()).collect();
    order.sort_by_cached_key(|at| {
        let rows = rows(&column[*at]);
        let cell = &column[*at];
        (
            (rows.iter().sum::<usize>() * 16).checked_div(rows.len()),
            cell.passing,
            *at,
        )
    });
    let mut free = 0;
    for at in order {
        let cell = &mut column[at];
        let is_clear = |row: usize| {
            leaving.get(&row).is_none_or(|net| {
                net.targets == [at]
                    || (net.targets.contains(&at) && net.sources.len() == cell.from.len())
            })
        };
        let wanted = rows(cell)
            .into_iter()
            .min()
            .unwrap_or(0)
            .max(free + cell.port);
        cell.y = (wanted..).find(|row| is_clear(*row)).unwrap_or(wanted) - cell.port;
        free = cell.y + cell.height;
    }
}
