"""Vectors compared by their cosines."""

import numpy as np
from numpy.typing import NDArray

from cskspec.analysis.remembering import Array

_ROWS = 1024  # compared at once


def unit(vectors: Array) -> Array:
    """A row of zeros stays one."""
    scaled: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return scaled


def standardised(states: Array) -> Array:
    """Unit vectors. A transformer's states share an offset and a few huge dimensions, which would rule a cosine."""
    return unit((states - states.mean(0)) / states.std(0).clip(1e-3))


def nearest(queries: Array, vectors: Array, count: int) -> tuple[NDArray[np.intp], Array]:
    """`[queries, count]` twice: the closest of some unit vectors, and their cosine distances. The search is exact."""
    places, distances = [], []
    for first in range(0, len(queries), _ROWS):
        apart = (1 - queries[first : first + _ROWS] @ vectors.T).clip(0)
        best = apart.argpartition(count - 1, axis=1)[:, :count]
        places.append(np.take_along_axis(best, np.take_along_axis(apart, best, 1).argsort(1, kind="stable"), 1))
        distances.append(np.take_along_axis(apart, places[-1], 1))
    return np.concatenate(places), np.concatenate(distances)
