"""What the text of a data file's cell means for the field that it gives."""

import ast
import json
import re
from typing import Any

from cskspec.spec.tables import folded

_LISTS = frozenset({"answer", "choices", "also", "messages", "labels"})
_KEYWORDS = frozenset({"token", "match", "kind", "format", "chat"})  # which a spreadsheet capitalises
# As `repr` writes text, and as pandas saves a list of texts or, with no commas, an array.
_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-f]{2}|u[0-9a-f]{4})"
_QUOTED = r"{0}(?:[^{0}\\\r\n\0\ud800-\udfff]|{1})*+{0}"
_PYTHON_TEXT = re.compile("|".join(_QUOTED.format(quote, _ESCAPE) for quote in "'\""))
_PYTHON_LIST = re.compile(rf"\s*+\[(?:(?:{_PYTHON_TEXT.pattern})(?:,\s*+|\s++|(?=\])))++\]\s*+")


def read_cell(cell: str, field: str) -> Any:
    return _list_in(cell, field) if field in _LISTS else folded(cell) if field in _KEYWORDS else cell


def is_python_list(value: Any) -> bool:
    return isinstance(value, str) and _PYTHON_LIST.fullmatch(value) is not None


def _list_in(cell: str, field: str) -> Any:
    """Several values stand as JSON. An answer may be code, so only other fields take Python's lists, or `|`."""
    if cell.lstrip().startswith(('["',) if field == "answer" else ("[", "{")):
        try:
            return json.loads(cell, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            pass  # then it is text that starts with a bracket
    if field not in ("choices", "also"):
        return cell
    if is_python_list(cell):
        return [ast.literal_eval(text) for text in _PYTHON_TEXT.findall(cell)]
    return [part.strip() for part in cell.split("|") if part.strip()]
