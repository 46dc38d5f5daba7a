"""What went wrong in a report, as diagnostics: the terminal and the CI formats treat them like a spec's errors."""

from cskspec.errors import Diagnostic, Location
from cskspec.report import wording
from cskspec.report.record import Conflict, Flip, Gate, Report, Row
from cskspec.spec.probes import metrics_of

_QUOTED_LENGTH = 120
_RIVALS_NAMED = 3

_HINTS = {
    "efficacy": "Try another `token` for this entry, or more `layers`.",
    "also": "Reword it to share more with its `fix` entry, or make it a `fix` entry of its own.",
    "kept": "Look for a `fix` entry that says nearly the opposite.",
    "relapse": "Put entries like this one under `keep`, so that the solver holds them.",
}
_SCORE_HINT = "Check its answer. If the edit should reach it, try `scope: wide`; if not, put ones like it under `keep`."


def findings(report: Report) -> list[Diagnostic]:
    """The failed gates, the entries and neighbours behind them, and the compile's warnings. Errors come first."""
    gates = [gate_finding(gate, report) for gate in report.gates if not gate.passed]
    return [*gates, *entry_findings(report), *report.warnings]


def gate_finding(gate: Gate, report: Report) -> Diagnostic:
    counts = wording.gate_counts(gate)
    measured = wording.gate_value(gate) + (f" ({counts})" if counts else "")
    return Diagnostic(
        "gate-failed",
        f"{gate.name} is {measured}, and must be {wording.gate_limit(gate)}",
        " ".join(report.advice) or f"Read report.html, or set another limit for `{gate.name}` under `require`.",
        gate.source or Location(report.spec),
    )


def entry_findings(report: Report) -> list[Diagnostic]:
    """A failed entry is an error if its gate failed, and a warning if the gate's limit allows for it."""
    failed = _failed_gates(report)
    conflicts = {(conflict.source, conflict.text): conflict for conflict in report.conflicts}
    found = [_row_finding(row, conflicts.get((row.source, row.text)), failed) for row in failed_rows(report)]
    if "spillover" in failed:
        found.extend(map(_flip_finding, report.flips))
    return sorted(found, key=lambda finding: finding.severity != "error")


def failed_rows(report: Report) -> list[Row]:
    """The rows that count against a gate, those of failed gates first."""
    failed = _failed_gates(report)
    rows = (row for row in report.entries if _is_failure(row, failed))
    return sorted(rows, key=lambda row: failed.isdisjoint(_gates_of(row)))


def _is_failure(row: Row, failed_gates: set[str]) -> bool:
    if row.after.right or (row.section == "test" and not row.held_out and not row.probe):
        return False
    # Thousands of probes are wrong in a good patch, so they are listed only to explain a gate.
    if row.probe or row.outcome == "still_wrong":
        return not failed_gates.isdisjoint(_gates_of(row))
    return True


def _failed_gates(report: Report) -> set[str]:
    return {gate.name for gate in report.gates if not gate.passed}


def _gates_of(row: Row) -> list[str]:
    """The gates that a wrong row counts against, the nearest first."""
    if row.probe:
        return metrics_of(row.probe, bool(row.rival))[:1]
    if row.section == "test":
        return ["relapse"] * (row.outcome == "broken") + ["test_accuracy"] * row.labelled
    if row.section == "fix":
        return ["efficacy" if row.outcome == "not_fixed" else "kept"]
    return ["also" if row.section == "also" else "kept"]


def _row_finding(row: Row, conflict: Conflict | None, failed_gates: set[str]) -> Diagnostic:
    gates = _gates_of(row)
    code, gives = ("entry-broken", "now gives") if row.outcome == "broken" else ("entry-not-fixed", "gives")
    return Diagnostic(
        code,
        f"{_quoted(row.text)} {gives} {_quoted(row.after.text)}, not {_quoted(row.wanted)}",
        _conflict_hint(conflict) if conflict and conflict.against else _HINTS.get(gates[0], _SCORE_HINT),
        row.source,
        "warning" if failed_gates.isdisjoint(gates) else "error",
    )


def _conflict_hint(conflict: Conflict) -> str:
    rivals = ", ".join(
        f"{_quoted(text)} ({place.file}:{place.line})" for place, text in conflict.against[:_RIVALS_NAMED]
    )
    unnamed = len(conflict.against) - _RIVALS_NAMED
    return f"It pulls against {rivals}" + (f" and {unnamed:,} more." if unnamed > 0 else ".")


def _flip_finding(flip: Flip) -> Diagnostic:
    return Diagnostic(
        "neighbour-flipped",
        f"{_quoted(flip.text)} went from {_quoted(flip.before)} to {_quoted(flip.after)}",
        "If its old answer was right, put it under `keep`.",
        flip.near,
    )


def _quoted(text: str) -> str:
    return f'"{wording.clipped(text.strip(), _QUOTED_LENGTH)}"'
