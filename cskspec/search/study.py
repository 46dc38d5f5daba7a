"""The order of the trials, which Optuna's tree-structured Parzen estimator chooses from the scores so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from cskspec.search.space import Point, Space

RANDOM_TRIALS = 4  # after the first choices, which all have the same settings


class Study:
    """The same seed and scores give the same order. So a search resumes by starting again, on cached scores."""

    def __init__(self, space: Space, seed: int) -> None:
        values = [point.values for point in space.points]
        axes = {key: sorted({each[key] for each in values}) for key in values[0]}
        self._distributions: dict[str, BaseDistribution] = {
            key: CategoricalDistribution(range(len(axis))) if key == "token" else IntDistribution(0, len(axis) - 1)
            for key, axis in axes.items()
        }
        self._steps = {key: 1.0 if key == "token" else 1 / len(axis) for key, axis in axes.items()}
        self._untried = {
            point: {key: axis.index(each[key]) for key, axis in axes.items()}
            for point, each in zip(space.points, values, strict=True)
        }
        self._first_choices = space.first_choices
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=len(space.first_choices) + RANDOM_TRIALS)
        with _quiet():
            self._study = optuna.create_study(direction="maximize", sampler=sampler)

    def ask(self) -> Point:
        """A point that has not been tried. There must be one."""
        if first := next((point for point in self._first_choices if point in self._untried), None):
            return first
        # A proposal may have been tried, or pair a token with another's window. The nearest point takes its place.
        proposal = self._study.ask(self._distributions)
        self._study.tell(proposal, state=TrialState.FAIL)  # which the sampler ignores
        wanted = proposal.params
        return min(self._untried, key=lambda point: self._distance(self._untried[point], wanted))

    def tell(self, point: Point, score: float) -> None:
        trial = create_trial(params=self._untried.pop(point), distributions=self._distributions, value=score)
        self._study.add_trial(trial)

    def _distance(self, one: dict[str, int], other: dict[str, Any]) -> float:
        return float(sum(step * abs(one[key] - other[key]) for key, step in self._steps.items()))


@contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
