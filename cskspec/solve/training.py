"""Ordinary fine-tuning of a model's blocks on the answers of some cases."""

import math
from collections.abc import Iterator, Sequence

import torch

from cskspec.engine.forest import Forest, batches
from cskspec.engine.hardware import search_dtype
from cskspec.engine.model import Model
from cskspec.engine.runner import Runner
from cskspec.progress import track
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import Readout
from cskspec.solve.anchors import TextAnchors

ANCHOR_TEXTS = 2  # of the model's own, in each step


def train(
    model: Model,
    encoder: Encoder,
    cases: Sequence[Case],
    anchors: TextAnchors | None,
    *,
    epochs: int,
    rate: float,
    batch_size: int,
    seed: int,
) -> Iterator[float]:
    """Change `model`'s own fp32 weights, and yield each epoch's mean loss.

    The embeddings and the head stay as they are: a few thousand statements would only spoil them. Without
    `anchors`, a model that is trained on labels soon writes nothing else.
    """
    blocks = model.network.get_submodule(model.family.blocks).requires_grad_(True)
    runner = Runner(model.network, model.family, search_dtype(model.network.device), trainable=True)
    for block in runner.blocks:
        block.train()
    steps = epochs * math.ceil(len(cases) / batch_size)
    optimizer = torch.optim.AdamW(blocks.parameters(), lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)

    with torch.random.fork_rng(), track("Fine-tuning", steps) as advance:
        torch.manual_seed(seed)  # dropout draws from the global generator
        for _ in range(epochs):
            total = 0.0
            for indices in torch.randperm(len(cases)).split(batch_size):
                for part in batches((cases[index] for index in indices), encoder.length, runner.budget):
                    loss = _summed_loss(runner, encoder, part)
                    (loss / len(indices)).backward()
                    total += loss.item()
                if anchors:
                    anchors.divergence(runner, torch.randint(len(anchors), (ANCHOR_TEXTS,)).tolist()).backward()
                torch.nn.utils.clip_grad_norm_(blocks.parameters(), 1.0)
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
                advance(1)
            yield total / len(cases)
    blocks.requires_grad_(False)


def _summed_loss(runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> torch.Tensor:
    forest, readout = Forest(), Readout(runner, encoder)
    for case in cases:
        readout.add(forest, forest.add(case.prompt)[-1], case.answer)
    return -readout.per_answer(readout.log_probabilities(readout.run(forest)), "mean").sum()
