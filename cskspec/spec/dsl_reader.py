"""DSL text to the same document that the equivalent YAML gives."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from cskspec.spec.document import Comment, Document, Map, Place, Seq
from cskspec.spec.dsl_parser import Atom, Declaration, Items, LineError, Pair, Pairs, Value, parse_line, split_line
from cskspec.spec.gates import GATES, SIGNS
from cskspec.spec.limits import require_few_lines

_STRINGS = json.JSONDecoder(strict=False)
_ENTRY_LINE = re.compile(r"^[ \t]*(?:fix|keep|test)", re.MULTILINE)
_SPAN = re.compile(r"\[[^\]]*\]")


def read_dsl(text: str, file: str) -> Document:
    reader = _Reader(file)
    require_few_lines(_ENTRY_LINE, text, file)
    for number, line in enumerate(text.split("\n"), 1):
        if line:
            reader.read_line(number, line)
    if "fix" not in reader.document.root:
        reader.document.root.put("fix", None, (1, 1, 1, 1))
    return reader.document


def dsl_comments(text: str) -> Iterator[Comment]:
    for number, line in enumerate(text.split("\n"), 1):
        if "#" in line and len(pieces := split_line(line)) > 1 and pieces[-2].startswith("#"):
            yield Comment(number, pieces[-2].rstrip(), trailing=not line.lstrip().startswith("#"))


class _Reader:
    def __init__(self, file: str) -> None:
        self.document = Document(file)
        self.entry: Map | None = None  # the one that an `also` line belongs to
        self.line = 0
        self.pieces: list[str] = []
        self.columns: list[int] = []  # where each piece starts

    def read_line(self, number: int, line: str) -> None:
        self.line, self.pieces = number, split_line(line)
        self.columns = list(accumulate(map(len, self.pieces), initial=1))
        try:
            if declaration := parse_line(self.pieces):
                self.declare(declaration)
        except LineError as error:
            self.document.report("syntax", error.message, error.hint, number, error.column)
            self.document.complete = False
            self.entry = Map()  # its `also` lines are no further mistakes

    def declare(self, declaration: Declaration) -> None:
        keyword, body, comparison = declaration
        name, root, place = keyword.word or "", self.document.root, self.place(keyword, body)
        if name == "also":
            self.add_wording(self.build(body), place)
            return
        self.entry = None
        if name in ("base", "fix", "keep", "test"):  # each line adds an item
            item = self.build(body)
            self.entry = None if name == "base" else item
            if name not in root:
                root.put(name, Seq(), place)
            root[name].put(item, place)
        elif name in ("model", "version") or not isinstance(body, Pairs):
            self.fill(root, [Pair(keyword, body)])
        else:  # these sections may take several lines
            if comparison:
                self.check_direction(body.pairs[0].key.word or "", comparison)
            if name not in root:
                root.put(name, Map(), place)
            self.fill(root[name], body.pairs)

    def add_wording(self, text: str, place: Place) -> None:
        if self.entry is None:
            raise LineError("`also` follows no entry", "Put it on the line after a fix, keep or test.", place[1])
        if "also" not in self.entry:
            self.entry.put("also", Seq(), place)
        if isinstance(self.entry["also"], Seq):
            self.entry["also"].put(text, place)
        else:
            self.document.report_repeat(self.entry, "also", *place[:2])

    def check_direction(self, gate: str, comparison: Atom) -> None:
        if gate in GATES and comparison.word != (sign := SIGNS[GATES[gate].direction]):
            message, hint = f"the comparison for `{gate}` points the wrong way", f"Write `{gate} {sign}`."
            self.document.report("wrong-direction", message, hint, *self.place(comparison, comparison)[:2])

    def build(self, value: Value) -> Any:
        if isinstance(value, Atom):
            return None if value.word == "null" else self.text(value)
        if isinstance(value, Items):
            items = Seq()
            for item in value.values:
                items.put(self.build(item), self.place(item, item))
            return items
        return self.fill(Map(), value.pairs)

    def fill(self, node: Map, pairs: list[Pair]) -> Map:
        for key, value in pairs:
            name, place = key.word or self.text(key), self.place(key, value)
            if name in node:
                self.document.report_repeat(node, name, *place[:2])
            else:
                node.put(name, self.build(value), place)
        return node

    def text(self, atom: Atom) -> str:
        if atom.word is not None:
            return atom.word
        piece = self.pieces[atom.piece]
        if piece[0] == "[":
            return " ".join(_SPAN.findall(piece))
        try:
            text: str = _STRINGS.raw_decode(piece)[0]
        except json.JSONDecodeError as error:
            message = "this text is not closed" if error.pos == 0 else "this escape is not known"
            hint = r'End the text with " on the same line. Inside it, write \" for a quote and \\ for a backslash.'
            raise LineError(message, hint, self.columns[atom.piece] + error.pos) from None
        return text

    def place(self, key: Value, value: Value) -> Place:
        first = key if isinstance(key, Atom) else key.start
        second = value if isinstance(value, Atom) else value.start
        columns = self.columns
        return self.line, columns[first.piece] + first.offset, self.line, columns[second.piece] + second.offset
