"""`cskspec compare`"""

import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

import cskspec
from cskspec.cli.common import app, emit, say


@app.command()
def compare(
    reports: Annotated[list[Path], typer.Argument(metavar="REPORT...", help="report.json files, or their folders.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write the table and a plot here.")
    ] = None,
    format: Annotated[
        Literal["text", "markdown", "json", "csv"], typer.Option(help="How to print the table.")
    ] = "text",
) -> None:
    """Put several reports side by side."""
    from cskspec.report.comparison_table import render_table
    from cskspec.report.terminal import print_diagnostics

    comparison = cskspec.compare(reports, output)
    print_diagnostics(comparison.warnings)
    table = render_table(comparison, format, shutil.get_terminal_size((120, 24)).columns)
    if format != "text":
        emit(table)
        return
    for line in table.splitlines():
        say(line)
    if output:
        say("")
        say(f"Wrote {output}")
