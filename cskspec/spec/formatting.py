"""Writing a spec out: a file tidied or translated with its comments, or a `Spec` that was made in Python."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from os import PathLike
from typing import Any

from cskspec.spec.document import Comment, Document, Map, Seq
from cskspec.spec.dsl_writer import dsl_lines
from cskspec.spec.files import collector_paused
from cskspec.spec.gates import as_percentage
from cskspec.spec.layout import join_lines
from cskspec.spec.load import Syntax, read_document, syntax_of
from cskspec.spec.program import only_warnings
from cskspec.spec.schema import Options, Spec
from cskspec.spec.validation import validate
from cskspec.spec.yaml_reader import YAML_LINE_BREAK, yaml_comments
from cskspec.spec.yaml_writer import yaml_lines

_OPTIONS = frozenset(Options.model_fields)
_WRITERS = {"yaml": yaml_lines, "dsl": dsl_lines}


def format_spec(path: str | PathLike[str], to: Syntax | None = None) -> str:
    """The spec tidied, in its own syntax or in `to`. Comments, order and values stay as written.

    Neither the data files nor the model are read.
    """
    with collector_paused():
        text, document = read_document(path)
        validate(document)
        # Tidying a text that was cut at `#` would turn its tail into an ordinary comment for good.
        only_warnings([replace(problem, severity="error") for problem in document.problems], document.file)
        return format_document(document, text, syntax_of(path), to)


def format_document(document: Document, text: str, syntax: Syntax, to: Syntax | None = None) -> str:
    """With the comments and blank lines of the `text` that it was read from."""
    with collector_paused():
        lines = list(_WRITERS[to or syntax](document.root))
        comments, source = _comments_and_lines(text, syntax)
        if to in (None, syntax):  # an entry that is commented out stays under its heading
            comments = [_indented_as(source[comment.line - 1], comment) for comment in comments]
        headings = _headings(document)
        starts = headings.union([line.source for line in lines], [comment.line for comment in comments])
        blanks = [Comment(start - 1, "", False) for start in starts if start > 1 and not source[start - 2].strip()]
        return join_lines(lines, sorted(comments + blanks), headings)


def write_spec(spec: Spec, syntax: Syntax) -> str:
    """Text that reads back as an equal spec. Its paths are written as they are."""
    with collector_paused():
        document = Document("", _in_short(spec))
        headings = _headings(document)
        blanks = [Comment(line, "", False) for line in sorted(headings)]
        return join_lines(list(_WRITERS[syntax](document.root)), blanks, headings)


def _comments_and_lines(text: str, syntax: Syntax) -> tuple[list[Comment], list[str]]:
    if syntax == "yaml":
        return list(yaml_comments(text)), YAML_LINE_BREAK.split(text)
    from cskspec.spec.dsl_reader import dsl_comments  # Lark is slow to import

    return list(dsl_comments(text)), text.split("\n")


def _indented_as(line: str, comment: Comment) -> Comment:
    return comment._replace(text="  " + comment.text) if line[0].isspace() and not comment.trailing else comment


def _headings(document: Document) -> set[int]:
    return {place[0] for place in document.root.places.values()}


def _in_short(spec: Spec) -> Map:
    """The spec as a person would write it: no defaults, the short forms, and a line for each entry and setting."""
    said = spec.model_dump(exclude_defaults=True)
    if said["model"].keys() == {"name"}:
        said["model"] = spec.model.name
    if len(spec.base) == 1:
        [said["base"]] = spec.base
    for entry in (entry for section in ("fix", "keep", "test") for entry in said.get(section, ())):
        entry |= {key: entry.pop(key) for key in list(entry) if key in _OPTIONS}  # moved behind the text
        if len(entry.get("answer", ())) == 1:
            [entry["answer"]] = entry["answer"]
    layers = spec.edit.layers
    if isinstance(layers, tuple) and layers[-1] - layers[0] + 1 == len(layers) > 1:
        said["edit"]["layers"] = f"{layers[0]}..{layers[-1]}"
    elif within := getattr(layers, "within", None):
        said["edit"]["layers"]["within"] = "{}..{}".format(*within)
    if "require" in said:
        said["require"] = {gate: as_percentage(limit) for gate, limit in said["require"].items()}
    root: Map = _as_text(said, count(1), 0, depth=0)
    return root


def _as_text(value: Any, numbers: Iterator[int], line: int, depth: int) -> Any:
    if value is None or isinstance(value, str):
        return value
    if not isinstance(value, dict | tuple):
        return repr(value).lower()
    node: Any = Map() if isinstance(value, dict) else Seq()
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        line = next(numbers) if depth < 2 else line
        written, place = _as_text(item, numbers, line, depth + 1), (line, 1, line, 1)
        if isinstance(node, Map):
            node.put(str(key), written, place)
        else:
            node.put(written, place)
    return node
