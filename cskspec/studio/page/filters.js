// The strip that says which questions are in view, and lifts each filter.
import { byId, counted, el, fill, number } from "./dom.js";
import { about, clearFilters, filter, state, toggleFilter, watch } from "./state.js";

const LABELS = {
  changed: () => "changed by the patch",
  lasso: () => "lasso",
  search: (text) => `“${text}”`,
  relation: (name) => name || "no key relation",
  cluster: (members) => `cluster of ${number(members.length)}`,
  right: (right) => (right ? "right" : "wrong"),
  hit: (hit) => (hit ? "question concept hit" : "question concept missed"),
  concept: (concept) => `model concept “${concept}”`,
};

function chip(name) {
  const label = LABELS[name](state.filters[name]);
  const properties = {
    key: name,
    ariaLabel: `Lift the filter: ${label}`,
    onclick: () => filter({ [name]: undefined }),
  };
  return el("button.chip", properties, el("span", label), "×");
}

watch(["selection", "filters"], () => {
  const set = Object.keys(LABELS).filter((name) => name in state.filters);
  const listed = state.selection?.listed.length ?? about.count;
  const changes = state.selection?.changes;
  fill(
    byId("filters"),
    el("b", set.length > 0 && `${number(listed)} of `, counted(about.count, "question")),
    set.map(chip),
    set.length
      ? el("button.quiet", { key: "clear", onclick: clearFilters }, "Clear all")
      : el("span.note", "Draw a lasso in a plot, or click a relation, a cluster or a bar, to narrow them."),
    changes > 0 &&
      !state.filters.changed &&
      el(
        "button.quiet.far",
        { onclick: () => toggleFilter("changed", true) },
        `Show the ${number(changes)} that the patch changed`,
      ),
  );
});
