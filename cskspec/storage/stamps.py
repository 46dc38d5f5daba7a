"""Noticing that a file was replaced between its check and its use, as by a compile or a trainer that ran meanwhile."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from cskspec.errors import Diagnostic, RunError


class Stamp(NamedTuple):
    file: Path
    state: tuple[int, int, int] | None  # None for a file that is not there

    @classmethod
    def of(cls, file: Path) -> Self:
        try:
            found = file.stat()
        except OSError:
            return cls(file, None)
        return cls(file, (found.st_ino, found.st_size, found.st_mtime_ns))


@contextmanager
def unchanged(*stamps: Stamp) -> Iterator[None]:
    """Fail at the end of the block if a file is not as it was stamped. That is also the cause of any error in it."""
    try:
        yield
    except Exception:
        _require_same(stamps)
        raise
    _require_same(stamps)


def _require_same(stamps: tuple[Stamp, ...]) -> None:
    for stamp in stamps:
        if Stamp.of(stamp.file) != stamp:
            hint = "Wait for whatever is writing it, and run again."
            raise RunError(Diagnostic("file-changed", f"{stamp.file} changed while it was in use", hint))
