"""Updates to a patch file, and back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from safetensors.numpy import save_file
from torch import Tensor

from cskspec.patch import matrices
from cskspec.patch.header import FORMAT_VERSION, METADATA_KEY, Header, Module, Provenance, read_checked, sealed
from cskspec.patch.update import Update, to_matrix, to_tensor
from cskspec.storage.cache import content_hash
from cskspec.storage.files import replacing


@dataclass(frozen=True, eq=False)
class Patch:
    header: Header
    updates: Mapping[str, Update]  # by module name


def write_patch(
    path: Path, updates: Mapping[str, Update], base_weights: Mapping[str, Tensor], provenance: Provenance
) -> Header:
    """Both mappings go by module name, such as `transformer.h.3.mlp.c_proj`. The same input gives the same bytes."""
    modules = tuple(_describe(name, updates[name], base_weights[name]) for name in sorted(updates, key=_layer_order))
    tensors: dict[str, matrices.Matrix] = {}
    for module in modules:
        change = updates[module.name].arrays()
        tensors |= zip(module.tensor_shapes, [matrices.dense(change)] if module.dense else change, strict=True)

    hashes = {name: content_hash([matrices.raw_bytes(tensor)]) for name, tensor in tensors.items()}
    metadata = sealed(Header(**dict(provenance), version=FORMAT_VERSION, checksum="", modules=modules), hashes)
    with replacing(path) as temporary:
        save_file(tensors, temporary, {METADATA_KEY: metadata})
    return Header.model_validate_json(metadata)


def read_patch(path: Path) -> Patch:
    header, layout = read_checked(path)
    updates = {}
    for module in header.modules:
        left, *right = map(to_tensor, matrices.read_change(module, layout))
        updates[module.name] = Update(left, right[0] if right else None, module.transposed)
    return Patch(header, updates)


def _describe(name: str, update: Update, weight: Tensor) -> Module:
    return Module(
        name=name,
        shape=update.shape,
        transposed=update.transposed,
        rank=update.rank,
        before=matrices.hashes(to_matrix(weight)),
        after=matrices.hashes(to_matrix(update.added_to(weight, f"{name}.weight"))),
    )


def _layer_order(name: str) -> list[str]:
    return [part.zfill(8) if part.isdigit() else part for part in name.split(".")]
