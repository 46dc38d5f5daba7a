"""A low-rank change to a layer, and ways to run a model as if it had been changed."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from cskspec.engine.projection import Matrix
from cskspec.engine.runner import Runner, Tap


class Change(NamedTuple):
    """Adds `values @ keys @ x` to the output of a matrix, whose input is `x`."""

    values: Tensor  # [width, rank]
    keys: Tensor  # [rank, key width]

    def dense(self) -> Tensor:
        return Matrix(self.keys.T)(self.values)

    def plus(self, other: "Change") -> "Change":
        return Change(torch.cat([self.values, other.values], dim=1), torch.cat([self.keys, other.keys]))

    def compact(self) -> "Change":
        """The same change, with a rank no higher than the width."""
        width = len(self.values)
        return Change(torch.eye(width, device=self.values.device), self.dense()) if len(self.keys) > width else self


def changed_by(
    runner: Runner, changes: Mapping[int, Change], only: Callable[[int], Tensor] | None = None
) -> AbstractContextManager[None]:
    """Run as if the changes were in the weights, or `only` at some rows of a layer. Gradients reach their factors."""
    taps = {layer: adding(runner, change) for layer, change in changes.items()}
    return runner.tapped("projection", taps if only is None else {n: _at(only(n), tap) for n, tap in taps.items()})


def _at(rows: Tensor, tap: Tap) -> Tap:
    def confined(inputs: Tensor, outputs: Tensor) -> Tensor:
        here = rows.to(outputs.device)
        changed = tap(inputs[here], outputs[here])
        return outputs if changed is None else outputs.index_copy(0, here, changed.to(outputs.dtype))

    return confined


def adding(runner: Runner, change: Change) -> Tap:
    if len(change.keys) >= len(change.values) and not change.keys.requires_grad:  # then the product is cheaper
        matrix = Matrix(change.dense().to(runner.dtype))
        return lambda inputs, outputs: outputs + matrix(inputs).to(outputs.device)
    values, keys = (factor.to(runner.dtype) for factor in change)
    return lambda inputs, outputs: outputs + linear(linear(inputs.to(keys), keys), values).to(outputs.device)
