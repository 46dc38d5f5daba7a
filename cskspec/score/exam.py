"""The answers to a spec's `test` entries: the base model's, which are cached, and then the patched model's."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from pydantic import TypeAdapter

from cskspec.engine import team
from cskspec.engine.forest import Tokens
from cskspec.engine.model import Model
from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.record import Answer
from cskspec.score import facts
from cskspec.score.judge import Judge
from cskspec.spec import Entry


class Asked(NamedTuple):
    case: Case  # settled
    before: Answer
    likeliest: Tokens = ()  # for a fact probe: the base model's token at each place of the answer


class _Stored(NamedTuple):
    """What asking adds to a case."""

    before: Answer
    likeliest: Tokens
    options: tuple[Tokens, ...]
    names: tuple[str, ...]
    wanted: int | None
    baseline: tuple[float, ...]


def ask_base(model: Model, encoder: Encoder, entries: Sequence[Entry]) -> list[Asked]:
    """The cache's key is what the model is shown, so other methods, gates and file names find the same entry."""
    if not entries:
        return []
    cases = encoder.cases([facts.posed(entry) if facts.is_fact(entry) else entry for entry in entries])
    layout = TypeAdapter(list[_Stored])

    def ask() -> dict[str, torch.Tensor]:
        found = [
            _Stored(before, likeliest, case.options, case.names, case.wanted, case.baseline)
            for case, before, likeliest in _ask(model.exact, encoder, cases)
        ]
        text = json.dumps(layout.dump_python(found))  # which, unlike pydantic's JSON, keeps a NaN
        return {"json": torch.frombuffer(bytearray(text.encode()), dtype=torch.uint8)}

    stored = team.cached("answers", model.cache_key("answers", list(map(_question, cases))), ask)
    found = layout.validate_python(json.loads(stored["json"].numpy().tobytes()))
    return [
        Asked(replace(case, options=options, names=names, wanted=wanted, baseline=baseline), before, likeliest)
        for case, (before, likeliest, options, names, wanted, baseline) in zip(cases, found, strict=True)
    ]


def ask_again(runner: Runner, encoder: Encoder, cases: Sequence[Case], likeliest: Sequence[Tokens]) -> list[Answer]:
    """Batched as they were on the base model, so that rounding alone can change no answer."""
    judged, marked = _split(cases)
    answers = dict(zip(judged, Judge(runner, encoder).answers([cases[index] for index in judged]), strict=True))
    found = facts.mark(runner, encoder, [cases[index] for index in marked], [likeliest[index] for index in marked])
    answers |= {index: each.answer for index, each in zip(marked, found, strict=True)}
    return [answers[index] for index in range(len(cases))]


def _ask(runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> list[Asked]:
    judged, marked = _split(cases)
    judge = Judge(runner, encoder)
    judge.check_labels(cases)
    asked = dict(zip(judged, map(Asked, *judge.settle([cases[index] for index in judged])), strict=True))
    found = facts.mark(runner, encoder, [cases[index] for index in marked])
    asked |= {index: Asked(cases[index], *each) for index, each in zip(marked, found, strict=True)}
    return [asked[index] for index in range(len(cases))]


def _split(cases: Sequence[Case]) -> tuple[list[int], list[int]]:
    """The indices of the cases for the judge, and of the fact probes."""
    is_fact = [facts.is_fact(case.entry) for case in cases]
    return [i for i, fact in enumerate(is_fact) if not fact], [i for i, fact in enumerate(is_fact) if fact]


def _question(case: Case) -> object:
    entry = case.entry
    rules = facts.rules_of(entry) if facts.is_fact(entry) else case.rule
    return case.prompt, case.options, case.names, case.wanted, case.chat, rules, entry.kind, entry.answers
