"""Finding the subject, verb and object in a text, from brackets or from their words."""

import re
import unicodedata
from collections.abc import Mapping
from difflib import get_close_matches
from typing import cast

from cskspec.spec.entry import ROLES, Role, Span

# Thai, Lao, Tibetan, Myanmar, Khmer, and the scripts and punctuation of Chinese and Japanese.
_UNSPACED = ((0x0E00, 0x109F), (0x1780, 0x17FF), (0x2E80, 0x312F), (0x3190, 0x9FFF), (0xF900, 0xFAFF))
_UNSPACED_FORMS = ((0xFF00, 0xFF9F), (0x20000, 0x323AF))
_BRACKETS = re.compile(r"\[\[|\]\]|\[(?:(subject|verb|object):)?([^\[\]]*)\]|[\[\]]")
_LITERAL_HINT = "For a literal bracket, double it: a[[0]]."


class RoleError(Exception):
    def __init__(self, code: str, message: str, hint: str, key: str | None = None) -> None:
        self.code, self.message, self.hint, self.key = code, message, hint, key


def is_unspaced(character: str) -> bool:
    """Whether the character is of a script that is written without spaces between words."""
    point = ord(character)
    return point >= 0x0E00 and any(first <= point <= last for first, last in _UNSPACED + _UNSPACED_FORMS)


def is_word_boundary(text: str, index: int) -> bool:
    if index == 0 or index == len(text):
        return True
    left, right = text[index - 1], text[index]
    return left == " " or right == " " or not (_joins(left) and _joins(right))


def _joins(character: str) -> bool:
    in_word = character.isalnum() or unicodedata.category(character).startswith("M")
    is_hangul = "\uac00" <= character <= "\ud7a3"  # spaced, but its particles are written onto the word
    return in_word and not is_hangul and not is_unspaced(character)


def read_brackets(marked: str) -> tuple[str, dict[Role, Span]]:
    """The text without its marks, and the spans that they marked."""
    if "[" not in marked and "]" not in marked:
        return marked, {}
    text, copied = "", 0
    named: list[tuple[Role, Span]] = []
    unnamed: list[Span] = []
    for found in _BRACKETS.finditer(marked):
        text += marked[copied : found.start()]
        copied = found.end()
        role, words = found.groups()
        if found[0] in ("[[", "]]"):
            text += found[0][0]
        elif words and (words := words.strip()):
            span = Span(len(text), len(text) + len(words))
            text += words
            if role:
                named.append((cast(Role, role), span))
            else:
                unnamed.append(span)
        else:
            raise RoleError("bad-brackets", f"{found[0]!r} marks no words in {marked!r}", _LITERAL_HINT)
    text += marked[copied:]

    roles = dict([*zip(ROLES, unnamed, strict=False), *named])
    if len(unnamed) == 2 or len(roles) < len(unnamed) + len(named):
        hint = f"Mark the subject, or all three roles, or name each once: [verb: eats]. {_LITERAL_HINT}"
        raise RoleError("bad-brackets", f"the brackets in {marked!r} do not tell which role is which", hint)
    for start, end in roles.values():
        if not (is_word_boundary(text, start) and is_word_boundary(text, end)):
            message = f"[{text[start:end]}] is only part of a word in {marked!r}"
            raise RoleError("bad-brackets", message, f"Mark whole words. {_LITERAL_HINT}")
    return text, roles


def find_roles(text: str, words: Mapping[Role, str]) -> dict[Role, Span]:
    """Each role's whole words in the text. The order subject, verb, object only decides between repeats."""
    places = {role: _occurrences(text, word) for role, word in words.items()}
    for role, spans in places.items():
        if not spans:
            message = f"the {role} {words[role]!r} is not a whole word or phrase of {text!r}"
            raise RoleError("role-not-found", message, _nearest(text, words[role]), role)
    roles = {role: spans[0] for role, spans in places.items() if len(spans) == 1}
    if len(roles) < len(places):
        previous_end = 0
        for role, spans in places.items():
            if role not in roles:
                free = [span for span in spans if not any(_overlap(span, other) for other in roles.values())] or spans
                roles[role] = next((span for span in free if span.start >= previous_end), free[0])
            previous_end = roles[role].end
    return roles


def _occurrences(text: str, word: str) -> list[Span]:
    spans, start = [], text.find(word)
    while start >= 0:
        end = start + len(word)
        whole = is_word_boundary(text, start) and is_word_boundary(text, end)
        if whole:
            spans.append(Span(start, end))
        start = text.find(word, end if whole else start + 1)
    return spans


def _overlap(one: Span, other: Span) -> bool:
    return one.start < other.end and other.start < one.end


def _nearest(text: str, word: str) -> str:
    parts, size = text.split()[:200], len(word.split())
    phrases = [" ".join(parts[start : start + size]).strip(".,;:!?") for start in range(len(parts))]
    by_folded = {phrase.casefold()[:100]: phrase for phrase in reversed(phrases)}
    close = get_close_matches(word.casefold()[:100], by_folded, n=1)
    return f"Did you mean {by_folded[close[0]]!r}?" if close else "Copy its words from the text, exactly as they stand."
