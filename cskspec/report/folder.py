"""The files that a compile leaves."""

from contextlib import ExitStack
from pathlib import Path

from cskspec.report.html import render_html
from cskspec.report.lock import render_lock
from cskspec.report.record import Report
from cskspec.storage.files import replacing, sole_writer


def patch_name(passed: bool) -> str:
    return "patch.safetensors" if passed else "patch.failed.safetensors"


def write_outputs(report: Report, patch: bytes, folder: Path) -> None:
    """No file takes its place until all are written. A failed compile leaves an earlier good patch and lock alone."""
    patch_file, failed_file = folder / patch_name(report.passed), folder / patch_name(False)
    contents = {
        patch_file: patch,
        patch_file.with_suffix(".lock"): render_lock(report).encode(),
        folder / "report.json": f"{report.model_dump_json(indent=2)}\n".encode(),
        folder / "report.html": render_html(report).encode(),
    }
    with sole_writer(folder):  # or two compiles could leave one's patch beside the other's lock
        with ExitStack() as files:
            for path, content in contents.items():
                files.enter_context(replacing(path)).write_bytes(content)
        if report.passed:
            failed_file.unlink(missing_ok=True)
            failed_file.with_suffix(".lock").unlink(missing_ok=True)
