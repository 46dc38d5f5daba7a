"""The compiler's own trace: hidden states at two positions, averaged over a small sample of a spec's cases."""

from collections.abc import Sequence

import torch

from cskspec.engine.forest import first_affected
from cskspec.engine.model import Model
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.record import Trace
from cskspec.report.trace_record import position_name
from cskspec.score.judge import Judge
from cskspec.spec.entry import Token
from cskspec.trace.averages import is_flat
from cskspec.trace.effects import Site
from cskspec.trace.sample import ENOUGH, Job, draw, traces_of, with_present_answers

MOST = 16  # cases
MOST_TOKENS = 320  # in all the cases, counting from the first corrupted one, since long prompts cost more


def average_traces(
    model: Model, encoder: Encoder, right: Sequence[Case], wrong: Sequence[Case], tokens: Sequence[Token]
) -> list[Trace]:
    """A trace for each of `tokens`, at that role's last token and at the prompt's."""
    right = [case for case in right if set(tokens) <= set(case.spans)]
    sample = _sample(right, tokens)
    if too_few := len(right) < ENOUGH:
        wrong = [case for case in wrong if not set(tokens).isdisjoint(case.spans)]
        covering = [next(case for case in wrong if token in case.spans) for token in tokens]
        others = [case for case in _sample(wrong, tokens) if case not in covering]
        sample = with_present_answers(Judge(model.fast, encoder), [*covering, *others]) + sample

    def sites(case: Case, token: Token) -> list[Site]:
        return [Site(token, case.spans[end][-1]) for end in (token, "last")] if token in case.spans else []

    jobs = [Job(case, [site for token in tokens for site in sites(case, token)]) for case in sample]
    results = traces_of(model, encoder, jobs)
    traces = []
    for token in tokens:
        having = [
            (effects, [job.sites.index(site) for site in its])
            for job, effects in zip(jobs, results, strict=True)
            if (its := sites(job.case, token))
        ]
        total = float(torch.stack([effects.total[rows[0]] for effects, rows in having]).mean())
        at_role, at_end = torch.stack([effects.indirect[rows] for effects, rows in having]).mean(0).tolist()
        traces.append(
            Trace(
                corrupted=token,
                statements=len(having),
                answers="present" if too_few else "right",
                total_effect=total,
                effects={position_name(token): at_role, position_name("last"): at_end},
                flat=is_flat(total, at_role),
            )
        )
    return traces


def _sample(cases: Sequence[Case], tokens: Sequence[Token]) -> list[Case]:
    sample: list[Case] = []
    cost = 0
    for case in sorted(cases, key=draw)[:MOST]:
        first = min(case.spans[token].start for token in tokens if token in case.spans)
        cost += len(case.prompt) + len(case.answer) - first_affected(case.prompt, first)
        if cost > MOST_TOKENS and len(sample) >= 2:
            break
        sample.append(case)
    return sample
