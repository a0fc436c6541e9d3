// One lane: its tabs, its requests, a box for a message, and what can be done with it.

import { actionButton, perform, showDialog } from "./actions.js";
import { changesTab } from "./changes.js";
import { button, count, element, fill, notice, phrase, redraw } from "./dom.js";
import { draftBox } from "./drafts.js";
import { filesTab } from "./files.js";
import { graphTab } from "./graph.js";
import { cardList } from "./inbox.js";
import { facts } from "./list.js";
import { describeLoss, laneLink, onChange, overview, setLost } from "./overview.js";
import { evidenceTab, historyTab } from "./records.js";
import { follow } from "./server.js";
import { terminalTab } from "./terminal.js";

/** @type {Record<string, [label: string, make: (place: Place) => LaneTab]>} */
const TABS = {
  terminal: ["Terminal", terminalTab],
  graph: ["Graph", graphTab],
  changes: ["Changes", changesTab],
  evidence: ["Evidence", evidenceTab],
  files: ["Files", filesTab],
  history: ["History", historyTab],
};

/** @type {Map<string, string>} The code that each lane had when its changes were opened. */
const reviewedTrees = new Map();

/** @typedef {[isOffered: boolean, label: string, right: Right, kind: LaneActionKind]} Offer */

/**
 * The most likely come first.
 * @param {LaneDetails} details
 * @returns {Offer[]}
 */
function offersOf({ offers, comments }) {
  /** @type {Offer[]} */
  const all = [
    [comments.length > 0, `Send ${count(comments.length, "comment")}`, "answer", "send_comments"],
    [offers.send_failure, "Send the failure", "answer", "send_failure"],
    [offers.accept, "Accept holds", "land", "accept"],
    [offers.land && !offers.stop, "Approve", "land", "approve"],
    [offers.stop, "Interrupt", "answer", "stop"],
    [offers.land, "Land now", "land", "land"],
    [offers.resume, "Resume", "answer", "resume"],
    [offers.withdraw_approval, "Withdraw approval", "answer", "withdraw_approval"],
    [offers.land, "Pull request", "land", "pull_request"],
    [offers.check, "Run checks", "answer", "check"],
    [true, "Close lane", "land", "close"],
  ];
  return all.filter(([isOffered]) => isOffered);
}

/**
 * @param {Place} place
 * @param {Offer[]} offers
 * @returns {Child[]}
 */
function actionBar({ project, lane, path }, offers) {
  /**
   * @param {Offer} offer
   * @param {string} look
   * @param {() => void} [before]
   */
  function offerButton([, label, right, kind], look, before) {
    const press = () => {
      before?.();
      const lands = ["approve", "land", "pull_request"].includes(kind);
      return perform(project, {
        kind,
        lane,
        reviewed: lands ? reviewedTrees.get(path) : undefined,
      });
    };
    return actionButton(label, right, press, kind === "close" ? `${look} danger` : look);
  }
  function showAll() {
    const menu = element("div", { class: "stack" });
    showDialog("What to do with this lane", [menu], (close) => {
      fill(
        menu,
        offers.map((offer) => offerButton(offer, "", close)),
      );
      return [];
    });
  }
  const isMinor = /** @param {Offer} offer */ ([, , , kind]) =>
    ["stop", "check", "close"].includes(kind);
  /** @type {(offer: Offer, at: number) => string} */
  const look = (offer, at) => (at > 0 ? "wide-only" : isMinor(offer) ? "" : "primary");
  return [
    ...offers.map((offer, at) => offerButton(offer, look(offer, at))),
    offers.length > 1 && button("More", showAll, { class: "narrow-only" }),
  ];
}

/**
 * @param {Place} place
 * @returns {HTMLElement}
 */
function composer({ project, lane }) {
  const label = "Message the agent";
  const attributes = { rows: 1, required: true, "aria-label": label, placeholder: label };
  const { box, sent } = draftBox(`message ${project}/${lane}`, attributes);
  const send = async (text = box.value) =>
    (await perform(project, { kind: "message", lane, text })) && sent(text);
  return element("form", { class: "composer" }, [box, actionButton("Send", "answer", send)]);
}

/**
 * @param {Row | undefined} row
 * @param {LaneDetails} details
 * @returns {string}
 */
function likelyTab(row, details) {
  if (details.graph_version && details.no_terminal && row?.group !== "review") return "graph";
  if (row?.group === "review" && details.changes.length > 0) return "changes";
  return row?.evidence.tone === "Bad" && row.group === "failed" ? "evidence" : "terminal";
}

/**
 * @param {string} project
 * @param {number} lane
 * @param {AbortSignal} signal
 * @returns {Child[]}
 */
