"""Trains low-rank changes through the patched model, until the goals hold and fresh neighbours stop improving."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import Tokens
from cskspec.engine.runner import Memory, Runner
from cskspec.progress import track
from cskspec.prompts.encoder import Encoder
from cskspec.solve.change import Change, changed_by
from cskspec.solve.coordinates import Coordinates, truncated
from cskspec.solve.curriculum import Curriculum
from cskspec.solve.lessons import Lesson, assess, examine, learn

RATE = 13.5  # of the keys, before `_optimizer` divides it
WARM_UP = 4  # steps
SOFTNESS = 0.1  # Adam's epsilon in those steps, as a share of a typical gradient
LEAST_RATE = 0.08  # of the highest
LEAST_TEXT_WEIGHT, MOST_TEXT_WEIGHT = 10.0, 3000.0
STRAGGLERS = 0.01  # the share of the goals below which the rest is left to settle
SETTLING, LEAST_CALM = 0.7, 0.1
LONGEST_INTERVAL = 24  # steps between checks
TRUNKS = 4  # the commonest long system prompts take no gradient, and their states are reused
TRUNK_STEPS = 5  # for this long
MOST_WEIGHT = 8.0  # of a goal that keeps falling short
PATIENCE = 6  # checks with no better state
IMPROVEMENT = 0.9  # fresh neighbours are still improving while their loss falls below this share of the last


class Standing(NamedTuple):
    """How good a state is. Less is better, and the first field that differs decides."""

    wrong: int  # goals
    short: int  # goals that have less than half their margin
    excess: int  # by how many quarters general text is over its budget, not counting the first
    drift: float  # the mean loss of neighbours that no step has seen


class Refinement:
    def __init__(
        self,
        runner: Runner,
        encoder: Encoder,
        coordinates: Mapping[int, Coordinates],
        curriculum: Curriculum,
        fresh: Sequence[Lesson],
        text_budget: float,
    ) -> None:
        self._runner, self._encoder, self._coordinates = runner, encoder, coordinates
        self._curriculum, self._fresh, self._text_budget = curriculum, fresh, text_budget
        self._text_weight = 0.0
        trunks = Counter(filter(None, (goal.case.trunk for goal in curriculum.goals))).most_common(TRUNKS)
        self._trunks: dict[Tokens, Memory | None] = {tokens: None for tokens, _ in trunks}
        self._trunk_age = 0

    def run(self, start: Mapping[int, Change], pace: float) -> dict[int, Change]:
        """From a start in white coordinates to the best state seen, in plain ones, at the least rank that serves."""
        state = {layer: Change(*(part.clone().requires_grad_() for part in change)) for layer, change in start.items()}
        optimizer = _optimizer(state, pace)
        self._text_weight = 3 * pace * LEAST_TEXT_WEIGHT
        planned = self._curriculum.planned_steps
        interval = min(max(5, planned // 14), LONGEST_INTERVAL)
        best_state = _copy(state)
        best = last = self._check(best_state)
        caution, calm, stale = 1.0, 1.0, 0
        with track("Refining", planned) as advance:
            for step in range(1, 4 * planned + 1):
                share = min(step / WARM_UP, 1, max(LEAST_RATE, (planned - step) / (0.7 * planned)))
                for group in optimizer.param_groups:
                    group["lr"] = group["highest"] * share * caution * calm
                if self._trunk_age >= TRUNK_STEPS:
                    self._renew_trunks(state)
                self._trunk_age += 1
                sound = self._step(state, optimizer, MOST_WEIGHT / calm if step > 0.25 * planned else 1)
                advance(step <= planned)
                # While the rate is high, a check would cost time and find nothing worth keeping.
                if sound and ((planned - step) % interval or step < planned - interval):
                    continue
                now = self._check(state)
                improving = now.drift < IMPROVEMENT * last.drift
                stale = 0 if improving or now[:-1] < best[:-1] else stale + 1
                if now < best:
                    best, best_state = now, _copy(state)
                elif not sound or now.wrong > 2 * best.wrong + 0.1 * len(self._curriculum.goals) + 2:
                    _load(state, best_state)
                    optimizer.state.clear()
                    self._renew_trunks(state)
                    caution /= 2
                if step >= planned and (stale >= PATIENCE or not (best.short or best.excess or improving)):
                    break
                if step >= planned and now.short <= STRAGGLERS * len(self._curriculum.goals) and not now.excess:
                    # Among thousands of goals, each step knocks a few back. So steps shrink, but for the stragglers.
                    calm = max(calm * SETTLING, LEAST_CALM)
                last = now
            return self._plain(self._smallest(best_state, best))

    def _step(self, state: Mapping[int, Change], optimizer: torch.optim.Optimizer, most_weight: float) -> bool:
        """Whether the gradient was finite. If not, nothing was changed."""
        lessons, weights = self._curriculum.next_step()
        plain = self._plain(state)
        # Batches pass their gradients to these leaves, so that the change of coordinates runs once each way.
        leaves = {
            layer: Change(*(part.detach().requires_grad_() for part in change)) for layer, change in plain.items()
        }
        slack = learn(partial(self._assess, leaves), lessons, weights / len(lessons), self._runner.budget)
        gradients = [team.gradient_of(part) for part in _parts(leaves)]
        load, on_text = self._text_load(leaves)
        gradients = [each.add_(extra, alpha=self._text_weight) for each, extra in zip(gradients, on_text, strict=True)]
        # The weight is a Lagrange multiplier: it rises for as long as general text is over its budget.
        growth = float(load.nan_to_num(1).clamp(0.5, 4)) ** 0.06
        self._text_weight = min(max(self._text_weight * growth, LEAST_TEXT_WEIGHT), MOST_TEXT_WEIGHT)
        optimizer.zero_grad()
        torch.autograd.backward(_parts(plain), gradients)
        if not torch.nn.utils.clip_grad_norm_(_parts(state), 2.0).isfinite():
            return False
        _soften(optimizer)
        optimizer.step()
        self._curriculum.observe_step(slack, most_weight)
        return True

    @torch.no_grad()
    def _check(self, state: Mapping[int, Change]) -> Standing:
        goals = self._curriculum.goals
        plain = self._plain(state)
        self._renew_trunks(state)
        losses, slack = examine(partial(self._assess, plain), [*goals, *self._fresh], self._runner.budget)
        slack, drift = slack[: len(goals)], losses[len(goals) :].sum() / max(1, len(self._fresh))
        self._curriculum.observe_goals(slack)
        excess = (4 * self._text_load(plain)[0].nan_to_num(1e9) - 5).clamp(0, 1e9).ceil()
        margins = torch.tensor([goal.margin for goal in goals])
        return Standing(int((slack < -margins).sum()), int((slack < -margins / 2).sum()), int(excess), float(drift))

    def _assess(self, plain: Mapping[int, Change], batch: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
        with self._runner.behind(self._trunks.get(batch[0].case.trunk)):
            return assess(self._runner, self._encoder, plain, batch)

    @torch.no_grad()
    def _renew_trunks(self, state: Mapping[int, Change]) -> None:
        self._trunk_age = 0
        for tokens in self._trunks:
            with changed_by(self._runner, self._plain(state)):
                self._trunks[tokens] = self._runner.memory_of(tokens)

    @torch.no_grad()
    def _text_load(self, plain: Mapping[int, Change]) -> tuple[Tensor, list[Tensor]]:
        """The divergence on general text as a share of its budget, and the divergence's gradients."""
        costs, gradients = zip(
            *(self._coordinates[layer].text_cost(each) for layer, each in plain.items()), strict=True
        )
        return torch.stack(costs).sum() / self._text_budget, list(chain(*gradients))

    def _smallest(self, state: dict[int, Change], standing: Standing) -> dict[int, Change]:
        """Halve the rank for as long as that costs no goal, and the neighbours next to nothing."""
        while (rank := _rank(state) // 2) >= 1:
            smaller = {layer: truncated(change, rank) for layer, change in state.items()}
            now = self._check(smaller)
            if now[:-1] > standing[:-1] or IMPROVEMENT * now.drift > standing.drift:
                break
            state = smaller
        return state

    def _plain(self, state: Mapping[int, Change]) -> dict[int, Change]:
        return {layer: self._coordinates[layer].plain(change) for layer, change in state.items()}


def _optimizer(state: Mapping[int, Change], pace: float) -> torch.optim.Optimizer:
    """Adam moves every number by about its rate, so rates are divided by how many numbers pull together."""
    (width, rank), key_width = (first := next(iter(state.values()))).values.shape, first.keys.shape[1]
    groups = [
        {
            "params": [change.keys for change in state.values()],
            "highest": RATE * pace * width**0.5 / (key_width * rank * len(state)),
        },
        {"params": [change.values for change in state.values()], "highest": 0.015 / width**0.5},
    ]
    return torch.optim.Adam(groups, betas=(0.75, 0.99), fused=True)


def _soften(optimizer: torch.optim.Optimizer) -> None:
    """At first Adam follows the gradient's sign. Near zero, rounding would decide it, and runs would drift apart."""
    for group in optimizer.param_groups:
        group["eps"] = 1e-8
        if optimizer.state[group["params"][0]].get("step", 0) < WARM_UP:
            gradients = [part.grad for part in group["params"]]
            typical = torch.nn.utils.get_total_norm(gradients) / sum(each.numel() for each in gradients) ** 0.5
            group["eps"] += SOFTNESS * float(typical)


def _parts(state: Mapping[int, Change]) -> list[Tensor]:
    return [part for change in state.values() for part in change]


def _rank(state: Mapping[int, Change]) -> int:
    return max(len(change.keys) for change in state.values())


def _copy(state: Mapping[int, Change]) -> dict[int, Change]:
    return {layer: Change(*(part.detach().clone() for part in change)) for layer, change in state.items()}


@torch.no_grad()
def _load(state: Mapping[int, Change], saved: Mapping[int, Change]) -> None:
    for part, value in zip(_parts(state), _parts(saved), strict=True):
        part.copy_(value)
