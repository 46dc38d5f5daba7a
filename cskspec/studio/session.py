"""All that the server remembers. What the user has selected stays in the page."""

from dataclasses import dataclass
from pathlib import Path
from threading import Lock

import cskspec
from cskspec.analysis import Analysis
from cskspec.errors import Diagnostic, SpecError
from cskspec.questions import Question
from cskspec.report.record import Report
from cskspec.studio.attributor import Attributor
from cskspec.studio.bookmarks import Bookmarks
from cskspec.studio.job import Job
from cskspec.studio.queries import OfModel, Rewording, bad_request
from cskspec.studio.tasks import Tasks


@dataclass(frozen=True)
class Compiled:
    spec: Path
    report: Report
    given: frozenset[str]  # the ids of the questions that the solver saw


class Session:
    def __init__(
        self,
        base: Analysis,
        patched: Analysis | None,
        bookmarks: Bookmarks,
        folder: Path,
        editor: Path | None,
        device: str | None,
    ) -> None:
        self.base, self.patched = base, patched
        self.bookmarks, self.folder, self.editor = bookmarks, folder, editor
        self.compiled: Compiled | None = None  # what made `patched`, unless that was given at the start
        self.job: Job | None = None  # the latest compile
        self.tasks = Tasks()
        self.attributor = Attributor(base, self.tasks)
        self._device = device
        self._starting = Lock()

    def analysis(self, query: OfModel) -> Analysis:
        if query.model == "base":
            return self.base
        if self.patched is None:
            raise bad_request("there is no patched model yet")
        return self.patched

    def question(self, index: int, edited: Rewording | None = None) -> Question:
        if index >= len(self.base.questions):
            raise bad_request(f"there is no question {index}")
        question = self.base.questions[index]
        return question.edited(edited.text, edited.choices, edited.answer) if edited else question

    def changes(self) -> list[int]:
        return self.base.changes(self.patched) if self.patched else []

    def start_compile(self, spec: Path, given: frozenset[str]) -> None:
        """Its outputs go beside the spec. The earlier patched model stays in use until the new one has answered."""

        def work() -> None:
            with self.attributor.held():
                report = cskspec.compile(spec, spec.parent, device=self._device)
                patched = self.base.patched(spec.parent / report.patch)
                self.compiled, self.patched = Compiled(spec, report, given), patched

        with self._starting:
            if self.job and self.job.is_running:
                raise SpecError(Diagnostic("compile-running", "a compile is under way", "Wait for it, or stop it."))
            self.job = Job("compile", work, Tasks())

    def close(self) -> None:
        """Wait for the threads, since torch aborts a process that ends while one is in it."""
        self.tasks.stop()
        if self.job:
            self.job.close()
        self.attributor.close()
