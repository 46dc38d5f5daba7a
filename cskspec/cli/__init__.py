"""The command line. Each command calls the API and prints; imports wait until a command needs them."""

import sys
from importlib import import_module

from cskspec.cli.common import app
from cskspec.errors import CskspecError, Diagnostic, RunError
from cskspec.workers import is_leader

for _module in (
    "specs",
    "patches",
    "trace",
    "tune",
    "probe",
    "compare",
    "diagnose",
    "studio",
    "finetune",
    "mend",
    "schema",
):  # in `--help`'s order
    import_module(f"cskspec.cli.{_module}")


def main() -> None:
    try:
        app()
    except MemoryError:
        _fail(RunError(Diagnostic("out-of-memory", "the machine ran out of memory", "Use a smaller model or dtype.")))
    except CskspecError as error:
        _fail(error)


def _fail(error: CskspecError) -> None:
    from cskspec.report.terminal import print_diagnostics

    if is_leader() or isinstance(error, RunError):  # which may be one process's alone
        print_diagnostics(error.diagnostics)
    sys.exit(error.exit_status)
