"""The lessons that `scope: wide` adds: fixed variants, and for facts, drills that are never the same twice."""

from collections.abc import Sequence
from dataclasses import replace

from cskspec.prompts.drills import Drills
from cskspec.solve.lessons import Lesson
from cskspec.solve.problem import Problem

PREFIXES = 400
DRILLS = 48  # where facts are few, each is drilled several times in a step
MOST_COPIES = 8
DRILL_VISITS, VARIANT_VISITS = 24, 2.5  # to each, as planned


class Variation:
    def __init__(self, problem: Problem, margin: float) -> None:
        self._encoder, facts = problem.encoder, problem.facts
        copies = min(MOST_COPIES, max(1, DRILLS // max(1, len(facts))))
        self._facts = {
            Lesson(each.case, margin): (each.taught, [case.entry for case in problem.widened[each]])
            for each in facts
            for _ in range(copies)
        }
        others = (each for each in problem.given if each not in facts)
        self.lessons = [
            *self._facts,
            *(Lesson(case, margin) for each in others for case in problem.widened.get(each, ())),
        ]
        self.visits = DRILL_VISITS * len(self._facts) + VARIANT_VISITS * (len(self.lessons) - len(self._facts))
        prefixes = problem.corpus.prefixes(PREFIXES) if facts else []
        self._drills = Drills([each.case.entry for each in problem.given], prefixes, problem.settings.seed)

    def anew(self, lessons: Sequence[Lesson]) -> list[Lesson]:
        """`lessons`, with a drill in the place of each fact."""
        if not (facts := [lesson for lesson in lessons if lesson in self._facts]):
            return list(lessons)
        cases = self._encoder.any_length(self._drills.draw([self._facts[fact] for fact in facts]))
        drills = {
            # A model attends to its first token whatever that is, so a change there says little about a subject.
            fact: replace(fact, case=case, at_subject=case.spans["subject"][-1] > 0)
            for fact, case in zip(facts, cases, strict=True)
            if self._encoder.fits(case)
        }
        return [drills.get(lesson, lesson) for lesson in lessons]
