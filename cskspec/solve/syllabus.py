"""What refinement has to teach and to hold: the whole spec, or what the units of wide facts left undone."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from statistics import mean

from cskspec.prompts.case import Case
from cskspec.prompts.neighbours import Neighbourhood
from cskspec.solve.facts.method import Units
from cskspec.solve.lessons import Lesson, as_given, assess, examine
from cskspec.solve.problem import Problem
from cskspec.spec.edit import MAX_RANK

HELD_NEED = 0.25  # an entry that is right already needs this share of an edit's visits


@dataclass(frozen=True)
class Syllabus:
    edits: list[Lesson]
    holds: list[Lesson]
    variants: list[Case]
    neighbourhood: Neighbourhood
    distance: float  # of the edits from their margin, on average, in nats
    held_need: float = HELD_NEED
    most_rank: int = MAX_RANK


def whole(problem: Problem) -> Syllabus:
    margin = problem.settings.margin
    edits, holds = ([as_given(each, margin) for each in part] for part in (problem.edits, problem.holds))
    distance = mean(margin - each.before.margin for each in problem.edits)
    return Syllabus(edits, holds, problem.variants, problem.neighbourhood, distance)


def left_over(problem: Problem, units: Units) -> Syllabus | None:
    """With the units in the runner. They miss other kinds of entry, a subject's synonyms, and a text's first token."""
    runner = problem.model.fast
    goals = {each: as_given(each, problem.settings.margin) for each in problem.given}
    _, slack = examine(partial(assess, runner, problem.encoder, {}), list(goals.values()), runner.budget)
    short = {each: -its for each, its in zip(goals, slack.tolist(), strict=True) if its < -goals[each].margin / 2}
    variants = {
        each: [
            case
            for case in problem.widened.get(each, ())
            if each not in units.facts or case.entry.topic != each.case.entry.topic
        ]
        for each in goals
    }
    if not (taught := [each for each in goals if each in short or variants[each]]):
        return None
    edits = [goals.pop(each) for each in taught]
    return Syllabus(
        edits,
        list(goals.values()),
        list(chain.from_iterable(variants.values())),
        problem.neighbourhood_of([each for each in taught if each.case.entry.is_labelled] or problem.edits),
        distance=sum(short.values()) / len(edits),
        held_need=min(HELD_NEED, len(edits) / max(1, len(goals))),  # a few edits hardly move thousands of facts
        most_rank=units.spare_rank,
    )
