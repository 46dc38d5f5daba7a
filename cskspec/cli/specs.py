"""Commands that need only a spec."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import cskspec
from cskspec.cli.common import Formatted, SpecPath, SpecPaths, app, emit, print_as, say
from cskspec.errors import Diagnostic, SpecError


@app.command()
def init(
    spec: SpecPath = Path("spec.yaml"),
    settings: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="An EasyEdit settings file for MEMIT.")
    ] = None,
) -> None:
    """Write a commented spec to start from."""
    cskspec.init(spec, settings=settings)
    say(f"Wrote {spec}. Edit it, then run: cskspec compile {spec} -o build")


@app.command()
def check(
    specs: SpecPaths,
    patch: Annotated[Path | None, typer.Option(help="Also check that this patch is whole, fresh and passing.")] = None,
    format: Formatted = "text",
) -> None:
    """Find every error that needs no weights."""
    from cskspec.report import terminal

    results = {str(spec): cskspec.check(spec, patch) for spec in specs}
    if format == "text":
        for spec, result in results.items():
            terminal.print_diagnostics(result.diagnostics)
            if result.passed and result.program:
                terminal.print_program(result.program)
            else:
                say(f"{spec}: failed")
    else:
        print_as(format, {spec: result.diagnostics for spec, result in results.items()})
    raise typer.Exit(not all(result.passed for result in results.values()))


@app.command()
def fmt(
    specs: SpecPaths,
    to: Annotated[Literal["yaml", "dsl"] | None, typer.Option(help="Print the spec in this syntax.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Change nothing, and fail if a spec is untidy.")] = False,
) -> None:
    """Tidy specs in place, or print the other syntax."""
    from cskspec.commands.write import holds

    untidy = []
    for spec in specs:
        text = cskspec.fmt(spec, to=to, write=not check)
        if to:
            emit(text)
        elif check and not holds(spec, text):
            untidy.append(Diagnostic("untidy", f"{spec} is not formatted", "Run `cskspec fmt` on it."))
    if untidy:
        raise SpecError(*untidy)
