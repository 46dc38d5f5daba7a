"""Work that runs behind the page, which asks how far it has come and whether it failed."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Thread
from time import monotonic

from cskspec.errors import CskspecError, Diagnostic
from cskspec.studio.tasks import Task, Tasks


@dataclass(frozen=True)
class Progress:
    tasks: list[Task]  # outermost first
    seconds: float
    stopping: bool  # which waits for the end of a batch


class Job:
    def __init__(self, name: str, work: Callable[[], None], tasks: Tasks) -> None:
        self.tasks = tasks
        self.problems: tuple[Diagnostic, ...] = ()
        self._started = monotonic()
        self._thread = Thread(target=self._run, args=(work,), name=name, daemon=True)
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def progress(self) -> Progress | None:
        """None once it has ended."""
        if not self.is_running:
            return None
        return Progress(list(self.tasks.open), monotonic() - self._started, self.tasks.is_stopped)

    def close(self, patience: float | None = None) -> None:
        self.tasks.stop()
        self._thread.join(patience)

    def _run(self, work: Callable[[], None]) -> None:
        try:
            with self.tasks.shown():
                work()
        except CskspecError as error:
            self.problems = error.diagnostics
        except Exception as error:  # a fault of ours, which the page must not take for success
            message = f"the {self._thread.name} ended with {type(error).__name__}: {error}"
            self.problems = (Diagnostic("crashed", message, "The studio's terminal has the details."),)
            raise
