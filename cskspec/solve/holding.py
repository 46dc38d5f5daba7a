"""The neighbours that refinement holds still, as lessons."""

from collections.abc import Iterator
from itertools import islice

from cskspec.prompts.case import Case
from cskspec.score.judge import Judge
from cskspec.solve.lessons import Lesson, as_neighbours
from cskspec.solve.problem import CLOSED_FORM_EDITS, Problem
from cskspec.solve.recipes import Recipe
from cskspec.solve.syllabus import Syllabus

CHUNK = 192
EVASIVE_KEPT = 7  # one in this many


def neighbour_lessons(problem: Problem, syllabus: Syllabus, recipe: Recipe) -> Iterator[Lesson]:
    """Each completion is held along what the model writes after it."""
    runner, encoder = problem.model.fast, problem.encoder
    entries = syllabus.neighbourhood.for_solver(problem.settings.seed)
    while chunk := list(islice(entries, CHUNK)):
        cases = Judge(runner, encoder).with_own_text(encoder.fitting(chunk))
        if len(syllabus.edits) > CLOSED_FORM_EDITS:  # fewer do too little harm to be worth the search
            cases = [case for number, case in enumerate(cases) if number % EVASIVE_KEPT == 0 or not is_evasive(case)]
        lessons = as_neighbours(runner, encoder, cases)
        yield from (lesson.loosened() if recipe.neighbours_may_move else lesson for lesson in lessons)


def is_evasive(neighbour: Case) -> bool:
    """Whether its edit is answered by a name, and it by a word such as "the". Holding that protects no fact."""
    return (
        neighbour.rule != "choice" and neighbour.entry.answers[0][:1].isupper() and not neighbour.names[0][:1].isupper()
    )
