"""What a model makes of a spec's `fix` and `keep` entries, and so which of them are worth tracing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cskspec.errors import Diagnostic, SpecError
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.judge import Judge
from cskspec.spec.entry import Framing
from cskspec.trace.sample import ENOUGH, draw, with_present_answers


class Verdict(NamedTuple):
    case: Case
    right: bool  # an unlabelled entry always is
    prior: tuple[float, ...] | None  # as in a `Recipe`


def verdicts(judge: Judge, encoder: Encoder, cases: Sequence[Case], *, pmi: bool) -> list[Verdict]:
    """With `pmi`, a label's probability is divided by what it has after the template alone."""
    if not pmi:
        settled, answers = judge.settle(cases)
        return [
            Verdict(case, answer.right or given.wanted is None, None)
            for given, case, answer in zip(cases, settled, answers, strict=True)
        ]
    priors = _priors(judge, encoder, cases)
    found = []
    for case, scores in zip(cases, judge.scores(cases, "Scoring"), strict=True):
        prior = priors[case.entry.framing]
        best = int(scores[1] - prior[1] > scores[0] - prior[0])
        wanted = best if case.wanted is None else case.wanted
        found.append(Verdict(replace(case, wanted=wanted), wanted == best, prior))
    return found


def _priors(judge: Judge, encoder: Encoder, cases: Sequence[Case]) -> dict[Framing, tuple[float, ...]]:
    examples = {case.entry.framing: case for case in cases}
    for case in cases:
        if case.entry.kind != "statement" or case.extra_nodes:
            raise _no_pmi("PMI needs statements, and labels of one token each", case)
    for case in examples.values():
        if encoder.text(case.prompt).rstrip().endswith(case.entry.text):
            raise _no_pmi("PMI needs a template that goes on after the statement", case)
    bare = encoder.cases([replace(case.entry, text="", roles={}) for case in examples.values()])
    premises = [replace(case, prompt=empty.prompt) for case, empty in zip(examples.values(), bare, strict=True)]
    return dict(zip(examples, map(tuple, judge.scores(premises)), strict=True))


def _no_pmi(message: str, case: Case) -> SpecError:
    hint = 'Leave out --pmi, or use statements with a `task.template` such as "{statement}. True or False?".'
    return SpecError(Diagnostic("no-pmi", message, hint, case.entry.location))


def rightly_answered(found: Sequence[Verdict], most: int) -> list[Verdict]:
    """A stable sample of the right answers. With too few of those, wrong ones fill it."""
    drawn = sorted(found, key=lambda verdict: (not verdict.right, draw(verdict.case)))
    right = sum(verdict.right for verdict in found)
    return drawn[: most if right < ENOUGH else min(most, right)]


def newly_right(before: Sequence[Verdict], after: Sequence[Verdict], most: int) -> list[tuple[Verdict, Verdict]]:
    """A stable sample of the `fix` entries that a patch put right."""
    pairs = zip(before, after, strict=True)
    fixed = [(old, new) for old, new in pairs if old.case.entry.section == "fix" and new.right and not old.right]
    return sorted(fixed, key=lambda pair: draw(pair[0].case))[:most]


def as_answered(judge: Judge, sample: Sequence[Verdict]) -> list[Case]:
    """Each case with the answer that the model gives, right or wrong: only that one has a cause to trace."""

    def answered(verdict: Verdict) -> Case:
        if verdict.right:
            return verdict.case
        if verdict.prior:
            return replace(verdict.case, wanted=1 - verdict.case.column)
        return with_present_answers(judge, [verdict.case])[0]

    return list(map(answered, sample))
