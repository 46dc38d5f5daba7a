"""Fills in the attributions behind the page, beginning with the questions that the user is looking at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from threading import Condition

from cskspec.analysis import Analysis
from cskspec.errors import CskspecError, Diagnostic
from cskspec.studio import GRACE_SECONDS
from cskspec.studio.job import Job
from cskspec.studio.tasks import Tasks


class Attributor:
    def __init__(self, analysis: Analysis, tasks: Tasks) -> None:
        self.is_paused = False
        self._changed = Condition()
        self._holds = 0
        self._is_closed = False
        self.focus(analysis, ())
        self._job = Job("attributions", lambda: self._work(analysis), tasks)

    @property
    def problems(self) -> tuple[Diagnostic, ...]:
        """Those that ended the work."""
        return self._job.problems

    def focus(self, analysis: Analysis, first: Sequence[int]) -> None:
        """Turn to this model, and take these questions before the others."""
        with self._changed:
            order = chain(first, range(len(analysis.questions)))
            self._waiting = ((analysis, index) for index in order if analysis.explanations[index] is None)
            self._changed.notify()

    def pause(self, paused: bool) -> None:
        with self._changed:
            self.is_paused = paused
            self._changed.notify()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Leave the machine to work that the user is waiting for."""
        self._hold(+1)
        try:
            yield
        finally:
            self._hold(-1)

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._job.close(GRACE_SECONDS)

    def _hold(self, change: int) -> None:
        with self._changed:
            self._holds += change
            self._changed.notify()

    def _work(self, base: Analysis) -> None:
        with suppress(CskspecError):  # attributions need none of this, and the view that does will say what is wrong
            base.layout(wait=False)  # the first view comes first
            base.prepare()
        while turn := self._next():
            analysis, index = turn
            analysis.explain([index])

    def _next(self) -> tuple[Analysis, int] | None:
        """Wait until there is a question to explain, or until the end."""
        with self._changed:
            while not self._is_closed:
                if not self.is_paused and not self._holds and (turn := next(self._waiting, None)):
                    return turn
                self._changed.wait()
            return None
