// Keeps what is being typed, through a lost connection and through a reload.

import { element } from "./dom.js";

const PREFIX = "draft ";

/**
 * @param {string} key
 * @returns {string | null}
 */
export function draft(key) {
  return localStorage.getItem(PREFIX + key);
}

/**
 * @param {string} start
 * @returns {string[]}
 */
export function draftKeys(start) {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
  return keys.map((key) => key.slice(PREFIX.length));
}

/** @param {string} key */
export function discardDraft(key) {
  localStorage.removeItem(PREFIX + key);
}

/**
 * @param {string} key
 * @param {Attributes} attributes
 * @param {string} [start]
 * @returns {{ box: HTMLTextAreaElement, sent: (text: string) => void }}
 */
export function draftBox(key, attributes, start = "") {
  const box = element("textarea", { ...attributes, "data-draft": key });
  box.value = draft(key) ?? start;
  box.addEventListener("input", () => {
    if (box.value) localStorage.setItem(PREFIX + key, box.value);
    else discardDraft(key);
  });
  box.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      box.form?.querySelector("button")?.click();
    }
  });
  /** @param {string} text What was typed while that was on its way stays. */
  function sent(text) {
    // The screen may have been left and opened again meanwhile.
    for (const each of document.querySelectorAll("textarea")) {
      if (each.dataset.draft === key && each.value === text) each.value = "";
    }
    if (draft(key) === text) discardDraft(key);
  }
  return { box, sent };
}
