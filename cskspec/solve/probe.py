"""What a layer's MLP sees of some inputs, and how much their answers depend on what it puts out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import Tokens, batches
from cskspec.engine.runner import Runner, Tap
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import CaseBatch, case_batches, text_log_probabilities

# The same on every device: a prefix that a batch shares gives one row, so the batches shape the statistics.
BATCH_TOKENS = 1024

Job = TypeVar("Job")
Place = TypeVar("Place")


class Probe(NamedTuple):
    keys: Tensor  # [tokens, key width]
    gradients: Tensor  # [tokens, width]


def probe_cases(runner: Runner, encoder: Encoder, cases: Sequence[Case], layers: Sequence[int]) -> dict[int, Probe]:
    """With the gradients of the cases' margins."""

    def margins(batch: list[int]) -> Tensor:
        return CaseBatch(runner, encoder, [cases[index] for index in batch]).margins()

    return _probe(runner, layers, margins, case_batches(cases, BATCH_TOKENS))


def probe_texts(runner: Runner, encoder: Encoder, texts: Sequence[Tokens], layers: Sequence[int]) -> dict[int, Probe]:
    """With the gradients of the texts' log-probabilities. On a model's own samples, these give its Fisher matrix."""
    jobs = list(batches(texts, len, BATCH_TOKENS))
    return _probe(
        runner, layers, lambda batch: text_log_probabilities(runner, encoder, batch), jobs, "Gradient statistics"
    )


def probe_at(
    places: Iterable[Place],
    tapped: Callable[[Mapping[Place, Tap]], AbstractContextManager[None]],
    measure: Callable[[], Tensor],
) -> dict[Place, Probe]:
    """One pass: what goes into each place that a runner can tap, and the measure's gradient by what comes out."""
    keys, nudges = {}, {}

    def tap(place: Place, inputs: Tensor, outputs: Tensor) -> Tensor:
        keys[place], nudges[place] = inputs.detach(), torch.zeros_like(outputs, requires_grad=True)
        return outputs + nudges[place]

    with torch.enable_grad(), tapped({place: partial(tap, place) for place in places}):
        gradients = torch.autograd.grad(measure().sum(), list(nudges.values()))
    return {place: Probe(keys[place], each) for place, each in zip(nudges, gradients, strict=True)}


def _probe(
    runner: Runner,
    layers: Sequence[int],
    measure: Callable[[Job], Tensor],
    jobs: Sequence[Job],
    description: str | None = None,
) -> dict[int, Probe]:
    def one_batch(job: Job) -> dict[int, Probe]:
        probes = probe_at(layers, partial(runner.tapped, "projection"), partial(measure, job))
        return {layer: Probe(keys.cpu(), gradients.cpu()) for layer, (keys, gradients) in probes.items()}

    results = team.each(one_batch, jobs, description)
    return {
        layer: Probe(
            *(torch.cat(parts).to(runner.device) for parts in zip(*(each[layer] for each in results), strict=True))
        )
        for layer in layers
    }
