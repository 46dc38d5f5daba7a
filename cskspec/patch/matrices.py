"""The one place where a change is added to a weight. It is numpy, so that `apply` need not wait for torch.

The result does not depend on the processor. A patch that stacks on another names its base by a hash of that result,
so anything less would tie it to the machine that compiled it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.patch.header import Module
from cskspec.storage.cache import content_hash
from cskspec.storage.layout import Layout, StoredTensor
from cskspec.storage.stamps import unchanged

Matrix = NDArray[Any]
Change = Sequence[Matrix]  # in fp32: two factors, or the dense change alone

# numpy has no bf16, and importing ml_dtypes takes longer than copying a small model. So bf16 is held as its bits,
# which are the upper half of an fp32.
BF16 = np.dtype(np.uint16)
DTYPES: dict[str, np.dtype[Any]] = {"F32": np.dtype(np.float32), "BF16": BF16, "F16": np.dtype(np.float16)}
FLOAT64_BITS = 53
BLOCK_ROWS = 512  # of a product, held in fp64 at one time


def added(weight: Matrix, change: Change, name: str) -> Matrix:
    """Add in fp32, and round once to the weight's dtype."""
    _require_finite(change, name)
    with np.errstate(over="ignore", invalid="ignore"):
        total = _widened(weight) + dense(change)
    result = _rounded(total, weight.dtype)
    if not (np.isfinite(total).all() and np.isfinite(_widened(result)).all()):
        raise _not_finite(f"{name} is not finite in its dtype once it is updated")
    return result


def dense(change: Change) -> Matrix:
    """Multiply the factors out, with a result that does not depend on the order of summation.

    Each row of the left factor and column of the right one is rounded to a grid of its own (22 bits at rank 512).
    That leaves fp64 room for every partial sum, so that any BLAS, on any number of threads, is exact.
    """
    if len(change) == 1:
        return change[0]
    left, right = _balanced(*change)
    bits = (FLOAT64_BITS - (len(right) - 1).bit_length()) // 2
    _round_to_grid(left, bits, axis=1)
    _round_to_grid(right, bits, axis=0)
    product = np.empty((left.shape[0], right.shape[1]), np.float32)
    for start in range(0, len(left), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        product[rows] = left[rows] @ right
    product += 0  # turns -0, whose sign does depend on the order, into 0
    return product


def hashes(matrix: Matrix) -> dict[str, str]:
    """Hash a matrix in each dtype in which a model might be loaded."""
    return {name: _hash_as(matrix, dtype) for name, dtype in DTYPES.items()}


def matches(matrix: Matrix, recorded: Mapping[str, str]) -> bool:
    """Whether this is the matrix that `hashes` saw, even if one of the two has been rounded to a narrower dtype."""
    return any(_hash_as(matrix, dtype) == recorded.get(name) for name, dtype in DTYPES.items())


def raw_bytes(matrix: Matrix) -> memoryview:
    return matrix.reshape(-1).view(np.uint8).data


def read_matrix(tensor: StoredTensor) -> Matrix:
    if tensor.dtype not in DTYPES:
        message = f"{tensor.name} is stored as {tensor.dtype}, which cannot be patched"
        raise RunError(Diagnostic("unsupported-dtype", message, "Use a checkpoint in fp32, bf16 or fp16."))
    content = np.fromfile(tensor.file, np.uint8, tensor.end - tensor.start, offset=tensor.start)
    return content.view(DTYPES[tensor.dtype]).reshape(tensor.shape)


def read_change(module: Module, patch: Layout) -> Change:
    with unchanged(patch.stamp):  # since its checksum was tested
        change = [read_matrix(patch.tensors[name]) for name in module.tensor_shapes]
    _require_finite(change, module.weight_name)
    return change


def _require_finite(change: Change, name: str) -> None:
    if not all(np.isfinite(part).all() for part in change):
        raise _not_finite(f"the update to {name} holds NaN or infinity")


def _balanced(left: Matrix, right: Matrix) -> tuple[Matrix, Matrix]:
    """Move powers of two between the factors, so that a term with one huge side does not coarsen the others' grid."""
    left_size, right_size = _largest(left, axis=0), _largest(right, axis=1).T  # [1, rank]
    scale = np.ldexp(1.0, (np.frexp(right_size)[1] - np.frexp(left_size)[1]) // 2)
    live = (left_size > 0) & (right_size > 0)
    return left * (live * scale), right * (live / scale).T  # in fp64


def _round_to_grid(factor: Matrix, bits: int, axis: int) -> None:
    step = np.ldexp(1.0, np.frexp(_largest(factor, axis))[1] - bits)
    factor *= 1 / step
    np.rint(factor, out=factor)
    factor *= step


def _largest(factor: Matrix, axis: int) -> Matrix:
    largest: Matrix = np.abs(factor).max(axis=axis, keepdims=True, initial=0)
    return largest


def _hash_as(matrix: Matrix, dtype: np.dtype[Any]) -> str:
    return content_hash([raw_bytes(matrix if matrix.dtype == dtype else _rounded(_widened(matrix), dtype))])


def _widened(matrix: Matrix) -> Matrix:
    if matrix.dtype != BF16:
        return matrix
    widened: Matrix = (matrix.astype(np.uint32) << 16).view(np.float32)
    return widened


def _rounded(matrix: Matrix, dtype: np.dtype[Any]) -> Matrix:
    """To the nearest, and ties to even, as torch rounds."""
    with np.errstate(over="ignore"):
        if dtype != BF16:
            return matrix.astype(dtype, copy=False)
        bits = matrix.astype(np.float32, copy=False).view(np.uint32)
    rounded: Matrix = ((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16).astype(BF16)
    return rounded


def _not_finite(message: str) -> SpecError:
    hint = "Ask for a smaller change, with a lower `clamp` or `learning_rate`, or use a checkpoint in bf16 or fp32."
    return SpecError(Diagnostic("patch-not-finite", message, hint))
