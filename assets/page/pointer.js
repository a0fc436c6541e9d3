// Keeps the screen still under a press. A browser drops a click whose target is replaced or moved
// between the press and the release.

/** A longer press is no click, and a menu of the browser's own can swallow the release. */
const LONGEST_PRESS = 2_000;

let released = Promise.resolve();

/** @returns {Promise<void>} What changes the screen of its own accord waits for this first. */
export function untilReleased() {
  return released;
}

function holdUpdates() {
  released = new Promise((resolve) => {
    const listening = new AbortController();
    const release = () => {
      listening.abort();
      // The click comes after the release.
      setTimeout(resolve);
    };
    setTimeout(release, LONGEST_PRESS);
    for (const name of ["pointerup", "pointercancel"]) {
      window.addEventListener(name, release, { capture: true, signal: listening.signal });
    }
  });
}

window.addEventListener("pointerdown", holdUpdates, { capture: true });
