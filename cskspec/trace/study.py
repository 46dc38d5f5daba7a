"""The whole experiment of `cskspec trace`: one model, or one before and after a patch."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from cskspec.engine.model import Model
from cskspec.english import with_roles
from cskspec.errors import Diagnostic, SpecError
from cskspec.patch.file import Patch
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.trace_record import ModelTrace, Traced, TraceKind
from cskspec.score.judge import Judge
from cskspec.spec import Program
from cskspec.spec.entry import ROLES, Token
from cskspec.stopwatch import Stopwatch
from cskspec.trace.averages import average, named_sites
from cskspec.trace.effects import Recipe
from cskspec.trace.sample import Job, draw, traces_of, wearing
from cskspec.trace.selection import Verdict, as_answered, newly_right, rightly_answered, verdicts


class Scope(NamedTuple):
    statements: int
    roles: Sequence[Token]  # empty for whichever each entry has
    kinds: Sequence[TraceKind]
    samples: int
    pmi: bool

    def corrupted(self, case: Case) -> list[Token]:
        if self.roles:
            return [role for role in case.spans if role in self.roles]
        return [role for role in ROLES if role in case.spans] or ["last"]


def study(program: Program, model: Model, patch: Patch | None, scope: Scope, stopwatch: Stopwatch) -> list[ModelTrace]:
    encoder = Encoder(model)
    judge = Judge(model.exact, encoder)
    with stopwatch.timing("score"):
        cases = encoder.cases([with_roles(e, e.token or program.edit.role_sought) for e in program.fix + program.keep])
        if not scope.pmi:  # which is for labels that are unlikely in themselves
            judge.check_labels(cases)
        before = verdicts(judge, encoder, cases, pmi=scope.pmi)
        usable = [index for index, case in enumerate(cases) if scope.corrupted(case)]
        runs: list[tuple[Patch | None, list[Verdict], list[Verdict]]]  # with all its verdicts, and those to trace
        if patch is None:
            runs = [(None, before, rightly_answered([before[index] for index in usable], scope.statements))]
        else:
            with wearing(model.exact, patch):
                after = verdicts(judge, encoder, cases, pmi=scope.pmi)
            pairs = newly_right([before[i] for i in usable], [after[i] for i in usable], scope.statements)
            runs = [(None, before, [old for old, _ in pairs]), (patch, after, [new for _, new in pairs])]
        _require_roles(program, scope, [verdict.case for verdict in runs[0][2]], patched=patch is not None)
    with stopwatch.timing("trace"):
        return [_trace(model, encoder, worn, found, sample, scope) for worn, found, sample in runs]


def _require_roles(program: Program, scope: Scope, sample: Sequence[Case], *, patched: bool) -> None:
    if patched and not sample:
        message = "the patch puts right none of the `fix` entries that could be traced"
        hint = "Give the spec that the patch was compiled from, or leave out --patch."
    elif missing := [role for role in scope.roles if not any(role in case.spans for case in sample)]:
        message = f"none of the entries to be traced has its {missing[0]} marked"
        hint = "Mark that role in the entries, trace more of them, or choose another --role."
    else:
        return
    raise SpecError(Diagnostic("nothing-to-trace", message, hint, program.locate("fix")))


def _trace(
    model: Model, encoder: Encoder, patch: Patch | None, found: list[Verdict], sample: list[Verdict], scope: Scope
) -> ModelTrace:
    cases = as_answered(Judge(model.exact, encoder), sample)  # the patched model's are all right, and need no run
    jobs = [_job(case, verdict.prior, scope) for case, verdict in zip(cases, sample, strict=True)]
    traced = list(zip(jobs, traces_of(model, encoder, jobs, patch), strict=True))
    labelled = [verdict.right for verdict in found if verdict.case.entry.is_labelled]
    return ModelTrace(
        weights="patched" if patch else "base",
        right=sum(labelled),
        labelled=len(labelled),
        accuracy=sum(labelled) / len(labelled) if labelled else None,
        answers="right" if all(verdict.right for verdict in sample) else "present",
        entries=[
            Traced(source=case.entry.location, text=case.entry.text, answer=case.names[case.wanted or 0])
            for case in cases
        ],
        roles=[
            average(role, scope.kinds, having)
            for role in get_args(Token)
            if (having := [(job, effects) for job, effects in traced if role in scope.corrupted(job.case)])
        ],
    )


def _job(case: Case, prior: tuple[float, ...] | None, scope: Scope) -> Job:
    rows = (named_sites(case, role, kind) for role in scope.corrupted(case) for kind in scope.kinds)
    sites = dict.fromkeys(site for named in rows for each in named.values() for site in each)
    # Each prompt has noise of its own, so that the intervals over statements cover the luck of the noise too.
    return Job(case, list(sites), Recipe(scope.samples, seed=int(draw(case)[:8], 16), prior=prior))
