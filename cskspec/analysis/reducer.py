"""UMAP, and a head start for it.

On a new install numba compiles it for over a minute, on one core and holding the interpreter's lock, and keeps the
result on disk. So another process rehearses a projection, while this one has the model answer the questions.
"""

import subprocess
import sys
import warnings
from importlib.metadata import version
from threading import Lock

import numpy as np
from numpy.typing import NDArray

from cskspec.analysis.geometry import nearest, unit
from cskspec.analysis.remembering import Array
from cskspec.progress import track
from cskspec.storage import cache

NEIGHBOURS = 15
UNLABELLED = -1  # as UMAP has it
_EPOCHS = 200
_NUMBA = Lock()  # its default pool of threads takes one caller at a time
_REHEARSAL = "from cskspec.analysis.reducer import rehearse; rehearse()"


class Reducer:
    def __init__(self) -> None:
        self._rehearsal: subprocess.Popen[bytes] | None = None

    def start_compiling(self) -> None:
        """If that fails, the first projection compiles for itself, and meets the same error in the open."""
        if cache.load_bytes("compiled", _installation()) is None:
            command, quiet = [sys.executable, "-P", "-c", _REHEARSAL], subprocess.DEVNULL
            self._rehearsal = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)

    @property
    def is_compiling(self) -> bool:
        return self._rehearsal is not None and self._rehearsal.poll() is None

    def project(self, vectors: Array, classes: NDArray[np.int_]) -> Array:
        """More than `NEIGHBOURS` unit vectors, in two dimensions. Those of one class are drawn together."""
        with track("Projecting", 1) as advance:
            if self._rehearsal:
                self._rehearsal.wait()
            points = _umap(vectors, classes)
            advance(1)
        return points

    def close(self) -> None:
        if self._rehearsal:
            self._rehearsal.kill()  # numba writes its files under other names first, so none is left half done
            self._rehearsal.wait()


def rehearse() -> None:
    _umap(unit(np.random.default_rng(0).normal(size=(64, 8)).astype(np.float32)), np.full(64, UNLABELLED))
    cache.store_bytes("compiled", _installation(), b"")


def _installation() -> str:
    return cache.key(sys.prefix, sys.version, version("umap-learn"), version("numba"))


def _umap(vectors: Array, classes: NDArray[np.int_]) -> Array:
    with _NUMBA, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="umap")  # that it could not place new points, which nobody asks
        from umap.umap_ import UMAP

        reducer = UMAP(
            n_neighbors=NEIGHBOURS,
            metric="cosine",
            # Its own search would take longer to compile than an exact one takes to run.
            precomputed_knn=nearest(vectors, vectors, NEIGHBOURS),
            init="pca",
            n_epochs=_EPOCHS,
            random_state=0,
            compatibility_layout=False,
        )
        points: Array = reducer.fit_transform(vectors, classes if classes.max() > UNLABELLED else None)
    return points
