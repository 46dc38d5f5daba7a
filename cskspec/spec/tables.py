"""The rows of a CSV, TSV, JSON or JSON Lines file, each with the line that it starts on."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.characters import composed
from cskspec.spec.files import read_text
from cskspec.spec.limits import MAX_ENTRIES, MAX_TEXT_LENGTH, Problems, require_few_lines, too_many_entries

_HEADER_WITHIN = 30  # rows, so that a title and notes may stand above it
_SPACE = re.compile(r"\s*")
_FENCE = re.compile(r"```\w*")
_RULE = re.compile(r"(?:\s*+:?-{3,}+:?)*+\s*+")  # or nothing at all
_FILLED_LINE = re.compile(r"^[ \t]*+\S", re.MULTILINE)
_OPEN_OBJECT = re.compile(r"\s*\{[ \t]*\n")

Row = tuple[Location, dict[str, Any]]


class Table(NamedTuple):
    columns: list[str]  # as the file spells them; a sheet's may repeat
    rows: list[Row]
    problems: list[Diagnostic]  # for the rows that could not be read
    header: Location


Parser = Callable[[str, str, Collection[str]], Table]  # from the text, the file's name and the wanted columns


def folded(column: str) -> str:
    return composed(" ".join(column.lstrip("\ufeff").split())).casefold()


def is_furniture(cells: list[str], header: list[str]) -> bool:
    """Whether a row is empty, is Markdown's rule or code fence, or repeats the header, as in joined files."""
    if _RULE.fullmatch(" ".join(cells)) or (len(cells) == 1 and _FENCE.fullmatch(cells[0].strip())):
        return True
    return len(cells) == len(header) > 0 and all(map(_is_named, cells, header))


def _is_named(cell: str, column: str) -> bool:
    return cell.lstrip("\ufeff").strip(' "') == column


def read_table(path: Path, named_at: Location, wanted: Collection[str]) -> Table:
    """`wanted` holds folded column names, by which a sheet's header is told from a title above it."""
    return parser_for(path, named_at)(read_text(path, named_at), str(path), wanted)


def parser_for(path: Path, named_at: Location) -> Parser:
    if parser := PARSERS.get(path.suffix.lower()):
        return parser
    hint = f"Save it as one of: {', '.join(PARSERS)}."
    raise SpecError(Diagnostic("unknown-format", f"{path.name!r} is not a kind of data file", hint, named_at))


def _read_sheet(delimiters: str, text: str, file: str, wanted: Collection[str]) -> Table:
    delimiter, title_rows = _find_header(delimiters, text, wanted)
    lines = io.StringIO(text)
    title = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[Row] = []
    problems = Problems()
    line = 1
    try:
        list(islice(title, title_rows))
        line = first_line = title.line_num + 1
        columns = [cell.strip() for cell in next(reader, [])]
        line = first_line + reader.line_num
        _require_few_rows(text, file, delimiter, above=title_rows + 1)
        for cells in reader:
            if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
                message = f"this row has {len(cells)} cells and the header has {len(columns)}"
                hint = f"Put double quotes around a cell that holds {delimiter!r}."
                problems.append(Diagnostic("bad-row", message, hint, Location(file, line)))
            elif not is_furniture(cells, columns):
                rows.append((Location(file, line), dict(zip(columns, cells, strict=False))))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise SpecError(*problems, unreadable_row(error, Location(file, line))) from None
    return Table([column for column in columns if column], rows, problems, Location(file, first_line))


def _require_few_rows(text: str, file: str, delimiter: str, above: int) -> None:
    """Counting rows takes far less time and memory than keeping them."""
    if text.count("\n") > MAX_ENTRIES:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        with suppress(csv.Error):  # which the reading itself will place
            if next(islice(filter(any, reader), above + MAX_ENTRIES, None), None):
                raise too_many_entries(Location(file, reader.line_num))


def unreadable_row(error: csv.Error, location: Location) -> Diagnostic:
    hint = 'Close each quoted cell. A cell that starts with a quote is put in quotes, with "" for each of its own.'
    if "field limit" in str(error):
        message = f"a cell of this row is not closed, or is over {MAX_TEXT_LENGTH:,} characters long"
        return Diagnostic("too-large", message, hint, location)
    return Diagnostic("syntax", f"this row cannot be read: {error}", hint, location)


def _find_header(delimiters: str, text: str, wanted: Collection[str]) -> tuple[str, int]:
    """The delimiter and the row that give the most wanted columns; then the widest, then the earliest."""
    best, best_score = (delimiters[0], 0), (0, 0)
    for delimiter in delimiters:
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
    if isinstance(error, json.JSONDecodeError) and (found := error.doc[error.pos : error.pos + 20].partition("\n")[0]):
        reason = f"{reason}; found {found!r}"
    hint = "A .json file holds a list of objects, and a .jsonl file one object on each line."
    return Diagnostic("syntax", f"this is not valid JSON: {reason}", hint, location)


def _read_json_lines(text: str, file: str) -> Table:
    require_few_lines(_FILLED_LINE, text, file)
    records, problems = [], Problems()
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():  # files that were joined have a byte-order mark each
                records.append((Location(file, number), _JSON.decode(line.lstrip("\ufeff"))))
        except (ValueError, RecursionError) as error:
            problems.append(_unreadable(error, Location(file, number, getattr(error, "colno", 1))))
            if not records:  # the whole file may be of another shape, and one error says so
                break
    return _tabulate(records, problems, file)


def _read_json(text: str, file: str, _wanted: Collection[str]) -> Table:
    """A list, JSON Lines, or indented objects as `jq` prints them. Programs write each under any suffix."""
    in_list = text.lstrip().startswith("[")
    if not in_list and not _OPEN_OBJECT.match(text):
        return _read_json_lines(text, file)
    records = list(islice(_values(text, file, in_list), MAX_ENTRIES + 1))
    if len(records) > MAX_ENTRIES:
        raise too_many_entries(records[-1][0])
    return _tabulate(records, Problems(), file)


def _values(text: str, file: str, in_list: bool) -> Iterator[tuple[Location, Any]]:
    """Decode them one by one, since the decoder tells no positions."""

    def skip_space(start: int) -> int:
        return space.end() if (space := _SPACE.match(text, start)) else start

    index, location = skip_space(text.index("[") + 1 if in_list else 0), Location(file)
    line, line_start, counted = 1, 0, 0
    try:
        while not text.startswith("]", index) if in_list else index < len(text):
            if breaks := text.count("\n", counted, index):
                line, line_start = line + breaks, text.rfind("\n", counted, index) + 1
            location, counted = Location(file, line, index - line_start + 1), index
            record, index = _JSON.raw_decode(text, index)
            yield location, record
            index = skip_space(index)
            if text.startswith(",", index):
                index = skip_space(index + 1)
            elif in_list and not text.startswith("]", index):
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


PARSERS: dict[str, Parser] = {
    ".csv": partial(_read_sheet, ",;\t|"),  # a sheet of one column has the first
    ".tsv": partial(_read_sheet, "\t,;|"),
    ".json": _read_json,
    ".jsonl": _read_json,
    ".ndjson": _read_json,
}
