"""Chooses the lessons of each step of refinement."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from cskspec.solve.lessons import Lesson

STEP_TOKENS = 1600  # long prompts make for fewer lessons in a step
LEAST_STEPS = 30
VISITS, VARIANT_VISITS = 12, 2.5  # to each edit and each variant, as planned
CROWD = 1000  # edits
INSISTENCE = 1.3  # a goal's weight grows by this each time that it falls short
NEAR = 0.05  # nats. Within this it grows by less, so that rounding does not decide


@dataclass(frozen=True)
class Mix:
    """How many lessons of each kind a step takes at most."""

    goals: int
    variants: int
    neighbours: int
    neighbour_weight: float


class _Pool:
    """Lessons that are drawn more often for as long as they fall short."""

    def __init__(self, lessons: Sequence[Lesson], generator: torch.Generator) -> None:
        self.lessons, self._generator = list(lessons), generator
        self.shortfall = torch.ones(len(lessons))  # in nats, when last seen
        self.drawn = torch.zeros(0, dtype=torch.long)

    def draw(self, count: int, patience: Tensor | float) -> list[Lesson]:
        """`patience` is a lesson's chance when it falls short by nothing, against one when it does by a nat."""
        chances = patience + self.shortfall.clamp(0, 1)
        ranks = chances / torch.empty_like(chances).exponential_(generator=self._generator)
        self.drawn = ranks.topk(min(count, len(ranks))).indices
        return [self.lessons[index] for index in self.drawn]

    def add_drawn(self, lessons: list[Lesson]) -> list[Lesson]:
        self.drawn = torch.cat([self.drawn, len(self.lessons) + torch.arange(len(lessons))])
        self.shortfall = torch.cat([self.shortfall, torch.ones(len(lessons))])
        self.lessons += lessons
        return lessons


class Curriculum:
    def __init__(
        self,
        edits: Sequence[Lesson],
        holds: Sequence[Lesson],
        variants: Sequence[Lesson],
        neighbours: Iterator[Lesson],
        mix: Mix,
        pace: float,
        held_need: float,
        seed: int,
    ) -> None:
        generator = torch.Generator().manual_seed(seed)
        self.goals = [*edits, *holds]
        self._pools = [_Pool(lessons, generator) for lessons in (self.goals, variants, [])]
        self._unseen = neighbours
        self._need = torch.tensor([1.0] * len(edits) + [held_need] * len(holds))
        self._weights, self._waited = torch.ones(len(self.goals)), torch.zeros(len(self.goals))

        tokens = sum(lesson.case.own_tokens for lesson in edits) / len(edits)
        scale = max(1 / 8, min(1, STEP_TOKENS / tokens / (mix.goals + mix.variants + mix.neighbours)))
        # Thousands of edits hold one another in place, so their steps grow without taking more neighbours.
        crowding = max(1, math.sqrt(len(edits) / CROWD))
        self._neighbour_weight = mix.neighbour_weight * crowding
        self._goal_count = min(len(self.goals), round(mix.goals * scale * crowding))
        self._variant_count = min(len(variants), round(mix.variants * scale))
        self._neighbour_count = round(scale * min(mix.neighbours, 24 + 2 * len(edits) + len(variants)))
        self.planned_steps = math.ceil(
            max(
                LEAST_STEPS,
                pace * VISITS * float(self._need.sum()) / self._goal_count,
                VARIANT_VISITS * len(variants) / max(1, self._variant_count),
            )
        )

    def next_step(self) -> tuple[list[Lesson], Tensor]:
        """The lessons, and their weights. Half of the neighbours are new."""
        goals, variants, seen = self._pools
        # Near the end few goals fall short, and by little. They must still be drawn at once.
        pressing = self._weights * (8 * goals.shortfall).clamp(0, 1)
        taught = goals.draw(self._goal_count, self._need * (1 + self._waited / 10) / 3 + pressing)
        self._waited += 1
        self._waited[goals.drawn] = 0
        varied = variants.draw(self._variant_count, 0.1)
        new = list(islice(self._unseen, self._neighbour_count // 2))
        held = seen.draw(self._neighbour_count - len(new), 0.1) + seen.add_drawn(new)
        others = torch.tensor([1.0] * len(varied) + [self._neighbour_weight] * len(held))
        return [*taught, *varied, *held], torch.cat([self._weights[goals.drawn], others])

    def observe_step(self, slack: Tensor, most_weight: float) -> None:
        for pool, part in zip(self._pools, slack.split([len(pool.drawn) for pool in self._pools]), strict=True):
            pool.shortfall[pool.drawn] = -part
        goals = self._pools[0]
        growth = INSISTENCE ** (goals.shortfall[goals.drawn] / NEAR).clamp(0, 1)
        self._weights[goals.drawn] = (self._weights[goals.drawn] * growth).clamp(max=most_weight)

    def observe_goals(self, slack: Tensor) -> None:
        self._pools[0].shortfall = -slack
