"""Short trials of a token and a window: the closed form on a few edits, scored on them and on what should stay."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from cskspec.engine.forest import batches
from cskspec.plan.candidates import Candidate
from cskspec.progress import track
from cskspec.prompts.case import Case
from cskspec.report.record import Trial
from cskspec.score.judge import Judge
from cskspec.solve.change import changed_by
from cskspec.solve.closed_form import in_its_stack, spread_targets, step_basis
from cskspec.solve.metric import KeyMetric
from cskspec.solve.problem import Problem
from cskspec.solve.sites import sites_of
from cskspec.solve.targets import find_targets
from cskspec.spec.entry import Token

EDITS = {"memit_csk": 96, "refined": 24}
TOKENS_PER_EDIT = 12  # long prompts make for a smaller sample


class _Result(NamedTuple):
    efficacy: float
    damage: float
    gain: float  # in margin, as a tie-breaker


class Trials:
    def __init__(self, problem: Problem) -> None:
        self._problem, self._runner = problem, problem.model.fast
        self._judge = Judge(self._runner, problem.encoder)
        self._size = EDITS[problem.settings.method]
        self._edits = self._sample([each.case for each in problem.edits])
        self._results: dict[Candidate, _Result] = {}
        self._metrics: dict[int, KeyMetric] = {}
        self._targets: dict[tuple[Token, int], Tensor] = {}

    def best(self, candidates: Sequence[Candidate]) -> Candidate:
        if len(candidates) == 1:
            return candidates[0]
        untried = [candidate for candidate in candidates if candidate not in self._results]
        statistics = self._problem.statistics({layer for each in untried for layer in each.layers} - set(self._metrics))
        with track("Trying tokens and layers", len(untried)) as advance:
            for layer, moment in statistics.items():
                self._metrics[layer] = KeyMetric(layer, moment, self._runner.device, 1e-3, torch.float32)
            for candidate in untried:
                self._results[candidate] = self._try(candidate)
                advance(1)
        return max(
            candidates,
            key=lambda each: (self._results[each].efficacy - self._results[each].damage, self._results[each].gain),
        )

    def records(self, chosen: Candidate) -> list[Trial]:
        return [
            Trial(
                token=each.token,
                layers=list(each.layers),
                rule=each.rule,
                efficacy=result.efficacy,
                damage=result.damage,
                chosen=each == chosen,
            )
            for each, result in self._results.items()
        ]

    def _try(self, candidate: Candidate) -> _Result:
        runner, encoder, settings = self._runner, self._problem.encoder, self._problem.settings
        token, layers = candidate.token, in_its_stack(runner, candidate.token, candidate.layers)
        guards = self._guards
        sites = sites_of(encoder, self._edits, token)
        if (token, layers[-1]) not in self._targets:
            quick = settings.model_copy(
                update={"kl_weight": 0.0} | ({"steps": 6} if settings.method == "refined" else {})
            )
            basis = step_basis(runner, sites, layers[-1])
            self._targets[token, layers[-1]] = find_targets(runner, encoder, sites, layers[-1], quick, basis=basis)
        changes = spread_targets(
            runner, sites, self._targets[token, layers[-1]], layers, self._metrics, settings.statistics_weight
        )
        with changed_by(runner, changes):
            margins = torch.tensor(self._judge.margins(self._edits))
            damage = len(self._judge.flipped(guards)) / max(1, len(guards))
        return _Result(float((margins > 0).float().mean()), damage, float(margins.clamp(max=1).mean()))

    @cached_property
    def _guards(self) -> list[Case]:
        problem = self._problem
        neighbours = problem.encoder.fitting(list(islice(problem.neighbourhood.for_solver(0), 2 * self._size)))
        return self._sample([each.case for each in problem.holds], 2) + self._judge.anchored(
            self._sample(neighbours, 2)
        )

    def _sample(self, cases: Sequence[Case], times: int = 1) -> list[Case]:
        spread = cases[:: max(1, len(cases) // (times * self._size))][: times * self._size]
        return next(batches(spread, lambda case: case.own_tokens, times * self._size * TOKENS_PER_EDIT), [])
