"""Forward passes over a forest, on transformers' own blocks.

The blocks see an ordinary batch (the layout's tiles), an ordinary 4D mask and an object with a cache's `update`, which
hands each tile the keys and values of its ancestors. So each family's own attention code runs, whatever it does.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from cskspec.engine.families import Family
from cskspec.engine.forest import Forest, Indices, lay_out
from cskspec.engine.hardware import batch_tokens
from cskspec.engine.projection import as_projection

_FEW_KEYS = 192

Site = Literal["projection", "attention"]
# Given a site's input and output as `[rows, width]`, gives another output, or None to leave it.
Tap = Callable[[Tensor, Tensor], Tensor | None]


class Runner:
    """A view of a model that multiplies in `dtype`. The model itself is never changed.

    With `exact`, norms and the residual stream keep the model's own precision, as they do for its users. Otherwise
    they are in fp32. With `trainable`, the blocks share the model's parameters and pass gradients to them.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        family: Family,
        dtype: torch.dtype,
        *,
        exact: bool = False,
        trainable: bool = False,
    ) -> None:
        self.model, self.family, self.dtype = model, family, dtype
        self.device = model.get_input_embeddings().get_parameter("weight").device
        self.budget = batch_tokens(self.device)
        self.stream_dtype = dtype if exact else torch.float32

        twin = copy.deepcopy(model, {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())})
        for name, module in list(twin.named_modules()):
            if isinstance(module, NewGELUActivation):
                # One kernel in place of eight. The erf form's is six times quicker again, and differs by at most
                # 0.0005, which is less than bf16 rounds away.
                twin.set_submodule(name, nn.GELU(approximate="tanh" if dtype == self.stream_dtype else "none"))
            elif trainable and name.startswith(family.blocks):
                continue
            elif isinstance(module, nn.Linear | Conv1D):
                twin.set_submodule(name, as_projection(module, dtype))
            elif not isinstance(module, nn.Embedding):
                for key, parameter in module.named_parameters(recurse=False):
                    setattr(module, key, nn.Parameter(parameter.to(self.stream_dtype), requires_grad=False))

        self.blocks = list(twin.get_submodule(family.blocks).children())
        self.depth = len(self.blocks)
        self.width: int = model.config.hidden_size
        # The rest of the model still embeds tokens and positions, and tells the recorders what each block is given.
        twin.set_submodule(family.blocks, nn.ModuleList(_Recorder() for _ in self.blocks))
        self.shell = twin
        self.windows = _sliding_windows(model, self.depth)
        modules = dict(twin.named_modules())
        self._exit = [modules[name] for name in family.exit if name in modules]
        self._softcap: float | None = getattr(model.config, "final_logit_softcapping", None)

    def start(
        self, forest: Forest, live: Sequence[int] | Indices | None = None, memory: "Memory | None" = None
    ) -> "Pass":
        """A pass over the `live` nodes (by default all), whose other ancestors are in `memory`."""
        return Pass(self, forest, np.arange(len(forest)) if live is None else np.asarray(live), memory)

    def states(self, forest: Forest, nodes: Sequence[int] | Indices) -> Tensor:
        """`[nodes, width]`: the head's input at some nodes, from one pass over the whole forest."""
        run = self.start(forest)
        return run.finish(run.embed(), 0, torch.as_tensor(nodes, device=self.device))

    def choose_attention(self, keys: int) -> None:
        """With few keys, plain products beat a CPU's fused kernel, whose backward pass is ten times slower."""
        plain = self.device.type == "cpu" and self.stream_dtype == torch.float32 and keys <= _FEW_KEYS
        self.shell.config._attn_implementation = "eager" if plain else self.model.config._attn_implementation

    def exit(self, hidden: Tensor) -> Tensor:
        """The last block's output as the head takes it."""
        for module in self._exit:
            hidden = module(hidden)
        return hidden.to(self.device)  # the last layers may be on another GPU

    @cached_property
    def _head(self) -> nn.Module:
        head = self.model.get_output_embeddings()
        if self.dtype == self.stream_dtype or self._softcap is not None:
            return as_projection(head, self.dtype)
        # GPT-2's logits lie near -100, where bf16 steps by a half. Centred, they give the same probabilities.
        return as_projection(head, self.dtype, (head.weight - head.weight.mean(0)).to(self.dtype))

    def logits(self, states: Tensor) -> Tensor:
        """`[rows, vocabulary]`, up to a constant in each row."""
        return self._capped(self._head(states)).to(self.device)

    def logits_of(self, states: Tensor, tokens: Tensor) -> Tensor:
        """`[rows]`: one token's logit for each row, without the cost of the whole head."""
        head = self.model.get_output_embeddings()
        logits = (states.float() * head.weight.detach()[tokens.to(head.weight.device)].to(states.device).float()).sum(
            -1
        )
        if head.bias is not None:
            logits = logits + head.bias.detach().to(states.device)[tokens]
        return self._capped(logits.to(self.stream_dtype)).float()

    def _capped(self, logits: Tensor) -> Tensor:
        return logits if self._softcap is None else torch.tanh(logits / self._softcap) * self._softcap

    def edited_module(self, layer: int) -> nn.Module:
        """The model's own MLP output matrix."""
        return self.model.get_submodule(self.family.module_name(layer))

    def edited_weight(self, layer: int) -> Tensor:
        return self.edited_module(layer).get_parameter("weight")

    def key_width(self) -> int:
        return int(self.blocks[0].get_submodule(self.family.projection).weight.shape[1])  # type: ignore[index]

    @contextmanager
    def tapped(self, site: Site, taps: Mapping[int, Tap]) -> Iterator[None]:
        """Read or change a site in each of the given layers, for the length of a `with` block."""

        def hook(tap: Tap) -> Callable[..., Any]:
            def call(_module: nn.Module, inputs: tuple[Tensor, ...], result: Any) -> Any:
                output = _first(result)
                changed = tap((inputs[0] if inputs else output).flatten(0, -2), output.flatten(0, -2))
                if changed is None:
                    return None
                changed = changed.view_as(output)
                return (changed, *result[1:]) if isinstance(result, tuple) else changed

            return call

        with ExitStack() as stack:
            for layer, tap in taps.items():
                module = self.blocks[layer].get_submodule(getattr(self.family, site))
                stack.enter_context(module.register_forward_hook(hook(tap)))
            yield

    def edited_matrices(self, layers: Sequence[int]) -> dict[str, nn.Module]:
        """All the model's own matrices in these layers, by module name."""
        return {
            name: module
            for block in (f"{self.family.blocks}.{layer}" for layer in layers)
            for name, module in self.model.get_submodule(block).named_modules(prefix=block)
            if isinstance(module, nn.Linear | Conv1D)
        }

    def with_weights(self, weights: Mapping[str, Tensor]) -> AbstractContextManager[None]:
        """Run with other matrices in the blocks, given by module name in the model's own layout."""
        own = self.model.get_submodule
        return self.with_modules({name: as_projection(own(name), self.dtype, each) for name, each in weights.items()})

    @contextmanager
    def with_modules(self, modules: Mapping[str, nn.Module]) -> Iterator[None]:
        """Run with other modules in the blocks, given by their names in the model."""
        with ExitStack() as stack:
            for name, module in modules.items():
                block, path = self._place_of(name)
                stack.callback(block.set_submodule, path, block.get_submodule(path))
                block.set_submodule(path, module)
            yield

    def shed(self) -> None:
        """Free the copies of the blocks' matrices that were laid out for speed. They are made again when needed."""
        for name, module in self.edited_matrices(range(self.depth)).items():
            block, path = self._place_of(name)
            block.set_submodule(path, as_projection(module, self.dtype))

    def _place_of(self, name: str) -> tuple[nn.Module, str]:
        layer, path = name.removeprefix(f"{self.family.blocks}.").split(".", 1)
        return self.blocks[int(layer)], path


