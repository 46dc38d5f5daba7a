"""`compare`: puts reports side by side."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cskspec.errors import Diagnostic
from cskspec.report.comparison import Comparison, read_comparison
from cskspec.report.comparison_table import TableFormat, render_table
from cskspec.storage.claims import Claim
from cskspec.storage.files import write_together

PLOT = "comparison.png"
TABLES: dict[str, TableFormat] = {"comparison.json": "json", "comparison.md": "markdown", "comparison.csv": "csv"}
_FILES = Claim("comparison.json", ("reports", "failed_gates"), (*TABLES, PLOT))


def compare(reports: Iterable[str | PathLike[str]], output: str | PathLike[str] | None = None) -> Comparison:
    """Read `report.json` files, or the folders that hold them. Write the table and the plot into `output`, if given."""
    given = [reports] if isinstance(reports, str | PathLike) else reports
    comparison = read_comparison([Path(report) for report in given])
    return comparison if output is None else _written(comparison, Path(output))


def _written(comparison: Comparison, folder: Path) -> Comparison:
    from cskspec.report.comparison_plot import is_plottable, render_plot  # matplotlib takes a while to load

    plotted = any(map(is_plottable, comparison.runs))
    if left_out := [run.name for run in comparison.runs if not is_plottable(run)]:
        outcome = "the plot leaves them out" if plotted else "there is no plot"
        message = f"some reports lack `efficacy` or `relapse`, so {outcome}: {', '.join(left_out)}"
        hint = "Efficacy needs a mistake under `fix`, and relapse needs `test` entries that the base model gets right."
        warning = Diagnostic("not-plotted", message, hint, severity="warning")
        comparison = replace(comparison, warnings=(*comparison.warnings, warning))

    tables = {name: render_table(comparison, format).encode() for name, format in TABLES.items()}
    plot = render_plot(comparison.runs) if plotted else None  # an earlier plot would pass for this table's
    _FILES.require(folder)
    write_together(folder, {**tables, PLOT: plot})
    return comparison
