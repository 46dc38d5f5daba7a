"""The files that a compile leaves beside its patch."""

from pathlib import Path

from cskspec.report.html import render_html
from cskspec.report.lock import render_lock
from cskspec.report.record import Report
from cskspec.storage.files import replacing

_FAILED_LOCK = "patch.failed.lock"
_FAILED_PATCH = "patch.failed.safetensors"


def write_reports(report: Report, folder: Path) -> None:
    """Write each file whole. A failed compile leaves the lock of an earlier good patch as it is."""
    texts = {
        "report.json": report.model_dump_json(indent=2) + "\n",
        "report.html": render_html(report),
        "patch.lock" if report.passed else _FAILED_LOCK: render_lock(report),
    }
    for name, text in texts.items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(text.encode())
    if report.passed:
        for name in (_FAILED_LOCK, _FAILED_PATCH):
            (folder / name).unlink(missing_ok=True)
