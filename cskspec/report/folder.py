"""The files that a compile leaves."""

from pathlib import Path

from cskspec.report.html import render_html
from cskspec.report.lock import render_lock
from cskspec.report.record import Report
from cskspec.storage.claims import Claim
from cskspec.storage.files import sole_writer, write_together

# Test runners use these names too. A patch and its lock need no claim, and are committed without one.
REPORTS = Claim("report.json", ("digest", "patch_bytes"), ("report.html",))


def patch_name(passed: bool) -> str:
    return "patch.safetensors" if passed else "patch.failed.safetensors"


def write_outputs(report: Report, patch: bytes, folder: Path) -> None:
    """A failed compile leaves an earlier good patch and lock alone."""
    contents: dict[str, bytes | None] = {
        "report.json": f"{report.model_dump_json(indent=2)}\n".encode(),
        "report.html": render_html(report).encode(),
        _lock_name(report.passed): render_lock(report).encode(),
        patch_name(report.passed): patch,  # last, so that a run which is cut short leaves a patch that checks as stale
    }
    if report.passed:
        contents |= dict.fromkeys((patch_name(False), _lock_name(False)))
    with sole_writer(folder):  # or two compiles could leave one's patch beside the other's lock
        REPORTS.require(folder)
        write_together(folder, contents)


def _lock_name(passed: bool) -> str:
    return patch_name(passed).replace(".safetensors", ".lock")
