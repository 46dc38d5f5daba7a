"""What both readers produce: dicts, lists and text that remember where they were written."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cskspec.errors import Diagnostic, Location
from cskspec.spec.limits import Problems

Key = str | int
Place = tuple[int, int, int, int]  # line and column of a key, then of its value; a list item is its own key


class Map(dict[str, Any]):
    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: dict[str, Place] = {}

    def put(self, key: str, value: Any, place: Place) -> None:
        self[key] = value
        self.places[key] = place


class Seq(list[Any]):
    __slots__ = ("places",)

    def __init__(self) -> None:
        self.places: list[Place] = []

    def put(self, value: Any, place: Place) -> None:
        self.append(value)
        self.places.append(place)


def child(node: Any, key: Key) -> tuple[Any, Place | None]:
    """The value under `key` and its place, or two Nones if it was not written."""
    if isinstance(node, Map) and isinstance(key, str) and key in node:
        return node[key], node.places[key]
    if isinstance(node, Seq) and isinstance(key, int) and key < len(node):
        return node[key], node.places[key]
    return None, None


class Comment(NamedTuple):
    line: int
    text: str  # from the `#` on
    trailing: bool  # it follows something on its line


@dataclass(slots=True)
class Document:
    file: str
    root: Map = field(default_factory=Map)
    problems: list[Diagnostic] = field(default_factory=Problems)
    complete: bool = True  # False once a part has been left out for being wrong

    def locate(self, path: Iterable[Key], *, key: bool = False) -> Location:
        """Where the value at `path` stands (or its key), else the nearest parent that was written."""
        node, found = self.root, (1, 1, 1, 1)
        for step in path:
            node, place = child(node, step)
            if place is None:
                return Location(self.file, *found[:2])
            found = place
        return Location(self.file, *(found[:2] if key else found[2:]))

    def report(self, code: str, message: str, hint: str, line: int, column: int) -> None:
        self.problems.append(Diagnostic(code, message, hint, Location(self.file, line, column)))

    def report_repeat(self, parent: Map, key: str, line: int, column: int) -> None:
        message = f"{key!r} is given twice; the first is on line {parent.places[key][0]}"
        self.report("repeated-key", message, "Keep one of them, or merge the two.", line, column)
