"""Forward passes over a forest, on transformers' own blocks.

An encoder-decoder model counts as one stack, whose layers run through the encoder and then the decoder.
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
from transformers import PreTrainedModel
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from cskspec.engine.causal import CausalPass, Recorder
from cskspec.engine.families import Family, logit_scale
from cskspec.engine.forest import DECODE, Forest, Indices, Tokens, source_length
from cskspec.engine.hardware import batch_tokens
from cskspec.engine.passes import Memory, Pass, output_of
from cskspec.engine.projection import Projection, as_projection
from cskspec.engine.seq2seq import Seq2SeqPass, use_packed_attention

__all__ = ["Memory", "Pass", "Runner", "Site", "Tap"]

Site = Literal["projection", "attention", "input"]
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
        self.model, self.family, self.dtype, self._exact = model, family, dtype, exact
        self.device = model.get_input_embeddings().get_parameter("weight").device
        self.budget = batch_tokens(self.device)
        self.stream_dtype = dtype if exact else torch.float32

        twin = copy.deepcopy(model, {id(tensor): tensor for tensor in chain(model.parameters(), model.buffers())})
        for name, module in list(twin.named_modules()):
            if isinstance(module, NewGELUActivation):
                # One kernel in place of eight. The erf form's is six times quicker again, and differs by at most
                # 0.0005, which is less than bf16 rounds away.
                twin.set_submodule(name, nn.GELU(approximate="tanh" if dtype == self.stream_dtype else "none"))
            elif trainable and name.startswith(tuple(stack.blocks for stack in family.stacks)):
                continue
            elif isinstance(module, nn.Linear | Conv1D):
                twin.set_submodule(name, self._projection(module))
            elif not isinstance(module, nn.Embedding):
                for key, parameter in module.named_parameters(recurse=False):
                    setattr(module, key, nn.Parameter(parameter.to(self.stream_dtype), requires_grad=False))

        self.blocks = [block for stack in family.stacks for block in twin.get_submodule(stack.blocks).children()]
        self.depth = len(self.blocks)
        self.width: int = model.config.hidden_size
        if family.encoder:
            use_packed_attention(twin)
        else:
            # The rest of the model still embeds tokens and positions, and tells the recorders what each block is given.
            twin.set_submodule(family.blocks, nn.ModuleList(Recorder() for _ in self.blocks))
        self.shell = twin
        modules = dict(twin.named_modules())
        self._exits = {stack: [modules[name] for name in stack.exit if name in modules] for stack in family.stacks}
        self._trunk: Memory | None = None
        self._scale = logit_scale(model.config)
        self._softcap: float | None = getattr(model.config, "final_logit_softcapping", None)

    def _projection(self, module: nn.Module, weight: Tensor | None = None) -> Projection:
        """A model in fp16 may keep in fp32 the matrices whose products would overflow, as T5 does."""
        return as_projection(module, module.get_parameter("weight").dtype if self._exact else self.dtype, weight)

    def start(self, forest: Forest, live: Sequence[int] | Indices | None = None, memory: Memory | None = None) -> Pass:
        """A pass over the `live` nodes (by default all), whose other ancestors are in `memory`."""
        kind = Seq2SeqPass if self.family.encoder else CausalPass
        return kind(self, forest, np.arange(len(forest)) if live is None else np.asarray(live), memory)

    def states(self, forest: Forest, nodes: Sequence[int] | Indices) -> Tensor:
        """`[nodes, width]`: the head's input at some nodes, from one pass over the whole forest."""
        first = self._remembered
        run = self.start(forest, range(first, len(forest)), self._trunk)
        return run.finish(run.embed(), 0, torch.as_tensor(nodes, device=self.device) - first)

    @property
    def _remembered(self) -> int:
        return self._trunk.nodes if self._trunk else 0

    @torch.no_grad()
    def memory_of(self, tokens: Tokens) -> Memory:
        forest, memory = Forest(), Memory(len(tokens))
        run = self.start(forest, forest.add(tokens), memory)
        run.through(run.embed(), range(self.depth), remember=True)
        return memory

    @contextmanager
    def behind(self, trunk: Memory | None) -> Iterator[None]:
        """For forests whose sequences all open with the remembered tokens: `states` does not run those again."""
        self._trunk = trunk
        try:
            yield
        finally:
            self._trunk = None

    def stack(self, *, source: bool) -> range:
        """The layers that compute a source's tokens, or those that compute the others."""
        return range(self.family.first) if source else range(self.family.first, self.depth)

    def editable(self, *, last: bool) -> range:
        """The layers where a change reaches the answer, from a prompt's last token or from an earlier one."""
        if self.family.encoder:
            return self.stack(source=not last)
        return range(max(1, self.depth - (not last)))  # after the top layer, only the last token's state is read

    def computed(self, tokens: Tokens, layer: int) -> int:
        """How many tokens of a sequence `layer` computes."""
        return source_length(tokens) if layer < self.family.first else len(tokens) - source_length(tokens)

    def embeddings(self, tokens: Tensor) -> Tensor:
        if self.family.encoder:
            start = self.model.generation_config.decoder_start_token_id
            tokens = tokens.masked_fill(tokens == DECODE, self.model.config.pad_token_id if start is None else start)
        embeddings: Tensor = self.model.get_input_embeddings()(tokens)
        return embeddings

    def exit(self, hidden: Tensor, stack: Family | None = None) -> Tensor:
        """The last block's output as the head takes it; or that of an encoder `stack`, as the decoder takes it."""
        for module in self._exits[stack or self.family]:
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
        logits = logits if self._scale == 1 else logits * self._scale
        return logits if self._softcap is None else torch.tanh(logits / self._softcap) * self._softcap

    def edited_module(self, layer: int) -> nn.Module:
        """The model's own MLP output matrix."""
        return self.model.get_submodule(self.family.module_name(layer))

    def edited_weight(self, layer: int) -> Tensor:
        return self.edited_module(layer).get_parameter("weight")

    def key_width(self) -> int:
        return int(self.blocks[-1].get_submodule(self.family.projection).weight.shape[1])  # type: ignore[index]

    def tapped(self, site: Site, taps: Mapping[int, Tap]) -> AbstractContextManager[None]:
        """Read or change a site in each of the given layers, for the length of a `with` block."""
        family = self.family
        names = (f"{family.block_name(layer)}.{getattr(family.at(layer), site)}" for layer in taps)
        return self.tapped_modules(dict(zip(names, taps.values(), strict=True)))

    @contextmanager
    def tapped_modules(self, taps: Mapping[str, Tap]) -> Iterator[None]:
        """The same for any modules in the blocks, given by their names in the model."""

        def hook(tap: Tap) -> Callable[..., Any]:
            def call(_module: nn.Module, inputs: tuple[Tensor, ...], result: Any) -> Any:
                output = output_of(result)
                changed = tap((inputs[0] if inputs else output).flatten(0, -2), output.flatten(0, -2))
                if changed is None:
                    return None
                changed = changed.view_as(output)
                return (changed, *result[1:]) if isinstance(result, tuple) else changed

            return call

        with ExitStack() as stack:
            for name, tap in taps.items():
                block, path = self._place_of(name)
                stack.enter_context(block.get_submodule(path).register_forward_hook(hook(tap)))
            yield

    def edited_matrices(self, layers: Sequence[int]) -> dict[str, nn.Module]:
        """All the model's own matrices in these layers, by module name."""
        return {
            name: module
            for block in map(self.family.block_name, layers)
            for name, module in self.model.get_submodule(block).named_modules(prefix=block)
            if isinstance(module, nn.Linear | Conv1D)
        }

    def with_weights(self, weights: Mapping[str, Tensor]) -> AbstractContextManager[None]:
        """Run with other matrices in the blocks, given by module name in the model's own layout."""
        own = self.model.get_submodule
        return self.with_modules({name: self._projection(own(name), each) for name, each in weights.items()})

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
            block.set_submodule(path, self._projection(module))

    def _place_of(self, name: str) -> tuple[nn.Module, str]:
        stack = next(stack for stack in self.family.stacks if name.startswith(f"{stack.blocks}."))
        index, path = name.removeprefix(f"{stack.blocks}.").split(".", 1)
        return self.blocks[stack.first + int(index)], path
