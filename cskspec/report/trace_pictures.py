"""The paper's heat maps and bar charts. The panels of a picture are on one scale, so that they can be compared."""

import io
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Rectangle
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator

from cskspec.report import trace_wording as words
from cskspec.report.heatmap import SMALLEST_SCALE
from cskspec.report.trace_record import SEVERED, WINDOW, RoleTrace, TraceKind, TraceReport, position_name
from cskspec.report.wording import counted, layer_list, layer_runs
from cskspec.spec.entry import Token

Chart = Literal["heat", "bars"]

_INK, _MUTED, _GRID = "#1b1e23", "#5f6671", "#e8e9e8"
# Orange against blue, which eyes that confuse red and green still tell apart. The bars differ in lightness too.
_SHADES = ("#7f2704", "#d9600f", "#fbbf8b", "#f8f8f6", "#aab1e6", "#535cc4", "#1d2166")
_BARS: dict[TraceKind, str] = {"hidden": "#3f48b8", "severed_attention": "#a9c6e8", "severed_mlp": "#e8862a"}
_WIDTH = 11.0  # inches
_STEPS = (1, 2, 5, 10)  # between ticks


class Picture(NamedTuple):
    corrupted: Token
    chart: Chart
    png: bytes


def picture_name(corrupted: Token, chart: Chart) -> str:
    return f"trace-{corrupted}-{chart}.png"


@style.context("default")  # whatever a matplotlibrc in the working folder says
def pictures(report: TraceReport) -> list[Picture]:
    drawn = []
    for traces in zip(*(model.roles for model in report.models), strict=True):
        charts: dict[Chart, Figure | None] = {"heat": heat_maps(report, traces), "bars": bar_charts(report, traces)}
        for chart, figure in charts.items():
            if figure:
                figure.savefig(png := io.BytesIO(), format="png", dpi=170, facecolor="white")
                drawn.append(Picture(traces[0].corrupted, chart, png.getvalue()))
    return drawn


def heat_maps(report: TraceReport, traces: Sequence[RoleTrace]) -> Figure | None:
    """One role's effects by position and layer: a column for each kind, and a row for each model."""
    if not (kinds := [kind for kind in traces[0].effects if kind not in SEVERED]):
        return None
    positions = list(traces[0].effects[kinds[0]])
    figure, grid = _figure(report, traces, len(kinds), 0.3 * max(6, len(positions)) + 0.5, "* corrupted")
    means = np.array([[[curve.means for curve in trace.effects[kind].values()] for kind in kinds] for trace in traces])
    # The largest gain sets the scale. One deep loss would wash the rest out, so losses may run off its end.
    low, high = np.nanmin(means, initial=0), np.nanmax(means, initial=SMALLEST_SCALE)
    colours = ScalarMappable(Normalize(-high, high), LinearSegmentedColormap.from_list("effects", _SHADES, 511))
    edges = np.arange(report.layer_count + 1) - 0.5, np.arange(len(positions) + 1) - 0.5
    starred = [name + "*" * name.endswith(f"{traces[0].corrupted} token") for name in positions]
    for maps, row in zip(means, grid, strict=True):
        for cells, axes in zip(maps, row, strict=True):
            axes.pcolormesh(*edges, cells, cmap=colours.cmap, norm=colours.norm)
            axes.hlines(edges[1][1:-1], edges[0][0], edges[0][-1], color="white", linewidth=1.2)
            axes.set_ylim(edges[1][-1], edges[1][0])
        row[0].set_yticks(range(len(positions)), starred)
    for kind, top, bottom in zip(kinds, grid[0], grid[-1], strict=True):
        top.set_title(words.KIND_NAMES[kind], loc="left", fontsize=11, color=_INK)
        bottom.set_xlabel("Layer" if kind == "hidden" else f"Centre of {WINDOW} restored layers", color=_MUTED)
    bar = figure.colorbar(
        colours, ax=list(grid.flat), pad=0.015, aspect=16 * len(traces), extend="min" if low < -high else "neither"
    )
    bar.locator = MaxNLocator(6, steps=_STEPS)
    bar.set_label("Average indirect effect", color=_MUTED)
    bar.ax.set_ylim(max(low, -high), high)
    bar.ax.tick_params(length=0, labelcolor=_MUTED)
    bar.ax.spines[:].set_visible(False)
    return figure


