"""Matrix products with frozen weights, which is where nearly all the time goes."""

from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

from cskspec.engine.hardware import is_native

# oneDNN lays a matrix out for an expected number of rows. One layout serves every batch of ours.
_EXPECTED_ROWS = 256


class Matrix:
    """`inputs @ weight.T` for a weight `[out, in]` that is used many times.

    On a CPU the weight is laid out once for oneDNN. That saves a seventh of the time in bf16, and half of it in fp32
    on processors where torch's default BLAS leaves AVX-512 unused.
    """

    def __init__(self, weight: Tensor) -> None:
        self._dtype = weight.dtype
        if not is_native(weight.dtype, weight.device):
            weight = weight.float()  # a half-precision product is summed in fp32 and rounded once, so this equals it
        self._packed = weight.device.type == "cpu" and torch.backends.mkldnn.is_available()
        if self._packed:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), _EXPECTED_ROWS)
        self._weight = weight

    def __call__(self, inputs: Tensor, bias: Tensor | None = None) -> Tensor:
        inputs = inputs.to(self._weight.device, self._weight.dtype)
        bias = None if bias is None else bias.to(self._weight.dtype)
        if self._packed:
            outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self._weight, bias, "none", [], "")
        else:
            outputs = functional.linear(inputs, self._weight, bias)
        return outputs.to(self._dtype)


class Projection(nn.Module):
    """Stands in for a frozen `Linear` or `Conv1D`, in the given precision. Gradients reach its input only."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = weight.detach()  # [out, in], shared with the model
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.dtype = dtype

    @cached_property
    def ahead(self) -> Matrix:
        return Matrix(self.weight.to(self.dtype))

    @cached_property
    def back(self) -> Matrix:
        return Matrix(self.weight.to(self.dtype).T)

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.weight.device)  # where autograd sees it, so that the gradient is moved back
        outputs: Tensor = _Project.apply(inputs, self)  # type: ignore[no-untyped-call]
        return outputs


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, projection: Projection) -> Tensor:
        context.projection = projection
        return projection.ahead(inputs, projection.bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.projection.back(gradient), None


def is_transposed(module: nn.Module) -> bool:
    """GPT-2's `Conv1D` stores its weight as `[in, out]`."""
    return isinstance(module, Conv1D)


def as_matrix(module: nn.Module, weight: Tensor | None = None) -> Tensor:
    """Its weight, or another in the same layout, as `[out, in]`."""
    weight = module.get_parameter("weight") if weight is None else weight
    return weight.T if is_transposed(module) else weight


def as_projection(module: nn.Module, dtype: torch.dtype, weight: Tensor | None = None) -> Projection:
    """`module` as a `Projection`, with `weight` (in the module's own layout) in place of its own if given."""
    return Projection(as_matrix(module, weight), getattr(module, "bias", None), dtype)
