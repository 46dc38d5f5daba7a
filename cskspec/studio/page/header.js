// The masthead: the pages, what is being studied, the work behind the page, and the switch between models.
import { byId, counted, el, fill, meter, number, problemList, segments } from "./dom.js";
import { call, Refusal, Unreachable } from "./server.js";
import { about, refreshStatus, state, update, watch } from "./state.js";

fill(byId("names"), el("b", about.model), ` · ${about.data} · ${about.knowledge ?? "no knowledge base"}`);
byId("names").title = byId("names").textContent;

watch(["tab", "marks"], () => {
  const tabs = {
    explore: "Explore",
    edit: ["Edit", state.marks.size > 0 && el("span.badge", number(state.marks.size))],
  };
  fill(
    byId("tabs"),
    segments("Page", tabs, state.tab, (tab) => update({ tab })),
  );
  for (const tab of Object.keys(tabs)) byId(tab).hidden = tab !== state.tab;
});

watch(["model", "patch"], () => {
  const models = { base: "Base", patched: "Patched" };
  fill(
    byId("models"),
    "Model",
    segments("Model", models, state.model, (model) => update({ model }), state.patch ? [] : ["patched"]),
  );
  document.body.dataset.model = state.model;
});

let isCutOff = false;
let hasFailed = false; // which is said once, so that it can be dismissed
const progress = el("span");
const pause = el("button.quiet", {
  onclick: () => call("pause", { paused: !state.status.paused }).then(refreshStatus),
});
fill(byId("progress"), progress, pause);

watch(["status"], () => {
  const { explained, paused, tasks, problems, compiling } = state.status ?? { tasks: [], problems: [] };
  const task = (compiling?.tasks ?? tasks).at(-1);
  const isDone = explained === undefined || explained === about.count;
  if (task) fill(progress, task.description, meter(task.done / task.total, "model"));
  else if (compiling) fill(progress, "Compiling");
  else if (isDone) fill(progress);
  else
    fill(
      progress,
      `Attributed ${number(explained)} of ${counted(about.count, "question")}`,
      meter(explained / about.count, "model"),
    );
  pause.hidden = isDone || problems.length > 0;
  pause.textContent = paused ? "Resume" : "Pause";
  pause.title = `${pause.textContent} the attributions of the questions that are not open`;
  if (problems.length && !hasFailed) warn(problems);
  else if (isCutOff) warn([]);
  hasFailed = problems.length > 0;
});

function warn(problems) {
  isCutOff = false;
  fill(byId("alert"), el("div", problemList(problems)), el("button.quiet", { onclick: () => warn([]) }, "Dismiss"));
  byId("alert").hidden = !problems.length;
}

warn(about.warnings);

// A view that has no place of its own for a refusal lets it come here.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  warn(event.reason.problems);
  isCutOff = event.reason instanceof Unreachable;
});
