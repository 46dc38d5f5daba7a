"""A spec's text with some keys of `edit` set, for a new place and perhaps the other syntax."""

import os
from collections.abc import Mapping
from pathlib import Path

from cskspec.spec import Syntax
from cskspec.spec.document import Map, Seq
from cskspec.spec.dsl_reader import read_dsl
from cskspec.spec.formatting import format_document
from cskspec.spec.yaml_reader import read_yaml

_READERS = {"yaml": read_yaml, "dsl": read_dsl}


def pinned(tidy: str, syntax: Syntax, pins: Mapping[str, str], to: Syntax, old: Path, new: Path) -> str:
    """`tidy` is text that the formatter wrote, so it has no aliases. Its paths move from folder `old` to `new`."""
    document = _READERS[syntax](tidy, "")
    _pin(document.root, pins, tidy.count("\n") + 2)
    if old.resolve() != new.resolve():
        _move_paths(document.root, old, new)
    return format_document(document, tidy, syntax, to)


def _pin(root: Map, pins: Mapping[str, str], spare_line: int) -> None:
    """A key that is written keeps its line, and so its comment. A new one joins the section's last."""
    if not root.get("edit"):
        root.put("edit", Map(), root.places.get("edit", (spare_line, 1, spare_line, 1)))
    edit = root["edit"]
    last = max([root.places["edit"], *edit.places.values()])
    for key, value in pins.items():
        edit.put(key, value, edit.places.get(key, last))


def _move_paths(root: Map, old: Path, new: Path) -> None:
    def moved(name: str) -> str:
        if Path(name).is_absolute():
            return name
        path = old / name  # its last part stays as it is, since a link may lead to a file with another ending
        return Path(os.path.relpath(path.parent.resolve() / path.name, new.resolve())).as_posix()

    holder, key = (root["model"], "name") if isinstance(root["model"], Map) else (root, "model")
    if (old / holder[key]).is_dir():  # and so no hub id
        name = moved(holder[key])
        holder[key] = name if name.startswith(".") or Path(name).is_absolute() else f"./{name}"
    if isinstance(base := root.get("base"), Seq):
        base[:] = map(moved, base)
    elif base:
        root["base"] = moved(base)
    sections = (section for section in root.values() if isinstance(section, Seq))
    for holder, key in [(root["edit"], "statistics_text"), *((each, "file") for part in sections for each in part)]:
        if isinstance(holder, Map) and holder.get(key):
            holder[key] = moved(holder[key])
