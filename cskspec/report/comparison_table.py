"""A comparison as a table: for a terminal, a page, a spreadsheet or a program."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import Literal

from rich.cells import cell_len

from cskspec.report import wording
from cskspec.report.comparison import Comparison, Run
from cskspec.report.formats import fence
from cskspec.report.sheet import render_sheet
from cskspec.report.wording import printable

TableFormat = Literal["text", "markdown", "json", "csv"]

_FACTS = ("verdict", "method", "token", "layers", "rank", "size", "time")
_WORDY_COLUMNS = 5  # the name and the first four facts; figures stand to the right
_ABSENT, _MISSED = "-", "!"
_GAP = 2


def render_table(comparison: Comparison, format: TableFormat, width: int = 120) -> str:
    """`text` is folded to `width` columns."""
    if format == "json":
        warnings = [{"code": each.code, "message": each.message, "hint": each.hint} for each in comparison.warnings]
        return json.dumps({"reports": list(map(asdict, comparison.runs)), "warnings": warnings}, indent=2) + "\n"
    if format == "csv":
        return render_sheet(_sheet_rows(comparison))
    lines = _markdown_lines(comparison) if format == "markdown" else _text_lines(comparison, width)
    return "".join(f"{line}\n" for line in lines)


def _facts(run: Run) -> list[str]:
    verdict, time = (
        "passed" if run.passed else "failed",
        _ABSENT if run.seconds is None else wording.duration(run.seconds),
    )
    layers = wording.layer_list(run.layers) or _ABSENT
    return [verdict, run.method, run.token, layers, str(run.rank), wording.size(run.patch_bytes), time]


def _figure(run: Run, metric: str) -> str:
    figure = wording.percent(run.metrics[metric]) if metric in run.metrics else _ABSENT
    return f"{_MISSED} {figure}" if metric in run.failed_gates else figure


def _key(comparison: Comparison) -> Iterator[str]:
    """What the marks in the table mean, as far as it has any."""
    metrics, notes = comparison.metrics, []
    if any(run.failed_gates for run in comparison.runs):
        notes.append(f"{_MISSED} missed its limit")
    if any(metric not in run.metrics for run in comparison.runs for metric in metrics):
        notes.append(f"{_ABSENT} not measured")
    if notes:
        yield from ("", f"({'; '.join(notes)})")


def _text_lines(comparison: Comparison, width: int) -> Iterator[str]:
    """A column for each report, since a line has no room for all the metrics."""
    metrics = comparison.metrics
    heads = ["", "", *_FACTS, "", *metrics]
    margin = max(map(len, heads))
    blocks: list[list[str]] = []
    for run in comparison.runs:
        cells = [printable(run.name), "", *_facts(run), "", *(_figure(run, metric) for metric in metrics)]
        cells[1] = "-" * max(map(cell_len, cells))
        room = _GAP + len(cells[1])
        if not blocks or len(blocks[-1][1]) + room > width:
            blocks.append([head.ljust(margin) for head in heads])
        blocks[-1] = [line + " " * (room - cell_len(cell)) + cell for line, cell in zip(blocks[-1], cells, strict=True)]
    yield "\n\n".join("\n".join(line.rstrip() for line in block) for block in blocks)
    yield from _key(comparison)


def _markdown_lines(comparison: Comparison) -> Iterator[str]:
    metrics = comparison.metrics
    heads = ["report", *_FACTS, *metrics]
    rows = [heads, ["---" if column < _WORDY_COLUMNS else "---:" for column in range(len(heads))]]
    for run in comparison.runs:
        rows.append([_code(run.name).replace("|", r"\|"), *_facts(run), *(_figure(run, metric) for metric in metrics)])
    yield from (f"| {' | '.join(row)} |" for row in rows)
    yield from _key(comparison)
    for warning in comparison.warnings:
        yield from ("", f"Warning: {_code(warning.message)}")


def _code(text: str) -> str:
    """In a code span, users' text cannot become a link, a mention or markup."""
    text = printable(text)
    return f"{fence(text, 1)} {text} {fence(text, 1)}"


def _sheet_rows(comparison: Comparison) -> Iterator[list[object]]:
    """Figures are plain numbers, and shares are fractions."""
    metrics = comparison.metrics
    yield ["report", "model", *_FACTS[:4], "rank", "patch_bytes", "seconds", *metrics]
    for run in comparison.runs:
        words = [printable(run.name), printable(run.model), *_facts(run)[:3], wording.layer_list(run.layers)]
        yield [*words, run.rank, run.patch_bytes, run.seconds, *map(run.metrics.get, metrics)]
