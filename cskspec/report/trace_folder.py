"""The files that a trace leaves."""

import base64
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from cskspec.errors import Diagnostic, RunError
from cskspec.report import trace_wording
from cskspec.report.html import render_page
from cskspec.report.trace_pictures import Chart, picture_name, pictures
from cskspec.report.trace_record import WINDOW, TraceReport
from cskspec.spec.entry import Token
from cskspec.storage.files import replacing

DATA, PAGE = "trace.json", "trace.html"
_PICTURES = [picture_name(*pair) for pair in product(get_args(Token), get_args(Chart))]


def require_ours(folder: Path) -> None:
    """An earlier trace may be replaced. Other programs use these names too, and their files may not."""
    try:
        TraceReport.model_validate_json((folder / DATA).read_bytes())
    except (OSError, ValidationError):
        if taken := [folder / name for name in (DATA, PAGE, *_PICTURES) if (folder / name).exists()]:
            message = f"{taken[0]} exists and is not part of an earlier trace"
            hint = "Choose another output, or move this one away first."
            raise RunError(Diagnostic("output-exists", message, hint)) from None


def write_trace(report: TraceReport, folder: Path) -> None:
    """No file takes its place until all are written. Pictures that only an earlier trace had are removed."""
    drawn = list(pictures(report))
    page = render_page(
        "trace.html.j2",
        report=report,
        words=trace_wording,
        window=WINDOW,
        pictures=[(each.corrupted, each.chart, base64.b64encode(each.png).decode()) for each in drawn],
    )
    contents = {picture_name(each.corrupted, each.chart): each.png for each in drawn}
    # The data is renamed first, being the last here, and so claims the folder even if the rest is cut short.
    contents |= {PAGE: page.encode(), DATA: f"{report.model_dump_json(indent=1)}\n".encode()}
    require_ours(folder)
    with ExitStack() as files:
        for name, content in contents.items():
            files.enter_context(replacing(folder / name)).write_bytes(content)
    for name in _PICTURES:
        if name not in contents and (folder / name).is_file():
            (folder / name).unlink()
