"""A patch on a loaded model, for the length of a `with` block."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.patch.file import Patch, read_patch
from cskspec.patch.header import Module
from cskspec.patch.matrices import matches
from cskspec.patch.update import to_matrix
from cskspec.storage.fingerprint import bare_name

Model = TypeVar("Model", bound=nn.Module)


@contextmanager
def patched(model: Model, patch: Patch | str | PathLike[str]) -> Iterator[Model]:
    """Add the patch to the model's weights, and put them back bit for bit however the block ends.

    A patch that failed its gates is accepted, since trying it is how one finds out why. Blocks may nest.
    """
    if not isinstance(patch, Patch):
        patch = read_patch(Path(patch))
    parameters = {bare_name(name): parameter for name, parameter in model.named_parameters()}
    with ExitStack() as restore:
        for module in patch.header.modules:
            weight = _base_weight(module, parameters.get(bare_name(module.weight_name)))
            original = weight.detach().to("cpu", copy=True)  # subtracting the change would not give it back exactly
            restore.callback(_overwrite, weight, original)
            _overwrite(weight, patch.updates[module.name].added_to(original, module.weight_name))
        yield model


def _base_weight(module: Module, weight: Tensor | None) -> Tensor:
    if weight is not None and (weight.is_meta or not weight.is_floating_point() or weight.element_size() < 2):
        message = f"{module.weight_name} is offloaded or quantised, and cannot be patched in place"
        raise RunError(Diagnostic("weight-not-loaded", message, "Run `cskspec apply`, and load its folder."))
    if weight is not None and weight.shape == module.shape:
        matrix = to_matrix(weight)
        if matches(matrix, module.before):
            return weight
        if matches(matrix, module.after):
            message = f"{module.weight_name} already holds this patch"
            raise SpecError(Diagnostic("patch-already-applied", message, "Use the model as it is."))
    message = f"this model does not have the {module.weight_name} that the patch was compiled for"
    hint = "Load the model that the patch's spec names, with any earlier patches and no others."
    raise SpecError(Diagnostic("wrong-base", message, hint))


def _overwrite(weight: Tensor, value: Tensor) -> None:
    with torch.no_grad():
        weight.copy_(value)
