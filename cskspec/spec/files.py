"""Reading a user's files."""

import gc
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.limits import MAX_FILE_BYTES


class HashedFile(NamedTuple):
    path: Path
    checksum: str


def read_text(path: Path, named_at: Location, limit: int = MAX_FILE_BYTES) -> str:
    """The file's text, with no byte-order mark and `\\n` for every line end."""
    with _reading(path, named_at):
        if path.stat().st_size > limit:
            hint = "Move its entries into several data files, or use fewer."
            raise _refusal("too-large", path, f"is larger than {limit >> 20} MiB", hint, named_at)
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise not_utf8(path, error.object.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text[:2]:  # UTF-16 with no byte-order mark decodes, but with a NUL beside each letter
        raise not_utf8(path, 1)
    return text


def not_utf8(path: Path, line: int, advice: str = 'In a spreadsheet, choose "CSV UTF-8".') -> SpecError:
    return _refusal("not-utf8", path, "is not UTF-8 text", f"Save it as UTF-8. {advice}", Location(str(path), line))


def hashed(path: Path, named_at: Location) -> HashedFile:
    with _reading(path, named_at), path.open("rb") as stream:
        return HashedFile(path, hashlib.file_digest(stream, "sha256").hexdigest())


def require_inside_root(path: Path, named_at: Location) -> None:
    """Errors and reports quote the files that a spec names, so CSKSPEC_ROOT keeps a stranger's spec to its checkout."""
    if not (given := os.environ.get("CSKSPEC_ROOT")) or "\0" in str(path):  # no file has such a name
        return
    root, target = (Path(os.path.realpath(each)) for each in (given, path))  # `resolve` raises at a loop of links
    # A checkout's `.git` can hold the token that fetched it.
    if not target.is_relative_to(root) or ".git" in map(str.lower, target.relative_to(root).parts):
        message = f"{str(path)!r} leads out of the folder that CSKSPEC_ROOT names, or into its .git"
        hint = "Put the file itself in that folder, or name a wider one."
        # A place in the file would get its line printed.
        raise SpecError(Diagnostic("outside-root", message, hint, None if Path(named_at.file) == path else named_at))


@contextmanager
def _reading(path: Path, named_at: Location) -> Iterator[None]:
    require_inside_root(path, named_at)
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
