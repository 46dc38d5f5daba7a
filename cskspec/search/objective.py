"""One trial: solve with a point's settings, and score the model that results."""

import zlib
from dataclasses import replace
from statistics import mean

import torch

from cskspec.engine import team
from cskspec.errors import SpecError
from cskspec.score.baseline import Scored
from cskspec.score.judge import Judge
from cskspec.score.patching import updated_by
from cskspec.search.record import Scores
from cskspec.search.space import Point
from cskspec.solve.fitness import fitness
from cskspec.solve.methods import solve
from cskspec.solve.problem import Problem
from cskspec.storage import cache


class Objective:
    def __init__(self, whole: Problem, key: str) -> None:
        """`key` names all that the scores depend on, apart from the point."""
        self._key, self._scored = key, whole.given
        self._cases = [each.case for each in self._scored]
        self.held_back = set(filter(_is_held_back, whole.holds))
        # Their variants go with them, and they lend no words to the neighbours.
        self.problem = replace(whole, given=[each for each in whole.given if each not in self.held_back])
        self.base_f1 = fitness(self._cases, [each.before for each in self._scored])

    def __call__(self, point: Point) -> Scores:
        def measure() -> dict[str, torch.Tensor]:
            scores = self._measure(point).model_dump(exclude_none=True)
            return {name: torch.tensor(value, dtype=torch.float64) for name, value in scores.items()}

        stored = team.cached("trials", cache.key(self._key, point.values), measure)
        return Scores(**{name: float(value) for name, value in stored.items()})

    def _measure(self, point: Point) -> Scores:
        # The copy shares the original's statistics, factored metrics and targets.
        problem = replace(self.problem, settings=self.problem.settings.model_copy(update=dict(point.settings)))
        runner, updates = problem.model.exact, solve(problem, point.place.token, point.place.layers)
        try:
            with updated_by(runner, updates):
                answers = Judge(runner, problem.encoder).answers(self._cases)
        except SpecError:  # the update is not finite, which rules out this point and no other
            return Scores(f1=0, efficacy=0, relapse=1 if self.held_back else None)
        right = {each: answer.right for each, answer in zip(self._scored, answers, strict=True)}
        return Scores(
            f1=fitness(self._cases, answers),
            efficacy=mean(right[each] for each in problem.edits),
            relapse=mean(not right[each] for each in self.held_back) if self.held_back else None,
        )


def _is_held_back(held: Scored) -> bool:
    """Half of them, by a hash of the text, so that an entry stays on its side when others come and go."""
    entry = held.case.entry
    return held.part != "also" and not entry.also and zlib.crc32(entry.text.encode()) % 2 == 0
