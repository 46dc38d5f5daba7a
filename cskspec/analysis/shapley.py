"""Shapley values as weighted sums of a few coalitions' worths.

With too many coalitions to score them all, the game is taken as a Gaussian process in which interactions weaken with
their order. Shapley values are linear in the game, so their posterior mean is a weighted sum, and each coalition can be
chosen to remove the most of their variance. Neither the choice nor the weights depend on the text.
"""

from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cskspec.analysis.remembering import Array

Coalitions = NDArray[np.bool_]  # [coalitions, players]

_ORDER = 0.8  # about how many players take part in a typical term of the game
_NOISE = 1e-4  # the variance of a score
_CANDIDATES = 2000


class Design(NamedTuple):
    coalitions: Coalitions  # from the empty one to the full one
    weights: Array  # [players, coalitions]


@cache
def design_for(players: int, evaluations: int) -> Design:
    if evaluations >= 1 << players:
        return _every_coalition(players)
    chosen = _most_telling(players, evaluations)
    covariance = _covariance(chosen, chosen) + _NOISE * np.eye(len(chosen))
    weights = np.linalg.solve(covariance, _covariance_with_values(chosen).T).T
    # The values must add up to the whole text's worth less the empty one's. Noise alone keeps them from it.
    total = np.zeros(len(chosen))
    total[[0, -1]] = -1, 1
    return Design(chosen, weights + (total - weights.sum(0)) / players)


def _every_coalition(players: int) -> Design:
    coalitions = (np.arange(1 << players)[:, None] >> np.arange(players) & 1).astype(bool)
    by_others = np.array([1 / (players * comb(players - 1, others)) for others in range(players)])
    return Design(coalitions, (_signs(coalitions) * by_others[coalitions.sum(1, keepdims=True) - coalitions]).T)


def _most_telling(players: int, count: int) -> Coalitions:
    """Chosen one by one from random coalitions of every size. This is a Cholesky factorisation with our own pivots."""
    chance = np.random.default_rng(0)
    drawn = chance.random((_CANDIDATES, players)) < chance.random((_CANDIDATES, 1))
    lone = np.eye(players + 1, players, dtype=bool)
    pool = np.unique(np.concatenate([drawn, lone, ~lone]), axis=0)  # the empty one sorts first, and the full one last
    with_values = _covariance_with_values(pool)
    variances = np.full(len(pool), 1 + _NOISE)
    factors, chosen = np.zeros((count, len(pool))), [0, len(pool) - 1]
    for step in range(count):
        if step == len(chosen):
            gains = (with_values**2).sum(0) / variances
            gains[chosen] = 0
            chosen.append(int((gains >= 0.999 * gains.max()).argmax()))  # so that rounding breaks no tie
        pick = chosen[step]
        deviation = np.sqrt(variances[pick])
        factors[step] = (_covariance(pool[[pick]], pool)[0] - factors[:, pick] @ factors) / deviation
        with_values -= np.outer(with_values[:, pick] / deviation, factors[step])
        variances = (variances - factors[step] ** 2).clip(_NOISE)
    return pool[sorted(chosen)]


def _covariance(some: Coalitions, others: Coalitions) -> Array:
    """Of their worths. It falls by one factor for each player that is in only one of the two."""
    players, agreement = some.shape[1], _signs(some) @ _signs(others).T
    covariance: Array = _falloff(players) ** ((players - agreement) / 2)
    return covariance


def _covariance_with_values(coalitions: Coalitions) -> Array:
    """`[players, coalitions]`: the Shapley values of the game `_covariance(., coalition)`.

    That game is a product over the players. A value is the mean contribution when each other player is present with
    one probability, integrated over that probability, and Gauss's rule is exact for such a polynomial.
    """
    players, signs = coalitions.shape[1], _signs(coalitions)
    falloff = _falloff(players)
    values = np.zeros(signs.shape)
    for node, weight in zip(*np.polynomial.legendre.leggauss(players // 2 + 1), strict=True):
        factors = (1 + falloff + (1 - falloff) * node * signs) / 2
        values += weight / 2 * (1 - falloff) * signs * factors.prod(1, keepdims=True) / factors
    return values.T


def _falloff(players: int) -> float:
    return (players - _ORDER) / (players + _ORDER)


def _signs(coalitions: Coalitions) -> Array:
    return np.where(coalitions, 1.0, -1.0)
