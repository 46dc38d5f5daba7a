"""What refinement teaches, and the loss of each lesson."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss, pad

from cskspec.engine import team
from cskspec.engine.forest import Forest, Tokens
from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.baseline import Scored
from cskspec.score.judge import TOLERANCE
from cskspec.score.readout import CaseBatch, Readout, case_batches
from cskspec.solve.anchors import divergences
from cskspec.solve.change import Change, changed_by

OVERSHOOT = 2.0  # the loss aims past the margin, since it gets flat near its goal
TEXT_WEIGHT = 3.0  # makes a divergence comparable to the loss of a choice's lead


@dataclass(frozen=True, eq=False)
class Lesson:
    """Either a goal, whose answer must lead by `margin`, or a neighbour, which must stay as it is in `base`."""

    case: Case
    margin: float = 0.0
    base: Tensor | None = None  # a choice's leads, [options]; else the head's input at each token, [tokens, width]

    def loosened(self) -> "Lesson":
        """A choice that may move, as long as it keeps its lead up to one nat."""
        if self.base is None or self.case.rule != "choice":
            return self
        return Lesson(self.case, min(float(self.base.min()), 1.0) / OVERSHOOT)


Assess = Callable[[Sequence[Lesson]], tuple[Tensor, Tensor]]  # as `assess`, with the changes given


def as_given(entry: Scored, margin: float) -> Lesson:
    """One that is right already keeps the margin it has, up to an edit's; but enough that rounding cannot tip it."""
    if entry.is_edit:
        return Lesson(entry.case, margin)
    return Lesson(entry.case, 0.0 if entry.case.rule == "steady" else min(max(entry.before.margin, margin / 2), margin))


