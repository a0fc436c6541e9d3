// Draws lines of code.

import { element } from "./dom.js";

/**
 * @param {CodeLine} line
 * @returns {string}
 */
export function textOf(line) {
  return line.pieces.map(([text]) => text).join("");
}

/**
 * @param {CodeLine} line
 * @param {HTMLElement} gutter
 * @returns {HTMLElement}
 */
export function drawLine(line, gutter) {
  const [look, sign] =
    line.old === null ? ["added", "+"] : line.new === null ? ["removed", "−"] : ["", " "];
  const pieces = line.pieces.map(([text, colour]) =>
    colour === null ? text : element("span", { class: `syntax-${colour}` }, [text]),
  );
  return element("div", { class: `line ${look}` }, [
    gutter,
    element("span", { class: "sign" }, [sign]),
    element("code", {}, pieces),
  ]);
}

/**
 * @param {Code} code
 * @param {(line: CodeLine) => Child[]} draw
 * @returns {Child[]}
 */
export function drawCode({ hunks, remarks }, draw) {
  return [
    ...hunks.map((hunk) => element("div", { class: "hunk" }, hunk.flatMap(draw))),
    ...remarks.map((remark) => element("p", { class: "remark" }, [remark])),
  ];
}
