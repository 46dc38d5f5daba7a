"""What a pass over a forest offers, whichever way the model is built."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from cskspec.engine.forest import Indices

if TYPE_CHECKING:
    from cskspec.engine.runner import Runner


class Memory:
    """Keys and values that a pass left behind, for later passes over the same forest."""

    def __init__(self, nodes: int) -> None:
        self.nodes = nodes
        self.tables: dict[tuple[int, int], Tensor] = {}  # by layer and 0 for keys, 1 for values: [nodes, heads, width]

    def write(self, slot: tuple[int, int], nodes: Tensor, rows: Tensor) -> None:
        if slot not in self.tables:
            self.tables[slot] = rows.new_empty(self.nodes, *rows.shape[1:])
        self.tables[slot][nodes] = rows


class Pass(ABC):
    """One layout, ready to go through any of the blocks any number of times. Row `i` is the node `live[i]`."""

    def __init__(self, runner: "Runner", memory: Memory | None) -> None:
        self._runner, self._memory = runner, memory
        self._remember = False

    @abstractmethod
    def rows(self, layer: int) -> Indices:
        """The rows that `layer` computes, in rising order. Its taps see these, and after them at most some padding."""

    @abstractmethod
    def embed(self, noise: Tensor | None = None) -> Tensor:
        """The first block's input, `[live, width]`, with `noise` added to the tokens' embeddings."""

    @abstractmethod
    def through(self, hidden: Tensor, layers: range, *, remember: bool = False) -> Tensor:
        """`[live, width]` after `layers`. With `remember`, their keys and values go into the memory."""

    @abstractmethod
    def finish(self, hidden: Tensor, layer: int, read: Tensor, *, remember: bool = False) -> Tensor:
        """Run from `layer` to the end, and give the head's input at the rows `read`."""

    def _on_device(self, array: np.ndarray[Any, Any]) -> Tensor:
        return torch.from_numpy(array).to(self._runner.device)

    def _precision(self) -> AbstractContextManager[Any]:
        runner = self._runner
        return torch.autocast(runner.device.type, runner.dtype, enabled=runner.dtype != runner.stream_dtype)


def output_of(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result
