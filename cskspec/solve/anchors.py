"""General text with the base model's predictions on it, which a model in training is held to."""

from collections.abc import Sequence

import torch
from torch import Tensor

from cskspec.engine.forest import Forest, Tokens, batches, source_length
from cskspec.engine.runner import Runner


def final_states(runner: Runner, texts: Sequence[Tokens]) -> Tensor:
    """`[tokens, width]`: the head's input at every token of one batch of texts, but for their sources."""
    forest = Forest()
    return runner.states(forest, [node for text in texts for node in forest.add(text)[source_length(text) :]])


def divergences(runner: Runner, base_states: Tensor, states: Tensor) -> Tensor:
    """`[rows]`: KL(base ‖ now) of the next token. States stand for distributions that are 60 times their size."""
    base = runner.logits(base_states).log_softmax(-1, dtype=torch.float32)
    return (base.exp() * (base - runner.logits(states).log_softmax(-1, dtype=torch.float32))).sum(-1)


class TextAnchors:
    @torch.no_grad()
    def __init__(self, base: Runner, texts: Sequence[Tokens]) -> None:
        self._texts = texts
        states = torch.cat([final_states(base, batch) for batch in batches(texts, len, base.budget)])
        self._states = states.split([len(text) - source_length(text) for text in texts])

    def __len__(self) -> int:
        return len(self._texts)

    def divergence(self, runner: Runner, indices: Sequence[int]) -> Tensor:
        """The mean over the tokens of some of the texts."""
        states = final_states(runner, [self._texts[index] for index in indices])
        return divergences(runner, torch.cat([self._states[index] for index in indices]), states).mean()
