"""Continuations of many prompts at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from cskspec.engine.forest import Forest, Tokens
from cskspec.engine.runner import Memory, Runner

Choose = Callable[[Tensor], Tensor]  # [rows, vocabulary] logits -> [rows] tokens


def greedy(logits: Tensor) -> Tensor:
    return logits.max(-1).indices


def sampler(seed: int, banned: Sequence[int]) -> Choose:
    """Draws from the model's own distribution, without the `banned` tokens."""
    generator = torch.Generator().manual_seed(seed)

    def choose(logits: Tensor) -> Tensor:
        logits[:, list(banned)] = -torch.inf
        # One draw for each row. `torch.multinomial` makes one for each token, which takes longer than the model.
        cumulative = logits.softmax(-1, dtype=torch.float32).cumsum_(-1)
        draws = torch.rand(len(logits), 1, generator=generator).to(logits.device) * cumulative[:, -1:]
        return torch.searchsorted(cumulative, draws).squeeze(1)

    return choose


@torch.no_grad()
def continuations(
    runner: Runner,
    prompts: Sequence[Tokens],
    lengths: Sequence[int],
    choose: Choose,
    stops: frozenset[int] = frozenset(),
) -> list[Tokens]:
    """Up to `lengths` more tokens for one batch of prompts. A continuation ends with its first token in `stops`."""
    forest = Forest()
    tips = {index: forest.add(prompt)[-1] for index, prompt in enumerate(prompts)}
    memory = Memory(len(forest) + sum(lengths))
    written: list[list[int]] = [[] for _ in prompts]
    done = 0  # nodes that have been through the model
    while tips:
        run = runner.start(forest, range(done, len(forest)), memory)
        read = torch.tensor(list(tips.values()), device=runner.device) - done
        tokens = choose(runner.logits(run.finish(run.embed(), 0, read, remember=True))).tolist()
        done = len(forest)
        for (index, tip), token in zip(list(tips.items()), tokens, strict=True):
            written[index].append(token)
            if token in stops or len(written[index]) >= lengths[index]:
                del tips[index]
            else:
                tips[index] = forest.add([token], tip, branch=index)[0]
    return [tuple(tokens) for tokens in written]
