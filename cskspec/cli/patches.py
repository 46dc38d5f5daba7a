"""Commands that make, measure and ship patches."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import cskspec
from cskspec.cli.common import Device, Force, Format, Formatted, Output, PatchPath, SpecPath, app, emit, say, working
from cskspec.workers import is_leader

if TYPE_CHECKING:
    from cskspec.report.record import Report

Patches = Annotated[list[Path], typer.Argument(metavar="PATCH...", help="In the order they were compiled.")]


@app.command()
def compile(spec: SpecPath, output: Output = Path("build"), device: Device = None, format: Formatted = "text") -> None:
    """Solve a spec, and write its patch, lock and reports."""
    from cskspec.report import terminal
    from cskspec.spec import resolve

    with working(spec, format):
        loaded = cskspec.load_spec(spec)
        if format == "text" and is_leader():
            terminal.print_program(resolve(loaded))
        report = cskspec.compile(loaded, output, device=device)
    _conclude(report, format, output)


@app.command()
def verify(
    spec: SpecPath,
    patch: Annotated[Path, typer.Option(help="The patch to measure.")],
    device: Device = None,
    format: Formatted = "text",
) -> None:
    """Measure a spec's gates again on an existing patch."""
    with working(spec, format):
        report = cskspec.verify_patch(spec, patch, device=device)
    _conclude(report, format)


@app.command()
def apply(
    patches: Patches,
    model: Annotated[str, typer.Option(help="The base model's folder or hub id.")],
    output: Output,
    revision: Annotated[str | None, typer.Option(help="A hub branch, tag or commit.")] = None,
    force: Force = False,
) -> None:
    """Write an ordinary model folder with the patches in it."""
    cskspec.apply(patches, model, output, force=force, revision=revision)
    say(f"Wrote {output}")


@app.command()
def export(patches: Patches, output: Output, force: Force = False) -> None:
    """Write a patch, or a stack of them, as one PEFT LoRA adapter."""
    from cskspec.report import terminal

    terminal.print_diagnostics(cskspec.export(patches, output, force=force))
    say(f"Wrote {output}")


@app.command()
def inspect(patch: PatchPath) -> None:
    """Say what a patch is, what it changes and what it proved."""
    from cskspec.report import terminal

    terminal.print_header(cskspec.read_header(patch), patch)


def _conclude(report: "Report", format: Format, output: Path | None = None) -> None:
    from cskspec.report import formats, terminal

    if not is_leader():
        return
    if format == "text":
        terminal.print_verdict(report, output)
    else:
        emit(formats.format_report(report, format))
    raise typer.Exit(not report.passed)
