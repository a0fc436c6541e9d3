// A workflow's live graph.

import { camera, ZOOM } from "./camera.js";
import { arrange, button, element, fill, notice, sentences, shape, toneClass } from "./dom.js";
import { loader } from "./loader.js";
import { laneLink } from "./overview.js";
import { partOf } from "./server.js";

/** The size of a cell of the layout, in pixels at a zoom of 1. */
const CELL = { width: 10, height: 24 };
const [UP, DOWN, LEFT, RIGHT] = [1, 2, 4, 8];

/**
 * @param {Area} area
 * @returns {Area} Its border, which runs through the middles of its outer cells.
 */
function outline({ x, y, width, height }) {
  return {
    x: (x + 0.5) * CELL.width,
    y: (y + 0.5) * CELL.height - 6,
    width: (width - 1) * CELL.width,
    height: (height - 1) * CELL.height + 12,
  };
}

/**
 * @param {Wire} wire
 * @returns {string}
 */
function pathOf({ x, y, ways, mark }) {
  const [across, upright] = [CELL.width / 2, CELL.height / 2];
  const middle = `M${(x + 0.5) * CELL.width} ${(y + 0.5) * CELL.height}`;
  if (mark === "▶") return `${middle}m${-across} 0h${across * 3 - 1}m-6-5l6 5l-6 5`;
  /** @type {[number, string][]} */
  const arms = [
    [UP, `v${-upright}`],
    [DOWN, `v${upright}`],
    [LEFT, `h${-across}`],
    [RIGHT, `h${across}`],
  ];
  return mark ? "" : arms.map(([way, arm]) => (ways & way ? middle + arm : "")).join("");
}

/**
 * @param {Wire[]} wires
 * @returns {SVGElement[]}
 */
function drawWires(wires) {
  const paths = ["to_come", "skipped", "taken"].map((state) => {
    const own = wires.filter((wire) => wire.state === state);
    return shape("path", { class: `wire ${state}`, d: own.map(pathOf).join("") });
  });
  const letters = wires
    .filter(({ mark }) => mark && mark !== "▶")
    .map(({ x, y, mark }) => {
      const at = { x: (x + 0.5) * CELL.width, y: (y + 0.5) * CELL.height + 4 };
      return shape("text", { class: "letter", "aria-hidden": "true", ...at }, [mark]);
    });
  return [...paths, ...letters];
}

/**
 * @param {GraphNode} node
 * @returns {SVGGElement}
 */
function drawNode({ id, area, kind, mark, tone, label, needs }) {
  const box = outline(area);
  const room = area.width - 3;
  const name = id.length > room ? `${id.slice(0, room - 1)}…` : id;
  const attributes = {
    class: `node ${toneClass(tone)}`,
    role: "button",
    tabindex: 0,
    "data-id": id,
  };
  // The spaces part the words for a screen reader.
  return shape("g", attributes, [
    needs.length > 0 && shape("desc", {}, [`It comes after ${needs.join(" and ")}.`]),
    shape("rect", { ...box, rx: kind === "check" ? 3 : 10 }),
    shape("text", { class: "kind", x: box.x + 10, y: box.y + 16 }, [`${kind} `]),
    shape("text", { class: "name", x: box.x + 10, y: box.y + 34 }, [`${name} `]),
    shape("text", { class: "label", x: box.x + 10, y: box.y + 51 }, [`${mark} ${label}`]),
  ]);
}

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function graphTab(place) {
  const layer = shape("g");
  const label = "The graph. Arrow keys pan it, and plus and minus zoom.";
  const canvas = shape("svg", { tabindex: 0, role: "group", "aria-label": label }, [layer]);
  const frame = element("div", { class: "graph" });
  const summary = element("span", { class: "grows" });
  const details = element("div", { class: "node-details", "aria-live": "polite" });
  const view = camera(canvas, layer);
  /** @type {string | null} */
  let chosen = null;
  /** @type {string | null | undefined} */
  let version;

  const loadNode = loader(
    details,
    place.signal,
    /** @param {NodeDetails} node */ (node) => {
      const href = node.lane !== null && laneLink(place.project, node.lane);
      const link = href && element("a", { class: "button", href }, ["Open its lane"]);
      fill(details, [element("h2", {}, [chosen]), sentences(node.sentences), link]);
    },
  );

  /** @param {string | null} id */
  function choose(id) {
    chosen = id;
    for (const node of layer.querySelectorAll("g"))
      node.ariaPressed = String(node.dataset.id === id);
    if (id !== null) loadNode(partOf(place, "node", id));
  }

  const load = loader(
    frame,
    place.signal,
    /** @param {Picture} picture */ (picture) => {
      const focused = layer.querySelector(":focus")?.getAttribute("data-id");
      const isFirst = !canvas.isConnected;
      const loops = picture.loops.flatMap(({ area, caption }) => {
        const box = outline(area);
        const words = shape("text", { class: "kind", x: box.x + 8, y: box.y + 14 }, [caption]);
        return [shape("rect", { class: "loop", ...box, rx: 12 }), words];
      });
      const nodes = picture.nodes.map((node) => {
        const drawn = drawNode(node);
        drawn.addEventListener("click", () => view.wasDragged() || choose(node.id));
        drawn.addEventListener(
          "keydown",
          ({ key }) => ["Enter", " "].includes(key) && choose(node.id),
        );
        return drawn;
      });
      fill(layer, [...loops, ...drawWires(picture.wires), ...nodes]);
      fill(summary, [picture.summary]);
      arrange(frame, [canvas]);
      if (isFirst) view.fit();
      nodes.find((node) => node.dataset.id === focused)?.focus();
      choose(chosen);
    },
  );

  const tools = element("div", { class: "tools" }, [
    summary,
    button("−", () => view.scale(1 / ZOOM.step), { class: "chip", "aria-label": "Zoom out" }),
    button("+", () => view.scale(ZOOM.step), { class: "chip", "aria-label": "Zoom in" }),
    button("Fit", view.fit, { class: "chip" }),
  ]);
  return {
    element: element("div", { class: "column" }, [tools, frame, details]),
    update({ graph_version: present }) {
      if (present === version) return;
      version = present;
      if (present === null) fill(frame, [notice("This lane is in no workflow.")]);
      else load(partOf(place, "graph"));
    },
  };
}
