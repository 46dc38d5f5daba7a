"""Trains what the units write. Each acts on its own subjects alone, so each learns and stops by itself."""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from cskspec.engine import team
from cskspec.progress import track
from cskspec.prompts.drills import Drills
from cskspec.solve.change import Change
from cskspec.solve.facts.detectors import FIRING
from cskspec.solve.facts.groups import Group
from cskspec.solve.lessons import Lesson, as_given, as_neighbours, assess, learn
from cskspec.solve.problem import Problem

ROUNDS = 16  # of drills, for every unit
EXTRA_ROUNDS = 80  # at most, for units whose entries still fall short
DRILLS, MOST_COPIES = 64, 16  # where units are few, each is drilled several times in a round
RATE = 0.33  # a step moves the text after a subject by about half its square, in nats
LATE_RATE = 0.4  # of that, in the extra rounds
POWER, DAMPING = 0.5, 0.1  # of the gradients' whitening
REACH = 1.5  # times `margin`, for drills
HOLDING = 0.2  # the weight of the words between a subject and its answer


class Values:
    def __init__(
        self,
        problem: Problem,
        groups: Sequence[Group],
        units: Mapping[int, Tensor],
        gradients: Mapping[int, Tensor],
        prefixes: Sequence[str],
    ) -> None:
        """The groups have the `units` of each layer in turn. `gradients` are the statistics of general text."""
        self._runner, self._encoder, self._groups = problem.model.fast, problem.encoder, groups
        self._margin, self._draws = problem.settings.margin, random.Random(problem.settings.seed)
        self._drills = Drills([each.case.entry for each in problem.given], prefixes, problem.settings.seed)
        device, key_width = self._runner.device, self._runner.key_width()
        self._keys = {layer: one_hot(each, key_width).to(device) / FIRING for layer, each in units.items()}
        self._bases = {layer: _basis(gradients[layer]).to(device) for layer in units}
        self._white = torch.zeros(len(groups), self._runner.width, device=device, requires_grad=True)
        self._optimizer = torch.optim.Adam([self._white], betas=(0.75, 0.99))

    def train(self) -> dict[int, Change]:
        """The runner must have the detectors in place, and the units' columns empty."""
        everyone = range(len(self._groups))
        with track("Teaching the facts", ROUNDS + 1) as advance:
            for done in range(ROUNDS):
                self._learn(*self._drilled())
                self._move(everyone, min(1, 2 - 2 * done / ROUNDS))
                advance(1)
            short: Sequence[int] = everyone
            for _ in range(EXTRA_ROUNDS):
                if not (short := self._catch_up(short)):
                    break
            advance(1)
        return self._changes(self._white.detach())

    def _drilled(self) -> tuple[list[Lesson], list[Lesson]]:
        """A round's goals, and the lessons that hold the rest of each drill as the base model has it."""
        copies, facts = min(MOST_COPIES, max(1, DRILLS // len(self._groups))), []
        for group in self._groups:
            # What a unit learns from one of its subjects mostly serves the others.
            count = math.ceil(len(group.facts) ** 0.5)
            drawn = self._draws.sample(list(group.facts), count)
            facts += [(fact.taught, group.facts[fact]) for fact in drawn] * copies
        size = DRILLS  # each draw has prefixes of its own
        entries = chain.from_iterable(self._drills.draw(facts[at : at + size]) for at in range(0, len(facts), size))
        drills = self._encoder.fitting(list(entries))
        middles = [
            replace(case, prompt=case.prompt[:end], options=(case.prompt[end:],), wanted=0)
            for case in drills
            if (end := case.spans["subject"].stop) < len(case.prompt)
        ]
        bystanders = dict.fromkeys(each for group in self._groups for each in group.bystanders)
        goals = [Lesson(case, REACH * self._margin) for case in drills]
        goals += [as_given(each, self._margin) for each in bystanders]
        return goals, as_neighbours(self._runner, self._encoder, middles)

    def _catch_up(self, numbers: Sequence[int]) -> list[int]:
        """A step on the entries as they are written. Gives the groups that needed it."""
        entries = {number: self._groups[number].within_reach for number in numbers}
        distinct = list(dict.fromkeys(chain.from_iterable(entries.values())))
        slack = dict(zip(distinct, self._learn([as_given(each, self._margin) for each in distinct], []), strict=True))
        short = [number for number in numbers if any(slack[each] < 0 for each in entries[number])]
        self._move(short, LATE_RATE)
        return short

    def _learn(self, goals: list[Lesson], held: list[Lesson]) -> list[float]:
        """Leaves the gradient, and gives each lesson's slack."""
        plain = self._changes(self._white)
        leaves = {layer: Change(values.detach().requires_grad_(), keys) for layer, (values, keys) in plain.items()}
        weights = torch.tensor([1.0] * len(goals) + [HOLDING] * len(held))
        slack = learn(partial(assess, self._runner, self._encoder, leaves), goals + held, weights, self._runner.budget)
        self._optimizer.zero_grad()
        gradients = [team.gradient_of(each.values).nan_to_num(0, 0, 0) for each in leaves.values()]
        torch.autograd.backward([each.values for each in plain.values()], gradients)
        return slack.tolist()

    @torch.no_grad()
    def _move(self, numbers: Sequence[int], rate: float) -> None:
        before, moving = self._white.clone(), torch.zeros_like(self._white, dtype=torch.bool)
        moving[list(numbers)] = True
        self._optimizer.param_groups[0]["lr"] = rate * RATE / self._runner.width**0.5
        self._optimizer.step()
        self._white.copy_(self._white.where(moving, before))

    def _changes(self, white: Tensor) -> dict[int, Change]:
        parts = white.split([len(keys) for keys in self._keys.values()])
        return {
            layer: Change(self._bases[layer] @ part.T, keys)
            for (layer, keys), part in zip(self._keys.items(), parts, strict=True)
        }


def _basis(gradients: Tensor) -> Tensor:
    """In it, steps are small in the directions that general text depends on most."""
    variances, directions = torch.linalg.eigh(gradients)
    mean = variances.mean().clamp(min=1e-30)
    basis: Tensor = (directions * (variances.clamp(min=0) / mean + DAMPING) ** -POWER) @ directions.T / mean.sqrt()
    return basis
