"""Who attends to whom in an encoder-decoder model, for nodes that lie in one long row with no padding."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cskspec.engine.forest import DECODE, ROOT, Forest, Indices, lineage_of

_SMALL = 16  # groups up to this size share a bucket


class _Group(NamedTuple):
    """Nodes that attend to the same keys."""

    queries: Indices
    keys: Indices


class Bucket(NamedTuple):
    """Groups of about one size, padded to the largest."""

    queries: Indices  # [groups, queries]: rows
    keys: Indices  # [groups, keys]: rows of the live keys, followed by the remembered ones
    key_nodes: Indices  # [groups, keys]
    distances: Indices  # [groups, queries, keys]: the key's position less the query's
    visible: NDArray[np.bool_]  # [groups, queries, keys]


class Packing(NamedTuple):
    """For one kind of attention."""

    buckets: list[Bucket]
    places: Indices  # [queries]: where each one's result lies among all the buckets' results
    live_keys: Indices  # nodes
    remembered: Indices  # the keys that are not live


@dataclass(frozen=True)
class PackedLayout:
    tokens: Indices  # [live]
    reading: Indices  # the rows that the encoder computes
    writing: Indices  # and the decoder
    encoder: Packing
    decoder: Packing
    cross: Packing


def pack(forest: Forest, live: Indices) -> PackedLayout:
    tokens, parents, positions = np.array(forest.tokens), np.array(forest.parents), np.array(forest.positions)
    lineage = lineage_of(live, parents, positions)
    is_start = (tokens[lineage] == DECODE) & (lineage != ROOT)
    reading, writing = np.flatnonzero(~is_start.any(1)), np.flatnonzero(is_start.any(1))
    starts = lineage[is_start]  # one for each row of `writing`
    row_of = np.full(len(forest), -1)
    row_of[live] = np.arange(len(live))

    sources, own, cross = {}, [], []
    for start in np.unique(starts):
        rows, length = writing[starts == start], positions[start]
        source, written = lineage[rows[0], :length], np.unique(lineage[rows, length:])
        own.append(_Group(live[rows], written[written != ROOT]))
        cross.append(_Group(live[rows], source))
        if row_of[source[0]] >= 0:
            sources[source[0]] = _Group(source, source)
    assert sum(len(each.keys) for each in sources.values()) == len(reading), "a source runs whole, with its DECODE"

    decoder = _packing(own, live[writing], live[writing], positions)
    for bucket in decoder.buckets:  # of all that was written after a source, a node sees its own ancestors
        ancestors = lineage[writing[bucket.queries][:, :, None], positions[bucket.key_nodes][:, None, :]]
        bucket.visible[...] &= ancestors == bucket.key_nodes[:, None, :]
    encoder = _packing(list(sources.values()), live[reading], live[reading], positions)
    return PackedLayout(
        tokens[live], reading, writing, encoder, decoder, _packing(cross, live[writing], live[reading], positions)
    )


def _packing(groups: Sequence[_Group], queries: Indices, keys: Indices, positions: Indices) -> Packing:
    remembered = np.setdiff1d(np.concatenate([keys, *(group.keys for group in groups)]), keys)
    query_row, key_row = np.zeros((2, len(positions)), dtype=np.int64)
    query_row[queries] = np.arange(len(queries))
    key_row[np.concatenate([keys, remembered])] = np.arange(len(keys) + len(remembered))

    by_size = defaultdict(list)  # within a factor of two, which bounds the padding
    for group in groups:
        by_size[tuple(max(len(nodes), _SMALL).bit_length() for nodes in group)].append(group)
    buckets, places, done = [], np.zeros(len(queries), dtype=np.int64), 0
    for alike in by_size.values():
        (asking, is_query), (asked, is_key) = (_padded(side) for side in zip(*alike, strict=True))
        places[query_row[asking[is_query]]] = done + np.flatnonzero(is_query)
        done += asking.size
        distances = positions[asked][:, None, :] - positions[asking][:, :, None]
        visible = is_key[:, None, :].repeat(asking.shape[1], axis=1)
        buckets.append(Bucket(query_row[asking], key_row[asked], asked, distances, visible))
    return Packing(buckets, places, keys, remembered)


def _padded(rows: Sequence[Indices]) -> tuple[Indices, NDArray[np.bool_]]:
    """Each row filled up with its own last node, and where the real ones are."""
    lengths = np.array([len(row) for row in rows])[:, None]
    columns = np.arange(lengths.max())
    firsts = lengths.cumsum(0) - lengths
    return np.concatenate(rows)[firsts + np.minimum(columns, lengths - 1)], columns < lengths
