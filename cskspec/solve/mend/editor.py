"""The editor networks.

A matrix's gradient is a sum over tokens of `pull ⊗ input`. The editor rewrites both factors of each term, so it never
meets a whole gradient. Matrices of one shape share a network, and each has its own scales, offsets and step.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cskspec.engine.projection import is_transposed
from cskspec.engine.runner import Runner
from cskspec.solve.change import Change

_BLOCKS = 2  # in a network
_EPSILON = 1e-3  # of the mean deviation: a unit that never varied must not blow up once it does


class Terms(NamedTuple):
    """A gradient of one matrix, token by token."""

    pulls: Tensor  # [tokens, outputs]: the gradient of the answers' log-probability
    inputs: Tensor  # [tokens, inputs]


def edited_layers(runner: Runner) -> list[int]:
    """The last two blocks of an encoder and of its decoder, or the last three of a decoder alone."""
    count = 2 if runner.family.encoder else 3
    return [layer for source in (True, False) for layer in runner.stack(source=source)[-count:]]


def mlp_shapes(runner: Runner) -> dict[str, tuple[int, int]]:
    """The outputs and inputs of each matrix that an editor changes, by module name."""
    shapes = {}
    for layer in edited_layers(runner):
        stack, block = runner.family.at(layer), runner.family.block_name(layer)
        for name, module in runner.edited_matrices([layer]).items():
            path = name.removeprefix(f"{block}.")
            if path.startswith(f"{stack.mlp}.") if stack.mlp else not path.startswith(f"{stack.attention}."):
                rows, columns = module.get_parameter("weight").shape
                shapes[name] = (columns, rows) if is_transposed(module) else (rows, columns)
    return shapes


class Editor(nn.Module):
    def __init__(self, shapes: Mapping[str, tuple[int, int]], rank: int) -> None:
        super().__init__()
        self.rank, self.names = rank, list(shapes)
        networks = {shape: _Network(sum(shape), rank) for shape in dict.fromkeys(shapes.values())}
        self.networks = nn.ModuleList(networks.values())
        self.matrices = nn.ModuleList(_Matrix(sum(shape)) for shape in shapes.values())
        self._parts: dict[str, tuple[_Network, _Matrix]] = {
            name: (networks[shape], matrix)  # type: ignore[misc]
            for (name, shape), matrix in zip(shapes.items(), self.matrices, strict=True)
        }

    def forward(self, gradients: Mapping[str, Terms]) -> dict[str, Change]:
        changes = {}
        for name, terms in gradients.items():
            network, matrix = self._parts[name]
            rewritten = network((torch.cat(terms, dim=1) - matrix.mean) / matrix.deviation, matrix)
            pulls, inputs = rewritten.split([part.shape[1] for part in terms], dim=1)
            changes[name] = Change(pulls.T * matrix.log_step.exp(), inputs)
        return changes

    @torch.no_grad()
    def calibrate(self, samples: Sequence[Mapping[str, Terms]], gain: float) -> None:
        """Standardise each factor, and set the steps so that a sample's answers gain `gain` nats, to first order."""
        for name, (_, matrix) in self._parts.items():
            factors = [torch.cat(parts) for parts in zip(*(sample[name] for sample in samples), strict=True)]
            deviations = [factor.std(0, correction=0) for factor in factors]
            matrix.mean.copy_(torch.cat([factor.mean(0) for factor in factors]))
            matrix.deviation.copy_(torch.cat([each + _EPSILON * each.mean() + 1e-30 for each in deviations]))
        for name, (_, matrix) in self._parts.items():
            gains = []
            for terms in (sample[name] for sample in samples):
                change = self({name: terms})[name]
                gains.append(((terms.pulls @ change.values) * (terms.inputs @ change.keys.T)).sum())
            matrix.log_step.add_((gain / len(self._parts) / torch.stack(gains).mean().abs()).log())


class _Matrix(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.scales = nn.Parameter(torch.ones(_BLOCKS, width))
        self.offsets = nn.Parameter(torch.zeros(_BLOCKS, width))
        self.log_step = nn.Parameter(torch.zeros(()))


class _Network(nn.Module):
    """Residual blocks of low rank, which start as the identity."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Parameter(torch.randn(_BLOCKS, width, rank) / width**0.5)
        self.up = nn.Parameter(torch.zeros(_BLOCKS, rank, width))

    def forward(self, rows: Tensor, matrix: _Matrix) -> Tensor:
        for down, up, scale, offset in zip(self.down, self.up, matrix.scales, matrix.offsets, strict=True):
            rows = rows + (rows @ down @ up * scale + offset).clamp(min=0)  # unlike `relu`, it has a gradient at zero
        return rows
