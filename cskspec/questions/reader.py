"""A data file as questions: our own rows, or CommonsenseQA's as published or as Hugging Face flattens them."""

from contextlib import closing
from pathlib import Path
from typing import Any

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.knowledge.streams import is_gzipped, read_lines
from cskspec.questions.question import Question, make_question
from cskspec.spec.characters import composed
from cskspec.spec.data import read_rows
from cskspec.spec.datasets import Fields, Record
from cskspec.spec.files import collector_paused
from cskspec.spec.limits import MAX_FILE_BYTES, Problems
from cskspec.spec.schema import DataFile
from cskspec.spec.tables import folded, parser_for, read_table

MAX_QUESTIONS = 100_000
_TEXT_COLUMNS = ("statement", "prompt", "question")


def read_questions(file: Path | str) -> list[Question]:
    """In the file's order, with plain repeats merged. Every bad row is reported, each at its line."""
    problems = Problems()
    questions: dict[str, Question] = {}
    with collector_paused():
        for location, fields, record in _rows(Path(file), problems):
            try:
                question = make_question(*_unnested(fields, record, location), location)
                questions.setdefault(question.id, question)
            except SpecError as error:
                problems.extend(error.diagnostics)
        if problems:
            raise SpecError(*sorted(problems, key=lambda problem: problem.location.line if problem.location else 0))
    return list(questions.values())


def _rows(path: Path, problems: list[Diagnostic]) -> list[tuple[Location, Fields, Record]]:
    name, wanted = str(path), {*_TEXT_COLUMNS, "choices", "answer", "label"}
    whole = Location(name)
    if is_gzipped(path):
        table = parser_for(path.with_suffix(""), whole)(_unpacked(path), name, wanted)
    else:
        table = read_table(path, whole, wanted)
    if not table.rows:
        empty = Diagnostic("empty-file", f"{name!r} has no entries", "Add a header and some rows.", whole)
        raise SpecError(*table.problems or [empty])
    if len(table.rows) > MAX_QUESTIONS:
        message = f"there are more than {MAX_QUESTIONS:,} questions"
        raise SpecError(Diagnostic("too-large", message, "Use a sample of them.", table.rows[MAX_QUESTIONS][0]))
    columns = set(map(folded, table.columns))
    text = next((column for column in _TEXT_COLUMNS if column in columns), None)
    if text is None:
        message = f"no column is called statement, prompt or question; found {', '.join(map(repr, table.columns[:20]))}"
        raise SpecError(Diagnostic("missing-column", message, "Add a header row, or rename the column.", table.header))
    source = DataFile(file=name, columns={"prompt": text} if text == "question" else {})
    return read_rows(source, table, "fix", lambda *_: whole, problems).rows


def _unnested(fields: Fields, record: Record, location: Location) -> tuple[Fields, str | None]:
    """An entry's keys and its concept, with CommonsenseQA's stem, labelled choices and answer key resolved."""
    cells = {folded(column).replace(" ", "_"): cell for column, cell in record.items()}
    if isinstance(nested := fields.get("prompt"), dict):
        cells |= nested
        fields = fields | {"prompt": nested.get("stem"), "choices": nested.get("choices")}
    labels, texts = _labelled(fields.get("choices", {key: cells.get(f"choices.{key}") for key in ("label", "text")}))
    if texts is not None:
        fields = fields | {"choices": texts}
        if key := cells.get("answerkey"):
            if labels.count(key) != 1:
                message, hint = f"the answer key {key!r} does not label one choice", "Check the choices' labels."
                raise SpecError(Diagnostic("not-a-choice", message, hint, location))
            fields["answer"] = texts[labels.index(key)]

    concept = cells.get("concept") or cells.get("question_concept") or ""
    if not isinstance(concept, str):
        raise SpecError(Diagnostic("bad-value", "the concept must be text", "Give one word or phrase.", location))
    return fields, composed(concept.strip()) or None


def _labelled(choices: Any) -> tuple[list[Any], list[Any] | None]:
    """The labels and texts of choices that have both, or of plain ones lettered from A. Else no texts."""
    match choices:
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            return labels, texts
        case list() if all(isinstance(choice, dict) for choice in choices):
            return [choice.get("label") for choice in choices], [choice.get("text") for choice in choices]
        case list():
            return list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"[: len(choices)]), choices
    return [], None


def _unpacked(path: Path) -> str:
    text, size = [], 0
    with closing(read_lines(path)) as lines:
        for line in lines:
            text.append(line.rstrip("\r\n"))
            if (size := size + len(line)) > MAX_FILE_BYTES:
                message = f"{str(path)!r} unpacks to more than {MAX_FILE_BYTES >> 20} MiB"
                raise SpecError(Diagnostic("too-large", message, "Use a sample of it.", Location(str(path))))
    return "\n".join(text)
