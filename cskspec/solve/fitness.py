"""The one figure by which the paper stops its fine-tuning and picks its settings."""

from collections.abc import Sequence

from cskspec.prompts.case import Case
from cskspec.report.record import Answer
from cskspec.score.f1 import weighted_f1


def fitness(cases: Sequence[Case], answers: Sequence[Answer]) -> float:
    """F1 over the statements and the share right of the other entries, each counting by their number.

    A repeated entry counts once, since a repeat does not change a spec's digest.
    """
    rows = [(case, answer.right) for case, answer in zip(cases, answers, strict=True)]
    statements = [(case.wanted == 1, (case.wanted == 1) == right) for case, right in rows if _is_statement(case)]
    f1 = weighted_f1(*zip(*statements, strict=True)) if statements else 0
    return (len(statements) * f1 + sum(right for case, right in rows if not _is_statement(case))) / len(rows)


def _is_statement(case: Case) -> bool:
    return case.entry.kind == "statement"
