"""The report's row for each entry, and the warnings that only the model's answers can show."""

from collections.abc import Mapping, Sequence

from cskspec.errors import Diagnostic
from cskspec.prompts.case import Case
from cskspec.report.record import Answer, Claim, Outcome, Row
from cskspec.report.wording import counted
from cskspec.score.baseline import Scored
from cskspec.score.facts import is_fact, rules_of
from cskspec.spec import Program
from cskspec.spec.entry import Framing, Token


def numbered_tasks(given: Sequence[Scored]) -> dict[Framing, int]:
    """So that a long system prompt is recorded once, however many entries it serves."""
    own = dict.fromkeys(each.case.entry.framing for each in given if not each.case.entry.inherited)
    own.pop(Framing(), None)
    return {framing: number for number, framing in enumerate(own, 1)}


def row_of(
    scored: Scored, after: Answer, token: Token, variants: Mapping[Scored, Sequence[Case]], tasks: Mapping[Framing, int]
) -> Row:
    case, entry = scored.case, scored.case.entry
    as_before = is_fact(entry) and rules_of(entry)[0] == "unchanged"
    return Row(
        section=scored.part,
        kind=entry.kind,
        source=entry.location,
        text=entry.text,
        wanted=scored.before.text if as_before else case.names[case.wanted or 0],
        labelled=entry.is_labelled and not as_before,
        probe=entry.probe,
        rival=entry.rival,
        roles={role: entry.text[slice(*span)] for role, span in entry.roles.items()},
        roles_found=scored.roles_found,
        token=case.token_for(token) if scored.is_edit else None,
        before=scored.before,
        after=after,
        outcome=_outcome(scored, after),
        held_out=scored.part == "test" and entry.held_out,
        variants=[variant.entry.text for variant in variants.get(scored, ())],
        inherited=entry.inherited,
        claim=None if scored.part == "test" or entry.inherited else _claim(case, tasks.get(entry.framing)),
    )


def _claim(case: Case, task: int | None) -> Claim:
    entry = case.entry
    label = bool(case.wanted) if entry.kind == "statement" else None
    answers = entry.answers or entry.choices[case.wanted or 0 :][:1]
    return Claim(label=label, answers=list(answers), choices=list(entry.choices), match=entry.match, task=task)


def _outcome(scored: Scored, after: Answer) -> Outcome:
    if scored.before.right:
        return "held" if after.right else "broken"
    if after.right:
        return "fixed"
    return "still_wrong" if scored.part == "test" else "not_fixed"


def lapse_warnings(program: Program, given: Sequence[Scored]) -> list[Diagnostic]:
    held = {each.case.entry.location for each in given}
    if not (lapsed := [entry for entry in program.inherited if entry.location not in held]):
        return []
    message = f"the base gets {counted(len(lapsed), 'inherited statement')} wrong, starting with {lapsed[0].text!r}"
    hint = "Such a statement is not kept. To put it right, repeat it under `fix`."
    return [Diagnostic("statement-lapsed", message, hint, lapsed[0].location, "warning")]


def idle_warnings(program: Program, given: Sequence[Scored], left_narrow: Sequence[Scored]) -> list[Diagnostic]:
    """A file with nothing to fix often has the model's own output where the truth should be."""
    mistaken = {each.case.entry.location.file for each in given if each.is_edit}
    warnings = [
        Diagnostic(
            "right-already",
            f"the model gets every row of {read.file} right already, going by its column "
            f"{read.used.get('label') or read.used.get('answer')!r}",
            "If that column holds the model's output, name the right one, as in `columns: {label: expected}`.",
            read.location,
            "warning",
        )
        for read in program.columns
        if read.section == "fix" and read.file not in mistaken
    ]
    message, hint = "no synonyms or rewordings were found, so this edit stays narrow", "List some under `also`."
    warnings += [Diagnostic("no-variants", message, hint, each.case.entry.location, "warning") for each in left_narrow]
    if not mistaken:
        message, hint = "the model gets every `fix` entry right already, so the patch is empty", "Check their answers."
        warnings.append(Diagnostic("nothing-wrong", message, hint, program.locate("fix"), "warning"))
    return warnings
