// A lane's diff, with comments on its lines.

import { actionButton, perform } from "./actions.js";
import { drawCode, drawLine, textOf } from "./code.js";
import { arrange, button, count, element, fill, keep, keepOnly, notice, redraw } from "./dom.js";
import { discardDraft, draftBox, draftKeys } from "./drafts.js";
import { loader } from "./loader.js";
import { partOf } from "./server.js";

/** Later files start folded, so that a large change opens quickly. */
const FILES_OPEN_AT_FIRST = 12;

/**
 * @param {Spot} spot
 * @returns {string}
 */
function keyOf({ line, removed }) {
  return `${removed ? "-" : "+"}${line}`;
}

/**
 * @param {Place} place
 * @param {Spot} spot
 * @param {string} draftKey
 * @param {string} start
 * @param {() => void} end
 * @returns {HTMLElement}
 */
function commentEditor({ project, lane }, spot, draftKey, start, end) {
  const label = `Comment on line ${spot.line}`;
  const { box } = draftBox(draftKey, { rows: 3, "aria-label": label, placeholder: label }, start);
  const close = () => {
    discardDraft(draftKey);
    end();
  };
  /** @param {string} text */
  const save = async (text) =>
    (await perform(project, { kind: "comment", lane, spot, text })) && close();
  return element("form", { class: "comment stack" }, [
    element("code", { class: "quoted" }, [spot.code.trim()]),
    box,
    element("div", { class: "buttons" }, [
      actionButton("Save comment", "answer", () => save(box.value), "primary"),
      start && actionButton("Delete", "answer", () => save(""), "danger"),
      button("Cancel", close),
    ]),
  ]);
}

/**
 * Arrow keys move between the lines of a file, so that Tab can pass over it.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} body
 */
function moveBetweenLines(event, body) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const gutters = Array.from(body.querySelectorAll("button")).filter((it) => it.matches(".gutter"));
  const at = gutters.findIndex((gutter) => gutter === event.target);
  if (step && at >= 0) {
    event.preventDefault();
    gutters[at + step]?.focus();
  }
}

/**
 * @param {Place} place
 * @param {Change} first
 * @param {boolean} startsOpen
 */
function fileView(place, first, startsOpen) {
  const { path } = first;
  const draftPrefix = `comment ${JSON.stringify([place.project, place.lane, path])} `;
  const summary = element("summary");
  const body = element("div", { class: "code" });
  const strays = element("div");
  const view = element("details", { class: "file", open: startsOpen }, [summary, strays, body]);
  /** @type {Map<string, { row: HTMLElement, spot: Spot }>} */
  const lines = new Map();
  /** @type {Map<string, HTMLElement>} */
  const editors = new Map();
  /** @type {HTMLElement[]} */
  let notes = [];
  /** @type {LineComment[]} */
  let comments = [];
  let version = first.version;
  let loaded = "";

  /** @param {Spot} spot */
  function openEditor(spot) {
    const key = keyOf(spot);
    const end = () => {
      editors.get(key)?.remove();
      editors.delete(key);
      placeComments();
      lines.get(key)?.row.querySelector("button")?.focus();
    };
    const start = comments.find((comment) => keyOf(comment.spot) === key)?.text ?? "";
    const draftKey = draftPrefix + JSON.stringify(spot);
    return keep(editors, key, () => commentEditor(place, spot, draftKey, start, end));
  }

  /** @param {Spot} spot */
  function edit(spot) {
    const editor = openEditor(spot);
    placeComments();
    editor.querySelector("textarea")?.focus();
  }

  /** One whose line has gone from the diff is put at the top. */
  function placeComments() {
    for (const note of notes) note.remove();
    const settled = comments.filter(({ spot }) => !editors.has(keyOf(spot)));
    notes = settled.map(({ spot, text, reviewer }) => {
      const line = lines.get(keyOf(spot));
      const isInPlace = line?.spot.code.trim() === spot.code.trim();
      const note = element("div", { class: "comment" }, [
        !isInPlace && element("code", { class: "quoted" }, [`${spot.line}: ${spot.code.trim()}`]),
        element("p", {}, [reviewer ? `${reviewer}: ${text}` : text]),
        button("Edit", () => edit(spot), { class: "chip" }),
      ]);
      if (line && isInPlace) line.row.after(note);
      else strays.append(note);
      return note;
    });
    for (const [key, editor] of editors) {
      const row = lines.get(key)?.row;
      if (row && row.nextElementSibling !== editor) row.after(editor);
      else if (!editor.isConnected) strays.append(editor);
    }
  }

  /** @param {CodeLine} line */
  function drawWithGutter(line) {
    const removed = line.new === null;
    const spot = { path, line: line.new ?? line.old ?? 0, removed, code: textOf(line) };
    const gutter = element(
      "button",
      {
        type: "button",
        class: "gutter",
        tabindex: lines.size === 0 ? 0 : -1,
        "aria-label": `Comment on ${removed ? "removed " : ""}line ${spot.line}`,
      },
      [String(spot.line)],
    );
    const row = drawLine(line, gutter);
    row.addEventListener("click", () => getSelection()?.toString() || edit(spot));
    lines.set(keyOf(spot), { row, spot });
    return [row];
  }

  const load = loader(
    body,
    place.signal,
    /** @param {Code} code */ (code) => {
      const focused = document.activeElement;
      lines.clear();
      fill(body, drawCode(code, drawWithGutter));
      placeComments();
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    },
  );

  function loadIfDue() {
    if (view.open && loaded !== version) load(partOf(place, "diff", path));
    if (view.open) loaded = version;
  }

  for (const key of draftKeys(draftPrefix)) {
    openEditor(JSON.parse(key.slice(draftPrefix.length)));
    view.open = true;
  }
  view.addEventListener("toggle", loadIfDue);
  body.addEventListener("keydown", (event) => moveBetweenLines(event, body));
  return {
    view,
    /** @type {(change: Change, all: LineComment[]) => void} */
    update(change, all) {
      redraw(summary, change, () => [
        element("span", { class: "path" }, [change.title]),
        element("span", { class: "tone-faint" }, [`${change.kind} ${change.size}`]),
      ]);
      const own = all.filter((comment) => comment.spot.path === path);
      if (JSON.stringify(own) !== JSON.stringify(comments)) {
        comments = own;
        placeComments();
      }
      version = change.version;
      loadIfDue();
    },
  };
}

/**
 * @param {LaneDetails} details
 * @returns {Child}
 */
function introduction({ tree, changes, more_changes: more, base }) {
  if (changes.length === 0) {
    return notice(tree ? `The lane has no changes from ${base}.` : "Reading the lane's files…");
  }
  const left = more > 0 ? ` The last ${more} are left out; \`sluice diff\` prints them.` : "";
  const words = `${count(changes.length + more, "file")}, against ${base}.${left}`;
  return element("p", { class: "remark" }, [`${words} Choose a line to comment on it.`]);
}

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function changesTab(place) {
  const top = element("div");
  const list = element("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof fileView>>} */
  const files = new Map();
  return {
    element: element("div", { class: "scrolls" }, [top, list]),
    update(details) {
      const { changes, comments } = details;
      redraw(top, [changes.length, !details.tree], () => [introduction(details)]);
      keepOnly(
        files,
        changes.map((change) => change.path),
      );
      const views = changes.map((change, at) => {
        const startsOpen = at < FILES_OPEN_AT_FIRST && !change.starts_folded;
        const file = keep(files, change.path, () => fileView(place, change, startsOpen));
        file.update(change, comments);
        return file.view;
      });
      arrange(list, views);
    },
  };
}
