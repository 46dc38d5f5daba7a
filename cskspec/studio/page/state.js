// What the user has chosen, and the replies that several views share.
import { call } from "./server.js";
import { isPointing } from "./tooltip.js";

const REDRAW_MS = 2500;

export const about = await call("about");

/** What the three parts of an entry are called. */
export const TITLES = about.only_statements
  ? { concepts: "Subjects", stems: "Statements", targets: "Objects" }
  : { concepts: "Question concepts", stems: "Question stems", targets: "Right answers" };

export const state = {
  tab: "explore",
  model: "base",
  colour: "correctness",
  projection: "plain",
  tool: "lasso",
  clusters: [4, 4, 4],
  filters: {},
  broadFilters: {}, // the filters, as they were when one that acts on the clusters last changed
  search: "",
  open: null, // the index of the question that is shown in full
  edited: null, // that question as the user has changed it: {text, choices, answer}
  pageSize: 8,
  settings: { method: "refined", scope: "narrow" },

  selection: null,
  marks: new Set(),
  status: null,
  explained: null,
  provisional: false, // the plots, while UMAP is being compiled
  patch: null,
  compiling: false,
  saves: 0,
};

const watchers = [];
const changed = new Set();

export function update(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (state[key] === value) continue;
    state[key] = value;
    if (!changed.size) queueMicrotask(notify);
    changed.add(key);
  }
}

/** Call `react` now, and once after each round of changes to any of `keys`. */
export function watch(keys, react) {
  watchers.push({ keys, react });
  react(new Set(keys));
}

function notify() {
  const round = new Set(changed);
  changed.clear();
  for (const { keys, react } of watchers) if (keys.some((key) => round.has(key))) react(round);
}

const BROAD = ["lasso", "relation", "search", "changed"]; // the filters that act on the plots and the clusters

/** Set filters, or lift those that are undefined. Choosing other questions makes other clusters. */
export function filter(changes) {
  const isBroad = BROAD.some((name) => name in changes && changes[name] !== state.filters[name]);
  const given = Object.entries({ ...state.filters, ...(isBroad && { cluster: undefined }), ...changes });
  const filters = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  update({ filters, search: filters.search ?? "", ...(isBroad && { broadFilters: filters }) });
}

export function clearFilters() {
  filter(Object.fromEntries(Object.keys(state.filters).map((name) => [name, undefined])));
}

export function toggleFilter(name, value) {
  filter({ [name]: state.filters[name] === value ? undefined : value });
}

export function openQuestion(index, edited = null) {
  update({ tab: "explore", open: index, edited });
}

export async function mark(indices, edited = null) {
  update({ marks: new Set(await call("mark", { indices, edited })) });
}

export async function unmark(ids) {
  update({ marks: new Set(await call("unmark", { ids })) });
}

let redrawn = 0;

export async function refreshStatus() {
  const status = await call("status", { model: state.model });
  update({ status, patch: status.patch, compiling: status.compiling !== null });
  // New attributions redraw the views, which takes time from making more, and must not happen under the user's hand.
  if (isPointing() || document.hidden || Date.now() - redrawn < REDRAW_MS) return;
  redrawn = Date.now();
  update({ explained: status.explained, provisional: status.provisional });
}
