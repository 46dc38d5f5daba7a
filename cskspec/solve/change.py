"""What every method returns for a layer."""

from typing import NamedTuple

from torch import Tensor

from cskspec.engine.projection import Matrix


class Change(NamedTuple):
    """Adds `values @ keys @ x` to the output of an MLP's output matrix, whose input is `x`."""

    values: Tensor  # [width, rank]
    keys: Tensor  # [rank, key width]

    def dense(self) -> Tensor:
        return Matrix(self.keys.T)(self.values)
