"""What the commands share: the application, common options, and ways to print."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

import cskspec
from cskspec.errors import CskspecError, Diagnostic, machine_errors
from cskspec.process import keep_freed_memory
from cskspec.workers import is_leader

app = typer.Typer(
    help="Compile a spec of model edits into a small, verified patch.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Format = Literal["text", "json", "github", "junit", "markdown"]

SpecPath = Annotated[Path, typer.Argument(metavar="SPEC", help="A .yaml or .csk file.")]
SpecPaths = Annotated[list[Path], typer.Argument(metavar="SPEC...", help=".yaml or .csk files.")]
PatchPath = Annotated[Path, typer.Argument(metavar="PATCH", help="A patch.safetensors that `compile` wrote.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Device = Annotated[str | None, typer.Option(metavar="cpu|cuda|mps", help="By default the best one present.")]
Formatted = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Force = Annotated[bool, typer.Option("--force", help="Accept a patch that failed its gates.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"cskspec {cskspec.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@contextmanager
def working(spec: Path, format: Format) -> Iterator[None]:
    """Long work: show its progress, and give a machine that reads `--format` its errors too."""
    from cskspec.report.terminal import progress_bars

    keep_freed_memory()
    try:
        with machine_errors(), progress_bars() if is_leader() else nullcontext():
            yield
    except CskspecError as error:
        if format != "text" and is_leader():
            print_as(format, {str(spec): error.diagnostics})
        raise


def print_as(format: Literal["json", "github", "junit", "markdown"], found: dict[str, tuple[Diagnostic, ...]]) -> None:
    from cskspec.report.formats import format_diagnostics

    emit(format_diagnostics(found, format))


def emit(document: str) -> None:
    """On stdout as it is, in UTF-8."""
    rest = memoryview(document.encode())
    while rest:  # under PYTHONUNBUFFERED, a disk that fills takes part of a write and raises nothing
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.flush()


def say(text: str) -> None:
    from cskspec.report.terminal import print_text

    print_text(text)
