"""`init` and `fmt`."""

from os import PathLike
from pathlib import Path

from cskspec.errors import Diagnostic, RunError
from cskspec.spec import Syntax, format_spec, starter, syntax_of
from cskspec.spec.easyedit import read_settings
from cskspec.storage.files import replacing


def init(path: str | PathLike[str] = "spec.yaml", *, settings: str | PathLike[str] | None = None) -> None:
    """Write a commented spec to start from, in the syntax that the name's ending asks for.

    `settings` names an EasyEdit settings file for MEMIT, which then gives the model and the `edit` section.
    """
    path = Path(path)
    text = starter(syntax_of(path), None if settings is None else read_settings(Path(settings)))
    if path.exists():
        raise RunError(
            Diagnostic("output-exists", f"{path} exists", "Name another file, as in `cskspec init new.yaml`.")
        )
    _write(path, text)


def fmt(path: str | PathLike[str], *, to: Syntax | None = None, write: bool = True) -> str:
    """The spec's tidy text. It replaces the file's own unless `write` is false or `to` names a syntax."""
    path = Path(path)
    text = format_spec(path, to)
    if write and to is None and text.encode() != path.read_bytes():
        _write(path, text)
    return text


def _write(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(text.encode())
