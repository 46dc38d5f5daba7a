"""Reads a batch of cases' answers from the model. It is differentiable, so the solvers' losses use it too."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cskspec.engine.forest import Forest, Tokens, shared_batches, source_length
from cskspec.engine.runner import Runner
from cskspec.engine.softmax import log_softmax_at
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder


class Readout:
    """The places in a forest where the tokens of some answers are predicted."""

    def __init__(self, runner: Runner, encoder: Encoder) -> None:
        self._runner, self._encoder = runner, encoder
        self._nodes: list[int] = []
        self._tokens: list[int] = []
        self._owners: list[int] = []
        self.count = 0

    def add(self, forest: Forest, tip: int, answer: Tokens, branch: Hashable = None) -> list[int]:
        """Hang `answer` under a prompt's last node, and give the nodes that this took."""
        nodes = forest.add(answer[:-1], tip, branch)
        self.expect([tip, *nodes], answer)
        return nodes

    def expect(self, nodes: Sequence[int], answer: Tokens) -> None:
        self._nodes += nodes
        self._tokens += answer
        self._owners += [self.count] * len(answer)
        self.count += 1

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, Tensor]:
        nodes, rows = np.unique(self._nodes, return_inverse=True)
        return nodes, torch.from_numpy(rows).to(self._runner.device)

    @property
    def nodes(self) -> np.ndarray:
        """The nodes to read. The methods below take the head's input at these, in this order."""
        return self._distinct[0]

    @property
    def rows(self) -> Tensor:
        """`[tokens]`: which of `nodes` predicts each token."""
        return self._distinct[1]

    @cached_property
    def tokens(self) -> Tensor:
        return torch.tensor(self._tokens, device=self._runner.device)

    @cached_property
    def owners(self) -> Tensor:
        """`[tokens]`: which answer each token belongs to."""
        return torch.tensor(self._owners, device=self._runner.device)

    def run(self, forest: Forest) -> Tensor:
        """The head's input at `nodes`, from a pass over the whole forest."""
        return self._runner.states(forest, self.nodes)

    def per_answer(self, values: Tensor, reduce: str = "sum") -> Tensor:
        """`[tokens]` -> `[answers]`"""
        return values.new_zeros(self.count).scatter_reduce(0, self.owners, values, reduce, include_self=False)

    def log_probabilities(self, states: Tensor) -> Tensor:
        """`[tokens]`"""
        logits = self._runner.logits(states)
        wanted = log_softmax_at(logits, self.rows, self.tokens.clamp(min=0))
        if len(closing := (self.tokens < 0).nonzero().squeeze(1)):
            everything = logits[self.rows[closing]].log_softmax(-1, dtype=torch.float32)
            closers = everything.masked_fill(~self._closers(closing), -torch.inf)
            wanted = wanted.index_put((closing,), closers.logsumexp(-1))
        return wanted

    def leads(self, states: Tensor) -> Tensor:
        """`[tokens]`: each one's logit less its strongest rival's. Greedy decoding picks it when that is positive."""
        with torch.no_grad():  # only two rows of the head matter to each lead, so gradients skip the rest
            wanted, scores = self.tokens.clamp(min=0), self._runner.logits(states)[self.rows]
            if len(closing := (self.tokens < 0).nonzero().squeeze(1)):
                closers = self._closers(closing)
                wanted[closing] = scores[closing].masked_fill(~closers, -torch.inf).max(-1).indices
                scores[closing] = scores[closing].masked_fill(closers, -torch.inf)
            rivals = scores.scatter_(1, wanted[:, None], -torch.inf).max(-1).indices
        states = states[self.rows]
        return self._runner.logits_of(states, wanted) - self._runner.logits_of(states, rivals)

    def _closers(self, closing: Tensor) -> Tensor:
        return self._encoder.ends.to(self._runner.device)[self.tokens[closing]]


class CaseBatch:
    """Cases laid out in one forest, with a readout for each way of scoring them."""

    def __init__(self, runner: Runner, encoder: Encoder, cases: Sequence[Case]) -> None:
        self.runner, self.cases = runner, cases
        self.forest = Forest()
        # Options of one token each are compared by their logits alone, which spares the head.
        self.labels, self.phrases, self.texts = (Readout(runner, encoder) for _ in range(3))
        places: list[tuple[Readout, int]] = []
        self.prompts = []
        for case in cases:
            self.prompts.append(self.forest.add(case.prompt))
            readout = self.texts if case.rule != "choice" else self.phrases if case.extra_nodes else self.labels
            places.append((readout, readout.count))
            for option in case.scored:
                readout.add(self.forest, self.prompts[-1][-1], option)
        self._places = places

    def states(self) -> dict[Readout, Tensor]:
        """Run the model, and give the head's input for each readout that is in use."""
        readouts = [readout for readout in (self.labels, self.phrases, self.texts) if readout.count]
        states = self.runner.states(self.forest, np.concatenate([readout.nodes for readout in readouts]))
        return dict(zip(readouts, states.split([len(readout.nodes) for readout in readouts]), strict=True))

    def scores(self) -> Tensor:
        """`[cases, options]`, padded with minus infinity. Only differences within a row mean anything.

        A choice's row holds its options' log-probabilities. Any other holds the answer's least lead, and zero.
        """
        runner, parts = self.runner, {}
        for readout, states in self.states().items():
            if readout is self.labels:
                parts[readout] = runner.logits_of(states[readout.rows], readout.tokens)
            elif readout is self.phrases:
                parts[readout] = readout.per_answer(readout.log_probabilities(states))
            else:
                parts[readout] = readout.per_answer(readout.leads(states), "amin")
        flat = torch.cat([*parts.values(), torch.tensor([0.0, -torch.inf], device=runner.device)])
        zero, nothing = len(flat) - 2, len(flat) - 1
        offsets = dict(zip(parts, np.cumsum([0, *map(len, parts.values())]).tolist(), strict=False))
        width = max(2, *(len(case.scored) for case in self.cases))
        index = []
        for case, (readout, first) in zip(self.cases, self._places, strict=True):
            row = [offsets[readout] + first + option for option in range(len(case.scored))]
            row += [zero] * (case.rule != "choice")
            index.append(row + [nothing] * (width - len(row)))
        return flat[torch.tensor(index, device=runner.device)]

    def leads(self) -> Tensor:
        """`[cases, options]`: how far the answer is ahead of each other option. Infinite where there is none."""
        scores = self.scores()
        wanted = torch.tensor([[case.column] for case in self.cases], device=scores.device)
        return scores.gather(1, wanted) - scores.scatter(1, wanted, -torch.inf)

    def margins(self) -> Tensor:
        return self.leads().amin(1)


def case_batches(cases: Sequence[Case], budget: int) -> list[list[int]]:
    return shared_batches([case.prompt for case in cases], [case.extra_nodes for case in cases], budget)


def text_log_probabilities(runner: Runner, encoder: Encoder, texts: Sequence[Tokens]) -> Tensor:
    """`[tokens]` of one batch of general texts. A text's first token, or its source, was given and is left out."""
    forest, readout = Forest(), Readout(runner, encoder)
    for text in texts:
        given = (source_length(text) or len(encoder.start)) + 1
        readout.add(forest, forest.add(text[:given])[-1], text[given:])
    return readout.log_probabilities(readout.run(forest))
