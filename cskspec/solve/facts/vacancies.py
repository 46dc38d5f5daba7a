"""Frees the units of an MLP that it needs least, by the rule of Optimal Brain Surgeon (Hassibi and Stork, 1993)."""

import torch
from torch import Tensor

from cskspec.solve.change import Change
from cskspec.solve.metric import KeyMetric

RIDGE = 1e-3  # of the keys' mean eigenvalue


def vacate(
    layer: int, weight: Tensor, keys: Tensor, gradients: Tensor, available: Tensor, count: int
) -> tuple[Tensor, Change]:
    """`count` units, and the change to the output matrix that has the other available ones do their work.

    `weight` is `[width, key width]`. `keys` and `gradients` are its second moments on general text.
    """
    usable = available.nonzero().squeeze(1)
    factor = KeyMetric(layer, keys[usable][:, usable], keys.device, RIDGE, torch.float32).factor
    precision, columns = torch.cholesky_inverse(factor), weight[:, usable]
    # How much the predictions depend on a unit, times how much of its activity the others do not foretell.
    costs = ((gradients @ columns) * columns).sum(0) / precision.diagonal()
    cheapest = costs.argsort(stable=True)[:count]
    unforetold = keys.new_zeros(len(cheapest), len(keys))
    unforetold[:, usable] = torch.linalg.solve(precision[cheapest][:, cheapest], precision[cheapest])
    return usable[cheapest], Change(-columns[:, cheapest], unforetold)
