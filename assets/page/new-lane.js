// Opens a lane.

import { actionButton, perform } from "./actions.js";
import { element, field, fill, screenHeading } from "./dom.js";
import { draftBox } from "./drafts.js";
import { loader } from "./loader.js";
import { laneLink, overview } from "./overview.js";

/**
 * A choice among the projects, which is hidden if there is only one.
 * @returns {{ select: HTMLSelectElement, row: HTMLElement }}
 */
export function projectChoice() {
  const last = sessionStorage.getItem("project");
  const options = overview.projects.map(({ key, name }) =>
    element("option", { value: key, selected: key === last }, [name]),
  );
  const select = element("select", {}, options);
  select.addEventListener("change", () => sessionStorage.setItem("project", select.value));
  const row = field("Project", select);
  row.hidden = options.length < 2;
  return { select, row };
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} usual
 * @param {string[]} names
 */
function offer(select, usual, names) {
  const options = names.map((name) => element("option", {}, [name]));
  fill(select, [element("option", { value: "" }, [usual]), ...options]);
}

/**
 * @param {AbortSignal} signal
 * @returns {Child[]}
 */
export function newLaneScreen(signal) {
  const project = projectChoice();
  const { box, sent } = draftBox("new lane", { rows: 6, required: true });
  const agent = element("select");
  const host = element("select");
  const choices = element("div", { class: "stack" });
  const load = loader(
    choices,
    signal,
    /** @param {Choices} found */ ({ agents, hosts }) => {
      offer(agent, "The usual one", agents);
      offer(host, "This machine", hosts.length > 0 ? ["auto", ...hosts] : []);
      fill(choices, [field("Agent", agent), hosts.length > 0 && field("Machine", host)]);
    },
  );
  const loadChoices = () => load(`projects/${project.select.value}/choices`);
  project.select.addEventListener("change", loadChoices);
  loadChoices();

  async function open(prompt = box.value, key = project.select.value) {
    const chosen = { agent: agent.value || null, host: host.value || null };
    const done = await perform(key, { kind: "new_lane", prompt, ...chosen });
    if (done) sent(prompt);
    if (done?.opened && !signal.aborted) location.hash = laneLink(key, done.opened);
  }

  const form = element("form", { class: "scrolls narrow stack" }, [
    project.row,
    field("What should the agent do?", box),
    choices,
    actionButton("Open lane", "answer", open, "primary"),
  ]);
  return [screenHeading("New lane"), form];
}