def bar_charts(report: TraceReport, traces: Sequence[RoleTrace]) -> Figure | None:
    """The effects at the corrupted role's last token, whole and severed: a row for each model."""
    if not (kinds := [kind for kind in _BARS if kind in traces[0].effects]):
        return None
    figure, grid = _figure(report, traces, 1, 2.6, "thin lines are 95% intervals" * (traces[0].statements > 1))
    position, width = position_name(traces[0].corrupted), 0.84 / len(kinds)
    for trace, (axes,) in zip(traces, grid, strict=True):
        for index, kind in enumerate(kinds):
            curve = trace.effects[kind][position]
            centres = np.arange(report.layer_count) + (index - (len(kinds) - 1) / 2) * width
            axes.bar(centres, curve.means, width, color=_BARS[kind], label=words.KIND_NAMES[kind])
            if intervals := [each.interval for each in curve.layers if each.interval]:
                axes.vlines(centres, *np.transpose(intervals), color=_INK, linewidth=0.6, alpha=0.6)
        axes.axhline(0, color=_MUTED, linewidth=0.8)
        axes.grid(axis="y", color=_GRID)
        axes.set_axisbelow(True)
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=_STEPS))
    low, high = grid[0, 0].get_ylim()
    high = max(high, SMALLEST_SCALE)
    grid[0, 0].set_ylim(max(low, -high), high)  # as in the heat maps, a deep loss may run off the scale
    for axes in grid.flat:
        _label_losses(axes, -high)
    grid[0, 0].set_title(f"Average indirect effect at the {position}", loc="left", fontsize=11, color=_INK)
    grid[0, 0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=len(kinds), frameon=False, borderaxespad=0)
    grid[-1, 0].set_xlabel("Layer of the restored hidden state", color=_MUTED)
    return figure


def _label_losses(axes: Axes, floor: float) -> None:
    for bar in axes.patches:
        if isinstance(bar, Rectangle) and bar.get_height() < floor:
            foot = bar.get_x() + bar.get_width(), floor
            text = f"{bar.get_height():.2f}".replace("-", "\N{MINUS SIGN}")
            axes.annotate(text, foot, (2, 2), textcoords="offset points", size=8, c=_MUTED, rotation=90)


def _figure(
    report: TraceReport, traces: Sequence[RoleTrace], columns: int, height: float, note: str
) -> tuple[Figure, np.ndarray]:
    """A titled grid of axes over the layers, with a row of about `height` inches for each model."""
    figure = Figure((_WIDTH, 0.9 + height * len(traces)), layout=ConstrainedLayoutEngine(h_pad=0.08, w_pad=0.08))
    grid = figure.subplots(len(traces), columns, sharex=True, sharey=True, squeeze=False)
    notes = [counted(traces[0].statements, "entry", "entries"), "PMI" * report.pmi, note]
    notes += [f"edited layers {layer_list(report.edited_layers)} are underlined"] * bool(report.edited_layers)
    title = figure.suptitle(words.corrupted(traces[0].corrupted), x=0.008, ha="left", size=13, weight="bold", c=_INK)
    caption = " · ".join(filter(None, notes))
    figure.add_artist(Annotation(caption, (1, 0), xycoords=title, xytext=(14, 3), textcoords="offset points", c=_MUTED))
    for model, row in zip(report.models, grid, strict=True):
        if report.patch:
            row[0].set_ylabel(words.STAGES[model.weights], fontweight="bold", color=_INK, labelpad=10)
        for axes in row:
            axes.set_xlim(-0.5, report.layer_count - 0.5)
            axes.xaxis.set_major_locator(MaxNLocator(24 // columns, steps=_STEPS, integer=True))
            axes.tick_params(length=0, pad=7, labelcolor=_MUTED)
            axes.spines[:].set_visible(False)
            if model.weights == "patched":
                _underline(axes, report.edited_layers)
    return figure, grid


def _underline(axes: Axes, layers: Sequence[int]) -> None:
    for first, last in layer_runs(layers):
        (line,) = axes.plot([first - 0.5, last + 0.5], [-0.015, -0.015], transform=axes.get_xaxis_transform())
        line.set(color=_INK, linewidth=2.5, solid_capstyle="butt", clip_on=False)
