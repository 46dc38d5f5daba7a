"""Asking a model as a patch would leave it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

import torch
from torch import Tensor

from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.update import Update
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.fingerprint import bare_name

_NARROW = {"BF16": torch.bfloat16, "F16": torch.float16}


def updated_by(
    runner: Runner, updates: Mapping[str, Update], stored: Checkpoint | None = None
) -> AbstractContextManager[None]:
    """Run on the very weights that `apply` would write. The updates go by module name.

    A weight that was loaded wider than it is `stored` is rounded as that file would hold it.
    """
    matrices = runner.edited_matrices(range(runner.depth))
    weights = {name: module.get_parameter("weight") for name, module in matrices.items()}
    for name, update in updates.items():
        if name not in weights or weights[name].shape != update.shape:
            message = f"the patch changes {name}, and this model's blocks have no such matrix of shape {update.shape}"
            raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again."))
    return runner.with_weights({name: _updated(name, weights[name], updates[name], stored) for name in updates})


def _updated(name: str, weight: Tensor, update: Update, stored: Checkpoint | None) -> Tensor:
    tensor = stored.tensors.get(bare_name(f"{name}.weight")) if stored else None
    dtype = _NARROW.get(tensor.dtype, weight.dtype) if tensor and weight.dtype == torch.float32 else weight.dtype
    return update.added_to(weight.to(dtype), name).to(weight.dtype)
