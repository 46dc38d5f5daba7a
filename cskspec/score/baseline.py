"""A spec's entries as cases, with what the base model says to each."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cskspec.engine.forest import Tokens
from cskspec.engine.model import Model
from cskspec.english import with_roles
from cskspec.errors import Diagnostic, SpecError
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.neighbours import meaning
from cskspec.prompts.variants import variants_of
from cskspec.report.record import Answer
from cskspec.score.exam import ask_base
from cskspec.score.judge import Judge
from cskspec.spec import Entry, Program

Part = Literal["fix", "also", "keep", "test"]


@dataclass(frozen=True, eq=False)
class Scored:
    part: Part
    case: Case
    before: Answer
    roles_found: bool
    likeliest: Tokens = ()  # for a fact probe: the base model's token at each place of the answer

    @property
    def is_edit(self) -> bool:
        return self.part in ("fix", "also") and not self.before.right

    @property
    def taught(self) -> Entry:
        """The entry, for a caller that rewords it. Of several answers, one that the model gives already comes first."""
        entry, said = self.case.entry, self.before.text if self.before.right else ""
        return replace(entry, answers=tuple(sorted(entry.answers, key=lambda answer: answer not in said)))


def score_given(program: Program, judge: Judge, encoder: Encoder) -> list[Scored]:
    """The entries that solvers are given. They are scored apart from the tests, which must not even share a batch."""
    entries: list[tuple[Part, Entry]] = []
    for entry in program.fix:
        entries += [("fix", entry), *(("also", wording) for wording in entry.also)]
    entries += [("keep", entry) for entry in (*program.keep, *program.inherited)]
    cases = encoder.cases([with_roles(entry, entry.token or program.edit.role_sought) for _, entry in entries])
    judge.check_labels(cases)
    scored = [
        Scored(part, case, before, case.entry.roles != entry.roles)
        for (part, entry), case, before in zip(entries, *judge.settle(cases), strict=True)
    ]
    wrong = [
        Diagnostic(
            "keep-is-wrong",
            f"{each.case.entry.text!r} cannot be kept: the model answers {each.before.text!r} today",
            "Move it to `fix`, or drop its label or answer to keep what the model says.",
            each.case.entry.location,
        )
        for each in scored
        if each.part == "keep"
        and not each.before.right
        and each.case.entry.is_labelled
        and not each.case.entry.inherited
    ]
    if wrong:
        raise SpecError(*wrong)
    # An earlier patch's gates may have let a statement go, and what is not so cannot be kept.
    return [each for each in scored if each.before.right or not each.case.entry.inherited]


def score_tests(program: Program, model: Model, encoder: Encoder) -> list[Scored]:
    asked = ask_base(model, encoder, program.test)
    return [Scored("test", case, before, False, likeliest) for case, before, likeliest in asked]


def widen(given: Sequence[Scored], encoder: Encoder) -> dict[Scored, list[Case]]:
    """The variants of each `fix` and `also` entry, less those that the spec or other variants give another answer."""
    if not any(each.is_edit for each in given):
        return {}
    drafts = {each: variants_of(each.taught) for each in given if each.part != "keep"}
    answers = defaultdict(set)
    for each in given:
        for entry in (each.case.entry, *drafts.get(each, ())):
            answers[meaning(entry)].add(each.case.names[each.case.wanted or 0])
    written = {each.case.entry.text for each in given}

    def undisputed(entries: list[Entry]) -> Iterator[Entry]:
        return (entry for entry in entries if len(answers[meaning(entry)]) == 1 and entry.text not in written)

    return {each: encoder.fitting(list(undisputed(entries))) for each, entries in drafts.items()}
