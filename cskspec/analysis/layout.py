"""Embeddings as points on a page, by UMAP with cosine distance."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import orthogonal_procrustes

from cskspec.analysis.reducer import NEIGHBOURS, UNLABELLED, Reducer
from cskspec.analysis.remembering import Array, array_hash, cached_array
from cskspec.storage import cache

Supervision = Literal["plain", "correctness", "relation"]
Points = list[tuple[float, float]]

_SPREAD = 0.004  # of the page, by which equal points are moved apart


@dataclass(frozen=True, slots=True)
class Layout:
    """A point for each question in each plot, within 0 and 1."""

    stems: Points
    targets: Points
    provisional: bool = False  # principal components, which stand in until UMAP is compiled


def lay_out(reducer: Reducer, stems: Array, targets: Array, labels: Sequence[Hashable | None]) -> Layout:
    """From unit vectors. Points with one label are drawn together; None is no label."""
    numbers = {label: number for number, label in enumerate(dict.fromkeys(labels)) if label is not None}
    classes = np.array([numbers.get(label, UNLABELLED) if len(numbers) > 1 else UNLABELLED for label in labels])
    return Layout(*_side_by_side(_projected(reducer, stems, classes), _projected(reducer, targets, classes)))


def sketch(stems: Array, targets: Array) -> Layout:
    return Layout(*_side_by_side(_components(stems), _components(targets)), provisional=True)


def _side_by_side(stems: Array, targets: Array) -> tuple[Points, Points]:
    """The axes mean nothing, so the stems are turned to face the answers' way. Turning changes no distance."""
    turn, _ = orthogonal_procrustes(_centred(stems), _centred(targets))
    return _on_page(stems @ turn), _on_page(targets)


def _projected(reducer: Reducer, vectors: Array, classes: NDArray[np.int_]) -> Array:
    def project() -> Array:
        # An answer that recurs would have only its own copies for neighbours, and end as an island.
        rows = [(vector.tobytes(), label) for vector, label in zip(vectors, classes, strict=True)]
        places = {row: place for place, row in enumerate(dict.fromkeys(rows))}
        place_of = np.array([places[row] for row in rows])
        _, firsts, copies = np.unique(place_of, return_index=True, return_counts=True)
        distinct = vectors[firsts]
        # Among a handful of points UMAP has no graph to follow.
        points = reducer.project(distinct, classes[firsts]) if len(firsts) > NEIGHBOURS else _components(distinct)
        nudges = np.random.default_rng(0).normal(0, _SPREAD * (np.ptp(points) or 1), (len(rows), 2))
        spread: Array = points[place_of] + nudges * (copies[place_of, None] > 1)
        return spread

    key = cache.key(
        cache.sources("analysis/layout.py", "analysis/reducer.py"), version("umap-learn"), array_hash(vectors, classes)
    )
    return cached_array("layouts", key, project)


def _components(vectors: Array) -> Array:
    directions, sizes, _ = np.linalg.svd(_centred(vectors), full_matrices=False)
    return np.pad(directions * sizes, ((0, 0), (0, 2)))[:, :2]


def _centred(points: Array) -> Array:
    centred: Array = points - points.mean(0)
    return centred


def _on_page(points: Array) -> Points:
    """In the middle of the unit square, with both axes at one scale."""
    low, high = points.min(0), points.max(0)
    placed = (points - (low + high) / 2) / ((high - low).max() or 1) + 0.5
    return [(x, y) for x, y in placed.astype(float).round(5).tolist()]
