// The bars between the plots. A bar's height is its relation's share of the questions, and its fill the accuracy.
import { byId, counted, el, empty, fill, percent } from "./dom.js";
import { about, state, toggleFilter, watch } from "./state.js";
import { facts, withTip } from "./tooltip.js";

function bar({ name, count, right }, total) {
  const label = name || "none";
  const css = { "--share": count / total, "--filled": percent(right / count) };
  const ariaPressed = state.filters.relation === name;
  const button = el(
    "button.relation",
    { key: name, css, ariaPressed, onclick: () => toggleFilter("relation", name) },
    el("span", label),
    el("span.figure", percent(right / count)),
  );
  return withTip(button, () => [
    el("b", name || "No key relation"),
    facts([
      ["Has", `${counted(count, "question")}, ${percent(count / total)}`],
      ["Right", `${right}, ${percent(right / count, 1)}`],
    ]),
  ]);
}

watch(["selection"], () => {
  const bars = state.selection?.relations ?? [];
  const total = bars.reduce((sum, { count }) => sum + count, 0);
  if (about.knowledge)
    fill(
      byId("relations"),
      bars.map((each) => bar(each, total)),
    );
  else
    fill(
      byId("relations"),
      empty("No knowledge base", "Start the studio with --knowledge to see relations and paths."),
    );
});
