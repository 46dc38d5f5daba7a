"""From facts to changes: free some units, make them detectors, and train their values."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from cskspec.engine.projection import as_matrix
from cskspec.score.baseline import Scored
from cskspec.solve.change import Change, by_module, in_weights, merged
from cskspec.solve.facts.detectors import is_resting
from cskspec.solve.facts.groups import groups_of
from cskspec.solve.facts.vacancies import vacate
from cskspec.solve.facts.values import Values
from cskspec.solve.facts.wiring import input_matrices, wire
from cskspec.solve.problem import Problem
from cskspec.solve.statistics import gradient_statistics, input_statistics
from cskspec.spec.edit import MAX_RANK

PREFIXES = 400
USUAL_SHARE, MOST_SHARE = 1 / 24, 1 / 8  # of a layer's units. Past the first, subjects share them
RANK_SHARE = 3 / 8  # of the largest rank, in units. Each takes two, and the rest is left for refinement


class Units(NamedTuple):
    changes: dict[str, Change]  # by module name
    facts: set[Scored]  # those that they stand for
    spare_rank: int


def dedicate_units(problem: Problem, layers: Sequence[int]) -> Units | None:
    runner, timing = problem.model.fast, problem.stopwatch.timing
    layers = [layer for layer in layers if layer < runner.depth - 1]  # nothing reads a subject after the top one
    rank = problem.settings.rank or MAX_RANK
    most = int(min(MOST_SHARE * runner.key_width(), RANK_SHARE * rank))
    groups = groups_of(problem, len(layers) * min(most, int(USUAL_SHARE * runner.key_width())))
    with timing("statistics"):
        keys = problem.statistics(layers)
        gradients = gradient_statistics(problem.encoder, problem.corpus, layers)
        inputs = input_statistics(problem.corpus, layers)
    prefixes = problem.corpus.prefixes(PREFIXES)

    with timing("solve"):
        units, freeing, left = {}, {}, len(groups)
        for place, layer in enumerate(layers):
            weight = as_matrix(runner.edited_module(layer)).float().cpu()
            gate, *_ = input_matrices(runner, layer).values()
            available = ~is_resting(gate[: runner.key_width()], inputs[layer])
            count = min(most, math.ceil(left / (len(layers) - place)), int(available.sum()) // 2)
            if count:
                units[layer], freeing[layer] = vacate(layer, weight, keys[layer], gradients[layer], available, count)
                left -= count
        if not (groups := groups[: len(groups) - left]):
            return None
        changes = by_module(runner, freeing)
        with in_weights(runner, changes):
            if not (wiring := wire(problem, groups, units, inputs, prefixes)):
                return None
        changes |= wiring

    with timing("targets"), in_weights(runner, changes):
        values = Values(problem, groups, units, gradients, prefixes).train()
    facts = {fact for group in groups for fact in group.facts}
    return Units(merged(changes, by_module(runner, values)), facts, rank - 2 * max(map(len, units.values())))
