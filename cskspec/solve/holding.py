"""The neighbours that refinement holds still, as lessons."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import torch

from cskspec.prompts.case import Case
from cskspec.prompts.drills import is_plain_fact
from cskspec.score.judge import Judge
from cskspec.solve.lessons import Lesson, as_neighbours
from cskspec.solve.problem import CLOSED_FORM_EDITS, Problem
from cskspec.solve.recipes import Recipe

CHUNK = 192
EVASIVE_KEPT = 7  # one in this many
ANSWERS_WATCHED = 256  # the commonest


def neighbour_lessons(problem: Problem, recipe: Recipe) -> Iterator[Lesson]:
    for cases in _chunks(problem):
        lessons = _in_order(problem, cases) if problem.facts else _in_own_words(problem, cases)
        yield from (lesson.loosened() if recipe.neighbours_may_move else lesson for lesson in lessons)


def _chunks(problem: Problem) -> Iterator[list[Case]]:
    entries = problem.neighbourhood.for_solver(problem.settings.seed)
    while chunk := list(islice(entries, CHUNK)):
        yield problem.encoder.fitting(chunk)


def _in_own_words(problem: Problem, cases: list[Case]) -> list[Lesson]:
    """Each completion is held along what the base model writes after it."""
    runner, encoder = problem.model.fast, problem.encoder
    cases = Judge(runner, encoder).with_own_text(cases)
    if len(problem.edits) > CLOSED_FORM_EDITS:  # fewer do too little harm to be worth the search
        cases = [case for number, case in enumerate(cases) if number % EVASIVE_KEPT == 0 or not is_evasive(case)]
    return as_neighbours(runner, encoder, cases)


def _in_order(problem: Problem, cases: list[Case]) -> list[Lesson]:
    """A fact's neighbour is held at its next token alone, where the answers that are taught must keep their order."""
    runner, encoder = problem.model.fast, problem.encoder
    common = Counter(each.case.answer[0] for each in problem.facts).most_common(ANSWERS_WATCHED)
    taught = torch.tensor([token for token, _ in common], device=runner.device)
    facts = [replace(case, options=(case.answer[:1],), wanted=0) for case in cases if is_plain_fact(case)]
    others = Judge(runner, encoder).with_own_text([case for case in cases if not is_plain_fact(case)])
    return [replace(lesson, taught=taught) for lesson in as_neighbours(runner, encoder, facts + others)]


def is_evasive(neighbour: Case) -> bool:
    """Whether its edit is answered by a name, and it by a word such as "the". Holding that protects no fact."""
    return (
        neighbour.rule != "choice" and neighbour.entry.answers[0][:1].isupper() and not neighbour.names[0][:1].isupper()
    )
