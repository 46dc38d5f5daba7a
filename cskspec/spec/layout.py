"""What the two writers share: how a scalar is spelled, and how comments find their way back between the lines."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Sequence
from json.encoder import encode_basestring
from typing import NamedTuple

from cskspec.spec.document import Comment

_SETTING_KEYS = frozenset(
    {"version", "edit", "require", "dtype", "chat", "format", "role"}
    | {"label", "token", "match", "kind", "first", "skip_bad_rows"}
)
_SETTING = re.compile(r"(?!null$)[a-z][a-z_0-9]*|True|False|TRUE|FALSE|[-+]?\.?[0-9][-+0-9.eE]*%?")
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Line(NamedTuple):
    source: int  # the line that it was made from
    text: str
    more: str = ""  # the further lines of a block of text, where no comment may go


def is_setting(text: str, topic: str) -> bool:
    """Whether this is a keyword or a number, which neither syntax quotes."""
    return topic in _SETTING_KEYS and _SETTING.fullmatch(text) is not None


def quoted(text: str) -> str:
    """In double quotes, with only the escapes that JSON, YAML and the DSL have in common."""
    return escaped(encode_basestring(text))


def escaped(text: str) -> str:
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def join_lines(lines: Sequence[Line], comments: Iterable[Comment], headings: Collection[int]) -> str:
    """The text, with each comment above or beside the line that it was written for. An empty one is a blank line."""
    backwards = list(enumerate(lines))[::-1]
    first = {line.source: index for index, line in backwards}
    first_with_value = first | {line.source: index for index, line in backwards if not line.text.endswith(":")}
    sources = sorted(first)
    above: dict[int, list[str]] = {}
    beside: dict[int, str] = {}
    for comment in comments:
        text = escaped(comment.text)
        before = bisect_right(sources, comment.line) - 1
        # The DSL has no headings, so a comment on one goes above the section's first line.
        if comment.trailing and before >= 0 and (comment.line in first or comment.line not in headings):
            index = first_with_value[sources[before]]
            if index in beside:
                above.setdefault(index, []).append(beside[index])
            beside[index] = text
        else:
            after = bisect_left(sources, comment.line)
            above.setdefault(first[sources[after]] if after < len(sources) else len(lines), []).append(text)

    written: list[str] = []
    for index, line in enumerate([*lines, Line(0, "")]):
        for text in above.get(index, ()):
            if text or (written and written[-1]):
                indent = len(line.text) - len(line.text.lstrip())
                written.append(text and (" " * indent + text.lstrip() if indent else text))
        written.append(f"{line.text}  {beside[index]}{line.more}" if index in beside else line.text + line.more)
    return "\n".join(written).rstrip("\n") + "\n"
