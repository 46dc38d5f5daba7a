"""The one thread that runs the model."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypeVar

from cskspec.errors import Diagnostic, RunError
from cskspec.storage.checkpoint import Checkpoint

if TYPE_CHECKING:
    from cskspec.analysis.desk import Desk
    from cskspec.patch.file import Patch

Result = TypeVar("Result")


class Queue:
    """Jobs run one at a time in the order of their coming, so a short one never waits for the whole of a long one."""

    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        self.checkpoint, self.device = checkpoint, device
        self._thread = ThreadPoolExecutor(1, "cskspec-model")
        self._desk: Desk | None = None

    def run(self, patch: "Patch | None", job: "Callable[[Desk], Result]") -> Result:
        try:
            future = self._thread.submit(lambda: job(self._desk_with(patch)))
        except RuntimeError:
            raise RunError(Diagnostic("closed", "this analysis has been closed", "Open it again.")) from None
        return future.result()

    def close(self) -> None:
        self._thread.shutdown()
        self._desk = None

    def _desk_with(self, patch: "Patch | None") -> "Desk":
        from cskspec.analysis.desk import Desk  # imports torch

        self._desk = self._desk or Desk(self.checkpoint, self.device)
        self._desk.wear(patch)
        return self._desk
