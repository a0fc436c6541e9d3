// The cards for all that blocks a lane.

import { actionButton, perform } from "./actions.js";
import {
  arrange,
  element,
  keep,
  keepOnly,
  notice,
  redraw,
  screenHeading,
  sentences,
} from "./dom.js";
import { draftBox } from "./drafts.js";
import { laneLink, onChange, overview, projectName } from "./overview.js";

/** A card that has just moved under the finger takes no tap for this long. */
const SETTLING_TIME = 600;

/**
 * @param {Card} card
 * @returns {Child[]}
 */
function controls(card) {
  const { project, lane, digest, kind } = card;
  /** @param {CardAnswer} answer */
  const send = (answer) => perform(project, { kind: "answer", card: digest, answer });
  const refuse = card.refusal && actionButton(card.refusal, "answer", () => send({ deny: "" }));
  /** @param {Child[]} buttons */
  const row = (buttons) => element("div", { class: "buttons" }, buttons);
  if (kind === "confirm") {
    return [row([refuse, actionButton("Allow", card.right, () => send("allow"), "primary")])];
  }
  if (kind === "select") {
    const options = card.options.map((text) => actionButton(text, "answer", () => send({ text })));
    return [element("div", { class: "stack" }, options), row([refuse])];
  }
  if (kind === "input") {
    const attributes = { rows: 2, "aria-label": "Your answer", placeholder: "Your answer" };
    const { box, sent } = draftBox(`answer ${digest}`, attributes, card.start);
    const answer = async (text = box.value) => (await send({ text })) && sent(text);
    const submit = actionButton("Answer", "answer", answer, "primary");
    return [element("form", { class: "stack" }, [box, row([submit, refuse])])];
  }
  const [label, tab] = kind === "hold" ? ["Review", "changes"] : ["See its terminal", "terminal"];
  const href = laneLink(project, lane ?? 0, tab);
  return [row([element("a", { class: "button", href }, [label])])];
}

/**
 * @param {Card} card
 * @returns {Child[]}
 */
function cardContent(card) {
  const place = [card.lane_name, projectName(card.project)].filter(Boolean).join(" · ");
  const href = card.lane !== null && laneLink(card.project, card.lane);
  return [
    element("p", { class: "place" }, [href ? element("a", { href }, [place]) : place]),
    element("h2", {}, [card.heading]),
    sentences(card.body),
    ...controls(card),
  ];
}

/**
 * @param {(card: Card) => boolean} isWanted
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
export function cardList(isWanted, signal) {
  const list = element("div", { class: "cards" });
  /** @type {Map<string, HTMLElement>} */
  const made = new Map();
  /** @type {string[]} */
  let order = [];

  /** @param {HTMLElement} article */
  function settle(article) {
    article.classList.add("settling");
    setTimeout(() => article.classList.remove("settling"), SETTLING_TIME);
  }

  onChange(() => {
    const cards = overview.cards.filter(isWanted);
    const digests = cards.map((card) => card.digest);
    keepOnly(made, digests);
    const articles = cards.map((card, at) => {
      const article = keep(made, card.digest, () => element("article", { class: "card" }));
      redraw(article, card, () => cardContent(card));
      if (order[at] !== card.digest) settle(article);
      return article;
    });
    order = digests;
    arrange(list, articles);
  }, signal);
  return list;
}

/**
 * @param {AbortSignal} signal
 * @returns {Child[]}
 */
export function inboxScreen(signal) {
  const empty = element("div");
  onChange(() => {
    const isEmpty = overview.cards.length === 0;
    const words = "Nothing waits for you. Requests, questions and holds appear here.";
    redraw(empty, isEmpty, () => [isEmpty && notice(words)]);
  }, signal);
  const body = element("div", { class: "scrolls narrow" }, [empty, cardList(() => true, signal)]);
  return [screenHeading("Inbox"), body];
}
