"""What an editor is given, and how to run a model as its answer would leave it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from cskspec.engine.forest import Forest
from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import Readout
from cskspec.solve.change import Change, adding
from cskspec.solve.mend.editor import Terms
from cskspec.solve.probe import probe_at


class Answers:
    """One batch of cases with their wanted answers. The layers below `lowest` run once, however often it is asked."""

    @torch.no_grad()
    def __init__(self, runner: Runner, encoder: Encoder, cases: Sequence[Case], lowest: int) -> None:
        forest, self._readout, self._lowest = Forest(), Readout(runner, encoder), lowest
        for case in cases:
            self._readout.add(forest, forest.add(case.prompt)[-1], case.answer)
        self._run = runner.start(forest)
        self._hidden = self._run.through(self._run.embed(), range(lowest))

    def states(self) -> Tensor:
        """`[nodes, width]`: the head's input wherever a token of an answer is predicted."""
        return self._run.finish(
            self._hidden, self._lowest, self._hidden.new_tensor(self._readout.nodes, dtype=torch.long)
        )

    def log_probabilities(self) -> Tensor:
        """`[cases]`: the mean over each answer's tokens."""
        return self._readout.per_answer(self._readout.log_probabilities(self.states()), "mean")


def gradients_of(runner: Runner, answers: Answers, names: Sequence[str]) -> dict[str, Terms]:
    def terms(inputs: Tensor, pulls: Tensor) -> Terms:
        """Padding has no gradient, and must not gain one by being standardised."""
        return Terms(*(rows[pulls.any(1)].to(runner.device, torch.float32) for rows in (pulls, inputs)))

    probes = probe_at(names, runner.tapped_modules, answers.log_probabilities)
    return {name: terms(*probes[name]) for name in names}


def edited_by(runner: Runner, changes: Mapping[str, Change]) -> AbstractContextManager[None]:
    return runner.tapped_modules({name: adding(runner, change) for name, change in changes.items()})
