// A lane's terminal, as it changes.

import { button, element, fill, notice, redraw, sentences } from "./dom.js";

const CUBE_LEVELS = [0, 95, 135, 175, 215, 255];

/**
 * @param {TerminalColour} colour
 * @returns {string}
 */
function cssColour(colour) {
  if (Array.isArray(colour)) return `rgb(${colour.join(" ")})`;
  if (colour < 16) return `var(--terminal-${colour})`;
  if (colour >= 232) {
    const grey = 8 + (colour - 232) * 10;
    return cssColour([grey, grey, grey]);
  }
  const level = /** @param {number} step */ (step) =>
    CUBE_LEVELS[Math.floor((colour - 16) / step) % 6];
  return cssColour([level(36), level(6), level(1)]);
}

/**
 * @param {TerminalPiece} piece
 * @returns {HTMLElement}
 */
function drawPiece({ text, foreground, background, bold, dim, inverse }) {
  const span = element("span", {}, [text]);
  const ink = foreground === undefined ? "var(--terminal-text)" : cssColour(foreground);
  const paper = background === undefined ? "var(--terminal-paper)" : cssColour(background);
  span.style.color = inverse ? paper : ink;
  span.style.backgroundColor = inverse ? ink : paper;
  if (bold) span.style.fontWeight = "bold";
  if (dim) span.style.opacity = "0.75";
  return span;
}

/**
 * @param {TerminalPiece[]} pieces
 * @returns {HTMLElement}
 */
function drawLine(pieces) {
  // A rule as wide as the pane is cut off, where other lines wrap.
  const isRule = /[─━═╌]{30}/.test(pieces.map((piece) => piece.text).join(""));
  return element("div", { class: isRule && "rule" }, pieces.map(drawPiece));
}

/**
 * @param {TerminalPiece[]} pieces
 * @returns {boolean}
 */
function isBlank(pieces) {
  return pieces.every((piece) => piece.text.trim() === "");
}

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function terminalTab(place) {
  const screen = element("div", { class: "screen wraps" }, ["Loading…"]);
  const attributes = { class: "terminal scrolls", tabindex: 0, role: "region" };
  const scroller = element("div", { ...attributes, "aria-label": "Terminal" }, [screen]);
  const absence = element("div");
  const notices = element("div", { class: "under-terminal" });
  let isAtEnd = true;

  function keepAtEnd() {
    if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
  }

  scroller.addEventListener("scroll", () => {
    isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  });
  new ResizeObserver(keepAtEnd).observe(scroller);

  /** @param {LaneMessage} message */
  function take({ screen: lines, fault }) {
    if (fault) fill(screen, [`The terminal cannot be read: ${fault}`]);
    if (!lines) return;
    // A full-screen agent leaves a gap between its words and its prompt.
    const kept = lines.filter((line, at) => !isBlank(line) || !isBlank(lines[at - 1] ?? []));
    fill(screen, kept.length > 0 ? kept.map(drawLine) : ["Nothing has been printed yet."]);
    keepAtEnd();
  }

  /**
   * @param {string} label
   * @param {boolean} isOn
   * @param {(isOn: boolean) => void} change
   */
  function toggle(label, isOn, change) {
    const control = button(
      label,
      () => {
        control.ariaPressed = String(control.ariaPressed !== "true");
        change(control.ariaPressed === "true");
      },
      { class: "chip", "aria-pressed": String(isOn) },
    );
    return control;
  }

  const tools = element("div", { class: "tools" }, [
    toggle("Wrap lines", true, (isOn) => screen.classList.toggle("wraps", isOn)),
    toggle("Pause, with earlier output", false, (isOn) =>
      place.watchTerminal(isOn ? "earlier" : "live"),
    ),
  ]);
  place.watchTerminal("live");
  place.signal.addEventListener("abort", () => place.watchTerminal(null));
  return {
    element: element("div", { class: "column" }, [absence, tools, scroller, notices]),
    hear: take,
    update({ no_terminal: reason, notices: lines }) {
      redraw(absence, reason, () => [reason && notice(reason)]);
      redraw(notices, lines, () => [lines.length > 0 && sentences(lines)]);
      tools.hidden = scroller.hidden = reason !== null;
    },
  };
}