class Memory:
    """Keys and values that a pass left behind, for later passes over the same forest."""

    def __init__(self, nodes: int) -> None:
        self._nodes = nodes
        self.tables: dict[tuple[int, int], Tensor] = {}  # by layer and 0 for keys, 1 for values: [nodes, heads, width]

    def write(self, slot: tuple[int, int], nodes: Tensor, rows: Tensor) -> None:
        if slot not in self.tables:
            self.tables[slot] = rows.new_empty(self._nodes, *rows.shape[1:])
        self.tables[slot][nodes] = rows


class Pass:
    """One layout, ready to go through any of the blocks any number of times. Row `i` is the node `live[i]`."""

    def __init__(self, runner: Runner, forest: Forest, live: Indices, memory: Memory | None) -> None:
        self._runner, self._memory = runner, memory
        self._remember = False
        layout = lay_out(forest, live)

        def on_device(array: np.ndarray[Any, Any]) -> Tensor:
            return torch.from_numpy(array).to(runner.device)

        self._live, self._keys, self._remembered = on_device(live), on_device(layout.keys), on_device(layout.remembered)
        self._tokens, self._positions = on_device(layout.tokens), on_device(layout.positions)
        self._key_nodes = on_device(layout.key_nodes)
        distance = layout.positions[:, :, None] - layout.key_positions[:, None, :]
        self._masks = {
            window: _additive(
                on_device(layout.visible & (distance < window) if window else layout.visible), runner.dtype
            )
            for window in set(runner.windows)
        }
        self._mask = next(iter(self._masks.values()))
        self._calls: list[tuple[tuple[Any, ...], dict[str, Any]]] = []

    def embed(self, noise: Tensor | None = None) -> Tensor:
        """The first block's input, `[live, width]`, with `noise` added to the tokens' embeddings."""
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
        """`[live, width]` after `layers`. With `remember`, their keys and values go into the memory."""
        runner = self._runner
        if not self._calls:
            self.embed()
        self._remember = remember
        runner.choose_attention(self._keys.shape[1])
        hidden = self._tiled(hidden)
        with torch.autocast(runner.device.type, runner.dtype, enabled=runner.dtype != runner.stream_dtype):
            for layer in layers:
                arguments, keywords = self._calls[layer]
                hidden = _first(
                    runner.blocks[layer](
                        hidden,
                        *(self._argument(value, layer) for value in arguments[1:]),
                        **{name: self._argument(value, layer) for name, value in keywords.items()},
                    )
                )
        return hidden.flatten(0, 1)[: len(self._live)].to(runner.device)

    def finish(self, hidden: Tensor, layer: int, read: Tensor, *, remember: bool = False) -> Tensor:
        """Run from `layer` to the end, and give the head's input at the rows `read`."""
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

    def _argument(self, value: Any, layer: int) -> Any:
        if value is self._mask:
            return self._masks[self._runner.windows[layer]]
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


class _Recorder(nn.Module):
    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        slot = next(value for value in chain(arguments, keywords.values()) if isinstance(value, _Slot))
        slot.record((arguments, keywords))
        return arguments[0]


def _first(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def _additive(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """A mask that every attention implementation reads alike: `[tiles, 1, tile, keys]`."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min).unsqueeze(1)


def _sliding_windows(model: PreTrainedModel, depth: int) -> list[int | None]:
    window = getattr(model.config, "sliding_window", None)
    kinds = getattr(model.config, "layer_types", None) or ["sliding_attention"] * depth
    return [window if kind == "sliding_attention" else None for kind in kinds]
