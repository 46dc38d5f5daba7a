"""Class-weighted F1, which needs no torch."""

from collections import Counter
from collections.abc import Hashable, Iterable


def weighted_f1(labels: Iterable[Hashable], answers: Iterable[Hashable]) -> float:
    """The mean of each class's F1, weighted by the number of labels in that class. There must be a label."""
    pairs = list(zip(labels, answers, strict=True))
    wanted = Counter(label for label, _ in pairs)
    given = Counter(answer for _, answer in pairs)
    hits = Counter(label for label, answer in pairs if label == answer)
    return sum(count * 2 * hits[label] / (count + given[label]) for label, count in wanted.items()) / len(pairs)
