"""The target search: for each site, the vector that, added to one hidden state, gives the wanted answers.

Sites are independent, so they are searched together and each drops out when it is done. What cannot change runs once:
the layers up to the edited one, and the tokens before the edited one. Those are "frozen"; the rest are "live".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from cskspec.engine import team
from cskspec.engine.forest import ROOT, Forest, Indices, Tokens, batches, first_affected, shared_batches, source_length
from cskspec.engine.runner import Memory, Runner
from cskspec.prompts.encoder import Encoder
from cskspec.score.readout import Readout
from cskspec.solve.sites import Context, Site
from cskspec.spec.edit import Edit

GOOD_ENOUGH = 0.05  # a site stops when its loss is lower
_BATCHES_IN_MEMORY = 12


def find_targets(
    runner: Runner,
    encoder: Encoder,
    sites: Sequence[Site],
    layer: int,
    settings: Edit,
    description: str | None = None,
    good_enough: float = GOOD_ENOUGH,
    basis: Callable[[Tensor], Tensor] = lambda deltas: deltas,
) -> Tensor:
    """`[sites, width]`: what to add to block `layer`'s output at each site.

    The optimiser's steps are taken in other coordinates if `basis`, a linear map from those, is given.
    """
    bare = [site.contexts[0] for site in sites]
    tails = [sum(len(rest) + len(answer) for rest, answer in context.tails) for context in bare]
    budget = _BATCHES_IN_MEMORY * runner.budget // len(sites[0].contexts)
    budget = min(budget, sum(tails) + sum(len(context.head) for context in bare)) // team.size()
    chunks = shared_batches([context.head for context in bare], tails, budget)

    def search(chunk: list[int]) -> Sequence[Tensor]:
        found = _Search(runner, encoder, [sites[index] for index in chunk], layer, settings).run(good_enough, basis)
        return [row.clone() for row in found.cpu()]

    return torch.stack(team.in_batches(search, chunks, description)).to(runner.device)


@dataclass
class _Branch:
    """A site's own nodes."""

    live: list[Indices] = field(default_factory=list)  # by context, the essence last
    edited: list[int] = field(default_factory=list)  # likewise
    essence: list[int] = field(default_factory=list)  # the node that predicts what follows it, if it is used
    answers: list[tuple[list[int], Tokens]] = field(default_factory=list)  # with the nodes that predict them

    @property
    def size(self) -> int:
        return sum(map(len, self.live))


