"""`method: memit_csk`: the paper's method, with all its edits in one batched solve."""

from collections.abc import Sequence

from torch import Tensor

from cskspec.solve.change import Change
from cskspec.solve.closed_form import spread_targets, step_basis
from cskspec.solve.problem import Problem
from cskspec.solve.sites import sites_of
from cskspec.solve.targets import find_targets
from cskspec.spec.entry import Token


def memit_csk(problem: Problem, token: Token, layers: Sequence[int]) -> dict[int, Change]:
    runner, encoder, settings = problem.model.fast, problem.encoder, problem.settings
    with problem.stopwatch.timing("targets"):
        cases = [each.case for each in problem.edits] + problem.variants
        sites = sites_of(encoder, cases, token, problem.corpus.prefixes(settings.prefixes))

        def search() -> Tensor:
            basis = step_basis(runner, sites, layers[-1])
            return find_targets(runner, encoder, sites, layers[-1], settings, "Searching for targets", basis=basis)

        targets = problem.targets(token, layers[-1], search)
    with problem.stopwatch.timing("solve"):
        return spread_targets(runner, sites, targets, layers, problem.metrics(layers), settings.statistics_weight)
