"""The concepts that a text mentions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cskspec.english.words import Word, span_of, split, word_set
from cskspec.knowledge.graph import Knowledge
from cskspec.knowledge.terms import is_stop, term
from cskspec.spec.entry import Span

LONGEST = 3  # words in a mention
_PARTICLES = word_set("up down out off")  # the stop words that may end one: "wake up"


class Mention(NamedTuple):
    concept: str  # as the knowledge base spells it; with none, the lemma
    span: Span


def find_mentions(text: str, knowledge: Knowledge | None) -> list[Mention]:
    """In order, and where two overlap, the longer. With no knowledge, each content word is a concept."""
    words = split(text)
    taken: set[int] = set()
    mentions = []
    for size in range(LONGEST if knowledge else 1, 0, -1):
        for start, key in _grams(words, size):
            places = range(start, start + size)
            if taken.isdisjoint(places):
                concept = knowledge.by_term(key) if knowledge else None
                if concept or not knowledge:
                    taken.update(places)
                    mentions.append(Mention(concept.name if concept else key, span_of(words[start : start + size])))
    return sorted(mentions, key=lambda mention: mention.span)


def find_phrase(text: str, phrase: str) -> Span | None:
    """Where a phrase first stands in a text, in any case or inflection, and with any articles inside it."""
    wanted = term(phrase).split()
    parts = [(part, word) for word in split(text) for part in term(word.key).split()]
    for start in range(len(parts) if wanted else 0):
        run = parts[start : start + len(wanted)]
        if run[0][0] == wanted[0] and [part for part, _ in run] == wanted:
            return span_of([word for _, word in run])
    return None


def _grams(words: Sequence[Word], size: int) -> Iterator[tuple[int, str]]:
    """The start and term of each run of words that has no punctuation inside and no stop word at either end."""
    keys = [term(word.key) for word in words]
    for start in range(len(words) - size + 1):
        end = start + size
        if is_stop(keys[start]) or (is_stop(keys[end - 1]) and keys[end - 1] not in _PARTICLES):
            continue
        if all(word.key[0].isalnum() or word.key == "'s" for word in words[start:end]):
            yield start, " ".join(filter(None, keys[start:end]))
