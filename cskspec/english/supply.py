"""Words to put in a role: everyday ones, others of the same kind, and others of the same meaning."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from cskspec.english.forms import base, conjugate, is_name, lemma, part_of_speech
from cskspec.english.usage import frequencies, frequency, is_offensive, is_plain
from cskspec.english.wordnet import ANTONYM, HYPERNYM, HYPONYM, PARTS_OF_SPEECH, Pos, Synset, senses, weight
from cskspec.english.words import FUNCTION_WORDS, word_set
from cskspec.spec.entry import Role

_PHYSICAL = word_set(
    "noun.animal noun.artifact noun.body noun.food noun.object noun.plant noun.substance noun.phenomenon "
    "verb.body verb.change verb.consumption verb.contact verb.creation verb.motion verb.perception"
)
_COMMON = 600  # counts in `usage.frequency`
_OBSCURE = 100
_MOST_SYNONYMS = 20
_ENOUGH_SIBLINGS = 5
_MOST_SIBLINGS = 40
_BASIC_VERB = 30  # in `wordnet.weight`
_MOST_COMMON: dict[Pos, int] = {"noun": 3000, "verb": 600}


def common_words(role: Role) -> Sequence[str]:
    """Everyday nouns, mostly concrete, or transitive verbs: lemmas, commonest first."""
    return _common_words(part_of_speech(role))


def synonyms(word: str, role: Role) -> list[str]:
    """Lemmas that mean the same as the word or nearly so, best first. A name has none."""
    pos, phrase = part_of_speech(role), lemma(word, role)
    if " " not in phrase or weight(phrase, pos):
        return list(_synonyms(phrase, pos))
    # A noun keeps its modifiers: "red car" gives "red automobile". A verb's particle fits no other verb.
    modifiers, _, head = phrase.rpartition(" ")
    return [f"{modifiers} {other}" for other in _synonyms(head, pos)] if pos == "noun" and phrase.islower() else []


def siblings(word: str, role: Role) -> list[str]:
    """Lemmas for different things of the same kind, commonest first: "wolf" and "fox" for "dog"."""
    return list(_siblings(lemma(word, role), part_of_speech(role)))


@cache
def _common_words(pos: Pos) -> tuple[str, ...]:
    counts = {}
    for word, count in frequencies().items():
        if count < _COMMON or not weight(word, pos) or not _is_usable(word, pos):
            continue
        first = senses(word, pos)[0].synset
        share = _share_as(word, pos)
        if share < 0.3 or word not in first.words or not is_plain(first):
            continue
        if pos == "noun" or first.transitive:
            concrete = first.category in _PHYSICAL
            # People are kept down as well: many of the words for them are names or insults.
            counts[word] = count * share, 1.0 if concrete else 0.1 if pos == "verb" else 0.02
    chosen = sorted(counts, key=lambda word: -math.prod(counts[word]))[: _MOST_COMMON[pos]]
    return tuple(sorted(chosen, key=lambda word: -counts[word][0]))


@cache
def _synonyms(word: str, pos: Pos) -> tuple[str, ...]:
    scores: dict[str, float] = defaultdict(float)
    for meaning, likelihood in _meanings(word, pos).items():
        if likelihood < 0.05:
            continue
        for synset, closeness in _near(meaning):
            for other in _words_for(synset, pos):
                if pos == "noun" and " " in other and (synset is not meaning or word in other.split()):
                    continue  # mostly terms of art: "binary compound", "true cat"
                familiarity = math.log(_count(other, pos) / _OBSCURE + 1.5)
                scores[other] += likelihood * closeness * math.sqrt(_meanings(other, pos)[synset]) * familiarity
    scores.pop(word, None)
    ranked = sorted(scores, key=lambda other: -scores[other])[:_MOST_SYNONYMS]
    return tuple(other for other in ranked if scores[other] >= 0.005 * scores[ranked[0]])


def _near(meaning: Synset) -> Iterator[tuple[Synset, float]]:
    yield meaning, 1.0
    for broader in meaning.related(HYPERNYM):
        # A parent of many is too vague to stand for one of them.
        yield broader, 0.5 / max(1.0, len(broader.related(HYPONYM)) / 10) ** 1.5
    narrower = meaning.related(HYPONYM)
    for synset in narrower if len(narrower) < 100 else []:
        yield synset, 0.25 / max(1.0, len(narrower) / 12) ** 0.5


@cache
def _siblings(word: str, pos: Pos) -> tuple[str, ...]:
    meanings = _meanings(word, pos)
    if not meanings:
        return ()
    meaning = max(meanings, key=meanings.__getitem__)
    alike = {other for synset in meanings for near, _ in _near(synset) for other in near.words}
    alike.update(_synonyms(word, pos))
    if pos == "verb":
        # Ways of doing one thing are near synonyms (hurl, fling) unless both are basic verbs (eat, drink).
        manners = (synset for broader in meaning.related(HYPERNYM) for synset in broader.related(HYPONYM))
        rivals = (other for synset in manners for other in synset.words)
        alike.update(other for other in rivals if min(weight(word, pos), weight(other, pos)) < _BASIC_VERB)
    found = set(_typical_words(meaning.related(ANTONYM), pos))
    for relatives in _relatives(meaning, pos):
        fitting = [synset for synset in relatives if synset.transitive or not meaning.transitive]
        found.update(other for other in _typical_words(fitting, pos) if other not in alike)
        if len(found) >= _ENOUGH_SIBLINGS:
            break
    ranked = sorted(found - alike, key=lambda other: (-_count(other, pos), other))[:_MOST_SIBLINGS]
    return tuple(other for other in ranked if word not in _synonyms(other, pos))


def _relatives(meaning: Synset, pos: Pos) -> Iterator[list[Synset]]:
    """Ever wider circles of meanings that are neither a kind of this one, nor the reverse."""
    family, lineage = [meaning], {meaning}
    for height in (1, 2, 3):
        family = [broader for synset in family for broader in synset.related(HYPERNYM)]
        lineage.update(family)
        members, circle = family, []
        # Everyday nouns are often a level further down: "lion" under "big cat".
        for _ in range(height + (pos == "noun")):
            members = [narrower for synset in members for narrower in synset.related(HYPONYM) if narrower != meaning]
            circle += members
        yield [synset for synset in circle if synset not in lineage]
    # Many verbs have no parent. They still have a category, such as contact or motion.
    everyday = (senses(word, pos)[0].synset for word in _common_words(pos))
    yield [
        synset
        for synset in everyday
        if synset.category == meaning.category and synset not in lineage and not _is_kind_of(synset, meaning)
    ]


def _is_kind_of(synset: Synset, other: Synset) -> bool:
    ancestors = [synset]
    for ancestor in ancestors:  # grows as it is read; WordNet's verbs hold a cycle
        ancestors += [broader for broader in ancestor.related(HYPERNYM) if broader not in ancestors]
    return other in ancestors


def _typical_words(synsets: Sequence[Synset], pos: Pos) -> Iterator[str]:
    """The single words that bring one of these meanings to mind."""
    for synset in synsets:
        yield from (word for word in _words_for(synset, pos) if " " not in word and _meanings(word, pos)[synset] > 0.35)


@cache
def _words_for(synset: Synset, pos: Pos) -> tuple[str, ...]:
    if not is_plain(synset):
        return ()
    return tuple(word for word in synset.words if _is_usable(word, pos) and synset in _meanings(word, pos))


@cache
def _meanings(word: str, pos: Pos) -> dict[Synset, float]:
    """How likely each sense is in a plain statement about the world."""
    entry = _entry(word, pos)
    weights = {}
    for rank, (synset, uses) in enumerate(senses(entry, pos), start=1):
        if entry in synset.words:  # not a name that is spelt the same
            physical = 6 if synset.category in _PHYSICAL else 1
            fitting = 0.3 if pos == "verb" and not synset.transitive else 1
            weights[synset] = (uses + 1) ** 0.75 / rank * physical * fitting
    total = sum(weights.values())
    return {synset: value / total for synset, value in weights.items()}


def _entry(word: str, pos: Pos) -> str:
    """The lemma itself if WordNet has it, else the head of its phrase."""
    if (word, pos) == ("people", "noun"):
        return "person"
    if weight(word, pos) or is_name(word):
        return word
    return word.partition(" ")[0] if pos == "verb" else word.rpartition(" ")[2]


def _is_usable(word: str, pos: Pos) -> bool:
    parts = word.split()
    spelt_plainly = len(word) > 2 and len(parts) <= 2 and word.islower() and "".join(parts).isalpha()
    if not spelt_plainly or parts[0] in FUNCTION_WORDS or min(map(frequency, parts)) < _OBSCURE:
        return False
    # "Wolf" is a verb and "dead" a noun, but a reader would not take them so.
    reads_right = len(parts) > 1 or (base(word, pos) == word and _share_as(word, pos) >= 0.2)
    if pos == "verb" and frequency(conjugate(parts[0], "VBG")) < max(_OBSCURE, 0.02 * frequency(parts[0])):
        return False
    return reads_right and not is_offensive(word, pos)


@cache
def _count(word: str, pos: Pos) -> float:
    """An estimate of how often the lemma is said as this part of speech. Phrases are not counted, so they rank low."""
    return _OBSCURE * weight(word, pos) if " " in word else frequency(word) * _share_as(word, pos)


@cache
def _share_as(word: str, pos: Pos) -> float:
    return weight(word, pos) / sum(
        weight(word if other == pos else base(word, other), other) for other in PARTS_OF_SPEECH
    )
