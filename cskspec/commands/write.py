"""`init` and `fmt`."""

from os import PathLike
from pathlib import Path

from cskspec.errors import Location
from cskspec.spec import Syntax, format_spec, starter, syntax_of
from cskspec.spec.easyedit import read_settings
from cskspec.spec.files import read_text
from cskspec.storage.files import new_file, replacing


def init(path: str | PathLike[str] = "spec.yaml", *, settings: str | PathLike[str] | None = None) -> None:
    """Write a commented spec to start from, in the syntax that the name's ending asks for.

    `settings` names an EasyEdit settings file for MEMIT, which then gives the model and the `edit` section.
    """
    path = Path(path)
    text = starter(syntax_of(path), None if settings is None else read_settings(Path(settings)))
    with new_file(path) as temporary:
        temporary.write_bytes(text.encode())


def fmt(path: str | PathLike[str], *, to: Syntax | None = None, write: bool = True) -> str:
    """The spec's tidy text. It replaces the file's own unless `write` is false or `to` names a syntax."""
    path = Path(path)
    text = format_spec(path, to)
    if write and to is None and not holds(path, text):
        line_end = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8", newline=line_end)
    return text


def holds(path: Path, text: str) -> bool:
    """Line ends and a byte-order mark are an editor's or git's choice, and make no spec untidy."""
    return read_text(path, Location(str(path))) == text
