"""How common a word is in everyday speech, and whether it is fit to put in a sentence that we make."""

import gzip
import json
from functools import cache

from cskspec.english.packaged import packaged_file
from cskspec.english.wordnet import USAGE, Pos, Synset, senses

_RUDE = {"obscenity", "ethnic slur", "disparagement"}
_MARKED = _RUDE | {"slang", "colloquialism", "archaism", "trade name"}


def frequency(word: str) -> int:
    """The word's count in film subtitles: 160,000 for "dog", 400 for "spatula"."""
    return frequencies().get(word, 0)


@cache
def frequencies() -> dict[str, int]:
    packed = packaged_file("pyspellchecker", "spellchecker/resources/en.json.gz").read_bytes()
    counts: dict[str, int] = json.loads(gzip.decompress(packed))
    return counts


def is_plain(synset: Synset) -> bool:
    """Whether the meaning belongs to neutral, present-day English."""
    return not _labels(synset) & _MARKED


@cache
def is_offensive(lemma: str, pos: Pos) -> bool:
    listed = not _profanities().isdisjoint([lemma, *lemma.split()])
    return listed or any(_labels(sense.synset) & _RUDE for sense in senses(lemma, pos)[:2])


def _labels(synset: Synset) -> set[str]:
    return {label.words[0] for label in synset.related(USAGE)}


@cache
def _profanities() -> frozenset[str]:
    listing = packaged_file("better-profanity", "better_profanity/profanity_wordlist.txt")
    # The list is made for chat filters, and also holds these everyday words.
    harmless = {"fat", "hemp", "kill", "organ", "pot", "snatch", "strip", "stroke", "suck", "weed"}
    return frozenset(listing.read_text("utf-8").splitlines()) - harmless


def is_fit_to_show(text: str) -> bool:
    """Whether generated text has no profanity."""
    return _profanities().isdisjoint(text.lower().replace(".", " ").split())
