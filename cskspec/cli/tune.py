"""`cskspec tune`"""

from pathlib import Path
from typing import Annotated

import typer

import cskspec
from cskspec.cli.common import Device, SpecPath, app, say, working
from cskspec.workers import is_leader


@app.command()
def tune(
    spec: SpecPath,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The spec to write or replace. By default a new file."),
    ] = None,
    trials: Annotated[int, typer.Option(metavar="N", help="In all, counting those of earlier runs.")] = 30,
    device: Device = None,
) -> None:
    """Search the token, layers and settings, and write the winner as a spec."""
    from cskspec.report import terminal

    with working(spec, "text"):
        tuning = cskspec.tune(spec, output, trials=trials, device=device)
    if is_leader():
        for line in (*tuning.table(), "", tuning.summary()):
            say(line)
        terminal.print_diagnostics(tuning.warnings)
        say(f"Wrote {tuning.spec}")
