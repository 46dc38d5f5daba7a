"""Patches into an ordinary model folder: a copy of the checkpoint in which only the edited matrices differ."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cskspec import progress
from cskspec.patch import matrices
from cskspec.patch.header import require_passed
from cskspec.patch.matrices import Matrix
from cskspec.patch.stack import Step, out_of_order, repeated, wrong_base
from cskspec.storage.cache import content_hash
from cskspec.storage.checkpoint import APPLIED_FILE, Checkpoint, locate
from cskspec.storage.copying import copying
from cskspec.storage.files import new_folder, require_vacant
from cskspec.storage.fingerprint import bare_name, read_json
from cskspec.storage.layout import StoredTensor
from cskspec.storage.stamps import unchanged


def apply(
    patches: Sequence[str | PathLike[str]],
    model: str | PathLike[str],
    output: str | PathLike[str],
    *,
    force: bool = False,
    revision: str | None = None,
) -> None:
    """Write `model` with the patches added in order. `force` accepts failed gates, and never another base."""
    require_vacant(output := Path(output))
    steps = [Step.read(Path(patch)) for patch in patches]
    if not force:
        for step in steps:
            require_passed(step.header, step.path)
    checkpoint = locate(str(model), revision)
    edited = _edited_tensors(checkpoint, steps)

    with progress.track("Writing the model", 1) as advance, new_folder(output) as folder, unchanged(*checkpoint.stamps):
        with copying(checkpoint, folder, edited, advance) as write:
            hashes = _add(checkpoint, steps, edited, lambda tensor, matrix: write(tensor, matrices.raw_bytes(matrix)))
        fingerprint = checkpoint.fingerprint_with(hashes)
        applied = [step.header.model_dump(include={"checksum", "base", "digest", "passed"}) for step in steps]
        held = [*_applied_before(checkpoint), *applied]
        record = {"fingerprint": fingerprint, "origin": checkpoint.origin, "patches": held}
        (folder / APPLIED_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def stacked(checkpoint: Checkpoint, steps: Sequence[Step]) -> Checkpoint:
    """The checkpoint that `apply` would write, with the same fingerprint, though nothing is written."""
    hashes = _add(checkpoint, steps, _edited_tensors(checkpoint, steps), lambda _tensor, _matrix: None)
    return replace(checkpoint, patches=tuple(step.path for step in steps), changed=hashes)


def changed_matrices(checkpoint: Checkpoint) -> dict[str, Matrix]:
    """Those in which a `stacked` checkpoint differs from its files, by bare name."""
    root, steps, found = checkpoint.root, [Step.read(path) for path in checkpoint.patches], {}

    def collect(tensor: StoredTensor, matrix: Matrix) -> None:
        found[bare_name(tensor.name)] = matrix

    if _add(root, steps, _edited_tensors(root, steps), collect) != checkpoint.changed:
        raise wrong_base(steps[-1], "the stack changed while it was being read")
    return found


def _edited_tensors(checkpoint: Checkpoint, steps: Sequence[Step]) -> list[StoredTensor]:
    edited = {}
    for step in steps:
        for name, module in step.modules.items():
            tensor = checkpoint.tensors.get(name)
            if tensor is None or tensor.shape != module.shape:
                raise wrong_base(step, f"{checkpoint.name} has no {module.weight_name} of shape {module.shape}")
            edited[name] = tensor
    return list(edited.values())


def _add(
    checkpoint: Checkpoint,
    steps: Sequence[Step],
    edited: Sequence[StoredTensor],
    write: Callable[[StoredTensor, Matrix], None],
) -> dict[str, str]:
    """Take one matrix at a time through the whole stack, and give their hashes at its end."""
    _require_order(checkpoint, steps, [checkpoint.fingerprint])  # as far as it is known before the work
    changed: list[dict[str, str]] = [{} for _ in steps]  # the edited matrices' hashes after each step
    for tensor in edited:
        weight = matrices.read_matrix(tensor)
        for step, hashes in zip(steps, changed, strict=True):
            if module := step.modules.get(bare_name(tensor.name)):
                weight = matrices.added(weight, matrices.read_change(module, step.layout), module.weight_name)
            hashes[tensor.name] = content_hash([matrices.raw_bytes(weight)])
        write(tensor, weight)

    fingerprints = [checkpoint.fingerprint, *map(checkpoint.fingerprint_with, changed)]
    _require_order(checkpoint, steps, fingerprints)
    return changed[-1] if steps else {}


def _require_order(checkpoint: Checkpoint, steps: Sequence[Step], fingerprints: Sequence[str]) -> None:
    """Check the leading steps, given the fingerprint of the model that each would be added to."""
    applied = {patch["checksum"] for patch in _applied_before(checkpoint)}
    for index, (step, fingerprint) in enumerate(zip(steps, fingerprints, strict=False)):
        if step.header.checksum in applied:
            raise repeated(step, f"is given twice, or {checkpoint.name} already holds it")
        if step.header.base != fingerprint:
            for later in steps[index + 1 :]:
                if later.header.base == fingerprint:
                    raise out_of_order(step, later)
            if len(step.header.stack) > index:
                raise wrong_base(
                    step, f"it is number {len(step.header.stack) + 1} in a stack, and number {index + 1} here"
                )
            model = f"{checkpoint.name} with the patches before it" if index else checkpoint.name
            raise wrong_base(step, f"its base is {step.header.base[:12]}, and {model} is {fingerprint[:12]}")
        applied.add(step.header.checksum)


def _applied_before(checkpoint: Checkpoint) -> list[dict[str, Any]]:
    """What an earlier `apply` recorded, unless the weights have changed since. A damaged record counts as none."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = read_json(checkpoint.folder / APPLIED_FILE)
        patches = list(record["patches"])
        if record["fingerprint"] == checkpoint.fingerprint and all(isinstance(p["checksum"], str) for p in patches):
            return patches
    return []
