"""Trains an editor: its changes must carry over to equivalents of the edits, and leave other entries alone."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from cskspec.engine.runner import Runner
from cskspec.progress import track
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.solve.anchors import divergences
from cskspec.solve.mend.editor import Editor, edited_layers, mlp_shapes
from cskspec.solve.mend.examples import Episode, draw_episode
from cskspec.solve.mend.gradients import Answers, edited_by, gradients_of

EDIT_WEIGHT = 0.1  # beside the locality loss, as in the paper
FIRST_GAIN = 3.0  # nats for each edit, from the editor as it starts
STEP_RATE = 0.03  # of the steps' logarithms
_CALIBRATED_ON = 128  # edits


class Losses(NamedTuple):
    """In nats for each token."""

    edit: float  # the surprise at the wanted answer, on the equivalents
    locality: float  # the divergence from the base model, on the other entries


def train(
    runner: Runner,
    encoder: Encoder,
    cases: Sequence[Case],
    *,
    steps: int,
    edits: int,
    rank: int,
    rate: float,
    seed: int,
) -> tuple[Editor, list[Losses]]:
    """Each step's losses are taken before it learns, on a fresh draw."""
    draws, lowest = random.Random(seed), edited_layers(runner)[0]
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        editor = Editor(mlp_shapes(runner), rank).to(runner.device)

    def episode() -> Episode:
        return draw_episode(encoder, cases, edits, draws)

    def answers(some: Sequence[Case]) -> Answers:
        return Answers(runner, encoder, some, lowest)

    samples = [gradients_of(runner, answers(episode().edits), editor.names) for _ in range(-(-_CALIBRATED_ON // edits))]
    editor.calibrate(samples, FIRST_GAIN * edits)
    del samples

    groups = [
        {"params": [each for each in editor.parameters() if each.dim()], "lr": rate},
        {"params": [each for each in editor.parameters() if not each.dim()], "lr": STEP_RATE},
    ]
    optimizer = torch.optim.Adam(groups, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, steps)
    losses = []
    with torch.enable_grad(), track("Training the editor", steps) as advance:
        for _ in range(steps):
            edited, equivalents, others = map(answers, episode())
            with torch.no_grad():
                before = others.states()
            with edited_by(runner, editor(gradients_of(runner, edited, editor.names))):
                surprise = -equivalents.log_probabilities().mean()
                drift = divergences(runner, before, others.states()).mean()
            optimizer.zero_grad()
            (EDIT_WEIGHT * surprise + drift).backward()
            if nn.utils.clip_grad_norm_(editor.parameters(), 1.0).isfinite():
                optimizer.step()
            schedule.step()
            losses.append(Losses(surprise.item(), drift.item()))
            advance(1)
    return editor, losses
