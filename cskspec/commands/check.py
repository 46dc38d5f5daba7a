"""`check`: everything that can be found without the model's weights."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from cskspec.errors import CskspecError, Diagnostic, SpecError
from cskspec.spec import GATES, Program, load_spec, resolve

if TYPE_CHECKING:
    from cskspec.patch.header import Header


@dataclass(frozen=True)
class Checked:
    program: Program | None  # None when the spec has errors
    diagnostics: tuple[Diagnostic, ...]

    @property
    def passed(self) -> bool:
        return all(diagnostic.severity != "error" for diagnostic in self.diagnostics)


def check(spec: str | PathLike[str], patch: str | PathLike[str] | None = None) -> Checked:
    """A spec's errors and warnings and, given its patch, whether that is whole, up to date and recorded as passing."""
    program = None
    try:
        program = resolve(load_spec(spec))
        if program.base:
            from cskspec.commands.stacking import on_its_base  # which most specs need not wait for

            program, _ = on_its_base(program)
        if patch is not None:
            _check_patch(program, Path(patch))
    except CskspecError as error:
        return Checked(program, (*(program.warnings if program else ()), *error.diagnostics))
    return Checked(program, program.warnings)


def require_fresh(program: Program, header: "Header", patch: Path) -> None:
    if header.digest != program.digest:
        message = f"{patch} was compiled from other `fix`, `keep`, `task` or `edit` sections than this spec's"
        if header.stack != program.stack:
            message = f"{patch} was compiled on top of other patches than those under this spec's `base`"
        hint = "Compile the spec again, and commit the new patch."
        raise SpecError(Diagnostic("patch-stale", message, hint, program.locate()))


def _check_patch(program: Program, patch: Path) -> None:
    from cskspec.patch.header import read_header, require_passed

    header = read_header(patch)
    require_fresh(program, header, patch)
    require_passed(header, patch)
    # A tighter gate does not make a patch stale, but the recorded figure can show that it fails.
    missed = [
        Diagnostic(
            "gate-failed",
            f"{patch} records {gate.name} as {gate.value:.2%}, which misses this limit",
            "Add entries or change `edit`, and compile again; or relax the limit.",
            program.locate("require", gate.name),
        )
        for gate in header.gates
        if gate.value is not None
        and gate.name in GATES
        and (limit := program.limit(gate.name)) is not None
        and not GATES[gate.name].holds(gate.value, limit)
    ]
    if missed:
        raise SpecError(*missed)
