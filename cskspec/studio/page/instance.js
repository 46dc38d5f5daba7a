// The instance view, around the open question: the search, the bars, the histogram and the list.
import { bookmarkButton } from "./bookmarks.js";
import { byId, counted, el, fill, number, percent, tick } from "./dom.js";
import { follow } from "./follow.js";
import { call } from "./server.js";
import { about, filter, mark, openQuestion, state, toggleFilter, update, watch } from "./state.js";
import { withTip } from "./tooltip.js";

const TYPING_MS = 150;
const ROW_HEIGHT = 28; // as in the style sheet
const BARS = 12;

const search = byId("search");
let typing = null;
search.title = `Words in any inflection, * for any word, and ${about.tags.join(", ")}. A comma means "and".`;
search.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => filter({ search: search.value.trim() || undefined }), TYPING_MS);
});
watch(["search"], () => {
  if (document.activeElement !== search) search.value = state.search;
});

/** A bar of two parts, each of which is a filter. */
function split(title, share, name, parts) {
  const buttons = parts.map(({ count, word, kind }, place) => {
    const value = place === 0;
    const properties = { key: kind, css: { "flex-grow": count }, ariaPressed: state.filters[name] === value };
    return (
      count > 0 &&
      el(`button.${kind}`, { ...properties, onclick: () => toggleFilter(name, value) }, `${number(count)} ${word}`)
    );
  });
  return [el("span", title), el("b.figure", percent(share, 1)), el("div.split", buttons)];
}

function histogram({ content_concepts: counts, explained, count: total }) {
  const bars = counts.slice(0, BARS).map(([concept, count]) => {
    const properties = {
      key: concept,
      ariaPressed: state.filters.concept === concept,
      css: { "--filled": percent(count / counts[0][1]) },
    };
    const button = el(
      "button",
      { ...properties, onclick: () => toggleFilter("concept", concept) },
      el("span.clipped", concept),
      el("span.figure", count),
    );
    return withTip(button, () => [
      el("b", concept),
      el("p", `Important to the model in ${counted(count, "question")}.`),
    ]);
  });
  const note = explained < total && el("span", `${number(explained)} of ${number(total)} attributed`);
  return [el("h3", "Model concepts", note), el("div.bars", bars)];
}

watch(["selection"], () => {
  if (!state.selection) return;
  const { summary } = state.selection;
  fill(
    byId("shares"),
    split("Accuracy", summary.accuracy, "right", [
      { count: summary.right, word: "right", kind: "right" },
      { count: summary.count - summary.right, word: "wrong", kind: "wrong" },
    ]),
    split("Question concept", summary.hit_ratio, "hit", [
      { count: summary.hits, word: "hit", kind: "hit" },
      { count: summary.misses, word: "missed", kind: "missed" },
    ]),
  );
  fill(byId("histogram"), histogram(state.selection.histogram));
});

// The list shows as many rows as fit, and turns to the page of the open question.
const listed = () => state.selection?.listed ?? [];
const place = () => listed().indexOf(state.open);
const pageStart = () => Math.floor(Math.max(place(), 0) / state.pageSize) * state.pageSize;

new ResizeObserver(([{ contentRect }]) => {
  if (contentRect.height) update({ pageSize: Math.max(1, Math.floor(contentRect.height / ROW_HEIGHT)) });
}).observe(byId("rows"));

function go(to) {
  if (listed().length) openQuestion(listed()[Math.max(0, Math.min(to, listed().length - 1))]);
}

function listRow({ index, id, text, right }) {
  const open = el(
    "button",
    { key: index, title: text, onclick: () => openQuestion(index) },
    tick(right),
    el("span.clipped", text),
  );
  return el("div.row", { ariaCurrent: index === state.open }, open, bookmarkButton(id, index));
}

function pager(start, shown) {
  const total = listed().length;
  const turn = (to, label, sign) =>
    el("button", { key: label, ariaLabel: label, disabled: to < 0 || to >= total, onclick: () => go(to) }, sign);
  const { mistakes } = state.selection;
  return [
    turn(start - state.pageSize, "Previous page", "‹"),
    turn(start + state.pageSize, "Next page", "›"),
    el("span.figure", `${number(start + 1)}–${number(start + shown)} of ${number(total)}`),
    mistakes.length > 0 &&
      el(
        "button.quiet.far",
        { key: "all", onclick: () => mark(mistakes) },
        `Bookmark ${counted(mistakes.length, "mistake")}`,
      ),
  ];
}

follow(byId("rows"), {
  on: ["selection", "open", "marks", "pageSize"],
  ask: () => call("rows", { model: state.model, indices: listed().slice(pageStart(), pageStart() + state.pageSize) }),
  draw(rows) {
    fill(byId("rows"), rows.map(listRow));
    fill(byId("pager"), rows.length > 0 && pager(pageStart(), rows.length));
  },
});

addEventListener("keydown", ({ key, target, ctrlKey, metaKey, altKey }) => {
  if (state.tab !== "explore" || ctrlKey || metaKey || altKey || target.matches("input, textarea, select")) return;
  if (key === "j") go(place() + 1);
  if (key === "k") go(place() - 1);
  if (key === "b") byId("question").querySelector(".bookmark")?.click();
});
