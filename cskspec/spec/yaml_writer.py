"""A valid document as lines of YAML. What was written on one line stays on one line, if it fits."""

import re
from collections.abc import Iterator
from typing import Any

from cskspec.spec.document import Map, Seq
from cskspec.spec.fields import WORDING_KEYS, topic_under
from cskspec.spec.layout import Line, is_setting, quoted

_WIDTH = 120
# Text that every YAML reader takes for the same text without quotes, inside braces too.
_PLAIN = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d_]|\.{0,2}/)[\w ./'()-]*(?<! )")
_KEY = re.compile(r"[A-Za-z_]+")
_BLOCK_TEXT = re.compile(r"\S.*(?:\n+\S.*)+\n?")


def yaml_lines(root: Map) -> Iterator[Line]:
    for name, section in root.items():
        line = root.places[name][0]
        if not section:
            yield Line(line, f"{name}:")
        elif name in ("model", "version", "base"):
            yield from _pair(f"{name}:", section, name, line, "")
        else:
            yield Line(line, f"{name}:")
            yield from _block(section, name, line, "  ")


def _block(node: Map | Seq, topic: str, line: int, indent: str) -> Iterator[Line]:
    # An alias's content was written further up, but belongs to the line of the alias: hence `max`.
    if isinstance(node, Map):
        for key, value, inner in _pairs(node, topic):
            yield from _pair(f"{indent}{_key(key)}:", value, inner, max(line, node.places[key][0]), indent)
        return
    for item, place in zip(node, node.places, strict=True):
        start = max(line, place[0])
        if not isinstance(item, Map):
            yield Line(start, f"{indent}- {_flow(item, topic)}")
        elif len(_pairs(item, topic)) > 1 and (text := _on_one_line(f"{indent}-", item, topic, start)):
            yield Line(start, text)
        else:
            first, *rest = _block(item, topic, start, indent + "  ")
            yield first._replace(text=f"{indent}- {first.text.lstrip()}")
            yield from rest


def _pair(head: str, value: Any, topic: str, line: int, indent: str) -> Iterator[Line]:
    if isinstance(value, str) and _BLOCK_TEXT.fullmatch(value) and value.replace("\n", "").isprintable():
        more = "".join(f"\n{indent}  {part}" if part else "\n" for part in value.removesuffix("\n").split("\n"))
        yield Line(line, f"{head} |" if value.endswith("\n") else f"{head} |-", more)
    elif not value or isinstance(value, str):
        yield Line(line, f"{head} {_flow(value, topic)}")
    elif text := _on_one_line(head, value, topic, line):
        yield Line(line, text)
    else:
        yield Line(line, head)
        yield from _block(value, topic, line, indent + "  ")


def _on_one_line(head: str, node: Map | Seq, topic: str, line: int) -> str | None:
    last: Any = node
    while last and isinstance(last, Map | Seq):
        key: Any = next(reversed(last)) if isinstance(last, Map) else -1
        if last.places[key][0] > line:
            return None
        last = last[key]
    text = f"{head} {_flow(node, topic)}"
    return text if len(text) <= _WIDTH else None


def _pairs(node: Map, topic: str) -> list[tuple[str, Any, str]]:
    """Without the wordings that have no value, since there `null` would be read as that word."""
    pairs = [(key, value, topic_under(topic, key)) for key, value in node.items()]
    return [pair for pair in pairs if pair[1] is not None or pair[2] not in WORDING_KEYS]


def _flow(value: Any, topic: str) -> str:
    if isinstance(value, str):
        return value if is_setting(value, topic) or _PLAIN.fullmatch(value) else quoted(value)
    if isinstance(value, Map):
        pairs = [f"{_key(key)}: {_flow(item, inner)}" for key, item, inner in _pairs(value, topic)]
        return f"{{{', '.join(pairs)}}}"
    return "null" if value is None else f"[{', '.join([_flow(item, topic) for item in value])}]"


def _key(key: str) -> str:
    return key if _KEY.fullmatch(key) else quoted(key)
