"""Ordinary fine-tuning of a model's blocks on the answers of some cases."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import nn

from cskspec.engine.forest import Forest, batches
from cskspec.engine.runner import Runner
from cskspec.progress import track
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import Readout
from cskspec.solve.anchors import TextAnchors

ANCHOR_TEXTS = 2  # of the model's own, in each step


def train(
    runner: Runner,
    parameters: Sequence[nn.Parameter],
    encoder: Encoder,
    cases: Sequence[Case],
    anchors: TextAnchors | None = None,
    *,
    epochs: int,
    rate: float,
    batch_size: int,
    seed: int,
    is_done: Callable[[], bool] = lambda: False,
) -> list[float]:
    """Change the fp32 `parameters` that `runner` works with, and give each epoch's mean loss.

    `is_done` is asked after each epoch, with dropout off. Without `anchors`, a model that is trained on labels soon
    writes nothing else.
    """
    steps = epochs * math.ceil(len(cases) / batch_size)
    optimizer = torch.optim.AdamW(parameters, lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)

    def step(batch: list[Case]) -> float:
        total = 0.0
        for part in batches(batch, encoder.length, runner.budget):
            loss = _summed_loss(runner, encoder, part)
            (loss / len(batch)).backward()
            total += loss.item()
        if anchors:
            anchors.divergence(runner, torch.randint(len(anchors), (ANCHOR_TEXTS,)).tolist()).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        return total

    losses = []
    with torch.random.fork_rng(), track("Fine-tuning", steps) as advance:
        torch.manual_seed(seed)  # dropout draws from the global generator
        for _ in range(epochs):
            total = 0.0
            with _dropping_out(runner):
                for indices in torch.randperm(len(cases)).split(min(batch_size, len(cases))):
                    total += step([cases[index] for index in indices])
                    advance(1)
            losses.append(total / len(cases))
            if is_done():
                break
    return losses


@contextmanager
def _dropping_out(runner: Runner) -> Iterator[None]:
    blocks = nn.ModuleList(runner.blocks).train()
    try:
        yield
    finally:
        blocks.eval()


def _summed_loss(runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> torch.Tensor:
    forest, readout = Forest(), Readout(runner, encoder)
    for case in cases:
        readout.add(forest, forest.add(case.prompt)[-1], case.answer)
    return -readout.per_answer(readout.log_probabilities(readout.run(forest)), "mean").sum()
