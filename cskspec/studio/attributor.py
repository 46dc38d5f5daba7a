"""Fills in the attributions behind the page, beginning with the questions that the user is looking at."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from threading import Condition, Thread

from cskspec.analysis import Analysis
from cskspec.errors import CskspecError, Diagnostic
from cskspec.studio import GRACE_SECONDS
from cskspec.studio.tasks import Tasks


class Attributor:
    def __init__(self, analysis: Analysis, tasks: Tasks) -> None:
        self.is_paused = False
        self.problems: tuple[Diagnostic, ...] = ()  # that ended the work
        self._changed = Condition()
        self._holds = 0
        self._is_closed = False
        self.focus(analysis, ())
        self._thread = Thread(target=self._work, args=(analysis, tasks), name="attributor", daemon=True)
        self._thread.start()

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
        self._thread.join(GRACE_SECONDS)

    def _hold(self, change: int) -> None:
        with self._changed:
            self._holds += change
            self._changed.notify()

    def _work(self, base: Analysis, tasks: Tasks) -> None:
        try:
            with tasks.shown():
                base.layout()  # the first view comes first
                base.prepare()
                while turn := self._next():
                    analysis, index = turn
                    analysis.explain([index])
        except CskspecError as error:
            self.problems = error.diagnostics

    def _next(self) -> tuple[Analysis, int] | None:
        """Wait until there is a question to explain, or until the end."""
        with self._changed:
            while not self._is_closed:
                if not self.is_paused and not self._holds and (turn := next(self._waiting, None)):
                    return turn
                self._changed.wait()
            return None
