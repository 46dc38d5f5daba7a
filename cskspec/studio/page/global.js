// The global view: stems and answers as two linked plots.
import { byId, el, fill, menu, number, said, segments, tone } from "./dom.js";
import { follow } from "./follow.js";
import { colouredRelations, colourOf, relationShade, scheme } from "./palette.js";
import { Scatter } from "./scatter.js";
import { call } from "./server.js";
import { about, filter, openQuestion, state, TITLES, update, watch } from "./state.js";
import { facts, hideTip, showTip, withTip } from "./tooltip.js";

const hasRelations = about.relations.length > 0;
const COLOURS = { correctness: "Correctness", ...(hasRelations && { relation: "Relation" }) };
const PROJECTIONS = {
  plain: "Plain",
  correctness: "By correctness",
  ...(hasRelations && { relation: "By relation" }),
  "plain transformed": "Transformed",
  "correctness transformed": "By correctness, transformed",
  ...(hasRelations && { "relation transformed": "By relation, transformed" }),
};
const COSINES = {
  held_out: "Right answers, held out",
  on_mistakes: "Mistakes",
  on_fitted: "Those it was fitted on",
  baseline: "Other questions' answers",
};

const sketchNote = el("span.working.far", { hidden: true }, "Principal components, until UMAP has been compiled");

let layout = null;
let drawn = {}; // the `layout`, the `lasso` and the `selected` questions that the plots show
let hovering = null;

const plots = ["stem", "target"].map((side) => {
  const handlers = { lasso: (lasso) => filter({ lasso }), hover: (index) => hover(side, index), click: openQuestion };
  return { side, plot: new Scatter(byId(`${side}-plot`), handlers) };
});
const eachPlot = (act) => plots.forEach(({ plot, side }) => act(plot, side));

async function hover(side, index) {
  const turn = (hovering = {});
  const rows = index === null ? [] : await call("neighbours", { model: state.model, index, side });
  if (turn !== hovering) return;
  eachPlot((plot) => plot.mark({ hovered: rows.map((each) => each.index) }));
  if (index === null) return hideTip();
  const [row, ...near] = rows;
  const nearLine = ({ text, target, right }) => said({ said: side === "stem" ? text : (target ?? text), right });
  showTip(byId(`${side}-plot`).getBoundingClientRect(), [
    el("b", row.text),
    facts([["Answer", row.wanted], ["Model", said(row)], row.relation && ["Relation", row.relation]]),
    el("h3", side === "stem" ? "Nearest stems" : "Nearest answers"),
    near.map((each) => el("div.clipped", nearLine(each))),
  ]);
}

function colours() {
  const shades = state.colour === "relation" ? about.relation_of.map(relationShade) : layout.right.map(tone);
  const known = new Map([...new Set(shades)].map((shade) => [shade, colourOf(shade)]));
  return shades.map((shade) => known.get(shade));
}

/** A lasso's selection fills both plots. Otherwise the user's own zoom stays until the points move. */
function draw() {
  if (!layout || !state.selection) return;
  const [{ selected }, { lasso }] = [state.selection, state.filters];
  const isRefitted = drawn.layout !== layout || drawn.lasso !== lasso;
  drawn = { layout, lasso, selected: selected.join() };
  const scene = { selected, right: layout.right, colours: colours() };
  eachPlot((plot, side) => {
    plot.show({ ...scene, points: layout[side] });
    if (isRefitted) plot.zoomTo(lasso && selected);
  });
}

function alignmentNote(alignment) {
  if (!alignment) return null;
  if (alignment.held_out === null) return el("span", "Too few right answers for a map");
  const { relation } = state.filters;
  const cosine = (label, value) => typeof value === "number" && [label, el("b", value.toFixed(2))];
  const cosines = Object.entries(COSINES).map(([name, label]) => cosine(label, alignment[name]));
  return withTip(el("span.alignment", { tabIndex: 0 }, cosine("held-out cosine ", alignment.held_out)), () => [
    el("p", `A linear map from stems to answers, fitted on ${number(alignment.fitted)} right ones.`),
    el("h3", "Mean cosine between a mapped stem and its answer"),
    facts([...cosines, cosine(`${relation}, right or wrong`, alignment.by_relation[relation])]),
  ]);
}

function drawCaption() {
  const alignment = layout?.alignment;
  fill(
    byId("stem-caption"),
    alignment?.similarities.length ? "Mapped stems" : TITLES.stems,
    alignmentNote(alignment),
  );
  fill(byId("target-caption"), TITLES.targets);
}

follow(byId("plots"), {
  on: ["model", "patch", "projection"],
  quietlyOn: ["provisional"],
  ask() {
    const [by, transformed] = state.projection.split(" ");
    return call("points", { model: state.model, by, transformed: Boolean(transformed) });
  },
  draw(reply) {
    layout = reply;
    if (reply.provisional) update({ provisional: true }); // so that the end of the wait is a change
    sketchNote.hidden = !reply.provisional;
    drawCaption();
    draw();
  },
});

watch(["selection"], () => {
  drawCaption();
  if (drawn.lasso !== state.filters.lasso || drawn.selected !== state.selection?.selected.join()) draw();
});
watch(["colour"], draw);
watch(["tool"], () => eachPlot((plot) => plot.use(state.tool)));
watch(["open"], () => eachPlot((plot) => plot.mark({ open: state.open })));
scheme.addEventListener("change", draw);

watch(["colour", "projection", "tool"], () => {
  fill(
    byId("global-controls"),
    menu("Colour", COLOURS, state.colour, (colour) => update({ colour })),
    menu("Projection", PROJECTIONS, state.projection, (projection) => update({ projection })),
    segments("Tool", { lasso: "Lasso", pan: "Pan" }, state.tool, (tool) => update({ tool })),
    el(
      "button",
      { key: "whole", title: "Scroll over a plot to zoom", onclick: () => eachPlot((plot) => plot.zoomTo()) },
      "Zoom out",
    ),
  );
  const byRelation = state.colour === "relation";
  const shape = (right, glyph) => el("span", el(`i.shape.${byRelation ? "" : right}`, glyph), right);
  const relation = (name) =>
    el("span", el("i.swatch", { css: { "--tone": `var(--${relationShade(name)})` } }), name ?? "other");
  fill(
    byId("colours"),
    shape("right", "●"),
    shape("wrong", "✕"),
    byRelation && [...colouredRelations, null].map(relation),
    sketchNote,
  );
});
