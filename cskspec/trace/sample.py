"""Which cases to trace, and their traces by way of the cache."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from cskspec.engine import team
from cskspec.engine.model import Model
from cskspec.engine.runner import Runner
from cskspec.patch.file import Patch
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import Judge
from cskspec.score.patching import updated_by
from cskspec.storage import cache
from cskspec.trace.effects import Effects, Recipe, Site, trace_case

ENOUGH = 8  # right answers; with fewer, the model's present answers are traced as well


class Job(NamedTuple):
    case: Case
    sites: Sequence[Site]
    recipe: Recipe = Recipe()


def draw(case: Case) -> str:
    """A case's place in the sample: a hash of its prompt, so that a new entry displaces at most one other."""
    return cache.key(case.prompt)


def with_present_answers(judge: Judge, cases: Sequence[Case]) -> list[Case]:
    unlabelled = [replace(case, wanted=None, rule="choice" if case.rule == "choice" else "steady") for case in cases]
    return judge.settle(unlabelled)[0]


def wearing(runner: Runner, patch: Patch | None) -> AbstractContextManager[None]:
    return updated_by(runner, patch.updates if patch else {})


def traces_of(model: Model, encoder: Encoder, jobs: Sequence[Job], patch: Patch | None = None) -> list[Effects]:
    """The patch is put on and named in the cache's keys here alone, so no trace can pass for another model's."""

    def traced(job: Job) -> Effects:
        case = job.case
        if case.rule == "steady":  # free text: the later tokens follow from the first, and would shrink every effect
            case = replace(case, options=(case.answer[:1],))

        def compute() -> dict[str, Tensor]:
            return trace_case(model.fast, encoder, case, job.sites, job.recipe)._asdict()

        spans = {site.corrupted: list(case.spans[site.corrupted]) for site in job.sites}
        weights = patch and patch.header.checksum
        key = model.cache_key(weights, case.prompt, case.answer, case.scored, spans, job.sites, job.recipe)
        return Effects(**cache.cached_tensors("traces", key, compute))

    with wearing(model.fast, patch):
        return team.each(traced, jobs, "Tracing the patched model" if patch else "Tracing")
