"""A few entries of a log-softmax over the vocabulary, without the passes over memory that autograd would make."""

from typing import Any

import torch
from torch import Tensor


def log_softmax_at(logits: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
    """`logits.log_softmax(-1)[rows, tokens]`, in fp32."""
    result: Tensor = _LogSoftmaxAt.apply(logits, rows, tokens)  # type: ignore[no-untyped-call]
    return result


class _LogSoftmaxAt(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, logits: Tensor, rows: Tensor, tokens: Tensor) -> Tensor:
        # The kernel sums in fp32 whatever its input. It rounds each result relative to its own size, so the
        # likeliest token's, which is near zero, gives the normaliser to full precision.
        everything = logits.log_softmax(-1)
        normaliser = logits.amax(-1).float() - everything.amax(-1).float()
        result = logits[rows, tokens].float() - normaliser[rows]
        context.save_for_backward(everything, rows, tokens, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        everything, rows, tokens, result = context.saved_tensors
        totals = gradient.new_zeros(len(everything)).index_add_(0, rows, gradient)
        logits_gradient = everything.exp().mul_(-totals[:, None].to(everything.dtype))
        # At a token that was read, the gradient is a small difference of numbers near one: redo those in fp32.
        places, which = (rows * everything.shape[1] + tokens).unique(return_inverse=True)
        precise = gradient.new_zeros(len(places)).index_put_((which,), -totals[rows] * result.exp())
        logits_gradient.view(-1)[places] = precise.index_add_(0, which, gradient).to(everything.dtype)
        return logits_gradient, None, None
