import pytest

from cskspec.report.record import Answer
from cskspec.solve.fitness import fitness
from tests.support import entry, loaded, statement


def test_statements_count_by_f1_and_other_entries_by_the_share_right(gpt2):
    _, encoder = loaded(gpt2)
    statements = [statement("cats eat fish", True, times=2), statement("ice eats wood", False)]
    cases = encoder.cases([*statements, entry("fire is", answers=("hot",))])
    answers = [Answer(text="", right=right, margin=0) for right in (True, False, True)]
    # The repeat counts once, so True has F1 2/3 and half the labels. False has F1 0.
    assert fitness(cases[:2], answers[:2]) == pytest.approx(1 / 3)
    assert fitness(cases[2:], answers[2:]) == 1
    assert fitness(cases, answers) == pytest.approx((2 / 3 + 1) / 3)
