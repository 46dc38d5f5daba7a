"""The change to one module's weight, as methods return it and patches hold it."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from cskspec.patch import matrices
from cskspec.patch.matrices import BF16, Change, Matrix


@dataclass(frozen=True, eq=False)
class Update:
    """`weight += left @ right`, in the stored weight's own layout."""

    left: Tensor  # [rows, rank], or the whole change
    right: Tensor | None  # [rank, columns], or None when `left` is the whole change
    transposed: bool  # True for Conv1D's [in, out], False for Linear's [out, in]

    @classmethod
    def from_dense(cls, change: Tensor, transposed: bool) -> Self:
        return cls(change, None, transposed)

    @property
    def shape(self) -> tuple[int, int]:
        return self.left.shape[0], (self.left if self.right is None else self.right).shape[1]

    @property
    def rank(self) -> int:
        """An upper bound, read from the shapes."""
        return min(*self.left.shape, *self.shape)

    def arrays(self) -> Change:
        return [to_matrix(part.float()) for part in (self.left, self.right) if part is not None]

    def dense(self) -> Tensor:
        """The change in fp32, exactly as it is added. No gradient flows through it."""
        return to_tensor(matrices.dense(self.arrays())).to(self.left.device)

    def added_to(self, weight: Tensor, name: str = "the weight") -> Tensor:
        """A new tensor like `weight`, with the bits that `apply` would write. NaN and overflow are refused."""
        if weight.shape != self.shape:
            raise ValueError(f"{name} has shape {tuple(weight.shape)}, and its update {self.shape}")
        return to_tensor(matrices.added(to_matrix(weight), self.arrays(), name)).to(weight.device)


def to_matrix(tensor: Tensor) -> Matrix:
    tensor = tensor.detach().cpu().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def to_tensor(matrix: Matrix) -> Tensor:
    tensor = torch.from_numpy(matrix)
    return tensor.view(torch.bfloat16) if matrix.dtype == BF16 else tensor
