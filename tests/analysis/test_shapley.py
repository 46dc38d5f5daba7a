from itertools import permutations

import numpy as np
import pytest

from cskspec.analysis.coalitions import MAX_PLAYERS, evaluations_for, keeping, log_odds, plan_for, words_of
from cskspec.analysis.shapley import design_for


def test_with_every_coalition_the_values_are_the_mean_over_all_orders():
    coalitions, weights = design_for(4, 16)
    worths = np.random.default_rng(0).normal(size=16)
    worth = {frozenset(row.nonzero()[0]): each for row, each in zip(coalitions, worths, strict=True)}
    expected = np.zeros(4)
    for order in permutations(range(4)):
        for place, player in enumerate(order):
            expected[player] += (worth[frozenset(order[: place + 1])] - worth[frozenset(order[:place])]) / 24
    np.testing.assert_allclose(weights @ worths, expected)


@pytest.mark.parametrize("players", [7, 13, 30, MAX_PLAYERS])
def test_the_estimate_finds_the_values_of_a_game_with_interactions(players):
    """Each team earns its bonus when all its members are there, and so they share it equally."""
    coalitions, weights = design_for(players, evaluations_for(players))
    assert len(np.unique(coalitions, axis=0)) == len(coalitions) == evaluations_for(players)
    chance, worths, expected = np.random.default_rng(0), np.full(len(coalitions), 5.0), np.zeros(players)
    for size in [1] * players + [2] * 4 + [3] * 2:
        team, bonus = chance.choice(players, size, replace=False), chance.normal()
        worths += bonus * coalitions[:, team].all(1)
        expected[team] += bonus / size
    found = weights @ worths
    assert found.sum() == pytest.approx(expected.sum())
    assert np.linalg.norm(found - expected) < 0.15 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("present", "left"),
    [("1111", "Well,  a dog's home?"), ("0110", "a dog's?"), ("1001", "Well, home?"), ("0000", "...")],
)
def test_words_are_deleted_and_leave_no_gaps(present, left):
    text = "Well,  a dog's home?"
    assert keeping(text, words_of(text), [each == "1" for each in present]) == left


@pytest.mark.parametrize("words", [0, 1, 3 * MAX_PLAYERS + 1])
def test_a_text_of_any_length_shares_out_its_whole_worth(words):
    plan = plan_for("so " * words + "?")
    scores = np.array([[text.count("so"), 0.0] for text in plan.texts()])
    values = plan.values(scores)
    assert len(scores) <= 4 * MAX_PLAYERS
    assert values.shape == (words, 2)
    np.testing.assert_allclose(values.sum(0), [words, -words])


def test_log_odds_do_not_saturate():
    np.testing.assert_allclose(log_odds(np.array([[0.0, -900, -900]])), [[900 - np.log(2), -900, -900]])
