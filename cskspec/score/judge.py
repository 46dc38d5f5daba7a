"""Right and wrong."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import regex
import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.decoding import continuations, greedy
from cskspec.engine.forest import Tokens, shared_batches
from cskspec.engine.runner import Runner
from cskspec.errors import Diagnostic, SpecError
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder, in_word
from cskspec.report.record import Answer
from cskspec.score.readout import CaseBatch, case_batches

Result = TypeVar("Result")

STEADY_TOKENS = 4  # of an unlabelled completion are held
TOLERANCE = 0.3  # nats that one of those may lose, or fall behind a rival
CONTAINS_TOKENS = 48  # are searched under `match: contains`
NEGLIGIBLE = 0.02  # of the likeliest token's probability
BROKEN = 99.0  # stands for the margin of a model that gives NaN


class Judge:
    def __init__(self, runner: Runner, encoder: Encoder) -> None:
        self._runner, self._encoder = runner, encoder

    def settle(self, cases: Sequence[Case]) -> tuple[list[Case], list[Answer]]:
        """The base model's answers, and the cases with whatever was left to those answers filled in."""
        written = self._continuations(cases, _length)
        cases = list(cases)
        steady = [index for index in written if cases[index].rule == "steady"]
        for index in steady:
            text = self._text(cases[index], written[index]).strip()
            cases[index] = replace(cases[index], options=(written[index],), names=(text,), wanted=0)
        for index, (baseline, _) in zip(steady, self._steadiness([cases[index] for index in steady]), strict=True):
            cases[index] = replace(cases[index], baseline=tuple(baseline))

        scores = self.scores(cases, "Scoring" if len(cases) > 200 else None)
        for index, (case, row) in enumerate(zip(cases, scores, strict=True)):
            if case.wanted is None:
                cases[index] = replace(case, wanted=_preferred(row))
            elif case.rule == "choice" and 1 < len(case.entry.answers) < len(case.options):
                cases[index], scores[index] = _with_best_accepted(case, row)
            elif index in written and row[0] <= 0 and (needed := self._deciding(case, written[index])):
                # Right, though not by the tokens that we would teach: these are the ones to hold.
                cases[index] = replace(case, options=(needed,))
                (scores[index],) = self._batch_scores([cases[index]])
        return cases, self._answers(cases, scores, written)

    def answers(self, cases: Sequence[Case]) -> list[Answer]:
        return self._answers(cases, self.scores(cases), self._continuations(cases, _length))

    def anchored(self, neighbours: Sequence[Case]) -> list[Case]:
        """Cases that want what the model says now, in place of the answers that they came with."""
        cases = self.with_own_text(neighbours)
        choices = [index for index, case in enumerate(cases) if case.rule == "choice"]
        for index, row in zip(choices, self.scores([cases[index] for index in choices]), strict=True):
            cases[index] = replace(cases[index], wanted=_preferred(row))
        return cases

    def with_own_text(self, cases: Sequence[Case]) -> list[Case]:
        """Each completion with the model's own continuation as its answer, about as long as the one it had."""
        cases = list(cases)
        for index, tokens in self._continuations(cases, lambda case: max(1, sum(t >= 0 for t in case.answer))).items():
            text = self._text(cases[index], tokens).strip()
            cases[index] = replace(cases[index], rule="prefix", options=(tokens,), names=(text,), wanted=0)
        return cases

    def flipped(self, anchored: Sequence[Case]) -> list[Case]:
        """Those whose answer has changed. In free text, a near tie that tips the other way is no change."""
        margins = self.margins(anchored)
        slack = [0.0 if case.rule == "choice" else TOLERANCE for case in anchored]
        return [case for case, margin, allowed in zip(anchored, margins, slack, strict=True) if not margin >= -allowed]

    def margins(self, cases: Sequence[Case]) -> list[float]:
        return [_margin(case, row) for case, row in zip(cases, self.scores(cases), strict=True)]

    def scores(self, cases: Sequence[Case], description: str | None = None) -> list[list[float]]:
        """Each case's row of `CaseBatch.scores`."""
        return self._batched(self._batch_scores, cases, description)

    def check_labels(self, cases: Sequence[Case]) -> None:
        """Stop if the model does not answer statements with the labels at all."""
        sample = [case for case in cases if case.entry.kind == "statement"][:16]
        if not sample:
            return
        shares = self._batched(self._label_share, sample)
        if sorted(share for share, _ in shares)[len(shares) // 2] < NEGLIGIBLE:
            case, (_, likeliest) = min(zip(sample, shares, strict=True), key=lambda pair: pair[1][0])
            message = (
                f"the model gives {case.names[1]!r} and {case.names[0]!r} almost no probability after "
                f"{self._encoder.text(case.prompt)!r}; its likeliest tokens are {', '.join(map(repr, likeliest))}"
            )
            hint = "Set `task.template` and `task.labels` to what the model knows, or teach it with `cskspec finetune`."
            raise SpecError(Diagnostic("wrong-template", message, hint, case.entry.location))

    def _answers(self, cases: Sequence[Case], scores: list[list[float]], written: dict[int, Tokens]) -> list[Answer]:
        steady = [index for index in written if cases[index].rule == "steady"]
        slack = dict(zip(steady, self._steadiness([cases[index] for index in steady]), strict=True))
        answers = []
        for index, (case, row) in enumerate(zip(cases, scores, strict=True)):
            if case.rule == "choice":
                margin = _margin(case, row)
                best = _preferred(row)
                answers.append(Answer(text=case.names[best], right=best == case.wanted and margin >= 0, margin=margin))
                continue
            if case.rule == "steady":
                now, lead = slack[index]
                margin = TOLERANCE + min(lead, *(new - old for new, old in zip(now, case.baseline, strict=True)))
                right = margin > 0
            else:
                # The text decides. It can be right by other tokens than the taught ones, with a margin unknown.
                right = bool(self._deciding(case, written[index]))
                margin = max(row[0], 0.0) if right else min(row[0], 0.0)
            answers.append(Answer(text=self._text(case, written[index]).strip(), right=right, margin=margin))
        return answers

    def _text(self, case: Case, tokens: Tokens) -> str:
        return self._encoder.text([token for token in tokens if token not in self._encoder.stops], after=case.prompt)

    def _deciding(self, case: Case, written: Tokens) -> Tokens:
        """The part of a continuation that makes it right, or nothing if it is wrong."""
        if case.rule == "steady" or not self._matches(case, written):
            return ()
        ends = range(1, len(written) + 1)
        return written[: next(end for end in ends if self._matches(case, written[:end]))]

    def _matches(self, case: Case, tokens: Tokens) -> bool:
        stopped = tokens[-1] in self._encoder.stops
        text = self._text(case, tokens).lstrip(" ") + "\n" * stopped
        if case.rule == "prefix":
            return text.startswith(case.names)
        if case.rule == "exact" and case.chat:
            return stopped and text.strip() in case.names
        find = regex.search if case.rule == "contains" else regex.match
        return any(find(_whole_words(name), text) for name in case.names)

    def _continuations(self, cases: Sequence[Case], length: Callable[[Case], int]) -> dict[int, Tokens]:
        """What the model writes after each completion, by index."""
        indices = [index for index, case in enumerate(cases) if case.rule != "choice"]
        prompts = [cases[index].prompt for index in indices]
        lengths = [min(length(cases[i]), self._encoder.limit + 1 - len(cases[i].prompt)) for i in indices]

        def write(batch: list[int]) -> list[Tokens]:
            chosen = [prompts[i] for i in batch], [lengths[i] for i in batch]
            return continuations(self._runner, *chosen, greedy, self._encoder.stops)

        # A step of decoding has one token for each prompt, so these batches are larger.
        batches = shared_batches(prompts, lengths, 4 * self._runner.budget)
        return dict(
            zip(indices, team.in_batches(write, batches, "Decoding" if len(batches) > 2 else None), strict=True)
        )

    def _batched(
        self, work: Callable[[list[Case]], list[Result]], cases: Sequence[Case], description: str | None = None
    ) -> list[Result]:
        batches = case_batches(cases, self._runner.budget)
        return team.in_batches(lambda batch: work([cases[index] for index in batch]), batches, description)

    @torch.no_grad()
    def _batch_scores(self, cases: list[Case]) -> list[list[float]]:
        return CaseBatch(self._runner, self._encoder, cases).scores().tolist()

    def _steadiness(self, cases: Sequence[Case]) -> list[tuple[list[float], float]]:
        """Each answer's log-probability by token, and its least lead."""

        @torch.no_grad()
        def measure(cases: list[Case]) -> list[tuple[list[float], float]]:
            ((readout, states),) = CaseBatch(self._runner, self._encoder, cases).states().items()
            by_token = readout.log_probabilities(states).split([len(case.answer) for case in cases])
            leads = readout.per_answer(readout.leads(states), "amin")
            return list(zip(map(Tensor.tolist, by_token), leads.tolist(), strict=True))

        return self._batched(measure, cases)

    @torch.no_grad()
    def _label_share(self, cases: list[Case]) -> list[tuple[float, list[str]]]:
        """The probability of the labels' first tokens as a share of the likeliest token's, and the likeliest five."""
        batch = CaseBatch(self._runner, self._encoder, cases)
        states = self._runner.states(batch.forest, [nodes[-1] for nodes in batch.prompts])
        rows = self._runner.logits(states).float().softmax(-1)
        return [
            (
                float(row[[option[0] for option in case.options]].sum() / row.max()),
                [self._encoder.text([token], after=case.prompt) for token in row.topk(5).indices.tolist()],
            )
            for case, row in zip(cases, rows, strict=True)
        ]


def _with_best_accepted(case: Case, scores: list[float]) -> tuple[Case, list[float]]:
    """A question with several accepted answers wants the likeliest of them, and the others are no rivals."""
    accepted = [case.entry.choices.index(answer) for answer in case.entry.answers]
    kept = [max(accepted, key=scores.__getitem__), *(i for i in range(len(case.options)) if i not in accepted)]
    options, names = tuple(case.options[i] for i in kept), tuple(case.names[i] for i in kept)
    return replace(case, options=options, names=names, wanted=0), [scores[i] for i in kept]


def _preferred(scores: list[float]) -> int:
    """The likeliest option; in a tie, the first."""
    return scores.index(max(scores))


def _margin(case: Case, scores: list[float]) -> float:
    margin = scores[case.column] - max(scores[: case.column] + scores[case.column + 1 :])
    return margin if math.isfinite(margin) else -BROKEN


def _length(case: Case) -> int:
    """How many tokens it takes to judge a completion, and to show a little of what follows."""
    if case.rule == "steady":
        return STEADY_TOKENS
    return max(map(len, case.options)) + (CONTAINS_TOKENS if case.rule == "contains" else 2)


def _whole_words(answer: str) -> str:
    """A pattern for `answer` that needs to see the character after it, where that could go on with the word."""
    opening = r"(?<!\w)" if in_word(answer[0]) else ""
    if answer[0].isdigit():
        opening += r"(?<!\d[.,])"
    if answer[-1].isdigit():
        return rf"{opening}{regex.escape(answer)}(?=[^\w.,]|[.,]\D)"
    closing = r"(?=[^\w\ufffd])" if in_word(answer[-1]) else ""
    return opening + regex.escape(answer) + closing
