"""Reading a spec, or a data file on its own, from disk."""

from os import PathLike
from pathlib import Path
from typing import Literal

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.document import Document
from cskspec.spec.entry import Entry, Framing
from cskspec.spec.files import collector_paused, read_text
from cskspec.spec.limits import MAX_SPEC_BYTES, Problems
from cskspec.spec.program import only_warnings, resolve
from cskspec.spec.reader import EntryReader
from cskspec.spec.repeats import reconcile
from cskspec.spec.schema import DataFile, Origin, Spec
from cskspec.spec.validation import validate
from cskspec.spec.yaml_reader import read_yaml

Syntax = Literal["yaml", "dsl"]

_SYNTAXES: dict[str, Syntax] = {".yaml": "yaml", ".yml": "yaml", ".csk": "dsl"}


def syntax_of(path: str | PathLike[str]) -> Syntax:
    if syntax := _SYNTAXES.get(Path(path).suffix.lower()):
        return syntax
    message, hint = f"{str(path)!r} is not named like a spec", "A spec's name ends in .yaml, .yml or .csk."
    raise SpecError(Diagnostic("unknown-format", message, hint, Location(str(path))))


def read_document(path: str | PathLike[str]) -> tuple[str, Document]:
    syntax, file = syntax_of(path), str(path)
    text = read_text(Path(path), Location(file), MAX_SPEC_BYTES)
    if syntax == "yaml":
        return text, read_yaml(text, file)
    from cskspec.spec.dsl_reader import read_dsl  # Lark is slow to import

    return text, read_dsl(text, file)


def load_spec(path: str | PathLike[str]) -> Spec:
    """Read and check a spec and its data files. A `SpecError` holds everything that is wrong with them."""
    with collector_paused():
        _, document = read_document(path)
        spec = validate(document)
        spec._origin = origin = Origin(document, Path(path).absolute().parent)
        origin.resolved = spec, resolve(spec)
    return spec


def read_statements(path: str | PathLike[str]) -> tuple[Entry, ...]:
    """The labelled statements of a data file, with repeats merged."""
    file = str(path)
    reader = EntryReader(Document(file), Path.cwd(), Framing())
    with collector_paused():
        reader.read("keep", [DataFile.model_construct(file=file)])
        entries = reader.entries["keep"]
        problems = Problems()
        problems.extend(problem for problem in reader.problems if problem.severity == "error")
        hint = "Give every row a `statement` and a `label` of true or false."
        problems.extend(
            Diagnostic("missing-label", f"{entry.text!r} has no label", hint, entry.location)
            for entry in entries
            if entry.label is None
        )
        if not entries and not problems:
            problems.append(Diagnostic("empty-file", f"{file!r} has no statements", hint, Location(file)))
        _, statements, _ = reconcile(reader.entries, problems)
    only_warnings(problems, file)
    return statements
