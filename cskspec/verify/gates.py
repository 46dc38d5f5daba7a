"""From answers and figures to the gates' verdicts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cskspec.errors import Diagnostic, SpecError
from cskspec.report.record import Gate, Row, Score
from cskspec.spec import GATES, Program


class Share(NamedTuple):
    part: int
    whole: int

    def __float__(self) -> float:
        return self.part / self.whole


def shares_of(rows: Sequence[Row]) -> dict[str, Share]:
    def right_after(rows: list[Row]) -> Share:
        return Share(sum(row.after.right for row in rows), len(rows))

    tested = right_after([row for row in rows if row.held_out and row.before.right and not row.probe])
    return {
        "efficacy": right_after([row for row in rows if row.section == "fix" and not row.before.right]),
        "also": right_after([row for row in rows if row.section == "also"]),
        "kept": right_after([row for row in rows if row.section in ("fix", "keep") and row.before.right]),
        "relapse": Share(tested.whole - tested.part, tested.whole),
    }


def require_measurable(program: Program, shares: Mapping[str, Share]) -> None:
    """A gate that the user wrote and that nothing counts toward could never fail."""
    needs = {
        "efficacy": "`fix` entries that the model gets wrong",
        "kept": "`keep` entries",
        "relapse": "`test` entries with no kind that the model gets right today",
        "spillover": "longer entries, from which neighbours can be made",
    }
    idle = [
        Diagnostic(
            "nothing-to-measure",
            f"the gate `{name}` has nothing to measure",
            f"Add {what}, or remove the gate.",
            program.require[name].location,
        )
        for name, what in needs.items()
        if name in program.require and not shares[name].whole
    ]
    if idle:
        raise SpecError(*idle)


def decide(program: Program, figures: Mapping[str, Share | float], scores: Sequence[Score]) -> list[Gate]:
    measured = {score.name: (score.after, score.count, score.total) for score in scores} | {
        name: (float(figure) if figure.whole else None, *figure) if isinstance(figure, Share) else (figure, None, None)
        for name, figure in figures.items()
    }
    gates = []
    for name, rule in GATES.items():
        if (limit := program.limit(name)) is None:
            continue
        (value, count, total), written = measured[name], program.require.get(name)
        gates.append(
            Gate(
                name=name,
                direction=rule.direction,
                limit=limit,
                value=value,
                count=count,
                total=total,
                passed=value is None or rule.holds(value, limit),
                written=written is not None,
                source=written.location if written else None,
            )
        )
    return gates
