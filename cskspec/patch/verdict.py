"""Puts the verdict into a patch once it has been measured. The tensors are copied as bytes, so it needs no numpy."""

import json
import mmap
from collections.abc import Sequence
from pathlib import Path

from cskspec.patch.header import METADATA_KEY, Header, read_checked, sealed
from cskspec.storage.layout import LENGTH_BYTES


def with_verdict(path: Path, passed: bool, gates: Sequence[object]) -> bytes:
    """The content of the patch at `path`, with this verdict in place of its own. A report's gates will do."""
    header, layout = read_checked(path)
    judged = Header.model_validate(dict(header) | {"passed": passed, "gates": gates})
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        index = json.loads(file.read(int.from_bytes(file.read(LENGTH_BYTES), "little")))
        index["__metadata__"] = {METADATA_KEY: sealed(judged, layout.hashes)}
        text = json.dumps(index, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)  # as safetensors does, so that the tensors stay aligned
        return b"".join([len(text).to_bytes(LENGTH_BYTES, "little"), text, memoryview(content)[file.tell() :]])
