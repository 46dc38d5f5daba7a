"""The command line. Each command calls the API and prints; imports wait until a command needs them."""

import sys
from contextlib import nullcontext, suppress
from importlib import import_module

from cskspec.cli.common import app
from cskspec.errors import CskspecError, RunError, machine_errors
from cskspec.process import unwinding_on_kill
from cskspec.workers import is_alone, is_leader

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
        # torchrun kills the others when one process fails, and one that waits for it in native code runs no handler.
        with unwinding_on_kill() if is_alone() else nullcontext(), machine_errors():
            app()
    except CskspecError as error:
        _fail(error)


def _fail(error: CskspecError) -> None:
    from cskspec.report.terminal import print_diagnostics

    if is_leader() or isinstance(error, RunError):  # which may be one process's alone
        print_diagnostics(error.diagnostics)
    try:
        sys.stdout.flush()
    except OSError:  # Python would try again as it ends, and put its own status in place of ours
        with suppress(OSError):
            sys.stdout.close()
    sys.exit(error.exit_status)
