"""Asking a model as a patch would leave it."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.update import Update


def updated_by(runner: Runner, updates: Mapping[str, Update]) -> AbstractContextManager[None]:
    """Run on the very weights that `apply` would write. The updates go by module name."""
    matrices = runner.edited_matrices(range(runner.depth))
    weights = {name: module.get_parameter("weight") for name, module in matrices.items()}
    for name, update in updates.items():
        if name not in weights or weights[name].shape != update.shape:
            message = f"the patch changes {name}, and this model's blocks have no such matrix of shape {update.shape}"
            raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again."))
    return runner.with_weights({name: update.added_to(weights[name], name) for name, update in updates.items()})
