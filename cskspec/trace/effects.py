"""The causal trace of one case.

One forest holds the clean run, the corrupted runs, and a copy of each corrupted run from each restored token on. A
restoration changes nothing before its token or below its layer, so only those copies run, and only in the layers above.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cskspec.engine.forest import ROOT, Forest, batches
from cskspec.engine.runner import Memory, Runner
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import Readout
from cskspec.spec.entry import Token

SAMPLES = 10
NOISE = 3.0  # times the standard deviation of the corrupted embeddings


@dataclass(frozen=True)
class Effects:
    total: float  # the fall in the answer's probability
    indirect: Tensor  # [positions, layers]: the probability regained by restoring one hidden state


def noise_for(runner: Runner, tokens: Sequence[int]) -> Tensor:
    """`[samples, tokens, embedding width]`. It depends on the tokens alone, so that traces can be cached."""
    embeddings = runner.model.get_input_embeddings()(torch.tensor(tokens, device=runner.device)).float()
    draws = torch.randn(SAMPLES, *embeddings.shape, generator=torch.Generator().manual_seed(0))
    return NOISE * embeddings.std() * draws.to(runner.device)  # type: ignore[no-any-return]


@torch.no_grad()
def trace_case(
    runner: Runner, encoder: Encoder, case: Case, restored: Mapping[Token, Sequence[int]]
) -> dict[Token, Effects]:
    """Corrupt each role in `restored` in turn, and restore each of its positions at each layer."""
    runs = _Runs(runner, encoder, case, list(restored))
    clean, *corrupted = runs.probabilities([runs.clean, *(path for paths in runs.corrupted.values() for path in paths)])
    floors = dict(zip(restored, torch.stack(corrupted).view(-1, SAMPLES).mean(1), strict=True))

    # Restoring a token before the corrupted ones changes nothing.
    sites = [
        (role, row, at) for role, ats in restored.items() for row, at in enumerate(ats) if at >= case.spans[role][0]
    ]
    copies = [runs.copy(path, at) for role, _, at in sites for path in runs.corrupted[role]]
    regained = torch.cat([runs.restore(batch) for batch in batches(copies, lambda copy: len(copy.live), runner.budget)])

    indirect = {role: torch.zeros(len(ats), runner.depth) for role, ats in restored.items()}
    for (role, row, _), probabilities in zip(sites, regained.unflatten(0, (-1, SAMPLES)).mean(1), strict=True):
        indirect[role][row] = (probabilities - floors[role]).cpu()
    return {role: Effects(float(clean - floors[role]), indirect[role]) for role in restored}


@dataclass(frozen=True)
class _Copy:
    """A corrupted run with one state restored."""

    path: list[int]  # its nodes, by position
    live: list[int]  # those of them that must run
    sources: list[int]  # for each live node, the node whose state it starts from


class _Runs:
    def __init__(self, runner: Runner, encoder: Encoder, case: Case, roles: list[Token]) -> None:
        self._runner, self._encoder = runner, encoder
        self._answer = tuple(token for token in case.answer if token >= 0)
        self._tokens = tokens = (*case.prompt, *self._answer[:-1])
        self._forest = forest = Forest()
        self.clean = forest.add(tokens)
        self.corrupted: dict[Token, list[list[int]]] = {}
        noisy, noise = [], []
        for role in roles:
            span = case.spans[role]
            self.corrupted[role] = [self._branch(self.clean, span.start) for _ in range(SAMPLES)]
            noisy += [node for path in self.corrupted[role] for node in path[span.start : span.stop]]
            noise.append(noise_for(runner, tokens[span.start : span.stop]).flatten(0, 1))
        added = noise[0].new_zeros(len(forest), noise[0].shape[1])
        added[noisy] = torch.cat(noise)

        self._memory = Memory(len(forest))
        parts = []
        for nodes in torch.arange(len(forest)).split(runner.budget):
            run = runner.start(forest, nodes.numpy(), self._memory)
            hidden = [run.embed(added[nodes])]
            for layer in range(runner.depth):
                hidden.append(run.through(hidden[-1], range(layer, layer + 1), remember=True))
            parts.append(torch.stack(hidden[1:]))
        self._hidden = torch.cat(parts, dim=1)  # [layers, nodes, width]: each block's output

    def _branch(self, path: list[int], position: int) -> list[int]:
        """`path` with nodes of its own from `position` on."""
        parent = path[position - 1] if position else ROOT
        return path[:position] + self._forest.add(self._tokens[position:], parent, branch=len(self._forest))

    def copy(self, path: list[int], position: int) -> _Copy:
        if path[:position] == self.clean[:position] and position < len(path) - len(self._answer):
            # With clean tokens before it, a restored token stays clean in every later layer, and need not run.
            copy = self._branch(self.clean, position + 1)
            return _Copy(copy, copy[position + 1 :], path[position + 1 :])
        copy = self._branch(path, position)
        return _Copy(copy, copy[position:], [self.clean[position], *path[position + 1 :]])

    def probabilities(self, paths: list[list[int]]) -> Tensor:
        readout = self._readout(paths)
        return readout.per_answer(readout.log_probabilities(self._runner.exit(self._hidden[-1, readout.nodes]))).exp()

    def restore(self, copies: list[_Copy]) -> Tensor:
        """`[copies, layers]`: the answer's probability with the state restored at each layer."""
        runner = self._runner
        live = np.concatenate([copy.live for copy in copies])  # in rising order
        sources = torch.tensor([node for copy in copies for node in copy.sources], device=runner.device)
        readout = self._readout([copy.path for copy in copies])
        read = torch.from_numpy(np.searchsorted(live, readout.nodes)).to(runner.device)
        run = runner.start(self._forest, live, self._memory)
        states = (run.finish(self._hidden[layer, sources], layer + 1, read) for layer in range(runner.depth))
        return torch.stack([readout.per_answer(readout.log_probabilities(each)).exp() for each in states], dim=1)

    def _readout(self, paths: list[list[int]]) -> Readout:
        readout = Readout(self._runner, self._encoder)
        for path in paths:
            readout.expect(path[-len(self._answer) :], self._answer)
        return readout
