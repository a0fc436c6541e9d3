// A lane's evidence and its history.

import {
  arrange,
  element,
  fill,
  keep,
  keepOnly,
  notice,
  phrase,
  redraw,
  sentences,
} from "./dom.js";
import { keepRefreshing, loader } from "./loader.js";
import { partOf } from "./server.js";

/**
 * @param {Place} place
 * @param {CheckLog} first
 */
function logView(place, first) {
  const body = element("div", { class: "log" });
  const summary = element("summary", {}, [`The output of ${first.name}`]);
  const view = element("details", { class: "file", open: first.is_running }, [summary, body]);
  let check = first;
  const load = loader(
    body,
    place.signal,
    /** @param {string} text */ (text) => {
      fill(body, [element("pre", {}, [text || "It has printed nothing."])]);
    },
  );
  const read = () => view.open && view.isConnected && load(partOf(place, "log", check.name));
  view.addEventListener("toggle", read);
  keepRefreshing(place.signal, () => check.is_running && read());
  return {
    view,
    /** @param {CheckLog} present */
    update(present) {
      const isNew = present.version !== check.version;
      check = present;
      if (isNew) read();
    },
  };
}

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function evidenceTab(place) {
  const ledger = element("div");
  const list = element("div", { class: "stack" });
  /** @type {Map<string, ReturnType<typeof logView>>} */
  const logs = new Map();
  return {
    element: element("div", { class: "scrolls stack", tabindex: 0 }, [ledger, list]),
    update({ evidence, logs: checks }) {
      const waiting = () => notice("Reading the lane's files…");
      redraw(ledger, evidence, () => [evidence.length > 0 ? sentences(evidence) : waiting()]);
      keepOnly(
        logs,
        checks.map((check) => check.name),
      );
      const views = checks.map((check) => {
        const log = keep(logs, check.name, () => logView(place, check));
        log.update(check);
        return log.view;
      });
      arrange(list, views);
    },
  };
}

/**
 * @param {HistoryEntry} entry
 * @returns {HTMLElement}
 */
function drawEntry({ at, words }) {
  const time = new Date(at);
  const isToday = time.toDateString() === new Date().toDateString();
  const day = isToday ? "" : `${time.toLocaleDateString([], { month: "short", day: "numeric" })} `;
  const shown = day + time.toLocaleTimeString([], { timeStyle: "short" });
  return element("li", {}, [
    element("time", { datetime: time.toISOString() }, [shown]),
    phrase(words),
  ]);
}

/**
 * @param {Place} place
 * @returns {LaneTab}
 */
export function historyTab(place) {
  const body = element("div", { class: "scrolls", tabindex: 0 });
  const list = element("ol", { class: "history" });
  const load = loader(
    body,
    place.signal,
    /** @param {HistoryEntry[]} entries */ (entries) => {
      redraw(list, entries, () => entries.map(drawEntry));
      arrange(body, [list]);
    },
  );
  const update = () => load(partOf(place, "history"));
  keepRefreshing(place.signal, update);
  return { element: body, update };
}
