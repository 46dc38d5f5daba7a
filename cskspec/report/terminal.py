"""Diagnostics, the verdict and progress, for a person at a terminal or reading a log."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from cskspec import progress
from cskspec.errors import Diagnostic, Location
from cskspec.report import wording
from cskspec.report.findings import entry_findings
from cskspec.report.record import Gate, Report, Score

if TYPE_CHECKING:
    from cskspec.patch.header import Header
    from cskspec.spec import Program

# A line is pieces of text, each with a style. Text is never parsed, so markup in it means nothing.
Line = list[tuple[str, str]]

_STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "failed": "bold red",
    "passed": "bold green",
    "skipped": "dim",
}
_FINDINGS_SHOWN = 3
_EXCERPT_LENGTH = 120  # a data file may be one line of JSON
_EXCERPT_LEAD = 60
_SOURCE_CHARACTERS = 2**26  # the diagnostic may be that the file is too large to read
# CI runners obey these in a log: GitHub's `::` at a line's start and `##[` anywhere, Azure's and TeamCity's likewise.
_LOG_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#(?:vso|teamcity)?\[)")


def print_diagnostics(diagnostics: Iterable[Diagnostic], file: TextIO | None = None) -> None:
    """Each with its source line and hint, on stderr unless `file` is given."""
    _print(_diagnostic_lines(diagnostics), file or sys.stderr)


def print_verdict(report: Report, output_folder: Path | None = None) -> None:
    """On stdout. Give no folder when nothing was written."""
    _print(_verdict_lines(report, output_folder), sys.stdout)


def print_text(text: str) -> None:
    _print([[(text, "")]], sys.stdout)


def print_program(program: "Program") -> None:
    """What a spec holds, and how each of its data files was read."""
    counts = f"{len(program.fix):,} to fix, {len(program.keep):,} to keep, {len(program.test):,} to test"
    counts += f", on top of {wording.counted(len(program.base), 'patch', 'patches')}" if program.base else ""
    lines: list[Line] = [[(f"{program.file}: ", "bold"), (counts, "")]]
    for read in program.columns:
        used = ", ".join(field if field == column else f"{column} as {field}" for field, column in read.used.items())
        ignored = f"; ignored {', '.join(read.ignored)}" if read.ignored else ""
        rows = wording.counted(read.rows, "row") + (f" of {read.dataset}" if read.dataset else "")
        rows += f", {wording.counted(read.probes, 'probe')}" if read.probes else ""
        rows += f", {read.skipped:,} skipped" if read.skipped else ""
        lines.append([(f"  {read.file}: {rows}; used {used}{ignored}", "dim")])
    _print(lines, sys.stdout)


def print_header(header: "Header", path: Path) -> None:
    """What a patch is, changes and proved."""
    verdict = "passed" if header.passed else "failed"
    facts = {
        "Patch": f"{path} (format {header.version}, {wording.size(path.stat().st_size)})",
        "Method": f"{header.method}, at the {header.token} token",
        "Base": header.base,
        **({"On top of": wording.counted(len(header.stack), "patch", "patches")} if header.stack else {}),
        "Digest": header.digest,
        "Checksum": header.checksum,
    }
    lines: list[Line] = [[(f"{name:<10}", "bold"), (value, "")] for name, value in facts.items()]
    lines += [[], [("Changes" if header.modules else "Changes nothing", "bold")]]
    for module in header.modules:
        form = "dense" if module.dense else f"rank {module.rank}"
        lines.append([(f"  {module.name}  ", ""), (f"{module.shape[0]} x {module.shape[1]}, {form}", "dim")])
    lines += [[], [(verdict.capitalize(), _STYLES[verdict]), (" when it was compiled", "")]]
    _print([*lines, *_gate_lines([Gate(**dict(gate), written=False) for gate in header.gates])], sys.stdout)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the tasks of `cskspec.progress` on stderr: a bar while each runs, then a line for each outermost one."""
    # Imported here because `check` draws no bars and must start quickly.
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,  # stdout may be carrying a `--format`
        refresh_per_second=4,
        disable=not (console.is_interactive and sys.stderr.isatty()),
    )

    @contextmanager
    def task(description: str, total: float) -> Iterator[progress.Advance]:
        depth, started = len(bars.tasks), time.perf_counter()
        bar = bars.add_task("  " * depth + wording.printable(description), total=total)
        try:
            yield lambda units: bars.advance(bar, units)
        finally:
            bars.remove_task(bar)
        if depth == 0:
            elapsed = wording.duration(time.perf_counter() - started)
            console.print(_segments([[(description, ""), (f" ({elapsed})", "dim")]], console), crop=False)

    with nullcontext() if bars.disable else bars, progress.shown_on(task):
        yield


