"""A low-rank change to a layer, and ways to run a model as if it had been changed."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear

from cskspec.engine.projection import Matrix, is_transposed
from cskspec.engine.runner import Runner, Tap
from cskspec.patch.update import Update
from cskspec.score.patching import updated_by


class Change(NamedTuple):
    """Adds `values @ keys @ x` to the output of a matrix, whose input is `x`."""

    values: Tensor  # [width, rank]
    keys: Tensor  # [rank, key width]

    def dense(self) -> Tensor:
        return Matrix(self.keys.T)(self.values)

    def plus(self, other: "Change") -> "Change":
        values, keys = (part.to(self.values.device) for part in other)
        return Change(torch.cat([self.values, values], dim=1), torch.cat([self.keys, keys]))

    def compact(self) -> "Change":
        """The same change, with a rank no higher than the width."""
        width = len(self.values)
        return Change(torch.eye(width, device=self.values.device), self.dense()) if len(self.keys) > width else self


def by_module(runner: Runner, changes: Mapping[int, Change]) -> dict[str, Change]:
    """Changes to the MLPs' output matrices, by name in place of layer."""
    return {runner.family.module_name(layer): change for layer, change in changes.items()}


def merged(first: Mapping[str, Change], second: Mapping[str, Change]) -> dict[str, Change]:
    both = {name: first[name].plus(second[name]) for name in first if name in second}
    return {**first, **second, **both}


def as_updates(runner: Runner, changes: Mapping[str, Change]) -> dict[str, Update]:
    updates = {}
    for name, (values, keys) in changes.items():
        transposed = is_transposed(runner.model.get_submodule(name))
        left, right = (keys.T, values.T) if transposed else (values, keys)
        updates[name] = Update(left, right, transposed)
    return updates


def in_weights(runner: Runner, changes: Mapping[str, Change]) -> AbstractContextManager[None]:
    """Run with the changes added to the weights, and rounded as the model holds those."""
    return updated_by(runner, as_updates(runner, changes))


def changed_by(runner: Runner, changes: Mapping[int, Change]) -> AbstractContextManager[None]:
    """Run as if the changes were in the MLPs' output matrices. Gradients reach their factors."""
    return runner.tapped("projection", {layer: adding(runner, change) for layer, change in changes.items()})


def adding(runner: Runner, change: Change) -> Tap:
    if len(change.keys) >= len(change.values) and not any(part.requires_grad for part in change):
        # At such a rank, the product is cheaper.
        matrix = Matrix(change.dense().to(runner.dtype))
        return lambda inputs, outputs: outputs + matrix(inputs).to(outputs.device)
    values, keys = (factor.to(runner.dtype) for factor in change)
    return lambda inputs, outputs: outputs + linear(linear(inputs.to(keys), keys), values).to(outputs.device)
