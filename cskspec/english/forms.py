"""Inflection: from a word to its lemma and back.

Only lemminflect's tables and spelling rules are used. Its guesser for unknown words is a pickled network.
"""

import re
from functools import cache
from typing import Literal

import lemminflect  # type: ignore[import-untyped]

from cskspec.english.usage import frequency
from cskspec.english.wordnet import Pos, senses, weight
from cskspec.spec.entry import Role

# Penn Treebank tags: eat, eats, ate, eaten, eating.
VerbForm = Literal["VB", "VBZ", "VBD", "VBN", "VBG"]
VERB_FORMS: tuple[VerbForm, ...] = ("VB", "VBZ", "VBD", "VBN", "VBG")

_ENDINGS: dict[Pos, tuple[tuple[str, str], ...]] = {
    "noun": (("s", ""), ("es", ""), ("ies", "y"), ("men", "man")),
    "verb": (("s", ""), ("es", ""), ("ies", "y"), ("ed", "e"), ("ed", ""), ("ied", "y"), ("ing", "e"), ("ing", "")),
}
_ALWAYS_PLURAL = {"people", "cattle", "police", "clothes", "scissors", "pants", "trousers", "jeans", "pliers", "tongs"}
_SAME_IN_PLURAL = {"fish", "sheep", "deer", "bison", "moose", "salmon", "trout", "aircraft", "series", "species"}
# Nouns whose plural is common, but means something else.
_UNCOUNTED = {"wood", "paper", "glass", "sand", "wind", "fire", "work", "time", "light", "hair", "iron", "grass"}
_STUFF = {"noun.substance", "noun.food", "noun.phenomenon"}
_VOWEL_SOUND = re.compile(r"(?!uni[^nmd]|u[bkrst][aeiou]|eu|ewe|one\b)[aeiou]|hour|heir|honest|hono|x-", re.IGNORECASE)


def part_of_speech(role: Role) -> Pos:
    return "verb" if role == "verb" else "noun"


@cache
def is_name(phrase: str) -> bool:
    """Whether a capital marks a name here, and not just the start of a sentence."""
    if phrase.islower() or not phrase:
        return False
    if not phrase[1:].islower():
        return True
    common = base(phrase.lower().split()[0], "noun")
    meanings = senses(common, "noun") or senses(common, "adj") or senses(base(common, "verb"), "verb")
    return not meanings or common.capitalize() in meanings[0].synset.words


def may_be_name(word: str) -> bool:
    """Whether a capitalised word is a name in any of its senses, as "Turkey" and "John" are."""
    return is_name(word) or (
        word.istitle() and any(word in sense.synset.words for sense in senses(word.lower(), "noun"))
    )


@cache
def lemma(word: str, role: Role) -> str:
    """The dictionary form of a word or phrase: "Fire hydrants" gives "fire hydrant". A name stays as it is."""
    if role == "verb":
        verb, space, particle = word.lower().partition(" ")
        return base(verb, "verb") + space + particle
    if is_name(word):
        return word
    modifiers, space, head = word.lower().rpartition(" ")
    return modifiers + space + base(head, "noun")


@cache
def base(word: str, pos: Pos) -> str:
    """The likeliest lemma of one lower-case word; the word itself if none is known."""
    if word in _ALWAYS_PLURAL:
        return word
    listed = _listed_lemmas(word).get(pos.upper(), ())
    stems = [word.removesuffix(old) + new for old, new in _ENDINGS.get(pos, ()) if word.endswith(old)]
    candidates = listed or [word, *(stem for stem in stems if not word.endswith("ss"))]
    return max(candidates, key=lambda candidate: weight(candidate, pos))


def is_plural(noun: str) -> bool:
    head = noun.lower().rpartition(" ")[2]
    return head in _ALWAYS_PLURAL or base(head, "noun") != head


@cache
def plural(noun: str) -> str:
    modifiers, space, head = noun.rpartition(" ")
    if head in _ALWAYS_PLURAL | _SAME_IN_PLURAL:
        return noun
    spellings = ("people",) if head == "person" else _inflections(head, "NOUN").get("NNS", (head,))
    if spellings == (head,) and frequency(head + "s"):
        spellings = (head + "s",)
    return modifiers + space + max(spellings, key=lambda spelling: (spelling != head, frequency(spelling)))


@cache
def is_countable(noun: str) -> bool:
    """Whether the lemma takes "a" and a plural, judged by how often its plural is said."""
    head = noun.rpartition(" ")[2]
    meanings = senses(noun, "noun") or senses(head, "noun")
    category = meanings[0].synset.category if meanings else ""
    if head in _UNCOUNTED | _ALWAYS_PLURAL:
        return False
    if head in _SAME_IN_PLURAL or category in {"noun.animal", "noun.person"}:
        return True
    if plural(head) == head or head.endswith("ness"):
        return False
    return frequency(plural(head)) >= (0.12 if category in _STUFF else 0.025) * frequency(head)


@cache
def conjugate(verb: str, form: VerbForm) -> str:
    head, space, particle = verb.partition(" ")
    table = _inflections(head, "VERB")
    # The tables leave out a participle that is the same as the past tense.
    spellings = table.get(form) or table.get("VBD" if form == "VBN" else "VB") or (head,)
    return spellings[0] + space + particle


@cache
def verb_forms(word: str) -> tuple[VerbForm, ...]:
    """The forms that a lower-case verb may be in: "cut" is three of them."""
    verb = base(word, "verb")
    exact = tuple(form for form in VERB_FORMS if conjugate(verb, form) == word)
    return exact or (("VBD", "VBN") if word != "are" else ("VB",))


def indefinite_article(phrase: str) -> str:
    return "an" if _VOWEL_SOUND.match(phrase) else "a"


@cache
def _listed_lemmas(word: str) -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = lemminflect.getAllLemmas(word)
    return table


def _inflections(word: str, pos: str) -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = lemminflect.getAllInflections(word, pos)
    return table or lemminflect.getAllInflectionsOOV(word, pos)
