"""A data file's rows as entries: which column gives which field, and what its cells mean."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.cells import is_python_list, read_cell
from cskspec.spec.datasets import Dataset, Fields, Record, recognise
from cskspec.spec.schema import DataFile, Item
from cskspec.spec.tables import Table, folded
from cskspec.spec.validation import explain, suggest

_TEST_ONLY = frozenset({"kind", "rival"})


class Columns(NamedTuple):
    """How one data file was read."""

    file: str  # as in its entries' locations
    section: str
    used: Mapping[str, str]  # field -> column
    ignored: tuple[str, ...]
    location: Location  # where the spec names the file
    dataset: str | None  # the published format that it was taken for
    rows: int = 0
    probes: int = 0  # that the rows of a data set gave
    skipped: int = 0


class Contents(NamedTuple):
    rows: list[tuple[Location, Fields, Record]]
    dataset: Dataset | None
    columns: Columns  # with nothing counted yet


def wanted_columns(source: DataFile, section: str) -> set[str]:
    return {folded(name) for name in (_usual_names(section) | source.columns).values() if name}


def _usual_names(section: str) -> dict[str, str]:
    return {field: field for field in Item.model_fields if section == "test" or field not in _TEST_ONLY}


def read_rows(
    source: DataFile, table: Table, section: str, locate: Callable[..., Location], problems: list[Diagnostic]
) -> Contents:
    """Rows that cannot be parsed are added to `problems`; a file that cannot be used at all raises."""
    names = _usual_names(section)
    problems.extend(table.problems)
    if not table.rows and not table.problems:
        message = f"{source.file!r} has no entries"
        problems.append(Diagnostic("empty-file", message, "Add rows, or remove it.", locate("file"), "warning"))
    table = table._replace(rows=table.rows[: source.first])
    if dataset := recognise(table.columns):
        names |= dataset.columns
        table = _flattened(table, dataset.flatten) if dataset.flatten else table
    used = _choose_columns(source, names, table, locate) if table.columns else {}
    # A row of a true-or-false file stays a statement when its label is blank or unread.
    judged = "statement" not in used and ("label" in used or "label" in map(folded, table.columns))

    rows: list[tuple[Location, Fields, Record]] = []
    for location, record in table.rows:
        if (fields := _fields_of(record, used)) or any(record.values()):
            if judged and "prompt" in fields and fields.keys().isdisjoint(("answer", "choices")):
                fields["statement"] = fields.pop("prompt")
            rows.append((location, fields, record))
    read = {*used.values(), *(dataset.probe_columns if dataset else ())}
    ignored = tuple(column for column in table.columns if column not in read)
    columns = Columns(table.header.file, section, used, ignored, locate(), dataset.name if dataset else None)
    return Contents(rows, dataset, columns)


def as_item(fields: Fields, location: Location) -> Item:
    if is_python_list(fields.get("answer")):
        message = "this could be one answer, or a list of them as Python prints it"
        hint = """Write a JSON list: ["a", "b"] for several, or ["['a', 'b']"] for the text itself."""
        raise SpecError(Diagnostic("bad-value", message, hint, location))
    try:
        item: Item = Item.__pydantic_validator__.validate_python(fields, strict=False)
    except ValidationError as failure:
        raise SpecError(*(explain(error, Item, location) for error in failure.errors(include_url=False))) from None
    return item


def _flattened(table: Table, flatten: Callable[[Record], Fields]) -> Table:
    rows = [(location, record | flatten(record)) for location, record in table.rows]
    return table._replace(rows=rows, columns=list(dict.fromkeys(column for _, record in rows for column in record)))


def _choose_columns(
    source: DataFile, usual: Mapping[str, str], table: Table, locate: Callable[..., Location]
) -> dict[str, str]:
    """The column for each field: the one that `columns` names, else an unclaimed one with its usual name."""
    claimed = {folded(column) for column in source.columns.values() if column}
    if source.columns.get("statement") and not {"answer", "choices"} & source.columns.keys():
        claimed |= {"prompt", "answer", "choices"}  # the user has said that the rows are statements
    elif source.columns.get("answer") and "label" not in source.columns:
        claimed |= {"statement", "label"}
    names = {field: name for field, name in usual.items() if field not in claimed} | source.columns

    used, problems = {}, []
    by_folded: dict[str, list[str]] = {}
    for column in table.columns:
        by_folded.setdefault(folded(column), []).append(column)
    for field, name in names.items():
        found = by_folded.get(folded(name), []) if name else []
        if field in source.columns and name in found:  # an exact name tells `Label` from `label`
            found = [column for column in found if column == name]
        if field not in Item.model_fields:
            hint = suggest(field, Item.model_fields)
            problems.append(Diagnostic("unknown-key", f"unknown field {field!r}", hint, locate("columns", field)))
        elif len(found) == 1:
            used[field] = found[0]
        elif found:
            message = f"{len(found)} columns could give `{field}`: {', '.join(map(repr, found))}"
            problems.append(Diagnostic("repeated-column", message, "Rename all but one.", table.header))
        elif name and field in source.columns:
            message, hint = f"{source.file!r} has no column {name!r}", suggest(name, table.columns)
            problems.append(Diagnostic("missing-column", message, hint, locate("columns", field)))
    if not problems and "statement" not in used and "prompt" not in used:
        message = f"no column is called statement or prompt; found {', '.join(map(repr, table.columns[:20]))}"
        hint = "Add a header row, or name the column beside `file`, as in columns: {statement: Claim}."
        problems.append(Diagnostic("missing-column", message, hint, table.header))
    if problems:
        raise SpecError(*problems)
    return used


def _fields_of(row: Mapping[str, Any], used: Mapping[str, str]) -> dict[str, Any]:
    fields = {}
    for field, column in used.items():
        cell = row.get(column)
        if isinstance(cell, str):
            if cell and not cell.isspace():
                fields[field] = read_cell(cell, field)
        elif cell is not None:
            fields[field] = str(cell).lower() if field == "answer" and isinstance(cell, bool) else cell
    return fields
