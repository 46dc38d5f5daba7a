"""One trial: solve with a point's settings, and score the model that results."""

import zlib
from dataclasses import replace
from statistics import mean

import torch

from cskspec.engine import team
from cskspec.errors import SpecError
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.score.baseline import Scored
from cskspec.score.judge import Judge
from cskspec.search.record import Scores
from cskspec.search.space import Point
from cskspec.solve.change import updated_by
from cskspec.solve.fitness import fitness
from cskspec.solve.methods import solve
from cskspec.solve.problem import Problem
from cskspec.storage import cache


class Objective:
    def __init__(self, whole: Problem, key: str) -> None:
        """`key` names all that the scores depend on, apart from the point."""
        self._key, self._scored = key, whole.edits + whole.holds
        self._cases = [each.case for each in self._scored]
        self.held_back = set(filter(_is_held_back, whole.holds))
        self.problem = _without(whole, self.held_back)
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


def _without(problem: Problem, held_back: set[Scored]) -> Problem:
    """Neither those entries nor their variants are in it, and they lend no words to the neighbours."""
    places = {each.case.entry.location for each in held_back}
    holds = [each for each in problem.holds if each not in held_back]
    variants = [case for case in problem.variants if case.entry.location not in places]
    edits = [each.case.entry for each in problem.edits]
    spoken_for = edits + [each.case.entry for each in holds]
    neighbourhood = Neighbourhood(edits, spoken_for, [case.entry for case in variants], problem.corpus.prose)
    return replace(problem, holds=holds, variants=variants, neighbourhood=neighbourhood)
