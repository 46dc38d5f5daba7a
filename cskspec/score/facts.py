"""Marks fact probes as the editing literature does: in one pass, with the answer's own tokens fed to the model."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import torch

from cskspec.engine import team
from cskspec.engine.forest import Forest, Tokens, common_length, shared_batches
from cskspec.engine.runner import Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.record import Answer
from cskspec.score.judge import BROKEN
from cskspec.score.readout import Readout
from cskspec.spec import Entry
from cskspec.spec.probes import FACT_KINDS, FactRule, fact_rules

_LIKELIEST = -1  # stands for whichever token is the likeliest


class Marked(NamedTuple):
    answer: Answer
    likeliest: Tokens  # at each place of the wanted answer


class _Reading(NamedTuple):
    """Of one option."""

    log_probability: float  # the mean over its tokens
    likeliest: Tokens
    lead: float  # the least of any watched token over its strongest rival


def is_fact(entry: Entry) -> bool:
    return entry.probe in FACT_KINDS


def posed(entry: Entry) -> Entry:
    """An entry whose case has the answer and any rival as its options, with nothing to close them."""
    return replace(entry, answers=(*entry.answers, entry.rival) if entry.rival else entry.answers, match="prefix")


def rules_of(entry: Entry) -> list[FactRule]:
    assert entry.probe
    return fact_rules(entry.probe, bool(entry.rival))


def mark(runner: Runner, encoder: Encoder, cases: Sequence[Case], base: Sequence[Tokens] = ()) -> list[Marked]:
    """`base` has each case's likeliest tokens on the base model. Leave it out when this is the base model."""

    def work(batch: list[int]) -> list[Marked]:
        chosen = [(cases[index], base[index] if base else None) for index in batch]
        readings = _read(runner, encoder, [(case, _watched(case, earlier)) for case, earlier in chosen])
        return [_marked(encoder, *pair, found) for pair, found in zip(chosen, readings, strict=True)]

    extra = [sum(len(option) - 1 for option in case.options) for case in cases]
    batches = shared_batches([case.prompt for case in cases], extra, runner.budget)
    return team.in_batches(work, batches, "Scoring probes" if len(batches) > 2 else None)


def _watched(case: Case, earlier: Tokens | None) -> Tokens:
    """The tokens that must be the likeliest, for each place of each option."""
    if rules_of(case.entry)[0] == "unchanged":
        return earlier or (_LIKELIEST,) * len(case.answer)
    return sum(case.options, ())


@torch.no_grad()
def _read(runner: Runner, encoder: Encoder, jobs: Sequence[tuple[Case, Tokens]]) -> list[list[_Reading]]:
    forest, readout = Forest(), Readout(runner, encoder)
    for case, _ in jobs:
        tip = forest.add(case.prompt)[-1]
        for option in case.options:
            readout.add(forest, tip, option)
    scores = runner.logits(readout.run(forest)).log_softmax(-1, dtype=torch.float32)  # [nodes, vocabulary]
    rows = readout.rows
    likeliest, (first, second) = scores.argmax(-1)[rows], scores.topk(2).values[rows].unbind(-1)
    watched = torch.tensor([token for _, tokens in jobs for token in tokens], device=runner.device)
    leads = torch.where((watched == _LIKELIEST) | (watched == likeliest), first - second, scores[rows, watched] - first)

    means = readout.per_answer(scores[rows, readout.tokens], "mean").nan_to_num(-BROKEN)
    least = readout.per_answer(leads, "amin").nan_to_num(-BROKEN)
    by_option = likeliest.cpu().split([len(option) for case, _ in jobs for option in case.options])
    readings = map(_Reading, means.tolist(), (tuple(each.tolist()) for each in by_option), least.tolist())
    return [list(islice(readings, len(case.options))) for case, _ in jobs]


def _marked(encoder: Encoder, case: Case, earlier: Tokens | None, readings: Sequence[_Reading]) -> Marked:
    likeliest, rules = readings[0].likeliest, rules_of(case.entry)
    advantage = readings[0].log_probability - readings[-1].log_probability
    marks = {
        "likelier": float(advantage > 0),
        "unchanged": _agreement(likeliest, earlier or likeliest),
        "top1": float(likeliest == case.answer),
        "tokens": _agreement(likeliest, case.answer),
    }
    if rules[0] == "likelier":
        text, margin = case.names[advantage <= 0], advantage
    else:
        # Up to its first miss, the likeliest tokens are what greedy decoding would write.
        shown = likeliest if rules[0] == "unchanged" else likeliest[: common_length(likeliest, case.answer) + 1]
        text, margin = encoder.text(shown, after=case.prompt).strip(), readings[0].lead
    answer = Answer(text=text, right=marks[rules[0]] == 1, margin=margin, marks={rule: marks[rule] for rule in rules})
    return Marked(answer, likeliest)


def _agreement(tokens: Tokens, others: Tokens) -> float:
    return fmean(one == other for one, other in zip(tokens, others, strict=True))
