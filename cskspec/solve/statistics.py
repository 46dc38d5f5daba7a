"""The second moment of the MLP keys, which says what a change to a weight costs on other inputs."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import Forest, Tokens, batches
from cskspec.engine.model import Model
from cskspec.engine.projection import Matrix
from cskspec.engine.runner import Runner, Tap
from cskspec.progress import track
from cskspec.prompts.corpus import Corpus
from cskspec.storage import cache

_STRIPS = 6


def key_statistics(model: Model, corpus: Corpus, layers: Iterable[int]) -> dict[int, Tensor]:
    """`[key width, key width]` by layer, over general text, on the CPU."""
    keys = {layer: cache.key(corpus.key, layer) for layer in sorted(set(layers))}
    found = {layer: entry["moment"] for layer, key in keys.items() if (entry := team.cached("statistics", key))}
    if missing := [layer for layer in keys if layer not in found]:
        for layer, moment in second_moments(model.fast, corpus.texts, missing, "Key statistics").items():
            found[layer] = moment.cpu()
            cache.store_tensors("statistics", keys[layer], {"moment": found[layer]})
    return found


@torch.no_grad()
def second_moments(
    runner: Runner, texts: Sequence[Tokens], layers: Sequence[int], description: str | None = None
) -> dict[int, Tensor]:
    """The uncentred second moment of each layer's keys, over all the tokens of `texts`."""
    width = runner.key_width()
    sums = {layer: torch.zeros(width, width, device=runner.edited_module(layer).weight.device) for layer in layers}
    mine = team.share(list(batches(texts, len, 2 * runner.budget)))
    with track(description, len(mine)) as advance:
        for batch in mine:
            forest = Forest()
            uses = torch.tensor([node for text in batch for node in forest.add(text)]).bincount()
            run = runner.start(forest)
            with runner.tapped("projection", {layer: _accumulator(sums[layer], uses) for layer in layers}):
                run.through(run.embed(), range(max(layers) + 1))
            advance(1)
    tokens = sum(map(len, texts))
    return {layer: _mirrored(team.summed(sums.pop(layer))).div_(tokens) for layer in layers}


def _accumulator(total: Tensor, uses: Tensor) -> Tap:
    def accumulate(keys: Tensor, _output: Tensor) -> None:
        columns = (keys[: len(uses)].float() * uses.to(keys.device).sqrt()[:, None]).T.contiguous()
        # In fp32, since bf16 would drown the small eigenvalues; and only the lower half, in strips.
        strip = -(-len(columns) // _STRIPS)
        with torch.autocast(keys.device.type, enabled=False):
            for first in range(0, len(columns), strip):
                total[first:, first : first + strip] += Matrix(columns[first : first + strip])(columns[first:])

    return accumulate


def _mirrored(lower: Tensor) -> Tensor:
    return lower.tril() + lower.tril(-1).T
