"""Drafts as a data file, for the user to review and then to name under `test`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from cskspec.draft.sifting import Draft
from cskspec.errors import Diagnostic, SpecError
from cskspec.report.sheet import is_formula, render_sheet
from cskspec.spec.entry import Entry, Framing
from cskspec.storage.files import new_file, require_absent

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*_DELIMITERS, ".json", ".jsonl")
_FIRST_COLUMNS = ("kind", "statement", "label", "prompt", "choices", "answer", "source")

Row = dict[str, object]


def require_usable(path: Path, sources: Iterable[Entry]) -> None:
    """Refuse, before the long work, a file that is there already or that could not hold these entries' drafts."""
    if path.suffix.lower() not in _SUFFIXES:
        hint = f"End its name with one of: {', '.join(_SUFFIXES)}."
        raise SpecError(Diagnostic("unknown-format", f"{path.name!r} is not a kind of data file", hint))
    require_absent(path)  # it may hold a review
    for entry in sources if path.suffix.lower() in _DELIMITERS else ():
        # The mark that keeps such a cell text would be read back as part of the entry.
        if text := next(filter(is_formula, (entry.text, entry.framing.template)), None):
            message = f"a spreadsheet would take {text!r} for a formula"
            raise SpecError(Diagnostic("bad-option", message, "Write a .jsonl file instead.", entry.location))


def write_drafts(path: Path, drafts: Sequence[Draft], model: str, task: Framing) -> None:
    rows = [_row(draft, model, task) for draft in drafts]
    with new_file(path) as temporary:
        temporary.write_bytes(_rendered(rows, path.suffix.lower()))


def _row(draft: Draft, model: str, task: Framing) -> Row:
    source = draft.request.source
    row: Row = {"kind": draft.request.probe}
    if source.kind == "statement":
        row |= {"statement": draft.text, "label": draft.label}
    else:
        match = source.match if draft.answers and source.match != "exact" else None
        choices, answers = source.choices or None, draft.answers or None
        row |= {"prompt": draft.text, "choices": choices, "answer": answers, "match": match}
    row |= _overrides(source.framing, task) | {"source": source.text, "provenance": "model-labelled", "model": model}
    return {column: cell for column, cell in row.items() if cell is not None}


def _overrides(own: Framing, task: Framing) -> Row:
    """A draft is put to the model as its source is. What the spec's `task` says need not be repeated."""
    row: Row = {name: getattr(own, name) for name in ("template", "chat") if getattr(own, name) != getattr(task, name)}
    if own.true_label and (own.true_label, own.false_label) != (task.true_label, task.false_label):
        row["labels"] = {"true": own.true_label, "false": own.false_label}
    if own.turns != task.turns:
        row["messages"] = [turn._asdict() for turn in own.turns]
    return row


def _rendered(rows: Sequence[Mapping[str, object]], suffix: str) -> bytes:
    if suffix in _DELIMITERS:
        present = dict.fromkeys(column for row in rows for column in row)
        columns = [column for column in dict.fromkeys([*_FIRST_COLUMNS, *present]) if column in present]
        cells = ([_cell(row.get(column, "")) for column in columns] for row in rows)
        return render_sheet([columns, *cells], _DELIMITERS[suffix]).encode("utf-8-sig")  # Excel needs the mark
    lines = [json.dumps(row, ensure_ascii=False) for row in rows]
    return ("\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n").encode()


def _cell(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
