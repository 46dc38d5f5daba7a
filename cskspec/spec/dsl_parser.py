"""One line of the DSL to a declaration.

Lines that differ only in their texts and comment have the same shape, and a large spec has few shapes. So the grammar
sees each shape once, and a declaration points into the line's pieces: code and text by turns.
"""

import re
from bisect import bisect_right
from functools import cache, lru_cache
from importlib.resources import files
from itertools import accumulate
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, v_args

from cskspec.spec.limits import MAX_NESTING, MAX_TEXT_LENGTH
from cskspec.spec.validation import suggest

_STAND_INS = {'"': '""', "[": "[s] [v] [o]", "#": "#"}
_DESCRIPTIONS = {"STRING": "quoted text", "TRIPLE": "[subject] [verb] [object]", "WORD": "a word or number"}
_EXAMPLES = {
    "version": "version 1",
    "model": 'model "./folder" with dtype = bfloat16',
    "base": 'base "first/patch.safetensors"',
    "task": 'task template = "{statement}:"',
    **{name: f'{name} "Ice is cold" is true, or {name} "Ice is" -> "cold"' for name in ("fix", "keep", "test")},
    "also": 'also "Ice feels cold"',
    "edit": "edit verb at layers 4..8, or edit seed = 1",
    "require": "require efficacy >= 95%",
}


class Atom(NamedTuple):
    piece: int
    offset: int  # in the piece
    word: str | None  # None when the piece is a text


class Pair(NamedTuple):
    key: Atom
    value: "Value"


class Items(NamedTuple):
    start: Atom
    values: list["Value"]


class Pairs(NamedTuple):
    start: Atom
    pairs: list[Pair]


Value = Atom | Items | Pairs


class Declaration(NamedTuple):
    keyword: Atom
    body: Value
    comparison: Atom | None = None  # of a `require`


class LineError(Exception):
    def __init__(self, message: str, hint: str, column: int) -> None:
        self.message, self.hint, self.column = message, hint, column


@cache
def _parser() -> Lark:
    return Lark(files(__package__).joinpath("csk.lark").read_text(encoding="utf-8"), parser="lalr", start="line")


@cache
def _free_text() -> re.Pattern[str]:
    string, triple = (_parser().get_terminal(name).pattern.to_regexp() for name in ("STRING", "TRIPLE"))
    return re.compile(f'({string}|{triple}|["#].*)')  # an unclosed quote takes the rest of the line


def split_line(line: str) -> list[str]:
    """Code at the even indices; a quoted text, a three-bracket text or the comment at the odd ones."""
    return _free_text().split(line)


def parse_line(pieces: list[str]) -> Declaration | None:
    shape = pieces.copy()
    shape[1::2] = [_STAND_INS[text[0]] for text in pieces[1::2]]
    try:
        return _parse_shape(tuple(shape))
    except UnexpectedInput as error:
        raise _explain(error, shape, pieces) from None


@lru_cache(maxsize=1024)
def _parse_shape(shape: tuple[str, ...]) -> Declaration | None:
    line = "".join(shape)
    if len(line) > MAX_TEXT_LENGTH:
        raise LineError(f"this line has over {MAX_TEXT_LENGTH:,} characters outside its texts", "Split it.", 1)
    if max(accumulate((sign in "[{") - (sign in "]}") for sign in line), default=0) > MAX_NESTING:
        raise LineError(f"nested more than {MAX_NESTING} deep", "No spec needs that.", 1)
    return _Builder(shape).transform(_parser().parse(line))


def _explain(error: UnexpectedInput, shape: list[str], pieces: list[str]) -> LineError:
    token, line = getattr(error, "token", None), "".join(pieces)
    piece, offset = _find(_starts(shape), error.pos_in_stream or 0)
    start = len(line.rstrip(" \t")) if token is not None and token.type == "$END" else _starts(pieces)[piece] + offset
    found, keyword = _first_word(line[start:])[:40] or "#", _first_word(line)
    if keyword not in _EXAMPLES and start <= line.index(keyword):
        return LineError(f"a line cannot start with {found!r}", suggest(found, _EXAMPLES), start + 1)
    state: Any = error.interactive_parser
    expected = sorted((_describe(name) for name in state.accepts() - {"COMMENT"}), reverse=True)
    message = f"expected {' or '.join(expected)}; found {'the end of the line' if found[0] == '#' else repr(found)}"
    example = _EXAMPLES.get(keyword, _EXAMPLES["fix"])
    return LineError(message, f"Text goes in straight double quotes. For example: {example}", start + 1)


