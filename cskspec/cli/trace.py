"""`cskspec trace`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import cskspec
from cskspec.cli.common import Device, Output, SpecPath, app, say, working
from cskspec.workers import is_leader

_KINDS = "hidden|mlp|attention|severed_mlp|severed_attention"


@app.command()
def trace(
    spec: SpecPath,
    output: Output = Path("trace"),
    patch: Annotated[Path | None, typer.Option(help="Trace the entries that it fixed, before and after it.")] = None,
    statements: Annotated[int, typer.Option(metavar="N", help="The most entries to trace.")] = 32,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="subject|verb|object|last", help="What to corrupt; repeat it for several. [default: all]"),
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(metavar=_KINDS, help="What to restore; repeat it for several. [default: all]")
    ] = None,
    samples: Annotated[int, typer.Option(metavar="N", help="Draws of noise for each entry and role.")] = 10,
    pmi: Annotated[bool, typer.Option("--pmi", help="Divide by the labels' probabilities with no statement.")] = False,
    device: Device = None,
) -> None:
    """Find which layers carry the answers, as data, pictures and a page."""
    from cskspec.report import terminal, trace_wording
    from cskspec.spec import resolve

    with working(spec, "text"):
        loaded = cskspec.load_spec(spec)
        if is_leader():
            terminal.print_program(resolve(loaded))
        names: dict[str, Any] = {"roles": role or (), "kinds": kind or ()}  # which the API checks
        report = cskspec.causal_trace(
            loaded, output, patch=patch, device=device, statements=statements, samples=samples, pmi=pmi, **names
        )
    if is_leader():
        for line in trace_wording.terminal_lines(report, output):
            say(line)
