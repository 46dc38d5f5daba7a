"""Long work, as the page sees it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from cskspec import progress
from cskspec.errors import Diagnostic, RunError


@dataclass(eq=False)
class Task:
    description: str
    total: float
    done: float = 0


class Tasks:
    """A display for `cskspec.progress` that lists the open tasks, and can stop the work that reports to it."""

    def __init__(self) -> None:
        self.open: list[Task] = []
        self.is_stopped = False

    def shown(self) -> AbstractContextManager[None]:
        """Take the progress of this thread's work in a `with` block."""
        return progress.shown_on(self._track)

    def stop(self) -> None:
        """From now on, work that reports any progress ends with the error `stopped`."""
        self.is_stopped = True

    @contextmanager
    def _track(self, description: str, total: float) -> Iterator[progress.Advance]:
        task = Task(description, total)

        def advance(units: float) -> None:
            if self.is_stopped:
                raise RunError(Diagnostic("stopped", "the work was stopped before its end", "Start it again."))
            task.done += units

        advance(0)
        self.open.append(task)
        try:
            yield advance
        finally:
            self.open.remove(task)
