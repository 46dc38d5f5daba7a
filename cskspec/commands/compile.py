"""`compile` and `verify`, up to the point where they need the model."""

import os
from functools import cache as once
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from cskspec.commands.check import require_fresh
from cskspec.errors import Diagnostic, RunError, SpecError
from cskspec.patch.header import read_header
from cskspec.report.folder import write_outputs
from cskspec.report.record import Report
from cskspec.spec import Program, Spec, load_spec, resolve
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache
from cskspec.storage.checkpoint import Checkpoint, locate
from cskspec.storage.fingerprint import content_hash
from cskspec.workers import is_alone, is_leader


def compile(spec: Spec | str | PathLike[str], output: str | PathLike[str], *, device: str | None = None) -> Report:
    """Solve a spec, and write its patch, lock and reports into the folder `output`.

    A gate that fails is no exception: the report says so, and the patch is named `patch.failed.safetensors`.
    """
    stopwatch = Stopwatch()
    program, checkpoint = _open(spec)
    _require_writable(Path(output))
    solver_key = cache.key(_code(), checkpoint.identity, program.model.dtype, device, program.digest)
    described = (program.file, program.model, program.edit, program.fix, program.keep, program.test, program.require)
    key = cache.key(solver_key, repr((*described, program.warnings, program.columns)))

    stored_report, patch = (cache.load_bytes(kind, key) for kind in ("reports", "patches"))
    if stored_report and patch and is_alone():
        report = Report.model_validate_json(stored_report).model_copy(update={"seconds": stopwatch.read()})
    else:
        with stopwatch.timing("load"):
            from cskspec.commands.passes import run_compile  # imports torch

        report, patch = run_compile(program, checkpoint, device, solver_key, stopwatch)
        cache.store_bytes("patches", key, patch)
        cache.store_bytes("reports", key, report.model_dump_json().encode())
    if is_leader():
        write_outputs(report, patch, Path(output))
    return report


def verify_patch(spec: Spec | str | PathLike[str], patch: str | PathLike[str], *, device: str | None = None) -> Report:
    """Measure a spec's gates on an existing patch. A patch that is stale, or for another base, is an error."""
    stopwatch = Stopwatch()
    program, checkpoint = _open(spec)
    header = read_header(Path(patch))
    require_fresh(program, header, Path(patch))
    if header.base != checkpoint.fingerprint:
        message = f"{patch} was compiled for another model than {checkpoint.name}"
        raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again.", program.locate("model")))
    with stopwatch.timing("load"):
        from cskspec.commands.passes import run_verify

    return run_verify(program, checkpoint, device, Path(patch), stopwatch)


def _open(spec: Spec | str | PathLike[str]) -> tuple[Program, Checkpoint]:
    program = resolve(spec if isinstance(spec, Spec) else load_spec(spec))
    return program, locate(program.model.name, program.model.revision, program.folder)


def _require_writable(folder: Path) -> None:
    """Before the long work, and without making anything yet."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        message = f"cannot write into {folder}: {nearest} is not a folder that you may write to"
        raise RunError(Diagnostic("cannot-write", message, "Choose another output."))


@once
def _code() -> str:
    """Names the code that solves. An install from git can change without a change of version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return cache.key(content_hash(file.read_bytes() for file in sources), version("torch"), version("transformers"))
