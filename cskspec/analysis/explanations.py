"""Words' Shapley values as concepts: those that the model leans on, beside those that the knowledge base has."""

from collections.abc import Iterable
from dataclasses import dataclass

from cskspec.analysis.coalitions import evaluations_for, words_of
from cskspec.analysis.remembering import Array
from cskspec.english.words import Word
from cskspec.knowledge import term
from cskspec.knowledge.terms import is_stop
from cskspec.questions import Grounding
from cskspec.spec.entry import Span

IMPORTANT = 1 / 3  # of the largest value


@dataclass(frozen=True, slots=True)
class WordValue:
    span: Span
    values: tuple[float, ...]  # for each choice, in log-odds
    value: float  # for the model's choice
    important: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    words: tuple[WordValue, ...]
    exact: bool
    evaluations: int
    model_concepts: tuple[str, ...]  # of the important words
    missed: tuple[str, ...]  # the knowledge base's concepts that are not the model's
    unknown: tuple[str, ...]  # the model's that are not the knowledge base's, stop words aside
    uncovered: tuple[str, ...]  # the content words that are neither's
    overlap: float | None  # the share of the knowledge base's concepts that are the model's too
    hit: bool | None  # whether the question concept has an important word; None if the text does not name it


def explanation_from(text: str, grounding: Grounding, choice: int, values: Array) -> Explanation:
    """`values` is `[words, choices]`."""
    words, rows = words_of(text), values.tolist()
    least = IMPORTANT * max((row[choice] for row in rows), default=0)
    valued = tuple(
        WordValue(Span(word.start, word.end), tuple(row), row[choice], row[choice] >= least > 0)
        for word, row in zip(words, rows, strict=True)
    )
    concepts = [_concept_of(word, grounding) for word in words]
    known = _distinct(mention.concept for mention in grounding.mentions)
    used = _distinct(concept for concept, word in zip(concepts, valued, strict=True) if word.important)
    others = _distinct(concept for concept in concepts if concept not in known and not is_stop(concept))
    missed, evaluations = tuple(concept for concept in known if concept not in used), evaluations_for(len(words))
    return Explanation(
        words=valued,
        exact=evaluations == 1 << len(words),
        evaluations=evaluations,
        model_concepts=used,
        missed=missed,
        unknown=tuple(concept for concept in others if concept in used),
        uncovered=tuple(concept for concept in others if concept not in used),
        overlap=1 - len(missed) / len(known) if known else None,
        hit=grounding.span and any(word.important and _inside(word.span, grounding.span) for word in valued),
    )


def _concept_of(word: Word, grounding: Grounding) -> str:
    span = Span(word.start, word.end)
    mentioned = (mention.concept for mention in grounding.mentions if _inside(span, mention.span))
    return next(mentioned, None) or term(word.key) or word.key


def _inside(word: Span, phrase: Span) -> bool:
    return word.start < phrase.end and phrase.start < word.end


def _distinct(concepts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(concepts))
