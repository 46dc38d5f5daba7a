"""Causal traces as grids of shades, all on one scale so that they can be compared."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cskspec.report.record import Trace

SMALLEST_SCALE = 0.05  # in probability: below it, full colour would draw noise as structure
_MOST_TICKS = 12


class Cell(NamedTuple):
    effect: float
    shade: int  # 0 to 100, whatever the effect's sign


class HeatMap(NamedTuple):
    trace: Trace
    rows: dict[str, list[Cell]]  # by position; one cell a layer
    scale: float  # the effect that has full colour


def heat_maps(traces: Sequence[Trace]) -> list[HeatMap]:
    sizes = (abs(effect) for trace in traces for row in trace.effects.values() for effect in row)
    scale = max([SMALLEST_SCALE, *filter(math.isfinite, sizes)])

    def cell(effect: float) -> Cell:
        return Cell(effect, round(100 * abs(effect) / scale) if math.isfinite(effect) else 0)

    return [
        HeatMap(trace, {position: list(map(cell, row)) for position, row in trace.effects.items()}, scale)
        for trace in traces
    ]


def ticks(layer_count: int) -> range:
    """The layers to number: few enough to fit a phone."""
    return range(0, layer_count, max(1, math.ceil(layer_count / _MOST_TICKS)))
