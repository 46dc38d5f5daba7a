"""Average traces over a sample of a spec's cases."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.model import Model
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.record import Trace
from cskspec.score.judge import Judge
from cskspec.spec.entry import Token
from cskspec.storage import cache
from cskspec.trace.effects import trace_case

ENOUGH = 8  # right answers; with fewer, the model's present answers are traced as well
MOST = 16  # cases
MOST_TOKENS = 320  # in all the cases, counting from the first corrupted one, since long prompts cost more
FLAT = 0.1  # a trace is flat if no layer regains this share of the total effect more than another
NO_EFFECT = 0.01


def average_traces(
    model: Model, encoder: Encoder, right: Sequence[Case], wrong: Sequence[Case], tokens: Sequence[Token]
) -> list[Trace]:
    """A trace for each of `tokens`, at that role's last token and at the prompt's."""
    right = [case for case in right if set(tokens) <= set(case.spans)]
    sample = _sample(right, tokens)
    if too_few := len(right) < ENOUGH:
        wrong = [case for case in wrong if not set(tokens).isdisjoint(case.spans)]
        covering = [next(case for case in wrong if token in case.spans) for token in tokens]
        sample = _present(
            model, encoder, [*covering, *(case for case in _sample(wrong, tokens) if case not in covering)]
        )
        sample += _sample(right, tokens)

    def traced(case: Case) -> dict[str, Tensor]:
        return _cached_trace(model, encoder, case, [token for token in tokens if token in case.spans])

    results = team.each(traced, sample, "Tracing")
    traces = []
    for token in tokens:
        having = [result for result in results if token in result]
        total = float(torch.stack([result[f"{token}.total"] for result in having]).mean())
        at_role, at_end = torch.stack([result[token] for result in having]).mean(0).tolist()
        traces.append(
            Trace(
                corrupted=token,
                statements=len(having),
                answers="present" if too_few else "right",
                total_effect=total,
                effects={position_name(token): at_role, position_name("last"): at_end},
                flat=total < NO_EFFECT or max(at_role) - min(at_role) < FLAT * total,
            )
        )
    return traces


def position_name(token: Token) -> str:
    return "last token" if token == "last" else f"last {token} token"


def _sample(cases: Sequence[Case], tokens: Sequence[Token]) -> list[Case]:
    """Drawn by a hash of the prompt, so that a new entry changes at most one member, and the rest stay cached."""
    sample: list[Case] = []
    cost = 0
    for case in sorted(cases, key=lambda case: cache.key(case.prompt))[:MOST]:
        cost += len(case.prompt) + len(case.answer) - min(case.spans[t].start for t in tokens if t in case.spans)
        if cost > MOST_TOKENS and len(sample) >= 2:
            break
        sample.append(case)
    return sample


def _present(model: Model, encoder: Encoder, cases: Sequence[Case]) -> list[Case]:
    unlabelled = [replace(case, wanted=None, rule="choice" if case.rule == "choice" else "steady") for case in cases]
    return Judge(model.fast, encoder).settle(unlabelled)[0]


def _cached_trace(model: Model, encoder: Encoder, case: Case, tokens: list[Token]) -> dict[str, Tensor]:
    if case.rule == "steady":  # free text: the later tokens follow from the first, and would only shrink every effect
        case = replace(case, options=(case.answer[:1],))
    restored = {token: [case.spans[token][-1], len(case.prompt) - 1] for token in tokens}

    def compute() -> dict[str, Tensor]:
        result: dict[str, Tensor] = {}
        for token, effects in trace_case(model.fast, encoder, case, restored).items():
            result |= {token: effects.indirect, f"{token}.total": torch.tensor(effects.total)}
        return result

    spans = {token: list(case.spans[token]) for token in tokens}
    return cache.cached_tensors("traces", model.cache_key(case.prompt, case.answer, spans), compute)
