// The lanes and the inbox as the server last told them, and whether that is still current.

import { follow, Refusal } from "./server.js";

/** @type {Right[]} */
const RIGHTS = ["watch", "answer", "land"];

export const overview = {
  /** @type {Greeting | null} */
  greeting: null,
  /** @type {Project[]} */
  projects: [],
  /** @type {Map<string, Row>} */
  rows: new Map(),
  /** @type {Card[]} */
  cards: [],
  /** @type {Map<string, string>} For each stream that has not caught up, what to say of it. */
  lost: new Map([["overview", ""]]),
};

const changes = new EventTarget();

/**
 * Calls `draw` now, and after each change.
 * @param {() => void} draw
 * @param {AbortSignal} [signal]
 */
export function onChange(draw, signal) {
  changes.addEventListener("change", draw, { signal });
  draw();
}

/** @returns {boolean} */
export function isStale() {
  return overview.lost.size > 0;
}

/**
 * @param {string} stream
 * @param {string | null} words With `null`, the stream has caught up.
 */
export function setLost(stream, words) {
  if ((overview.lost.get(stream) ?? null) === words) return;
  if (words === null) overview.lost.delete(stream);
  else overview.lost.set(stream, words);
  changes.dispatchEvent(new Event("change"));
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function describeLoss(error) {
  return error instanceof Refusal
    ? error.message
    : "No connection, so this may be out of date. Trying again. Is Sluice still serving?";
}

/**
 * Whether the device can do by itself what needs this right. Otherwise the operator is asked.
 * @param {Right | null} right
 * @returns {boolean}
 */
export function may(right) {
  const own = overview.greeting?.device.right ?? "watch";
  return right !== null && RIGHTS.indexOf(own) >= RIGHTS.indexOf(right);
}

/**
 * @param {string} key
 * @returns {string} Empty if there is only one project.
 */
export function projectName(key) {
  const project = overview.projects.find((each) => each.key === key);
  return project && overview.projects.length > 1 ? project.name : "";
}

/**
 * @param {string} project
 * @param {number} lane
 * @param {string} [tab]
 * @returns {string}
 */
export function laneLink(project, lane, tab) {
  return `#/lane/${project}/${lane}${tab ? `/${tab}` : ""}`;
}

/** @param {OverviewMessage} message */
function take(message) {
  if (!message.changed) return;
  if (message.greeting) {
    overview.greeting = message.greeting;
    overview.rows.clear();
    overview.lost.delete("overview");
  }
  overview.projects = message.projects ?? overview.projects;
  overview.cards = message.cards ?? overview.cards;
  for (const key of message.removed ?? []) overview.rows.delete(key);
  for (const row of message.changed) overview.rows.set(row.key, row);
  changes.dispatchEvent(new Event("change"));
}

export function followOverview() {
  const forEver = new AbortController().signal;
  follow("live", { name: "overview" }, forEver, take, (error) => {
    setLost("overview", describeLoss(error));
  });
}
