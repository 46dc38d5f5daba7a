"""A pass through a decoder-only model.

The blocks see an ordinary batch (the layout's tiles), an ordinary 4D mask and an object with a cache's `update`, which
hands each tile the keys and values of its ancestors. So each family's own attention code runs, whatever it does.
"""

from contextlib import ExitStack
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from cskspec.engine.forest import Forest, Indices, lay_out
from cskspec.engine.passes import Memory, Pass, output_of

if TYPE_CHECKING:
    from cskspec.engine.runner import Runner

_FEW_KEYS = 192
_FEW_SCORES = 2**28  # in all layers, which is what a backward pass has to keep


class CausalPass(Pass):
    def __init__(self, runner: "Runner", forest: Forest, live: Indices, memory: Memory | None) -> None:
        super().__init__(runner, memory)
        layout, on_device = lay_out(forest, live), self._on_device
        self._windows = _sliding_windows(runner.model, runner.depth)
        self._live, self._keys, self._remembered = on_device(live), on_device(layout.keys), on_device(layout.remembered)
        self._tokens, self._positions = on_device(layout.tokens), on_device(layout.positions)
        self._key_nodes = on_device(layout.key_nodes)
        distance = layout.positions[:, :, None] - layout.key_positions[:, None, :]
        self._masks = {
            window: _additive(
                on_device(layout.visible & (distance < window) if window else layout.visible), runner.dtype
            )
            for window in set(self._windows)
        }
        self._mask = next(iter(self._masks.values()))
        self._calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []

    def rows(self, layer: int) -> Indices:
        return np.arange(len(self._live))

    def embed(self, noise: Tensor | None = None) -> Tensor:
        shell = self._runner.shell
        embeddings = shell.get_input_embeddings()(self._tokens).to(self._runner.stream_dtype)
        if noise is not None:
            embeddings = embeddings + self._tiled(noise)
        self._calls = []
        shell.base_model(
            inputs_embeds=embeddings,
            position_ids=self._positions,
            attention_mask=self._mask,
            use_cache=False,
            cache=_Slot(self._calls),
        )
        hidden: Tensor = self._calls[0][0][0]
        return hidden.flatten(0, 1)[: len(self._live)]

    def through(self, hidden: Tensor, layers: range, *, remember: bool = False) -> Tensor:
        runner = self._runner
        if not self._calls:
            self.embed()
        self._remember = remember
        self._choose_attention()
        hidden = self._tiled(hidden)
        with self._precision():
            for layer in layers:
                arguments, keywords = self._calls[layer]
                hidden = output_of(
                    runner.blocks[layer](
                        hidden,
                        *(self._argument(value, layer) for value in arguments[1:]),
                        **{name: self._argument(value, layer) for name, value in keywords.items()},
                    )
                )
        return hidden.flatten(0, 1)[: len(self._live)].to(runner.device)

    def finish(self, hidden: Tensor, layer: int, read: Tensor, *, remember: bool = False) -> Tensor:
        runner = self._runner
        with ExitStack() as stack:
            if runner.family.mlp:  # nothing attends to the last MLP's output, so it runs only where it is read
                mlp, shape = runner.blocks[-1].get_submodule(runner.family.mlp), self._tokens.shape
                rows = read.unique()

                def gather(_module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
                    return inputs[0].flatten(0, 1)[rows.to(inputs[0].device)]

                def spread(_module: nn.Module, _inputs: Any, output: Tensor) -> Tensor:
                    empty = output.new_zeros(shape.numel(), output.shape[-1])
                    return empty.index_copy(0, rows.to(output.device), output).view(*shape, -1)

                stack.enter_context(mlp.register_forward_pre_hook(gather))
                stack.enter_context(mlp.register_forward_hook(spread))
            hidden = self.through(hidden, range(layer, runner.depth), remember=remember)
        return runner.exit(hidden.index_select(0, read))

    def update(self, keys: Tensor, values: Tensor, layer: int, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        """What attention calls on a cache: `[tiles, heads, tile, width]` in, `[tiles, heads, keys, width]` out."""
        return self._ancestors(keys, (layer, 0)), self._ancestors(values, (layer, 1))

    def _ancestors(self, states: Tensor, slot: tuple[int, int]) -> Tensor:
        rows = states.to(self._runner.dtype).transpose(1, 2).flatten(0, 1)  # [rows, heads, width]
        keys = self._keys
        if self._memory is not None and self._remember:
            self._memory.write(slot, self._live.to(rows.device), rows[: len(self._live)])
            rows, keys = self._memory.tables[slot], self._key_nodes
        elif self._memory is not None and len(self._remembered):
            rows = torch.cat([rows, self._memory.tables[slot].index_select(0, self._remembered.to(rows.device))])
        # Gathered head by head, which is the layout that attention multiplies in.
        heads = rows.shape[1]
        places = keys[:, None, :] * heads + torch.arange(heads, device=keys.device)[:, None]
        return rows.flatten(0, 1).index_select(0, places.flatten().to(rows.device)).view(*places.shape, -1)

    def _choose_attention(self) -> None:
        """Plain products beat a CPU's fused kernel where keys are few, and wherever gradients are needed."""
        runner = self._runner
        scores = self._mask.numel() * runner.model.config.num_attention_heads * runner.depth
        quicker = self._keys.shape[1] <= _FEW_KEYS or (torch.is_grad_enabled() and scores <= _FEW_SCORES)
        plain = quicker and runner.device.type == "cpu" and runner.stream_dtype == torch.float32
        runner.shell.config._attn_implementation = "eager" if plain else runner.model.config._attn_implementation

    def _argument(self, value: Any, layer: int) -> Any:
        if value is self._mask:
            return self._masks[self._windows[layer]]
        return self if isinstance(value, _Slot) else value

    def _tiled(self, rows: Tensor) -> Tensor:
        padding = self._tokens.numel() - len(rows)
        if padding:
            rows = torch.cat([rows, rows[-1:].detach().expand(padding, -1)])
        return rows.reshape(*self._tokens.shape, -1)


class _Slot(DynamicCache):
    """An empty cache that marks its place among a block's arguments, and collects those arguments."""

    def __init__(self, calls: list[tuple[tuple[Any, ...], dict[str, Any]]]) -> None:
        super().__init__()
        self.record = calls.append


class Recorder(nn.Module):
    """Stands in for a block, to learn what the model gives it."""

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        slot = next(value for value in chain(arguments, keywords.values()) if isinstance(value, _Slot))
        slot.record((arguments, keywords))
        return arguments[0]


def _additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """A mask that every attention implementation reads alike: `[tiles, 1, tile, keys]`."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min).unsqueeze(1)


def _sliding_windows(model: PreTrainedModel, depth: int) -> list[int | None]:
    window = getattr(model.config, "sliding_window", None)
    kinds = getattr(model.config, "layer_types", None) or ["sliding_attention"] * depth
    return [window if kind == "sliding_attention" else None for kind in kinds]
