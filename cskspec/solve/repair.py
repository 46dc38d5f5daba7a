"""`method: finetune`: the paper's baseline, which trains on the mistakes alone and keeps its best epoch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from cskspec.engine.projection import is_transposed
from cskspec.patch.update import Update
from cskspec.score.judge import Judge
from cskspec.solve.fitness import fitness
from cskspec.solve.problem import Problem
from cskspec.solve.training import train


class _Standing(NamedTuple):
    """Of an epoch. The greater is the better."""

    fitness: float
    firm: float  # the share of the edits that have their margin, which another machine's rounding cannot undo


_PERFECT = _Standing(1, 1)


def repair(problem: Problem, layers: Sequence[int]) -> dict[str, Update]:
    model, settings, runner = problem.model, problem.settings, problem.model.fast
    model.exact.shed()  # training takes five times the weights' memory
    runner.shed()
    learners = {name: _Learner(module, runner.dtype) for name, module in runner.edited_matrices(layers).items()}
    standings: list[_Standing] = []
    updates: dict[str, Update] = {}

    def keep_if_best() -> bool:
        standing = _standing(problem)
        if all(standing > earlier for earlier in standings):
            updates.update((name, learner.update()) for name, learner in learners.items())
        standings.append(standing)
        return standing == _PERFECT

    with problem.stopwatch.timing("solve"), runner.with_modules(learners):
        train(
            runner,
            [learner.weight for learner in learners.values()],
            problem.encoder,
            [each.case for each in problem.edits] + problem.variants,
            epochs=settings.epochs,
            rate=settings.learning_rate,
            batch_size=settings.batch_size,
            seed=settings.seed,
            is_done=keep_if_best,
        )
    return updates


def _standing(problem: Problem) -> _Standing:
    cases = [each.case for each in problem.edits + problem.holds]
    answers = Judge(problem.model.fast, problem.encoder).answers(cases)
    firm = [answer.margin >= problem.settings.margin for answer in answers[: len(problem.edits)]]
    return _Standing(fitness(cases, answers), sum(firm) / len(firm))


class _Learner(nn.Module):
    """Stands in for a `Linear` or `Conv1D` with an fp32 copy of its weight, so the model's own is never written to."""

    def __init__(self, module: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self._base, self._transposed = module.get_parameter("weight").detach(), is_transposed(module)
        self._dtype = dtype
        self._bias = None if (bias := getattr(module, "bias", None)) is None else bias.detach().to(dtype)
        self.weight = nn.Parameter(self._base.to(torch.float32, copy=True))

    def forward(self, inputs: Tensor) -> Tensor:
        weight = self.weight.to(self._dtype)
        return linear(inputs.to(weight), weight.T if self._transposed else weight, self._bias)

    def update(self) -> Update:
        """In bf16, which halves the memory and is within 0.4% of the change, however small that is."""
        return Update.from_dense((self.weight.detach() - self._base).bfloat16().cpu(), self._transposed)
