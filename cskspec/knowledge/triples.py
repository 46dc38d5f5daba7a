"""The triples in ConceptNet's assertions file, or in any table of them, one at a time."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.knowledge.streams import read_lines
from cskspec.spec.characters import composed
from cskspec.spec.tables import folded, is_furniture, unreadable_row

if TYPE_CHECKING:
    from _csv import Reader

_OPENING_LINES = 50  # which tell the file's layout
_NAMES = (  # for each field of a triple, in order of preference
    ("head", "subject", "start", "head_event", "node1", "source", "from"),
    ("relation", "rel", "predicate"),
    ("tail", "object", "end", "tail_event", "node2", "target", "to"),
    ("weight", "score"),
)
_ASSERTION = re.compile(r"/a/[^\t]*\t/r/")
_WEIGHT = re.compile(r'"weight": *([^,}]*)')
_LIKE_A_RELATION = re.compile(r"/r/.+|[A-Za-z][a-z]*[A-Z][A-Za-z]*")
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_SHAPE = "Give a head, a relation and a tail on each line, with tabs or commas between them."


class Triple(NamedTuple):
    head: str
    relation: str
    tail: str
    weight: float = 1.0


class _Layout(NamedTuple):
    """The column of each field."""

    head: int
    relation: int
    tail: int
    weight: int | None


def read_triples(path: Path, task: str | None = None) -> Iterator[Triple]:
    """Those that say something in English: both ends are there, and the weight is above zero."""
    rest = read_lines(path, task)
    try:
        opening = list(islice(rest, _OPENING_LINES))
        lines = chain(opening, rest)
        is_conceptnet = any(map(_ASSERTION.match, opening))
        for triple in _assertions(lines, str(path)) if is_conceptnet else _table(lines, opening, str(path)):
            if triple.head and triple.tail and triple.weight > 0:
                yield triple
    finally:
        rest.close()


def _assertions(lines: Iterable[str], file: str) -> Iterator[Triple]:
    for number, line in enumerate(lines, 1):
        if line.count("\t/c/en/") == 2:  # nine lines in ten end here
            cells = line.split("\t")
            if len(cells) < 5:
                message = f"this assertion has {len(cells)} columns, not five"
                raise SpecError(Diagnostic("bad-row", message, "Download the file again.", Location(file, number)))
            weight = _WEIGHT.search(cells[4])
            yield _triple(cells[2], cells[1], cells[3], weight[1] if weight else "", file, number)


def _table(lines: Iterable[str], opening: list[str], file: str) -> Iterator[Triple]:
    line = 1
    header: list[str] = []
    try:
        delimiter, layout, first_row = _find_layout(opening, file)
        needed = max(layout.head, layout.relation, layout.tail) + 1
        reader = _reader(lines, delimiter)
        for row, cells in enumerate(reader):
            if row == first_row - 1:
                header = [_bare(cell) for cell in cells]
            elif row >= first_row and not is_furniture(cells, header):
                if len(cells) < needed or not cells[layout.relation].strip():
                    raise SpecError(Diagnostic("bad-row", "this row is not a triple", _SHAPE, Location(file, line)))
                weight = cells[layout.weight] if layout.weight is not None and layout.weight < len(cells) else ""
                yield _triple(cells[layout.head], cells[layout.relation], cells[layout.tail], weight, file, line)
            line = reader.line_num + 1
    except csv.Error as error:
        raise SpecError(unreadable_row(error, Location(file, line))) from None


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> "Reader":
    # Published tab-separated files quote nothing, and a stray quote there would swallow the lines after it.
    quoting: Literal[0, 3] = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict)


def _find_layout(opening: list[str], file: str) -> tuple[str, _Layout, int]:
    """The delimiter, the columns, and how many rows stand above the first triple."""
    readings = {delimiter: list(_reader(opening, delimiter, strict=False)) for delimiter in "\t,;|"}
    for delimiter, rows in readings.items():
        for index, cells in enumerate(rows):
            names = [folded(_bare(cell)) for cell in cells]
            head, relation, tail, weight = (
                next((names.index(name) for name in usual if name in names), None) for usual in _NAMES
            )
            if head is not None and relation is not None and tail is not None:
                return delimiter, _Layout(head, relation, tail, weight), index + 1

    delimiter = max(readings, key=lambda each: sum(len(cells) >= 3 for cells in readings[each]))
    rows = [[_bare(cell) for cell in cells] for cells in readings[delimiter] if len(cells) >= 3 and any(cells)]
    if "".join(opening).lstrip().startswith(("{", "[")) or (not rows and "".join(opening).strip()):
        raise SpecError(Diagnostic("unknown-format", f"{file!r} is not a table of triples", _SHAPE, Location(file)))
    named = [any(folded(cell) in usual for cell in rows[0]) for usual in _NAMES] if rows else []
    if rows and named[1] and sum(named) > 1:  # a header, but for one column
        message = f"{file!r} has no column called {_NAMES[named.index(False)][0]}"
        raise SpecError(Diagnostic("missing-column", message, "Add it, or rename one.", Location(file)))
    first, second = (sum(bool(_LIKE_A_RELATION.fullmatch(cells[at])) for cells in rows) for at in (0, 1))
    head, relation = (1, 0) if first > second else (0, 1)
    # By most of the column, so that one bad weight is an error and does not hide the others.
    fourths = [cells[3] for cells in rows if len(cells) > 3 and cells[3]]
    weighted = 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in fourths) > len(fourths)
    return delimiter, _Layout(head, relation, 2, 3 if weighted else None), 0


def _triple(head: str, relation: str, tail: str, weight: str, file: str, line: int) -> Triple:
    try:
        number = float(_bare(weight) or 1)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        message = f"the weight {weight[:50]!r} is not a number"
        raise SpecError(Diagnostic("bad-value", message, "Write it like 1.5, or leave it out.", Location(file, line)))
    return Triple(_concept(head), composed(_bare(relation)).removeprefix("/r/"), _concept(tail), number)


def _concept(cell: str) -> str:
    """The words of a cell or a ConceptNet URI. Empty for another language, and for ATOMIC's "none"."""
    text = _bare(cell)
    if text.startswith("/c/"):
        text = text.split("/")[3] if text.startswith("/c/en/") else ""
    elif text.lower() == "none":
        return ""
    return " ".join(composed(text).replace("_", " ").lower().split())


def _bare(cell: str) -> str:
    return cell.strip().strip('"')
