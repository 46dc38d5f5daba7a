"""The linear map from stems' embeddings to their answers', fitted on the questions that the model gets right.

With more dimensions than questions a linear map fits anything. So it has a ridge penalty, and each stem is mapped by
one that was fitted without it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from cskspec.analysis.geometry import unit
from cskspec.analysis.remembering import Array, array_hash, cached_array
from cskspec.storage import cache

FOLDS = 5
_PENALTIES = (0.1, 0.5, 2.5, 12.5)  # one is chosen by leaving out each fitted question in turn


@dataclass(frozen=True, slots=True)
class Alignment:
    """Each figure is a mean cosine between mapped stems and answers; None with too few right answers for a map."""

    fitted: int  # how many right answers there were to fit
    held_out: float | None  # on right answers that the map was not fitted on
    on_mistakes: float | None  # on the questions that the model gets wrong, with their right answers
    on_fitted: float | None  # on those that it was fitted on, which flatters it
    baseline: float | None  # as `held_out`, but against the answers of other questions
    similarities: list[float]  # for each question, held out
    by_relation: dict[str, float]  # held out, right or wrong


def map_stems(stems: Array, targets: Array, right: NDArray[np.bool_], texts: Sequence[str]) -> Array | None:
    """`[2, questions, width]` unit vectors: each stem under a map fitted without its fold, then under one with it.

    Questions with one text share a fold, or each would give the other away.
    """
    folds = np.array([int(cache.key(text), 16) % FOLDS for text in texts])
    if min(np.count_nonzero(right & (folds != fold)) for fold in range(FOLDS)) < 2:
        return None

    def fit() -> Array:
        from sklearn.linear_model import RidgeCV  # type: ignore[import-untyped]  # takes a second to import

        mapped = np.zeros((2, *targets.shape), np.float32)
        for fold in range(FOLDS):
            fitted = right & (folds != fold)
            ridge = RidgeCV(_PENALTIES, fit_intercept=False).fit(stems[fitted], targets[fitted])
            predicted = unit(ridge.predict(stems))
            for part, rows in enumerate((folds == fold, folds == (fold + 1) % FOLDS)):
                mapped[part, rows] = predicted[rows]
        return mapped

    return cached_array(
        "maps", cache.key(cache.sources("analysis/alignment.py"), array_hash(stems, targets, right, folds)), fit
    )


def score_map(
    mapped: Array | None, targets: Array, right: NDArray[np.bool_], relations: Sequence[str | None]
) -> Alignment:
    fitted = int(right.sum())
    if mapped is None:
        return Alignment(fitted, None, None, None, None, [], {})
    held_out, on_fitted = (mapped * targets).sum(2, dtype=float)
    every_pair = float(mapped[0, right].sum(0, dtype=float) @ targets[right].sum(0, dtype=float))
    by_relation = defaultdict(list)
    for relation, similarity in zip(relations, held_out.tolist(), strict=True):
        if relation:
            by_relation[relation].append(similarity)
    return Alignment(
        fitted=fitted,
        held_out=fmean(held_out[right]),
        on_mistakes=None if right.all() else fmean(held_out[~right]),
        on_fitted=fmean(on_fitted[right]),
        baseline=(every_pair - float(held_out[right].sum())) / (fitted * (fitted - 1)),
        similarities=held_out.tolist(),
        by_relation={relation: fmean(each) for relation, each in by_relation.items()},
    )
