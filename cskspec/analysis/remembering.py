"""Results that are made once: for all the threads of a process, and on disk for later processes."""

import io
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cskspec.storage import cache
from cskspec.storage.cache import content_hash

Array = NDArray[np.floating[Any]]
Result = TypeVar("Result")


class Memo:
    """A thread waits only for another that is making the same result."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = make()
        result: Result = self._results[key]
        return result


def load_array(kind: str, key: str) -> Array | None:
    stored = cache.load_bytes(kind, key)
    return None if stored is None else np.load(io.BytesIO(stored))


def cached_array(kind: str, key: str, make: Callable[[], Array]) -> Array:
    if (array := load_array(kind, key)) is None:
        np.save(content := io.BytesIO(), array := make())
        cache.store_bytes(kind, key, content.getvalue())
    return array


def array_hash(*arrays: NDArray[Any]) -> str:
    return cache.key([(array.shape, content_hash([array.tobytes()])) for array in arrays])
