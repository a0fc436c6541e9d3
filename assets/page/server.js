// Speaks to Sluice: requests, and streams that connect again by themselves.

import { untilReleased } from "./pointer.js";

const TOKEN = "token";
/** The server sends something every three seconds or so. */
const MAX_SILENCE = 10_000;
const REQUEST_TIMEOUT = 60_000;
const MAX_RETRY_DELAY = 4_000;

/** The server has answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {
  /**
   * @param {string} cause
   * @param {string | null | undefined} hint
   */
  constructor(cause, hint) {
    super([cause, hint].flatMap((part) => (part ? [asSentence(part)] : [])).join(" "));
  }
}

/**
 * @param {string} words
 * @returns {string}
 */
function asSentence(words) {
  return words.charAt(0).toUpperCase() + words.slice(1) + (/[.?!]$/.test(words) ? "" : ".");
}

/**
 * @param {unknown} error
 * @returns {string}
 */
export function explain(error) {
  return error instanceof Refusal ? error.message : "Sluice cannot be reached.";
}

/** @returns {boolean} */
export function isPaired() {
  return localStorage.getItem(TOKEN) !== null;
}

/** @param {string} token */
export function keepToken(token) {
  localStorage.setItem(TOKEN, token);
}

/** Reloading takes all that was shown off the screen. */
export function endPairing() {
  localStorage.removeItem(TOKEN);
  sessionStorage.setItem("was paired", "yes");
  location.reload();
}

/** @returns {string} */
export function randomId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/**
 * @param {number} milliseconds
 * @returns {Promise<void>}
 */
export function pause(milliseconds) {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
async function send(path, options) {
  const token = localStorage.getItem(TOKEN);
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}`, { ...options, headers });
  if (response.ok) return response;
  if (response.status === 401 && token === localStorage.getItem(TOKEN)) endPairing();
  // These come from a tunnel whose other end is down.
  if (response.status >= 502) throw new Error(response.statusText);
  /** @type {{ error: string, hint?: string | null }} */
  const refusal = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(refusal.error, refusal.hint);
}

/**
 * @template Reply
 * @param {string} path
 * @param {object} [body] With one, the request is a POST.
 * @returns {Promise<Reply>}
 */
export async function request(path, body) {
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await send(path, { ...options, signal: AbortSignal.timeout(REQUEST_TIMEOUT) });
  const reply = await response.json();
  await untilReleased();
  return reply;
}

/**
 * @param {Place} place
 * @param {string} part
 * @param {string} [name]
 * @returns {string}
 */
export function partOf(place, part, name = "") {
  return `${place.path}/${part}?${new URLSearchParams({ name })}`;
}

/** It tells this tab's streams from those of the device's other tabs. */
const tabName = randomId();

/**
 * @param {Response} response
 * @param {(data: string) => void} hear
 */
async function readEvents(response, hear) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
    const events = (unfinished + read.value).split("\n\n");
    unfinished = events.pop() ?? "";
    await untilReleased();
    for (const event of events) hear(event.slice("data:".length));
  }
}

/**
 * Follows a stream until `signal` is aborted. A hidden page holds no connection.
 * @template Message
 * @param {string} path
 * @param {Record<string, string>} query Its `name` says which of the tab's streams this is.
 * @param {AbortSignal} signal
 * @param {(message: Message) => void} hear
 * @param {(error: unknown) => void} lose
 */
export async function follow(path, query, signal, hear, lose) {
  const search = new URLSearchParams({ ...query, name: `${query.name} ${tabName}` });
  let delay = 0;
  while (!signal.aborted) {
    const connection = new AbortController();
    const end = () => connection.abort();
    const listening = { signal: connection.signal };
    signal.addEventListener("abort", end, listening);
    document.addEventListener("visibilitychange", end, listening);
    window.addEventListener("offline", end, listening);
    if (document.hidden) {
      await new Promise((resolve) => connection.signal.addEventListener("abort", resolve));
      continue;
    }
    let silence = setTimeout(end, MAX_SILENCE);
    let fault;
    try {
      await readEvents(await send(`${path}?${search}`, listening), (data) => {
        clearTimeout(silence);
        silence = setTimeout(end, MAX_SILENCE);
        delay = 0;
        if (!signal.aborted) hear(JSON.parse(data));
      });
    } catch (error) {
      fault = error;
    }
    clearTimeout(silence);
    end();
    if (!signal.aborted) lose(fault);
    await pause(delay);
    delay = Math.min(delay * 2 + 250, MAX_RETRY_DELAY);
  }
}
