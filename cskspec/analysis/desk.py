"""The loaded model, and one batch of each kind of work on it. The only part of an analysis that runs it."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import torch

from cskspec.analysis.remembering import Array
from cskspec.engine.forest import Forest, Tokens, shared_batches
from cskspec.engine.hardware import memory_errors, pick_device
from cskspec.engine.model import load_model
from cskspec.errors import Diagnostic, RunError
from cskspec.patch.file import Patch
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import Judge
from cskspec.score.patching import updated_by
from cskspec.score.readout import CaseBatch, case_batches
from cskspec.spec import Entry
from cskspec.storage.checkpoint import Checkpoint


class Desk:
    """For one thread."""

    @memory_errors()
    def __init__(self, checkpoint: Checkpoint, device: str | None) -> None:
        self._model = load_model(checkpoint, pick_device(device))
        self._encoder = Encoder(self._model)
        # A decoder's first position holds outsized values whatever it reads, so no word of ours stands there.
        self._lead = self._encoder.start or (() if self._encoder.handover else self._encoder.plain("\n"))
        self._patch: Patch | None = None
        self._patching = ExitStack()

    def wear(self, patch: Patch | None) -> None:
        """Work with this patch from now on, or with the base model."""
        if patch is not self._patch:
            self._patching.close()
            self._patch = None
            with ExitStack() as patching:
                for runner in {self._model.exact, self._model.fast} if patch else ():
                    assert patch
                    patching.enter_context(updated_by(runner, patch.updates))
                self._patch, self._patching = patch, patching.pop_all()

    def cases(self, entries: Sequence[Entry]) -> tuple[list[Case], list[list[int]]]:
        """The cases, and their indices in batches."""
        cases = self._encoder.cases(entries)
        return cases, case_batches(cases, self._model.exact.budget)

    def check_labels(self, cases: Sequence[Case]) -> None:
        Judge(self._model.exact, self._encoder).check_labels(cases)

    @memory_errors()
    @torch.no_grad()
    def scores(self, cases: Sequence[Case], *, exact: bool) -> list[Array]:
        """Each choice's log-probability, up to a constant. A statement's are for true, then false."""
        runner = self._model.exact if exact else self._model.fast
        table = CaseBatch(runner, self._encoder, cases).scores().float().cpu().numpy()
        rows = [
            row[1::-1] if case.entry.kind == "statement" else row[: len(case.options)]
            for case, row in zip(cases, table, strict=True)
        ]
        if not np.isfinite(np.concatenate(rows)).all():
            message = f"{self._model.checkpoint.name} gives scores that are not numbers"
            raise RunError(Diagnostic("model-not-finite", message, "Save it in bfloat16 or float32."))
        return rows

    def texts(self, texts: Sequence[str]) -> tuple[list[Tokens], list[list[int]]]:
        """Bare texts as the model reads them, and their indices in batches."""
        encoder = self._encoder
        room = encoder.limit - len(self._lead) - len(encoder.handover)
        prompts = [(*self._lead, *encoder.plain(text)[:room], *encoder.handover) for text in texts]
        return prompts, shared_batches(prompts, [0] * len(prompts), self._model.fast.budget)

    @memory_errors()
    @torch.no_grad()
    def embeddings(self, prompts: Sequence[Tokens]) -> list[Array]:
        """The mean of the final states over a text's own tokens: the encoder's, in a model that has one."""
        forest, after = Forest(), len(self._encoder.handover)
        own = [nodes[len(self._lead) : len(nodes) - after] or nodes[:1] for nodes in map(forest.add, prompts)]
        states = self._model.fast.states(forest, np.concatenate(own)).float().cpu()
        return [rows.mean(0).numpy() for rows in states.split(list(map(len, own)))]
