"""Where a compile's time goes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

Stage = Literal["load", "score", "trace", "trials", "statistics", "neighbours", "targets", "solve", "refine", "verify"]


class Stopwatch:
    def __init__(self) -> None:
        self._started = time.perf_counter()
        self._seconds = dict.fromkeys(get_args(Stage), 0.0)

    @contextmanager
    def timing(self, stage: Stage) -> Iterator[None]:
        """Stages may nest. A second is counted once, in the innermost."""
        started, counted = time.perf_counter(), sum(self._seconds.values())
        yield
        self._seconds[stage] += time.perf_counter() - started - (sum(self._seconds.values()) - counted)

    def read(self) -> dict[str, float]:
        seconds = self._seconds | {"total": time.perf_counter() - self._started}
        return {stage: round(value, 3) for stage, value in seconds.items()}
