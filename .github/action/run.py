"""The action's work. It calls the API, so that one measurement gives the log, annotations, summary and JUnit report."""

import glob
import os
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import NoReturn

import cskspec
from cskspec.errors import machine_errors
from cskspec.process import keep_freed_memory
from cskspec.report import terminal
from cskspec.report.formats import Format, format_diagnostics, format_report

Outcome = tuple[int, Callable[[Format], str]]  # the exit status, and the findings in any format


def check(patterns: list[str], patch: str) -> Outcome:
    # A pattern that matches nothing stays, and is reported as a missing file.
    specs = [spec for pattern in patterns for spec in sorted(glob.glob(pattern, recursive=True)) or [pattern]]  # noqa: PTH207
    results = {spec: cskspec.check(spec, patch or None) for spec in specs}
    for result in results.values():
        terminal.print_diagnostics(result.diagnostics)
        if result.passed and result.program:
            terminal.print_program(result.program)
    failed = not all(result.passed for result in results.values())
    return int(failed), partial(format_diagnostics, {spec: result.diagnostics for spec, result in results.items()})


def measure(spec: str, patch: str, output: Path | None) -> Outcome:
    """Compile into `output`, or with none, verify `patch`."""
    keep_freed_memory()
    try:
        with machine_errors(), terminal.progress_bars():
            report = cskspec.compile(spec, output) if output else cskspec.verify_patch(spec, patch)
    except cskspec.CskspecError as error:
        terminal.print_diagnostics(error.diagnostics)
        return error.exit_status, partial(format_diagnostics, {spec: error.diagnostics})
    terminal.print_verdict(report, output)
    return int(not report.passed), partial(format_report, report)


@contextmanager
def plain_log() -> Iterator[None]:
    """The log quotes specs and models, whose words the runner must not take for commands."""
    token = secrets.token_hex()
    print(f"::stop-commands::{token}")
    try:
        yield
    finally:
        print(f"::{token}::")


def publish(render: Callable[[Format], str]) -> None:
    sys.stdout.buffer.write(render("github").encode())
    junit = Path(mkdtemp(prefix="cskspec-", dir=os.environ["RUNNER_TEMP"]), "junit.xml")
    junit.write_text(render("junit"), encoding="utf-8")
    for variable, text in (("GITHUB_STEP_SUMMARY", render("markdown")), ("GITHUB_OUTPUT", f"junit={junit}\n")):
        with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
            file.write(text)


def refuse(message: str) -> NoReturn:
    print(f"::error title=cskspec::{message}")
    sys.exit(cskspec.RunError.exit_status)


def main() -> None:
    os.environ.setdefault("CSKSPEC_ROOT", os.environ["GITHUB_WORKSPACE"])  # the spec may be a stranger's
    command, patch, output = os.environ["COMMAND"], os.environ["PATCH"].strip(), Path(os.environ["OUTPUT"])
    specs = [line.strip() for line in os.environ["SPEC"].splitlines() if line.strip()]
    if not specs:
        refuse("the input `spec` is missing")
    if command != "check" and len(specs) > 1:
        refuse("verify and compile take one spec; use a matrix for several")
    if command == "verify" and not patch:
        refuse("verify needs the input `patch`")
    if command == "compile" and patch:
        refuse("compile takes no `patch`; it writes one into `output`")
    with plain_log():
        if command == "check":
            status, render = check(specs, patch)
        else:
            status, render = measure(specs[0], patch, output if command == "compile" else None)
    publish(render)
    sys.exit(status)


if __name__ == "__main__":
    main()
