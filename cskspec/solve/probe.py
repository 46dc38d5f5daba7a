"""What a layer's MLP sees of some inputs, and how much their answers depend on what it puts out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import Tokens, batches
from cskspec.engine.runner import Runner, Tap
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import CaseBatch, case_batches, text_log_probabilities

Job = TypeVar("Job")


class Probe(NamedTuple):
    keys: Tensor  # [tokens, key width]
    gradients: Tensor  # [tokens, width]


def probe_cases(runner: Runner, encoder: Encoder, cases: Sequence[Case], layers: Sequence[int]) -> dict[int, Probe]:
    """With the gradients of the cases' margins."""

    def margins(batch: list[int]) -> Tensor:
        return CaseBatch(runner, encoder, [cases[index] for index in batch]).margins()

    return _probe(runner, layers, margins, case_batches(cases, runner.budget))


def probe_texts(runner: Runner, encoder: Encoder, texts: Sequence[Tokens], layers: Sequence[int]) -> dict[int, Probe]:
    """With the gradients of the texts' log-probabilities. On a model's own samples, these give its Fisher matrix."""
    jobs = list(batches(texts, len, runner.budget))
    return _probe(
        runner, layers, lambda batch: text_log_probabilities(runner, encoder, batch), jobs, "Gradient statistics"
    )


def _probe(
    runner: Runner,
    layers: Sequence[int],
    measure: Callable[[Job], Tensor],
    jobs: Sequence[Job],
    description: str | None = None,
) -> dict[int, Probe]:
    def one_batch(job: Job) -> dict[int, Probe]:
        keys, nudges = {}, {}

        def watch(layer: int) -> Tap:
            def tap(inputs: Tensor, outputs: Tensor) -> Tensor:
                keys[layer], nudges[layer] = inputs.detach(), torch.zeros_like(outputs, requires_grad=True)
                return outputs + nudges[layer]

            return tap

        with torch.enable_grad(), runner.tapped("projection", {layer: watch(layer) for layer in layers}):
            gradients = torch.autograd.grad(measure(job).sum(), list(nudges.values()))
        return {layer: Probe(keys[layer].cpu(), each.cpu()) for layer, each in zip(nudges, gradients, strict=True)}

    results = team.each(one_batch, jobs, description)
    return {
        layer: Probe(
            *(torch.cat(parts).to(runner.device) for parts in zip(*(each[layer] for each in results), strict=True))
        )
        for layer in layers
    }
