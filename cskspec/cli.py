"""The command line. Each command calls the API and prints; imports wait until a command needs them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import cskspec
from cskspec.errors import CskspecError, Diagnostic, RunError, SpecError
from cskspec.workers import is_leader

if TYPE_CHECKING:
    from cskspec.report.record import Report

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


@app.command()
def init(spec: SpecPath = Path("spec.yaml")) -> None:
    """Write a commented spec to start from."""
    cskspec.init(spec)
    _say(f"Wrote {spec}. Edit it, then run: cskspec compile {spec} -o build")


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
                _say(f"{spec}: failed")
    else:
        _print_as(format, {spec: result.diagnostics for spec, result in results.items()})
    raise typer.Exit(not all(result.passed for result in results.values()))


@app.command()
def fmt(
    specs: SpecPaths,
    to: Annotated[Literal["yaml", "dsl"] | None, typer.Option(help="Print the spec in this syntax.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Change nothing, and fail if a spec is untidy.")] = False,
) -> None:
    """Tidy specs in place, or print the other syntax."""
    untidy = []
    for spec in specs:
        text = cskspec.fmt(spec, to=to, write=not check)
        if to:
            typer.echo(text.encode(), nl=False)
        elif check and text.encode() != spec.read_bytes():
            untidy.append(Diagnostic("untidy", f"{spec} is not formatted", "Run `cskspec fmt` on it."))
    if untidy:
        raise SpecError(*untidy)


@app.command()
def compile(spec: SpecPath, output: Output = Path("build"), device: Device = None, format: Formatted = "text") -> None:
    """Solve a spec, and write its patch, lock and reports."""
    from cskspec.report import terminal
    from cskspec.spec import resolve

    with _working(spec, format):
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
    with _working(spec, format):
        report = cskspec.verify_patch(spec, patch, device=device)
    _conclude(report, format)


@app.command()
def apply(
    patches: Annotated[list[Path], typer.Argument(metavar="PATCH...", help="In the order they were compiled.")],
    model: Annotated[str, typer.Option(help="The base model's folder or hub id.")],
    output: Output,
    revision: Annotated[str | None, typer.Option(help="A hub branch, tag or commit.")] = None,
    force: Force = False,
) -> None:
    """Write an ordinary model folder with the patches in it."""
    cskspec.apply(patches, model, output, force=force, revision=revision)
    _say(f"Wrote {output}")


@app.command()
def export(patch: PatchPath, output: Output, force: Force = False) -> None:
    """Write a patch as a PEFT LoRA adapter."""
    from cskspec.report import terminal

    terminal.print_diagnostics(cskspec.export(patch, output, force=force))
    _say(f"Wrote {output}")


@app.command()
def inspect(patch: PatchPath) -> None:
    """Say what a patch is, what it changes and what it proved."""
    from cskspec.report import terminal

    terminal.print_header(cskspec.read_header(patch), patch)


@app.command()
def finetune(
    model: Annotated[str, typer.Argument(help="A folder or hub id.")],
    data: Annotated[Path, typer.Argument(help="Statements with labels: CSV, TSV, JSON or JSON Lines.")],
    output: Output,
    epochs: int = 6,
    learning_rate: float = 1e-4,
    batch_size: int = 32,
    seed: int = 0,
    template: str = "{statement}:",
    labels: Annotated[tuple[str, str], typer.Option(metavar="TRUE FALSE")] = (" True", " False"),
    device: Device = None,
) -> None:
    """Make a base model that judges statements."""
    with _working(data, "text"):
        result = cskspec.finetune(
            model,
            data,
            output,
            epochs=epochs,
            learning_rate=learning_rate,
            batch_size=batch_size,
            seed=seed,
            template=template,
            labels=labels,
            device=device,
        )
    _say(f"Wrote {output}: {result.statements:,} statements, last epoch's loss {result.losses[-1]:.3f}")


@contextmanager
def _working(spec: Path, format: Format) -> Iterator[None]:
    """Long work: show its progress, and give a machine that reads `--format` its errors too."""
    from cskspec.report.terminal import progress_bars

    try:
        with progress_bars() if is_leader() else nullcontext():
            yield
    except CskspecError as error:
        if format != "text" and is_leader():
            _print_as(format, {str(spec): error.diagnostics})
        raise


def _conclude(report: "Report", format: Format, output: Path | None = None) -> None:
    from cskspec.report import formats, terminal

    if not is_leader():
        return
    if format == "text":
        terminal.print_verdict(report, output)
    else:
        typer.echo(formats.format_report(report, format).encode(), nl=False)
    raise typer.Exit(not report.passed)


def _print_as(format: Literal["json", "github", "junit", "markdown"], found: dict[str, tuple[Diagnostic, ...]]) -> None:
    from cskspec.report.formats import format_diagnostics

    typer.echo(format_diagnostics(found, format).encode(), nl=False)


def _say(text: str) -> None:
    from cskspec.report.terminal import print_text

    print_text(text)


def main() -> None:
    try:
        app()
    except MemoryError:
        _fail(RunError(Diagnostic("out-of-memory", "the machine ran out of memory", "Use a smaller model or dtype.")))
    except CskspecError as error:
        _fail(error)


def _fail(error: CskspecError) -> None:
    from cskspec.report.terminal import print_diagnostics

    if is_leader():
        print_diagnostics(error.diagnostics)
    sys.exit(error.exit_status)
