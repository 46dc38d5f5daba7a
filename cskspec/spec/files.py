"""Reading a user's text files."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.limits import MAX_FILE_BYTES


def read_text(path: Path, named_at: Location) -> str:
    """The file's text, with no byte-order mark and `\\n` for every line end."""

    def refuse(code: str, problem: str, hint: str, location: Location = named_at) -> SpecError:
        return SpecError(Diagnostic(code, f"{str(path)!r} {problem}", hint, location))

    try:
        if not path.is_file():
            problem = "is not a file" if path.exists() else "does not exist"
            raise refuse("file-not-found", problem, "Check the name. A path in a spec is relative to the spec.")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise refuse("too-large", f"is larger than {MAX_FILE_BYTES >> 20} MiB", "Split it into smaller files.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        location = Location(str(path), error.object.count(b"\n", 0, error.start) + 1)
        hint = 'Save it as UTF-8. In a spreadsheet, choose "CSV UTF-8".'
        raise refuse("not-utf8", "is not UTF-8 text", hint, location) from None
    except OSError as error:
        raise refuse("unreadable-file", f"cannot be read: {error.strerror}", "Check its name and rights.") from None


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
