"""A model, with or without a patch, that any thread may ask. It is loaded only when the cache has no answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from cskspec.analysis.coalitions import plan_for
from cskspec.analysis.queue import Queue, Result
from cskspec.analysis.remembering import Array, cached_array, load_array
from cskspec.errors import Diagnostic, SpecError
from cskspec.progress import track
from cskspec.spec import Entry
from cskspec.storage import cache

if TYPE_CHECKING:
    from cskspec.analysis.desk import Desk
    from cskspec.patch.file import Patch

Item = TypeVar("Item")

# Attributions take many minutes, so only the code that decides them makes them stale.
_MADE_BY = (
    "engine/*.py",
    "prompts/encoder.py",
    "prompts/formats.py",
    "score/readout.py",
    "analysis/coalitions.py",
    "analysis/desk.py",
    "analysis/respondent.py",
    "analysis/shapley.py",
)


@dataclass(frozen=True)
class Respondent:
    queue: Queue
    patch: "Patch | None" = None

    def patched(self, file: Path) -> "Respondent":
        from cskspec.patch.file import read_patch  # imports torch

        patch, base = read_patch(file), self.queue.checkpoint
        if patch.header.base != base.fingerprint:
            message = f"{file} was compiled for another model than {base.name}"
            raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again."))
        return replace(self, patch=patch)

    def all_scores(self, entries: Sequence[Entry]) -> list[Array]:
        """As `scores`, for a whole file."""

        def score() -> Array:
            statements = [entry for entry in entries if entry.kind == "statement"]
            self._run(lambda desk: desk.check_labels(desk.cases(statements)[0]))
            return np.concatenate(self.scores(entries, task="Answering"))

        flat = cached_array("choices", self._key(list(map(_as_put, entries))), score)
        return np.split(flat, np.cumsum([len(entry.choices) or 2 for entry in entries])[:-1])

    def scores(self, entries: Sequence[Entry], *, exact: bool = True, task: str | None = None) -> list[Array]:
        """Each choice's log-probability, up to a constant."""
        cases, batches = self._run(lambda desk: desk.cases(entries))
        return self._in_batches(lambda desk, some: desk.scores(some, exact=exact), cases, batches, task)

    def embeddings(self, texts: Sequence[str]) -> Array:
        """`[texts, width]`"""

        def embed() -> Array:
            prompts, batches = self._run(lambda desk: desk.texts(texts))
            return np.stack(self._in_batches(lambda desk, some: desk.embeddings(some), prompts, batches, "Embedding"))

        return cached_array("embeddings", self._key(texts), embed)

    def word_values(self, entry: Entry) -> Array:
        """`[words, choices]`: Shapley values, in the log-odds of each choice against the others."""

        def attribute() -> Array:
            plan = plan_for(entry.text)
            shortened = [replace(entry, text=text, roles={}, also=()) for text in plan.texts()]
            return plan.values(np.stack(self.scores(shortened, exact=False)))

        return cached_array("attributions", self._key(_as_put(entry)), attribute)

    def stored_word_values(self, entry: Entry) -> Array | None:
        return load_array("attributions", self._key(_as_put(entry)))

    def _key(self, content: object) -> str:
        model = self.queue.checkpoint.identity, self.queue.device, self.patch and self.patch.header.checksum
        return cache.key(cache.code(*_MADE_BY), model, content)

    def _run(self, job: "Callable[[Desk], Result]") -> Result:
        return self.queue.run(self.patch, job)

    def _in_batches(
        self,
        work: "Callable[[Desk, list[Item]], list[Array]]",
        items: Sequence[Item],
        batches: Sequence[list[int]],
        task: str | None,
    ) -> list[Array]:
        results: dict[int, Array] = {}
        with track(task, len(items)) as advance:
            for batch in batches:
                some = [items[index] for index in batch]
                results.update(zip(batch, self._run(lambda desk: work(desk, some)), strict=True))  # noqa: B023
                advance(len(batch))
        return [results[index] for index in range(len(items))]


def _as_put(entry: Entry) -> object:
    """All of an entry that the model sees."""
    return entry.kind, entry.text, entry.choices, entry.framing
