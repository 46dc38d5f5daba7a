"""A spec's text with some keys of `edit` set, for a new place and perhaps the other syntax."""

import os
from collections.abc import Mapping
from pathlib import Path

from cskspec.spec import Syntax
from cskspec.spec.document import Comment, Map, Seq
from cskspec.spec.dsl_reader import dsl_comments, read_dsl
from cskspec.spec.dsl_writer import dsl_lines
from cskspec.spec.layout import join_lines
from cskspec.spec.yaml_reader import read_yaml, yaml_comments
from cskspec.spec.yaml_writer import yaml_lines

_READERS = {"yaml": (read_yaml, yaml_comments), "dsl": (read_dsl, dsl_comments)}
_WRITERS = {"yaml": yaml_lines, "dsl": dsl_lines}


def pinned(tidy: str, syntax: Syntax, pins: Mapping[str, str], to: Syntax, old: Path, new: Path) -> str:
    """`tidy` is text that the formatter wrote, so it has no aliases. Its paths move from folder `old` to `new`."""
    read, comments_of = _READERS[syntax]
    root, source = read(tidy, "").root, tidy.split("\n")
    _pin(root, pins, len(source) + 1)
    if old.resolve() != new.resolve():
        _move_paths(root, old, new)

    lines = list(_WRITERS[to](root))
    comments = [each if each.trailing else each._replace(text=source[each.line - 1]) for each in comments_of(tidy)]
    headings = {place[0] for place in root.places.values()}
    starts = headings.union([line.source for line in lines], [comment.line for comment in comments])
    blanks = [Comment(number, "", False) for number, line in enumerate(source, 1) if not line and number + 1 in starts]
    return join_lines(lines, sorted(comments + blanks), headings)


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
    sections = (section for section in root.values() if isinstance(section, Seq))
    for holder, key in [(root["edit"], "statistics_text"), *((each, "file") for part in sections for each in part)]:
        if isinstance(holder, Map) and holder.get(key):
            holder[key] = moved(holder[key])
