// Loads the parts of a screen that are read on demand.

import { button, fill, notice } from "./dom.js";
import { isStale, onChange } from "./overview.js";
import { explain, Refusal, request } from "./server.js";

const REFRESH_INTERVAL = 2_000;

/**
 * For what can change with no event: a running check's output, the history and the backlog.
 * @param {AbortSignal} signal
 * @param {() => void} refresh
 */
export function keepRefreshing(signal, refresh) {
  const timer = setInterval(() => document.hidden || isStale() || refresh(), REFRESH_INTERVAL);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/**
 * Gives a function that reads into `target`. One read runs at a time, and the last one that was
 * asked for follows it. A read that the connection failed is tried again when that is back.
 * @template Reply
 * @param {HTMLElement} target
 * @param {AbortSignal} signal
 * @param {(reply: Reply) => void} draw
 * @returns {(path: string) => void}
 */
export function loader(target, signal, draw) {
  /** @type {string | null} */
  let wanted = null;
  /** @type {string | null} */
  let failed = null;
  let isReading = false;

  /** @param {string} path */
  async function load(path) {
    wanted = path;
    if (isReading) return;
    isReading = true;
    if (!target.hasChildNodes()) fill(target, [notice("Loading…")]);
    while (wanted !== null && !signal.aborted) {
      const reading = wanted;
      wanted = failed = null;
      try {
        draw(await request(reading));
      } catch (error) {
        failed = error instanceof Refusal ? null : reading;
        fill(target, [
          notice(
            explain(error),
            button("Try again", () => load(reading)),
          ),
        ]);
      }
    }
    isReading = false;
  }

  onChange(() => failed !== null && !isStale() && load(failed), signal);
  return load;
}
