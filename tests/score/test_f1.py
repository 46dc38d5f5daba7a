import pytest

from cskspec.score.f1 import weighted_f1


def test_each_class_weighs_as_much_as_it_has_labels():
    labels = [True, True, True, False]
    answers = [True, True, False, False]
    assert weighted_f1(labels, answers) == pytest.approx(3 / 4 * 4 / 5 + 1 / 4 * 2 / 3)


def test_an_answer_that_is_no_label_only_costs_recall():
    assert weighted_f1("aab", "a?b") == pytest.approx(2 / 3 * 2 / 3 + 1 / 3)
