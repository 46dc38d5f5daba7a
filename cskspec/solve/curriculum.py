"""Chooses the lessons of each step of refinement."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor

from cskspec.solve.lessons import Lesson

K = dict(goals=48, neighbours=96, visits=14, hold=1.0, grow=1.3, variants=64, vw=0.6, fresh=0.5, least=40, rate=13.5, warm=1.0, text=3.0, cfr=8, budget=0.004, gs=0.25, gg=0.3, damp=0.1, pw=0.6, stop=0, batch=1, tgt=0.4, cfw=0.1, vvisits=1.5)
STEP_TOKENS = 1600  # long prompts make for fewer lessons in a step


class Curriculum:
    """Goals come more often, and weigh more, for as long as they fall short. Neighbours come fresh, then once again."""

    def __init__(
        self, edits: Sequence[Lesson], holds: Sequence[Lesson], variants: Sequence[Lesson], neighbours: Iterator[Lesson], seed: int
    ) -> None:
        self.goals = [*edits, *holds]
        self._variants, self._neighbours = variants, neighbours
        self._seen: list[Lesson] = []
        self._random = torch.Generator().manual_seed(seed)
        self._need = torch.tensor([1.0] * len(edits) + [0.25] * len(holds))
        self._slack = torch.tensor([-1.0] * len(edits) + [0.0] * len(holds))
        self._weights, self._waited = torch.ones(len(self.goals)), torch.zeros(len(self.goals))
        self._variant_slack = -torch.ones(len(variants))
        self._chosen = self._chosen_variants = torch.zeros(0, dtype=torch.long)

        tokens = sum(lesson.case.own_tokens for lesson in edits) / len(edits)
        scale = max(1 / 8, min(1, STEP_TOKENS / tokens / (K["goals"] + K["neighbours"])))
        self._goal_count = min(len(self.goals), round(K["goals"] * scale))
        self._variant_count = min(len(variants), round(K["variants"] * scale))
        self._neighbour_count = round(scale * min(K["neighbours"], 24 + 4 * len(edits)))
        visits = K["visits"] * float(self._need.sum()) / self._goal_count
        variant_visits = K["vvisits"] * len(variants) / max(1, self._variant_count)
        self.planned_steps = math.ceil(max(K["least"], visits, variant_visits))

    def next_step(self) -> tuple[list[Lesson], Tensor]:
        """The goals first, and each lesson's weight."""
        urgency = self._need * (1 + 0.1 * self._waited) + 3 * (-self._slack).clamp(0, 1) + 0.3 * (self._weights - 1)
        self._chosen = self._draw(urgency, self._goal_count)
        self._waited += 1
        self._waited[self._chosen] = 0
        self._chosen_variants = self._draw(0.1 + (-self._variant_slack).clamp(0, 1), self._variant_count)
        variants = [self._variants[index] for index in self._chosen_variants]
        fresh = list(islice(self._neighbours, round(self._neighbour_count * K["fresh"])))
        again = self._some(self._seen, self._neighbour_count - len(fresh))
        self._seen += fresh
        others = torch.tensor([K["vw"]] * len(variants) + [K["hold"]] * len(fresh + again))
        lessons = [*(self.goals[index] for index in self._chosen), *variants, *fresh, *again]
        return lessons, torch.cat([self._weights[self._chosen], others])

    def observe_step(self, slack: Tensor, *, insist: bool) -> None:
        slack, variant_slack = slack[: len(self._chosen)], slack[len(self._chosen) :][: self._variant_count]
        self._variant_slack[self._chosen_variants] = variant_slack
        self._slack[self._chosen] = slack
        if insist:
            factors = torch.where(slack < 0, K["grow"], 1.0)
            self._weights[self._chosen] = (self._weights[self._chosen] * factors).clamp(max=8)

    def observe_all(self, slack: Tensor) -> None:
        self._slack = slack.clone()

    def _draw(self, urgency: Tensor, count: int) -> Tensor:
        """`count` different indices, each with a chance that follows its urgency."""
        return (urgency / torch.empty_like(urgency).exponential_(generator=self._random)).topk(count).indices

    def _some(self, lessons: Sequence[Lesson], count: int) -> list[Lesson]:
        if len(lessons) <= count:
            return list(lessons)
        return [lessons[index] for index in torch.randint(len(lessons), (count,), generator=self._random)]