@torch.no_grad()
def as_neighbours(runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> list[Lesson]:
    """Lessons that hold the cases to what `runner` says now: among their choices, or along their answers."""

    def one_batch(batch: list[int]) -> list[tuple[int, Tensor]]:
        """For each case: the option that the model prefers, and `Lesson.base`."""
        chosen = CaseBatch(runner, encoder, [cases[index] for index in batch])
        if chosen.cases[0].rule != "choice":
            states = chosen.states()[chosen.texts][chosen.texts.rows].cpu()
            return [(0, part.clone()) for part in states.split([len(case.answer) for case in chosen.cases])]
        scores = chosen.scores().cpu()
        best, preferred = scores.max(1, keepdim=True)
        leads = best - scores.scatter(1, preferred, -torch.inf)
        return list(zip(preferred.flatten().tolist(), map(Tensor.clone, leads), strict=True))

    found = team.in_batches(one_batch, alike_batches([Lesson(case) for case in cases], runner.budget))
    return [Lesson(replace(case, wanted=wanted), base=base) for case, (wanted, base) in zip(cases, found, strict=True)]


def alike_batches(lessons: Sequence[Lesson], budget: int) -> list[list[int]]:
    """Indices, in batches that `assess` can take, each with one trunk."""
    groups: dict[tuple[bool, Tokens], list[int]] = {}
    for index, lesson in enumerate(lessons):
        groups.setdefault((lesson.case.rule == "choice", lesson.case.trunk), []).append(index)
    return [
        [group[index] for index in batch]
        for group in groups.values()
        for batch in case_batches([lessons[index].case for index in group], budget)
    ]


def learn(assessing: Assess, lessons: Sequence[Lesson], weights: Tensor, budget: int) -> Tensor:
    """Pass this process's share of the weighted losses back to the changes, and give every lesson's slack."""
    mine = list(team.share(range(len(lessons))))
    slack = torch.zeros(len(lessons))
    for batch in alike_batches([lessons[index] for index in mine], budget):
        indices = [mine[index] for index in batch]
        losses, margins = assessing([lessons[index] for index in indices])
        (losses @ weights[indices].to(losses.device)).backward()
        slack[indices] = margins.cpu()
    return team.summed(slack)


@torch.no_grad()
def examine(assessing: Assess, lessons: Sequence[Lesson], budget: int) -> tuple[Tensor, Tensor]:
    """The losses and slack of any number of lessons. One that the model cannot compute is far from its goal."""

    def one_batch(batch: list[int]) -> list[list[float]]:
        return torch.stack(assessing([lessons[index] for index in batch]), dim=1).tolist()

    losses, slack = torch.tensor(team.in_batches(one_batch, alike_batches(lessons, budget))).T
    return losses.nan_to_num(1e9), slack.nan_to_num(-1e9)


def assess(
    runner: Runner, encoder: Encoder, changes: Mapping[int, Change], lessons: Sequence[Lesson]
) -> tuple[Tensor, Tensor]:
    """Each lesson's loss, and its slack: how far a goal is past its margin, or minus a neighbour's loss."""
    if lessons[0].case.rule == "choice":
        with changed_by(runner, changes):
            return _choices(CaseBatch(runner, encoder, [lesson.case for lesson in lessons]), lessons)

    # Goals and neighbours share one pass, and so a long system prompt.
    forest, order, parts = Forest(), [], []
    for measure, is_goal in ((_text_goals, True), (_text_neighbours, False)):
        if indices := [index for index, lesson in enumerate(lessons) if (lesson.base is None) == is_goal]:
            readout, its = Readout(runner, encoder), [lessons[index] for index in indices]
            for lesson in its:
                readout.add(forest, forest.add(lesson.case.prompt)[-1], lesson.case.answer)
            order += indices
            parts.append((measure, readout, its))
    nodes = [readout.nodes for _, readout, _ in parts]
    with changed_by(runner, changes):
        states = runner.states(forest, np.concatenate(nodes)).split([len(each) for each in nodes])
    found = [measure(runner, readout, part, its) for (measure, readout, its), part in zip(parts, states, strict=True)]
    losses, slack = (torch.cat(each)[np.argsort(order)] for each in zip(*found, strict=True))
    return losses, slack


def _choices(batch: CaseBatch, lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    leads = batch.leads()  # [lessons, options]
    margins = leads.new_tensor([lesson.margin for lesson in lessons])
    rival = leads.isfinite()
    is_goal = torch.tensor([[lesson.base is None] for lesson in lessons], device=leads.device)
    nothing = torch.zeros(0)
    bases = [nothing if lesson.base is None else lesson.base for lesson in lessons]
    base = torch.stack([pad(each, (0, leads.shape[1] - len(each))) for each in bases]).to(leads.device)  # or cropped
    finite = leads.where(rival, 0.0)
    errors = torch.where(is_goal, (OVERSHOOT * margins[:, None] - finite).relu(), finite - base).where(rival, 0.0)
    losses = huber_loss(errors, torch.zeros_like(errors), reduction="none").sum(1)
    return losses, torch.where(is_goal[:, 0], leads.amin(1) - margins, -losses).detach()


def _text_neighbours(
    runner: Runner, readout: Readout, states: Tensor, lessons: Sequence[Lesson]
) -> tuple[Tensor, Tensor]:
    base = torch.cat([lesson.base for lesson in lessons if lesson.base is not None]).to(runner.device)
    losses = readout.per_answer(TEXT_WEIGHT * divergences(runner, base, states[readout.rows]))
    return losses, -losses.detach()


def _text_goals(runner: Runner, readout: Readout, states: Tensor, lessons: Sequence[Lesson]) -> tuple[Tensor, Tensor]:
    """Each token's log-probability is raised, against all its rivals at once, for as long as it falls short."""
    cases = [lesson.case for lesson in lessons]
    margins = torch.tensor([lesson.margin for lesson in lessons], device=runner.device)
    now = readout.log_probabilities(states)
    with torch.no_grad():
        leads, wanted = readout.leads(states), margins[readout.owners]
        baseline = [value for case in cases for value in case.baseline or [torch.nan] * len(case.answer)]
        drift = now - torch.tensor(baseline, device=now.device)
        steady = ~drift.isnan()
        # A steady token may use up half of its tolerance, which leaves the rest for rounding.
        slack = torch.where(steady, leads.minimum(drift) + TOLERANCE / 2, leads - wanted)
        shortfall = torch.where(steady, 3 * (TOLERANCE / 2 - slack), OVERSHOOT * wanted - leads).clamp(min=0)
    # The gradient is that of a Huber loss on the shortfall, and so is the value.
    value = huber_loss(shortfall, torch.zeros_like(shortfall), reduction="none")
    losses = value - shortfall.clamp(max=1) * (now - now.detach())
    return readout.per_answer(losses), readout.per_answer(slack, "amin")
