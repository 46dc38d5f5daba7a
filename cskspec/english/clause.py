"""A parser for one short clause. It weighs each word as the verb, so it needs no agreement and no articles."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cskspec.english.forms import is_plural, verb_forms
from cskspec.english.words import (
    ARTICLES,
    AUXILIARIES,
    BE,
    DETERMINERS,
    DO,
    HAVE,
    MODALS,
    PREPOSITIONS,
    PRONOUNS,
    RELATIVES,
    Word,
    is_adverb,
    weight_as,
)

_LONGEST_SUBJECT = 24  # words; the verb is not looked for beyond them
_AUXILIARY_SCORE = 8.0


class Clause(NamedTuple):
    subject: Sequence[Word]
    verb: Word
    object: Sequence[Word]  # may be empty


def parse(words: Sequence[Word]) -> Clause | None:
    scores = {at: _predicate_score(words, at) for at in range(1, min(len(words), _LONGEST_SUBJECT))}
    start = max(scores, key=scores.__getitem__, default=None)
    if start is None or scores[start] == -math.inf:
        return None
    # An opening phrase, as in "At night, owls hunt", holds no subject.
    opens_with_phrase = words[0].key in PREPOSITIONS
    opening = next((at + 1 for at in range(start) if opens_with_phrase and words[at].key == ","), 0)
    subject = noun_phrase(words[opening:start])
    verb = main_verb(words, start)
    return Clause(subject, words[verb], noun_phrase(words[verb + 1 :])) if subject else None


def noun_phrase(words: Sequence[Word]) -> Sequence[Word]:
    """The first noun with its modifiers, less its determiners; or a pronoun."""
    for start, word in enumerate(words):
        if word.key in PRONOUNS:
            return [word]
        # A modal that is not before a verb is a noun: "a can".
        if _is_nominal(word):
            end = next((at for at in range(start + 1, len(words)) if not _continues_phrase(words, at)), len(words))
            return words[start:end]
        if word.key in {".", ";", "?", "!"}:
            break
    return []


def main_verb(words: Sequence[Word], start: int) -> int:
    """The last verb of the group that begins at `start`: "killed" in "can not be killed"."""
    at = start
    for following in range(start + 1, len(words)):
        if is_adverb(words[following].key):
            continue
        if not _governs(words[at].key, words[following : following + 2]):
            break
        at = following
    return at


def is_command(words: Sequence[Word]) -> bool:
    """Whether the text opens with a bare verb, as "Name the capital of France" does."""
    if len(words) < 2 or not words[0].is_content or not weight_as(words[0].key, "verb"):
        return False
    return "VB" in verb_forms(words[0].key) and words[1].text in ARTICLES | PRONOUNS


def verb_odds(key: str) -> float:
    """The log odds that a word out of context is a verb, and not a noun or an adjective."""
    as_verb = weight_as(key, "verb")
    if not as_verb:
        return -math.inf
    return math.log(as_verb / (0.5 + weight_as(key, "noun") + weight_as(key, "adj")))


def _is_nominal(word: Word) -> bool:
    return (word.is_content or word.key in {"can", "will"}) and not is_adverb(word.key)


def _continues_phrase(words: Sequence[Word], at: int) -> bool:
    if words[at].key == "'s":
        return at + 1 < len(words) and words[at + 1].is_content
    return _is_nominal(words[at])


def _governs(auxiliary: str, rest: Sequence[Word]) -> bool:
    """Whether the next word is a verb that this auxiliary helps."""
    key = rest[0].key
    if not weight_as(key, "verb") or not (rest[0].is_content or key in AUXILIARIES):
        return False
    forms = verb_forms(key)
    if auxiliary in MODALS:
        return "VBZ" not in forms
    if auxiliary in DO:
        return "VB" in forms and (auxiliary.endswith("n't") or len(rest) > 1 or verb_odds(key) > 1)
    # In "cats have pointed ears" and "dogs are living things" the participle belongs to the noun.
    before_noun = len(rest) > 1 and rest[1].is_content and weight_as(key, "adj") > 0
    if auxiliary in BE:
        return not before_noun and ("VBN" in forms or ("VBG" in forms and verb_odds(key) > 1))
    return auxiliary in HAVE and not before_noun and "VBN" in forms and "VB" not in forms


def _predicate_score(words: Sequence[Word], at: int) -> float:
    """How likely it is, in rough log odds, that the verb group begins here."""
    word, before, after = words[at], words[at - 1], words[at + 1 : at + 2]
    if before.key in DETERMINERS | PREPOSITIONS:
        return -math.inf
    # Early verbs are likelier, and those of a later or inner clause much less so.
    score = -0.5 * at - 4 * sum(earlier.key in AUXILIARIES for earlier in words[1:at] if earlier.key != "can")
    score -= 4 * any(earlier.key in RELATIVES | PRONOUNS for earlier in words[1:at]) + 12 * (before.key in RELATIVES)
    if word.key in AUXILIARIES:
        is_noun = word.key in {"can", "will"} and main_verb(words, at) == at and bool(after)
        return -math.inf if is_noun else score + _AUXILIARY_SCORE
    if not word.is_content:
        return -math.inf
    odds = verb_odds(word.key)
    if odds == -math.inf:
        # Any word may be a verb between two others, if it is spelt like one.
        return score - 4 if len(words) > at + 1 and word.text.islower() and word.key.endswith(("ed", "s")) else odds
    forms = verb_forms(word.key)
    agrees = "VBD" in forms or ("VB" if is_plural(before.key) else "VBZ") in forms
    score += max(-2.0, min(odds, 3.0)) + 1.5 * agrees - 4 * (forms == ("VBG",))
    score -= 4 * (word.text[0].isupper() and not words[-1].text[0].isupper())
    score -= 2 * (weight_as(before.key, "adj") > 3 * weight_as(before.key, "noun"))
    score -= 2 * sum(is_plural(earlier.key) for earlier in words[: at - 1] if earlier.is_content)
    if not after or not after[0].key[0].isalnum():
        return score - 4
    return score + 2 * (after[0].key in DETERMINERS) - 3 * (after[0].key == "of")
