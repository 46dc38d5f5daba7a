// A compile's progress, then its verdict and what else it changed.
import { bookmarkButton, questionLink } from "./bookmarks.js";
import {
  byId,
  counted,
  el,
  empty,
  fill,
  meter,
  number,
  percent,
  problemList,
  said,
  sentence,
  table,
  tick,
  tone,
} from "./dom.js";
import { follow } from "./follow.js";
import { call } from "./server.js";
import { clearFilters, filter, mark, refreshStatus, state, update, watch } from "./state.js";

const MOST_CHANGES = 200;

const tasks = el("div.tasks");
const clock = el("span.figure");
const activity = el("b.working");
const stop = el("button.far", { onclick: () => call("stop").then(refreshStatus) }, "Stop");
const running = el("div", el("header", activity, clock, stop), tasks);
const problems = el("div");
fill(byId("job"), running, problems);

watch(["status"], () => {
  const { compiling, compile_problems = [] } = state.status ?? {};
  running.hidden = !compiling;
  stop.disabled = Boolean(compiling?.stopping);
  activity.textContent = stop.disabled ? "Stopping" : "Compiling";
  clock.textContent = compiling && `${Math.round(compiling.seconds)} s`;
  fill(
    tasks,
    compiling?.tasks.map(({ description, done, total }) => [el("span", description), meter(done / total, "model")]),
  );
  fill(problems, problemList(compile_problems));
  byId("job").hidden = !compiling && !compile_problems.length;
});

function gateRow({ name, meaning, status, value, counts, limit }) {
  return el(
    "li",
    tick(status === "passed"),
    el("span", el("b", name), el("small", sentence(meaning.replaceAll("`", "")))),
    el("span.figure", el("b", value), el("small", counts)),
    el("span.figure.note", limit),
  );
}

function verdictPart({ passed, title, summary, patch, gates, advice, warnings }) {
  const { measured = [], skipped } = Object.groupBy(gates, ({ status }) => (status === "skipped" ? status : "measured"));
  return [
    el(
      `div.verdict.${tone(passed)}`,
      tick(passed),
      el("div", el("h3", title), el("p", summary), el("small", sentence(patch))),
    ),
    el("ul.gates", measured.map(gateRow)),
    skipped && el("p.advice.note", `Nothing to measure: ${skipped.map(({ name }) => name).join(", ")}`),
    advice.map((text) => el("p.advice", text)),
    problemList(warnings),
  ];
}

function changesPart({ count, before, after }, changes, canKeep) {
  const broken = changes.filter((change) => change.before.right && !change.after.right);
  const mended = changes.filter((change) => !change.before.right && change.after.right);
  const others = changes.filter((change) => change.before.right === change.after.right);
  const figure = (value, label) => el("div", el("b", value), el("small", label));
  const cells = ({ before, after }) => [
    questionLink(before.text, before.index),
    said(before),
    said(after),
    bookmarkButton(before.id, before.index),
  ];
  const keep = () => mark(broken.map((change) => change.before.index));
  return [
    el(
      "header",
      el("h3", "What else changed"),
      canKeep &&
        broken.length > 0 &&
        el("button.quiet.far", { onclick: keep }, `Bookmark the ${number(broken.length)} broken, to keep them`),
    ),
    count > 0 &&
      el(
        "div.figures",
        figure(
          `${percent(before / count, 2)} → ${percent(after / count, 2)}`,
          `accuracy on ${counted(count, "other question")}`,
        ),
        figure(number(changes.length), "answers changed"),
        figure(number(broken.length), "broken"),
        figure(number(mended.length), "mended"),
      ),
    changes.length > 0 &&
      table(["Question", "Base", "Patched", ""], [...broken, ...mended, ...others].slice(0, MOST_CHANGES).map(cells)),
    changes.length > MOST_CHANGES &&
      el("p.advice", `And ${number(changes.length - MOST_CHANGES)} more, under Explore.`),
  ];
}

function explore() {
  clearFilters();
  filter({ changed: true });
  update({ tab: "explore", model: "patched" });
}

function draw(outcome) {
  if (!outcome)
    return fill(
      byId("outcome"),
      empty("No patch yet", "Compile the spec to see its verdict and what else it changes."),
    );
  const { patch, verdict, others, changes } = outcome;
  fill(
    byId("result-controls"),
    verdict && el("a", { href: "report", target: "_blank" }, "Full report"),
    el("button", { onclick: explore }, "Explore the patched model"),
  );
  fill(
    byId("outcome"),
    el("p.outdated-note", "This patch was not compiled from the spec as it stands now."),
    verdict && verdictPart(verdict),
    el("p.path", el("code", patch)),
    changesPart(others, changes, verdict?.heeds_keep ?? true),
  );
}

follow(byId("outcome"), {
  on: ["patch", "compiling", "saves"],
  tab: "edit",
  ask: () => state.patch && call("outcome"),
  draw,
});
