// Sends an action, shows its confirmation, and says what came of it.

import { button, element, fill, phrase, sentences } from "./dom.js";
import { isStale, may, onChange, overview } from "./overview.js";
import { explain, pause, randomId, Refusal, request } from "./server.js";

const TOAST_TIME = 4_000;
const RETRY_DELAY = 500;
const ORDER_LIFETIME = 30 * 60_000;
/** A second tap that was meant for the button behind a dialog must not confirm it. */
const ARMING_DELAY = 400;

export const toasts = element("div", { class: "toasts", role: "status" });

/** @param {HTMLButtonElement} control */
function setUsability(control) {
  control.disabled = isStale();
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  control.ariaDisabled = String(control.ariaBusy === "true");
}

export function disableWhileStale() {
  let wasStale = isStale();
  onChange(() => {
    if (wasStale === isStale()) return;
    wasStale = isStale();
    for (const control of document.querySelectorAll("button")) {
      if (control.classList.contains("acts")) setUsability(control);
    }
  });
}

/**
 * A button that changes something. It takes one press at a time, and none while the page is stale.
 * @param {string} label
 * @param {Right | null} right
 * @param {() => Promise<unknown>} press
 * @param {string} [look]
 * @returns {HTMLButtonElement}
 */
export function actionButton(label, right, press, look = "") {
  const words = may(right) ? label : `Request: ${label}`;
  const control = element("button", { type: "button", class: `acts ${look}` }, [words]);
  control.addEventListener("click", async () => {
    if (control.ariaBusy === "true" || control.form?.reportValidity() === false) return;
    control.ariaBusy = "true";
    setUsability(control);
    await press();
    control.ariaBusy = "false";
    setUsability(control);
  });
  setUsability(control);
  return control;
}

/**
 * Shows a dialog until it closes.
 * @param {string} title
 * @param {Child[]} body
 * @param {(close: () => void) => Child[]} choices
 * @returns {Promise<void>}
 */
export function showDialog(title, body, choices) {
  const dialog = element("dialog", { "aria-label": title });
  const close = () => dialog.close();
  fill(dialog, [
    element("h2", {}, [title]),
    element("div", { class: "scrolls", tabindex: 0 }, body),
    element("div", { class: "buttons" }, [button("Cancel", close), ...choices(close)]),
  ]);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve();
    });
  });
}

/**
 * @param {Confirmation} confirmation
 * @returns {Promise<boolean>}
 */
async function confirm({ title, body, label }) {
  let isConfirmed = false;
  await showDialog(title, [sentences(body)], (close) => {
    const words = label.charAt(0).toUpperCase() + label.slice(1);
    const agree = async () => {
      isConfirmed = true;
      close();
    };
    const yes = actionButton(words, "land", agree, "primary");
    yes.ariaBusy = "true";
    setUsability(yes);
    setTimeout(() => {
      yes.ariaBusy = "false";
      setUsability(yes);
    }, ARMING_DELAY);
    return [yes];
  });
  return isConfirmed;
}

/**
 * Sends the same request until it has an outcome. The server acts on it once.
 * @param {string} project
 * @param {object} order
 * @param {(words: string) => void} tell
 * @returns {Promise<Outcome>}
 */
async function sendUntilOver(project, order, tell) {
  for (;;) {
    try {
      /** @type {JobStatus} */
      const status = await request(`projects/${project}/actions`, order);
      if (status.state !== "running") return status;
      tell(status.step ?? "Working…");
    } catch (error) {
      if (error instanceof Refusal) return { state: "failed", error: explain(error), hint: null };
      tell("No connection. This is sent again when it is back, and acts only once.");
    }
    await pause(RETRY_DELAY);
  }
}

/**
 * A text that is still on its way keeps its id through a reload, so sending it again is harmless.
 * @param {string} project
 * @param {Action} action
 * @param {string | null} confirmed
 * @param {(words: string) => void} tell
 * @returns {Promise<Outcome>}
 */
async function submit(project, action, confirmed, tell) {
  const key = `order ${JSON.stringify([project, action])}`;
  const fresh = { id: randomId(), instance: overview.greeting?.instance, at: Date.now() };
  /** @type {typeof fresh | null} */
  const earlier = JSON.parse(localStorage.getItem(key) ?? "null");
  const { id, instance, at } = earlier && fresh.at - earlier.at < ORDER_LIFETIME ? earlier : fresh;
  if ("text" in action || "prompt" in action) {
    localStorage.setItem(key, JSON.stringify({ id, instance, at }));
  }
  const outcome = await sendUntilOver(project, { id, instance, action, confirmed }, tell);
  localStorage.removeItem(key);
  return outcome;
}

/**
 * @param {string} project
 * @param {Action} action
 * @returns {Promise<Done | null>} `null` if it was cancelled, or has failed.
 */
export async function perform(project, action) {
  for (const earlier of toasts.querySelectorAll(".failure")) earlier.remove();
  const toast = element("div", { class: "toast" });
  /** @param {Child[]} children */
  function show(children) {
    fill(toast, children);
    if (!toast.isConnected) toasts.append(toast);
  }
  /** @param {string} words */
  const tell = (words) => toast.textContent === words || show([words]);
  let outcome = await submit(project, action, null, tell);
  while (outcome.state === "confirm") {
    toast.remove();
    if (!(await confirm(outcome.confirmation))) return null;
    outcome = await submit(project, action, outcome.confirmation.digest, tell);
  }
  if (outcome.state === "failed") {
    const words = phrase({ tone: "Bad", text: new Refusal(outcome.error, outcome.hint).message });
    toast.classList.add("failure");
    show([words, button("Dismiss", () => toast.remove())]);
    return null;
  }
  toasts.querySelector(".passing")?.remove();
  toast.classList.add("passing");
  show([phrase(outcome.words)]);
  setTimeout(() => toast.remove(), TOAST_TIME);
  return outcome;
}
