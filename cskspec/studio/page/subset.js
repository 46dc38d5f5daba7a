// The subset view: three rows of clusters, with links where they share questions.
import { byId, el, empty, fill, meter, number, percent, refused, svg } from "./dom.js";
import { follow } from "./follow.js";
import { call, orRefusal } from "./server.js";
import { about, filter, state, TITLES, update, watch } from "./state.js";
import { facts, withTip } from "./tooltip.js";

const WIDEST_BUNDLE = 75; // per cent of a glyph's place

let glyphs = []; // each cluster, with its element
let links = []; // each link's element, with the two clusters that it joins
let chosen = null; // the cluster that was last clicked, by row and place

const names = (counts, most) =>
  counts
    .slice(0, most)
    .map(([concept]) => concept)
    .join(", ");
const tally = ([concept, count]) => el("span", `${concept} `, el("span.note", count));
const tallies = (counts) => (counts.length ? el("span.tallies", counts.slice(0, 8).map(tally)) : "–");

/** The bar at its left is the share of the attributed questions that have the commonest one. */
function conceptLine(counts, kind, explained) {
  return el(
    "span.concepts",
    meter(counts.length ? counts[0][1] / explained : 0, kind),
    el("span.clipped", names(counts, 5) || "–"),
  );
}

function details({ label, summary }) {
  return [
    el("b", label.join(", ")),
    facts([
      ["Right", `${number(summary.right)} of ${number(summary.count)}, ${percent(summary.accuracy)}`],
      ["Attributed", number(summary.explained)],
      ["Overlap", percent(summary.overlap)],
      ["Model concepts", tallies(summary.content_concepts)],
      ["With stop words", tallies(summary.model_concepts)],
      ["Missed", tallies(summary.missed)],
      ["Neither covers", tallies(summary.uncovered)],
    ]),
  ];
}

function glyph(cluster, key) {
  const { label, members, summary } = cluster;
  const onclick = () => {
    const wasChosen = state.filters.cluster && chosen === key;
    chosen = key;
    filter({ cluster: wasChosen ? undefined : members });
  };
  const node = el(
    "button.glyph",
    { key, onclick },
    el("span.title", el("b.clipped", label.join(", ") || "–"), el("span.figure", number(members.length))),
    el(
      "span.shares",
      meter(summary.accuracy, "right"),
      el("span.figure", percent(summary.accuracy)),
      meter(summary.overlap, "overlap"),
      el("span.figure", percent(summary.overlap)),
    ),
    conceptLine(summary.missed, "missed", summary.explained),
    conceptLine(summary.content_concepts, "model", summary.explained),
  );
  node.addEventListener("pointerenter", () => spotlight(cluster));
  node.addEventListener("pointerleave", () => spotlight(null));
  glyphs.push({ node, cluster, key });
  return withTip(node, () => details(cluster), "#clusters");
}

function spotlight(cluster) {
  for (const { node, ends } of links) node.classList.toggle("lit", ends.includes(cluster));
  byId("clusters").classList.toggle("spotlit", cluster !== null);
}

/** A ribbon is as wide as the number of questions that two clusters share. They lie side by side along each glyph. */
function linkBand(given, uppers, lowers) {
  const fullest = (row) => row.length * Math.max(...row.map(({ members }) => members.length));
  const scale = WIDEST_BUNDLE / Math.max(fullest(uppers), fullest(lowers), 3 * uppers[0].members.length);
  const [tops, bottoms] = [uppers, lowers].map((row) =>
    row.map(({ members }, place) => (100 * (place + 0.5)) / row.length - (scale * members.length) / 2),
  );
  const ribbons = given.map(({ upper, lower, count }) => {
    const [left, low] = [tops[upper], bottoms[lower]];
    const [right, high] = [(tops[upper] += scale * count), (bottoms[lower] += scale * count)];
    const node = svg("path", { d: `M${left} 0C${left} 1 ${low} 1 ${low} 2H${high}C${high} 1 ${right} 1 ${right} 0Z` });
    links.push({ node, ends: [uppers[upper], lowers[lower]] });
    return node;
  });
  return svg(
    "svg",
    { class: "links", viewBox: "0 0 100 2", preserveAspectRatio: "none", "aria-hidden": true },
    ribbons,
  );
}

function stepper(row, title) {
  const count = state.clusters[row];
  const step = (by, sign, word) => {
    const onclick = () => {
      update({ clusters: state.clusters.with(row, state.clusters[row] + by) });
      if (state.filters.cluster) filter({ cluster: undefined });
    };
    const disabled = count + by < 1 || count + by > about.max_clusters;
    return el("button", { key: `${word} ${row}`, ariaLabel: `${word} clusters of ${title}`, disabled, onclick }, sign);
  };
  return el("div.row-title", title, el("div.stepper", step(-1, "−", "Fewer"), count, step(1, "+", "More")));
}

function draw(subsets) {
  [glyphs, links] = [[], []];
  byId("uncovered").hidden = Boolean(subsets.problems);
  if (subsets.problems) return fill(byId("clusters"), refused(subsets));
  const { summary, concepts, stems, targets } = subsets;
  const [top, middle, bottom] = Object.entries(TITLES).map(([name, title], row) => [
    stepper(row, title),
    el(
      "div.glyphs",
      subsets[name].map((cluster, place) => glyph(cluster, `${name} ${place}`)),
    ),
  ]);
  if (!summary.count) fill(byId("clusters"), empty("No question is selected"));
  else {
    const bands = [linkBand(subsets.concept_links, concepts, stems), linkBand(subsets.target_links, stems, targets)];
    fill(byId("clusters"), top, bands[0], middle, bands[1], bottom);
  }
  byId("clusters").classList.remove("spotlit");
  const attributed =
    summary.explained < summary.count && `${number(summary.explained)} of ${number(summary.count)} attributed`;
  fill(
    byId("uncovered"),
    el("span", "Covered by neither side"),
    el("b.clipped", names(summary.uncovered, 12) || "–"),
    el("span.far", attributed),
  );
  markGlyphs();
}

function markGlyphs() {
  for (const { node, cluster, key } of glyphs) {
    node.ariaPressed = Boolean(state.filters.cluster) && key === chosen;
    node.classList.toggle("holds-open", cluster.members.includes(state.open));
  }
}

follow(byId("subset"), {
  on: ["model", "patch", "broadFilters", "clusters"],
  quietlyOn: ["explained"],
  ask: () => orRefusal(call("subsets", { model: state.model, filters: state.broadFilters, clusters: state.clusters })),
  draw,
});
watch(["open", "filters"], markGlyphs);
