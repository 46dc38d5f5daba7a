"""A comparison as a picture: what each patch fixed, against what it broke."""

import io
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import Bbox

from cskspec.report.comparison import Run
from cskspec.report.wording import counted, printable

Point = tuple[float, float]

_INK, _MUTED, _GRID = "#1b1e23", "#5f6671", "#e8e9e8"
# A method has a shape as well as a colour, and the colours differ to eyes that confuse red and green.
_LOOKS = (("#0072b2", "o"), ("#d55e00", "s"), ("#8a4fa8", "D"), ("#3d3d3d", "^"))
_METHODS = ("refined", "memit_csk", "finetune", "mend")  # each looks the same in every picture
_LABEL_LENGTH, _LABEL_LINES = 36, 6
_ROOMY = 16  # runs that the smallest picture has room for
# In points. The figure is laid out at 72 to the inch, where a point is a pixel.
_MARKER, _NEAR, _PADDING = 8, 8, 2


def is_plottable(run: Run) -> bool:
    return all(0 <= run.metrics.get(share, math.nan) <= 1 for share in ("efficacy", "relapse"))


@style.context("default")  # a matplotlibrc in the working folder could hand the labels to LaTeX
def render_plot(runs: Sequence[Run]) -> bytes:
    picture = io.BytesIO()
    draw(runs).savefig(picture, format="png", dpi=200, facecolor="white")
    return picture.getvalue()


def draw(runs: Sequence[Run]) -> Figure:
    """At least one run must be plottable."""
    shown = [run for run in runs if is_plottable(run)]
    points = [(run.metrics["relapse"], run.metrics["efficacy"]) for run in shown]
    scale = max(1.0, math.sqrt(len(shown) / _ROOMY))
    figure = Figure(figsize=(7.4 * scale, 5.2 * scale), dpi=72, layout=ConstrainedLayoutEngine(h_pad=0.12, w_pad=0.2))
    FigureCanvasAgg(figure)
    axes = figure.add_subplot()
    _frame(axes, points, left_out=len(runs) - len(shown))

    looks = dict(zip(dict.fromkeys([*_METHODS, *(run.method for run in shown)]), cycle(_LOOKS)))
    for run, (x, y) in zip(shown, points, strict=True):
        axes.add_line(_marker(*looks[run.method], run.passed)).set_data([x], [y])
    keys = {method: _marker(*look, True) for method, look in looks.items() if any(r.method == method for r in shown)}
    if not all(run.passed for run in shown):
        keys["hollow: failed a gate"] = _marker(_MUTED, "o", False)
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys), frameon=False, handletextpad=0.1)

    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # the labels are placed for this layout
    names: dict[Point, list[str]] = {}  # runs with the same figures share a label
    for run, point in zip(shown, points, strict=True):
        names.setdefault(point, []).append(_legible(run.name))
    _label(axes, {point: _listed(here) for point, here in names.items()})
    return figure


def _frame(axes: Axes, points: Sequence[Point], left_out: int) -> None:
    """The perfect corner, with everything fixed and nothing broken, is always in view."""
    widest, deepest = max(0.02, *(x for x, _ in points)), max(0.05, *(1 - y for _, y in points))
    axes.set(xlim=(-0.04 * widest, 1.15 * widest), ylim=(1 - 1.15 * deepest, 1 + 0.12 * deepest))
    for axis in (axes.xaxis, axes.yaxis):
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(*axis.get_view_interval())
        low, high = axis.get_view_interval()
        axis.set_ticks([tick for tick in ticks if max(low, 0) <= round(tick, 9) <= min(high, 1)])
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if ticks[1] - ticks[0] > 0.009 else 1))
    note = f"; {counted(left_out, 'report')} without both figures not shown" if left_out else ""
    axes.set_title("Efficacy against relapse", loc="left", fontsize=13, fontweight="bold", color=_INK, pad=24)
    axes.text(0, 1.02, f"The top left is best{note}", transform=axes.transAxes, color=_MUTED, va="bottom")
    axes.set_xlabel("Relapse: right test entries that became wrong", color=_INK, labelpad=8)
    axes.set_ylabel("Efficacy: mistakes that were fixed", color=_INK, labelpad=8)
    axes.tick_params(length=0, labelcolor=_MUTED)
    axes.spines[:].set_visible(False)
    axes.grid(color=_GRID)
    axes.set_axisbelow(True)


