"""The filters narrow the questions from one view to the next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cskspec.analysis import Analysis
from cskspec.studio.queries import Filters


@dataclass(frozen=True)
class Selection:
    """Indices of questions, each list within the one before it. A view counts those that its own filters act on."""

    found: list[int]  # by the lasso, the search and the patch: the relation bars count these
    selected: list[int]  # with the chosen relation: the plots mark these, and the subset view clusters them
    counted: list[int]  # in the chosen cluster: the instance view's bars count these
    charted: list[int]  # in the chosen parts of those bars: the histogram counts these
    listed: list[int]  # with the chosen model concept


def select(analysis: Analysis, filters: Filters, changes: Iterable[int]) -> Selection:
    def is_hit(index: int) -> bool | None:
        explanation = analysis.explanations[index]
        return explanation.hit if explanation else None

    found = analysis.search(filters.search) if filters.search.strip() else list(range(len(analysis.questions)))
    found = _among(_among(found, filters.lasso), changes if filters.changed else None)
    selected = _having(found, filters.relation, lambda index: analysis.groundings[index].relation or "")
    counted = _among(selected, filters.cluster)
    charted = _having(_having(counted, filters.right, lambda index: analysis.answers[index].right), filters.hit, is_hit)
    listed = [
        index
        for index in charted
        if filters.concept is None
        or ((known := analysis.explanations[index]) and filters.concept in known.model_concepts)
    ]
    return Selection(found, selected, counted, charted, listed)


def _among(indices: list[int], allowed: Iterable[int] | None) -> list[int]:
    return indices if allowed is None else sorted(set(indices).intersection(allowed))


def _having(indices: list[int], wanted: object, value_of: Callable[[int], object]) -> list[int]:
    return indices if wanted is None else [index for index in indices if value_of(index) == wanted]