class _Search:
    @torch.no_grad()
    def __init__(self, runner: Runner, encoder: Encoder, sites: list[Site], layer: int, settings: Edit) -> None:
        self._runner, self._encoder, self._layer, self._settings = runner, encoder, layer, settings
        self._contexts = len(sites[0].contexts)
        self._forest = forest = Forest()
        contexts = [site.contexts + [site.essence] * bool(settings.kl_weight) for site in sites]
        places = sorted({(context.head, context.position) for each in contexts for context in each})
        stems = {place: self._stem(*place) for place in places}
        frozen, parts = len(forest), list(forest.parts(runner.budget))
        self._branches = [self._grow(index, each, stems) for index, each in enumerate(contexts)]

        self._memory = Memory(frozen)
        for part in parts:
            run = runner.start(forest, part, self._memory)
            run.through(run.embed(), range(runner.depth), remember=True)
        hidden = []
        for batch in self._batches(range(len(sites))):
            run = runner.start(forest, live := self._live(batch), self._memory)
            hidden.append((live, run.through(run.embed(), range(layer + 1))))
        order = np.argsort(np.concatenate([live for live, _ in hidden]))
        self._hidden = torch.cat([rows for _, rows in hidden])[order]  # [live nodes, width]
        self._frozen = frozen
        self._norms = self._hidden[[branch.edited[0] - frozen for branch in self._branches]].norm(dim=1)
        self._essences: dict[int, Tensor] = {}  # by site: the base model's log-probabilities, [vocabulary]

    def _stem(self, head: Tokens, position: int) -> int:
        """Add what is frozen of a head, and give its last node. A source cannot run without its `DECODE`."""
        if not (count := first_affected(head, position)):
            return ROOT
        return self._forest.add(head if source_length(head) else head[:count])[count - 1]

    def _grow(self, index: int, contexts: list[Context], stems: dict[tuple[Tokens, int], int]) -> _Branch:
        forest, branch = self._forest, _Branch()
        for number, context in enumerate(contexts):
            first, frozen = len(forest), first_affected(context.head, context.position)
            nodes = forest.add(context.head[frozen:], stems[context.head, context.position], (index, number))
            for rest, answer in context.tails:
                path = [nodes[-1], *forest.add((*rest, *answer[:-1]), nodes[-1], index)]
                branch.answers.append((path[-len(answer) :], answer))
            branch.live.append(np.arange(first, len(forest)))
            branch.edited.append(nodes[context.position - frozen])
            branch.essence = [] if context.tails else nodes[-1:]
        return branch

    def run(self, good_enough: float, basis: Callable[[Tensor], Tensor]) -> Tensor:
        settings = self._settings
        deltas = torch.zeros(len(self._branches), self._hidden.shape[1], device=self._runner.device, requires_grad=True)
        found = torch.zeros_like(deltas)
        optimizer = torch.optim.Adam([deltas], lr=settings.learning_rate)  # element-wise, so each site has its own
        active = list(range(len(self._branches)))
        for _ in range(settings.steps):
            optimizer.zero_grad()
            unfinished = []
            for batch in self._batches(active):
                with torch.enable_grad():
                    losses = self._losses(batch, basis(deltas[batch]))
                    losses.sum().backward()
                unfinished += [index for index, loss in zip(batch, losses.tolist(), strict=True) if loss >= good_enough]
            if not (active := unfinished):
                break
            optimizer.step()
            with torch.no_grad():
                deltas *= (settings.clamp * self._norms / basis(deltas).norm(dim=1)).clamp(max=1)[:, None]
                found[active] = deltas[active]
        return basis(found)

    def _batches(self, sites: Sequence[int]) -> list[list[int]]:
        return list(batches(sites, lambda index: self._branches[index].size, self._runner.budget))

    def _live(self, batch: list[int]) -> Indices:
        """Ordered by context, so that the nodes in a tile attend to the same prefix."""
        by_context = zip(*(self._branches[index].live for index in batch), strict=True)
        return np.concatenate([nodes for context in by_context for nodes in context])

    def _losses(self, batch: list[int], deltas: Tensor) -> Tensor:
        """`[batch]`"""
        runner, settings = self._runner, self._settings
        branches, live = [self._branches[index] for index in batch], self._live(batch)
        row_of = np.zeros(len(self._forest), dtype=np.int64)
        row_of[live] = np.arange(len(live))
        edited = torch.from_numpy(row_of[[branch.edited for branch in branches]]).to(runner.device)

        readout = Readout(runner, self._encoder)
        for branch in branches:
            for nodes, answer in branch.answers:
                readout.expect(nodes, answer)
        essences = [node for branch in branches for node in branch.essence]
        read = torch.from_numpy(row_of[[*readout.nodes, *essences]]).to(runner.device)
        hidden = self._hidden[live - self._frozen].index_put((edited,), deltas[:, None], accumulate=True)
        states = runner.start(self._forest, live, self._memory).finish(hidden, self._layer + 1, read)
        answer_states, essence_states = states.split([len(readout.nodes), len(read) - len(readout.nodes)])

        surprise = -readout.per_answer(readout.log_probabilities(answer_states), "mean")
        owners = torch.tensor(
            [row for row, branch in enumerate(branches) for _ in branch.answers], device=runner.device
        )
        losses = surprise.new_zeros(len(batch)).index_add(0, owners, surprise) / self._contexts
        if settings.kl_weight:
            now = runner.logits(essence_states).log_softmax(-1, dtype=torch.float32)
            # The first step has no delta yet, so it sees the base model.
            base = torch.stack([self._essences.setdefault(i, row) for i, row in zip(batch, now.detach(), strict=True)])
            losses = losses + settings.kl_weight * (now.exp() * (now - base)).sum(-1)
        decay: Tensor = settings.weight_decay * deltas.norm(dim=1) / self._norms[batch] ** 2
        return losses + decay
