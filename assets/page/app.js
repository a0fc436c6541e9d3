// Puts the page together, and shows the screen that the address names.

import { disableWhileStale, toasts } from "./actions.js";
import { backlogScreen } from "./backlog.js";
import { count, element, fill, notice, redraw, shape } from "./dom.js";
import { inboxScreen } from "./inbox.js";
import { laneScreen } from "./lane.js";
import { laneList } from "./list.js";
import { newLaneScreen } from "./new-lane.js";
import { followOverview, onChange, overview } from "./overview.js";
import { pairingScreen } from "./pairing.js";
import { isPaired } from "./server.js";

/** @type {[screen: string, label: string, icon: string][]} */
const SCREENS = [
  ["", "Lanes", "M4 6h16M4 12h16M4 18h10"],
  ["inbox", "Inbox", "M4 13l2-8h12l2 8v6H4zM4 13h5l1 2h4l1-2h5"],
  ["backlog", "Backlog", "M4 6l2 2 3-4M4 16l2 2 3-4M13 7h7M13 17h7"],
  ["new", "New lane", "M12 5v14M5 12h14"],
];

/**
 * @param {string[]} route
 * @param {AbortSignal} signal
 * @returns {Child[]}
 */
function screenFor([screen, project, lane], signal) {
  if (screen === "lane" && /^\w+$/.test(project) && /^\d+$/.test(lane)) {
    return laneScreen(project, Number(lane), signal);
  }
  if (screen === "backlog") return backlogScreen(signal);
  if (screen === "new") return newLaneScreen(signal);
  // On a wide screen, the inbox also stands beside the list while no lane is chosen.
  return inboxScreen(signal);
}

function start() {
  const banner = element("div", { class: "banner", role: "alert" });
  const badge = element("span", { class: "badge" });
  const links = SCREENS.map(([screen, label, icon]) =>
    element("a", { href: `#/${screen}` }, [
      shape("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, [shape("path", { d: icon })]),
      label,
      screen === "inbox" && badge,
    ]),
  );
  const announcer = element("div", { class: "unseen", role: "status" });
  const content = element("section", { class: "content" }, [notice("Connecting…")]);
  const navigation = element("nav", { class: "screens", "aria-label": "Screens" }, links);
  const main = element("main", {}, [laneList(), content]);
  fill(document.body, [banner, navigation, main, toasts, announcer]);
  let leaving = new AbortController();
  /** @type {string | null} */
  let shown = null;

  function showScreen() {
    const route = location.hash.split("/").slice(1, 4);
    const screen = route[0] ?? "";
    document.body.dataset.screen = screen;
    for (const link of links) link.ariaCurrent = link.hash === `#/${screen}` ? "page" : null;
    const key = route.join("/");
    if (!overview.greeting || key === shown) return;
    const isFirst = shown === null;
    shown = key;
    leaving.abort();
    leaving = new AbortController();
    fill(content, screenFor(route, leaving.signal));
    if (!isFirst) (screen ? content : main).querySelector("h1")?.focus();
  }

  window.addEventListener("hashchange", showScreen);
  disableWhileStale();
  onChange(() => {
    if (shown === null) showScreen();
    const behind = overview.projects.find((project) => !project.is_loaded);
    const words =
      Array.from(overview.lost.values()).find(Boolean) ??
      (behind && `Waiting for the lanes of ${behind.name}. If this stays, run \`sluice doctor\`.`);
    redraw(banner, words, () => [words]);
    document.body.classList.toggle("stale", Boolean(words));
    const waiting = overview.cards.length;
    redraw(badge, waiting, () => [waiting > 0 && String(waiting)]);
    redraw(announcer, waiting, () => [waiting > 0 && `${count(waiting, "card")} in the inbox`]);
    document.title = waiting > 0 ? `(${waiting}) Sluice` : "Sluice";
  });
  followOverview();
}

const code = /^#pair=(.*)/.exec(location.hash)?.[1] ?? "";
// The code must not stay in the browser's history.
if (code) history.replaceState(null, "", "/");
window.addEventListener(
  "hashchange",
  () => location.hash.startsWith("#pair=") && location.reload(),
);
if (isPaired() && !code) start();
else fill(document.body, [pairingScreen(code)]);
