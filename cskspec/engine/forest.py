"""Token sequences as a forest, in which a prefix that many share is stored and computed once.

For an encoder-decoder model, a sequence is a source, then `DECODE`, then what the decoder has written. Each token of a
source attends to all the others, so sources are shared whole or not at all.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Tokens = tuple[int, ...]
Indices = NDArray[np.int64]
Item = TypeVar("Item")

ROOT = -1
DECODE = -10  # stands for the decoder's start token, whatever its number


def source_length(tokens: Sequence[int]) -> int:
    """How many of `tokens` the encoder reads: none, in a decoder-only model."""
    return tokens.index(DECODE) if DECODE in tokens else 0


def first_affected(tokens: Sequence[int], position: int) -> int:
    """The first position whose state depends on the token at `position`."""
    return 0 if position < source_length(tokens) else position


class Forest:
    """Each node is one token, and attends to itself and its ancestors. Nodes are numbered as they are added."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.parents: list[int] = []
        self.positions: list[int] = []
        self._children: dict[tuple[int, int, Hashable], int] = {}
        self._in_source: set[int] = set()

    def __len__(self) -> int:
        return len(self.tokens)

    def add(self, tokens: Sequence[int], parent: int = ROOT, branch: Hashable = None) -> list[int]:
        """Hang `tokens` under `parent` and give their nodes. Nodes are shared only within one `branch`."""
        if not (length := source_length(tokens)):
            return self._chain(tokens, parent, branch)
        source = self._chain(tokens[:length], parent, (branch, tuple(tokens[:length])))
        self._in_source.update(source)
        return source + self._chain(tokens[length:], source[-1], branch)

    def parts(self, size: int) -> Iterator[range]:
        """All the nodes in turn, about `size` at a time. A source stays whole, and with its `DECODE`."""
        first = 0
        while first < len(self):
            stop = min(first + size, len(self))
            while stop - 1 in self._in_source:
                stop += 1
            yield range(first, stop)
            first = stop

    def _chain(self, tokens: Sequence[int], parent: int, branch: Hashable) -> list[int]:
        nodes = []
        for token in tokens:
            node = self._children.setdefault((parent, token, branch), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self.parents.append(parent)
                self.positions.append(0 if parent == ROOT else self.positions[parent] + 1)
            nodes.append(node)
            parent = node
        return nodes


@dataclass(frozen=True)
class Layout:
    """The live nodes of a forest, cut into equal tiles that a transformer takes as the rows of a batch.

    Only the last tile is padded. A tile's keys are its nodes' ancestors, wherever those lie: in it, in another tile,
    or in the memory of an earlier pass.
    """

    tokens: Indices  # [tiles, tile]
    positions: Indices  # [tiles, tile]
    remembered: Indices  # the ancestors that are not live
    keys: Indices  # [tiles, keys]: rows of the live nodes, padding included, followed by the remembered ones
    key_nodes: Indices  # [tiles, keys]
    key_positions: Indices  # [tiles, keys]
    visible: NDArray[np.bool_]  # [tiles, tile, keys]


def lay_out(forest: Forest, live: Indices) -> Layout:
    parents, positions = np.array(forest.parents), np.array(forest.positions)
    lineage = lineage_of(live, parents, positions)
    tile, keys = min(((tile, _tile_keys(lineage, tile)) for tile in (1, 16, 32, 128)), key=_attention_cost)

    rows = _tiled(np.arange(len(live)), tile)
    key_positions = positions[keys]
    # A key is visible to a node if it is that node's ancestor at the key's own position.
    visible = (lineage[rows[:, :, None], key_positions[:, None, :] * (keys != ROOT)[:, None, :]]) == keys[:, None, :]

    remembered = np.setdiff1d(keys[keys != ROOT], live)
    row_of = np.zeros(len(forest) + 1, dtype=np.int64)  # the extra place is ROOT's, which pads `keys`
    row_of[live] = np.arange(len(live))
    row_of[remembered] = rows.size + np.arange(len(remembered))
    nodes = live[rows]
    return Layout(
        np.array(forest.tokens)[nodes],
        positions[nodes],
        remembered,
        row_of[keys],
        np.where(keys == ROOT, live[0], keys),
        key_positions,
        visible,
    )


def lineage_of(nodes: Indices, parents: Indices, positions: Indices) -> Indices:
    """`[nodes, depth]`: each node's ancestor at each position, and ROOT past its own."""
    lineage = np.full((len(nodes), positions[nodes].max() + 1), ROOT)
    rows = np.arange(len(nodes))
    while len(rows):
        lineage[rows, positions[nodes]] = nodes
        climbing = parents[nodes] != ROOT
        rows, nodes = rows[climbing], parents[nodes[climbing]]
    return lineage


def _tiled(rows: Indices, tile: int) -> Indices:
    """`rows` in groups of `tile`. Repeats of the last row fill the last group."""
    filled = np.minimum(np.arange(-(-len(rows) // tile) * tile), len(rows) - 1)
    return rows[filled].reshape(-1, tile, *rows.shape[1:])


def _tile_keys(lineage: Indices, tile: int) -> Indices:
    """`[tiles, keys]`: the distinct ancestors of each tile, padded with ROOT."""
    ancestors = _tiled(lineage, tile)
    ancestors = np.sort(ancestors.reshape(len(ancestors), -1), axis=1)
    distinct = np.diff(ancestors, axis=1, prepend=ROOT) > 0
    # Few distinct widths, since kernels are compiled per shape.
    keys = np.full((len(ancestors), -(-distinct.sum(axis=1).max() // 8) * 8), ROOT)
    keys[np.nonzero(distinct)[0], (distinct.cumsum(axis=1) - 1)[distinct]] = ancestors[distinct]
    return keys


def _attention_cost(candidate: tuple[int, Indices]) -> float:
    """In units of one copied key: small tiles copy shared keys many times, large ones score keys they cannot see."""
    tile, keys = candidate
    set_up = 16 if tile > 1 else 0  # of a matrix product; one row needs none
    return keys.size * (1 + tile / 48) + len(keys) * (set_up + 20 * tile)


def batches(items: Iterable[Item], size: Callable[[Item], int], budget: int) -> Iterator[list[Item]]:
    """Consecutive items whose sizes add up to at most `budget`. An item above the budget goes alone."""
    batch: list[Item] = []
    used = 0
    for item in items:
        if batch and used + size(item) > budget:
            yield batch
            batch, used = [], 0
        batch.append(item)
        used += size(item)
    if batch:
        yield batch


def shared_batches(prompts: Sequence[Tokens], extra: Sequence[int], budget: int) -> list[list[int]]:
    """Indices of `prompts` in batches of about `budget` nodes, ordered so that a batch shares what it can.

    `extra` is how many nodes each prompt will grow by. A prefix costs nothing once the prompt before it has paid.
    """
    # Sources share nothing, so they go by length, which spares attention its padding.
    order = sorted(range(len(prompts)), key=lambda index: (source_length(prompts[index]), prompts[index]))
    previous = dict(zip(order[1:], order, strict=False))

    def new_nodes(index: int) -> int:
        shared = common_length(prompts[index], prompts[previous[index]]) if index in previous else 0
        return max(1, len(prompts[index]) - first_affected(prompts[index], shared) + extra[index])

    sizes = {index: new_nodes(index) for index in order}
    # A long shared prefix is paid again in each batch, so the batch grows with it.
    return list(batches(order, sizes.__getitem__, budget + max(map(len, prompts), default=0)))


def common_length(first: Sequence[int], second: Sequence[int]) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
