"""Paths of one or two hops between concepts, in either direction along each triple."""

from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from cskspec.knowledge.graph import Concept, Knowledge
from cskspec.knowledge.triples import Triple


class Route(NamedTuple):
    start: str
    end: str
    steps: tuple[Triple, ...]  # from `start` to `end`, each the way round that the knowledge base has it
    score: float  # from 0 to 1; one hop always beats two


class _Found(NamedTuple):
    score: float
    start: Concept
    end: Concept
    links: tuple[int, ...]  # the start's link and, for two hops, the end's


def find_routes(knowledge: Knowledge, starts: Sequence[Concept], ends: Sequence[Concept], limit: int) -> list[Route]:
    """The best few. None starts at one of `ends` or goes through a stop word, and those through hubs come last."""
    end_ids = {end.id for end in ends}
    pairs = ((start, end) for start in starts if start.id not in end_ids for end in ends)
    found = (each for start, end in pairs for each in _search(start, end, limit))
    return [
        Route(start.name, end.name, tuple(map(knowledge.triple, (start, end), links)), score)
        for score, start, end, links in nlargest(limit, found, key=lambda each: each.score)
    ]


def closeness(one: Concept, other: Concept) -> float:
    """The score of the best route between two concepts; 0 with none, and from a concept to itself."""
    return 0 if one.id == other.id else next((found.score for found in _search(one, other, 1)), 0)


def _search(start: Concept, end: Concept, limit: int) -> Iterator[_Found]:
    """The strongest direct link, then the best routes through up to `limit` other concepts."""
    direct = int(start.others.searchsorted(end.id))
    if direct < len(start.others) and start.others[direct] == end.id:
        yield _Found(0.5 + float(start.links["strength"][direct]) / 2, start, end, (direct,))

    # The shorter list is looked up in the longer, so that a hub costs only the logarithm of its size.
    short, long = (start, end) if len(start.others) <= len(end.others) else (end, start)
    places = long.others.searchsorted(short.others)
    (here,) = (long.others.take(places, mode="clip") == short.others).nonzero()
    if not len(here):
        return
    there = places[here]
    scores = short.links["strength"][here] * long.links["strength"][there] * short.links["passage"][here]
    middles: set[int] = set()  # each known by its link in `long`
    for best in (-scores).argsort(kind="stable").tolist():
        if len(middles) == limit or not scores[best]:
            return
        links = int(here[best]), int(there[best])
        if links[1] not in middles:
            middles.add(links[1])
            yield _Found(float(scores[best]), start, end, links if short is start else links[::-1])