export function laneScreen(project, lane, signal) {
  const path = `projects/${project}/lanes/${lane}`;
  const place = { project, lane, path, signal, watchTerminal: connect };
  let following = new AbortController();
  const ownRow = () => overview.rows.get(`${project}/${lane}`);
  const title = element("h1", { tabindex: -1 });
  const summary = element("div", { class: "summary" });
  const tabs = element("nav", { class: "tabs", "aria-label": "This lane" });
  const body = element("div", { class: "tab" }, [notice("Loading…")]);
  const bar = element("div", { class: "buttons" });
  const message = composer(place);
  const footer = element("div", { class: "lane-footer", hidden: true }, [message, bar]);
  /** @type {LaneDetails | null} */
  let details = null;
  /** @type {{ name: string, tab: LaneTab, leaving: AbortController } | null} */
  let shown = null;

  /** @param {LaneDetails} present */
  function drawTab(present) {
    const asked = location.hash.split("/")[4] ?? "";
    const name = Object.hasOwn(TABS, asked) ? asked : (shown?.name ?? likelyTab(ownRow(), present));
    if (shown?.name !== name) {
      shown?.leaving.abort();
      const leaving = new AbortController();
      const tab = TABS[name][1]({ ...place, signal: leaving.signal });
      shown = { name, tab, leaving };
      if (name === "changes") reviewedTrees.delete(path);
      fill(body, [tab.element]);
    }
    if (name === "changes" && present.tree && !reviewedTrees.has(path)) {
      reviewedTrees.set(path, present.tree);
    }
    shown.tab.update(present);
    const files = present.changes.length + present.more_changes;
    const names = Object.keys(TABS).filter((each) => each !== "graph" || present.graph_version);
    redraw(tabs, [names, files], () =>
      names.map((each) => {
        const badge = each === "changes" && files > 0;
        return element("a", { href: laneLink(project, lane, each), "data-tab": each }, [
          TABS[each][0],
          badge && element("span", { class: "count" }, [` ${files}`]),
        ]);
      }),
    );
    for (const link of tabs.querySelectorAll("a")) {
      link.ariaCurrent = link.dataset.tab === name ? "page" : null;
    }
  }

  function draw() {
    footer.hidden = !details;
    if (!details || signal.aborted) return;
    drawTab(details);
    const offers = offersOf(details);
    redraw(bar, offers, () => actionBar(place, offers));
    message.hidden = !details.offers.message;
  }

  function showAsGone() {
    details = null;
    shown?.leaving.abort();
    shown = null;
    redraw(tabs, null, () => []);
    const link = element("a", { class: "button", href: "#/" }, ["See the open lanes"]);
    fill(body, [notice("This lane is closed.", link)]);
    draw();
  }

  /** @param {LaneMessage} message */
  function take(message) {
    const present = message.lane;
    shown?.tab.hear?.(message);
    if (present === undefined) return;
    details = present;
    if (present) draw();
    else showAsGone();
    setLost("lane", null);
  }

  /** @param {unknown} error */
  function lose(error) {
    const isLoaded = overview.projects.every((each) => each.is_loaded);
    if (ownRow() || !isLoaded) return setLost("lane", describeLoss(error));
    showAsGone();
    setLost("lane", null);
  }

  /** @type {Place["watchTerminal"]} A browser has few connections, so both share one stream. */
  function connect(terminal) {
    following.abort();
    following = new AbortController();
    const query = { name: "lane", ...(terminal && { terminal }) };
    if (!signal.aborted) follow(`${path}/live`, query, following.signal, take, lose);
  }

  connect(null);
  window.addEventListener("hashchange", draw, { signal });
  signal.addEventListener("abort", () => {
    shown?.leaving.abort();
    following.abort();
    setLost("lane", null);
  });
  onChange(() => {
    const row = ownRow();
    const words = row ? row.title || row.name : title.textContent || "Lane";
    redraw(title, words, () => [words]);
    const headline = row?.headline?.text === row?.status.text ? null : row?.headline;
    redraw(summary, row, () => [row && facts(row), phrase(headline ?? null)]);
  }, signal);

  /** @param {Card} card */
  const isAnswerable = (card) =>
    card.project === project && card.lane === lane && !["hold", "terminal"].includes(card.kind);
  const back = element("a", { class: "back narrow-only", href: "#/", "aria-label": "All lanes" }, [
    "‹",
  ]);
  const heading = element("header", { class: "top" }, [back, element("div", {}, [title, summary])]);
  return [heading, tabs, body, cardList(isAnswerable, signal), footer];
}