def _first_word(text: str) -> str:
    return text.replace("\t", " ").lstrip(" ").partition(" ")[0]


def _describe(terminal: str) -> str:
    if terminal == "$END":
        return "the end of the line"
    if terminal == "COMPARISON":
        return "`>=` or `<=`"
    return _DESCRIPTIONS.get(terminal) or "`{}`".format(
        _parser().get_terminal(terminal).pattern.value.replace(r"\b", "")
    )


def _starts(pieces: list[str] | tuple[str, ...]) -> list[int]:
    return list(accumulate(map(len, pieces[:-1]), initial=0))


def _find(starts: list[int], index: int) -> tuple[int, int]:
    piece = bisect_right(starts, index) - 1
    return piece, index - starts[piece]


def _named(name: str, value: Value) -> list[Pair]:
    """A value whose key the grammar implies."""
    start = value if isinstance(value, Atom) else value.start
    return [Pair(start._replace(word=name), value)]


def _joined(parts: tuple[list[Pair], ...]) -> list[Pair]:
    return [pair for part in parts for pair in part]


@v_args(inline=True)
class _Builder(Transformer[Token, Declaration | None]):
    """A method for each rule of the grammar. The parts of a declaration are all lists of pairs."""

    def __init__(self, shape: tuple[str, ...]) -> None:
        super().__init__()
        self.starts = _starts(shape)

    def __default_token__(self, token: Token) -> Atom:
        piece, offset = _find(self.starts, token.start_pos or 0)
        return Atom(piece, offset, None if piece % 2 else str(token))

    def line(self, *parts: Any) -> Declaration | None:
        return parts[0] if parts and isinstance(parts[0], Declaration) else None

    def version(self, keyword: Atom, value: Atom) -> Declaration:
        return Declaration(keyword, value)

    also = base = version

    def model(self, keyword: Atom, name: Atom, settings: list[Pair] | None = None) -> Declaration:
        return Declaration(keyword, Pairs(name, _named("name", name) + settings) if settings else name)

    def task(self, keyword: Atom, *parts: list[Pair]) -> Declaration:
        return Declaration(keyword, Pairs(keyword, _joined(parts)))

    edit = task

    def require(self, keyword: Atom, gate: Atom, comparison: Atom, limit: Atom) -> Declaration:
        return Declaration(keyword, Pairs(keyword, [Pair(gate, limit)]), comparison)

    def entry(self, keyword: Atom, *parts: list[Pair]) -> Declaration:
        first, *rest = _joined(parts)
        if first.key.word == "statement" and any(pair.key.word in ("choices", "answer") for pair in rest):
            [first] = _named("prompt", first.value)
        return Declaration(keyword, Pairs(keyword, [first, *rest]))

    def file(self, name: Atom) -> list[Pair]:
        return _named("file", name)

    def text(self, prompt: Atom | None, text: Atom) -> list[Pair]:
        return _named("prompt" if prompt else "statement", text)

    def choices(self, *texts: Atom) -> list[Pair]:
        return _named("choices", Items(texts[0], [*texts]))

    def label(self, label: Atom) -> list[Pair]:
        return _named("label", label)

    def answer(self, first: Atom, *others: Atom) -> list[Pair]:
        return _named("answer", Items(first, [first, *others]) if others else first)

    def token(self, token: Atom) -> list[Pair]:
        return _named("token", token)

    def layers(self, layers: Value) -> list[Pair]:
        return _named("layers", layers)

    def setting(self, key: Atom, value: Value) -> Pair:
        return Pair(key, value)

    def settings(self, *pairs: Pair) -> list[Pair]:
        return [*pairs]

    def map(self, brace: Atom, settings: list[Pair] | None = None) -> Pairs:
        return Pairs(brace, settings or [])

    def list(self, bracket: Atom, *values: Value) -> Items:
        return Items(bracket, [*values])
