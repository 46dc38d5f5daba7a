"""`compile` and `verify`, up to the point where they need the model."""

from functools import cache as once
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from cskspec.commands.check import require_fresh
from cskspec.commands.opening import opened, require_writable
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.header import read_header
from cskspec.report.folder import write_outputs
from cskspec.report.record import Report
from cskspec.spec import Spec
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache
from cskspec.storage.fingerprint import content_hash
from cskspec.workers import is_alone, is_leader


def compile(spec: Spec | str | PathLike[str], output: str | PathLike[str], *, device: str | None = None) -> Report:
    """Solve a spec, and write its patch, lock and reports into the folder `output`.

    A gate that fails is no exception: the report says so, and the patch is named `patch.failed.safetensors`.
    """
    stopwatch = Stopwatch()
    program, checkpoint = opened(spec)
    require_writable(Path(output))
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
    program, checkpoint = opened(spec)
    header = read_header(Path(patch))
    require_fresh(program, header, Path(patch))
    if header.base != checkpoint.fingerprint:
        message = f"{patch} was compiled for another model than {checkpoint.name}"
        raise SpecError(Diagnostic("wrong-base", message, "Compile the spec again.", program.locate("model")))
    with stopwatch.timing("load"):
        from cskspec.commands.passes import run_verify

    return run_verify(program, checkpoint, device, Path(patch), stopwatch)


@once
def _code() -> str:
    """Names the code that solves. An install from git can change without a change of version."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return cache.key(content_hash(file.read_bytes() for file in sources), version("torch"), version("transformers"))
