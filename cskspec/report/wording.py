"""The words and numbers that every view of a report shares, so that no two views disagree."""

import json
import re
from collections.abc import Sequence
from itertools import groupby

from cskspec.report.record import Gate, Report, Row, Score
from cskspec.spec.gates import as_percentage

# What a terminal obeys, XML forbids, UTF-8 cannot hold, or that reorders the text around it.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

SCORE_HEADINGS = ("Score", "Base", "Patched", "Counts")


def printable(text: str) -> str:
    """`text` on one line, with its control characters spelled as JSON spells them."""
    return _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1], text)


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 3]}..."


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def percent(share: float, limit: float = 0.0) -> str:
    """With one decimal, or as many more as it takes not to be mistaken for none, for all, or for `limit`."""
    decimals = next(
        (n for n in range(3, 8) if all(share == mark or round(share, n) != round(mark, n) for mark in (0, 1, limit))), 8
    )
    return f"{share * 100:z,.{decimals - 2}f}".rstrip("0").rstrip(".") + "%"


def size(byte_count: int) -> str:
    return f"{byte_count / 1e6:,.1f} MB" if byte_count >= 1e6 else f"{byte_count / 1e3:.1f} kB"


def duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s"


def layer_runs(layers: Sequence[int]) -> list[tuple[int, int]]:
    """The first and last layer of each unbroken run."""
    groups = groupby(enumerate(sorted(layers)), key=lambda pair: pair[1] - pair[0])
    runs = ([layer for _, layer in group] for _, group in groups)
    return [(run[0], run[-1]) for run in runs]


def layer_list(layers: Sequence[int]) -> str:
    """Such as `4..8`, or `2, 4..6`."""
    return ", ".join(str(first) if first == last else f"{first}..{last}" for first, last in layer_runs(layers))


def gate_value(gate: Gate) -> str:
    return "not measured" if gate.value is None else percent(gate.value, gate.limit)


def gate_counts(gate: Gate | Score) -> str:
    return f"{gate.count:,} of {gate.total:,}" if gate.count is not None and gate.total else ""


def gate_limit(gate: Gate) -> str:
    return f"{gate.direction.replace('_', ' ')} {as_percentage(gate.limit)}"


def gate_status(gate: Gate) -> str:
    if not gate.passed:
        return "failed"
    return "skipped" if gate.value is None else "passed"


def score_cells(score: Score) -> tuple[str, str, str, str]:
    """A row under `SCORE_HEADINGS`."""
    return score.name, percent(score.before), percent(score.after), gate_counts(score)


def outcome(row: Row) -> str:
    return "right already" if (row.section, row.outcome) == ("fix", "held") else row.outcome.replace("_", " ")


def section(row: Row) -> str:
    return "inherited" if row.inherited else row.probe or row.section


def verdict(report: Report) -> str:
    return "Passed" if report.passed else "Failed"


def summary(report: Report) -> str:
    """What became of the mistakes, of any inherited statements and of the gates."""
    outcomes = [row.outcome for row in report.entries if row.section == "fix"]
    fixed = outcomes.count("fixed")
    mistakes = fixed + outcomes.count("not_fixed")
    work = f"Fixed {fixed:,} of {counted(mistakes, 'mistake')}." if mistakes else "There was nothing to fix."
    if inherited := [row.after.right for row in report.entries if row.inherited]:
        work += f" Kept {sum(inherited):,} of {counted(len(inherited), 'inherited statement')}."
    if failed := [gate.name for gate in report.gates if not gate.passed]:
        return f"{work} {counted(len(failed), 'gate')} failed: {', '.join(failed)}."
    return f"{work} No gate failed."


def patch_summary(report: Report) -> str:
    if not report.rank:
        return "empty"
    place = f"{'layer' if len(report.layers) == 1 else 'layers'} {layer_list(report.layers)}"
    return f"{report.token} token, {place}, rank {report.rank}, {size(report.patch_bytes)}"
