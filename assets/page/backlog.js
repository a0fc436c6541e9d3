// The tasks that are not done yet.

import { actionButton, perform } from "./actions.js";
import { arrange, element, notice, phrase, redraw, screenHeading } from "./dom.js";
import { draftBox } from "./drafts.js";
import { keepRefreshing, loader } from "./loader.js";
import { projectChoice } from "./new-lane.js";

/**
 * @param {AbortSignal} signal
 * @returns {Child[]}
 */
export function backlogScreen(signal) {
  const { select: project, row } = projectChoice();
  const body = element("div");
  const list = element("ul", { class: "tasks" });

  /** @param {Task} task */
  function drawTask({ id, title, status, remark, can_start: canStart }) {
    const key = project.value;
    const start = () => perform(key, { kind: "start_task", task: id }).then(refresh);
    const facts = [phrase({ tone: "Faint", text: `task ${id}` }), phrase(status), phrase(remark)];
    return element("li", {}, [
      element("div", { class: "grows" }, [
        element("p", {}, [title]),
        element("span", { class: "facts" }, facts),
      ]),
      canStart && actionButton("Start", "answer", start),
    ]);
  }

  const empty = notice("The backlog is empty. A task that you add waits here until you start it.");
  const load = loader(
    body,
    signal,
    /** @param {Task[]} tasks */ (tasks) => {
      redraw(list, [project.value, tasks], () => tasks.map(drawTask));
      arrange(body, [tasks.length > 0 ? list : empty]);
    },
  );
  const refresh = () => load(`projects/${project.value}/tasks`);
  keepRefreshing(signal, refresh);
  project.addEventListener("change", () => {
    list.remove();
    refresh();
  });
  refresh();

  const label = "A new task";
  const attributes = { rows: 1, required: true, "aria-label": label, placeholder: label };
  const { box, sent } = draftBox("new task", attributes);
  async function add(prompt = box.value) {
    if (await perform(project.value, { kind: "add_task", prompt })) sent(prompt);
    refresh();
  }
  const form = element("form", { class: "composer" }, [box, actionButton("Add", "answer", add)]);
  return [
    screenHeading("Backlog"),
    element("div", { class: "scrolls narrow stack" }, [row, form, body]),
  ];
}
