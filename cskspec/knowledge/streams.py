"""Text files too large to hold, gzipped or not."""

import codecs
import gzip
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.progress import track
from cskspec.spec.files import not_utf8
from cskspec.storage.cache import content_hash
from cskspec.storage.fingerprint import remembered
from cskspec.storage.layout import read_chunks

MAX_LINE_BYTES = 1 << 20
_IF_PACKED = "If it is gzipped, end its name in .gz."


def read_lines(path: Path, task: str | None = None) -> Generator[str, None, None]:
    """The lines with their ends. `task` names the work on the progress display."""
    with _reading(path), path.open("rb") as file, track(task, path.stat().st_size) as advance:
        stream = gzip.GzipFile(fileobj=file) if is_gzipped(path) else file
        first_line, position = 1, 0
        rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
        if b"\0" in rest:  # UTF-16 with no byte-order mark
            raise not_utf8(path, 1, _IF_PACKED)
        while (block := stream.read(MAX_LINE_BYTES)) or rest:
            lines = (rest + block).splitlines(keepends=True)
            if len(lines[0]) > MAX_LINE_BYTES:
                message = f"this line is longer than {MAX_LINE_BYTES >> 20} MiB"
                location = Location(str(path), first_line)
                raise SpecError(Diagnostic("too-large", message, "Put one record on each line.", location))
            rest = lines.pop() if block else b""  # which may go on in the next block
            try:
                yield from map(bytes.decode, lines)
            except UnicodeDecodeError as error:
                raise not_utf8(path, first_line + lines.index(error.object), _IF_PACKED) from None
            advance(file.tell() - position)
            first_line, position = first_line + len(lines), file.tell()


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def file_hash(path: Path) -> str:
    """Names the content. The file is read again only when it has changed."""
    with _reading(path):
        return remembered("file-hashes", [path], lambda: content_hash(read_chunks(path, 0, path.stat().st_size)))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    def refuse(code: str, problem: str, hint: str) -> SpecError:
        return SpecError(Diagnostic(code, f"{str(path)!r} {problem}", hint, Location(str(path))))

    try:
        if not path.is_file():
            raise refuse("file-not-found", "is not a file" if path.exists() else "does not exist", "Check the name.")
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error):
        hint = "Download it again, or take .gz off its name if it is unpacked already."
        raise refuse("unreadable-file", "is cut short, damaged or not gzipped", hint) from None
    except OSError as error:
        raise refuse("unreadable-file", f"cannot be read: {error.strerror}", "Check its name and rights.") from None
