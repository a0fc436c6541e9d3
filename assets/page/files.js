// Finds and shows any file of a lane.

import { drawCode, drawLine } from "./code.js";
import { button, element, fill, notice } from "./dom.js";
import { loader } from "./loader.js";
import { partOf } from "./server.js";

const MAX_LISTED = 200;

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function filesTab(place) {
  const label = "Find a file";
  const filter = element("input", { type: "search", placeholder: label, "aria-label": label });
  const found = element("div", { class: "paths" });
  const finder = element("div", { class: "stack" }, [filter, found]);
  const title = element("span", { class: "path" });
  const body = element("div", { class: "code" });
  const back = button("‹ All files", () => show(null), { class: "chip" });
  const reader = element("div", { class: "file", hidden: true }, [
    element("div", { class: "file-heading" }, [title, back]),
    body,
  ]);
  /** @type {Paths} */
  let listing = { paths: [], more: 0 };
  /** @type {string | null} */
  let opened = null;
  /** @type {string | null} */
  let tree = null;

  const loadFile = loader(
    body,
    place.signal,
    /** @param {Code} code */ (code) => {
      /** @param {CodeLine} line */
      const draw = (line) => [
        drawLine(line, element("span", { class: "gutter" }, [`${line.new}`])),
      ];
      fill(
        body,
        code.hunks.length + code.remarks.length > 0
          ? drawCode(code, draw)
          : [notice("The file is empty.")],
      );
    },
  );

  /** @param {Paths["paths"][number] | null} file */
  function show(file) {
    opened = file?.[0] ?? null;
    finder.hidden = file !== null;
    reader.hidden = file === null;
    fill(title, [file?.[1]]);
    fill(body, []);
    if (file) loadFile(partOf(place, "file", file[0]));
    (file ? back : found.querySelector("button"))?.focus();
  }

  function list() {
    const query = filter.value.trim().toLowerCase();
    const matches = listing.paths.filter(([path]) => path.toLowerCase().includes(query));
    const more = matches.length > MAX_LISTED && "Type part of a name to see the others.";
    const beyond = listing.more > 0 && `The last ${listing.more} files cannot be listed here.`;
    fill(found, [
      ...matches.slice(0, MAX_LISTED).map((file) => button(file[1], () => show(file))),
      ...[more, beyond, !matches.length && "No file matches."].map(
        (words) => words && notice(words),
      ),
    ]);
  }

  const loadPaths = loader(
    found,
    place.signal,
    /** @param {Paths} paths */ (paths) => {
      listing = paths;
      list();
    },
  );
  filter.addEventListener("input", list);
  fill(found, [notice("Reading the lane's files…")]);
  return {
    element: element("div", { class: "scrolls" }, [finder, reader]),
    update(details) {
      if (details.tree === tree) return;
      tree = details.tree;
      loadPaths(partOf(place, "files"));
      if (opened !== null) loadFile(partOf(place, "file", opened));
    },
  };
}
