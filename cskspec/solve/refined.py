"""`method: refined`: a MEMIT_CSK solve, then low-rank refinement that holds what must not change."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import torch
from torch import Tensor

from cskspec.engine.runner import Runner
from cskspec.progress import track
from cskspec.prompts.strangers import strangers
from cskspec.solve.change import Change, by_module, in_weights, merged
from cskspec.solve.closed_form import in_its_stack, spread_targets
from cskspec.solve.coordinates import Coordinates, truncated
from cskspec.solve.curriculum import Curriculum
from cskspec.solve.facts.method import dedicate_units
from cskspec.solve.holding import neighbour_lessons
from cskspec.solve.lessons import Lesson
from cskspec.solve.probe import probe_cases
from cskspec.solve.problem import Problem
from cskspec.solve.recipes import RECIPES
from cskspec.solve.refinement import Refinement
from cskspec.solve.sites import sites_of
from cskspec.solve.statistics import gradient_statistics
from cskspec.solve.syllabus import Syllabus, left_over, whole
from cskspec.solve.targets import find_targets
from cskspec.spec.entry import Token

PROBE_TOKENS = 5000  # the most that the coordinates are measured on
STRANGERS = 80  # more to measure them on, where prompts list their choices
TEXT_BUDGET = 50.0  # divided by `statistics_weight`: the nats per token that general text may move


def refined(problem: Problem, token: Token, layers: Sequence[int]) -> dict[str, Change]:
    """By module name."""
    runner = problem.model.fast
    with problem.stopwatch.timing("statistics"):  # before any weight is changed, since they are cached
        text = problem.statistics(layers), gradient_statistics(problem.encoder, problem.corpus, layers)
    if not (units := dedicate_units(problem, layers) if problem.facts else None):
        return by_module(runner, _refine(problem, token, whole(problem), *text))

    with in_weights(runner, units.changes):
        with problem.stopwatch.timing("refine"):
            rest = left_over(problem, units)
        return merged(units.changes, by_module(runner, _refine(problem, token, rest, *text) if rest else {}))


def _refine(
    problem: Problem,
    token: Token,
    syllabus: Syllabus,
    text_keys: Mapping[int, Tensor],
    text_gradients: Mapping[int, Tensor],
) -> dict[int, Change]:
    runner, settings, timing = problem.model.fast, problem.settings, problem.stopwatch.timing
    recipe, layers = RECIPES["wide" if syllabus.variants else "narrow"], list(text_keys)
    edits, holds = [replace(each, margin=recipe.reach * each.margin) for each in syllabus.edits], syllabus.holds
    variants = [Lesson(case, recipe.reach * settings.margin) for case in syllabus.variants]

    with timing("neighbours"), track("Studying the neighbours", 1):
        neighbours = neighbour_lessons(problem, syllabus, recipe)
        fresh = list(islice(neighbours, min(192, 48 + 2 * len(edits))))
        tokens = min(PROBE_TOKENS, 1200 + 40 * len(edits))
        unrelated = strangers([edit.case.entry for edit in edits], problem.encoder, settings.seed)
        far = problem.encoder.fitting(list(islice(unrelated, STRANGERS)))
        tokens += 2 * sum(case.own_tokens for case in far)  # or they would drown the neighbours
        studied = _up_to(tokens * 2 // 3, neighbours)
        goals = random.Random(settings.seed).sample(edits + holds, len(edits) + len(holds))
        sample = [lesson.case for lesson in studied + _up_to(tokens // 3, iter(goals))] + far
        probes = probe_cases(runner, problem.encoder, sample, layers)
        coordinates = {
            layer: Coordinates(
                runner,
                layer,
                probes.pop(layer),
                len(sample),
                text_keys[layer],
                text_gradients[layer],
                recipe.general_share,
            )
            for layer in layers
        }

    start = _closed_form(problem, token, edits, coordinates) if problem.uses_closed_form else {}
    with timing("refine"):
        rank = min(settings.rank or default_rank(len(edits) + len(variants) // 8), syllabus.most_rank, runner.width)
        generator = torch.Generator().manual_seed(settings.seed)
        white = {layer: _of_rank(runner, start.get(layer), rank, generator) for layer in layers}
        # Completions are often ten nats from their goal, where statements are two.
        pace = min(max(syllabus.distance / 3, 1), 3)
        curriculum = Curriculum(
            edits, holds, variants, chain(studied, neighbours), recipe.mix, pace, syllabus.held_need, settings.seed
        )
        refinement = Refinement(
            runner, problem.encoder, coordinates, curriculum, fresh, TEXT_BUDGET / settings.statistics_weight
        )
        return refinement.run(white, pace)


def default_rank(edits: int) -> int:
    """64 up to a thousand edits, then growing with their square root. Refinement gives back what it does not need."""
    return int(min(256, max(64, 2 ** math.ceil(math.log2(2 * math.sqrt(edits))))))


def _up_to(tokens: int, lessons: Iterator[Lesson]) -> list[Lesson]:
    """The first frame, such as a system prompt, is free. Each other one is paid for once."""
    taken: list[Lesson] = []
    frames = set()
    while tokens > 0 and (lesson := next(lessons, None)):
        case = lesson.case
        tokens -= case.own_tokens + (case.text_start if taken and case.entry.framing not in frames else 0)
        taken.append(lesson)
        frames.add(case.entry.framing)
    return taken


def _closed_form(
    problem: Problem, token: Token, edits: Sequence[Lesson], coordinates: Mapping[int, Coordinates]
) -> dict[int, Change]:
    """The paper's solve, in white coordinates, on the bare prompts. Its C holds `keep` and neighbours' keys."""
    runner = problem.model.fast
    if not (layers := in_its_stack(runner, token, list(coordinates))):
        return {}
    # After the last block, a change at an earlier token reaches nothing.
    layers = [layer for layer in layers if layer < runner.depth - 1] or layers
    # In these coordinates, this rate is worth about half a nat a step.
    quick = problem.settings.model_copy(update={"kl_weight": 0.0, "steps": 6, "learning_rate": 1.5 / runner.width**0.5})
    with problem.stopwatch.timing("targets"):
        sites = sites_of(problem.encoder, [each.case for each in edits], token)
        basis = coordinates[layers[-1]].values_from_white
        targets = find_targets(runner, problem.encoder, sites, layers[-1], quick, good_enough=0.4, basis=basis)
    with problem.stopwatch.timing("solve"):
        metrics = {layer: each.metric for layer, each in coordinates.items()}
        changes = spread_targets(runner, sites, targets, layers, metrics, problem.settings.statistics_weight / 10)
        return {layer: coordinates[layer].white(change) for layer, change in changes.items()}


def _of_rank(runner: Runner, start: Change | None, rank: int, generator: torch.Generator) -> Change:
    """Random directions that add nothing yet. Up to half of them give way to the start's most important ones."""
    values = (torch.randn(runner.width, rank, generator=generator) / runner.width**0.5).to(runner.device)
    keys = torch.zeros(rank, runner.key_width(), device=runner.device)
    if start:
        start = truncated(start, max(1, rank // 2))
        values[:, : len(start.keys)], keys[: len(start.keys)] = start
    return Change(values, keys)
