"""MEMIT's update: spreads each site's target over a window of layers, by least squares against the key statistics."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from cskspec.engine.forest import Forest, Tokens, shared_batches
from cskspec.engine.runner import Runner
from cskspec.solve.change import Change, changed_by
from cskspec.solve.metric import KeyMetric
from cskspec.solve.sites import Site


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
    prompts = _Stream(runner, [site.contexts[number].head for number in range(contexts) for site in sites])
    # Where the sites stand now is read on the bare prompts alone, since that means running up to the last layer.
    bare = _Stream(runner, [site.contexts[0].head for site in sites]) if contexts > 1 else prompts
    changes: dict[int, Change] = {}
    goals = None
    for done, layer in enumerate(layers):
        prompts.advance(layer)
        bare.advance(layer)
        keys, outputs = (rows.unflatten(0, (contexts, len(sites))) for rows in prompts.at_projection())
        keys = keys[0].float() if contexts == 1 else (keys[0] + keys[1:].mean(0, dtype=torch.float32)) / 2
        reached = bare.after(layers[-1])
        goals = reached + targets if goals is None else goals
        values = _before_norm(runner, layer, outputs[0], (goals - reached) / (len(layers) - done))
        changes[layer] = Change(values.T, metrics[layer].least_squares(keys, weight)).compact()
        if layer != layers[-1]:
            with changed_by(runner, {layer: changes[layer]}):
                prompts.advance(layer + 1)
                bare.advance(layer + 1)
    return changes


def _before_norm(runner: Runner, layer: int, outputs: Tensor, shifts: Tensor) -> Tensor:
    """The change to the MLP's `outputs` that moves the residual stream by `shifts`.

    An RMS norm after the MLP fixes the length of what it adds, so the output is turned to the wanted direction, and
    what that cannot reach is left to the next layers.
    """
    if runner.family.norm_after is None:
        return shifts
    norm = runner.blocks[layer].get_submodule(runner.family.norm_after)
    outputs = outputs.float()
    gain = norm(torch.ones_like(outputs[:1]))
    turned = (norm(outputs) + shifts) * gain / (gain**2 + 1e-2 * gain.square().mean())
    return turned * (outputs.norm(dim=1) / turned.norm(dim=1))[:, None] - outputs  # type: ignore[no-any-return]


class _Stream:
    """Prompts on their way up through the layers, so that no layer below an edit runs twice."""

    def __init__(self, runner: Runner, prompts: Sequence[Tokens]) -> None:
        self._runner, self._layer = runner, 0
        groups = shared_batches(prompts, [0] * len(prompts), runner.budget)
        self._order = np.argsort(np.concatenate(groups))
        self._runs, self._tips = [], []
        for group in groups:
            forest = Forest()
            self._tips.append([forest.add(prompts[index])[-1] for index in group])
            self._runs.append(runner.start(forest))
        self._hidden = [run.embed() for run in self._runs]

    def advance(self, layer: int) -> None:
        """Move to the input of `layer`."""
        for index, run in enumerate(self._runs):
            self._hidden[index] = run.through(self._hidden[index], range(self._layer, layer))
        self._layer = layer

    def after(self, layer: int) -> Tensor:
        """`[prompts, width]`: the output of `layer` at each last token. The stream stays where it is."""
        parts = zip(self._runs, self._hidden, self._tips, strict=True)
        return torch.cat([run.through(hidden, range(self._layer, layer + 1))[tips] for run, hidden, tips in parts])[
            self._order
        ]

    def at_projection(self) -> tuple[Tensor, Tensor]:
        """The input and the output of this layer's MLP output matrix, at each last token."""
        keys, outputs, tips = [], [], iter(self._tips)

        def read(all_keys: Tensor, all_outputs: Tensor) -> None:
            rows = next(tips)
            keys.append(all_keys[rows])
            outputs.append(all_outputs[rows])

        with self._runner.tapped("projection", {self._layer: read}):
            self.after(self._layer)
        return torch.cat(keys)[self._order].to(self._runner.device), torch.cat(outputs)[self._order].to(
            self._runner.device
        )
