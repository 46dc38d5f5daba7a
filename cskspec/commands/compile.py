"""`compile` and `verify`, up to the point where they need the model."""

from contextlib import suppress
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from cskspec.commands.check import lock_warnings, require_fresh
from cskspec.commands.drafts import Draft, solver_key
from cskspec.commands.opening import opened, require_base
from cskspec.commands.stacking import require_base_spared
from cskspec.patch.header import read_header
from cskspec.patch.verdict import with_verdict
from cskspec.report.folder import REPORTS, patch_name, write_outputs
from cskspec.report.record import Report
from cskspec.spec import Program, Spec
from cskspec.stopwatch import Stopwatch
from cskspec.storage import cache
from cskspec.storage.files import scratch_folder
from cskspec.storage.stamps import Stamp, unchanged
from cskspec.workers import is_alone, is_leader


def compile(spec: Spec | str | PathLike[str], output: str | PathLike[str], *, device: str | None = None) -> Report:
    """Solve a spec, and write its patch, lock and reports into the folder `output`.

    A gate that fails is no exception: the report says so, and the patch is named `patch.failed.safetensors`.
    """
    stopwatch = Stopwatch()
    program, checkpoint = opened(spec)
    REPORTS.require(Path(output))
    require_base_spared(program, Path(output, patch_name(passed=True)))
    with scratch_folder() as scratch:
        draft = Draft(solver_key(program, checkpoint, device), scratch / "patch.safetensors")
        draft.recall()
        if not (report := _recalled_report(program, draft)):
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
    with unchanged(Stamp.of(path := Path(patch))):  # or the verdict could be that of a patch which was never checked
        header = read_header(path)
        require_fresh(program, header, path)
        require_base(program, checkpoint, header, path)
        with stopwatch.timing("load"):
            from cskspec.commands.passes import run_verify

        report = run_verify(program, checkpoint, device, path, stopwatch)
        report = report.model_copy(update={"warnings": [*report.warnings, *lock_warnings(program, header, path)]})
        return _completed(report, str(path), path.stat().st_size, stopwatch)


def _recalled_report(program: Program, draft: Draft) -> Report | None:
    if is_alone() and (stored := cache.load_bytes("reports", _report_key(program, draft))):
        with suppress(ValidationError):  # a figure that overflowed was stored as null
            return Report.model_validate_json(stored)
    return None


def _report_key(program: Program, draft: Draft) -> str:
    described = (program.file, program.model, program.edit, program.fix, program.keep, program.test, program.require)
    return cache.key(draft.name, repr((*described, program.base, program.inherited, program.warnings, program.columns)))


def _completed(report: Report, name: str, size: int, stopwatch: Stopwatch) -> Report:
    return report.model_copy(update={"patch": name, "patch_bytes": size, "seconds": stopwatch.read()})
