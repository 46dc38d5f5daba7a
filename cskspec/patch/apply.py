"""Patches into an ordinary model folder: a copy of the checkpoint in which only the edited matrices differ."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from cskspec import progress
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch import matrices
from cskspec.patch.header import Header, Module, read_checked, require_passed
from cskspec.storage.checkpoint import APPLIED_FILE, Checkpoint, locate
from cskspec.storage.copying import copying
from cskspec.storage.files import new_folder, require_vacant
from cskspec.storage.fingerprint import bare_name, content_hash, read_json
from cskspec.storage.layout import Layout, StoredTensor


class Step(NamedTuple):
    """A patch in a stack. Its tensors stay on disk until they are needed."""

    path: Path
    header: Header
    layout: Layout

    @property
    def modules(self) -> dict[str, Module]:
        """By the names that a checkpoint gives its tensors."""
        return {bare_name(module.weight_name): module for module in self.header.modules}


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
    steps = _read_steps([Path(patch) for patch in patches])
    if not force:
        for step in steps:
            require_passed(step.header, step.path)
    checkpoint = locate(str(model), revision)
    edited = _edited_tensors(checkpoint, steps)

    with progress.track("Writing the model", 1) as advance, new_folder(output) as folder:
        with copying(checkpoint, folder, edited, advance) as write:
            fingerprint = _add(checkpoint, steps, edited, write)
        applied = [step.header.model_dump(include={"checksum", "base", "digest", "passed"}) for step in steps]
        record = {"fingerprint": fingerprint, "patches": [*_applied_before(checkpoint), *applied]}
        (folder / APPLIED_FILE).write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def fingerprint_after(checkpoint: Checkpoint, patches: Sequence[Path]) -> str:
    """The fingerprint of the folder that `apply` would write: the `base` of the next patch in the stack."""
    steps = _read_steps(patches)
    return _add(checkpoint, steps, _edited_tensors(checkpoint, steps), lambda _tensor, _content: None)


def _read_steps(patches: Sequence[Path]) -> list[Step]:
    return [Step(path, *read_checked(path)) for path in patches]


def _edited_tensors(checkpoint: Checkpoint, steps: Sequence[Step]) -> list[StoredTensor]:
    edited = {}
    for step in steps:
        for name, module in step.modules.items():
            tensor = checkpoint.tensors.get(name)
            if tensor is None or tensor.shape != module.shape:
                raise _wrong_base(step, f"{checkpoint.name} has no {module.weight_name} of shape {module.shape}")
            edited[name] = tensor
    return list(edited.values())


def _add(
    checkpoint: Checkpoint,
    steps: Sequence[Step],
    edited: Sequence[StoredTensor],
    write: Callable[[StoredTensor, memoryview], None],
) -> str:
    """Take one matrix at a time through the whole stack, and give the fingerprint at its end."""
    _require_order(checkpoint, steps, [checkpoint.fingerprint])  # as far as it is known before the work
    changed: list[dict[str, str]] = [{} for _ in steps]  # the edited matrices' hashes after each step
    for tensor in edited:
        weight = matrices.read_matrix(tensor)
        for step, hashes in zip(steps, changed, strict=True):
            if module := step.modules.get(bare_name(tensor.name)):
                weight = matrices.added(weight, matrices.read_change(module, step.layout), module.weight_name)
            hashes[tensor.name] = content_hash([matrices.raw_bytes(weight)])
        write(tensor, matrices.raw_bytes(weight))

    fingerprints = [checkpoint.fingerprint, *map(checkpoint.fingerprint_with, changed)]
    _require_order(checkpoint, steps, fingerprints)
    return fingerprints[-1]


def _require_order(checkpoint: Checkpoint, steps: Sequence[Step], fingerprints: Sequence[str]) -> None:
    """Check the leading steps, given the fingerprint of the model that each would be added to."""
    applied = {patch["checksum"] for patch in _applied_before(checkpoint)}
    for index, (step, fingerprint) in enumerate(zip(steps, fingerprints, strict=False)):
        if step.header.checksum in applied:
            message = f"{step.path} is given twice, or {checkpoint.name} already holds it"
            raise SpecError(Diagnostic("patch-already-applied", message, "Leave it out."))
        if step.header.base != fingerprint:
            for later in steps[index + 1 :]:
                if later.header.base == fingerprint:
                    message = f"{later.path} must come before {step.path}"
                    hint = "Give the patches in the order in which they were compiled."
                    raise SpecError(Diagnostic("wrong-order", message, hint))
            model = f"{checkpoint.name} with the patches before it" if index else checkpoint.name
            raise _wrong_base(step, f"its base is {step.header.base[:12]}, and {model} is {fingerprint[:12]}")
        applied.add(step.header.checksum)


def _applied_before(checkpoint: Checkpoint) -> list[dict[str, Any]]:
    """What an earlier `apply` recorded, unless the weights have changed since. A damaged record counts as none."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = read_json(checkpoint.folder / APPLIED_FILE)
        patches = list(record["patches"])
        if record["fingerprint"] == checkpoint.fingerprint and all(isinstance(p["checksum"], str) for p in patches):
            return patches
    return []


def _wrong_base(step: Step, reason: str) -> SpecError:
    hint = "Name the model in the patch's spec and any patches that it stacks on, or compile the spec for this model."
    return SpecError(Diagnostic("wrong-base", f"{step.path} is for another model: {reason}", hint))