def _verdict_lines(report: Report, folder: Path | None) -> Iterator[Line]:
    verdict = wording.verdict(report)
    yield [(f"{verdict}.", _STYLES[verdict.lower()]), (f" {wording.summary(report)}", "")]
    yield []
    yield from _gate_lines(report.gates)
    yield []
    if report.scores:
        yield from _score_lines(report.scores)
        yield []
    # The gates' counts say enough about the entries that their limits allow for.
    failures = [finding for finding in entry_findings(report) if finding.severity == "error"]
    for found, noun in ((failures, "failure"), (report.warnings, "warning")):
        yield from _diagnostic_lines(found[:_FINDINGS_SHOWN])
        if len(found) > _FINDINGS_SHOWN:
            yield [(f"... and {wording.counted(len(found) - _FINDINGS_SHOWN, f'more {noun}')}", "dim")]
            yield []
    if report.advice:
        yield [("What to try", "bold")]
        yield from ([(f"  - {advice}", "")] for advice in report.advice)
        yield []
    patch = folder / report.patch if folder else report.patch
    yield [("Patch   ", "bold"), (str(patch), ""), (f" ({wording.patch_summary(report)})", "dim")]
    if folder:
        yield [("Lock    ", "bold"), (str((folder / report.patch).with_suffix(".lock")), "")]
        yield [("Report  ", "bold"), (f"{folder / 'report.html'}, {folder / 'report.json'}", "")]


def _gate_lines(gates: Sequence[Gate]) -> Iterator[Line]:
    cells = [(gate.name, wording.gate_value(gate), wording.gate_counts(gate)) for gate in gates]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for gate, (name, value, counts) in zip(gates, cells, strict=True):
        status = wording.gate_status(gate)
        yield [
            (f"  {status:<9}", _STYLES[status]),
            (f"{name:<{widths[0]}}  {value:>{widths[1]}}  {counts:<{widths[2]}}  ", ""),
            (wording.gate_limit(gate), "dim"),
        ]


def _score_lines(scores: Sequence[Score]) -> Iterator[Line]:
    cells = list(map(wording.score_cells, scores))
    headings = wording.SCORE_HEADINGS
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for index, (name, before, after, counts) in enumerate([(*headings[:3], ""), *cells]):
        text = f"  {name:<{widths[0]}}  {before:>{widths[1]}}  {after:>{widths[2]}}  {counts}"
        yield [(text.rstrip(), "" if index else "dim")]


def _diagnostic_lines(diagnostics: Iterable[Diagnostic]) -> Iterator[Line]:
    source = cache(_source_lines)  # for this call only: files change
    for diagnostic in diagnostics:
        style, location = _STYLES[diagnostic.severity], diagnostic.location
        yield [
            (f"{location}: " if location else "", "bold"),
            (diagnostic.code, style),
            (f" {diagnostic.message}", ""),
            (" (warning)" if diagnostic.severity == "warning" else "", "dim"),
        ]
        if location:
            yield from _excerpt(location, source, style)
        yield [("  hint: ", "cyan"), (diagnostic.hint, "")]
        yield []


def _excerpt(location: Location, source: Callable[[str], list[str]], style: str) -> Iterator[Line]:
    lines = source(location.file)
    if not 1 <= location.line <= len(lines) or not (text := lines[location.line - 1]):
        return
    caret = max(location.column - 1, 0)
    start = max(caret - _EXCERPT_LEAD, 0) if len(text) > _EXCERPT_LENGTH else 0
    end = start + _EXCERPT_LENGTH
    before = ("..." if start else "") + text[start:caret]
    after = text[caret:end] + ("..." if end < len(text) else "")
    number = f"  {location.line:>4}"
    yield [(f"{number} | ", "dim"), (before + after, "")]
    yield [(f"{' ' * len(number)} | ", "dim"), (" " * cell_len(wording.printable(before)) + "^", style)]


def _source_lines(file: str) -> list[str]:
    try:
        if not Path(file).is_file():  # reading a pipe again would hang
            return []
        with Path(file).open(encoding="utf-8-sig", errors="replace") as source:
            return source.read(_SOURCE_CHARACTERS).replace("\t", " ").split("\n")
    except OSError:
        return []


def _print(lines: Iterable[Line], file: TextIO) -> None:
    console = Console(file=file)
    console.print(_segments(lines, console), crop=False)


def _segments(lines: Iterable[Line], console: Console) -> Segments:
    """Segments skip rich's layout: nothing is wrapped, and thousands of lines print at once."""
    encoding = console.encoding
    segments = []
    for line in lines:
        for text, style in line:
            inert = _LOG_COMMAND.sub(_with_last_escaped, wording.printable(text))
            shown = inert.encode(encoding, "backslashreplace").decode(encoding)
            segments.append(Segment(shown, Style.parse(style)))
        segments.append(Segment.line())
    return Segments(segments)


def _with_last_escaped(found: re.Match[str]) -> str:
    return f"{found[0][:-1]}\\u{ord(found[0][-1]):04x}"
