"""`patch.lock`: what a reviewer reads in the diff. It is YAML, laid out so that one change moves one line."""

import json
from collections.abc import Iterator

from cskspec.report import wording
from cskspec.report.record import Report, Row
from cskspec.spec.entry import ROLES

_HEADER = "# Written by `cskspec compile`. Do not edit it. Margins are in whole nats."
_SECTIONS = ("fix", "also", "keep")  # tests never change the patch, so they never change its lock
_PATH_SETTINGS = {"statistics_text"}  # the digest covers what the file holds, wherever it is


def render_lock(report: Report) -> str:
    return "".join(f"{line}\n" for line in _lines(report))


def _lines(report: Report) -> Iterator[str]:
    yield _HEADER
    for name in ("digest", "base", "method", "scope", "token", "layers", "rank"):
        yield f"{name}: {_value(getattr(report, name))}"
    yield "settings:"
    for name in sorted(report.settings.keys() - _PATH_SETTINGS):
        yield f"  {name}: {_value(report.settings[name])}"
    for section in _SECTIONS:
        if rows := [row for row in report.entries if row.section == section]:
            yield f"\n{section}:"
            for row in rows:
                yield from _entry(row, report)


def _entry(row: Row, report: Report) -> Iterator[str]:
    yield f"  - {row.kind}: {_value(row.text)}"
    if row.roles:
        roles = ", ".join(f"{role}: {_value(row.roles[role])}" for role in ROLES if role in row.roles)
        yield f"    roles: {{{roles}}}" + ("  # found automatically" if row.roles_found else "")
    if row.token not in (None, report.token):
        yield f"    token: {_value(row.token)}"
    if row.variants:
        yield f"    variants: {_value(row.variants)}"
    if row.wanted.strip() != row.after.text.strip():
        yield f"    wanted: {_value(row.wanted)}"
    yield f"    before: {_value(row.before.text)}"
    yield f"    after: {_value(row.after.text)}  # {wording.outcome(row)}"
    # Finer rounding would turn another machine's arithmetic into a diff on most entries.
    yield f"    margin: {row.after.margin:+.0f}"


def _value(value: object) -> str:
    return wording.printable(json.dumps(value, ensure_ascii=False, sort_keys=True))
