"""A pass through an encoder-decoder model of the T5 kind, as if it were one stack.

An encoder layer computes the sources' rows and a decoder layer the others, and each hands the rest on as they are. The
blocks see their rows as one long sequence, so no matrix multiplies padding. Only attention needs to know which rows
belong together, and it is a function of ours, which transformers calls in place of its own.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from cskspec.engine.forest import Forest, Indices
from cskspec.engine.packing import Bucket, Packing, pack
from cskspec.engine.passes import Memory, Pass, output_of

if TYPE_CHECKING:
    from cskspec.engine.runner import Runner

_IMPLEMENTATION = "cskspec_packed"
_POSITION_BIAS = "layer.0.SelfAttention"  # in a stack's first block, which keeps it for all the others

Attend = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def use_packed_attention(twin: nn.Module) -> None:
    """From now on, the attention of `twin` takes an `Attend` where its mask would be."""

    def attention(
        _module: nn.Module, queries: Tensor, keys: Tensor, values: Tensor, attend: Attend, dropout: float, **_: Any
    ) -> tuple[Tensor, None]:
        return attend(queries, keys, values, dropout), None

    AttentionInterface.register(_IMPLEMENTATION, attention)
    for module in twin.modules():
        if (config := getattr(module, "config", None)) is not None:
            config._attn_implementation = _IMPLEMENTATION


class _Product(NamedTuple):
    """A bucket, on the device."""

    queries: Tensor
    keys: Tensor
    key_nodes: Tensor
    bias: Tensor  # [groups, heads or 1, queries, keys]


class _Attention(NamedTuple):
    """A packing, on the device."""

    products: list[_Product]
    places: Tensor
    live_keys: Tensor
    remembered: Tensor


class Seq2SeqPass(Pass):
    def __init__(self, runner: "Runner", forest: Forest, live: Indices, memory: Memory | None) -> None:
        super().__init__(runner, memory)
        self._layout = layout = pack(forest, live)
        self._first = runner.family.first  # the decoder's first layer
        self._reading, self._writing = self._on_device(layout.reading), self._on_device(layout.writing)
        self._order = torch.cat([self._reading, self._writing]).argsort()
        self._encoder = self._attention(layout.encoder, runner.blocks[0])
        self._decoder = self._attention(layout.decoder, runner.blocks[self._first])
        self._cross = self._attention(layout.cross, None)

    def rows(self, layer: int) -> Indices:
        return self._layout.reading if layer < self._first else self._layout.writing

    def embed(self, noise: Tensor | None = None) -> Tensor:
        embeddings = self._runner.embeddings(self._on_device(self._layout.tokens)).to(self._runner.stream_dtype)
        return embeddings if noise is None else embeddings + noise

    def through(self, hidden: Tensor, layers: range, *, remember: bool = False) -> Tensor:
        blocks, self._remember = self._runner.blocks, remember
        read, written = (hidden.index_select(0, rows)[None] for rows in (self._reading, self._writing))
        # Given anything as its position bias, a block makes none of its own.
        with self._precision():
            for layer in range(layers.start, min(layers.stop, self._first)) if len(self._reading) else ():
                own = partial(self._attend, self._encoder, None)
                read = output_of(blocks[layer](read, own, own))
            if upper := range(max(layers.start, self._first), layers.stop):
                # With every source in memory, cross-attention still wants a row to project. Nothing attends to it.
                encoded = self._encoded(read) if len(self._reading) else written[:, :1].detach()
                encoded = encoded.to(self._runner.dtype)  # once, and not in each layer
            for layer in upper:
                own, cross = (partial(self._attend, each, layer) for each in (self._decoder, self._cross))
                written = output_of(blocks[layer](written, own, own, encoded, cross, cross))
        return torch.cat([rows[0].to(hidden.device) for rows in (read, written)]).index_select(0, self._order)

    def finish(self, hidden: Tensor, layer: int, read: Tensor, *, remember: bool = False) -> Tensor:
        """The rows of a source give the encoder's output."""
        hidden = self.through(hidden, range(layer, self._runner.depth), remember=remember).index_select(0, read)
        states, in_source = self._runner.exit(hidden), torch.isin(read, self._reading)
        return torch.where(in_source[:, None], self._encoded(hidden), states) if in_source.any() else states

    def _encoded(self, hidden: Tensor) -> Tensor:
        return self._runner.exit(hidden, self._runner.family.encoder)

    def _attention(self, packing: Packing, first_block: nn.Module | None) -> _Attention:
        put = self._on_device
        products = [
            _Product(put(each.queries), put(each.keys), put(each.key_nodes), self._bias(each, first_block))
            for each in packing.buckets
        ]
        return _Attention(products, *map(self._on_device, (packing.places, packing.live_keys, packing.remembered)))

    def _bias(self, bucket: Bucket, first_block: nn.Module | None) -> Tensor:
        dtype, hidden = self._runner.dtype, ~self._on_device(bucket.visible)[:, None]
        bias = torch.zeros_like(hidden, dtype=dtype)
        if first_block is not None:
            reach = int(np.abs(bucket.distances).max())
            attention: Any = first_block.get_submodule(_POSITION_BIAS)
            by_distance = attention.compute_bias(1, 2 * reach + 1, past_seen_tokens=reach)[0, :, 0].to(bias)
            bias = by_distance[:, self._on_device(bucket.distances + reach)].transpose(0, 1)
        return bias.masked_fill(hidden, -torch.inf).contiguous()

    def _attend(
        self, attention: _Attention, layer: int | None, queries: Tensor, keys: Tensor, values: Tensor, dropout: float
    ) -> Tensor:
        """`[1, heads, rows, width]` each -> `[rows, heads, width]`. No later pass asks for the encoder's own keys."""
        queries, keys, values = (each[0].transpose(0, 1) for each in (queries, keys, values))
        by_node = False
        if self._memory is not None and layer is not None:
            by_node = self._remember
            keys = self._with_memory(self._memory, attention, (layer, 0), keys)
            values = self._with_memory(self._memory, attention, (layer, 1), values)
        results = []
        for product in attention.products:
            which = product.key_nodes if by_node else product.keys
            grouped = _grouped(queries, product.queries), _grouped(keys, which), _grouped(values, which)
            results.append(_weighted(*grouped, product.bias.to(keys.device), dropout).transpose(1, 2).flatten(0, 1))
        return torch.cat(results).index_select(0, attention.places.to(keys.device))

    def _with_memory(self, memory: Memory, attention: _Attention, slot: tuple[int, int], rows: Tensor) -> Tensor:
        """In a decoder layer's table, a source's nodes hold what cross-attention made of them."""
        rows = rows[: len(attention.live_keys)]
        if self._remember:
            memory.write(slot, attention.live_keys.to(rows.device), rows)
            return memory.tables[slot]
        if not len(attention.remembered):
            return rows
        return torch.cat([rows, memory.tables[slot].index_select(0, attention.remembered.to(rows.device))])


def _grouped(rows: Tensor, which: Tensor) -> Tensor:
    """`[rows, heads, width]` -> `[groups, heads, members, width]`"""
    return torch.unflatten(rows.index_select(0, which.flatten().to(rows.device)), 0, which.shape).transpose(1, 2)


def _weighted(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, dropout: float) -> Tensor:
    """T5 does not scale its scores. A CPU's fused kernel has a slow backward pass, so training does without it."""
    attend = partial(scaled_dot_product_attention, queries, keys, values, bias, dropout, scale=1.0)
    if queries.device.type == "cpu" and (queries.requires_grad or keys.requires_grad):
        with sdpa_kernel(SDPBackend.MATH):
            return attend()
    return attend()
