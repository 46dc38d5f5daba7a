"""What refinement teaches, and the loss of each lesson."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, pad

from cskspec.engine import team
from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import TOLERANCE, Judge
from cskspec.score.readout import CaseBatch, case_batches
from cskspec.solve.anchors import divergences

OVERSHOOT = 2.0  # the loss aims past the margin, since it gets flat near its goal


@dataclass(frozen=True, eq=False)
class Lesson:
    """Either a goal, whose answer must lead by `margin`, or a neighbour, which must stay as it is in `base`."""

    case: Case
    margin: float = 0.0
    base: Tensor | None = None  # a choice's leads, [options]; else the head's input at each token, [tokens, width]


@torch.no_grad()
def as_neighbours(runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> list[Lesson]:
    """Lessons that hold the cases to what `runner` says now."""
    cases = Judge(runner, encoder).with_own_text(cases)

    def one_batch(batch: list[int]) -> list[tuple[int, Tensor]]:
        chosen = CaseBatch(runner, encoder, [cases[index] for index in batch])
        if chosen.cases[0].rule == "choice":
            best, wanted = (scores := chosen.scores()).max(1, keepdim=True)
            leads = (best - scores.scatter(1, wanted, -torch.inf)).cpu()
            return list(zip(wanted.flatten().tolist(), leads, strict=True))
        states = chosen.states()[chosen.texts][chosen.texts.rows].cpu()
        return [(0, part) for part in states.split([len(case.answer) for case in chosen.cases])]

    batches = alike_batches([Lesson(case) for case in cases], runner.budget)
    found = zip(batches, team.each(one_batch, batches), strict=True)
    lessons = {
        index: Lesson(replace(cases[index], wanted=wanted), base=base[: len(cases[index].scored[0]) if base.ndim > 1 else len(cases[index].options)])
        for batch, results in found
        for index, (wanted, base) in zip(batch, results, strict=True)
    }
    return [lessons[index] for index in range(len(cases))]


def alike_batches(lessons: Sequence[Lesson], budget: int) -> list[list[int]]:
    """Indices, in batches that `assess` can take."""
    groups: dict[object, list[int]] = {}
    for index, lesson in enumerate(lessons):
        groups.setdefault(lesson.case.rule == "choice" or (lesson.base is None,), []).append(index)
    return [
        [group[index] for index in batch]
        for group in groups.values()
        for batch in case_batches([lessons[index].case for index in group], budget)
    ]


def assess(runner: Runner, encoder: Encoder, lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    """Each lesson's loss, and for a goal how far it is past its margin."""
    batch = CaseBatch(runner, encoder, [lesson.case for lesson in lessons])
    margins = torch.tensor([lesson.margin for lesson in lessons], device=runner.device)
    if lessons[0].case.rule == "choice":
        return _choices(batch, lessons, margins)
    if lessons[0].base is None:
        return _text_goals(batch, margins)
    readout = batch.texts
    base = torch.cat([lesson.base for lesson in lessons if lesson.base is not None]).to(runner.device)
    losses = readout.per_answer(TEXT_WEIGHT * divergences(runner, base, batch.states()[readout][readout.rows]))
    return losses, torch.zeros_like(losses)


TEXT_WEIGHT = 4.0


def _choices(batch: CaseBatch, lessons: Sequence[Lesson], margins: Tensor) -> tuple[Tensor, Tensor]:
    leads = batch.leads()  # [lessons, options]
    rival = leads.isfinite()
    is_goal = torch.tensor([[lesson.base is None] for lesson in lessons], device=leads.device)
    nothing = torch.zeros(0)
    bases = [nothing if lesson.base is None else lesson.base for lesson in lessons]
    base = torch.stack([pad(each, (0, leads.shape[1] - len(each))) for each in bases]).to(leads.device)
    finite = leads.where(rival, 0.0)
    errors = torch.where(is_goal, (OVERSHOOT * margins[:, None] - finite).relu(), finite - base).where(rival, 0.0)
    return huber_loss(errors, torch.zeros_like(errors), reduction="none").sum(1), leads.detach().amin(1) - margins


def _text_goals(batch: CaseBatch, margins: Tensor) -> tuple[Tensor, Tensor]:
    """Each token's log-probability is raised, against all its rivals at once, for as long as it falls short."""
    readout = batch.texts
    states = batch.states()[readout]
    now = readout.log_probabilities(states)
    with torch.no_grad():
        leads, wanted = readout.leads(states), margins[readout.owners]
        baseline = [value for case in batch.cases for value in case.baseline or [torch.nan] * len(case.answer)]
        drift = now - torch.tensor(baseline, device=now.device)
        steady = ~drift.isnan()
        # A steady token may use up half of its tolerance, which leaves the rest for rounding.
        slack = torch.where(steady, leads.minimum(drift) + TOLERANCE / 2, leads - wanted)
        shortfall = torch.where(steady, 3 * (TOLERANCE / 2 - slack), OVERSHOOT * wanted - leads).clamp(min=0)
    # The gradient is that of a Huber loss on the shortfall, and so is the value.
    value = huber_loss(shortfall, torch.zeros_like(shortfall), reduction="none")
    losses = value - shortfall.clamp(max=1) * (now - now.detach())
    return readout.per_answer(losses), readout.per_answer(slack, "amin")
