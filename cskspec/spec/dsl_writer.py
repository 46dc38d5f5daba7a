"""A valid document as lines of the DSL, in the order in which it was written."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from cskspec.spec.document import Map, Seq
from cskspec.spec.fields import topic_under
from cskspec.spec.gates import GATES, SIGNS
from cskspec.spec.layout import Line, is_setting, quoted

_TRIPLE = re.compile(r'\[[^\[\]"]+\] \[[^\[\]"]+\] \[[^\[\]"]+\]')
_KEY = re.compile(r"\w+")


def dsl_lines(root: Map) -> Iterator[Line]:
    declarations: list[list[Line]] = []
    for name, section in root.items():
        line = root.places[name][0]
        if name == "version":
            declarations.append([Line(line, f"version {section}")])
        elif name == "model":
            rest = dict(section) if isinstance(section, Map) else {"name": section}
            declarations.append([Line(line, f"model {quoted(rest.pop('name'))}{_with(rest, name)}")])
        elif name == "base" and isinstance(section, str):
            declarations.append([Line(line, f"base {quoted(section)}")])
        elif isinstance(section, Seq):
            for entry, place in zip(section, section.places, strict=True):
                declarations.append(_entry(name, entry, max(line, place[0])))
        elif section:
            declarations.extend([Line(max(line, at), text)] for at, text in _section(name, section))
    for lines in sorted(declarations, key=lambda lines: lines[0].source):
        yield from lines


def _section(name: str, section: Map) -> Iterator[tuple[int, str]]:
    lines = {key: place[0] for key, place in section.places.items()}
    if name == "require":
        for gate, limit in section.items():
            if limit is not None:
                yield lines[gate], f"require {gate} {SIGNS[GATES[gate].direction]} {_value(limit, name)}"
        return
    if "token" in section and "layers" in section:
        lines["token"] = lines["layers"] = min(lines["token"], lines["layers"])
    for line, keys in groupby(sorted(section, key=lines.__getitem__), lines.__getitem__):
        rest = {key: section[key] for key in keys}
        head = f" {rest.pop('token')}" if "token" in rest else ""
        head += f" at layers {_value(rest.pop('layers'), name)}" if "layers" in rest else ""
        yield line, f"{name}{head}{_with(rest, name)}" if head else f"{name} {_settings(rest, name)}"


def _entry(section: str, entry: Map | str, line: int) -> list[Line]:
    if isinstance(entry, str):
        return [Line(line, f"{section} {quoted(entry) if section == 'base' else _text(entry)}")]
    rest = {key: value for key, value in entry.items() if value is not None}
    if "file" in rest:
        return [Line(line, f"{section} from {quoted(rest.pop('file'))}{_with(rest, section)}")]

    choices, answers, wordings = (_texts(rest.pop(key, ())) for key in ("choices", "answer", "also"))
    text = f"{section} prompt" if "prompt" in rest and not (choices or answers) else section
    text += f" {_text(rest.pop('prompt' if 'prompt' in rest else 'statement'))}"
    if choices:
        text += f" choices {', '.join(map(quoted, choices))}"
    if answers:
        text += f" -> {' or '.join(map(quoted, answers))}"
    if "label" in rest:
        text += f" is {_value(rest.pop('label'), 'label')}"
    lines = [Line(line, text + _with(rest, section))]
    for index, wording in enumerate(wordings):
        place = wordings.places[index] if isinstance(wordings, Seq) else entry.places["also"]
        lines.append(Line(max(line, place[0]), f"  also {_text(wording)}"))
    return lines


def _texts(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


def _text(text: str) -> str:
    return text if _TRIPLE.fullmatch(text) and text.isprintable() else quoted(text)


def _with(settings: Mapping[str, Any], topic: str) -> str:
    return f" with {_settings(settings, topic)}" if settings else ""


def _settings(settings: Mapping[str, Any], topic: str) -> str:
    return ", ".join(
        f"{key if _KEY.fullmatch(key) else quoted(key)} = {_value(value, topic_under(topic, key))}"
        for key, value in settings.items()
    )


def _value(value: Any, topic: str) -> str:
    if isinstance(value, str):
        return value if is_setting(value, topic) else quoted(value)
    if isinstance(value, Map):
        return f"{{{_settings(value, topic)}}}"
    return "null" if value is None else f"[{', '.join(_value(item, topic) for item in value)}]"
