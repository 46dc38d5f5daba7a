"""The causal trace of one case.

One forest holds the clean run, the corrupted runs, and a copy of each corrupted run from each restored token on. A
restoration changes nothing before its token or below its layer, so only those copies run, and only in the layers above.
In an encoder, a token reaches its whole source, so that is copied whole.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from cskspec.engine.forest import ROOT, Forest, batches, first_affected, source_length
from cskspec.engine.runner import Memory, Runner, Tap
from cskspec.engine.runner import Site as Module
from cskspec.prompts.case import Case
from cskspec.prompts.encoder import Encoder
from cskspec.report.trace_record import SAMPLES, WINDOW, TraceKind
from cskspec.score.readout import Readout
from cskspec.spec.entry import Token

NOISE = 3.0  # times the standard deviation of the corrupted embeddings
_BATCHES_IN_MEMORY = 4

# Whose outputs each kind holds at the restored token. In every family the output matrix alone decides what the MLP
# adds, even where a norm follows it.
_HELD: dict[TraceKind, Module] = {
    "mlp": "projection",
    "attention": "attention",
    "severed_mlp": "projection",
    "severed_attention": "attention",
}
_WINDOWED: tuple[TraceKind, ...] = ("mlp", "attention")


class Site(NamedTuple):
    """What is restored, at each layer in turn."""

    corrupted: Token
    position: int
    kind: TraceKind = "hidden"


class Recipe(NamedTuple):
    samples: int = SAMPLES
    seed: int = 0  # of the noise
    window: int = WINDOW
    # For PMI: each label's score with no statement. The answer's probability is then its share, net of those.
    prior: tuple[float, ...] | None = None


class Effects(NamedTuple):
    clean: Tensor  # [sites]: the answer's probability
    total: Tensor  # [sites]: how far the noise lowers that
    indirect: Tensor  # [sites, layers]: how much the restoration regains


def noise_for(runner: Runner, tokens: Sequence[int], recipe: Recipe) -> Tensor:
    """`[samples, tokens, embedding width]`. It depends on its arguments alone, so that traces can be cached."""
    embeddings = runner.embeddings(torch.tensor(tokens, device=runner.device)).float()
    draws = torch.randn(recipe.samples, *embeddings.shape, generator=torch.Generator().manual_seed(recipe.seed))
    return NOISE * embeddings.std() * draws.to(runner.device)


@torch.no_grad()
def trace_case(runner: Runner, encoder: Encoder, case: Case, sites: Sequence[Site], recipe: Recipe) -> Effects:
    """Every layer's states are kept for each sample of noise, so a long prompt takes its samples a few at a time."""
    starts = {site.corrupted: _first_corrupted(case, site) for site in sites}
    nodes = sum(len(case.prompt) + len(case.answer) - start for start in starts.values())
    groups = torch.arange(recipe.samples).split(max(1, _BATCHES_IN_MEMORY * runner.budget // nodes))
    parts = [_trace_samples(runner, encoder, case, sites, recipe, group) for group in groups]
    shares = [len(group) / recipe.samples for group in groups]
    return Effects(*(torch.stack(list(map(torch.mul, each, shares))).sum(0) for each in zip(*parts, strict=True)))


def _first_corrupted(case: Case, site: Site) -> int:
    return first_affected(case.prompt, case.spans[site.corrupted].start)


def _trace_samples(
    runner: Runner, encoder: Encoder, case: Case, sites: Sequence[Site], recipe: Recipe, samples: Tensor
) -> Effects:
    runs = _Runs(runner, encoder, case, sites, recipe, samples)
    unrestored = runs.probabilities([runs.clean, *(path for paths in runs.corrupted.values() for path in paths)])
    floors = dict(zip(runs.corrupted, unrestored[1:].view(-1, len(samples)).mean(1), strict=True))

    # Restoring a token before the corrupted ones changes nothing.
    reached = [site for site in dict.fromkeys(sites) if site.position >= _first_corrupted(case, site)]
    regained = {}
    for windowed, source in product((False, True), repeat=2):  # sites that start from the same layers share batches
        alike = (site for site in reached if (site.position < source_length(case.prompt)) == source)
        if group := [site for site in alike if (site.kind in _WINDOWED) == windowed]:
            stack = runner.stack(source=source)  # in the other one, the token has no state, and so no effect
            copies = [runs.copy(path, site) for site in group for path in runs.corrupted[site.corrupted]]
            spans = _held_layers(stack, recipe.window if windowed else None)
            jobs = batches(copies, lambda copy: len(copy.live), runner.budget)
            parts = [runs.restore(batch, stack, spans) for batch in jobs]
            for site, restored in zip(group, torch.cat(parts).unflatten(0, (-1, len(samples))).mean(1), strict=True):
                regained[site] = pad(restored - floors[site.corrupted], (stack.start, runner.depth - stack.stop))

    clean, nothing = unrestored[0].expand(len(sites)), unrestored.new_zeros(runner.depth)
    total = clean - torch.stack([floors[site.corrupted] for site in sites])
    return Effects(clean.cpu(), total.cpu(), torch.stack([regained.get(site, nothing) for site in sites]).cpu())


def _held_layers(stack: range, window: int | None) -> list[range]:
    """For each traced layer, those in which outputs are held: a window around it, or else all above it."""
    if window is None:
        return [range(layer + 1, stack.stop) for layer in stack]
    return [range(max(stack.start, at - window // 2), min(stack.stop, at + (window + 1) // 2)) for at in stack]


@dataclass(frozen=True)
class _Copy:
    """A corrupted run with one token restored."""

    path: list[int]  # its nodes, by position
    live: list[int]  # those of them that must run
    sources: list[int]  # for each live node, the node whose state it starts from
    module: Module | None = None  # whose outputs one live node takes from elsewhere
    taker: int = ROOT  # that node
    donor: int = ROOT  # and the one that it takes them from


class _Runs:
    def __init__(
        self, runner: Runner, encoder: Encoder, case: Case, sites: Sequence[Site], recipe: Recipe, samples: Tensor
    ) -> None:
        self._runner, self._encoder, self._case, self._prior = runner, encoder, case, recipe.prior
        self._answer = tuple(token for token in case.answer if token >= 0)
        self._tokens = tokens = (*case.prompt, *self._answer[:-1])
        self._forest = forest = Forest()
        self.clean = forest.add(tokens)
        self.corrupted: dict[Token, list[list[int]]] = {}
        noisy, noise = [], []
        for role in dict.fromkeys(site.corrupted for site in sites):
            span = case.spans[role]
            self.corrupted[role] = [self._branch(self.clean, span.start) for _ in samples]
            noisy += [node for path in self.corrupted[role] for node in path[span.start : span.stop]]
            noise.append(noise_for(runner, tokens[span.start : span.stop], recipe)[samples].flatten(0, 1))
        added = noise[0].new_zeros(len(forest), noise[0].shape[1])
        added[noisy] = torch.cat(noise)

        self._memory = Memory(len(forest))
        modules = {_HELD[site.kind] for site in sites if site.kind in _HELD}
        parts = [torch.tensor(part) for part in forest.parts(runner.budget)]
        hidden, outputs = zip(*(self._record(nodes, added, modules) for nodes in parts), strict=True)
        self._hidden = torch.cat(hidden, dim=1)  # [layers + 1, nodes, width]: each block's input, and the last output
        self._outputs = {module: torch.cat([each[module] for each in outputs], dim=1) for module in modules}

    def _record(self, nodes: Tensor, noise: Tensor, modules: set[Module]) -> tuple[Tensor, dict[Module, Tensor]]:
        """Run `nodes` with nothing restored. Gives their states, and the modules' outputs, by layer."""
        runner = self._runner
        run = runner.start(self._forest, nodes.numpy(), self._memory)
        hidden = [run.embed(noise[nodes])]
        outputs = {module: hidden[0].new_zeros(runner.depth, *hidden[0].shape) for module in modules}

        def keep(module: Module, layer: int) -> Tap:
            def tap(_inputs: Tensor, output: Tensor) -> None:
                rows = run.rows(layer)
                outputs[module][layer, rows] = output[: len(rows)].to(outputs[module])

            return tap

        with ExitStack() as taps:
            for module in modules:
                taps.enter_context(runner.tapped(module, {layer: keep(module, layer) for layer in range(runner.depth)}))
            for layer in range(runner.depth):
                hidden.append(run.through(hidden[-1], range(layer, layer + 1), remember=True))
        return torch.stack(hidden), outputs

    def _branch(self, path: list[int], position: int) -> list[int]:
        """`path` with nodes of its own wherever the token at `position` reaches."""
        position = first_affected(self._tokens, position)
        parent = path[position - 1] if position else ROOT
        return path[:position] + self._forest.add(self._tokens[position:], parent, branch=len(self._forest))

    def copy(self, path: list[int], site: Site) -> _Copy:
        at, module = site.position, _HELD.get(site.kind)
        if (
            not module
            and path[:at] == self.clean[:at]
            and source_length(self._tokens) <= at < len(path) - len(self._answer)
        ):
            # With clean tokens before it, a restored token stays clean in every later layer, and need not run.
            copy = self._branch(self.clean, at + 1)
            return _Copy(copy, copy[at + 1 :], path[at + 1 :])
        # A window puts clean outputs into a corrupted state. Severing puts corrupted outputs into a clean one.
        state, donor = (path[at], self.clean[at]) if site.kind in _WINDOWED else (self.clean[at], path[at])
        copy, first = self._branch(path, at), first_affected(self._tokens, at)
        return _Copy(copy, copy[first:], [*path[first:at], state, *path[at + 1 :]], module, copy[at], donor)

    def probabilities(self, paths: list[list[int]]) -> Tensor:
        readout = self._readout(paths)
        return self._probabilities(readout, self._runner.exit(self._hidden[-1, readout.nodes]))

    def restore(self, copies: list[_Copy], stack: range, spans: list[range]) -> Tensor:
        """`[copies, spans]`: the answer's probability, when the copies start at each span and are held through it."""
        runner = self._runner
        live = np.concatenate([copy.live for copy in copies])  # in rising order
        sources = torch.tensor([node for copy in copies for node in copy.sources], device=runner.device)
        readout = self._readout([copy.path for copy in copies])
        read = torch.from_numpy(np.searchsorted(live, readout.nodes)).to(runner.device)
        run = runner.start(self._forest, live, self._memory)
        tapped = live[run.rows(stack.start)]
        held = {
            module: self._holding(module, np.searchsorted(tapped, [copy.taker for copy in its]), its)
            for module in self._outputs
            if (its := [copy for copy in copies if copy.module == module])
        }

        def restored(span: range) -> Tensor:
            hidden = self._hidden[span.start, sources]
            with ExitStack() as taps:
                for module, by_layer in held.items():
                    taps.enter_context(runner.tapped(module, {layer: by_layer[layer] for layer in span}))
                if "projection" in held and runner.depth - 1 in span:  # `finish` would show that tap other rows
                    states = runner.exit(run.through(hidden, range(span.start, runner.depth))[read])
                else:
                    states = run.finish(hidden, span.start, read)
            return self._probabilities(readout, states)

        by_span = {span: restored(span) for span in dict.fromkeys(spans)}  # a shallow model's windows repeat
        return torch.stack([by_span[span] for span in spans], dim=1)

    def _holding(self, module: Module, rows: np.ndarray, copies: list[_Copy]) -> list[Tap]:
        """For each layer, a tap that gives `rows` the outputs of the copies' donors."""
        index = torch.from_numpy(rows).to(self._runner.device)

        def hold(values: Tensor) -> Tap:
            return lambda _, output: output.index_copy(0, index.to(output.device), values.to(output))

        return [hold(values) for values in self._outputs[module][:, [copy.donor for copy in copies]]]

    def _readout(self, paths: list[list[int]]) -> Readout:
        readout = Readout(self._runner, self._encoder)
        for path in paths:
            for answer in self._case.options if self._prior else [self._answer]:
                readout.expect(path[-len(answer) :], answer)
        return readout

    def _probabilities(self, readout: Readout, states: Tensor) -> Tensor:
        if not self._prior:
            return readout.per_answer(readout.log_probabilities(states)).exp()
        scores = self._runner.logits_of(states[readout.rows], readout.tokens).view(-1, len(self._prior))
        return (scores - scores.new_tensor(self._prior)).softmax(-1)[:, self._case.column]
