// One scatter plot with pan, zoom and a lasso, on BokehJS. It is given only numbers and colours.
import { el, fill, svg } from "./dom.js";
import { colourOf } from "./palette.js";

const WHOLE = [-0.04, 1.04];
const SMALLEST_SPAN = 0.04;

// From back to front, since a dot would hide a cross.
const LAYERS = {
  unselected: { marker: "square", line_color: null },
  right: { marker: "circle", line_color: null, fill_alpha: 0.8 },
  wrong: { marker: "x", fill_color: null, line_alpha: 0.85 },
};

function around(values) {
  const [low, high] = [Math.min, Math.max].map((end) => values.reduce((one, other) => end(one, other)));
  const half = 0.56 * Math.max(high - low, SMALLEST_SPAN);
  return [(low + high) / 2 - half, (low + high) / 2 + half];
}

export class Scatter {
  #overlay = svg("svg", { class: "overlay", "aria-hidden": true });
  #ranges = [0, 1].map(() => new Bokeh.Range1d({ start: WHOLE[0], end: WHOLE[1] }));
  #points = null;
  #marked = { open: null, hovered: [] };
  #plot;
  #renderers;
  #tools;

  /** `handlers` are `lasso(indices)`, `hover(index)`, with null when the pointer leaves a point, and `click(index)`. */
  constructor(container, handlers) {
    const [x_range, y_range] = this.#ranges;
    const bare = { min_border: 0, outline_line_color: null, background_fill_color: null, border_fill_color: null };
    const frame = { sizing_mode: "stretch_both", toolbar_location: null, lod_threshold: null };
    this.#plot = new Bokeh.Plot({ x_range, y_range, ...bare, ...frame });
    this.#renderers = Object.values(LAYERS).map((look) => this.#addLayer(look));
    for (const range of this.#ranges) range.change.connect(() => this.mark({}));
    this.#addTools(handlers);
    const canvas = el("div.canvas");
    container.append(canvas, this.#overlay);
    Bokeh.Plotting.show(this.#plot, canvas);
  }

  /** `points`, `right` and `colours` have an item for each question. The fewer are `selected`, the larger they are. */
  show({ points, right, colours, selected }) {
    this.#points = points;
    const chosen = new Set(selected);
    const layers = [
      [...points.keys()].filter((index) => !chosen.has(index)),
      selected.filter((index) => right[index]),
      selected.filter((index) => !right[index]),
    ];
    const [well, faint] = ["well", "faint"].map(colourOf);
    const size = Math.max(3, Math.min(10, 26 / selected.length ** 0.25));
    this.#plot.setv({ background_fill_color: well, border_fill_color: well });
    layers.forEach((indices, layer) => {
      const { data_source, glyph } = this.#renderers[layer];
      const [x, y] = [0, 1].map((axis) => indices.map((index) => points[index][axis]));
      data_source.data = { index: indices, x, y, colour: indices.map((index) => (layer ? colours[index] : faint)) };
      glyph.setv({ size: layer ? size : 2.5, line_width: Math.max(1, size / 5) });
    });
    this.mark({});
  }

  /** Fill the plot with these questions, or with all when given none. */
  zoomTo(indices = []) {
    this.#ranges.forEach((range, axis) => {
      const [start, end] = indices.length ? around(indices.map((index) => this.#points[index][axis])) : WHOLE;
      range.setv({ start, end });
    });
  }

  /** "lasso" or "pan" */
  use(tool) {
    this.#plot.toolbar.active_drag = this.#tools[tool];
  }

  /** Ring the `open` question, and join the first of `hovered` to the others. This paints no point again. */
  mark(changes) {
    const { open, hovered } = Object.assign(this.#marked, changes);
    if (!this.#points) return;
    const [first, ...others] = hovered.map((index) => this.#place(index));
    const ring = ({ x, y }, r, kind) => svg("circle", { cx: x, cy: y, r, class: kind });
    fill(
      this.#overlay,
      others.map(({ x, y }) => [svg("line", { x1: first.x, y1: first.y, x2: x, y2: y }), ring({ x, y }, 5, "near")]),
      first && ring(first, 7, "near"),
      open !== null && ring(this.#place(open), 8, "open"),
    );
  }

  #place(index) {
    const [x, y] = this.#ranges.map(({ start, end }, axis) => (this.#points[index][axis] - start) / (end - start));
    return { x: `${100 * x}%`, y: `${100 - 100 * y}%` };
  }

  #addLayer(look) {
    const [x, y, colour] = ["x", "y", "colour"].map((field) => ({ field }));
    const glyph = new Bokeh.Scatter({ x, y, fill_color: colour, line_color: colour, hit_dilation: 1.6, ...look });
    const source = new Bokeh.ColumnDataSource({ data: { index: [], x: [], y: [], colour: [] } });
    return this.#plot.add_glyph(glyph, source, { selection_glyph: null, nonselection_glyph: null });
  }

  #addTools({ lasso, hover, click }) {
    const questionsIn = (renderers, selection) =>
      renderers.flatMap(({ data_source: source }) =>
        [...source[selection].indices].map((row) => source.data.index[row]),
      );
    const marks = this.#renderers.slice(1);
    let pointed = null;
    const point = (index) => index !== pointed && hover((pointed = index));
    const callback = { execute: () => point(questionsIn(marks, "inspected").at(-1) ?? null) };

    this.#tools = { lasso: new Bokeh.LassoSelectTool({ continuous: false }), pan: new Bokeh.PanTool() };
    const zoom = new Bokeh.WheelZoomTool();
    this.#plot.add_tools(
      ...Object.values(this.#tools),
      zoom,
      new Bokeh.HoverTool({ renderers: marks, tooltips: null, callback }),
    );
    this.#plot.toolbar.active_scroll = zoom;

    const on = (event, execute) => this.#plot.on_event(event, { execute });
    on("mouseleave", () => point(null));
    on("tap", () => pointed !== null && click(pointed));
    on("selectiongeometry", () => {
      const inside = questionsIn(this.#renderers, "selected");
      for (const { data_source } of this.#renderers) data_source.selected.clear();
      if (inside.length) lasso(inside);
    });
  }
}
