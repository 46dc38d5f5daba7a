"""Where each tensor lies in a safetensors file.

The library gives arrays but no offsets. Offsets let a model be hashed and patched without a framework, and without
holding more than a piece of it in memory.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cskspec.storage.cache import content_hash
from cskspec.storage.stamps import Stamp

CHUNK_BYTES = 1 << 18  # small enough to be hashed while it is still in the processor's cache
LENGTH_BYTES = 8
MAX_HEADER_BYTES = 100_000_000  # the format's own limit


class StoredTensor(NamedTuple):
    file: Path
    name: str
    dtype: str  # as the format spells it: F32, BF16, ...
    shape: tuple[int, ...]
    start: int  # in bytes from the start of the file
    end: int

    def chunks(self) -> Iterator[bytes]:
        return read_chunks(self.file, self.start, self.end)


@dataclass(frozen=True)
class Layout:
    tensors: dict[str, StoredTensor]  # in the file's order
    metadata: dict[str, str]
    stamp: Stamp  # the offsets hold while the file is `unchanged`

    @cached_property
    def hashes(self) -> dict[str, str]:
        """Of each tensor's bytes."""
        return {name: content_hash(tensor.chunks()) for name, tensor in self.tensors.items()}


def read_chunks(file: Path, start: int, end: int) -> Iterator[bytes]:
    with file.open("rb") as stream:
        stream.seek(start)
        for position in range(start, end, CHUNK_BYTES):
            yield stream.read(min(CHUNK_BYTES, end - position))


def read_layout(file: Path) -> Layout:
    """Raise ValueError unless the file is a header followed by exactly the data that it declares."""
    stamp, size = Stamp.of(file), file.stat().st_size
    if size < LENGTH_BYTES:  # as a pipe is, which would never open
        raise ValueError("it has no safetensors header")
    with file.open("rb") as stream:
        length = int.from_bytes(stream.read(LENGTH_BYTES), "little")
        if length > min(size - LENGTH_BYTES, MAX_HEADER_BYTES):
            raise ValueError("it has no safetensors header")
        text = stream.read(length)
    position = LENGTH_BYTES + length
    try:
        header = json.loads(text)
        metadata = dict(header.pop("__metadata__", None) or {})
        tensors = [
            StoredTensor(
                file,
                name,
                str(entry["dtype"]),
                tuple(map(int, entry["shape"])),
                *(position + int(offset) for offset in entry["data_offsets"]),
            )
            for name, entry in header.items()
        ]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError("its safetensors header cannot be read") from error

    tensors.sort(key=lambda tensor: (tensor.start, tensor.end))
    for tensor in tensors:
        if not position == tensor.start <= tensor.end:
            raise ValueError("its tensors overlap or leave gaps")
        position = tensor.end
    if position != size:
        raise ValueError(f"it has {size:,} bytes where its header declares {position:,}")
    return Layout({tensor.name: tensor for tensor in tensors}, metadata, stamp)
