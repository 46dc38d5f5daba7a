"""`compile` and `verify`, up to the point where they need the model."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from cskspec.commands.check import require_fresh
from cskspec.commands.drafts import Draft, solver_key
from cskspec.commands.opening import opened, require_base, require_writable
from cskspec.commands.stacking import require_base_spared
from cskspec.patch.header import read_header
from cskspec.patch.verdict import with_verdict
from cskspec.report.folder import patch_name, write_outputs
from cskspec.report.record import Report
from cskspec.spec import Program, Spec
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache
from cskspec.workers import is_alone, is_leader


def compile(spec: Spec | str | PathLike[str], output: str | PathLike[str], *, device: str | None = None) -> Report:
    """Solve a spec, and write its patch, lock and reports into the folder `output`.

    A gate that fails is no exception: the report says so, and the patch is named `patch.failed.safetensors`.
    """
    stopwatch = Stopwatch()
    program, checkpoint = opened(spec)
    require_writable(Path(output))
    require_base_spared(program, Path(output, patch_name(passed=True)))
    with TemporaryDirectory() as scratch:
        draft = Draft(solver_key(program, checkpoint, device), Path(scratch, "patch.safetensors"))
        draft.recall()
        if is_alone() and (stored := cache.load_bytes("reports", _report_key(program, draft))):
            report = Report.model_validate_json(stored)
        else:
            with stopwatch.timing("load"):
                from cskspec.commands.passes import run_compile  # imports torch

            report = run_compile(program, checkpoint, device, draft, stopwatch)
            cache.store_bytes("reports", _report_key(program, draft), report.model_dump_json().encode())
        patch = with_verdict(draft.path, report.passed, report.gates)
    report = _completed(report, patch_name(report.passed), len(patch), stopwatch)
    if is_leader():
        write_outputs(report, patch, Path(output))
    return report


def verify_patch(spec: Spec | str | PathLike[str], patch: str | PathLike[str], *, device: str | None = None) -> Report:
    """Measure a spec's gates on an existing patch. A patch that is stale, or for another base, is an error."""
    stopwatch = Stopwatch()
    program, checkpoint = opened(spec)
    header = read_header(Path(patch))
    require_fresh(program, header, Path(patch))
    require_base(program, checkpoint, header, Path(patch))
    with stopwatch.timing("load"):
        from cskspec.commands.passes import run_verify

    report = run_verify(program, checkpoint, device, Path(patch), stopwatch)
    return _completed(report, str(Path(patch)), Path(patch).stat().st_size, stopwatch)


def _report_key(program: Program, draft: Draft) -> str:
    described = (program.file, program.model, program.edit, program.fix, program.keep, program.test, program.require)
    return cache.key(draft.name, repr((*described, program.base, program.inherited, program.warnings, program.columns)))


def _completed(report: Report, name: str, size: int, stopwatch: Stopwatch) -> Report:
    return report.model_copy(update={"patch": name, "patch_bytes": size, "seconds": stopwatch.read()})
