"""The rows of a CSV, TSV, JSON or JSON Lines file, each with the line that it starts on."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.files import read_text
from cskspec.spec.limits import MAX_ENTRIES, too_many_entries

_HEADER_WITHIN = 30  # rows, so that a title and notes may stand above it
_SPACE = re.compile(r"\s*")

Row = tuple[Location, dict[str, Any]]


class Table(NamedTuple):
    columns: list[str]  # as the file spells them; a sheet's may repeat
    rows: list[Row]
    problems: list[Diagnostic]  # for the rows that could not be read
    header: Location


def folded(column: str) -> str:
    return " ".join(column.split()).casefold()


def read_table(path: Path, named_at: Location, wanted: Collection[str]) -> Table:
    """`wanted` holds folded column names, by which a sheet's header is told from a title above it."""
    reader = _READERS.get(path.suffix.lower())
    if reader is None:
        hint = f"Save it as one of: {', '.join(_READERS)}."
        raise SpecError(Diagnostic("unknown-format", f"{path.name!r} is not a kind of data file", hint, named_at))
    return reader(read_text(path, named_at), str(path), wanted)


def _read_sheet(text: str, file: str, wanted: Collection[str]) -> Table:
    delimiter, title_rows = _find_header(text, wanted)
    lines = io.StringIO(text)
    title = csv.reader(lines, delimiter=delimiter)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[Row] = []
    problems = []
    line = 1
    try:
        list(islice(title, title_rows))
        line = first_line = title.line_num + 1
        columns = [cell.strip() for cell in next(reader, [])]
        line = first_line + reader.line_num
        for cells in reader:
            if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
                message = f"this row has {len(cells)} cells and the header has {len(columns)}"
                hint = f"Put double quotes around a cell that holds {delimiter!r}."
                problems.append(Diagnostic("bad-row", message, hint, Location(file, line)))
            elif "".join(cells).strip() not in ("", "```"):  # a sheet copied from a chat ends in its code fence
                rows.append((Location(file, line), dict(zip(columns, cells, strict=False))))
            if len(rows) + len(problems) > MAX_ENTRIES:
                raise too_many_entries(Location(file, line))
            line = first_line + reader.line_num
    except csv.Error as error:
        hint = 'Close each quoted cell, and write a quote inside one as "".'
        problem = Diagnostic("syntax", f"this row cannot be read: {error}", hint, Location(file, line))
        raise SpecError(*problems, problem) from None
    return Table([column for column in columns if column], rows, problems, Location(file, first_line))


def _find_header(text: str, wanted: Collection[str]) -> tuple[str, int]:
    """The delimiter and the row that give the most wanted columns; then the widest, then the earliest."""
    best, best_score = (",", 0), (0, 0)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        for index, cells in enumerate(islice(reader, _HEADER_WITHIN)):
            known = len({folded(cell) for cell in cells}.intersection(wanted))
            score = known, sum(bool(cell.strip()) for cell in cells)
            if score > best_score and (known > best_score[0] or index == best[1] or best_score[1] < 2):
                best, best_score = (delimiter, index), score
    return best


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is given twice")
            seen.add(key)
    return record


# Numbers stay as typed: an answer of 3.10 is not 3.1. NaN is how data frames write an empty cell.
_JSON = json.JSONDecoder(
    object_pairs_hook=_unique_keys,
    parse_int=str,
    parse_float=str,
    parse_constant=lambda word: None if word == "NaN" else word,
)


def _unreadable(error: Exception, location: Location) -> Diagnostic:
    reason = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
    hint = "A .json file holds a list of objects, and a .jsonl file one object on each line."
    return Diagnostic("syntax", f"this is not valid JSON: {reason}", hint, location)


def _read_json_lines(text: str, file: str) -> Table:
    records, problems = [], []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                records.append((Location(file, number), _JSON.decode(line)))
        except (ValueError, RecursionError) as error:
            problems.append(_unreadable(error, Location(file, number, getattr(error, "colno", 1))))
        if len(records) + len(problems) > MAX_ENTRIES:
            raise too_many_entries(Location(file, number))
    return _tabulate(records, problems, file)


def _read_json(text: str, file: str, _wanted: Collection[str]) -> Table:
    """A list or JSON Lines, whichever the suffix: programs write both under both."""
    if not text.lstrip().startswith("["):
        table = _read_json_lines(text, file)
        # When no line can be read, the whole file is of another shape, and one error says so.
        return table if table.rows else table._replace(problems=table.problems[:1])
    records = list(islice(_list_items(text, file), MAX_ENTRIES + 1))
    if len(records) > MAX_ENTRIES:
        raise too_many_entries(records[-1][0])
    return _tabulate(records, [], file)


def _list_items(text: str, file: str) -> Iterator[tuple[Location, Any]]:
    """Decode a list item by item, since the decoder tells no positions."""

    def skip_space(start: int) -> int:
        return space.end() if (space := _SPACE.match(text, start)) else start

    index, location = skip_space(text.index("[") + 1), Location(file)
    line, line_start, counted = 1, 0, 0
    try:
        while not text.startswith("]", index):
            if breaks := text.count("\n", counted, index):
                line, line_start = line + breaks, text.rfind("\n", counted, index) + 1
            location, counted = Location(file, line, index - line_start + 1), index
            record, index = _JSON.raw_decode(text, index)
            yield location, record
            index = skip_space(index)
            if text.startswith(",", index):
                index = skip_space(index + 1)
            elif not text.startswith("]", index):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, index)
        if (index := skip_space(index + 1)) < len(text):
            raise json.JSONDecodeError("Extra data", text, index)
    except json.JSONDecodeError as error:
        raise SpecError(_unreadable(error, Location(file, error.lineno, error.colno))) from None
    except (ValueError, RecursionError) as error:
        raise SpecError(_unreadable(error, location)) from None


def _tabulate(records: list[tuple[Location, Any]], problems: list[Diagnostic], file: str) -> Table:
    rows: list[Row] = []
    columns: dict[str, Any] = {}
    for location, record in records:
        if isinstance(record, dict):
            rows.append((location, record))
            columns.update(record)
        else:
            hint = 'Write each entry like {"statement": "Ice is cold", "label": true}.'
            problems.append(Diagnostic("bad-row", "this entry is not a JSON object", hint, location))
    return Table(list(columns), rows, problems, rows[0][0] if rows else Location(file))


_READERS: dict[str, Callable[[str, str, Collection[str]], Table]] = {
    ".csv": _read_sheet,
    ".tsv": _read_sheet,
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
}
