"""MEMIT's update: spreads each site's target over a window of layers, by least squares against the key statistics."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from cskspec.engine.families import residual_scale
from cskspec.engine.forest import Forest, shared_batches
from cskspec.engine.runner import Pass, Runner
from cskspec.solve.change import Change, changed_by
from cskspec.solve.metric import KeyMetric
from cskspec.solve.sites import Context, Site
from cskspec.spec.entry import Token

KEPT_NUMBERS = 2**26  # of hidden states, between one layer and the next
STEP_SHARE = 0.25  # of the hidden state's norm: a step of the target search at a rate of one, as it is on GPT-2


def in_its_stack(runner: Runner, token: Token, layers: Sequence[int]) -> list[int]:
    """Those of `layers` that compute the token. Behind an encoder, only the last token is the decoder's."""
    stack = runner.stack(source=bool(runner.family.encoder) and token != "last")
    return [layer for layer in layers if layer in stack]


@torch.no_grad()
def step_basis(runner: Runner, sites: Sequence[Site], layer: int) -> Callable[[Tensor], Tensor]:
    """For the target search. The paper's rates would be lost in T5's states, which are hundreds of times as long."""
    if not runner.family.encoder:
        return lambda deltas: deltas
    norm = _Stream(runner, [site.contexts[0] for site in sites]).after(layer).norm(dim=1).median()
    return lambda deltas: deltas * (STEP_SHARE * norm / runner.width**0.5)


@torch.no_grad()
def spread_targets(
    runner: Runner,
    sites: Sequence[Site],
    targets: Tensor,
    layers: Sequence[int],
    metrics: Mapping[int, KeyMetric],
    weight: float,
) -> dict[int, Change]:
    """`targets` is `[sites, width]`, at the last layer. The paper's C is `weight` times a layer's metric."""
    contexts = len(sites[0].contexts)
    prompts = _Stream(runner, [site.contexts[number] for number in range(contexts) for site in sites])
    # Where the sites stand now is read on the bare prompts alone, since that means running up to the last layer.
    bare = _Stream(runner, [site.contexts[0] for site in sites]) if contexts > 1 else prompts
    changes: dict[int, Change] = {}
    goals = None
    for done, layer in enumerate(layers):
        prompts.advance(layer, {})
        bare.advance(layer, {})
        keys, outputs = (rows.unflatten(0, (contexts, len(sites))) for rows in prompts.at_projection())
        keys = keys[0].float() if contexts == 1 else (keys[0] + keys[1:].mean(0, dtype=torch.float32)) / 2
        reached = bare.after(layers[-1])
        goals = reached + targets if goals is None else goals
        values = _before_norm(runner, layer, outputs[0], (goals - reached) / (len(layers) - done))
        changes[layer] = Change(values.T, metrics[layer].least_squares(keys, weight)).compact()
        if layer != layers[-1]:
            for stream in {prompts, bare}:
                stream.advance(layer + 1, {layer: changes[layer]})
    return changes


def _before_norm(runner: Runner, layer: int, outputs: Tensor, shifts: Tensor) -> Tensor:
    """The change to the MLP's `outputs` that moves the residual stream by `shifts`.

    An RMS norm after the MLP fixes the length of what it adds, so the output is turned to the wanted direction, and
    what that cannot reach is left to the next layers.
    """
    shifts = shifts / residual_scale(runner.model.config)
    if runner.family.norm_after is None:
        return shifts
    norm = runner.blocks[layer].get_submodule(runner.family.norm_after)
    outputs = outputs.float()
    gain = norm(torch.ones_like(outputs[:1])).to(outputs.device)
    turned = (norm(outputs).to(outputs.device) + shifts) * gain / (gain**2 + 1e-2 * gain.square().mean())
    return turned * (outputs.norm(dim=1) / turned.norm(dim=1))[:, None] - outputs  # type: ignore[no-any-return]


class _Stream:
    """Prompts on their way up through the layers. As many as memory allows wait there, and the rest start again."""

    def __init__(self, runner: Runner, prompts: Sequence[Context]) -> None:
        self._runner, self._prompts, self._layer = runner, prompts, 0
        self._changes: dict[int, Change] = {}
        self._groups = shared_batches([prompt.head for prompt in prompts], [0] * len(prompts), runner.budget)
        self._order = np.argsort(np.concatenate(self._groups))
        self._waiting: list[tuple[Pass, Tensor, list[int]]] = []
        room = KEPT_NUMBERS
        for group in self._groups:
            run, hidden, tips = self._start(group)
            if (room := room - hidden.numel()) < 0:
                break
            self._waiting.append((run, hidden, tips))

    def _start(self, group: list[int]) -> tuple[Pass, Tensor, list[int]]:
        """A batch's pass, its input to the present layer, and the row of each edited token."""
        forest = Forest()
        tips = [forest.add(self._prompts[index].head)[self._prompts[index].position] for index in group]
        run = self._runner.start(forest)
        with changed_by(self._runner, self._changes):
            return run, run.through(run.embed(), range(self._layer)), tips

    def _batches(self) -> Iterator[tuple[Pass, Tensor, list[int]]]:
        yield from self._waiting
        yield from map(self._start, self._groups[len(self._waiting) :])

    def advance(self, layer: int, changes: Mapping[int, Change]) -> None:
        """Move to the input of `layer`, through layers that now have these `changes`."""
        with changed_by(self._runner, changes):
            for index, (run, hidden, tips) in enumerate(self._waiting):
                self._waiting[index] = run, run.through(hidden, range(self._layer, layer)), tips
        self._layer = layer
        self._changes |= changes

    def after(self, layer: int) -> Tensor:
        """`[prompts, width]`: the output of `layer` at each edited token. The stream stays where it is."""
        rows = [run.through(hidden, range(self._layer, layer + 1))[tips] for run, hidden, tips in self._batches()]
        return torch.cat(rows)[self._order]

    def at_projection(self) -> tuple[Tensor, Tensor]:
        """The input and the output of this layer's MLP output matrix, at each edited token."""
        keys, outputs, seen = [], [], []
        with self._runner.tapped("projection", {self._layer: lambda *pair: seen.append(pair)}):
            for run, hidden, tips in self._batches():
                run.through(hidden, range(self._layer, self._layer + 1))
                all_keys, all_outputs = seen.pop()
                rows = np.searchsorted(run.rows(self._layer), tips)
                keys.append(all_keys[rows].to(self._runner.device))
                outputs.append(all_outputs[rows].to(self._runner.device))
        return torch.cat(keys)[self._order], torch.cat(outputs)[self._order]
