"""A data file as questions: our own rows, or CommonsenseQA's as published or as Hugging Face flattens them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cskspec.errors import Diagnostic, Location, RunError, SpecError
from cskspec.knowledge.streams import is_gzipped, read_lines
from cskspec.questions.question import Question, make_question
from cskspec.spec.data import read_rows
from cskspec.spec.datasets import Fields, Record
from cskspec.spec.files import collector_paused
from cskspec.spec.limits import MAX_FILE_BYTES
from cskspec.spec.schema import DataFile
from cskspec.spec.tables import folded, read_table

MAX_QUESTIONS = 100_000
_TEXT_COLUMNS = ("statement", "prompt", "question")


def read_questions(file: Path | str) -> list[Question]:
    """In the file's order, with plain repeats merged. Every bad row is reported, each at its line."""
    path = Path(file)
    problems: list[Diagnostic] = []
    questions: dict[str, Question] = {}
    with _unpacked(path) as plain, collector_paused():
        for place, fields, record in _rows(plain, str(path), problems):
            location = place._replace(file=str(path))
            try:
                question = make_question(*_unnested(fields, record, location), location)
                questions.setdefault(question.id, question)
            except SpecError as error:
                problems.extend(error.diagnostics)
        if problems:
            raise SpecError(*sorted(problems, key=lambda problem: problem.location.line if problem.location else 0))
    return list(questions.values())


def _rows(path: Path, name: str, problems: list[Diagnostic]) -> list[tuple[Location, Fields, Record]]:
    whole = Location(name)
    table = read_table(path, whole, {*_TEXT_COLUMNS, "choices", "answer", "label"})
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
    return read_rows(source, path, "fix", lambda *_: whole, problems).rows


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
    return fields, concept.strip() or None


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


@contextmanager
def _unpacked(path: Path) -> Iterator[Path]:
    """The file, or a plain copy if it is gzipped. Errors in the copy are placed in the file."""
    if not is_gzipped(path):
        yield path
        return
    try:
        with TemporaryDirectory() as folder, closing(read_lines(path)) as lines:
            plain = Path(folder) / path.stem
            with plain.open("wb") as copy:
                for line in lines:
                    copy.write(line.encode())
                    if copy.tell() > MAX_FILE_BYTES:
                        message = f"{str(path)!r} unpacks to more than {MAX_FILE_BYTES >> 20} MiB"
                        raise SpecError(Diagnostic("too-large", message, "Use a sample of it.", Location(str(path))))
            yield plain
    except SpecError as error:
        places = ((each, each.location or Location("")) for each in error.diagnostics)
        raise SpecError(*(replace(each, location=place._replace(file=str(path))) for each, place in places)) from None
    except OSError as error:
        hint = "Check that the temporary folder has room."
        raise RunError(Diagnostic("cannot-write", f"could not unpack {path}: {error.strerror}", hint)) from error
