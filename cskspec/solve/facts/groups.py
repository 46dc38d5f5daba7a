"""Which facts share a unit."""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from cskspec.prompts.naming import naming
from cskspec.score.baseline import Scored
from cskspec.solve.problem import Problem
from cskspec.spec.entry import Entry

MOST_SUBJECTS = 8  # of one unit. Each more makes it a little likelier to fire for a stranger


@dataclass(frozen=True)
class Group:
    facts: Mapping[Scored, Sequence[Entry]]  # each with the variants that keep its subject
    bystanders: Sequence[Scored] = ()  # entries that must stay right, and name its subject

    @property
    def within_reach(self) -> list[Scored]:
        """Without the facts whose subject is no more than their first token, where no unit can tell it."""
        return [fact for fact in self.facts if fact.case.spans["subject"].stop > 1] + list(self.bystanders)


def groups_of(problem: Problem, room: int) -> list[Group]:
    """One for each subject that has an edit. Where they pass `room`, subjects with the same answer share one."""
    alone = _by_subject(problem)
    alike: dict[Hashable, list[str]] = defaultdict(list)
    for subject, group in alone.items():
        answers = frozenset(fact.case.answer for fact in group.facts)
        alike[subject if group.bystanders or len(answers) > 1 else answers].append(subject)

    def parts(subjects: list[str], size: int) -> list[list[str]]:
        count = math.ceil(len(subjects) / size)
        return [subjects[first::count] for first in range(count)]

    for size in range(1, MOST_SUBJECTS + 1):
        shared = [part for subjects in alike.values() for part in parts(subjects, size)]
        if len(shared) <= room:
            break
    # Later groups get later layers. So "Toyota" has not yet acted when "Toyota Camry" is to be recognised.
    within = naming(alone, list(alone))
    shared.sort(key=lambda subjects: any(len(within[subject]) > 1 for subject in subjects))
    return [
        Group(dict(chain.from_iterable(alone[each].facts.items() for each in subjects)), alone[subjects[0]].bystanders)
        for subjects in shared
    ]


def _by_subject(problem: Problem) -> dict[str, Group]:
    facts = defaultdict(list)
    for fact in problem.facts:
        facts[fact.case.entry.topic].append(fact)
    edited = {subject: its for subject, its in facts.items() if any(fact.is_edit for fact in its)}
    taught = set(chain.from_iterable(edited.values()))
    held = [each for each in problem.holds if each not in taught]
    named_in = naming(edited, [each.case.entry.text for each in held])
    return {
        subject: Group(
            {fact: [case.entry for case in problem.widened[fact] if case.entry.topic == subject] for fact in its},
            [held[index] for index in named_in[subject]],
        )
        for subject, its in edited.items()
    }
