"""A subject in many surroundings, and what each MLP is given at its last token there."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import Forest, Tokens, shared_batches
from cskspec.engine.runner import Runner
from cskspec.prompts.encoder import Encoder
from cskspec.prompts.variants import behind
from cskspec.spec.entry import Entry, Span

LEADS = 12  # of each kind. They are few, so that many subjects share the cost of each
LONGEST_LEAD, TOKENS_PER_PREFIX = 1024, 12
DECOYS = 4  # of each of two kinds


class Subject(NamedTuple):
    mentions: list[Tokens]  # texts that end with it
    decoys: list[Tokens]  # texts that end with its last token alone


class Mentions:
    def __init__(self, encoder: Encoder, prefixes: Sequence[str], seed: int) -> None:
        self._encoder, self._draws = encoder, random.Random(f"mentions {seed}")

        def joined(count: int) -> str:
            return ". ".join(self._draws.choices(prefixes, k=count))

        self._sentences = [joined(1) for _ in range(LEADS)]
        # Some models mix a token's position into its state, so the longest leads nearly fill the context.
        longest = min(encoder.limit, LONGEST_LEAD) // TOKENS_PER_PREFIX
        self._leads = [
            [f"{joined(3)}. " for _ in range(LEADS)],
            [f"{joined(1)} " for _ in range(LEADS)],
            [f"{joined(1 + longest * share // LEADS)} " for share in range(1, LEADS + 1)],
            [" ".join([*joined(1).split()[:2], ""]) for _ in range(LEADS)],
        ]

    def of(self, wordings: Sequence[Sequence[Entry]]) -> list[Subject]:
        """From each subject's wordings. It is mentioned as those have it, and behind other words."""
        found = [self._ends(its) for its in wordings]
        heads = [(text, length) for its in found for text, length in its.items() if len(text) < 4 * TOKENS_PER_PREFIX]
        return [Subject(list(its), self._decoys(its, heads)) for its in found]

    def _ends(self, wordings: Sequence[Entry]) -> dict[Tokens, int]:
        """With the number of tokens that the subject takes."""
        by_spelling = {entry.words_of("subject"): entry for entry in reversed(wordings)}
        entries = [*wordings, *(each for entry in by_spelling.values() for each in self._elsewhere(entry))]
        spans = ((case.prompt, case.spans["subject"]) for case in self._encoder.fitting(entries))
        # A first token's state is much the same whichever token it is.
        return {prompt[: span.stop]: len(span) for prompt, span in spans if span.stop > 1}

    def _elsewhere(self, entry: Entry) -> list[Entry]:
        subject, leads = entry.words_of("subject"), ["", *map(self._draws.choice, self._leads)]
        return [behind(self._draws.choice(self._sentences), entry)] + [
            replace(entry, text=lead + subject, answers=(), roles={"subject": Span(len(lead), len(lead + subject))})
            for lead in leads
        ]

    def _decoys(self, own: dict[Tokens, int], others: Sequence[tuple[Tokens, int]]) -> list[Tokens]:
        """Its last token in the place of another subject, and of another's last token: "Airport", "Leeds Airport"."""
        alone = {text[-1] for text, length in own.items() if length == 1}
        if not (lasts := [text[-1] for text in own if text[-1] not in alone]) or not others:
            return []
        texts = [
            (*text[:-cut], self._draws.choice(lasts))
            for text, length in self._draws.choices(others, k=DECOYS)
            for cut in (1, length)
        ]
        endings = {text[-2:] for text in own}
        return [text for text in dict.fromkeys(texts) if len(text) > 1 and text[-2:] not in endings]


@torch.no_grad()
def inputs_at_ends(runner: Runner, texts: Sequence[Tokens], layers: Sequence[int]) -> Tensor:
    """`[texts, layers, width]`, on the CPU."""

    def one_batch(batch: list[int]) -> list[Tensor]:
        forest, found = Forest(), []
        ends = [forest.add(texts[index])[-1] for index in batch]
        run = runner.start(forest)
        with runner.tapped("input", dict.fromkeys(layers, lambda inputs, _: found.append(inputs[ends].cpu()))):
            run.through(run.embed(), range(max(layers) + 1))
        return [row.clone() for row in torch.stack(found, dim=1).to(runner.dtype)]

    batches = shared_batches(texts, [0] * len(texts), runner.budget)
    return torch.stack(team.in_batches(one_batch, batches, "Studying the subjects"))
