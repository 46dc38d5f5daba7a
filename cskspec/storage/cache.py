"""Costly results, kept under a hash of whatever made them.

An entry is one file: a checksum, then the content. It is renamed into place, so processes need no lock, and whatever
goes wrong with it is a miss.
"""

import json
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache as once
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs
import xxhash

from cskspec.errors import RunError
from cskspec.storage.files import replacing

if TYPE_CHECKING:
    from torch import Tensor

CHECKSUM_BYTES = 16


def folder() -> Path:
    return Path(os.environ.get("CSKSPEC_CACHE") or platformdirs.user_cache_dir("cskspec")).expanduser()


def key(*parts: object) -> str:
    """Hash values that JSON can hold. The order of a mapping's keys does not count."""
    return xxhash.xxh3_128_hexdigest(json.dumps(parts, sort_keys=True, separators=(",", ":")).encode())


def content_hash(chunks: Iterable[bytes | memoryview]) -> str:
    state = xxhash.xxh3_128()
    for chunk in chunks:
        state.update(chunk)
    return state.hexdigest()


@once
def code(*patterns: str) -> str:
    """Names the code that computes. An install from git can change without a change of version."""
    from importlib.metadata import version  # which `check` and `apply` need not wait for

    return key(sources(*patterns or ["**/*.py"]), version("torch"), version("transformers"))


@once
def sources(*patterns: str) -> str:
    """Names the content of the package's files that match."""
    files = (file for pattern in patterns for file in sorted(Path(__file__).parents[1].glob(pattern)))
    return content_hash(file.read_bytes() for file in files)


def load_bytes(kind: str, key: str) -> bytes | None:
    try:
        with (folder() / kind / key).open("rb", buffering=0) as file:
            checksum, content = file.read(CHECKSUM_BYTES), file.readall()
    except OSError:
        return None
    return content if checksum == xxhash.xxh3_128_digest(content) else None


def store_bytes(kind: str, key: str, content: bytes) -> None:
    """Keep `content` if possible: a cache that is full or read-only costs time, and stops nothing."""
    entry = folder() / kind / key
    with suppress(RunError), replacing(entry, durable=False) as temporary, temporary.open("wb") as file:
        file.write(xxhash.xxh3_128_digest(content))
        file.write(content)


def load_tensors(kind: str, key: str) -> "dict[str, Tensor] | None":
    """Give the stored tensors, on the CPU."""
    from safetensors.torch import load

    content = load_bytes(kind, key)
    return None if content is None else load(content)


def store_tensors(kind: str, key: str, tensors: "Mapping[str, Tensor]") -> None:
    from safetensors.torch import save

    # The copy is for safetensors, which refuses views of one storage.
    unshared = {name: tensor.detach().contiguous().to("cpu", copy=True) for name, tensor in tensors.items()}
    store_bytes(kind, key, save(unshared))


def cached_tensors(kind: str, key: str, compute: "Callable[[], dict[str, Tensor]]") -> "dict[str, Tensor]":
    """Load the tensors, or compute and store them. They are on the CPU either way."""
    tensors = load_tensors(kind, key)
    if tensors is None:
        tensors = {name: tensor.detach().cpu() for name, tensor in compute().items()}
        store_tensors(kind, key, tensors)
    return tensors
