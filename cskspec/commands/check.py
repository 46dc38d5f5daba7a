"""`check`: everything that can be found without the model's weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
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
        doubts = () if patch is None else _check_patch(program, Path(patch))
    except CskspecError as error:
        return Checked(program, (*(program.warnings if program else ()), *error.diagnostics))
    return Checked(program, (*program.warnings, *doubts))


def require_fresh(program: Program, header: "Header", patch: Path) -> None:
    if header.digest != program.digest:
        message = f"{patch} was compiled from other `fix`, `keep`, `task` or `edit` sections than this spec's"
        if header.stack != program.stack:
            message = f"{patch} was compiled on top of other patches than those under this spec's `base`"
        hint = "Compile the spec again, and commit the new patch."
        raise SpecError(Diagnostic("patch-stale", message, hint, program.locate()))


def lock_warnings(program: Program, header: "Header", patch: Path) -> list[Diagnostic]:
    """A reviewer reads the lock and not the patch, so a lock that is there must be the patch's own."""
    from cskspec.report.lock_reader import read_lock

    try:
        if patch.with_suffix(".lock").exists():
            read_lock(patch, header.digest, header.base, program.locate())
    except SpecError as error:
        return [replace(each, severity="warning") for each in error.diagnostics]
    return []


def _check_patch(program: Program, patch: Path) -> list[Diagnostic]:
    """Gives the warnings."""
    from cskspec.patch.header import read_header, require_passed

    header = read_header(patch)
    require_fresh(program, header, patch)
    require_passed(header, patch, "Compile a patch that passes.")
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
    return [*_unmeasured(program, header, patch), *lock_warnings(program, header, patch)]


def _unmeasured(program: Program, header: "Header", patch: Path) -> Iterator[Diagnostic]:
    measured = {gate.name for gate in header.gates if gate.value is not None}
    for name, requirement in program.require.items() if header.modules else ():  # an empty patch passes any gate
        if name not in measured:
            message, hint = f"{patch} records no figure for `{name}`", "Run `cskspec verify`, or compile again."
            yield Diagnostic("gate-unmeasured", message, hint, requirement.location, "warning")
