"""What a set of questions has in common: the figures behind the relation bars and the cluster glyphs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from math import log
from statistics import fmean
from typing import NamedTuple

from cskspec.analysis.answers import Answer
from cskspec.analysis.explanations import Explanation
from cskspec.knowledge.terms import is_stop
from cskspec.questions import Grounding

TOP = 20  # concepts in a list
_LABEL_CONCEPTS, _LABEL_CANDIDATES = 3, 50


class Count(NamedTuple):
    concept: str
    questions: int


@dataclass(frozen=True, slots=True)
class Summary:
    """All but the accuracy is of the questions that have been explained so far."""

    count: int
    right: int
    explained: int
    hits: int
    misses: int
    accuracy: float | None
    hit_ratio: float | None
    overlap: float | None
    model_concepts: list[Count]
    content_concepts: list[Count]  # the same without stop words
    missed: list[Count]
    unknown: list[Count]
    uncovered: list[Count]


@dataclass(frozen=True, slots=True)
class RelationBar:
    name: str | None  # None for the questions with no key relation
    count: int
    right: int
    members: list[int]


@dataclass(frozen=True, slots=True)
class Cluster:
    label: list[str]  # the concepts that set it apart
    members: list[int]
    summary: Summary


@dataclass(frozen=True, slots=True)
class Link:
    """Between two clusters in neighbouring rows, by their places there."""

    upper: int
    lower: int
    count: int  # the questions that they share


@dataclass(frozen=True, slots=True)
class Subsets:
    concepts: list[Cluster]
    stems: list[Cluster]
    targets: list[Cluster]
    concept_links: list[Link]  # from question concepts to stems
    target_links: list[Link]  # from stems to targets
    summary: Summary


def summarise(members: Sequence[int], answers: Sequence[Answer], explanations: Sequence[Explanation | None]) -> Summary:
    right = sum([answers[index].right for index in members])
    explained = [each for index in members if (each := explanations[index])]
    outcomes = Counter([each.hit for each in explained])
    hits, misses = outcomes[True], outcomes[False]
    overlaps = [each.overlap for each in explained if each.overlap is not None]
    used = Counter(chain.from_iterable([each.model_concepts for each in explained])).most_common()
    return Summary(
        count=len(members),
        right=right,
        explained=len(explained),
        hits=hits,
        misses=misses,
        accuracy=right / len(members) if members else None,
        hit_ratio=hits / (hits + misses) if hits or misses else None,
        overlap=fmean(overlaps) if overlaps else None,
        model_concepts=_top(used),
        content_concepts=_top(pair for pair in used if not is_stop(pair[0])),
        missed=_ranked([each.missed for each in explained]),
        unknown=_ranked([each.unknown for each in explained]),
        uncovered=_ranked([each.uncovered for each in explained]),
    )


def _ranked(concepts: Iterable[Iterable[str]]) -> list[Count]:
    return _top(Counter(chain.from_iterable(concepts)).most_common(TOP))


def _top(counts: Iterable[tuple[str, int]]) -> list[Count]:
    return list(map(Count._make, islice(counts, TOP)))


def labels_of(groups: Sequence[Sequence[Iterable[str]]]) -> list[list[str]]:
    """From each question's concepts: those that are common in a group, and commoner there than in all the groups."""
    counts = [Counter(chain.from_iterable(group)) for group in groups]
    everyone = sum(map(len, groups))

    def label(own: Counter[str], size: int) -> list[str]:
        telling = {
            concept: count * log(count * everyone / (size * sum(each.get(concept, 0) for each in counts)))
            for concept, count in own.most_common(_LABEL_CANDIDATES)
        }
        return sorted(telling, key=telling.__getitem__, reverse=True)[:_LABEL_CONCEPTS]

    return list(map(label, counts, map(len, groups)))


def relation_bars(
    members: Sequence[int], groundings: Sequence[Grounding], answers: Sequence[Answer]
) -> list[RelationBar]:
    groups = defaultdict(list)
    for index in members:
        groups[groundings[index].relation].append(index)
    bars = (RelationBar(name, len(own), sum(answers[at].right for at in own), own) for name, own in groups.items())
    return sorted(bars, key=lambda bar: (bar.name is None, -bar.count, bar.name))


def links(upper: Sequence[int], lower: Sequence[int]) -> list[Link]:
    """From each question's cluster in two rows."""
    return [Link(*pair, count) for pair, count in sorted(Counter(zip(upper, lower, strict=True)).items())]
