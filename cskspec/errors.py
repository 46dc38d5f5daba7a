"""The one way that cskspec tells a user what is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple


class Location(NamedTuple):
    """A place in a spec or a data file. Lines and columns count from one."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    code: str  # stable and kebab-case; docs/errors.md lists them all
    message: str
    hint: str
    location: Location | None = None
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return f"{place}{self.code} {self.message}"


class CskspecError(Exception):
    """A failure that the user can act on. The command line prints its diagnostics, never a traceback."""

    exit_status: ClassVar[int]

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(f"{diagnostic}\n  hint: {diagnostic.hint}" for diagnostic in self.diagnostics)


class SpecError(CskspecError):
    """The spec or its data is wrong, or a patch did not pass."""

    exit_status = 1


class RunError(CskspecError):
    """The work could not run: a missing model, an absent device, a full disk."""

    exit_status = 2


@contextmanager
def machine_errors() -> Iterator[None]:
    """What the machine can refuse anywhere, in a library or on stdout, as a diagnostic."""
    try:
        yield
    except MemoryError as error:
        hint = "Use a smaller model or dtype."
        raise RunError(Diagnostic("out-of-memory", "the machine ran out of memory", hint)) from error
    except BrokenPipeError:  # as after `| head`, which is no fault
        raise
    except OSError as error:
        hint = "Check that the disks have room, the temporary folder's too, and that you may use the file."
        raise RunError(Diagnostic("system-error", f"the system refused: {error}", hint)) from error
