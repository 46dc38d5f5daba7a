"""`method: refined`: a cautious MEMIT_CSK solve, then low-rank refinement that holds what must not change."""

import heapq
import math
import random
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import torch

from cskspec.progress import track
from cskspec.score.baseline import Scored
from cskspec.solve.change import Change
from cskspec.solve.closed_form import spread_targets
from cskspec.solve.coordinates import Coordinates, truncated
from cskspec.solve.curriculum import Curriculum, K
from cskspec.solve.lessons import Lesson, as_neighbours
from cskspec.solve.probe import probe_cases
from cskspec.solve.problem import Problem
from cskspec.solve.refinement import Refinement
from cskspec.solve.sites import sites_of
from cskspec.solve.statistics import gradient_statistics
from cskspec.solve.targets import find_targets
from cskspec.spec.entry import Token

CLOSED_FORM_EDITS = 8
PROBE_TOKENS = 5000  # the most that the coordinates are measured on


def refined(problem: Problem, token: Token, layers: Sequence[int]) -> dict[int, Change]:
    runner, settings, timing = problem.model.fast, problem.settings, problem.stopwatch.timing
    statistics = problem.statistics(layers)
    with timing("statistics"):
        text = gradient_statistics(problem.model, problem.encoder, problem.corpus, layers)
    edits = [Lesson(each.case, settings.margin) for each in problem.edits]
    holds = [Lesson(each.case, _held_margin(each, settings.margin)) for each in problem.holds]
    variants = [Lesson(case, settings.margin) for case in problem.variants]

    with timing("neighbours"), track("Studying the neighbours", 1):
        neighbours = _neighbours(problem)
        fresh = list(islice(neighbours, min(256, 64 + 4 * len(edits))))
        tokens = min(PROBE_TOKENS, 1500 + 40 * len(edits))
        studied = _up_to(tokens * 2 // 3, neighbours)
        spec = [*edits, *holds]
        sample = studied + _up_to(tokens // 3, iter(random.Random(settings.seed).sample(spec, len(spec))))
        seen = probe_cases(runner, problem.encoder, [lesson.case for lesson in sample], layers)
        coordinates = {layer: Coordinates(runner, layer, seen.pop(layer), len(sample), statistics[layer], text.pop(layer)) for layer in layers}

    rank = min(settings.rank or default_rank(len(edits)), runner.width)
    start = _closed_form(problem, token, coordinates, min(CLOSED_FORM_EDITS, max(1, rank // 2))) if K["warm"] else {l: Change(torch.zeros(runner.width, 0), torch.zeros(0, runner.key_width())) for l in layers}
    with timing("refine"):
        generator = torch.Generator().manual_seed(settings.seed)
        white = {layer: _of_rank(coordinates[layer].white(start.pop(layer)), rank, generator) for layer in layers}
        curriculum = Curriculum(edits, holds, variants, chain(studied, neighbours), settings.seed)
        # Completions are often ten nats from their goal, where statements are two.
        distance = sum(settings.margin - each.before.margin for each in problem.edits) / len(edits)
        pace = min(max(distance / 3, 1), 3)
        return Refinement(runner, problem.encoder, coordinates, curriculum, fresh, K['budget'] * 20000 / settings.statistics_weight).run(white, pace)


def default_rank(edits: int) -> int:
    """A power of two that grows with the square root of the edits: 8 for ten, 64 for a thousand."""
    return int(min(256, max(16, 2 ** math.ceil(math.log2(2 * math.sqrt(edits))))))


def _held_margin(held: Scored, margin: float) -> float:
    """What it has, up to the edits' margin; but enough that another machine's rounding cannot tip it."""
    return 0.0 if held.case.rule == "steady" else min(max(held.before.margin, margin / 2), margin)


def _neighbours(problem: Problem) -> Iterator[Lesson]:
    entries = problem.neighbourhood.for_solver(problem.settings.seed)
    while chunk := list(islice(entries, 256)):
        yield from as_neighbours(problem.model.fast, problem.encoder, problem.encoder.fitting(chunk))


def _up_to(tokens: int, lessons: Iterator[Lesson]) -> list[Lesson]:
    taken = []
    while tokens > 0 and (lesson := next(lessons, None)):
        taken.append(lesson)
        tokens -= lesson.case.own_tokens
    return taken


def _closed_form(problem: Problem, token: Token, coordinates: dict[int, Coordinates], count: int) -> dict[int, Change]:
    """The paper's solve on the bare prompts. Its C holds the keys of the `keep` entries and of neighbours."""
    runner, layers = problem.model.fast, list(coordinates)
    furthest = heapq.nsmallest(count, problem.edits, key=lambda each: each.before.margin)
    settings = problem.settings.model_copy(update={"kl_weight": 0.0, "steps": 6, "learning_rate": 1.5 / runner.width**0.5})
    with problem.stopwatch.timing("targets"):
        sites = sites_of(problem.encoder, [each.case for each in furthest], token)
        targets = find_targets(runner, problem.encoder, sites, layers[-1], settings, None, K["tgt"], coordinates[layers[-1]].values_from_white)
    with problem.stopwatch.timing("solve"):
        metrics = {layer: each.metric for layer, each in coordinates.items()}
        return spread_targets(runner, sites, targets, layers, metrics, K["cfw"] * settings.statistics_weight)


def _of_rank(change: Change, rank: int, generator: torch.Generator) -> Change:
    """Cut down to `rank`, or made up to it with random directions that add nothing yet."""
    values, keys = truncated(change, rank)
    spare = torch.randn(len(values), rank - len(keys), generator=generator) / len(values) ** 0.5
    return Change(torch.cat([values, spare.to(values.device)], 1), torch.cat([keys, keys.new_zeros(spare.shape[1], keys.shape[1])]))
