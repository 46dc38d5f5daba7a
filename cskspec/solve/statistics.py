"""Second moments over general text, which say what a change to a weight costs there."""

import math
from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from cskspec.engine import team
from cskspec.engine.forest import Forest, Tokens, batches
from cskspec.engine.projection import Matrix
from cskspec.engine.runner import Runner, Site, Tap
from cskspec.progress import track
from cskspec.prompts.corpus import Corpus
from cskspec.prompts.encoder import Encoder
from cskspec.solve.probe import probe_texts
from cskspec.storage import cache

_STRIPS = 6


def key_statistics(corpus: Corpus, layers: Iterable[int], *, openings: bool = False) -> dict[int, Tensor]:
    """`[key width, key width]` by layer, over general text, on the CPU.

    The first few positions are rare in running text, and every short prompt has them. Without `openings`, least
    squares finds it cheap to push all such prompts toward the commoner label.
    """

    def compute(missing: list[int]) -> dict[int, Tensor]:
        texts = corpus.passages + corpus.openings if openings else corpus.passages
        return second_moments(corpus.runner, texts, missing, "Key statistics")

    return _cached("keys with openings" if openings else "keys", corpus, layers, compute)


def gradient_statistics(encoder: Encoder, corpus: Corpus, layers: Iterable[int]) -> dict[int, Tensor]:
    """`[width, width]` by layer: how much the predictions on general text depend on the MLP's output."""

    def compute(missing: list[int]) -> dict[int, Tensor]:
        probes = probe_texts(corpus.runner, encoder, corpus.passages[: 1 + len(corpus.passages) // 6], missing)
        return {layer: second_moment(probe.gradients) for layer, probe in probes.items()}

    return _cached("gradients", corpus, layers, compute)


def input_statistics(corpus: Corpus, layers: Iterable[int]) -> dict[int, Tensor]:
    """`[width + 1, width + 1]` by layer, of the MLP's input with a one appended. So the last row holds the mean."""

    def compute(missing: list[int]) -> dict[int, Tensor]:
        texts = corpus.passages[: math.ceil(len(corpus.passages) / 2)]
        return second_moments(corpus.runner, texts, missing, "Input statistics", "input")

    return _cached("MLP inputs", corpus, layers, compute)


def _cached(
    kind: str, corpus: Corpus, layers: Iterable[int], compute: Callable[[list[int]], dict[int, Tensor]]
) -> dict[int, Tensor]:
    keys = {layer: cache.key(kind, corpus.key, layer) for layer in sorted(set(layers))}
    found = {layer: entry["moment"] for layer, key in keys.items() if (entry := team.stored("statistics", key))}
    if missing := [layer for layer in keys if layer not in found]:
        for layer, moment in compute(missing).items():
            found[layer] = moment.cpu()
            cache.store_tensors("statistics", keys[layer], {"moment": found[layer]})
    return found


@torch.no_grad()
def second_moments(
    runner: Runner,
    texts: Sequence[Tokens],
    layers: Sequence[int],
    description: str | None = None,
    site: Site = "projection",
) -> dict[int, Tensor]:
    """The uncentred second moment of what each layer's `site` is given, over the tokens of `texts` that it computes."""
    width = runner.width + 1 if site == "input" else runner.key_width()
    sums = {layer: torch.zeros(width, width, device=runner.edited_weight(layer).device) for layer in layers}
    mine = team.share(list(batches(texts, len, 2 * runner.budget)))
    with track(description, len(mine)) as advance:
        for batch in mine:
            forest = Forest()
            uses = torch.tensor([node for text in batch for node in forest.add(text)]).bincount()
            run = runner.start(forest)
            taps = {layer: _accumulator(sums[layer], uses[run.rows(layer)]) for layer in layers}
            with runner.tapped(site, taps):
                run.through(run.embed(), range(max(layers) + 1))
            advance(1)
    tokens = {layer: sum(runner.computed(text, layer) for text in texts) for layer in layers}
    return {layer: _mirrored(team.summed(sums.pop(layer))).div_(tokens[layer]) for layer in layers}


def _accumulator(total: Tensor, uses: Tensor) -> Tap:
    def add(inputs: Tensor, _outputs: Tensor) -> None:
        rows = pad(inputs[: len(uses)].float(), (0, len(total) - inputs.shape[1]), value=1.0)
        _add_lower_half(total, rows * uses.to(rows.device).sqrt()[:, None])

    return add


def second_moment(rows: Tensor) -> Tensor:
    total = torch.zeros(rows.shape[1], rows.shape[1], device=rows.device)
    _add_lower_half(total, rows)
    return _mirrored(total).div_(len(rows))


def _add_lower_half(total: Tensor, rows: Tensor) -> None:
    """`total += rows.T @ rows`, in strips over the lower half. In fp32: bf16 would drown the small eigenvalues."""
    columns = rows.float().T.contiguous()
    strip = -(-len(columns) // _STRIPS)
    with torch.autocast(rows.device.type, enabled=False):
        for first in range(0, len(columns), strip):
            total[first:, first : first + strip] += Matrix(columns[first : first + strip])(columns[first:])


def _mirrored(lower: Tensor) -> Tensor:
    return lower.tril_().add_(lower.tril(-1).T)
