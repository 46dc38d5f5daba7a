"""Text as a list of words, and what each word can be."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from cskspec.english.forms import base
from cskspec.english.usage import frequency
from cskspec.english.wordnet import PARTS_OF_SPEECH, Pos, weight
from cskspec.spec.entry import Span


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = word_set("a an the")
DETERMINERS = ARTICLES | word_set(
    "this these those my your his her its our their no some any all each every most many much few several both "
    "another other more less 's"
)
PREPOSITIONS = word_set(
    "about above across after against along among around as at before behind below beneath beside between beyond by "
    "down during for from in inside into near of off on onto out outside over than through to toward towards under "
    "until up upon with within without"
)
BE = word_set("am is are was were be been being isn't aren't wasn't weren't")
HAVE = word_set("have has had haven't hasn't hadn't")
DO = word_set("do does did don't doesn't didn't")
MODALS = word_set(
    "can could may might must shall should will would cannot can't couldn't mustn't shouldn't won't wouldn't"
)
AUXILIARIES = BE | HAVE | DO | MODALS
ADVERBS = word_set("not never always often usually sometimes also only just still even very too ever rarely seldom")
QUESTION_WORDS = word_set("what which who whom whose where when why how")
RELATIVES = word_set("that which who")
PRONOUNS = word_set(
    "i you he she it we they me him us them itself himself herself themselves yourself something anything nothing "
    "everything someone anyone everyone somebody nobody there"
)
_CONJUNCTIONS = word_set("and or but nor if because while so that though although unless")
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | AUXILIARIES | ADVERBS | QUESTION_WORDS | PRONOUNS | _CONJUNCTIONS

# A word with its inner hyphens, dots and apostrophes; a possessive ending; or one mark of punctuation.
_WORD = re.compile(r"\w[\w\u0300-\u036f]*(?:(?:[-.&]|['\u2019](?!s\b))\w+)*|['\u2019]s\b|\S")


class Word(NamedTuple):
    text: str
    key: str  # lower case, with a straight apostrophe
    start: int
    end: int

    @property
    def is_content(self) -> bool:
        return self.key[0].isalnum() and self.key not in FUNCTION_WORDS


def split(text: str) -> list[Word]:
    return [Word(found[0], found[0].lower().replace("\u2019", "'"), *found.span()) for found in _WORD.finditer(text)]


def span_of(words: Sequence[Word]) -> Span:
    return Span(words[0].start, words[-1].end)


@cache
def weight_as(key: str, pos: Pos) -> int:
    """How well attested a word, in any inflection, is as this part of speech."""
    return weight(base(key, pos), pos)


def is_adverb(key: str) -> bool:
    return key in ADVERBS or (key.endswith("ly") and weight_as(key, "adv") > 0 and not weight_as(key, "noun"))


def is_known(key: str) -> bool:
    if key in FUNCTION_WORDS:
        return True
    attested = sum(weight_as(key, pos) for pos in PARTS_OF_SPEECH)
    # Nearly every pair of letters is an abbreviation of something.
    return attested > 3 if len(key) < 3 else attested > 0 or frequency(key) > 500


def is_english(words: Sequence[Word]) -> bool:
    """Whether most words, names aside, are English."""
    spelt = [word for word in words if word.key[0].isalpha()]
    keys = [word.key for word in spelt if word.text.islower()] or [word.key for word in spelt]
    unknown = [key for key in keys if not is_known(key)]
    if any(len(key) > 1 and key in FUNCTION_WORDS for key in keys) or (spelt and spelt[0].key in QUESTION_WORDS):
        return 2 * len(unknown) <= len(keys)
    # Short unknown words are another language's grammar: "chat", "mange" and "pain" are all English, but "du" is not.
    return bool(keys) and 2 * len(unknown) <= len(keys) and all(len(key) > 3 for key in unknown)
