"""A loaded model with earlier patches in it, beside the model as it was."""

import copy
from dataclasses import dataclass
from itertools import chain

from torch import Tensor, nn

from cskspec.engine.model import Model
from cskspec.patch.apply import changed_matrices
from cskspec.patch.update import to_tensor
from cskspec.storage.checkpoint import Checkpoint
from cskspec.storage.fingerprint import bare_name


@dataclass(frozen=True, kw_only=True)
class StackedModel(Model):
    root: Model  # without the patches. The two share every tensor that those leave alone


def stack_on(root: Model, checkpoint: Checkpoint) -> StackedModel:
    """With the weights of the folder that `apply` would write: added in the stored dtype, and only then cast."""
    network, changed = root.network, changed_matrices(checkpoint)
    tensors: dict[int, Tensor] = {id(tensor): tensor for tensor in chain(network.parameters(), network.buffers())}
    weights = {bare_name(name): weight for name, weight in network.named_parameters()}
    for name, matrix in changed.items():
        tensors[id(weights[name])] = nn.Parameter(to_tensor(matrix).to(weights[name]), requires_grad=False)
    return StackedModel(checkpoint, copy.deepcopy(network, tensors), root.tokenizer, root.family, root=root)
