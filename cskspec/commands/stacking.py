"""A spec's `base`: the earlier patches, checked as far as that needs no model, and their statements."""

from dataclasses import replace
from pathlib import Path

from cskspec.errors import CskspecError, Diagnostic, Location, RunError
from cskspec.patch.header import require_passed
from cskspec.patch.stack import Step, require_chain
from cskspec.report.lock_reader import read_lock
from cskspec.spec import Program
from cskspec.spec.inheritance import inheriting


def on_its_base(program: Program) -> tuple[Program, list[Step]]:
    """The program with what it inherits, and the patches that it inherits from."""
    steps = [_read(path, program.locate("base", index)) for index, path in enumerate(program.base)]
    require_chain(steps)
    statements = [
        entry
        for index, (path, header, *_) in enumerate(steps)
        for entry in read_lock(path, header.digest, header.base, program.locate("base", index))
    ]
    return inheriting(program, [step.header.name for step in steps], statements), steps


def require_base_spared(program: Program, output: Path) -> None:
    """A patch that is written over its own base could never be applied."""
    for index, patch in enumerate(program.base):
        if patch.resolve() == output.resolve():
            message, hint = f"the output would replace {patch}, which this spec builds on", "Choose another with -o."
            raise RunError(Diagnostic("output-exists", message, hint, program.locate("base", index)))


def _read(path: Path, named_at: Location) -> Step:
    try:
        step = Step.read(path, named_at)
        require_passed(step.header, path, "Build on a patch that passes. To accept this one, relax its spec's gates.")
    except CskspecError as error:
        raise type(error)(*(replace(each, location=named_at) for each in error.diagnostics)) from error
    return step
