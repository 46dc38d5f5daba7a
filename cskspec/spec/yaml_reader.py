"""YAML text to a document. It is built from parser events, so no scalar is ever read as anything but its text."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from cskspec.errors import Diagnostic, Location, SpecError
from cskspec.spec.document import Comment, Document, Map, Seq
from cskspec.spec.fields import WORDING_KEYS, topic_under
from cskspec.spec.limits import MAX_ALIASED_BYTES, MAX_ENTRIES, MAX_NESTING, too_many_entries

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_SCALAR: Any = yaml.ScalarEvent  # untyped, because the stubs take every mark for optional
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_BREAKS = "\n\x85\u2028\u2029"  # all of these end a line in YAML
YAML_LINE_BREAK = re.compile(f"[{_BREAKS}]")
_COMMENT = re.compile(f"#[^{_BREAKS}]*")
_CUT_AT_HASH = re.compile(r"[ \t]+#[^\s#]")
_CUT_AT_COMMA = re.compile(r"(?<=\d),\d{3}\b")
_PASTED_SPACE = re.compile(r"^[ -]*+(?:\w++:)?\xa0", re.MULTILINE)
_QUOTE_HINT = "Put quotes around text that starts with a symbol, such as [ or {, or holds ': '. Indent with spaces."


def read_yaml(text: str, file: str) -> Document:
    try:
        return _parse(text, file)
    except SpecError as error:
        if error.diagnostics[-1].code != "syntax" or not (found := _PASTED_SPACE.search(text)):
            raise
        message = "this is a no-break space, which YAML does not take for a space"
        pasted = Diagnostic("syntax", message, "Replace each U+00A0 with a space.", _place(text, found.end() - 1, file))
        raise SpecError(pasted, *error.diagnostics) from None


def _place(text: str, index: int, file: str) -> Location:
    return Location(file, text.count("\n", 0, index) + 1, index - text.rfind("\n", 0, index))


def _parse(text: str, file: str) -> Document:
    try:
        return _Reader(text, file).read()
    except yaml.MarkedYAMLError as error:
        message, mark = error.problem or "this is not YAML", error.problem_mark
        if mark and "cannot start any token" in message:
            message = f"nothing in YAML starts with {text[mark.index : mark.index + 1]!r}"
        elif error.context and error.context_mark:
            message += f" ({error.context} from line {error.context_mark.line + 1})"
        location = Location(file, mark.line + 1, mark.column + 1) if mark else Location(file)
        raise SpecError(Diagnostic("syntax", message, _QUOTE_HINT, location)) from None
    except yaml.reader.ReaderError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        start = found.start() if found else 0
        location = _place(text, start, file)
        message = f"YAML does not allow the character {text[start]!r}"
        raise SpecError(Diagnostic("syntax", message, "Remove it, and save the file as UTF-8.", location)) from None


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.text = text
        self.next_event: Any = _Loader(text).get_event
        self.document = Document(file)
        self.anchors: dict[str, tuple[Any, int]] = {}  # a finished node, and its size with its aliases expanded
        self.aliased = 0

    def read(self) -> Document:
        self.next_event()
        if isinstance(self.next_event(), yaml.StreamEndEvent):
            return self.document
        first = self.next_event()
        root = self.node(first, "", 0)
        if not isinstance(root, Map):
            raise self.refuse(first, "syntax", "a spec is a set of keys", "Start with `model:` and `fix:`.")
        self.next_event()
        if not isinstance(extra := self.next_event(), yaml.StreamEndEvent):
            raise self.refuse(extra, "syntax", "a second YAML document starts here", "Keep one spec in a file.")
        self.document.root = root
        return self.document

    def node(self, event: Any, key: str, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self.alias(event)
        if event.tag:
            raise self.refuse(event, "syntax", f"the tag {event.tag!r} is not allowed", _QUOTE_HINT)
        aliased, last, value = self.aliased, event, None
        if kind is _SCALAR:
            value = event.value if event.style else self.unquoted(event, key)
        elif depth == MAX_NESTING:
            raise self.refuse(event, "too-large", f"nested more than {MAX_NESTING} deep", "No spec needs that.")
        elif kind is yaml.MappingStartEvent:
            value, last = self.mapping(key, depth + 1)
        else:
            value, last = self.sequence(key, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, last.end_mark.index - event.start_mark.index + self.aliased - aliased
        return value

    def mapping(self, topic: str, depth: int) -> tuple[Map, Any]:
        node, next_event = Map(), self.next_event
        while type(name := next_event()) is _SCALAR:
            key, event = name.value, next_event()
            value = self.node(event, topic_under(topic, key), depth)
            at, value_at = name.start_mark, event.start_mark
            if key in node:
                self.document.report_repeat(node, key, at.line + 1, at.column + 1)
            else:
                node[key] = value
                node.places[key] = (at.line + 1, at.column + 1, value_at.line + 1, value_at.column + 1)
        if type(name) is not yaml.MappingEndEvent:
            raise self.refuse(name, "syntax", "a key must be a word", _QUOTE_HINT)
        return node, name

    def sequence(self, key: str, depth: int) -> tuple[Seq, Any]:
        node = Seq()
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            at = event.start_mark
            node.put(self.node(event, key, depth), (at.line + 1, at.column + 1) * 2)
            if len(node) > MAX_ENTRIES:
                raise too_many_entries(self.place(event))
        return node, event

    def unquoted(self, event: Any, key: str) -> str | None:
        value: str = event.value
        if value in _NULLS and not (value and key in WORDING_KEYS):
            return None
        end = event.end_mark.index
        if _CUT_AT_HASH.match(self.text, end):
            self.warn_of_cut(event, "#", "If a comment is meant, put a space after the #.")
        elif key in WORDING_KEYS and _CUT_AT_COMMA.match(self.text, end):
            self.warn_of_cut(event, ",", "If two items are meant, put a space after the comma.")
        return value

    def warn_of_cut(self, event: Any, sign: str, otherwise: str) -> None:
        message = f"YAML cut this text at {sign!r} and read only {event.value!r}"
        hint = f"Put quotes around the whole text. {otherwise}"
        self.document.problems.append(Diagnostic("text-cut", message, hint, self.place(event), "warning"))

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:  # which also rules out a node that holds itself
            raise self.refuse(event, "syntax", f"*{event.anchor} names no earlier anchor", _QUOTE_HINT)
        value, size = self.anchors[event.anchor]
        self.aliased += size
        if self.aliased > MAX_ALIASED_BYTES:
            message = f"aliases repeat more than {MAX_ALIASED_BYTES >> 20} MiB of text"
            raise self.refuse(event, "too-large", message, "Put what entries share under `task`.")
        return value

    def place(self, event: Any) -> Location:
        return Location(self.document.file, event.start_mark.line + 1, event.start_mark.column + 1)

    def refuse(self, event: Any, code: str, message: str, hint: str) -> SpecError:
        return SpecError(*self.document.problems, Diagnostic(code, message, hint, self.place(event)))


def yaml_comments(text: str) -> Iterator[Comment]:
    """The parser drops comments, so they are looked for in what lies between the scalars."""
    line, counted = 1, 0
    for start, end in _gaps(text) if "#" in text else ():
        for found in _COMMENT.finditer(text, start, end):
            before = YAML_LINE_BREAK.split(text[counted : found.start()])
            line, counted = line + len(before) - 1, found.end()
            yield Comment(line, found[0].rstrip(), trailing=bool(before[-1].strip()))


def _gaps(text: str) -> Iterator[tuple[int, int]]:
    start, last_hash = 0, text.rfind("#")
    events: Iterator[Any] = yaml.parse(text, _Loader)
    for event in events:
        if type(event) is _SCALAR and event.value:
            end = event.start_mark.index
            if event.anchor or event.style in ("|", ">"):  # the scalar's span starts with a header
                header = re.compile(rf"(&[\w-]+(\s|{_COMMENT.pattern})*)?([|>][^{_BREAKS}]*)?").match(text, end)
                end = header.end() if header else end
            yield start, end
            start = event.end_mark.index
            if start > last_hash:
                return
    yield start, len(text)
