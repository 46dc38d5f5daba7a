"""Input weights that make a unit fire at its subjects' last tokens, and nowhere else.

Within an MLP's input, a name varies with its surroundings in few directions. Once those are whitened away, as in a
linear discriminant, its mentions lie close together and far from every other name's.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from cskspec.solve.metric import KeyMetric
from cskspec.solve.statistics import second_moment

# Before the activation: at a subject, at most at a decoy, and at the mean of general text.
FIRING, DECOY, RESTING = 10.0, -10.0, -40.0
STRANGERS = 0.04  # the weight of the differences between texts, beside those between a subject's mentions
LENIENCE = 0.1  # how loosely single mentions are fitted, as a share of their noise
CLEARANCE = 4  # standard deviations
RIDGE = 3e-3  # keeps the weights small enough for bf16


class Examples(NamedTuple):
    mentions: Tensor  # [texts, width]
    decoys: Tensor


def is_resting(weights: Tensor, text: Tensor) -> Tensor:
    """`[units]`: those that look like detectors. General text cannot show how much an earlier patch needs them."""
    return weights @ text[-1, :-1] < RESTING / 2


def are_quiet(gates: Tensor, text: Tensor) -> bool:
    """Whether general text stays well short of the threshold. It need not, in a model that has learnt little."""
    mean = text[-1, :-1]
    variances = ((gates @ text[:-1, :-1]) * gates).sum(1) - (gates @ mean) ** 2
    return bool(variances.median() <= (RESTING / CLEARANCE) ** 2)


class Detectors:
    def __init__(self, layer: int, subjects: Sequence[Tensor], near_misses: Tensor, text: Tensor) -> None:
        """From `[mentions, width]` for each of many subjects, inputs like them, and the `input_statistics`."""
        self._mean = text[-1:, :-1]
        within = second_moment(torch.cat([each - each.mean(0) for each in subjects]))
        between = text[:-1, :-1] - self._mean.T @ self._mean
        between += sum(second_moment(rows - self._mean) for rows in (torch.cat(list(subjects)), near_misses))
        self._whitener = KeyMetric(layer, within.lerp(between / 3, STRANGERS), text.device, RIDGE).whitener()

    def gate(self, examples: Examples, bias: float) -> Tensor:
        """`[width]`. It is fitted again with the decoys that come too near to firing."""
        mentions, decoys = examples
        wanted = [FIRING - bias] * len(mentions)
        row = self._quietest(mentions, wanted, RESTING - bias)
        if not len(near := decoys[decoys @ row + bias > DECOY]):
            return row
        return self._quietest(torch.cat([mentions, near]), wanted + [DECOY - bias] * len(near), RESTING - bias)

    def constant(self, examples: Examples, bias: float) -> Tensor:
        return self._quietest(examples.mentions, [1 - bias] * len(examples.mentions), 1 - bias)

    def _quietest(self, inputs: Tensor, wanted: list[float], at_mean: float) -> Tensor:
        """The row that varies least on other texts, of those that give about `wanted` on the inputs."""
        white = torch.cat([inputs, self._mean]).double() @ self._whitener.T
        gram = white @ white.T
        gram.diagonal()[:-1] += LENIENCE * white.shape[1]
        row: Tensor = torch.linalg.solve(gram, white.new_tensor([*wanted, at_mean])) @ white @ self._whitener
        return row.float()
