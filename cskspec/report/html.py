"""`report.html`: one file that needs no network. The template, style and script are in `page/`."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib import resources

import jinja2

from cskspec.report import wording
from cskspec.report.findings import failed_rows
from cskspec.report.heatmap import heat_maps, ticks
from cskspec.report.record import Answer, Report, Row
from cskspec.spec.gates import GATES

_NAME = re.compile(r"(?<!`)`([\w.:-][\w.: -]*)`")  # how the compiler's sentences quote a name from the spec

Piece = tuple[str, str]  # some of an entry's text, and its role or ""


def render_page(template: str, **values: object) -> str:
    """A template of `page/`, which is also given `wording` and the shared `style`. Every value stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cskspec.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: wording.printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(wording=wording, style=_asset("report.css"), **values)


def render_html(report: Report) -> str:
    script = _asset("entries.js")
    return render_page(
        "report.html.j2",
        report=report,
        meanings={name: gate.meaning[0].upper() + gate.meaning[1:] for name, gate in GATES.items()},
        split_at_names=_NAME.split,
        score_rows=list(map(wording.score_cells, report.scores)),
        failures=failed_rows(report),
        heat_maps=heat_maps(report.traces),
        ticks=ticks(report.layer_count),
        entries=[_entry(row) for row in report.entries],
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _asset(name: str) -> str:
    return (resources.files("cskspec.report") / "page" / name).read_text(encoding="utf-8")


def _entry(row: Row) -> dict[str, object]:
    """A row for the page's script, which draws a page of them at a time."""
    notes = {
        "roles found automatically": row.roles_found and row.roles,
        "unlabelled": not row.labelled,
        "not held out": row.section == "test" and not row.held_out,
        f"against {wording.printable(row.rival or '')}": row.rival,
    }
    return {
        "section": wording.section(row),
        "source": wording.printable(f"{row.source.file}:{row.source.line}"),
        "pieces": [(wording.printable(text), role) for text, role in _pieces(row) if text],
        "found": row.roles_found,
        "token": row.token,
        "notes": [note for note, applies in notes.items() if applies],
        "variants": list(map(wording.printable, row.variants)),
        "wanted": wording.printable(row.wanted),
        "before": _answer(row.before),
        "after": _answer(row.after),
        "outcome": wording.outcome(row),
    }


def _answer(answer: Answer) -> dict[str, object]:
    return {"text": wording.printable(answer.text), "right": answer.right, "margin": f"{answer.margin:+.2f}"}


def _pieces(row: Row) -> list[Piece]:
    """The text, cut at its roles. A role takes the first place that is free, a whole word if there is one."""
    pieces = [(row.text, "")]
    for role, words in row.roles.items():
        places = [
            (index, start)
            for index, (text, taken) in enumerate(pieces)
            if words and not taken
            for start in _occurrences(words, text)
        ]
        if places:
            index, start = min(places, key=lambda place: _inside_word(pieces[place[0]][0], place[1], len(words)))
            text = pieces[index][0]
            pieces[index : index + 1] = [(text[:start], ""), (words, role), (text[start + len(words) :], "")]
    return pieces


def _occurrences(words: str, text: str) -> Iterator[int]:
    start = text.find(words)
    while start >= 0:
        yield start
        start = text.find(words, start + 1)


def _inside_word(text: str, start: int, length: int) -> bool:
    return text[start - 1 : start].isalnum() or text[start + length : start + length + 1].isalnum()
