"""The one spelling under which a text and a knowledge base meet: "Watching the movies" is "watch movie"."""

import re
import unicodedata
from functools import lru_cache

from cskspec.english.forms import base
from cskspec.english.usage import frequency
from cskspec.english.wordnet import weight
from cskspec.english.words import ARTICLES, AUXILIARIES, FUNCTION_WORDS, word_set

_STOP_WORDS = FUNCTION_WORDS | word_set(
    "then else such one own really here now likely probably typically generally myself ourselves anybody everybody "
    "somewhere anywhere whether since once again either neither"
)
# ATOMIC calls its people PersonX, PersonY and PersonZ.
_LEFT_OUT = ARTICLES | word_set("my your his her its our their personx persony personz")
_CLITIC = re.compile(r"'(?:s|re|ve|ll|d|m)\b")
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_KEPT_APART = 5  # "building" stays itself unless "build" is this many times commoner


@lru_cache(maxsize=1 << 17)
def term(phrase: str) -> str:
    """Lower-case lemmas with no punctuation, articles, possessives or leading "to". It may be empty."""
    plain = unicodedata.normalize("NFC", phrase).lower().replace("\u2019", "'")
    words = [_root(word) for word in _WORD.findall(_CLITIC.sub("", plain)) if word not in _LEFT_OUT]
    return " ".join(words[1:] if len(words) > 1 and words[0] == "to" else words)


def is_stop(key: str) -> bool:
    """Whether a term has no word with a meaning of its own."""
    return _STOP_WORDS.issuperset(key.split())


def _root(word: str) -> str:
    # Leaving rare words alone also bounds the caches behind `base`, whatever the size of the knowledge base.
    is_common = frequency(word) or frequency(word.removesuffix("s"))
    return _lemma(word) if is_common and (word in AUXILIARIES or word not in _STOP_WORDS) else word


@lru_cache(maxsize=1 << 17)
def _lemma(word: str) -> str:
    """Out of context, since a knowledge base gives none."""
    noun, verb = base(word, "noun"), base(word, "verb")
    if noun == verb:
        return noun
    as_noun, as_adjective = weight(noun, "noun"), weight(word, "adj")
    if weight(verb, "verb") > _KEPT_APART * max(as_noun, as_adjective):
        return verb
    return noun if as_noun > as_adjective else word
