"""The one figure by which the paper stops its fine-tuning and picks its settings."""

from collections.abc import Sequence

from cskspec.prompts.case import Case
from cskspec.report.record import Answer
from cskspec.score.f1 import weighted_f1


def fitness(cases: Sequence[Case], answers: Sequence[Answer]) -> float:
    """F1 over the statements and the share right of the other entries, each counting by their number."""
    labels, said, others_right = [], [], 0
    for case, answer in zip(cases, answers, strict=True):
        if case.entry.kind == "statement":
            labels.append(bool(case.wanted))
            said.append(bool(case.wanted) == answer.right)
        else:
            others_right += answer.right
    return ((len(labels) * weighted_f1(labels, said) if labels else 0) + others_right) / len(cases)
