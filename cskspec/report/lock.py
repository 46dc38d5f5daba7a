"""`patch.lock`: what a reviewer reads in the diff, and what a later patch inherits.

It is YAML, laid out so that one change moves one line.
"""

import json
from collections.abc import Iterator
from itertools import groupby

from cskspec.report import wording
from cskspec.report.record import Report, Row
from cskspec.spec.entry import ROLES
from cskspec.storage.cache import content_hash

_HEADER = "# Written by `cskspec compile`. Do not edit it. Margins are in whole nats."
_SPEC_KEYS = {"answers": "answer"}
_PATH_SETTINGS = {"statistics_text"}  # the digest covers what the file holds, wherever it is


def render_lock(report: Report) -> str:
    return sealed("".join(f"{line}\n" for line in _lines(report)))


def sealed(body: str) -> str:
    """With a last line by which a bad merge is noticed, before a later patch fails to keep what was lost in it."""
    return f"{body}\nchecksum: {_value(content_hash([body.encode()]))}\n"


def _lines(report: Report) -> Iterator[str]:
    yield _HEADER
    for name in ("digest", "base", "method", "scope", "token", "layers", "rank"):
        yield f"{name}: {_value(getattr(report, name))}"
    yield "settings:"
    for name in sorted(report.settings.keys() - _PATH_SETTINGS):
        yield f"  {name}: {_value(report.settings[name])}"
    if report.tasks:
        yield "tasks:"
        yield from (f"  {number}: {_value(task)}" for number, task in report.tasks.items())
    # Tests never change the patch, so they never change its lock. Inherited statements have a lock of their own.
    for section, parts in (("fix", ("fix", "also")), ("keep", ("keep",))):
        if rows := [row for row in report.entries if row.section in parts and not row.inherited]:
            yield f"\n{section}:"
            yield from _entries(rows, report)


def _entries(rows: list[Row], report: Report) -> Iterator[str]:
    """An `also` row goes under the `fix` row that it follows."""
    for is_wording, run in groupby(rows, lambda row: row.section == "also"):
        if is_wording:
            yield "    also:"
        yield from ("    " * is_wording + line for row in run for line in _entry(row, report))


def _entry(row: Row, report: Report) -> Iterator[str]:
    yield f"  - {row.kind}: {_value(row.text)}"
    for name, value in row.claim.model_dump(exclude_defaults=True).items() if row.claim else ():
        yield f"    {_SPEC_KEYS.get(name, name)}: {_value(value)}"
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
