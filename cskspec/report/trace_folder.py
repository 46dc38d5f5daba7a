"""The files that a trace leaves."""

import base64
from itertools import product
from pathlib import Path
from typing import get_args

from cskspec.report import trace_wording
from cskspec.report.html import render_page
from cskspec.report.trace_pictures import Chart, picture_name, pictures
from cskspec.report.trace_record import WINDOW, TraceReport
from cskspec.spec.entry import Token
from cskspec.storage.claims import Claim
from cskspec.storage.files import write_together

DATA, PAGE = "trace.json", "trace.html"
_PICTURES = [picture_name(*pair) for pair in product(get_args(Token), get_args(Chart))]
TRACE = Claim(DATA, ("edited_layers", "pmi"), (PAGE, *_PICTURES))


def write_trace(report: TraceReport, folder: Path) -> None:
    """Pictures that only an earlier trace had are removed."""
    drawn = pictures(report)
    page = render_page(
        "trace.html.j2",
        report=report,
        words=trace_wording,
        window=WINDOW,
        pictures=[(each.corrupted, each.chart, base64.b64encode(each.png).decode()) for each in drawn],
    )
    contents = {DATA: f"{report.model_dump_json(indent=1)}\n".encode(), PAGE: page.encode(), **dict.fromkeys(_PICTURES)}
    contents |= {picture_name(each.corrupted, each.chart): each.png for each in drawn}
    TRACE.require(folder)
    write_together(folder, contents)