def _marker(colour: str, shape: str, filled: bool) -> Line2D:
    fill = colour if filled else "none"
    return Line2D([], [], ls="", marker=shape, ms=_MARKER, mew=1.5, color=colour, markerfacecolor=fill, zorder=4)


def _legible(name: str) -> str:
    """Short, and with an escape for each character that the font would draw as the same empty box."""
    font = get_font(findfont(FontProperties()))
    text = "".join(each if font.get_char_index(ord(each)) else ascii(each)[1:-1] for each in printable(name))
    half = _LABEL_LENGTH // 2
    return text if len(text) <= _LABEL_LENGTH else f"{text[: half - 1]}…{text[-half:]}"


def _listed(names: list[str]) -> str:
    if len(names) > _LABEL_LINES:
        names = [*names[: _LABEL_LINES - 1], f"and {len(names) - _LABEL_LINES + 1} more"]
    return "\n".join(names)


def _label(axes: Axes, names: Mapping[Point, str]) -> None:
    """Each name goes to the nearest free place. A line joins it to its point where that could be in doubt."""
    centres = [(x, y) for x, y in axes.transData.transform(list(names))]
    markers = [Bbox([centre, centre]).padded(_MARKER / 2 + 1) for centre in centres]
    labels: list[Bbox] = []
    leaders: list[Path] = []
    to_data = axes.transData.inverted().transform

    for centre, own, name in zip(centres, markers, names.values(), strict=True):
        text = axes.text(0, 0, name, fontsize=9, color=_INK, ha="center", va="center", parse_math=False, usetex=False)
        text.set(multialignment="left", bbox={"facecolor": "white", "linewidth": 0, "pad": 1})  # over the grid
        size = text.get_window_extent().padded(_PADDING)
        others = [marker for marker in markers if marker is not own]
        fallback = None
        for box, leader, reach in _places(centre, size.width, size.height, axes.bbox):
            if box.count_overlaps([*markers, *labels]) or (reach == _NEAR and box.padded(_NEAR).count_overlaps(others)):
                continue
            fallback = fallback or (box, leader, reach)
            crosses = any(map(leader.intersects_bbox, [*labels, *others]))
            if not crosses and not any(each.intersects_bbox(box) for each in leaders):
                break
        else:  # in a crowd, a line may have to cross something
            box, leader, reach = fallback or (box, leader, reach)
        text.set_position(tuple(to_data(box.get_points().mean(axis=0))))
        labels.append(box)
        if reach > _NEAR:
            leaders.append(leader)
            axes.add_line(Line2D(*to_data(leader.vertices).T, color=_MUTED, linewidth=0.6))


def _places(centre: Point, width: float, height: float, within: Bbox) -> Iterator[tuple[Bbox, Path, int]]:
    """Boxes around a point, nearest first, each with a line that leads to it and its distance."""
    x, y = centre
    for reach in (_NEAR, *range(3 * _NEAR, int(within.width), 12)):
        for degrees in (0, 180, 90, -90, 45, -45, 135, -135, 20, -20, 160, -160, 70, -70, 110, -110):
            dx, dy = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
            end = x + reach * dx, y + reach * dy
            # The line meets the middle of the box's nearer side.
            left = end[0] - width * (0.5 if abs(degrees) == 90 else dx < 0)
            bottom = end[1] - height * (dy < 0 if abs(degrees) == 90 else 0.5)
            if within.contains(left, bottom) and within.contains(left + width, bottom + height):
                start = x + dx * (_MARKER / 2 + 2), y + dy * (_MARKER / 2 + 2)
                yield Bbox.from_bounds(left, bottom, width, height), Path([start, end]), reach
