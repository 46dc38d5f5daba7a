"""Reading a user's files."""

import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.limits import MAX_FILE_BYTES


class HashedFile(NamedTuple):
    path: Path
    checksum: str


def read_text(path: Path, named_at: Location) -> str:
    """The file's text, with no byte-order mark and `\\n` for every line end."""
    with _reading(path, named_at):
        if path.stat().st_size > MAX_FILE_BYTES:
            problem = f"is larger than {MAX_FILE_BYTES >> 20} MiB"
            raise _refusal("too-large", path, problem, "Split it into smaller files.", named_at)
        try:
            return path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            location = Location(str(path), error.object.count(b"\n", 0, error.start) + 1)
            hint = 'Save it as UTF-8. In a spreadsheet, choose "CSV UTF-8".'
            raise _refusal("not-utf8", path, "is not UTF-8 text", hint, location) from None


def hashed(path: Path, named_at: Location) -> HashedFile:
    with _reading(path, named_at), path.open("rb") as stream:
        return HashedFile(path, hashlib.file_digest(stream, "sha256").hexdigest())


@contextmanager
def _reading(path: Path, named_at: Location) -> Iterator[None]:
    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            hint = "Check the name. A path in a spec is relative to the spec."
            raise _refusal("file-not-found", path, problem, hint, named_at)
        yield
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
        raise _refusal("unreadable-file", path, problem, "Check its name and rights.", named_at) from None


def _refusal(code: str, path: Path, problem: str, hint: str, location: Location) -> SpecError:
    return SpecError(Diagnostic(code, f"{str(path)!r} {problem}", hint, location))


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes millions of objects and no garbage, which the cycle collector would walk again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if not gc.get_freeze_count():  # into the oldest generation, or the next allocation would walk them all
                gc.freeze()
                gc.unfreeze()
            gc.enable()
