// The lanes of all projects and hosts, grouped by what they need.

import { arrange, element, keep, keepOnly, notice, phrase, redraw } from "./dom.js";
import { laneLink, onChange, overview, projectName } from "./overview.js";
import { deviceButton } from "./pairing.js";

/** @type {[Group, string][]} */
const GROUPS = [
  ["blocked", "Blocked"],
  ["failed", "Failed"],
  ["review", "To review"],
  ["working", "Working"],
  ["done", "Done"],
];

/**
 * Among equals the older lane comes first, and a further pane follows its lane.
 * @param {Row} a
 * @param {Row} b
 * @returns {number}
 */
function byUrgency(a, b) {
  const byProject = a.project.localeCompare(b.project);
  return a.rank - b.rank || byProject || (a.parent ?? a.id) - (b.parent ?? b.id) || a.id - b.id;
}

/**
 * @param {Row} row
 * @returns {HTMLElement}
 */
export function facts(row) {
  const project = phrase({ tone: "Faint", text: projectName(row.project) });
  const cells = [row.status, row.evidence, row.size, row.pull, row.worker].map(phrase);
  return element("span", { class: "facts" }, [...cells, project]);
}

/**
 * @param {Row} row
 * @returns {Child[]}
 */
function rowContent(row) {
  const repeatsStatus = row.headline?.text === row.status.text;
  return [
    element("span", { class: "mark", "aria-hidden": "true" }, [phrase(row.mark)]),
    element("span", { class: "title" }, [row.title || row.name]),
    element("span", { class: "age" }, [phrase(row.age)]),
    facts(row),
    row.headline &&
      !repeatsStatus &&
      element("span", { class: "headline" }, [phrase(row.headline)]),
  ];
}

/**
 * @param {Row} row
 * @returns {{ item: HTMLElement, link: HTMLElement }}
 */
function makeRow(row) {
  const link = element("a", { class: "row", href: laneLink(row.project, row.id) });
  return { item: element("li", { class: row.parent !== null && "pane" }, [link]), link };
}

/**
 * @param {string} query
 * @returns {Child}
 */
function emptiness(query) {
  if (!overview.greeting || overview.projects.some((project) => !project.is_loaded)) {
    return notice("Loading the lanes…");
  }
  if (query) return notice("No lane matches. Clear the filter to see them all.");
  const link = element("a", { class: "button primary", href: "#/new" }, ["Open a lane"]);
  return notice("No lane is open.", link);
}

/** @returns {HTMLElement} */
export function laneList() {
  const device = element("div");
  const filter = element("input", {
    type: "search",
    placeholder: "Filter",
    "aria-label": "Filter",
  });
  const faults = element("div");
  const empty = element("div");
  const groups = GROUPS.map(([group, name]) => {
    const heading = element("h2");
    const items = element("ul");
    const section = element("section", { class: `group ${group}` }, [heading, items]);
    return { group, name, heading, items, section };
  });
  /** @type {Map<string, ReturnType<typeof makeRow>>} */
  const made = new Map();

  /**
   * @param {Row} row
   * @returns {HTMLElement}
   */
  function drawRow(row) {
    const { item, link } = keep(made, row.key, () => makeRow(row));
    redraw(link, [row, projectName(row.project)], () => rowContent(row));
    const isOpen = `${location.hash}/`.startsWith(`${laneLink(row.project, row.id)}/`);
    link.ariaCurrent = isOpen ? "page" : null;
    return item;
  }

  function draw() {
    const query = filter.value.trim().toLowerCase();
    /** @param {Row} row */
    const words = (row) => [row.name, row.title, row.worker.text, projectName(row.project)];
    const rows = Array.from(overview.rows.values())
      .filter((row) => words(row).join(" ").toLowerCase().includes(query))
      .sort(byUrgency);
    keepOnly(made, Array.from(overview.rows.keys()));
    for (const { group, name, heading, items, section } of groups) {
      const own = rows.filter((row) => row.group === group);
      const lanes = own.filter((row) => row.parent === null).length;
      section.hidden = own.length === 0;
      redraw(heading, lanes, () => [name, element("span", { class: "count" }, [` ${lanes}`])]);
      arrange(items, own.map(drawRow));
    }
    const { greeting, projects } = overview;
    const problems = projects.flatMap(({ name, faults }) => faults.map((it) => `${name}: ${it}`));
    redraw(faults, problems, () => problems.map((it) => element("p", { class: "warning" }, [it])));
    redraw(empty, [rows.length, query, greeting, projects], () => [
      !rows.length && emptiness(query),
    ]);
    redraw(device, greeting?.device, () => [greeting && deviceButton(greeting.device)]);
    filter.hidden = overview.rows.size < 6 && !query;
  }

  filter.addEventListener("input", draw);
  window.addEventListener("hashchange", draw);
  onChange(draw);
  return element("section", { class: "list", "aria-label": "Lanes" }, [
    element("header", { class: "top" }, [element("h1", { tabindex: -1 }, ["Lanes"]), device]),
    element("div", { class: "scrolls" }, [
      filter,
      faults,
      empty,
      ...groups.map(({ section }) => section),
    ]),
  ]);
}
