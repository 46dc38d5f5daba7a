"""The quick steps before long work, which need no torch."""

from os import PathLike
from pathlib import Path
from typing import Any

from cskspec.commands.stacking import on_its_base
from cskspec.engine.families import family_of
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.header import Header
from cskspec.spec import Program, Spec, load_spec, resolve
from cskspec.storage.checkpoint import Checkpoint, locate


def opened(spec: Spec | str | PathLike[str]) -> tuple[Program, Checkpoint]:
    """Both with the spec's `base` in them."""
    program = resolve(spec if isinstance(spec, Spec) else load_spec(spec))
    if not program.base:
        return program, _located(program)
    from cskspec.patch.apply import stacked  # imports numpy

    program, steps = on_its_base(program)
    return program, stacked(_located(program), steps)


def _located(program: Program) -> Checkpoint:
    def require_known_family(config: dict[str, Any]) -> None:
        if not program.model.family:
            family_of(config.get("model_type", ""))

    return locate(program.model.name, program.model.revision, program.folder, require_known_family)


def require_base(program: Program, checkpoint: Checkpoint, header: Header, patch: Path) -> None:
    if header.base != checkpoint.fingerprint:
        model = f"{checkpoint.name} with the patches under `base`" if program.base else checkpoint.name
        message = f"{patch} was compiled for another model than {model}"
        raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again.", program.locate("model")))
